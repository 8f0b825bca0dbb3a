"""Assemble a model from its definition, its task, its rules and a spec's overrides."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from learnfit import catalogue
from learnfit.core.formatting import format_count
from learnfit.data.sources import Sources
from learnfit.language.observations.base import ObservationDistribution
from learnfit.language.observe_statement import find_response_distributions
from learnfit.language.roles import merge_roles
from learnfit.language.syntax import find_calls, find_names, locate_definition_error, parse_statements
from learnfit.language.translate import RuleBinding
from learnfit.modelling.mechanisms import MechanismStatus, add_mechanisms
from learnfit.modelling.parameters import (
    ModelParameter,
    find_duplicates,
    get_slot_parameter_name,
    resolve_parameters,
)
from learnfit_schemas.definitions import Definition, Rule, RuleSlot, Task
from learnfit_schemas.errors import InputError, format_unknown_name_message, prefix_error_path
from learnfit_schemas.layout import Column, Layout, ScreeningDefaults
from learnfit_schemas.models import DiscoveredRule, ModelOptions, ModelSpec, RuleSpec


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    definition: Definition
    # The catalogue task, with the columns that the definition and its rules add.
    task: Task
    # The rule in each slot that the equations call.
    rules: Mapping[str, RuleBinding]
    parameters: Mapping[str, ModelParameter]
    mechanism_status: MechanismStatus
    # The options that give this model without any `Sources`.
    options: ModelOptions
    # The model's path in the spec, for errors that are detected only once the data are known.
    spec_path: str = field(default="", compare=False)

    @property
    def mechanisms(self) -> tuple[str, ...]:
        """The mechanisms that the model has, whether its own or added."""
        status = self.mechanism_status
        return tuple(name for name in status.own + status.added if name not in status.addable)

    @property
    def added_mechanisms(self) -> tuple[str, ...]:
        return self.mechanism_status.added

    @property
    def addable_mechanisms(self) -> tuple[str, ...]:
        """The mechanisms that suit the model and that it lacks."""
        return self.mechanism_status.addable

    @property
    def responses(self) -> list[str]:
        return list(self.response_distributions)

    @property
    def response_distributions(self) -> Mapping[str, type[ObservationDistribution]]:
        """The class of the distribution of each observed column."""
        return find_response_distributions(self.definition.trial)


def resolve_model(spec: ModelSpec, sources: Sources | None = None, spec_path: str = "model") -> Model:
    """Return the single model that `spec` names. `sources` is needed for a rule from a discover job."""
    options = ModelOptions(model=spec) if isinstance(spec, str) else spec
    with prefix_error_path(spec_path):
        if options.family:
            raise InputError("A family stands for several models. Name one model here.", "family")
        model_text, *mechanism_names = (part.strip() for part in (options.model or "").split("+"))
        if any(":" in name for name in mechanism_names):
            raise InputError("Rules come before mechanisms, as in bandit:rw+forgetting.")
        mechanism_names += options.mechanisms
        catalogue_name, *rule_names = model_text.split(":")
        base_definition = options.definition or catalogue.load_model(catalogue_name)
        rules = _bind_rules(base_definition, rule_names, options, sources)
        with prefix_error_path("definition"):
            task = _resolve_task(base_definition, rules)
        rule_parameter_names = [name for rule in rules.values() for name in rule.parameter_names.values()]
        zero_names = frozenset(name for name, item in options.parameters.items() if item.fixed == 0)
        definition, mechanism_status = add_mechanisms(
            base_definition, task, mechanism_names, rule_parameter_names, zero_names
        )
        parameters = resolve_parameters(definition, rules, options)
        for parameter in parameters.values():
            path = f"parameters.{parameter.name}"
            _check_column_reference(parameter.only_with, "flag", task.columns, f"{path}.only_with")
            _check_column_reference(parameter.per_option, "option", task.columns, f"{path}.per_option")
        names = ["t", "nan", *parameters, *definition.state, *task.columns, *task.design]
        if duplicates := find_duplicates(names):
            raise InputError(
                f"The name {duplicates[0]!r} is used twice among parameters, states, columns, t and nan."
            )
    name = options.name or "+".join([options.model or definition.name, *options.mechanisms])
    resolved_fields = {
        "model": None,
        "definition": base_definition,
        "name": name,
        "rule": None,
        "rules": {slot: binding.rule for slot, binding in rules.items()},
        "mechanisms": mechanism_names,
    }
    resolved_options = options.model_copy(update=resolved_fields)
    return Model(name, definition, task, rules, parameters, mechanism_status, resolved_options, spec_path)


def extend_model(model: Model, mechanism_names: Iterable[str]) -> Model:
    """Return `model` with those of the mechanisms `mechanism_names` that suit it and that it lacks."""
    if not (names := [name for name in mechanism_names if name in model.addable_mechanisms]):
        return model
    # A mechanism that was added and then fixed at 0 is freed.
    freed_names = {item for name in names for item in model.mechanism_status.parameter_names.get(name, ())}
    update = {
        "name": "+".join([model.name, *names]),
        "mechanisms": [*model.options.mechanisms, *names],
        "parameters": {
            name: item for name, item in model.options.parameters.items() if name not in freed_names
        },
    }
    return resolve_model(model.options.model_copy(update=update), spec_path=model.spec_path)


def merge_layouts(models: Sequence[Model]) -> Layout:
    """Return the union of the columns of `models`, which must have the same responses to be comparable."""
    first = models[0]
    columns: dict[str, Column] = {}
    for model in models:
        if set(model.responses) != set(first.responses):
            raise InputError(
                f"{model.name} explains {', '.join(model.responses) or 'nothing'} and {first.name} explains "
                f"{', '.join(first.responses) or 'nothing'}, so they cannot be compared. Use separate jobs.",
                model.spec_path,
            )
        for name, column in model.task.columns.items():
            if not _is_same_declaration(columns.setdefault(name, column), column):
                raise InputError(
                    f"The models declare the column {name!r} in different ways.", model.spec_path
                )
    for name, column in columns.items():
        if column.follows and any(_is_observed_before(model, name, column.follows) for model in models):
            columns[name] = column.model_copy(update={"follows": None})
    reset = list(dict.fromkeys(name for model in models for name in model.task.reset))
    transitions = next((model.task.transitions for model in models if model.task.transitions), None)
    screening = next(
        (model.task.screening for model in models if model.task.screening != ScreeningDefaults()),
        ScreeningDefaults(),
    )
    # Screening reads the roles, which only a `Task` has.
    return Task.model_construct(
        name=first.task.name,
        roles=first.task.roles,
        columns=columns,
        reset=reset,
        transitions=transitions,
        screening=screening,
    )


def _is_observed_before(model: Model, response: str, outcome: str) -> bool:
    """Return whether the equations of `model` use the column `response` before they first use `outcome`."""
    for statement in parse_statements(model.definition.trial):
        if names := find_names(statement) & {response, outcome}:
            return names == {response}
    return False


def _is_same_declaration(first: Column, second: Column) -> bool:
    ignored_fields = {"about", "aliases", "follows"}
    return first.model_dump(exclude=ignored_fields) == second.model_dump(exclude=ignored_fields)


def _bind_rules(
    definition: Definition, rule_names: list[str], options: ModelOptions, sources: Sources | None
) -> dict[str, RuleBinding]:
    """Choose a rule for each slot that the equations call.

    `rule_names` are positional, as in `bandit:qqw`. `options` may name rules by slot instead.
    """
    with locate_definition_error(definition.trial, None, "definition.trial"):
        called_names = {name for name, _ in find_calls(definition.trial)}
    declared_slots = {"learn": RuleSlot()} | definition.rules
    slots = {name: slot for name, slot in declared_slots.items() if name in called_names}
    keyword_rules: dict[str, RuleSpec] = dict(options.rules)
    if options.rule:
        keyword_rules["learn"] = options.rule
    if not slots and (rule_names or keyword_rules):
        raise InputError(f"{definition.name} has no rule slots.")
    if len(rule_names) > len(slots):
        raise InputError(f"{definition.name} has {format_count(len(slots), 'rule slot')}.")
    if unknown_slots := [name for name in keyword_rules if name not in slots]:
        raise InputError(format_unknown_name_message("rule slot", unknown_slots[0], slots), "rules")
    positional_rules = dict(zip(slots, rule_names, strict=False))
    if conflicts := [name for name in keyword_rules if name in positional_rules]:
        raise InputError(f"The rule for {conflicts[0]} is given twice, in `model` and in `rule` or `rules`.")

    rule_specs = positional_rules | keyword_rules
    bindings = {}
    for slot_name, slot in slots.items():
        rule = _resolve_rule(rule_specs.get(slot_name, slot.default), sources)
        parameter_names = {name: get_slot_parameter_name(slot, name) for name in rule.parameters}
        bindings[slot_name] = RuleBinding(rule, parameter_names)
    return bindings


def _resolve_rule(spec: RuleSpec, sources: Sources | None) -> Rule:
    if isinstance(spec, str):
        return catalogue.load_rule(spec)
    if isinstance(spec, DiscoveredRule):
        with prefix_error_path("rule.job"):
            rule_document = sources.load_job_result(spec.job).summary.get("rule") if sources else None
            if rule_document is None:
                raise InputError(f"Job {spec.job!r} has no discovered rule. Name a discover job.")
        return Rule.model_validate(rule_document)
    return spec


def _resolve_task(definition: Definition, rules: Mapping[str, RuleBinding]) -> Task:
    """Return the task of `definition`, extended by the definition and by the columns of `rules`."""
    with prefix_error_path("task"):
        task = catalogue.load_task(definition.task) if definition.task else Task(name=definition.name)
    rule_columns = {
        name: column
        for binding in rules.values()
        for name, column in binding.rule.columns.items()
        if name not in task.columns
    }
    columns = task.columns | rule_columns | definition.columns
    for name, column in columns.items():
        _check_column_reference(column.given, "flag", columns, f"columns.{name}.given")
        if column.scale_of and column.scale_of not in columns:
            raise InputError(
                format_unknown_name_message("column", column.scale_of, columns), f"columns.{name}.scale_of"
            )
    extended_task = task.model_copy(
        update={
            "columns": columns,
            "design": task.design | definition.design,
            "consequences": definition.consequences or task.consequences,
        }
    )
    return merge_roles(extended_task, task, definition)


def _check_column_reference(
    name: str | None, kind: str, columns: Mapping[str, Column], spec_path: str
) -> None:
    """Raise unless `name` is unset or names a column of `kind` among `columns`."""
    valid_names = [other for other, column in columns.items() if column.kind == kind]
    if name and name not in valid_names:
        raise InputError(format_unknown_name_message(f"{kind} column", name, valid_names), spec_path)
