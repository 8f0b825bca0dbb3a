"""Find how a model's equations use each column, from which the roles that it does not state are inferred."""

import ast
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from learnfit.language.syntax import find_names, parse_statements
from learnfit_schemas.definitions import Task


class _Lookup(NamedTuple):
    """A read of an array at the index that `column` holds, as in `Q[left]`."""

    # The array's source text and the axis.
    axis: tuple[str, int]
    column: str
    # The index of the element of a list `[a, b]` that the value reaches, or None outside a list.
    position: int | None = None


@dataclass(frozen=True)
class _Dependencies:
    """The columns that an expression reads on the current trial, directly or through local variables."""

    value_columns: frozenset[str] = frozenset()
    index_columns: frozenset[str] = frozenset()
    # The sum, over all paths, of the sign with which each lookup affects the expression.
    lookup_signs: Mapping[_Lookup, int] = field(default_factory=dict)

    @property
    def columns(self) -> frozenset[str]:
        return self.value_columns | self.index_columns

    def __add__(self, other: _Dependencies) -> _Dependencies:
        signs = dict(self.lookup_signs)
        for lookup, sign in other.lookup_signs.items():
            signs[lookup] = signs.get(lookup, 0) + sign
        return _Dependencies(
            self.value_columns | other.value_columns, self.index_columns | other.index_columns, signs
        )

    def multiply_signs(self, factor: int) -> _Dependencies:
        signs = {lookup: factor * sign for lookup, sign in self.lookup_signs.items()}
        return _Dependencies(self.value_columns, self.index_columns, signs)

    def assign_position(self, position: int) -> _Dependencies:
        signs: dict[_Lookup, int] = defaultdict(int)
        for lookup, sign in self.lookup_signs.items():
            signs[lookup._replace(position=position)] += sign
        return _Dependencies(self.value_columns, self.index_columns, signs)


@dataclass
class ColumnUsage:
    """How the equations of one trial use the columns of a task."""

    responses: list[str] = field(default_factory=list)
    # For each column that is read, the responses that are observed before it is first read.
    preceding_responses: dict[str, list[str]] = field(default_factory=dict)
    # The columns that the distribution of a response reads, as values and as indices.
    predictor_columns: set[str] = field(default_factory=set)
    stimulus_columns: set[str] = field(default_factory=set)
    # For each choice between items, the column that holds the item at each of its levels.
    items: dict[str, list[str]] = field(default_factory=dict)
    # For each column whose value enters a state, all columns that those updates read.
    update_columns: dict[str, set[str]] = field(default_factory=dict)
    # The columns whose value enters a state only at `other(choice)`.
    forgone_columns: set[str] = field(default_factory=set)
    # The pairs of columns that are tested for equality, as in `guess == weather`.
    compared_columns: set[frozenset[str]] = field(default_factory=set)

    def is_outcome_of(self, column: str, choice_columns: Collection[str]) -> bool:
        """Return whether `column` updates a state together with one of `choice_columns`.

        A column that is compared with the choice is the event to be predicted, and not its outcome.
        """
        return any(
            choice in self.update_columns.get(column, ())
            and frozenset((column, choice)) not in self.compared_columns
            for choice in choice_columns
        )


def analyse_column_usage(equations: str, task: Task, states: Collection[str]) -> ColumnUsage:
    """Return how `equations` use the columns of `task`. `states` are the names of the model's states."""
    return _UsageAnalyser(task, states).analyse_equations(equations)


def find_consequence_inputs(task: Task) -> dict[str, set[str]]:
    """Return the names from which each consequence of `task` is derived, transitively."""
    inputs: dict[str, set[str]] = {}
    for statement in parse_statements(task.consequences or ""):
        match statement:
            case ast.Assign(targets=[ast.Name(id=column)], value=formula):
                names = find_names(formula)
                inputs[column] = names.union(*(inputs.get(name, ()) for name in names))
    return inputs


