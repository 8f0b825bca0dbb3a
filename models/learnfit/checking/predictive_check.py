"""The predictive check: compare the behaviour statistics of participants with those of a fitted model."""

from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from learnfit.behaviour.measures import (
    ALL_LEVELS,
    CHANGE_SUFFIX,
    CURVE_SUFFIX,
    FEEDBACK_STATISTIC,
    PREDICTOR_STATISTIC,
    compute_measures,
)
from learnfit.behaviour.tables import CELL_COLUMNS, build_cell_table, concatenate_cells, sum_cell_tables
from learnfit.checking.observed_design import ObservedDesignSimulator
from learnfit.checking.outcome_dependence import is_adaptive
from learnfit.core import costs
from learnfit.core.formatting import format_list
from learnfit.core.plan import BatchOutput, Stage, Steps, split_into_batches
from learnfit.core.random_streams import create_random_stream
from learnfit.core.statistics import NORMAL_CRITICAL_VALUE
from learnfit.language.column_usage import find_consequence_inputs
from learnfit.modelling.bind import BoundModel
from learnfit.modelling.resolve import Model
from learnfit_schemas.errors import InputError
from learnfit_schemas.summaries.predictive_check import CheckSummary, PayoffSource
from learnfit_schemas.warnings import ResultWarning

DEFAULT_REPLICATE_COUNT = 20
Z_THRESHOLD = 3.0
# With enough participants every model has a large z, so a misfit must also be this fraction of the scale.
MIN_RELATIVE_DIFFERENCE = 0.03
# With fewer trials in a cell, the normal approximation of z is unreliable.
MIN_CELL_TRIALS = 30
# The target number of simulated trials in memory at once.
CHUNK_TRIALS = 200_000
MAX_CHUNK_PARTICIPANTS = 500
# The replicates are reduced if one participant would have more simulated trials than this.
MAX_PARTICIPANT_TRIALS = 5_000_000
_REPETITION_STATISTICS = ("stay", "choice_autocorrelation")
# The mechanisms that make a model repeat its choices more.
_REPETITION_CAUSES = {
    "trace": "a choice trace",
    "forgetting": "forgetting",
    "bias": "a bias toward one option",
}


@dataclass(frozen=True, eq=False)
class PredictiveCheck:
    """The result of checking one model. `table` is None if the model could not be simulated."""

    summary: CheckSummary
    table: pd.DataFrame | None = None
    warnings: list[ResultWarning] = field(default_factory=list)


def run_predictive_check(
    bound_model: BoundModel, estimates: np.ndarray, seed: int, replicate_count: int = DEFAULT_REPLICATE_COUNT
) -> Steps[PredictiveCheck]:
    """Simulate each participant on their own trials at their `estimates` [participants, parameters].

    At least 2 replicates are simulated. Participants whose fit failed, marked by NaN, are excluded.
    """
    has_fit = ~(np.isnan(estimates) & bound_model.estimable).any(axis=1)
    if not has_fit.any():
        return _build_skipped_check(bound_model.name, "no participant has a fit")

    trials, participant_count = bound_model.trials, len(has_fit)
    max_replicate_count = MAX_PARTICIPANT_TRIALS // int(np.diff(trials.offsets).max())
    replicate_count = max(2, min(replicate_count, max_replicate_count))
    simulator = ObservedDesignSimulator(bound_model)
    parameter_values = np.where(np.isnan(estimates), bound_model.parameter_bounds.mean(axis=1), estimates)
    trials_per_participant = replicate_count * len(trials.reset) / participant_count
    batches = split_into_batches(
        participant_count, costs.PREDICTIVE_CHECK.estimate_seconds(1, trials_per_participant)
    )
    chunk_size = int(np.clip(CHUNK_TRIALS / trials_per_participant, 1, MAX_CHUNK_PARTICIPANTS))

    get_exclusions = cache(lambda: _find_excluded_statistics(simulator))

    def run_batch(index: int) -> BatchOutput:
        batch = batches[index]
        chunks = [batch[start : start + chunk_size] for start in range(0, len(batch), chunk_size)]
        try:
            exclusions = get_exclusions()
            totals = [
                _compute_cell_totals(simulator, chunk, parameter_values, has_fit, seed, replicate_count)
                for chunk in chunks
            ]
        except InputError as error:
            return {"unsupported_reason": pd.DataFrame({"text": [error.message.rstrip(".")]})}
        cell_totals = pd.concat(totals, ignore_index=True)
        description = " ".join(filter(None, [simulator.design.description, exclusions.explanation]))
        return {
            "totals": cell_totals[~cell_totals["statistic"].isin(exclusions.statistics)],
            "payoffs": pd.DataFrame({"source": [simulator.design.payoff_source], "text": [description]}),
        }

    outputs = yield Stage("predictive check", len(batches), run_batch)
    batch_totals = []
    for output in outputs:
        if "unsupported_reason" in output:
            return _build_skipped_check(bound_model.name, output["unsupported_reason"]["text"][0])
        batch_totals.append(output["totals"])
        payoff_source, payoff_description = output["payoffs"]["source"][0], output["payoffs"]["text"][0]
    table = _build_check_table(sum_cell_tables(batch_totals), replicate_count, payoff_source)
    table.insert(0, "model", bound_model.name)
    misfits = table[table["misfit"]]
    # Cells over all trials come before detail cells, and then the order is by decreasing |z|.
    misfits = misfits.take(np.lexsort([-misfits["z"].abs(), _is_detail_cell(misfits)]))
    is_judged = table.groupby("statistic", sort=False)["judged"].any()
    summary = CheckSummary(
        model=bound_model.name,
        checked=bool(is_judged.any()),
        reason=None
        if is_judged.any()
        else f"No statistic has the {MIN_CELL_TRIALS} trials that it needs, so nothing could be judged.",
        judged=list(is_judged.index[is_judged]),
        unjudged=[name for name in is_judged.index[~is_judged] if _can_misfit(name, payoff_source)],
        payoff_source=payoff_source,
        replicates=replicate_count,
        misfits=list(misfits["statistic"].unique()),
        unseen_payoffs=payoff_description,
    )
    warnings = [_build_misfit_warning(bound_model.model, misfits)] if len(misfits) else []
    return PredictiveCheck(summary, table, warnings)


