"""Cross-validation: fit on some trials and score the others. The state is updated on all trials, in order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from learnfit.core.plan import BatchOutput, Stage, Steps, concatenate_frames, merge_plans
from learnfit.data.cells import convert_to_frame_column
from learnfit.data.read import read_frame
from learnfit.data.table import Table
from learnfit.data.trials import Trials
from learnfit.data.where import evaluate_filter
from learnfit.inference.estimates import Estimates, replace_nan_with_midpoints
from learnfit.inference.methods import create_fit_method
from learnfit.modelling.bind import BoundModel
from learnfit.modelling.covariates import encode_levels
from learnfit_schemas.errors import InputError, prefix_error_path
from learnfit_schemas.fit import CrossValidation, FitOptions
from learnfit_schemas.warnings import ResultWarning


@dataclass(frozen=True, eq=False)
class Fold:
    """One split of the trials. `train` and `test` have a flag for each trial."""

    name: str
    train: np.ndarray
    test: np.ndarray


def build_folds(trials: Trials, scheme: CrossValidation) -> list[Fold]:
    """Return the splits that `scheme` describes. Each has trials to fit and trials to score."""
    if scheme.test is not None:
        folds = [_build_filtered_fold(trials, scheme.test, scheme.train)]
    else:
        fold_numbers, names = _assign_fold_numbers(trials, scheme)
        folds = [
            Fold(name, fold_numbers != number, fold_numbers == number) for number, name in enumerate(names, 1)
        ]
    for fold in folds:
        if not ((fold.train & ~trials.skipped).any() and (fold.test & ~trials.skipped).any()):
            raise InputError(f"Holding out {fold.name!r} leaves no trial to fit, or none to score.")
    return folds


def _assign_fold_numbers(trials: Trials, scheme: CrossValidation) -> tuple[np.ndarray, list[str]]:
    """Return each trial's fold, counted from 1, and the names of the folds."""
    if scheme.by:
        with prefix_error_path("by"):
            return encode_levels(trials, scheme.by)
    fold_count, participant_index = int(scheme.folds or 0), trials.participant_indices
    trial_index = np.arange(len(participant_index)) - trials.offsets[participant_index]
    fold_numbers = 1 + trial_index * fold_count // np.diff(trials.offsets)[participant_index]
    return fold_numbers, [str(number) for number in range(1, fold_count + 1)]


def _build_filter_table(trials: Trials) -> Table:
    """Return the trials with the values that `data.where` sees, and the columns that `prepare` derives."""
    source_table = trials.source_table
    file_columns = {
        name: convert_to_frame_column(source_table[name]) if name in source_table else trials.get_column(name)
        for name in trials.values
        if source_table is not None
    }
    frame = trials.frame.assign(**file_columns)
    # A filter may name a column as the file or as the model does.
    column_names = {source: name for name, source in trials.source_columns.items()} | {
        name: name for name in frame
    }
    return Table(read_frame(frame), column_names, {}, frozenset(["participant"]), np.arange(len(frame)))


def _build_filtered_fold(trials: Trials, test_filter: str, train_filter: str | None) -> Fold:
    table = _build_filter_table(trials)
    with prefix_error_path("test"):
        test = evaluate_filter(test_filter, table)
    with prefix_error_path("train"):
        train = evaluate_filter(train_filter, table) if train_filter else ~test
    if overlap_count := np.count_nonzero(train & test):
        raise InputError(
            f"{overlap_count:,} trials are in both `train` and `test`, so they would not be held out."
        )
    return Fold("test", train, test)


def require_trainable(bound_models: Sequence[BoundModel], folds: Sequence[Fold]) -> None:
    """Refuse `folds` if most participants have a parameter that only their held-out trials inform."""
    for bound_model in bound_models:
        if np.any([_find_untrained_participants(bound_model, fold) for fold in folds], axis=0).mean() > 0.5:
            raise InputError(
                f"{bound_model.name} has a parameter for some trials only, and for most participants all of "
                "those trials are held out together, so it cannot be learned. Hold out other trials."
            )


