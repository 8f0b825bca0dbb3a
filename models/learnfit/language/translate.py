"""Translate a definition to a `Program` by symbolic execution of one trial.

Both branches of an `if` are executed. Stores and observations are predicated on a `guard`, the conjunction of
the enclosing conditions, and local variables are merged with `select` nodes.
"""

import ast
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from learnfit.language import graph
from learnfit.language.arrays import Array, Axis, apply_elementwise, count_cells, make_scalar
from learnfit.language.columns import Columns, DataShape, get_noise_input_name, make_input
from learnfit.language.expressions import OPERATORS, Getters, OperationCounter, Scope
from learnfit.language.functions import FUNCTIONS
from learnfit.language.graph import Node, StateCell, build_and, build_not, build_select
from learnfit.language.latents import build_latents
from learnfit.language.observe_statement import (
    add_outliers,
    check_first_trial,
    evaluate_distribution,
    find_response_distributions,
    parse_observe_call,
)
from learnfit.language.program import SCORED_INPUT, VALUE_FLOOR, Observe, Program, RangeCheck, StateStore
from learnfit.language.response_functions import RESPONSE_FUNCTIONS
from learnfit.language.syntax import locate_definition_error, parse_expression, parse_statements
from learnfit.language.update_log import UpdateLog
from learnfit_schemas.definitions import Definition, Rule, Task
from learnfit_schemas.errors import DefinitionError


@dataclass(frozen=True)
class RuleBinding:
    """The rule in a slot. `parameter_names` maps the rule's parameter names to the model's."""

    rule: Rule
    parameter_names: Mapping[str, str]


class ParameterExpression(NamedTuple):
    """The value of a parameter on one trial, and the columns by which it varies between trials."""

    value: Array
    covariate_columns: Sequence[str]


class _Environment(NamedTuple):
    """The part of a `Translator` that differs between the branches of an `if`."""

    locals: dict[str, Array]
    partially_assigned: set[str]
    observed: dict[str, Node]