def _build_skipped_check(model_name: str, reason: str) -> PredictiveCheck:
    message = f"{model_name} could not be simulated on these data: {reason}."
    return PredictiveCheck(CheckSummary(model=model_name, checked=False, reason=message))


class _Exclusions(NamedTuple):
    statistics: list[str]
    # A sentence for the result, if the reason is a property of the data that the user may not expect.
    explanation: str = ""


def _find_excluded_statistics(simulator: ObservedDesignSimulator) -> _Exclusions:
    """Return the statistics on which the agents of `simulator` cannot be compared with the participants."""
    design, data, responses = simulator.design, simulator.data, simulator.bound_model.model.responses
    statistics = []
    if design.has_changing_schedule:
        # If participants share a changing schedule, their mean reward follows it, but payoffs that are
        # imputed separately for each participant do not.
        statistics.append("reward_curve")
    if find_consequence_inputs(design.task).get(data.roles.outcome or "", set()).isdisjoint(responses):
        # Every model has the participants' outcomes.
        statistics += ["reward", "reward_curve"]
    adaptive_names = [
        f"`{name}`"
        for name in data.roles.predictors
        if any(is_adaptive(data, name, choice) for choice in data.roles.choices)
    ]
    if not adaptive_names:
        return _Exclusions(statistics)
    return _Exclusions(
        [*statistics, *_REPETITION_STATISTICS],
        f"The values of {format_list(adaptive_names)} follow the participant's last choice and not the "
        f"agent's, so {format_list(_REPETITION_STATISTICS)} were not checked.",
    )


def _compute_cell_totals(
    simulator: ObservedDesignSimulator,
    participant_range: range,
    parameter_values: np.ndarray,
    has_fit: np.ndarray,
    seed: int,
    replicate_count: int,
) -> pd.DataFrame:
    """Return each cell's sums over those in `participant_range` who have it in the data and in simulation.

    `parameter_values` and `has_fit` have an entry for every participant of the data.
    """
    data = simulator.data.select_participants(participant_range)
    streams = [create_random_stream(seed, "predictive check", name) for name in data.participants]
    simulated_columns = simulator.simulate_replicates(
        parameter_values[participant_range], participant_range, streams, replicate_count
    )
    if not simulator.design.preserves_correct_option:
        # Accuracy is not comparable if the agents' best option can differ from the participant's.
        data = replace(data, correct_options=None)
    # Replicate 0 is the observed data.
    replicate_columns = {
        name: np.vstack([data.values[name], simulated_columns[name]])
        for name in simulated_columns.keys() & data.values
    }
    measures = compute_measures(data, replicate_columns)
    means = concatenate_cells(measure.means for measure in measures)
    trial_counts = concatenate_cells(measure.counts for measure in measures)
    simulated_means = means[1:]
    # The number of replicates in which each participant has trials in each cell.
    sample_sizes = np.count_nonzero(trial_counts[1:], axis=0)
    is_included = (trial_counts[0] > 0) & (sample_sizes > 1) & has_fit[participant_range, None]
    predicted = simulated_means.sum(axis=0) / np.maximum(sample_sizes, 1)
    squared_deviations = (
        np.einsum("rpc,rpc->pc", simulated_means, simulated_means) - sample_sizes * predicted**2
    )
    summands = {
        "observed": means[0],
        "predicted": predicted,
        "variance": squared_deviations.clip(0) / np.maximum(sample_sizes - 1, 1),
        "trials": trial_counts[0],
        "scale_width": np.concatenate(
            [np.full(measure.sums[0, 0].size, measure.scale_width) for measure in measures]
        ),
    }
    totals = {name: np.where(is_included, values, 0).sum(axis=0) for name, values in summands.items()}
    cells = build_cell_table(measures, data.condition_names)
    return cells.assign(**totals, participants=is_included.sum(axis=0))


