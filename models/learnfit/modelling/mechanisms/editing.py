"""Additions to a definition that keep its comments and line numbers."""

import ast
import re
from collections.abc import Iterable

from learnfit.language.syntax import find_names, parse_statements
from learnfit.modelling.mechanisms.dataflow import Dataflow
from learnfit_schemas.definitions import Definition, Parameter, State


class DefinitionEditor:
    """Collects additions to the definition of `dataflow`. New names avoid its own and `reserved_names`."""

    def __init__(self, dataflow: Dataflow, reserved_names: Iterable[str]) -> None:
        self.dataflow = dataflow
        definition, task = dataflow.definition, dataflow.task
        self._parameters, self._state = dict(definition.parameters), dict(definition.state)
        self._used_names = {*reserved_names, *self._parameters, *self._state, *task.columns, *task.design}
        self._used_names |= find_names(*parse_statements(definition.trial))
        # Triples (line from 1, offset in that line's UTF-8 bytes, text).
        self._insertions: list[tuple[int, int, str]] = []
        self._appended_lines: list[str] = []

    def _reserve_name(self, name: str) -> str:
        while name in self._used_names:
            name = f"added_{name}"
        self._used_names.add(name)
        return name

    def add_parameter(self, name: str, parameter: Parameter) -> str:
        """Declare `parameter`, and return its name: `name`, with a prefix if that is in use."""
        name = self._reserve_name(name)
        self._parameters[name] = parameter
        return name

    def add_state(self, name: str, state: State) -> str:
        """Declare `state`, and return its name: `name`, with a prefix if that is in use."""
        name = self._reserve_name(name)
        self._state[name] = state
        return name

    def set_initial_value(self, state_name: str, expression: str) -> None:
        self._state[state_name] = self._state[state_name].model_copy(update={"start": expression})

    def wrap_expression(self, tree: ast.expr, prefix: str, suffix: str) -> None:
        """Insert `prefix` before and `suffix` after `tree`, a node of the definition's `trial`."""
        self._insertions.append((tree.lineno, tree.col_offset, prefix))
        self._insertions.append((tree.end_lineno or 0, tree.end_col_offset or 0, suffix))

    def add_argument(self, call: ast.Call, text: str) -> None:
        """Insert `text` as the last argument of `call`, a node of the definition's `trial`."""
        source = ast.get_source_segment(self.dataflow.definition.trial, call) or ""
        separator = "" if re.sub("#.*", "", source)[:-1].rstrip().endswith(",") else ", "
        self._insertions.append((call.end_lineno or 0, (call.end_col_offset or 0) - 1, separator + text))

    def append_line(self, line: str) -> None:
        self._appended_lines.append(line)

    def build_definition(self) -> Definition:
        definition = self.dataflow.definition
        lines = definition.trial.rstrip().encode().splitlines()
        for line_number, offset, text in sorted(self._insertions, reverse=True):
            line = lines[line_number - 1]
            lines[line_number - 1] = line[:offset] + text.encode() + line[offset:]
        trial = "\n".join([*(line.decode() for line in lines), *self._appended_lines, ""])
        return definition.model_copy(
            update={"trial": trial, "parameters": self._parameters, "state": self._state}
        )


def get_first_argument(tree: ast.AST, keyword: str, *function_names: str) -> ast.expr | None:
    """If `tree` calls one of `function_names`, return its first argument, which may be named `keyword`."""
    match tree:
        case ast.Call(func=ast.Name(id=name)) if name in function_names:
            return next(
                iter(tree.args or [item.value for item in tree.keywords if item.arg == keyword]), None
            )
    return None
