"""Warn of a line in a user's definition that seems meant to change the model, and that nothing reads."""

import ast
from collections.abc import Iterable, Iterator

from learnfit.language.liveness import (
    Assignment,
    find_live_statements,
    get_assigned_name,
    iterate_assignments,
)
from learnfit.language.roles import apply_default_roles
from learnfit.language.source_text import format_source
from learnfit.language.syntax import find_names, parse_statements
from learnfit.modelling.catalogue_copies import find_copied_model
from learnfit.modelling.resolve import Model
from learnfit_schemas.definitions import Definition
from learnfit_schemas.warnings import ResultWarning


def collect_unread_line_warnings(models: Iterable[Model], reports_latents: bool) -> list[ResultWarning]:
    """Return a warning for each suspect line of `models`, once for a definition that several share.

    `reports_latents` is whether the job writes the table `latents`, which gives new variables a purpose.
    """
    models_by_trial: dict[str, Model] = {}
    for model in models:
        models_by_trial.setdefault(_get_written_definition(model).trial, model)
    return [
        ResultWarning(
            code="line_without_effect",
            message=f"In {model.name}, line {line.lineno}, `{format_source(trial, line)}`, has no effect on "
            f"the model: no prediction depends on this value of {get_assigned_name(line)}. {advice}",
        )
        for trial, model in models_by_trial.items()
        for line, advice in _UnreadLines(model).find_suspects(reports_latents)
    ]


def _get_written_definition(model: Model) -> Definition:
    """Return the definition before any mechanism was added, whose lines the user knows."""
    return model.options.definition or model.definition


class _UnreadLines:
    """The assignments to local variables of `model` on which no observation depends."""

    def __init__(self, model: Model) -> None:
        self._definition = definition = _get_written_definition(model)
        self._model = model
        self._assignments = list(iterate_assignments(parse_statements(definition.trial)))
        live_statements = find_live_statements(definition)
        self._live_assignments = list(iterate_assignments(live_statements))
        self._live_rule_calls = self._find_rule_calls(*live_statements)

    def find_suspects(self, reports_latents: bool) -> Iterator[tuple[Assignment, str]]:
        """Yield each line that seems meant to have an effect, with advice for the user."""
        original = find_copied_model(self._definition)
        original_lines = list(iterate_assignments(parse_statements(original.trial))) if original else []
        for line in self._assignments:
            name = get_assigned_name(line)
            is_unchanged = ast.dump(line) in map(ast.dump, original_lines)
            if line in self._live_assignments or name in self._definition.state or is_unchanged:
                continue
            if self._is_misplaced_update(line):
                yield line, "To change a value for later trials, assign it to a variable in `state`."
            elif original and name in map(get_assigned_name, original_lines):
                if not self._is_error_of_rule_call(line):
                    yield line, self._format_edit_advice(name, original)
            elif not reports_latents and self._is_scaled_outcome(line):
                yield line, "If it is an update, add it to a variable in `state`."

    def _format_edit_advice(self, name: str, original: Definition) -> str:
        updates = [
            f"`{format_source(self._definition.trial, line)}`"
            for line in self._live_assignments
            if self._find_rule_calls(line)
        ]
        advice = (
            f"Change the update, {updates[0]}, or give another `rule`."
            if updates
            else "Use it in the update."
        )
        return (
            f"It differs from that line of {original.name}, but only the table `latents` shows it. {advice} "
            f"If {name} is meant for that table alone, rename it."
        )

    def _find_rule_calls(self, *trees: ast.AST) -> list[ast.Call]:
        return [
            node
            for tree in trees
            for node in ast.walk(tree)
            if isinstance(node, ast.Call) and ast.unparse(node.func) in self._model.rules
        ]

    def _is_misplaced_update(self, line: Assignment) -> bool:
        """Return whether `line` updates a local copy of a state, or a state's name in the wrong case."""
        name, state_names = get_assigned_name(line), self._definition.state.keys()
        if name.casefold() in map(str.casefold, state_names):
            return bool(find_names(line.value) & self._model.parameters.keys() or self._find_rule_calls(line))
        is_copy_of_state = any(
            get_assigned_name(other) == name
            and isinstance(other.value, ast.Name | ast.Subscript)
            and find_names(other.value) & state_names
            for other in self._assignments
        )
        return is_copy_of_state and (isinstance(line, ast.AugAssign) or name in find_names(line.value))

    def _is_error_of_rule_call(self, line: Assignment) -> bool:
        """Return whether `line` is the target less the value of a rule call that has an effect."""
        errors = [
            ast.BinOp(call.args[1], ast.Sub(), call.args[0])
            for call in self._live_rule_calls
            if len(call.args) == 2
        ]
        return ast.dump(line.value) in map(ast.dump, errors)

    def _is_scaled_outcome(self, line: Assignment) -> bool:
        """Return whether `line` combines a parameter or a rule with the outcome, as an update does."""
        rule_calls = set(map(ast.dump, self._find_rule_calls(line)))
        if rule_calls:
            return not rule_calls <= set(map(ast.dump, self._live_rule_calls))
        sources = find_names(line.value)
        for other in reversed(self._assignments[: self._assignments.index(line)]):
            if get_assigned_name(other) in sources - self._definition.state.keys():
                sources |= find_names(other.value)
        has_parameter = not find_names(line.value).isdisjoint(self._model.parameters)
        return (
            has_parameter and apply_default_roles(self._model.task, self._model.responses).outcome in sources
        )
