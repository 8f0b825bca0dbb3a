"""The plan of an MCMC fit: warm up, sample until the chains converge, and summarise the draws."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate

import numpy as np
import pandas as pd

from learnfit.core import costs
from learnfit.core.plan import (
    BATCH_SECONDS,
    BatchOutput,
    Stage,
    Steps,
    concatenate_frames,
    split_into_batches,
)
from learnfit.core.progress import scale_progress, split_progress
from learnfit.core.result import TableSource
from learnfit.data.table import format_value_list
from learnfit.inference.estimates import Estimates, ModelFit
from learnfit.inference.group import GroupDesign
from learnfit.inference.group_pilot import replace_unstated_priors
from learnfit.inference.mcmc import cost, summaries
from learnfit.inference.mcmc.chains import Chains, start_chains
from learnfit.inference.mcmc.target import Target
from learnfit_schemas.fit import McmcOptions
from learnfit_schemas.warnings import ResultWarning

MAX_GROUP_R_HAT = 1.01
# The participants have many more parameters than the group, so their limit is higher.
MAX_PARTICIPANT_R_HAT = 1.05
MAX_PARETO_K = 0.7
# Each batch of participants loads all the draws, so the number of batches is limited.
MAX_PARTICIPANT_BATCHES = 32
# The relative lengths of the warm-up windows. The proposals are tuned after each.
WARMUP_WINDOWS = (1, 2, 4)
# The approximate cost of LOO, in sweeps for each draw.
LOO_SWEEPS_PER_DRAW = 4


@dataclass(frozen=True, eq=False)
class ConvergenceDiagnostics:
    group_table: pd.DataFrame
    # Each sampled participant's largest R-hat.
    participant_r_hat: np.ndarray
    min_ess: int

    @property
    def failures(self) -> list[str]:
        """A description of each convergence criterion that is not met. NaN fails every criterion."""
        table = self.group_table
        r_hat = table["r_hat"].to_numpy()
        ess = table[["ess_bulk", "ess_tail"]].to_numpy().min(axis=1)
        names = (table["parameter"] + " (" + table["term"] + ")").tolist()
        failures = []
        if not r_hat.max() <= MAX_GROUP_R_HAT:
            failures.append(
                f"R-hat is {r_hat.max():.3f} for {names[r_hat.argmax()]}, above {MAX_GROUP_R_HAT}"
            )
        if not ess.min() >= self.min_ess:
            failures.append(
                f"{names[ess.argmin()]} has {ess.min():.0f} effective draws, below {self.min_ess}"
            )
        if failed_count := np.sum(~(self.participant_r_hat <= MAX_PARTICIPANT_R_HAT)):
            failures.append(
                f"R-hat is above {MAX_PARTICIPANT_R_HAT} for {failed_count} of "
                f"{len(self.participant_r_hat)} participants"
            )
        return failures


def fit_mcmc(
    design: GroupDesign, modes: Estimates, options: McmcOptions, seed: int, scored: np.ndarray | None = None
) -> Steps[ModelFit]:
    """Sample the posterior of `design`, starting from the participants' separate estimates `modes`."""
    design, modes = yield from scale_progress(replace_unstated_priors(design, modes, scored), (0, 0))
    participant_indices = np.flatnonzero(np.isfinite(modes.nll))
    target = Target(design, participant_indices, design.bound_model.build_likelihood(scored=scored))
    start_progress, warmup_progress, sampling_progress, summary_progress = split_progress(0, 15, 70, 15)
    chains = yield from scale_progress(
        start_chains(target, modes.values, options.chains, seed), start_progress
    )
    chains = yield from scale_progress(_run_warmup(chains, options.warmup), warmup_progress)
    chains, diagnostics = yield from scale_progress(
        _sample_to_convergence(chains, options), sampling_progress
    )
    return (yield from scale_progress(_summarise_chains(chains, diagnostics, options), summary_progress))


def _run_warmup(chains: Chains, iteration_count: int) -> Steps[Chains]:
    for cumulative_length, progress in zip(
        accumulate(WARMUP_WINDOWS), split_progress(*WARMUP_WINDOWS), strict=True
    ):
        window_end = iteration_count * cumulative_length // sum(WARMUP_WINDOWS)
        chains = yield from scale_progress(_run_window(chains, window_end - chains.iteration_count), progress)
    return chains


def _run_window(chains: Chains, iteration_count: int) -> Steps[Chains]:
    """Run `iteration_count` warm-up iterations, tune the proposals to their draws, and discard those."""
    chains = yield from chains.run_iterations(iteration_count, is_warmup=True)
    chains = yield from chains.tune_proposals()
    return chains.discard_draws()