def _build_check_table(
    totals: pd.DataFrame, replicate_count: int, payoff_source: PayoffSource
) -> pd.DataFrame:
    """Return the table `predictive_check`, without `model`, from the cell `totals` of all participants."""
    totals = totals[totals["participants"] > 0].reset_index(drop=True)
    participant_counts, trial_counts = totals["participants"].to_numpy(), totals["trials"].to_numpy()
    observed, predicted, scale_widths = (
        totals[name].to_numpy() / participant_counts for name in ("observed", "predicted", "scale_width")
    )
    # Participants are independent, so the sum of their variances estimates the variance of the group mean
    # far more precisely than the few replicates of that mean would.
    sd = np.sqrt(totals["variance"].to_numpy() * (1 + 1 / replicate_count)) / participant_counts
    # The floor, for agents that never vary, is the effect of half a trial on the mean.
    sd = np.maximum(sd, scale_widths / (2 * trial_counts))
    z = (observed - predicted) / sd
    can_misfit = np.array([_can_misfit(name, payoff_source) for name in totals["statistic"]], bool)
    is_judged = can_misfit & (trial_counts >= MIN_CELL_TRIALS)
    is_misfit = (
        (np.abs(z) > _compute_z_thresholds(totals))
        & (np.abs(observed - predicted) >= MIN_RELATIVE_DIFFERENCE * scale_widths)
        & is_judged
    )
    return totals[CELL_COLUMNS].assign(
        observed=observed,
        predicted=predicted,
        lower=predicted - NORMAL_CRITICAL_VALUE * sd,
        upper=predicted + NORMAL_CRITICAL_VALUE * sd,
        z=z,
        participants=participant_counts,
        judged=is_judged,
        misfit=is_misfit,
    )


def _can_misfit(statistic: str, payoff_source: PayoffSource) -> bool:
    # Imputation may miss a drift that all participants share, which would appear as a misfit of this curve.
    return statistic != "reward_curve" or payoff_source != "imputed"


def _is_detail_cell(cells: pd.DataFrame) -> np.ndarray:
    """Return whether each of `cells` is a point of a curve or of a split, or belongs to one condition."""
    is_point = cells["statistic"].str.endswith((CURVE_SUFFIX, PREDICTOR_STATISTIC, FEEDBACK_STATISTIC))
    return np.asarray(is_point | (cells["condition"] != ALL_LEVELS))


def _compute_z_thresholds(cells: pd.DataFrame) -> np.ndarray:
    """Return the threshold of |z| for each of `cells`, with a Bonferroni correction over the detail cells."""
    is_detail = _is_detail_cell(cells)
    corrected_threshold = -ndtri(ndtr(-Z_THRESHOLD) / max(is_detail.sum(), 1))
    return np.where(is_detail, corrected_threshold, Z_THRESHOLD)


def _build_misfit_warning(model: Model, misfits: pd.DataFrame) -> ResultWarning:
    """Return a warning that describes the first row of `misfits` and names the other statistics."""
    cell = misfits.iloc[0]
    statistic = cell["statistic"]
    details = [cell["column"]]
    if cell["level"] != ALL_LEVELS:
        details.append(f"showing {cell['level']}" if statistic.endswith(CURVE_SUFFIX) else cell["level"])
    if statistic.endswith(CHANGE_SUFFIX) and pd.notna(cell["x"]):
        details.append(f"from {statistic.removesuffix(CHANGE_SUFFIX)}s near {cell['x']:g}")
    if cell["condition"] != ALL_LEVELS:
        details.append(f"condition {cell['condition']}")
    sentences = [
        f"{model.name} does not reproduce the data.",
        f"The statistic {statistic} ({', '.join(details)}) is {cell['observed']:.2f} in the data and "
        f"{cell['predicted']:.2f} in its simulations (z = {cell['z']:.1f}).",
    ]
    if other_statistics := [name for name in misfits["statistic"].unique() if name != statistic]:
        sentences.append(f"It also misses {', '.join(other_statistics)}.")
    if statistic in _REPETITION_STATISTICS and cell["z"] > 0:
        causes = [cause for name, cause in _REPETITION_CAUSES.items() if name in model.addable_mechanisms]
        # A trace is the usual cause, so the others are named only if the model has one.
        causes = causes[:1] if "trace" in model.addable_mechanisms else causes
        hint = f", which {format_list(causes, 'or')} may explain" if causes else ""
        sentences.append(f"People repeat their choices more than it does{hint}.")
    sentences.append("See the table predictive_check.")
    return ResultWarning(code="winner_misfits", message=" ".join(sentences))
