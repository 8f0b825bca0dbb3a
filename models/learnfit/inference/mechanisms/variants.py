"""Fit models with sets of mechanisms added, and score-test the further ones in the same batch."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from learnfit.core.plan import BatchOutput, Stage, Steps
from learnfit.inference.group_evidence import GroupEvidence, compute_group_penalty
from learnfit.inference.laplace_group_fit import GroupFit, fit_group, sample_evidence
from learnfit.inference.mechanisms.score_test import Prediction, predict_gains
from learnfit.inference.starts import map_parameter
from learnfit.modelling.bind import BoundModel, ParticipantSelection, bind_model
from learnfit.modelling.resolve import extend_model
from learnfit_schemas.errors import InputError

# A new parameter starts at least this far inside its bounds, times their width if that is below 1.
START_MARGIN = 0.02
# Forgetting updates every stimulus on every trial. With more cells than this, compiling takes many seconds.
MAX_ADDED_STORES = 128
# A participant starts from a donor's estimates if their log evidence there is higher by this.
MIN_DONOR_GAIN = 5.0


@dataclass(frozen=True, eq=False)
class ExtensibleModel:
    """A model to which mechanisms may be added, with `start_values` [participants, parameters]."""

    bound_model: BoundModel
    start_values: np.ndarray

    @property
    def free_count(self) -> int:
        return len(self.bound_model.free_indices)

    def bind_extension(self, mechanisms: Collection[str]) -> BoundModel:
        model = self.bound_model.model
        names = [name for name in model.addable_mechanisms if name in mechanisms]
        return bind_model(extend_model(model, names), self.bound_model.trials) if names else self.bound_model

    @cached_property
    def _largest_extension(self) -> tuple[BoundModel, dict[str, str]]:
        """The model with as many mechanisms as the limits allow, and the error for each of the others."""
        names = self.bound_model.model.addable_mechanisms
        if isinstance(extension := self._try_extension(names), BoundModel):
            return extension, {}
        largest, errors = self.bound_model, {}
        accepted: list[str] = []
        for name in names:
            if isinstance(extension := self._try_extension([*accepted, name]), BoundModel):
                largest, accepted = extension, [*accepted, name]
            else:
                errors[name] = extension.message
        return largest, errors

    def _try_extension(self, mechanisms: Collection[str]) -> BoundModel | InputError:
        try:
            extension = self.bind_extension(mechanisms)
            step_counts = [len(item.compiled_model.program.steps) for item in (extension, self.bound_model)]
        except InputError as error:
            return error
        if (added_count := step_counts[0] - step_counts[1]) > MAX_ADDED_STORES:
            return InputError(
                f"It would update {added_count} more cells of state on each trial; the check's limit is "
                f"{MAX_ADDED_STORES}. Add it by name to fit it anyway."
            )
        return extension

    @property
    def full_model(self) -> BoundModel:
        return self._largest_extension[0]

    @property
    def errors(self) -> dict[str, str]:
        """For each mechanism that suits the model but cannot be tested, the reason."""
        model = self.bound_model.model
        # Forgetting is not expected to affect a single value, which every trial updates.
        has_arrays = any(state.shape for state in model.definition.state.values())
        inert_names = {*self.full_model.model.added_mechanisms} - {*model.mechanisms, *self.parameter_counts}
        reasons = dict.fromkeys(
            sorted(inert_names) if has_arrays else [], "It has no effect on these trials."
        )
        return reasons | self._largest_extension[1]

    @cached_property
    def parameter_counts(self) -> dict[str, int]:
        """For each mechanism that can be tested on these data, its number of parameters."""
        full_model, counts = self.full_model, {}
        for mechanism, names in full_model.model.mechanism_status.parameter_names.items():
            is_member = np.isin([parameter.base_name for parameter in full_model.parameters], names)
            if (
                mechanism not in self.bound_model.model.mechanisms
                and full_model.estimable[:, is_member].any()
            ):
                counts[mechanism] = int(is_member.sum())
        return counts


@dataclass(frozen=True, eq=False)
class Variant:
    """The group fit of `base` with the mechanisms `added`."""

    base: ExtensibleModel
    added: frozenset[str]
    evidence: GroupEvidence
    predictions: dict[str, Prediction]

    def compute_penalty(self, mechanism: str) -> float:
        """Return the log evidence that is charged for the parameters of `mechanism`."""
        own_count, observation_count = self.base.parameter_counts[mechanism], self.evidence.observation_count
        free_count = len(self.evidence.bound_model.free_indices) + own_count * (mechanism not in self.added)
        return compute_group_penalty(free_count, observation_count) - compute_group_penalty(
            free_count - own_count, observation_count
        )


class VariantRequest(NamedTuple):
    base: ExtensibleModel
    added: frozenset[str]
    # Fits from which parameters of the same name start. Later ones take precedence.
    parents: Sequence[Variant] = ()
    # A fit whose estimates replace those of the last parent, for the participants whom it fits far better.
    donor: Variant | None = None


@dataclass(frozen=True, eq=False)
class VariantFitter:
    """Fits the participants in `selection`, who have `observation_count` responses in total."""

    selection: ParticipantSelection
    observation_count: int
    seed: int

    def fit_variants(
        self, requests: Sequence[VariantRequest], end_progress: float, *, laplace_only: bool = False
    ) -> Steps[list[Variant]]:
        """Run one stage, with a batch for each of `requests`. `laplace_only` omits all sampling."""
        bound_models = [request.base.bind_extension(request.added) for request in requests]

        def run_batch(index: int) -> BatchOutput:
            base, bound_model = requests[index].base, bound_models[index]
            start_values = self._build_start_values(requests[index], bound_model)
            fit = fit_group(bound_model, start_values, self.selection, laplace_only=laplace_only)
            if not laplace_only:
                fit = sample_evidence(bound_model, fit, self.seed, self.selection)
            evidence = GroupEvidence(bound_model, fit, self.observation_count)
            predictions = predict_gains(evidence, base.full_model, base.parameter_counts, self.selection)
            rows = [
                (mechanism, gain, name, mean)
                for mechanism, (gain, means) in predictions.items()
                for name, mean in means.items()
            ]
            columns = ["mechanism", "gain", "parameter", "mean"]
            return fit.to_output() | {"predictions": pd.DataFrame(rows, columns=columns)}

        outputs = yield Stage("mechanisms", len(requests), run_batch, end_progress)
        return [
            Variant(
                request.base,
                request.added,
                GroupEvidence(bound_model, GroupFit.from_output(output), self.observation_count),
                _parse_predictions(output["predictions"]),
            )
            for request, bound_model, output in zip(requests, bound_models, outputs, strict=True)
        ]

    def _build_start_values(self, request: VariantRequest, bound_model: BoundModel) -> np.ndarray:
        """Return values [all participants, parameters], which are defined for the selected participants."""
        if not request.parents:
            return request.base.start_values
        means = {
            name: mean
            for parent in request.parents
            for prediction in parent.predictions.values()
            for name, mean in prediction.means.items()
        }
        estimates = {
            name: column for parent in request.parents for name, column in parent.evidence.estimates.items()
        }
        if request.donor:
            gains = request.donor.evidence.log_evidence - request.parents[-1].evidence.log_evidence
            for parameter in bound_model.parameters:
                column, source_names = map_parameter(parameter, request.donor.evidence.estimates)
                if source_names:
                    estimates[parameter.name] = np.where(
                        gains > MIN_DONOR_GAIN, column, estimates[parameter.name]
                    )
        values = np.full((len(bound_model.participant_range), len(bound_model.parameters)), np.nan)
        for index, parameter in enumerate(bound_model.parameters):
            if parameter.name in estimates:
                values[self.selection, index] = estimates[parameter.name]
            else:
                low, high = parameter.bounds
                margin = START_MARGIN * min(high - low, 1)
                values[:, index] = np.clip(means[parameter.name], low + margin, high - margin)
        return values


def _parse_predictions(table: pd.DataFrame) -> dict[str, Prediction]:
    predictions: dict[str, Prediction] = {}
    for mechanism, gain, parameter, mean in table.itertuples(index=False):
        predictions.setdefault(mechanism, Prediction(gain, {})).means[parameter] = mean
    return predictions