class Translator:
    """Builds the program of `definition` for data of the given `shape`. An instance is used once.

    `probe_values` has a plausible value for each parameter index, at which distributions are validated.
    """

    def __init__(
        self,
        definition: Definition,
        task: Task,
        rules: Mapping[str, RuleBinding],
        parameters: Mapping[str, ParameterExpression],
        probe_values: Sequence[float],
        shape: DataShape,
    ) -> None:
        self._definition = definition
        self._rules = rules
        self._probe_values = probe_values
        self._counter = OperationCounter()
        self._columns = Columns(task, shape, find_response_distributions(definition.trial), self._counter)
        self._parameter_getters = {
            name: partial(self._read_parameter, name, expression) for name, expression in parameters.items()
        }
        self._state_axes: dict[str, list[Axis]] = {}
        self._initial_values: dict[str, list[Node]] = {}
        self._state_versions: Counter[str] = Counter()
        self._locals: dict[str, Array] = {}
        # Local variables that only some branches assigned. They are reported as latents, but cannot be read.
        self._partially_assigned: set[str] = set()
        self._steps: list[StateStore | Observe] = []
        self._range_checks: list[RangeCheck] = []
        self._update_log = UpdateLog()
        self._missing_tests: dict[Node, Node] = {}

    def build_program(self) -> Program:
        for name in self._definition.state:
            with locate_definition_error("", None, f"state.{name}"):
                self._declare_state(name)
        states_before_trial = {name: self._read_state(name) for name in self._state_axes}
        self._execute_statements(parse_statements(self._definition.trial), graph.TRUE)
        observations = [step for step in self._steps if isinstance(step, Observe)]
        if not observations:
            raise DefinitionError(
                "Nothing is observed. Add a line such as observe(choice, softmax(...)).", "trial"
            )
        return Program(
            initial_values=self._initial_values,
            steps=self._steps,
            range_checks=self._range_checks,
            latents=build_latents(states_before_trial | self._locals, observations, self._columns.labels),
            simulated_columns=self._columns.collect_simulated_values(),
        )

    def _declare_state(self, name: str) -> None:
        state = self._definition.state[name]
        axes = [self._columns.make_axis(dimension) for dimension in state.shape]
        start_tree = parse_expression(str(state.start))
        zeros = Array.from_cells([graph.ZERO] * count_cells(axes), *axes)
        start = self._columns.create_scope(self._parameter_getters).evaluate_tree(start_tree)
        initial_values = _broadcast_value(start, zeros, name).flat
        if self._build_missing_test(*initial_values) is not graph.FALSE:
            raise DefinitionError(f"The `start` of {name} reads a column that has missing values.")
        self._state_axes[name] = axes
        self._initial_values[name] = initial_values

    def _read_parameter(self, name: str, expression: ParameterExpression) -> Array:
        for column in expression.covariate_columns:
            self._columns.require_available(column, f"{name} varies with {column}, which")
        return expression.value

    def _read_state(self, name: str) -> Array:
        loads = [
            graph.make_node("load", graph.ZERO, value=StateCell(name, offset, self._state_versions[name]))
            for offset in range(len(self._initial_values[name]))
        ]
        return Array.from_cells(loads, *self._state_axes[name])

    def _read_local(self, name: str) -> Array:
        if name in self._partially_assigned:
            raise DefinitionError(
                f"{name} is set in only some branches of an `if`. Give it a value in all of them."
            )
        return self._locals[name]

    def _create_scope(self) -> Scope:
        getters: Getters = {
            **self._parameter_getters,
            **{name: partial(self._read_state, name) for name in self._state_axes},
            **{name: partial(self._read_local, name) for name in self._locals},
        }
        functions: dict[str, Callable[..., Array]] = {
            **FUNCTIONS,
            **RESPONSE_FUNCTIONS,
            "updated": lambda x: apply_elementwise(self._update_log.build_update_test, x),
            "missing": lambda x: apply_elementwise(self._build_missing_test, x),
            **{slot: partial(self._apply_rule, slot) for slot in self._rules},
        }
        return self._columns.create_scope(getters, functions)

    def _build_missing_test(self, *values: Node) -> Node:
        """Return the condition that any of `values` reads a missing value."""
        return graph.build_any(graph.build_missing_test(value, self._missing_tests) for value in values)

    def _apply_rule(self, slot: str, value: Array, target: Array) -> Array:
        """Return the update that the rule in `slot` makes to `value` (its Q) given `target` (its r)."""
        binding = self._rules[slot]
        getters: Getters = {
            **{alias: self._parameter_getters[name] for alias, name in binding.parameter_names.items()},
            "Q": lambda: value,
            "r": lambda: target,
        }
        spec_path = "rule.update" if slot == "learn" else f"rules.{slot}.update"
        with locate_definition_error(binding.rule.update.strip(), 1, spec_path):
            update = self._columns.create_scope(getters).evaluate_tree(parse_expression(binding.rule.update))

        def make_step(*cells: Node) -> Node:
            return graph.make_node("step", *map(graph.to_number, cells), value=slot)

        # With `target` as an argument, a missing outcome prevents the update even if the rule ignores r.
        return apply_elementwise(make_step, update, value, target)

    def _execute_statements(self, statements: Iterable[ast.stmt], guard: Node) -> None:
        for statement in statements:
            with locate_definition_error(self._definition.trial, statement.lineno, "trial"):
                self._execute_statement(statement, self._create_scope(), guard)

    def _execute_statement(self, statement: ast.stmt, scope: Scope, guard: Node) -> None:
        match statement:
            case ast.Assign(targets=[target], value=value):
                self._assign_value(target, scope.evaluate_tree(value), scope, guard)
            case ast.AugAssign(target=target, op=op, value=value):
                operands = scope.evaluate_tree(target), scope.evaluate_tree(value)
                self._assign_value(target, apply_elementwise(OPERATORS[type(op)], *operands), scope, guard)
            case ast.If():
                self._execute_if(statement, scope, guard)
            case ast.Expr(value=ast.Call(func=ast.Name(id="observe")) as call):
                self._execute_observe(call, scope, guard)
            case ast.Pass():
                pass
            case _:
                if isinstance(statement, ast.Expr):
                    # An error in the expression, such as a misspelt `observe`, is more specific.
                    scope.evaluate_tree(statement.value)
                raise DefinitionError("A line must assign to one name, observe a column, or start an `if`.")

    def _execute_if(self, statement: ast.If, scope: Scope, guard: Node) -> None:
        condition = scope.evaluate_tree(statement.test).require_scalar("The condition")
        # A branch that is unreachable for this dataset need not be valid for it: it may use other(choice)
        # although there are four options.
        if graph.to_boolean(condition) is graph.TRUE:
            scope.check_names(*statement.orelse)
            self._execute_statements(statement.body, guard)
        elif graph.to_boolean(condition) is graph.FALSE:
            scope.check_names(*statement.body)
            self._execute_statements(statement.orelse, guard)
        else:
            guard = build_and(guard, build_not(self._build_missing_test(condition)))
            initial = _Environment(self._locals, self._partially_assigned, self._columns.observed)
            if_true = self._execute_branch(statement.body, initial, build_and(guard, condition))
            if_false = self._execute_branch(statement.orelse, initial, build_and(guard, build_not(condition)))
            self._merge_branches(condition, if_true, if_false)

    def _execute_branch(self, statements: list[ast.stmt], initial: _Environment, guard: Node) -> _Environment:
        """Execute `statements` on a copy of the environment `initial`, and return the final environment."""
        self._locals = dict(initial.locals)
        self._partially_assigned = set(initial.partially_assigned)
        self._columns.observed = dict(initial.observed)
        self._execute_statements(statements, guard)
        return _Environment(self._locals, self._partially_assigned, self._columns.observed)

    def _merge_branches(self, condition: Node, if_true: _Environment, if_false: _Environment) -> None:
        assigned_once = if_true.locals.keys() ^ if_false.locals.keys()
        self._partially_assigned = if_true.partially_assigned | if_false.partially_assigned | assigned_once
        absent = make_scalar(graph.ABSENT)
        self._locals = {}
        for name in if_true.locals | if_false.locals:
            arrays = if_true.locals.get(name, absent), if_false.locals.get(name, absent)
            self._locals[name] = apply_elementwise(partial(build_select, condition), *arrays)
        self._columns.merge_observed(condition, if_true.observed, if_false.observed)

    def _assign_value(self, target: ast.expr, value: Array, scope: Scope, guard: Node) -> None:
        variable, subscripts = _split_target(target)
        name = variable.id
        if name in self._state_axes:
            self._store_state(name, scope.evaluate_tree(target), value, guard)
        elif name in self._parameter_getters or name in self._columns.build_getters():
            raise DefinitionError(f"{name} is a parameter or comes from the data, and cannot be assigned to.")
        elif subscripts:
            self._locals[name] = self._replace_cells(variable, subscripts, value, scope)
        else:
            self._locals[name] = value
            self._partially_assigned.discard(name)

    def _replace_cells(
        self, variable: ast.Name, subscripts: list[ast.expr], value: Array, scope: Scope
    ) -> Array:
        """Return the local array `variable` with `value` in the cells that `subscripts` select."""
        array = scope.evaluate_tree(variable)
        offsets = Array.from_cells([graph.make_constant(k) for k in range(array.cells.size)], *array.axes)
        for subscript in subscripts:
            offsets = scope.apply_subscript(offsets, subscript)
        cells = array.flat
        new_cells = _broadcast_value(value, offsets, variable.id).flat
        for offset, new_cell in zip(offsets.flat, new_cells, strict=True):
            cells = [
                build_select(graph.apply_op("eq", offset, k), new_cell, cell) for k, cell in enumerate(cells)
            ]
            self._counter.add_operations(len(cells))
        return Array.from_cells(cells, *array.axes)

    def _store_state(self, name: str, targets: Array, values: Array, guard: Node) -> None:
        state_range = self._definition.state[name].range
        for target, value in zip(targets.flat, _broadcast_value(values, targets, name).flat, strict=True):
            condition = build_and(guard, build_not(self._build_missing_test(target, value)))
            if condition is graph.FALSE:
                continue
            self._update_log.record_store(target, value, condition)
            if value.rule_slots:
                if state_range and any(self._rules[slot].rule.clip for slot in value.rule_slots):
                    value = graph.build_clip(value, *state_range)
                value = graph.build_max(value, VALUE_FLOOR)
                self._range_checks.append(RangeCheck(value, condition, state_range))
            self._steps.append(StateStore(target, build_select(condition, value, target)))
        self._state_versions[name] += 1

    def _execute_observe(self, call: ast.Call, scope: Scope, guard: Node) -> None:
        columns = self._columns
        name, distribution_tree, keywords = parse_observe_call(call, columns)
        distribution = evaluate_distribution(name, distribution_tree, scope, columns)
        if share_tree := keywords.get("outliers"):
            distribution = add_outliers(name, distribution, scope.evaluate_tree(share_tree), columns)
        check_first_trial(distribution, self._initial_values, self._probe_values)
        should_score = graph.TRUE
        if scored_tree := keywords.get("scored"):
            should_score = scope.evaluate_tree(scored_tree).require_scalar("`scored`")
        if guard.is_varying or should_score.is_varying:
            raise DefinitionError("Whether a response is observed or scored may depend on the data alone.")

        forced_flag = columns.task.columns[name].given
        is_forced = graph.to_boolean(columns.get_recorded_value(forced_flag)) if forced_flag else graph.FALSE
        value = columns.get_recorded_value(name)
        if columns.is_simulation:
            sample = distribution.build_sample(make_input(get_noise_input_name(name)))
            value = columns.make_simulated_value(name, build_select(is_forced, value, sample))
        elif value is graph.ABSENT:
            raise DefinitionError(f"The data have no column {name!r} to observe.")
        columns.observed[name] = value

        reached = build_and(guard, build_not(self._build_missing_test(*distribution.arguments)))
        scoring_conditions = [
            make_input(SCORED_INPUT, (0, 1)),
            build_not(is_forced),
            build_not(self._build_missing_test(value, should_score)),
            should_score,
        ]
        scored = build_and(reached, graph.reduce_nodes(build_and, scoring_conditions))
        self._steps.append(Observe(name, value, distribution, reached, scored))


def _split_target(target: ast.expr) -> tuple[ast.Name, list[ast.expr]]:
    """Split an assignment target such as `Q[pair][choice]` into its variable and its subscripts."""
    subscripts: list[ast.expr] = []
    while isinstance(target, ast.Subscript):
        subscripts.insert(0, target.slice)
        target = target.value
    if not isinstance(target, ast.Name):
        raise DefinitionError("Assign to one name at a time.")
    return target, subscripts


def _broadcast_value(value: Array, target: Array, variable_name: str) -> Array:
    """Broadcast `value` to the shape of `target`, which is part or all of the variable `variable_name`."""
    if len(value.axes) > len(target.axes):
        raise DefinitionError(
            f"This part of {variable_name} is {target.description}, and cannot hold {value.description}."
        )
    return apply_elementwise(lambda _, cell: graph.to_number(cell), target, value)
