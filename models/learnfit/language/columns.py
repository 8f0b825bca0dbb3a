"""Resolve a column's name to its recorded value, or in simulation to a sampled response or a consequence."""

import ast
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial

from learnfit.language import graph
from learnfit.language.arrays import Array, Axis, count_cells, make_scalar
from learnfit.language.expressions import Getters, OperationCounter, Scope
from learnfit.language.functions import FUNCTIONS
from learnfit.language.graph import ColumnInput, IntegerRange, Node
from learnfit.language.program import TIME_INPUT
from learnfit.language.syntax import find_names, locate_definition_error, parse_statements
from learnfit_schemas.definitions import Task
from learnfit_schemas.errors import DefinitionError, InputError, format_unknown_name_message


@dataclass(frozen=True)
class DataShape:
    """The properties of a dataset on which compiled code depends. It is part of a cache key."""

    # Pairs (column, number of levels).
    level_counts: tuple[tuple[str, int], ...]
    present_columns: frozenset[str]
    # Columns with missing values on trials that are not skipped.
    nullable_columns: frozenset[str] = frozenset()
    # Label columns whose levels the spec lists, so that their codes are the same for all participants.
    stated_labels: frozenset[str] = frozenset()
    # In a two-step task, the probability of the common transition, or None for the task's usual one.
    common_transitions: float | None = None
    # In simulation, the design entries that are supplied. None in fitting.
    design_entries: frozenset[str] | None = None


def make_input(name: str, integer_range: IntegerRange | None = None, is_nullable: bool = False) -> Node:
    """Return a node that reads the kernel input `name` on the current trial."""
    return graph.make_node("column", value=ColumnInput(name, integer_range, is_nullable))


def get_design_input_name(entry_name: str, cell_index: int) -> str:
    return f":design:{entry_name}:{cell_index}"


def get_noise_input_name(response: str) -> str:
    return f":noise:{response}"


