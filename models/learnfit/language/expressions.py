"""Evaluate the syntax tree of an expression to an array of graph nodes."""

import ast
import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

from learnfit.language import graph
from learnfit.language.arrays import (
    Array,
    Axis,
    apply_elementwise,
    check_index,
    count_cells,
    make_scalar,
    reduce_axis,
    select_by_index,
)
from learnfit.language.functions import FUNCTIONS, build_power
from learnfit.language.graph import Node, apply_op
from learnfit.language.observations import DISTRIBUTIONS
from learnfit.language.syntax import find_names, parse_expression
from learnfit_schemas.errors import DefinitionError, format_unknown_name_message

MAX_OPERATIONS = 60_000

OPERATORS: dict[type[ast.AST], Callable[..., Node]] = {
    ast.Add: Node.__add__,
    ast.Sub: Node.__sub__,
    ast.Mult: Node.__mul__,
    ast.Div: Node.__truediv__,
    ast.Pow: build_power,
    ast.USub: Node.__neg__,
    ast.UAdd: graph.to_number,
    ast.Not: graph.build_not,
    ast.And: graph.build_and,
    ast.Or: graph.build_or,
    ast.Lt: lambda a, b: apply_op("lt", a, b),
    ast.LtE: lambda a, b: apply_op("le", a, b),
    ast.Gt: lambda a, b: apply_op("lt", b, a),
    ast.GtE: lambda a, b: apply_op("le", b, a),
    ast.Eq: lambda a, b: apply_op("eq", a, b),
    ast.NotEq: lambda a, b: graph.build_not(apply_op("eq", a, b)),
}

# For each name, a function that returns its value, or raises if the name cannot be read yet.
type Getters = Mapping[str, Callable[[], Array]]


class OperationCounter:
    """Counts evaluated cells, so that an oversized definition is rejected early."""

    def __init__(self) -> None:
        self.operation_count = 0

    def add_operations(self, count: int) -> None:
        self.operation_count += count
        if self.operation_count > MAX_OPERATIONS:
            raise DefinitionError(f"One trial takes more than the limit of {MAX_OPERATIONS} operations.")


