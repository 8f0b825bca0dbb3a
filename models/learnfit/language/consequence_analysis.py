"""Find the data columns from which each design entry of a task can be recovered.

The formulas of `Task.consequences` are reduced to a canonical form before they are matched, so equivalent
spellings such as `payoff[choice]` and `1 * payoff[choice]` give the same result.
"""

import ast
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from learnfit.language.syntax import parse_statements
from learnfit_schemas.definitions import Task


@dataclass(frozen=True)
class Payoff:
    """A design entry whose element at the options taken is recorded in `column`."""

    column: str
    # The option or flag columns that index the entry.
    axes: tuple[str, ...]
    # The column that records the element of the option not taken, if there is one.
    forgone_column: str | None = None
    # The indices of the options that never have an outcome.
    silent_levels: tuple[int, ...] = ()


@dataclass(frozen=True)
class ConsequenceAnalysis:
    """The mappings are keyed by design entry. An entry in none of them cannot be recovered from data."""

    # The columns that the consequences assign.
    consequences: list[str]
    payoffs: Mapping[str, Payoff]
    # Entries that are 1 where two columns differ, such as a rare transition.
    mismatch_flags: Mapping[str, tuple[str, str]]
    # Entries that are 1 where a column is not missing, such as the display of a forgone outcome.
    visibility_flags: Mapping[str, str]


@dataclass(frozen=True)
class _Lookup:
    entry: str
    indices: tuple[_Expression, ...]


@dataclass(frozen=True)
class _OtherOption:
    """The level that the two-level column `column` does not have."""

    column: str


@dataclass(frozen=True)
class _Conditional:
    condition: _Expression
    if_true: _Expression
    if_false: _Expression


# A string is a name. An AST node is an expression that has no canonical form, and matches no pattern.
type _Expression = str | _Lookup | _OtherOption | _Conditional | ast.expr


class _AffineForm(NamedTuple):
    """`scale * term + offset`. A constant has no `term`."""

    term: _Expression | None
    scale: float = 1.0
    offset: float = 0.0

    def multiply_by(self, factor: float) -> _AffineForm:
        return _AffineForm(self.term, self.scale * factor, self.offset * factor)


def analyse_consequences(task: Task) -> ConsequenceAnalysis:
    """Match each consequence of `task` with the three forms that can be inverted.

    These are `column = entry[axes]`, `column = other(choice) if entry else choice`, and
    `column = payoff[other(choice)] if entry else nan`.
    """
    formulas: dict[str, _Expression] = {}
    for statement in parse_statements(task.consequences or ""):
        match statement:
            case ast.Assign(targets=[ast.Name(id=column)], value=value) if column in task.columns:
                formulas[column] = _normalise_expression(value, task)

    discrete_columns = {name for name, column in task.columns.items() if column.default_level_count}
    payoffs: dict[str, Payoff] = {}
    mismatch_flags: dict[str, tuple[str, str]] = {}
    for column, formula in formulas.items():
        match formula:
            case _Lookup(entry, indices) if entry in task.design:
                axes = tuple(task.design[entry].shape)
                if axes and indices == axes and discrete_columns.issuperset(axes):
                    payoffs[entry] = Payoff(column, axes)
            case _Conditional(str(flag), _OtherOption(choice), if_false):
                if flag in task.design and choice in discrete_columns and if_false == choice:
                    mismatch_flags[flag] = (column, choice)

    # A second pass, because a forgone outcome may be assigned before the obtained one.
    visibility_flags: dict[str, str] = {}
    for column, formula in formulas.items():
        match formula:
            case _Conditional(str(flag), _Lookup(entry, (_OtherOption(choice),)), "nan"):
                if flag in task.design and entry in payoffs and payoffs[entry].axes[0] == choice:
                    payoffs[entry] = replace(payoffs[entry], forgone_column=column)
                    visibility_flags[flag] = column
    return ConsequenceAnalysis(list(formulas), payoffs, mismatch_flags, visibility_flags)