class _UsageAnalyser:
    """An abstract interpreter whose values are `_Dependencies`. It accepts equations that are invalid."""

    def __init__(self, task: Task, states: Collection[str]) -> None:
        self._columns = task.columns
        self._states = states
        self._consequence_inputs = find_consequence_inputs(task)
        self._locals: dict[str, _Dependencies] = {}
        self._usage = ColumnUsage()
        self._obtained_columns: set[str] = set()

    def analyse_equations(self, equations: str) -> ColumnUsage:
        self._visit_statements(parse_statements(equations), _Dependencies())
        self._usage.forgone_columns = self._usage.update_columns.keys() - self._obtained_columns
        return self._usage

    def _visit_statements(self, statements: Iterable[ast.stmt], guard: _Dependencies) -> None:
        for statement in statements:
            match statement:
                case ast.Assign(targets=[target], value=value):
                    self._visit_assignment(target, self._evaluate_tree(value), guard)
                case ast.AugAssign(target=target, op=operator, value=value):
                    result = self._evaluate_tree(ast.BinOp(target, operator, value))
                    self._visit_assignment(target, result, guard)
                case ast.If(test=test, body=body, orelse=orelse):
                    branch_guard = guard + _Dependencies(index_columns=self._evaluate_tree(test).columns)
                    self._visit_statements([*body, *orelse], branch_guard)
                case ast.Expr(ast.Call(func=ast.Name(id="observe"), args=[ast.Name(id=name), distribution])):
                    self._visit_observation(name, self._evaluate_tree(distribution))

    def _visit_assignment(self, target: ast.expr, value: _Dependencies, guard: _Dependencies) -> None:
        variable = target
        while isinstance(variable, ast.Subscript):
            variable = variable.value
        if not isinstance(variable, ast.Name):
            return
        if variable.id in self._states:
            columns = value.columns | guard.columns
            if variable is not target:
                columns |= self._evaluate_tree(target).columns
            for name in value.value_columns or guard.columns:
                self._usage.update_columns.setdefault(name, set()).update(columns)
                if "other" not in find_names(target):
                    self._obtained_columns.add(name)
        elif variable is target and not guard.columns:
            self._locals[variable.id] = value
        else:
            # The variable may keep its earlier value, in another branch or in another cell.
            conditions = _Dependencies(guard.columns)
            self._locals[variable.id] = self._locals.get(variable.id, _Dependencies()) + value + conditions

    def _visit_observation(self, response: str, distribution: _Dependencies) -> None:
        usage = self._usage
        columns_by_axis: dict[tuple[str, int], set[str]] = defaultdict(set)
        for lookup in distribution.lookup_signs:
            columns_by_axis[lookup.axis].add(lookup.column)
        # Several columns that index one axis hold alternatives, and none of them identifies the stimulus.
        alternatives = [columns for columns in columns_by_axis.values() if len(columns) > 1]
        usage.stimulus_columns |= distribution.index_columns.difference(*alternatives)
        usage.predictor_columns |= distribution.columns.difference(*alternatives)
        level_count = self._columns[response].default_level_count if response in self._columns else None
        for columns in alternatives:
            if len(columns) == level_count and (items := _order_items(columns, distribution.lookup_signs)):
                usage.items.setdefault(response, items)
        if response not in usage.responses:
            usage.responses.append(response)

    def _evaluate_tree(self, tree: ast.AST) -> _Dependencies:
        match tree:
            case ast.Name(id=name):
                return self._read_name(name)
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return self._evaluate_tree(operand).multiply_signs(-1)
            case ast.BinOp(left=left, op=ast.Sub(), right=right):
                return self._evaluate_tree(left) + self._evaluate_tree(right).multiply_signs(-1)
            case ast.BinOp(left=left, op=ast.Mult() | ast.Div() as operator, right=right):
                right_sign = _get_literal_sign(left) * (-1 if isinstance(operator, ast.Div) else 1)
                left_result = self._evaluate_tree(left).multiply_signs(_get_literal_sign(right))
                return left_result + self._evaluate_tree(right).multiply_signs(right_sign)
            case ast.List(elts=elements):
                results = (self._evaluate_tree(element) for element in elements)
                return sum((result.assign_position(k) for k, result in enumerate(results)), _Dependencies())
            case ast.Subscript(value=array, slice=index):
                indices = index.elts if isinstance(index, ast.Tuple) else [index]
                lookups = (self._evaluate_index(ast.unparse(array), *pair) for pair in enumerate(indices))
                return sum(lookups, self._evaluate_tree(array))
            case ast.Call(func=ast.Name(id="onehot"), args=[index]):
                return self._evaluate_index("onehot", 0, index)
            case ast.Call(func=ast.Name(id="levels")):
                return _Dependencies()
            case ast.Compare(left=left, ops=[ast.Eq() | ast.NotEq()], comparators=[right]):
                result = self._evaluate_tree(left) + self._evaluate_tree(right)
                self._usage.compared_columns.add(result.columns)
                return result
        return sum(map(self._evaluate_tree, ast.iter_child_nodes(tree)), _Dependencies())

    def _evaluate_index(self, array_text: str, axis_index: int, index: ast.expr) -> _Dependencies:
        columns = self._evaluate_tree(index).columns
        lookups = [_Lookup((array_text, axis_index), column) for column in columns if len(columns) == 1]
        return _Dependencies(index_columns=columns, lookup_signs=dict.fromkeys(lookups, 1))

    def _read_name(self, name: str) -> _Dependencies:
        if name not in self._columns:
            return self._locals.get(name, _Dependencies())
        self._usage.preceding_responses.setdefault(name, list(self._usage.responses))
        inputs = self._consequence_inputs.get(name, set()) & self._columns.keys()
        return _Dependencies(frozenset([name]), frozenset(inputs))


def _get_literal_sign(tree: ast.expr) -> int:
    """Return -1 if `tree` is a product with an odd number of unary minus signs, and otherwise 1."""
    match tree:
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return -_get_literal_sign(operand)
        case ast.BinOp(left=left, op=ast.Mult() | ast.Div(), right=right):
            return _get_literal_sign(left) * _get_literal_sign(right)
    return 1


def _order_items(columns: Collection[str], lookup_signs: Mapping[_Lookup, int]) -> list[str] | None:
    """Return, for each level of a choice, the one of `columns` whose value favours it. None if unclear."""
    scores = {column: [0] * len(columns) for column in columns}
    for lookup, sign in lookup_signs.items():
        # The argument of `bernoulli` is the probability of the second level.
        position = 1 if lookup.position is None else lookup.position
        if lookup.column in scores and position < len(columns):
            scores[lookup.column][position] += sign
    if len(columns) == 2:
        columns_by_rank = {second - first: column for column, (first, second) in scores.items()}
    else:
        columns_by_rank = {row.index(max(row)): column for column, row in scores.items()}
    if len(columns_by_rank) < len(columns):
        return None
    return [columns_by_rank[rank] for rank in sorted(columns_by_rank)]
