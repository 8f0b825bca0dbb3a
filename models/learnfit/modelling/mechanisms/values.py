"""The mechanisms that change learned values: `initial_value` and `forgetting`."""

from collections.abc import Mapping, Sequence

from learnfit.language.syntax import locate_definition_error, parse_expression
from learnfit.modelling.mechanisms.base import MechanismEquations, qualify_name
from learnfit.modelling.mechanisms.dataflow import Dataflow
from learnfit.modelling.mechanisms.editing import DefinitionEditor
from learnfit_schemas.definitions import Parameter, State


class InitialValue(MechanismEquations):
    """States share a parameter if they have the same start and range, and learn from the same outcomes."""

    def find_targets(self, dataflow: Dataflow) -> list[str]:
        states = dataflow.definition.state
        return [
            name
            for name in dataflow.value_states
            if not isinstance(states[name].start, list)
            and _find_start_inputs(dataflow, name).isdisjoint(dataflow.task.columns)
        ]

    def is_present(self, dataflow: Dataflow, target: str) -> bool:
        return not _find_start_inputs(dataflow, target).isdisjoint(dataflow.parameter_names)

    def add_equations(
        self, editor: DefinitionEditor, targets: Sequence[str], parameters: Mapping[str, Parameter]
    ) -> None:
        dataflow = editor.dataflow
        groups: dict[object, list[str]] = {}
        for name in targets:
            state = dataflow.definition.state[name]
            groups.setdefault((state.start, state.range, dataflow.find_outcomes([name])), []).append(name)
        for names in groups.values():
            parameter = _adapt_parameter(parameters["initial_value"], dataflow.definition.state[names[0]])
            alias = editor.add_parameter(qualify_name("initial_value", names[0], list(groups)), parameter)
            for name in names:
                editor.set_initial_value(name, alias)


class Forgetting(MechanismEquations):
    """One rate for all learned values."""

    def find_targets(self, dataflow: Dataflow) -> list[str]:
        return dataflow.value_states

    def is_present(self, dataflow: Dataflow, target: str) -> bool:
        """Return whether `target` has an update that reads a parameter and no outcome, and is no limit."""
        inputs = (dataflow.expand_names(assignment.names) for assignment in dataflow.get_assignments(target))
        return any(
            names & dataflow.parameter_names
            and names.isdisjoint({"t", "min", "max", "clip"})
            and not dataflow.find_outcomes(names - {target})
            for names in inputs
        )

    def add_equations(
        self, editor: DefinitionEditor, targets: Sequence[str], parameters: Mapping[str, Parameter]
    ) -> None:
        rate = editor.add_parameter("forgetting", parameters["forgetting"])
        for name in targets:
            start = editor.dataflow.definition.state[name].start
            is_atom = not isinstance(start, str) or start.isidentifier()
            start_text = str(start) if is_atom else f"({str(start).strip()})"
            editor.append_line(f"{name} += {rate} * (1 - updated({name})) * ({start_text} - {name})")


def _find_start_inputs(dataflow: Dataflow, state_name: str) -> set[str]:
    with locate_definition_error("", None, f"definition.state.{state_name}"):
        return dataflow.find_inputs(parse_expression(str(dataflow.definition.state[state_name].start)))


def _adapt_parameter(parameter: Parameter, state: State) -> Parameter:
    """Return `parameter` with the range of `state`, nested at its `start`."""
    update: dict[str, object] = {"nested_at": state.start}
    low, high = state.range or parameter.bounds
    if isinstance(state.start, str | list) or low <= state.start <= high:
        if state.range:
            update |= {
                "bounds": state.range,
                "prior": f"beta(1.1, 1.1, {low:g}, {high:g})",
                "typical": f"beta(2, 2, {low:g}, {high:g})",
            }
        return parameter.model_copy(update=update)
    # The state has no range that contains its start, so the start sets the scale.
    size = abs(state.start)
    distribution = f"normal({state.start:g}, {size / 2:g})"
    bounds = state.start - 5 * size, state.start + 5 * size
    return parameter.model_copy(
        update=update | {"bounds": bounds, "prior": distribution, "typical": distribution}
    )
