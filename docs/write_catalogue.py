"""Generate catalogue.md from the catalogue: python -m docs.write_catalogue"""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from learnfit import catalogue
from learnfit.modelling.resolve import resolve_model
from learnfit.presentation.report.references import format_citation, list_references
from learnfit_schemas.definitions import Parameter
from learnfit_schemas.layout import Column
from learnfit_schemas.roles import ColumnRoles

PAGE_PATH = Path(__file__).with_name("catalogue.md")
MAX_LISTED_VALUES = 5
INTRODUCTION = """\
<!-- Written by `python -m docs.write_catalogue` from the catalogue's files. Edit those. -->

# The catalogue

A model is named as `bandit`, or with a learning rule for each of its slots as `bandit_trace:qqw:rw`. The
default rule is `rw`, whose parameters the tables below include. `learnfit models NAME` prints a whole
definition, which you can copy and change. Fits use the prior, and simulations the typical distribution;
both are cut to the bounds. [Standard tasks](standard-tasks.md) has hBayesDM's names and recovery figures.
[Behaviour](behaviour.md#column-roles) explains the roles of a task's columns."""


MECHANISMS_INTRODUCTION = """\
A [mechanism](mechanisms.md) is added to a model as in `bandit:rw+forgetting`. Each model's section says
which it has already, and which can be added."""


def format_table(header: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def format_names(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names) or "none"


def describe_values(column: Column) -> str:
    if column.levels:
        return f"1 to {column.levels}"
    if column.range:
        return "{:g} to {:g}".format(*column.range)
    if 0 < len(column.one_of) <= MAX_LISTED_VALUES:
        return ", ".join(f"{value:g}" for value in column.one_of)
    return {"flag": "0 or 1", "label": "any label"}.get(column.kind, "a number")


def describe_roles(name: str, roles: ColumnRoles) -> str:
    """Return the roles in `roles` that name the column `name`."""
    return ", ".join(
        role for role, names in roles if name == names or (isinstance(names, list) and name in names)
    )


def format_column_table(columns: Mapping[str, Column], roles: ColumnRoles) -> str:
    rows = (
        [
            f"`{name}` (optional)" if column.optional else f"`{name}`",
            describe_values(column),
            column.about,
            describe_roles(name, roles),
            ", ".join(column.aliases),
        ]
        for name, column in columns.items()
    )
    return format_table(["Column", "Values", "Meaning", "Role", "Also read from"], rows)


def format_parameter_table(parameters: Mapping[str, Parameter]) -> str:
    rows = (
        [
            f"`{name}`",
            parameter.about,
            "{:g} to {:g}".format(*parameter.bounds),
            f"{parameter.prior}",
            f"{parameter.typical or parameter.prior}",
        ]
        for name, parameter in parameters.items()
    )
    return format_table(["Parameter", "Meaning", "Bounds", "Prior", "Typical"], rows)


def iter_model_blocks(model_name: str) -> Iterator[str]:
    """Yield the Markdown blocks of the section on `model_name`."""
    model = resolve_model(model_name)
    definition = model.definition
    declared_parameters = {
        binding.parameter_names[name]: parameter
        for binding in model.rules.values()
        for name, parameter in binding.rule.parameters.items()
    } | definition.parameters
    resolved_parameters = {
        name: declared_parameters[name].model_copy(
            update={"prior": parameter.prior, "typical": parameter.typical}
        )
        for name, parameter in model.parameters.items()
    }
    yield f"### `{model_name}`"
    yield f"{definition.about} Source: {definition.citation}. Rule slots: {format_names(model.rules)}."
    yield (
        f"Mechanisms that it has: {format_names(model.mechanisms)}. "
        f"Mechanisms that can be added: {format_names(model.addable_mechanisms)}."
    )
    if definition.columns:
        yield format_column_table(definition.columns, model.task.roles)
    yield format_parameter_table(resolved_parameters)
    initial_values = ", ".join(
        f"{name} = {state.start}".removesuffix(".0") for name, state in definition.state.items()
    )
    yield f"```text\n# At the start: {initial_values}\n{definition.trial}```"


def iter_mechanism_blocks() -> Iterator[str]:
    yield "## Mechanisms"
    yield MECHANISMS_INTRODUCTION
    for mechanism in map(catalogue.load_mechanism, catalogue.list_names("mechanism")):
        source = f" Source: {mechanism.citation}." if mechanism.citation else ""
        yield f"### `{mechanism.name}`"
        yield f"{mechanism.about}{source} It needs {mechanism.requires}."
        yield format_parameter_table(mechanism.parameters)


def list_catalogue_references() -> list[str]:
    entries = (entry for kind in catalogue.describe_catalogue().values() for entry in kind)
    return list_references("; ".join(format_citation(entry.get("citation", "")) for entry in entries))


def iter_page_blocks() -> Iterator[str]:
    models_by_task = {
        task: [name for name in catalogue.list_names("model") if catalogue.load_model(name).task == task]
        for task in catalogue.list_names("task")
    }
    yield INTRODUCTION
    links = (
        [f"[{task}](#the-{task}-task)", ", ".join(f"[`{name}`](#{name})" for name in model_names)]
        for task, model_names in models_by_task.items()
    )
    yield format_table(["Task", "Models"], links)
    yield "## Learning rules"
    yield "A rule gives the step for a value `Q` and a target `r` on trial `t`."
    for rule in map(catalogue.load_rule, catalogue.list_names("rule")):
        yield f"### `{rule.name}`"
        yield f"`{rule.update}`. {rule.about} Source: {rule.citation}."
        yield format_parameter_table(rule.parameters)
    yield from iter_mechanism_blocks()
    for task_name, model_names in models_by_task.items():
        task = catalogue.load_task(task_name)
        yield f"## The {task_name} task"
        yield task.about
        yield format_column_table(task.columns, task.roles)
        for model_name in model_names:
            yield from iter_model_blocks(model_name)
    yield "## References"
    yield "\n".join(f"- {reference}" for reference in list_catalogue_references())


def render_page() -> str:
    return "\n\n".join(iter_page_blocks()) + "\n"


if __name__ == "__main__":
    PAGE_PATH.write_text(render_page(), encoding="utf-8")