class Columns:
    """The columns of one trial, at the current point in the translation of the equations."""

    def __init__(
        self, task: Task, shape: DataShape, responses: Iterable[str], counter: OperationCounter
    ) -> None:
        self.task = task
        self._shape = shape
        self._responses = set(responses)
        self._counter = counter
        self._level_counts = dict(shape.level_counts)
        # The value of each response whose `observe` statement has been translated.
        self.observed: dict[str, Node] = {}
        self.consequences = parse_consequences(task)
        self.labels = {
            name: self.get_recorded_value(name)
            for name, column in task.columns.items()
            if column.kind == "label" and name not in shape.stated_labels
        }

    @property
    def is_simulation(self) -> bool:
        return self._shape.design_entries is not None

    def build_getters(self) -> Getters:
        """Return getters for `t`, `nan`, the transition rates, the columns and entries with a default."""
        entry_names = [name for name, entry in self.task.design.items() if entry.default is not None]
        return {
            "t": lambda: make_scalar(make_input(TIME_INPUT)),
            "nan": lambda: make_scalar(graph.ABSENT),
            **self._build_transition_getters(),
            **{name: partial(self._read_design_entry, name) for name in entry_names},
            **{name: partial(self._read_column, name) for name in self.task.columns},
        }

    def _build_transition_getters(self) -> Getters:
        """Return getters for the probabilities of the two transitions, which are constants in the code."""
        if not (self.task.transitions and self.task.transitions.common_probability):
            return {}
        probability = self._shape.common_transitions or self.task.transitions.common_probability
        return {
            "common_transitions": lambda: make_scalar(graph.make_constant(probability)),
            # Without rounding, 1 - 0.7 differs from the literal 0.3 in the last bit.
            "rare_transitions": lambda: make_scalar(graph.make_constant(round(1 - probability, 12))),
        }

    def create_scope(
        self, getters: Getters, functions: Mapping[str, Callable[..., Array]] = FUNCTIONS
    ) -> Scope:
        """Return a scope of the columns and `getters`, which shadow columns of the same name."""
        level_counts = {
            name: self._count_levels(name)
            for name, column in self.task.columns.items()
            if column.kind == "option"
        }
        return Scope({**self.build_getters(), **getters}, functions, self.labels, level_counts, self._counter)

    def make_axis(self, dimension: str | int) -> Axis:
        """Return the axis for an element of a `shape`, which is a column's name or a length."""
        if isinstance(dimension, int):
            return Axis(dimension)
        discrete_columns = [name for name, column in self.task.columns.items() if column.kind != "number"]
        if dimension not in discrete_columns:
            raise DefinitionError(
                format_unknown_name_message("option, label or flag column", dimension, discrete_columns)
            )
        return Axis(
            self._count_levels(dimension),
            column=dimension,
            is_label=dimension in self.labels,
            first_index=self.task.columns[dimension].first_level,
        )

    def _count_levels(self, name: str) -> int:
        return self._level_counts.get(name) or self.task.columns[name].default_level_count or 1

    def _get_integer_range(self, name: str) -> IntegerRange | None:
        match self.task.columns[name].kind:
            case "number":
                return None
            case "flag":
                return 0, 1
            case _:
                return 1, self._count_levels(name)

    def get_recorded_value(self, name: str) -> Node:
        """Return the column `name` of the data. If the data lack it, return its default or `ABSENT`."""
        if name in self._shape.present_columns:
            return make_input(name, self._get_integer_range(name), name in self._shape.nullable_columns)
        default = self.task.columns[name].default
        return graph.ABSENT if default is None else graph.make_constant(default)

    def make_simulated_value(self, name: str, value: Node) -> Node:
        """Wrap `value` so that it behaves as the column `name`, with NaN where it reads a missing value."""
        if value is graph.ABSENT:
            return value
        is_missing = graph.build_missing_test(value, {})
        value = graph.build_select(is_missing, math.nan, graph.to_number(value))
        is_nullable = is_missing is not graph.FALSE or self.task.columns[name].missing == "allow"
        column = ColumnInput(name, self._get_integer_range(name), is_nullable)
        return graph.make_node("simulated", value, value=column)

    def require_available(self, name: str, subject: str) -> None:
        """Raise an error that begins with `subject` if the column `name` depends on an unobserved response.

        This prevents a model from predicting a response from that response or from its consequences.
        """
        unobserved_responses = self._responses - self.observed.keys()
        if blocking_responses := self._find_dependencies(name) & unobserved_responses:
            response = min(blocking_responses)
            raise DefinitionError(
                f"{subject} is not known until {response} has been observed, "
                f"so it can be used only after observe({response}, ...)."
            )

    def _read_column(self, name: str) -> Array:
        self.require_available(name, name)
        return make_scalar(self.get_value(name))

    def _find_dependencies(self, name: str) -> set[str]:
        """Return `name` and the names from which the consequences derive it, transitively."""
        dependencies = {name}
        for column, formula in reversed(self.consequences.items()):
            if column in dependencies:
                dependencies |= find_names(formula)
        return dependencies

    def get_value(self, name: str) -> Node:
        """Return the value of the column `name`. In simulation, a consequence is computed by its formula."""
        if name in self.observed:
            return self.observed[name]
        if not self.is_simulation:
            return self.get_recorded_value(name)
        if name in self.consequences:
            formula = self.consequences[name]
            design_getters = {entry: partial(self._read_design_entry, entry) for entry in self.task.design}
            scope = self.create_scope(design_getters)
            with locate_definition_error(self.task.consequences or "", formula.lineno, "consequences"):
                return self.make_simulated_value(name, scope.evaluate_tree(formula).require_scalar(name))
        if name not in self._shape.present_columns and not self.task.columns[name].optional:
            raise InputError(f"To simulate this model, the design needs a column {name!r}.")
        return self.get_recorded_value(name)

    def merge_observed(self, condition: Node, if_true: dict[str, Node], if_false: dict[str, Node]) -> None:
        """Set `observed` after an `if` on `condition`, from its value at the end of each branch."""
        self.observed = {}
        for name in if_true | if_false:
            recorded = self.get_recorded_value(name)
            value = graph.build_select(condition, if_true.get(name, recorded), if_false.get(name, recorded))
            self.observed[name] = self.make_simulated_value(name, value) if value.op == "select" else value

    def collect_simulated_values(self) -> dict[str, Node]:
        """Return the responses and consequences that a simulation produces. In fitting there are none."""
        if not self.is_simulation:
            return {}
        values = {name: self.get_value(name) for name in [*self.observed, *self.consequences]}
        return {name: value for name, value in values.items() if value is not graph.ABSENT}

    def _read_design_entry(self, name: str) -> Array:
        entry = self.task.design[name]
        axes = [self.make_axis(column) for column in entry.shape]
        cell_count = count_cells(axes)
        if name in (self._shape.design_entries or ()):
            inputs = [make_input(get_design_input_name(name, index)) for index in range(cell_count)]
            return Array.from_cells(inputs, *axes)
        if entry.default is None:
            raise InputError(f"To simulate this task, the design needs {name!r}: {entry.about}.")
        return Array.from_cells([graph.make_constant(entry.default)] * cell_count, *axes)


def parse_consequences(task: Task) -> dict[str, ast.expr]:
    """Return the formula for each column that `task.consequences` assigns, in order of assignment."""
    text = task.consequences or ""
    with locate_definition_error(text, None, "consequences"):
        statements = parse_statements(text)
    formulas: dict[str, ast.expr] = {}
    for statement in statements:
        with locate_definition_error(text, statement.lineno, "consequences"):
            match statement:
                case ast.Assign(targets=[ast.Name(id=name)], value=formula):
                    if name not in task.columns:
                        raise DefinitionError(format_unknown_name_message("column", name, task.columns))
                    if name in formulas or name in find_names(formula, *formulas.values()):
                        raise DefinitionError(f"Set {name} once, before any line that uses it.")
                    formulas[name] = formula
                case _:
                    raise DefinitionError("A consequence is written `column = expression`.")
    return formulas