def _sample_to_convergence(
    chains: Chains, options: McmcOptions
) -> Steps[tuple[Chains, ConvergenceDiagnostics]]:
    """Double the chains' length until they converge or would exceed `options.max_iterations`."""
    length = options.draws
    while True:
        # The number of doublings is not known in advance, so each reports half of the remaining progress.
        start, end = 1 - options.draws / length, 1 - options.draws / length / 2
        sampling = chains.run_iterations(length - chains.length, is_warmup=False)
        chains = yield from scale_progress(sampling, (start, end))
        diagnostics = yield from scale_progress(_check_convergence(chains, options), (end, end))
        if not diagnostics.failures or 2 * length > options.max_iterations:
            return chains, diagnostics
        chains = yield from scale_progress(chains.tune_proposals(), (end, end))
        length *= 2
        chains = replace(chains, thinning=length // cost.count_retained_draws(options, length))


def _split_participants(participant_count: int, seconds_per_participant: float) -> list[range]:
    max_seconds = MAX_PARTICIPANT_BATCHES * BATCH_SECONDS / participant_count
    return split_into_batches(participant_count, min(seconds_per_participant, max_seconds))


def _check_convergence(chains: Chains, options: McmcOptions) -> Steps[ConvergenceDiagnostics]:
    target = chains.target
    free_count = len(target.design.bound_model.free_indices)
    batches = _split_participants(len(target.participant_indices), costs.R_HAT.per_participant * free_count)

    def run_batch(index: int) -> BatchOutput:
        if index == len(batches):
            return {"group": summaries.summarise_group(chains)}
        return {"r_hat": summaries.compute_participant_r_hat(chains, batches[index])}

    *participant_outputs, group_output = yield Stage("check convergence", len(batches) + 1, run_batch)
    participant_r_hat = np.concatenate([output["r_hat"] for output in participant_outputs])
    return ConvergenceDiagnostics(group_output["group"], participant_r_hat, options.min_ess)


def _summarise_chains(
    chains: Chains, diagnostics: ConvergenceDiagnostics, options: McmcOptions
) -> Steps[ModelFit]:
    bound_model = chains.target.design.bound_model
    participant_count = len(bound_model.participant_range)
    draw_count = chains.chain_count * chains.length // chains.thinning
    loo_seconds = LOO_SWEEPS_PER_DRAW * draw_count * cost.estimate_sweep_seconds(bound_model)
    batches = _split_participants(participant_count, loo_seconds / participant_count)
    group_batch_index = len(batches)

    def run_batch(index: int) -> BatchOutput:
        if index == group_batch_index:
            return {"draws": summaries.build_group_draws_table(chains)}
        return summaries.summarise_participants(chains, batches[index], options.participant_draws)

    def gather_estimates(_: int) -> BatchOutput:
        """Combine the participants' outputs without their draws, which a replay of the plan must not load."""
        small_outputs = [
            {key: value for key, value in outputs[index].items() if key != "draws"}
            for index in range(len(batches))
        ]
        output = Estimates.from_outputs(small_outputs, "fit").to_output("fit")
        return output | {"loo": concatenate_frames(small_outputs, "loo")}

    (_, end_progress), _ = split_progress(9, 1)
    outputs = yield Stage("participants", len(batches) + 1, run_batch, end_progress)
    (gathered,) = yield Stage("gather", 1, gather_estimates)
    estimates = Estimates.from_outputs([gathered], "fit")
    loo = pd.DataFrame(gathered["loo"])
    tables: dict[str, TableSource] = {
        "group": diagnostics.group_table,
        "loo": loo.assign(r_hat=diagnostics.participant_r_hat),
        "draws": partial(_iter_draws_chunks, outputs, [group_batch_index]),
    }
    if options.participant_draws:
        tables["participant_draws"] = partial(_iter_draws_chunks, outputs, range(len(batches)))
    metrics = {
        "elpd_loo": loo["elpd_loo"].sum(),
        "elpd_loo_se": loo["elpd_loo"].std() * np.sqrt(len(loo)),
        "p_loo": loo["p_loo"].sum(),
        "iterations": chains.length,
    }
    if diagnostics.failures:
        estimates = replace(estimates, converged=np.zeros_like(estimates.converged))
    return ModelFit(estimates, tables, metrics, list(_collect_warnings(chains, diagnostics, loo)))


def _iter_draws_chunks(outputs: Sequence[BatchOutput], indices: Sequence[int]) -> Iterator[pd.DataFrame]:
    return (outputs[index]["draws"] for index in indices)


def _collect_warnings(
    chains: Chains, diagnostics: ConvergenceDiagnostics, loo: pd.DataFrame
) -> Iterator[ResultWarning]:
    name = chains.target.design.bound_model.name
    if diagnostics.failures:
        yield ResultWarning(
            code="not_converged",
            message=f"The chains of {name} had not converged after {chains.length:,} iterations, so "
            f"do not rely on its numbers: {'; '.join(diagnostics.failures)}. Raise `mcmc.max_iterations` "
            "or `mcmc.warmup`, or fix a parameter that the data say little about.",
        )
    if influential := loo["participant"][~(loo["pareto_k"] <= MAX_PARETO_K)].tolist():
        yield ResultWarning(
            code="loo_unreliable",
            message=f"In {name}, Pareto k is above {MAX_PARETO_K} for {len(influential)} of {len(loo)} "
            f"participants ({format_value_list(influential)}). The group leans on each so much that their "
            "elpd_loo, which is also their log_evidence, may be too high. Confirm a close result by "
            "cross-validation.",
        )
