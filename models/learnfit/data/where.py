"""Row filter expressions, which are interpreted from an allow-list of syntax and never run as Python."""

import ast
import keyword
import re
import warnings
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from learnfit.data.cells import (
    Cells,
    broadcast_to_rows,
    convert_to_numbers,
    format_value,
    parse_column,
    unwrap_list,
)
from learnfit.data.table import Table, format_value_list
from learnfit_schemas.errors import InputError

_MAX_DEPTH = 30
# A larger integer literal could overflow when it is converted to a float.
_MAX_LITERAL = 1e300
_MAX_QUOTED_LENGTH = 80

_ORDERING_OPERATORS = {ast.Lt: np.less, ast.LtE: np.less_equal, ast.Gt: np.greater, ast.GtE: np.greater_equal}
_ARITHMETIC_OPERATORS = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Mod: np.mod,
}
_GRAMMAR_HINT = (
    "A filter compares columns with numbers or quoted text (== != < <= > >= in), and joins the comparisons "
    "with and, or and not, as in: trial <= 104 and phase != 'practice' and not missing(rt). "
    "Put a column name that has other punctuation than dots between backticks."
)
_WORD = rf"(?!(?:{'|'.join(keyword.kwlist)})\b)[^\W\d]\w*"
# Quoted text, a name between backticks, or a name of several words such as Reaction Time.
_TOKEN = re.compile(
    rf"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`(?P<quoted>[^`]+)`|(?<![\w.])(?P<words>{_WORD}(?: +{_WORD})+)"""
)


def evaluate_filter(text: str, table: Table) -> np.ndarray:
    """Return a mask of the rows of `table` that satisfy the expression `text`.

    The only comparisons that an empty cell satisfies are `!=` and `not in`.
    """
    expression = _parse_filter(text)
    with np.errstate(all="ignore"):
        return np.asarray(_FilterEvaluator(table).evaluate_condition(expression, np.ones(len(table), bool)))


def _parse_filter(text: str) -> ast.expr:
    # Each name that is not an identifier is replaced by one, and restored after parsing.
    names: dict[str, str] = {}

    def replace_name(match: re.Match[str]) -> str:
        if not (name := match["quoted"] or match["words"]):
            return match[0]
        identifier = f"__column_{len(names)}"
        names[identifier] = name
        return f" {identifier} "

    source = _TOKEN.sub(replace_name, text.replace("\n", " ")).strip()
    try:
        with warnings.catch_warnings(action="ignore"):
            expression = ast.parse(source, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        reason = error.msg if isinstance(error, SyntaxError) else "it cannot be parsed"
        raise InputError(
            f"Invalid syntax in filter expression {text[:_MAX_QUOTED_LENGTH]!r}: {reason}. {_GRAMMAR_HINT}"
        ) from None
    depth = _measure_depth(expression)
    if depth > _MAX_DEPTH:
        raise InputError(f"The filter expression nests {depth} levels deep; the limit is {_MAX_DEPTH}.")
    restored_expression: ast.expr = _NameRestorer(names).visit(expression)
    return restored_expression


@dataclass
class _NameRestorer(ast.NodeTransformer):
    """Turns each dotted name, and each identifier in `names`, into one `ast.Name` with the column's name."""

    names: dict[str, str]

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.Name(self.names.get(node.id, node.id))

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        prefix = self.visit(node.value)
        return ast.Name(f"{prefix.id}.{node.attr}") if isinstance(prefix, ast.Name) else node


def _measure_depth(expression: ast.expr) -> int:
    """Count the levels of subexpressions below `expression`, without recursion."""
    depth = 0
    nodes = [expression]
    while nodes := [
        child for node in nodes for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)
    ]:
        depth += 1
    return depth


