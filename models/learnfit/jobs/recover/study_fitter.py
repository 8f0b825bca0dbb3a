"""Simulate a study's agents and fit every model to them, in batches that do not keep the trials."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from learnfit.comparison.criteria import find_comparable_participants
from learnfit.comparison.evidence_basis import (
    apply_evidence_basis,
    choose_evidence_basis,
    estimate_basis_seconds,
    find_unstated_priors,
    needs_group_fits,
)
from learnfit.core import costs
from learnfit.core.plan import BatchOutput, Stage, Steps, run_steps, split_into_batches
from learnfit.core.random_streams import create_random_stream
from learnfit.inference.methods.base import FitMethod, validate_likelihoods
from learnfit.jobs.recover.fitted_population import select_participants
from learnfit.jobs.recover.studies import Study
from learnfit.modelling.bind import BoundModel, bind_model
from learnfit.modelling.parameters import ModelParameter
from learnfit.modelling.resolve import Model
from learnfit_schemas.errors import prefix_error_path
from learnfit_schemas.summaries.ranking import EvidenceBasis, RankingSummary


class FreeParameter(NamedTuple):
    model_name: str
    parameter: ModelParameter


@dataclass(frozen=True, eq=False)
class StudyFitter:
    """Fits `models` to `repeat_count` simulated groups of one study.

    A batch's output has a row for each agent:

    - `repeat`, `participant` and `comparable`;
    - `true`, with a column for each generating parameter;
    - `estimate`, `lower`, `upper` and `at_bound`, with a column for each of `free_parameters`;
    - `nll`, `converged` and each of `recorded_criteria`, with a column for each model.
    """

    study: Study
    models: Sequence[Model]
    method: FitMethod
    repeat_count: int
    seed: int

    @cached_property
    def _sample_models(self) -> list[BoundModel]:
        return [bind_model(model, self.study.sample) for model in self.models]

    @cached_property
    def model_names(self) -> list[str]:
        return [model.name for model in self.models]

    @cached_property
    def evidence_basis(self) -> EvidenceBasis | None:
        return choose_evidence_basis(self.method, self._sample_models, self.study.participant_count)

    @property
    def ranking_summary(self) -> RankingSummary:
        """How a fit job would rank the models in one group of this study."""
        return RankingSummary(
            ranked_by="log_evidence" if self.evidence_basis else "bic",
            ranking_rule=self.method.ranking_rule.value,
            evidence_basis=self.evidence_basis,
            unstated_priors=find_unstated_priors(self.method, self._sample_models),
        )

    @property
    def fits_whole_groups(self) -> bool:
        """Whether an agent's scores depend on the other agents of its group."""
        return self.method.pools_participants or needs_group_fits(self.method, self.evidence_basis)

    @property
    def recorded_criteria(self) -> list[str]:
        """The criteria in the table `fits`, which are the same for all studies of a job."""
        return ["aic", "bic", "log_evidence"] if self.method.computes_evidence else ["aic", "bic"]

    @property
    def criteria(self) -> list[str]:
        """The `recorded_criteria` that have values in this study."""
        return self.recorded_criteria if self.evidence_basis else ["aic", "bic"]

    @cached_property
    def free_parameters(self) -> list[FreeParameter]:
        """The free parameters of all models, model by model."""
        return [
            FreeParameter(bound_model.name, bound_model.parameters[index])
            for bound_model in self._sample_models
            for index in bound_model.free_indices
        ]

    @property
    def agent_count(self) -> int:
        return self.repeat_count * self.study.participant_count

    @cached_property
    def cpu_seconds(self) -> float:
        study = self.study
        sample_seconds = self.method.estimate_seconds(self._sample_models) + estimate_basis_seconds(
            self.method, self.evidence_basis, self._sample_models
        )
        fit_seconds_per_agent = sample_seconds / len(study.sample.participants)
        # Each group is simulated once, and scored once by each model.
        pass_seconds = costs.RECOVERY_GROUP.estimate_seconds(study.participant_count, study.group_trial_count)
        return (
            self.agent_count * fit_seconds_per_agent
            + self.repeat_count * (1 + len(self.models)) * pass_seconds
        )

    def get_true_values(self, generating_values: np.ndarray, parameter_index: int) -> np.ndarray | None:
        """Return the column of `generating_values` that `free_parameters[parameter_index]` estimates, if any.

        Parameters are matched by name. Each level of `alpha[...]` estimates a plain `alpha`.
        """
        generating_names = list(self.study.parameter_sources)
        parameter = self.free_parameters[parameter_index].parameter
        for name in (parameter.name, parameter.base_name):
            if name in generating_names:
                return generating_values[:, generating_names.index(name)]
        return None

    def validate_models(self) -> None:
        """Raise the input errors of a fit. A pooled method is validated on a group of the study's size."""
        validate_likelihoods(self._sample_models)
        if self.method.pools_participants:
            sample = self.study.sample
            group = select_participants(
                sample, np.arange(self.study.participant_count) % len(sample.participants)
            )
            with prefix_error_path("fit"):
                self.method.validate_models([bind_model(model, group) for model in self.models])

    def create_steps(self) -> Steps[Sequence[BatchOutput]]:
        """Run one stage whose batches are ranges of agents, or whole groups if `fits_whole_groups`."""
        unit_size = self.study.participant_count if self.fits_whole_groups else 1
        unit_count = self.agent_count // unit_size
        batches = split_into_batches(unit_count, self.cpu_seconds / unit_count)

        def run_batch(index: int) -> BatchOutput:
            agent_range = range(batches[index].start * unit_size, batches[index].stop * unit_size)
            outputs = [self._fit_agents(*group) for group in self._split_by_repeat(agent_range)]
            return {name: np.concatenate([output[name] for output in outputs]) for name in outputs[0]}

        return (yield Stage("simulate and fit", len(batches), run_batch))

    def _split_by_repeat(self, agent_range: range) -> Iterator[tuple[int, range]]:
        """Convert agents numbered across all repeats to (repeat, agents numbered within that repeat)."""
        group_size = self.study.participant_count
        for repeat in range(agent_range.start // group_size, agent_range[-1] // group_size + 1):
            offset = repeat * group_size
            yield (
                repeat,
                range(max(agent_range.start - offset, 0), min(agent_range.stop - offset, group_size)),
            )

    def _fit_agents(self, repeat: int, agent_range: range) -> dict[str, np.ndarray]:
        agents, agent_count = self.study.simulate_agents(repeat, agent_range, self.seed), len(agent_range)
        bound_models = [bind_model(model, agents.trials) for model in self.models]
        seed = int(create_random_stream(self.seed, "fit", *self.study.get_stream_key(repeat)).integers(2**53))
        model_fits = run_steps(self.method.fit_models(bound_models, seed))
        comparable = find_comparable_participants([fit.estimates for fit in model_fits])
        steps = apply_evidence_basis(
            self.method, self.evidence_basis, bound_models, model_fits, comparable, seed
        )
        fits = [fit.estimates for fit in run_steps(steps)]
        # These agents' trials may lack a level of a parameter that varies by a column. Such a parameter
        # reads a padding column after the fitted ones.
        fitted_keys = [
            (bound_model.name, name) for bound_model in bound_models for name in bound_model.parameter_names
        ]
        key_indices = {key: index for index, key in enumerate(fitted_keys)}
        column_indices = [
            key_indices.get((model_name, parameter.name), len(fitted_keys))
            for model_name, parameter in self.free_parameters
        ]

        def stack_parameter_columns(arrays: list[np.ndarray], padding: float | bool = np.nan) -> np.ndarray:
            return np.hstack([*arrays, np.full((agent_count, 1), padding)])[:, column_indices]

        return {
            "repeat": np.full(agent_count, repeat + 1),
            "participant": np.array(agents.trials.participants),
            "comparable": comparable,
            "true": np.array(list(agents.parameters.values())).reshape(-1, agent_count).T,
            "estimate": stack_parameter_columns([fit.values for fit in fits]),
            "lower": stack_parameter_columns([fit.lower for fit in fits]),
            "upper": stack_parameter_columns([fit.upper for fit in fits]),
            "at_bound": stack_parameter_columns([fit.at_bound for fit in fits], padding=False),
        } | {
            name: np.column_stack([getattr(fit, name) for fit in fits])
            for name in ("nll", "converged", *self.recorded_criteria)
        }
