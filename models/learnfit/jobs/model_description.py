"""Describe a bound model for a job's summary."""

import ast
from collections.abc import Collection, Iterator, Mapping, Sequence

from learnfit import catalogue
from learnfit.language.liveness import find_live_statements, get_assigned_name, iterate_assignments
from learnfit.language.source_text import format_source, format_statements, rename_variables
from learnfit.language.syntax import find_names, parse_expression
from learnfit.language.translate import RuleBinding
from learnfit.modelling.bind import BoundModel
from learnfit.modelling.catalogue_copies import get_valid_model_citation, get_valid_rule_citation
from learnfit.modelling.parameters import ModelParameter
from learnfit.modelling.resolve import Model
from learnfit_schemas.summaries.models import (
    ModelComponent,
    ModelDescription,
    ModelEquations,
    ModulationDescription,
    ParameterDescription,
    StateDescription,
)


def describe_model(
    bound_model: BoundModel, reset: Sequence[str] | None = None, simulated_names: Collection[str] = ()
) -> ModelDescription:
    """Describe the equations that run on the trials of `bound_model`, and their sources.

    Generated trials have no reading, so pass their `reset` columns. `simulated_names` are the columns and
    design entries that a simulation adds to those trials.
    """
    model, trials = bound_model.model, bound_model.trials
    absent_columns = {
        name: column.default
        for name, column in model.task.columns.items()
        if name not in trials.values and name not in simulated_names
    }
    statements = find_live_statements(model.definition, absent_columns)
    read_names = find_names(*statements)
    rules = {slot: binding for slot, binding in model.rules.items() if slot in read_names}
    read_names |= find_names(*(parse_expression(binding.rule.update) for binding in rules.values()))
    constants = absent_columns | _get_task_constants(bound_model)
    equations = ModelEquations(
        constants={
            name: value
            for name, value in constants.items()
            if name in read_names and name not in simulated_names and value is not None
        },
        reset=trials.reading["reset"] if reset is None else ["participant", *reset],
        state={
            name: _describe_state(name, model, statements)
            for name in model.definition.state
            if name in read_names
        },
        trial=format_statements(model.definition.trial, statements),
        imposed_by={
            name: column.given
            for name, column in model.task.columns.items()
            if name in model.responses and column.given and column.given not in absent_columns
        },
    )
    components = list(_describe_components(model, rules))
    return ModelDescription(
        name=model.name,
        definition=model.definition.name,
        task=model.definition.task,
        rules={slot: _format_update(binding) for slot, binding in rules.items()},
        citations=[component.citation for component in components if component.citation],
        parameters={parameter.name: _describe_parameter(parameter) for parameter in bound_model.parameters},
        components=components,
        equations=equations,
    )


def _get_task_constants(bound_model: BoundModel) -> dict[str, float | None]:
    """Return the defaults of the design entries, and the probabilities of a two-step task's transitions."""
    task = bound_model.model.task
    constants = {name: entry.default for name, entry in task.design.items()}
    if task.transitions and task.transitions.common_probability:
        probability = bound_model.trials.common_transitions or task.transitions.common_probability
        constants |= {"common_transitions": probability, "rare_transitions": round(1 - probability, 12)}
    return constants


def _describe_state(name: str, model: Model, statements: Sequence[ast.stmt]) -> StateDescription:
    state = model.definition.state[name]
    # The rule slots that clip, and the local variables that hold their steps.
    clipping_names = {slot for slot, binding in model.rules.items() if binding.rule.clip}
    is_clipped = False
    for assignment in iterate_assignments(statements):
        if find_names(assignment.value) & clipping_names:
            assigned_name = get_assigned_name(assignment)
            is_clipped |= assigned_name == name
            clipping_names |= {assigned_name} - model.definition.state.keys()
    return StateDescription(
        shape=list(state.shape),
        start=f"{state.start:g}" if isinstance(state.start, float) else _format_expression(str(state.start)),
        clipped_to=state.range if is_clipped else None,
    )


def _format_expression(text: str) -> str:
    return format_source(text.strip(), parse_expression(text))


def _format_update(binding: RuleBinding) -> str:
    return rename_variables(_format_expression(binding.rule.update), binding.parameter_names)


def _describe_components(model: Model, rules: Mapping[str, RuleBinding]) -> Iterator[ModelComponent]:
    citation = get_valid_model_citation(model.options.definition or model.definition)
    yield ModelComponent(kind="definition", name=model.definition.name, citation=citation)
    for rule in (binding.rule for binding in rules.values()):
        yield ModelComponent(kind="rule", name=rule.name, citation=get_valid_rule_citation(rule))
    for mechanism in map(catalogue.load_mechanism, model.added_mechanisms):
        yield ModelComponent(kind="mechanism", name=mechanism.name, citation=mechanism.citation)


def _describe_parameter(parameter: ModelParameter) -> ParameterDescription:
    modulation = None
    if parameter.modulation:
        modulation = ModulationDescription(weight=str(parameter.weight_name), **dict(parameter.modulation))
    return ParameterDescription(
        bounds=parameter.bounds,
        prior=parameter.prior,
        fixed=parameter.fixed,
        typical=parameter.typical,
        has_stated_prior=parameter.has_stated_prior,
        by=parameter.by,
        per_option=parameter.per_option,
        modulated_by=modulation,
    )