def _find_untrained_participants(bound_model: BoundModel, fold: Fold) -> np.ndarray:
    """Flag the participants whose test trials depend on a parameter that their training trials do not."""
    training = bound_model.find_dependence(fold.train)
    is_untrained = bound_model.estimable & ~training.has_effect & training.has_observations[:, None]
    if is_untrained.any():
        is_untrained &= bound_model.find_dependence(fold.test).has_effect
    return np.asarray(is_untrained.any(axis=1))


def run_cross_validation(
    bound_models: Sequence[BoundModel], folds: Sequence[Fold], options: FitOptions, seed: int
) -> Steps[pd.DataFrame]:
    """Return the table `cross_validation`, with a row for each fold, model and participant, in that order."""
    method = create_fit_method(options.model_copy(update={"evidence": False}))
    fold_fits = yield from merge_plans([method.fit_models(bound_models, seed, fold.train) for fold in folds])

    def run_batch(index: int) -> BatchOutput:
        tables = [
            _score_test_trials(bound_model, fit.estimates, folds[index])
            for bound_model, fit in zip(bound_models, fold_fits[index], strict=True)
        ]
        return {"table": pd.concat(tables, ignore_index=True)}

    outputs = yield Stage("score held-out trials", len(folds), run_batch)
    return concatenate_frames(outputs, "table")


def _score_test_trials(bound_model: BoundModel, estimates: Estimates, fold: Fold) -> pd.DataFrame:
    """Score the test trials of `fold` at `estimates`. `held_out_nll` is NaN where the training fit failed."""
    values = replace_nan_with_midpoints(estimates.values, bound_model.parameter_bounds)
    diagnostics = bound_model.compute_diagnostics(values, scored=fold.test)
    is_valid = np.isfinite(estimates.nll) & np.isfinite(diagnostics["log_likelihood"])
    is_valid &= ~_find_untrained_participants(bound_model, fold)
    return pd.DataFrame(
        {
            "participant": bound_model.trials.participants,
            "model": bound_model.name,
            "fold": fold.name,
            "training_nll": estimates.nll,
            "n_training": estimates.n_observations,
            "converged": estimates.converged,
            # Negation would give -0.0 for a participant with no test trials.
            "held_out_nll": np.where(is_valid, 0 - diagnostics["log_likelihood"], np.nan),
            "n_held_out": diagnostics["observations"].astype(np.int64),
        }
    )


def sum_held_out_nll(table: pd.DataFrame, fold_count: int, model_count: int) -> np.ndarray:
    """Sum `held_out_nll` over the folds, as [participants, models].

    A participant's row is NaN unless every model has scored all of their held-out trials.
    """
    counts = table["n_held_out"].to_numpy().reshape(fold_count, model_count, -1)
    totals = np.where(counts > 0, table["held_out_nll"].to_numpy().reshape(counts.shape), 0).sum(axis=0).T
    is_complete = np.isfinite(totals).all(axis=1) & counts.any(axis=(0, 1))
    return np.where(is_complete[:, None], totals, np.nan)


def collect_fold_warnings(table: pd.DataFrame, held_out_nll: np.ndarray) -> Iterator[ResultWarning]:
    """Warn of unconverged training fits in `table`, and of participants with NaN in `held_out_nll`."""
    for model_name in table["model"][table["training_nll"].notna() & ~table["converged"]].unique():
        yield ResultWarning(
            code="not_converged",
            message=f"Some training fits of {model_name} did not converge. See converged in the table "
            "cross_validation.",
        )
    if excluded_count := int(np.isnan(held_out_nll[:, 0]).sum()):
        yield ResultWarning(
            code="not_cross_validated",
            message=f"{excluded_count} of {len(held_out_nll)} participants lack trials to train on or to "
            "hold out, and are left out of held_out_nll for every model.",
        )
