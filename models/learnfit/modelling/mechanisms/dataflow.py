"""What the states and observations of a definition read, from its source text."""

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from learnfit.language.observe_statement import find_response_distributions
from learnfit.language.roles import apply_default_roles
from learnfit.language.syntax import find_calls, parse_statements
from learnfit_schemas.definitions import Definition, Task
from learnfit_schemas.roles import ColumnRoles


class Assignment(NamedTuple):
    variable: str
    value: ast.expr
    # The names that `value`, the target's indices and the enclosing conditions read directly.
    names: set[str]


@dataclass(frozen=True, eq=False)
class Dataflow:
    """A flow-insensitive analysis of `definition`, whose columns are those of `task`."""

    definition: Definition
    task: Task
    # The parameters that are fixed at 0. A product with one of them reads nothing.
    zero_names: frozenset[str] = frozenset()

    @cached_property
    def observations(self) -> dict[str, list[ast.Call]]:
        """The `observe` calls for each response. Malformed calls are left for the translator to report."""
        observations: dict[str, list[ast.Call]] = {}
        for name, call in sorted(find_calls(self.definition.trial), key=lambda item: item[1].lineno):
            match name, call.args:
                case "observe", [ast.Name(id=column), _] if column in self.task.columns:
                    observations.setdefault(column, []).append(call)
        return observations

    @cached_property
    def roles(self) -> ColumnRoles:
        return apply_default_roles(self.task, find_response_distributions(self.definition.trial))

    @cached_property
    def slots(self) -> set[str]:
        return {"learn", *self.definition.rules}

    @cached_property
    def parameter_names(self) -> set[str]:
        """The definition's parameters, and its rule slots, which stand for the parameters of their rules."""
        return {*self.definition.parameters, *self.slots}

    @cached_property
    def _assignments(self) -> list[Assignment]:
        return list(self._iter_assignments(parse_statements(self.definition.trial), set()))

    def get_assignments(self, variable: str) -> list[Assignment]:
        return [assignment for assignment in self._assignments if assignment.variable == variable]

    def expand_names(self, names: Iterable[str], *, through_states: bool = False) -> set[str]:
        """Return `names` with all that their local variables read, and optionally all that states read."""
        expanded, pending = set(), list(names)
        while pending:
            name = pending.pop()
            if name not in expanded and (through_states or name not in self.definition.state):
                pending += [source for item in self.get_assignments(name) for source in item.names]
            expanded.add(name)
        return expanded

    def find_inputs(self, tree: ast.AST) -> set[str]:
        """Return the names that `tree` reads, directly or through local variables."""
        return self.expand_names(self._find_read_names(tree))

    def find_state_inputs(self, state: str) -> set[str]:
        """Return the names that the updates of `state` read, directly or through local variables."""
        return self.expand_names(name for item in self.get_assignments(state) for name in item.names)

    def iter_subtrees(self, tree: ast.expr) -> Iterator[ast.AST]:
        """Yield every node of `tree`, and of the assignments to the local variables that it reads."""
        local_names = self.find_inputs(tree) - self.definition.state.keys()
        for root in (tree, *(item.value for item in self._assignments if item.variable in local_names)):
            yield from ast.walk(root)

    def iter_addends(self, tree: ast.expr, visited: frozenset[str] = frozenset()) -> Iterator[ast.expr]:
        """Yield the terms of the sum `tree`, looking into local variables other than `visited`."""
        match tree:
            case ast.BinOp(op=ast.Add() | ast.Sub()):
                yield from self.iter_addends(tree.left, visited)
                yield from self.iter_addends(tree.right, visited)
            case ast.Name(id=name) if name not in {*visited, *self.definition.state} and (
                assignments := self.get_assignments(name)
            ):
                yield from self.iter_addends(assignments[-1].value, visited | {name})
            case _:
                yield tree

    def get_private_value(self, tree: ast.expr) -> ast.expr | None:
        """If `tree` is the only use of a local variable with one assignment, return the assigned value."""
        if not isinstance(tree, ast.Name) or tree.id in self.definition.state:
            return None
        nodes = (
            node for statement in parse_statements(self.definition.trial) for node in ast.walk(statement)
        )
        use_count = sum(isinstance(node, ast.Name) and node.id == tree.id for node in nodes)
        assignments = self.get_assignments(tree.id)
        return assignments[0].value if use_count == 2 and len(assignments) == 1 else None

    def find_outcomes(self, names: Iterable[str]) -> frozenset[str]:
        """Return the outcome columns among `names`, and those on which any of `names` depends."""
        return frozenset(self._outcome_columns & self.expand_names(names, through_states=True))

    @cached_property
    def _outcome_columns(self) -> set[str]:
        """The outcome columns. Without that role, they are all numbers and flags that are not responses."""
        if self.roles.outcome:
            return set(filter(None, (self.roles.outcome, self.roles.loss, self.roles.forgone_outcome)))
        columns = self.task.columns.items()
        return {name for name, column in columns if column.kind in ("number", "flag")} - set(
            self.observations
        )

    @cached_property
    def value_states(self) -> list[str]:
        """The states that a rule slot updates from outcomes, or else all that accumulate outcomes."""
        inputs = {state: self.find_state_inputs(state) for state in self.definition.state}
        learned = [
            state
            for state, names in inputs.items()
            if state in names and names & self.parameter_names and self.find_outcomes(names)
        ]
        return [state for state in learned if inputs[state] & self.slots] or learned

    def _iter_assignments(
        self, statements: Iterable[ast.stmt], condition_names: set[str]
    ) -> Iterator[Assignment]:
        for statement in statements:
            match statement:
                case ast.If():
                    names = condition_names | self._find_read_names(statement.test)
                    yield from self._iter_assignments([*statement.body, *statement.orelse], names)
                case ast.Assign(targets=[target]) | ast.AugAssign(target=target):
                    names = condition_names | self._find_read_names(statement.value)
                    while isinstance(target, ast.Subscript):
                        names |= self._find_read_names(target.slice)
                        target = target.value
                    if isinstance(target, ast.Name):
                        names |= {target.id} if isinstance(statement, ast.AugAssign) else set()
                        yield Assignment(target.id, statement.value, names)

    def _find_read_names(self, tree: ast.AST) -> set[str]:
        """Return the names whose values `tree` reads, which `missing(x)` and `levels(x)` do not."""
        match tree:
            case ast.Name(id=name):
                return {name} - self.zero_names
            case ast.BinOp() if self._is_zero(tree):
                return set()
            case ast.Call(func=ast.Name(id="missing" | "levels")):
                return set()
        return {name for child in ast.iter_child_nodes(tree) for name in self._find_read_names(child)}

    def _is_zero(self, tree: ast.expr) -> bool:
        if isinstance(tree, ast.BinOp) and isinstance(tree.op, ast.Mult):
            return self._is_zero(tree.left) or self._is_zero(tree.right)
        return isinstance(tree, ast.Name) and tree.id in self.zero_names