@dataclass(frozen=True)
class _FilterEvaluator:
    """Evaluates an expression on all rows at once, with short-circuit semantics.

    `is_active` marks the rows that earlier conditions have not decided. A non-numeric cell in a numeric
    comparison is an error only in those rows.
    """

    table: Table

    def evaluate_condition(self, node: ast.expr, is_active: np.ndarray) -> Any:
        """Return a mask of the active rows that satisfy `node`."""
        match node:
            case ast.BoolOp(ast.And(), operands):
                for operand in operands:
                    is_active = self.evaluate_condition(operand, is_active)
                return is_active
            case ast.BoolOp(ast.Or(), operands):
                is_satisfied = np.zeros_like(is_active)
                for operand in operands:
                    is_satisfied |= self.evaluate_condition(operand, is_active & ~is_satisfied)
                return is_satisfied
            case ast.UnaryOp(ast.Not(), operand):
                return is_active & ~self.evaluate_condition(operand, is_active)
            case ast.Compare(first_operand, operators, other_operands):
                operand_pairs = pairwise([first_operand, *other_operands])
                for operator, (left, right) in zip(operators, operand_pairs, strict=True):
                    is_active = is_active & self._evaluate_comparison(operator, left, right, is_active)
                return is_active
            case ast.Call(ast.Name("missing"), [ast.Name(name)], []):
                return is_active & np.asarray(pd.isna(self.table[self.table.resolve_name(name)]))
            case ast.Name():
                # Unlike != 0, this comparison is false for NaN.
                return is_active & (np.abs(self._evaluate_number(node, is_active)) > 0)
        raise _build_unsupported_error(node)

    def _evaluate_comparison(
        self, operator: ast.cmpop, left: ast.expr, right: ast.expr, is_active: np.ndarray
    ) -> Any:
        match operator, right:
            case ast.Eq(), _:
                return self._evaluate_equality(left, right, is_active)
            case ast.NotEq(), _:
                return np.logical_not(self._evaluate_equality(left, right, is_active))
            case ast.In(), ast.List(elements) | ast.Tuple(elements) | ast.Set(elements):
                is_member = np.zeros_like(is_active)
                for element in elements:
                    is_member |= self._evaluate_equality(left, element, is_active)
                return is_member
            case ast.NotIn(), _:
                return np.logical_not(self._evaluate_comparison(ast.In(), left, right, is_active))
        if type(operator) not in _ORDERING_OPERATORS:
            raise _build_unsupported_error(ast.Compare(left, [operator], [right]))
        compare = _ORDERING_OPERATORS[type(operator)]
        return compare(self._evaluate_number(left, is_active), self._evaluate_number(right, is_active))

    def _evaluate_equality(self, left: ast.expr, right: ast.expr, is_active: np.ndarray) -> Any:
        # If either operand is a column, put one on the left.
        if not isinstance(left, ast.Name):
            left, right = right, left
        if not isinstance(left, ast.Name):
            return np.equal(self._evaluate_number(left, is_active), self._evaluate_number(right, is_active))
        name = self.table.resolve_name(left.id)
        cells = self.table[name]
        if isinstance(right, ast.Constant) and isinstance(right.value, str):
            return self._match_text(name, format_value(right.value).strip())
        if isinstance(right, ast.Name):
            return _compare_columns(cells, self.table[self.table.resolve_name(right.id)])

        numbers, _ = convert_to_numbers(cells)
        is_equal = numbers == self._evaluate_number(right, is_active)
        if name in self.table.identifier_columns and isinstance(right, ast.Constant):
            # The number 7 equals both of the identifiers "7" and "007".
            matching_identifiers = list(pd.unique(cells[is_equal]))
            if len(matching_identifiers) > 1:
                raise InputError(
                    f"{name} {ast.unparse(right)} could be any of {format_value_list(matching_identifiers)}. "
                    "Put the one you mean in quotes."
                )
        return is_equal

    def _match_text(self, name: str, text: str) -> np.ndarray:
        """Return a mask of the cells of column `name` that equal `text`. Empty text matches missing cells."""
        cells = self.table[name]
        if name not in self.table.identifier_columns:
            text = unwrap_list(text)
        if not isinstance(cells, np.ndarray):
            return broadcast_to_rows(cells.categories == text, cells.codes, text == "")
        literal = parse_column(pd.Series([text]), is_identifier=name in self.table.identifier_columns)
        if not isinstance(literal, np.ndarray):
            return np.zeros(len(cells), bool)
        return np.isnan(cells) if np.isnan(literal[0]) else np.asarray(cells == literal[0])

    def _evaluate_number(self, node: ast.expr, is_active: np.ndarray) -> Any:
        """Return the value of an arithmetic expression: a scalar, or an array with one value for each row."""
        match node:
            case ast.Constant(int() | float() as value) if abs(value) < _MAX_LITERAL:
                return np.float64(value)
            case ast.Name():
                name = self.table.resolve_name(node.id)
                numbers, is_invalid = convert_to_numbers(self.table[name])
                is_text = is_invalid & is_active & np.isnan(numbers)
                self.table.raise_on_invalid_rows(
                    is_text,
                    name,
                    lambda: (
                        f", which is not a number. {self.table.suggest_missing_codes(name, is_text)} "
                        "Otherwise start the filter with a condition that excludes it."
                    ),
                )
                return numbers
            case ast.UnaryOp(ast.USub(), operand):
                return -self._evaluate_number(operand, is_active)
            case ast.BinOp(left, operator, right) if type(operator) in _ARITHMETIC_OPERATORS:
                operation = _ARITHMETIC_OPERATORS[type(operator)]
                return operation(
                    self._evaluate_number(left, is_active), self._evaluate_number(right, is_active)
                )
        raise _build_unsupported_error(node)


def _compare_columns(left: Cells, right: Cells) -> np.ndarray:
    """Return a mask of the rows where both columns hold the same value: as text if both are text."""
    if isinstance(left, np.ndarray) or isinstance(right, np.ndarray):
        return np.asarray(convert_to_numbers(left)[0] == convert_to_numbers(right)[0])
    right_as_left_codes = broadcast_to_rows(left.categories.get_indexer(right.categories), right.codes, -1)
    return np.asarray((right_as_left_codes == left.codes) & (left.codes >= 0))


def _build_unsupported_error(node: ast.expr) -> InputError:
    expression = ast.unparse(node)[:_MAX_QUOTED_LENGTH]
    return InputError(f"{expression!r} is not supported at this position in a filter. {_GRAMMAR_HINT}")
