"""Simulation of a model on the trials of real participants."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from learnfit.behaviour.behaviour_data import (
    BehaviourData,
    build_behaviour_data,
    find_condition_column,
    resolve_roles,
)
from learnfit.checking.design_recovery import RecoveredDesign, recover_design
from learnfit.modelling.bind import BoundModel
from learnfit.simulation.simulator import simulate_responses
from learnfit_schemas.errors import InputError


@dataclass(frozen=True, eq=False)
class ObservedDesignSimulator:
    """Simulates `bound_model` on its own trials.

    Stimuli, transitions, observed outcomes, and missed and forced trials are those of the data.
    """

    bound_model: BoundModel
    # The design of another model on the same trials, to use in place of the model's own.
    shared_design: RecoveredDesign | None = None

    @cached_property
    def data(self) -> BehaviourData:
        model, trials = self.bound_model.model, self.bound_model.trials
        data = build_behaviour_data(
            trials,
            resolve_roles(model.task, model.response_distributions),
            find_condition_column(trials.frame, model.task),
        )
        return data if data.can_score_simulations else replace(data, correct_options=None)

    @cached_property
    def design(self) -> RecoveredDesign:
        """Raises `InputError`, whose message is a clause, if the model cannot be simulated on its trials."""
        design = self.shared_design or recover_design(self.bound_model, self.data)
        simulated_columns = {*self.bound_model.model.responses, *design.consequences}
        for parameter in self.bound_model.parameters:
            dependencies = [parameter.by]
            if parameter.modulation:
                dependencies += [parameter.modulation.column, parameter.modulation.over]
            for name in filter(None, dependencies):
                if self.bound_model.trials.get_column(name).name in simulated_columns:
                    raise InputError(
                        f"`{parameter.base_name}` depends on `{name}`, which would differ in a simulation"
                    )
        return design

    @cached_property
    def _simulated_model(self) -> BoundModel:
        return replace(self.bound_model, model=replace(self.bound_model.model, task=self.design.task))

    def simulate_replicates(
        self,
        parameter_values: np.ndarray,
        participant_range: range,
        streams: Sequence[np.random.Generator],
        replicate_count: int = 1,
    ) -> dict[str, np.ndarray]:
        """Return the columns of `simulate_responses`, as [replicates, rows of `participant_range`].

        `parameter_values` and `streams` have one entry for each participant in `participant_range`.
        Replicates share one sample of the unobserved payoffs. Given that sample, the participant and the
        agents have the same distribution if the model is true, so further samples would only add cost.
        """
        data = self.data.select_participants(participant_range)
        responses = self.bound_model.model.responses
        entries = self.design.sample_entries(participant_range, streams)
        uniforms = np.empty((replicate_count, data.row_count, len(responses)))
        for rng, start, stop in zip(streams, data.offsets[:-1], data.offsets[1:], strict=True):
            uniforms[:, start:stop] = rng.random((replicate_count, stop - start, len(responses)))
        # A response that is missing in the data gets a NaN uniform, which leaves it missing.
        for index, name in enumerate(responses):
            missing_rows = np.isnan(data.values[name]) if name in data.values else slice(None)
            uniforms[:, missing_rows, index] = np.nan
        return simulate_responses(
            self._simulated_model, entries, parameter_values, uniforms, participant_range
        )