class Scope:
    """The names and functions that an expression may use.

    `labels` has the code of each label column. Codes are arbitrary, so they may only index their own axes.
    `level_counts` has the value of `levels(column)` for each option column.
    """

    def __init__(
        self,
        getters: Getters,
        functions: Mapping[str, Callable[..., Array]] = FUNCTIONS,
        labels: Mapping[str, Node] = {},
        level_counts: Mapping[str, int] = {},
        counter: OperationCounter | None = None,
    ) -> None:
        self._getters = getters
        self._functions = functions
        self._labels = labels
        self._level_counts = level_counts
        self._counter = counter or OperationCounter()

    @property
    def _function_names(self) -> list[str]:
        return [*self._functions, *DISTRIBUTIONS, "observe", "levels"]

    def evaluate_tree(self, tree: ast.expr) -> Array:
        result = self._dispatch_tree(tree)
        self._counter.add_operations(result.cells.size)
        return result

    def _dispatch_tree(self, tree: ast.expr) -> Array:
        match tree:
            case ast.Constant(value=int() | float() as value):
                return make_scalar(graph.make_constant(value))
            case ast.Name(id=name):
                return self._read_name(name)
            case ast.BinOp(left=left, op=op, right=right):
                return self._apply_operation(OPERATORS[type(op)], left, right)
            case ast.UnaryOp(op=op, operand=operand):
                return self._apply_operation(OPERATORS[type(op)], operand)
            case ast.BoolOp(op=op, values=values):
                combine = OPERATORS[type(op)]
                return self._apply_operation(lambda *cells: graph.reduce_nodes(combine, cells), *values)
            case ast.Compare(left=left, ops=ops, comparators=comparators):
                pairs = zip(ops, pairwise([left, *comparators]), strict=True)
                tests = [self._apply_operation(OPERATORS[type(op)], *operands) for op, operands in pairs]
                return apply_elementwise(lambda *cells: graph.reduce_nodes(graph.build_and, cells), *tests)
            case ast.IfExp():
                return self._evaluate_conditional(tree)
            case ast.List(elts=[_, *_] as items):
                return _stack_arrays([self.evaluate_tree(item) for item in items])
            case ast.Subscript(value=value, slice=index):
                return self.apply_subscript(self.evaluate_tree(value), index)
            case ast.Call(func=ast.Name(id=name)):
                return self._evaluate_call(name, tree)
        raise DefinitionError(f"`{ast.unparse(tree)[:60]}` is not a value. An array is written [a, b].")

    def _evaluate_conditional(self, tree: ast.IfExp) -> Array:
        condition = self.evaluate_tree(tree.test)
        scalar_condition = None if condition.axes else graph.to_boolean(condition.flat[0])
        if scalar_condition is graph.TRUE:
            self.check_names(tree.orelse)
            return self.evaluate_tree(tree.body)
        if scalar_condition is graph.FALSE:
            self.check_names(tree.body)
            return self.evaluate_tree(tree.orelse)
        if_true, if_false = self.evaluate_tree(tree.body), self.evaluate_tree(tree.orelse)
        return apply_elementwise(graph.build_select, condition, if_true, if_false)

    def _evaluate_call(self, name: str, call: ast.Call) -> Array:
        if name == "levels":
            column = ", ".join(map(ast.unparse, call.args))
            if column not in self._level_counts:
                raise DefinitionError(
                    format_unknown_name_message("option column", column, self._level_counts)
                )
            return make_scalar(graph.make_constant(self._level_counts[column]))
        if name in DISTRIBUTIONS or name == "observe":
            raise DefinitionError(f"{name}() is allowed only in a line of the form observe(column, ...).")
        if name not in self._functions:
            raise DefinitionError(format_unknown_name_message("function", name, self._function_names))
        return self.call_function(name, self._functions[name], call)

    def check_names(self, *trees: ast.AST) -> None:
        """Raise on an undefined name in `trees`, which are unreachable for this dataset and not evaluated."""
        nodes = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Name)]
        assigned_names = [node.id for node in nodes if isinstance(node.ctx, ast.Store)]
        valid_names = {*self._getters, *self._function_names, *assigned_names}
        for node in nodes:
            if node.id not in valid_names:
                raise DefinitionError(format_unknown_name_message("name", node.id, valid_names))

    def _read_name(self, name: str) -> Array:
        if name in self._labels:
            raise DefinitionError(
                f"{name} holds labels, so it can only index an axis over {name}. "
                "To use it as a number, list its levels under data.levels."
            )
        if name not in self._getters:
            raise DefinitionError(format_unknown_name_message("name", name, [*self._getters, *self._labels]))
        return self._getters[name]()

    def _apply_operation(self, operation: Callable[..., Node], *operands: ast.expr) -> Array:
        return apply_elementwise(operation, *(self.evaluate_tree(operand) for operand in operands))

    def call_function[T](self, name: str, function: Callable[..., T], call: ast.Call) -> T:
        """Evaluate the arguments of `call` and pass them to `function`, which errors refer to as `name`."""
        arguments = [self.evaluate_tree(argument) for argument in call.args]
        keywords = {str(keyword.arg): self.evaluate_tree(keyword.value) for keyword in call.keywords}
        try:
            inspect.signature(function).bind(*arguments, **keywords)
        except TypeError as error:
            raise DefinitionError(f"Wrong arguments for {name}(): {error}.") from None
        return function(*arguments, **keywords)

    def apply_subscript(self, array: Array, subscript: ast.expr) -> Array:
        """Return `array`[`subscript`]. A slice keeps its axis, and an index removes it."""
        index_trees = subscript.elts if isinstance(subscript, ast.Tuple) else [subscript]
        if len(index_trees) > len(array.axes):
            raise DefinitionError(f"Too many indices for {array.description}.")
        original_axes = array.axes
        axis_index = 0
        for axis, tree in zip(original_axes, index_trees, strict=False):
            if isinstance(tree, ast.Slice):
                if tree.lower or tree.upper or tree.step:
                    raise DefinitionError("A slice can only be `:`, the whole axis.")
                axis_index += 1
            else:
                index = self._evaluate_index(tree, axis, original_axes)
                array = reduce_axis(array, axis_index, partial(select_by_index, index=index))
        return array

    def _evaluate_index(self, tree: ast.expr, axis: Axis, all_axes: Sequence[Axis]) -> Node:
        """Return the index `tree` into `axis`, range-checked and shifted to count from 1."""
        text = ast.unparse(tree)
        if axis.is_label and text == axis.column:
            return self._labels[text]
        is_transposed = axis.column and text != axis.column and text in {other.column for other in all_axes}
        if axis.is_label or is_transposed:
            order = ", ".join(other.column or str(other.length) for other in all_axes)
            raise DefinitionError(f"`{text}` indexes the axis over {axis.column}. The axes are [{order}].")
        index = graph.to_number(self.evaluate_tree(tree).require_scalar("An index"))
        check_index(index, axis, text)
        return index + (1 - axis.first_index)


def _stack_arrays(arrays: list[Array]) -> Array:
    if len({array.cells.shape for array in arrays}) > 1:
        raise DefinitionError("The items of a list must all have one shape.")
    axes = (Axis(len(arrays)), *arrays[0].axes)
    count_cells(axes)
    return Array.from_cells([cell for array in arrays for cell in array.flat], *axes)


def evaluate_expression(tree: ast.expr, values: Mapping[str, Any]) -> Any:
    """Evaluate the scalar expression `tree` with numpy. `values` has a number or an array for each name."""
    scope = Scope({name: partial(_make_variable, name) for name in values})
    root = graph.to_number(scope.evaluate_tree(tree).require_scalar("The expression"))
    return graph.evaluate_node(root, lambda leaf: values[leaf.value])


def _make_variable(name: str) -> Array:
    return make_scalar(graph.make_node("parameter", value=name))


def find_variables(tree: ast.expr | str) -> set[str]:
    """Return the names in an expression, other than those of built-in functions."""
    return find_names(parse_expression(tree) if isinstance(tree, str) else tree) - set(FUNCTIONS)