def _normalise_expression(node: ast.expr, task: Task) -> _Expression:
    """Return the canonical form of `node`, or `node` itself if it has none."""
    term, scale, offset = _to_affine_form(node, task)
    if term is not None and (scale, offset) == (1, 0):
        return term
    # `3 - choice` for an option column, and `1 - go` for a flag.
    if isinstance(term, str) and term in task.columns:
        column = task.columns[term]
        if column.default_level_count == 2 and (scale, offset) == (-1, 2 * column.first_level + 1):
            return _OtherOption(term)
    return node


def _to_affine_form(node: ast.expr, task: Task) -> _AffineForm:
    match node:
        case ast.Constant(value=int(value) | float(value)):
            return _AffineForm(None, offset=float(value))
        case ast.UnaryOp(op=ast.UAdd(), operand=operand):
            return _to_affine_form(operand, task)
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return _to_affine_form(operand, task).multiply_by(-1)
        case ast.BinOp(left=left, op=operator, right=right):
            form = _apply_operator(operator, _to_affine_form(left, task), _to_affine_form(right, task))
            return _AffineForm(node) if form is None else form
    return _AffineForm(_normalise_term(node, task))


def _apply_operator(operator: ast.operator, left: _AffineForm, right: _AffineForm) -> _AffineForm | None:
    """Return `left operator right`, or None if that is not affine in a single term."""
    if isinstance(operator, ast.Sub):
        return _apply_operator(ast.Add(), left, right.multiply_by(-1))
    if left.term is None and isinstance(operator, ast.Add | ast.Mult):
        left, right = right, left
    if right.term is not None:
        return None
    match operator:
        case ast.Add():
            return left._replace(offset=left.offset + right.offset)
        case ast.Mult():
            return left.multiply_by(right.offset)
        case ast.Div() if right.offset != 0:
            return _AffineForm(left.term, left.scale / right.offset, left.offset / right.offset)
        case ast.Pow() if right.offset == 1:
            return left
    return None


def _normalise_term(node: ast.expr, task: Task) -> _Expression:
    """Return the canonical form of `node`, which is no arithmetic operation."""
    match node:
        case ast.Name(id=name):
            return name
        case ast.Subscript(value=array, slice=index):
            index_nodes = index.elts if isinstance(index, ast.Tuple) else [index]
            indices = tuple(_normalise_expression(index_node, task) for index_node in index_nodes)
            match _normalise_expression(array, task):
                case str(entry):
                    return _Lookup(entry, indices)
                case _Lookup(entry, leading_indices):
                    return _Lookup(entry, leading_indices + indices)
        case ast.Call(func=ast.Name(id="other"), args=[argument], keywords=[]):
            if isinstance(column := _normalise_expression(argument, task), str):
                return _OtherOption(column)
        case (
            ast.IfExp(test=condition, body=if_true, orelse=if_false)
            | ast.Call(func=ast.Name(id="where"), args=[condition, if_true, if_false], keywords=[])
        ):
            return _build_conditional(condition, if_true, if_false, task)
    return node


def _build_conditional(condition: ast.expr, if_true: ast.expr, if_false: ast.expr, task: Task) -> _Expression:
    """Return a conditional on a bare flag, without negations or comparisons with 0 and 1.

    The comparisons can be removed because a flag that is recovered from data is always 0 or 1.
    """
    match condition:
        case (
            ast.UnaryOp(op=ast.Not(), operand=flag)
            | ast.Compare(left=flag, ops=[ast.Eq()], comparators=[ast.Constant(value=0)])
            | ast.Compare(left=flag, ops=[ast.NotEq()], comparators=[ast.Constant(value=1)])
        ):
            return _build_conditional(flag, if_false, if_true, task)
        case (
            ast.Compare(left=flag, ops=[ast.Eq()], comparators=[ast.Constant(value=1)])
            | ast.Compare(left=flag, ops=[ast.NotEq() | ast.Gt()], comparators=[ast.Constant(value=0)])
        ):
            return _build_conditional(flag, if_true, if_false, task)
    return _Conditional(*(_normalise_expression(node, task) for node in (condition, if_true, if_false)))
