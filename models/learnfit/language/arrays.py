"""Arrays of scalar expressions, whose axes may be named after columns."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from operator import attrgetter
from typing import NamedTuple, Self

import numpy as np

from learnfit.language import graph
from learnfit.language.graph import Node
from learnfit_schemas.errors import DefinitionError

MAX_AXES = 4
MAX_CELLS = 4000


class Axis(NamedTuple):
    length: int
    # The column whose levels index the axis, if any.
    column: str | None = None
    # Whether `column` holds labels, so that the length and order of the axis depend on the dataset.
    is_label: bool = False
    # 0 for a flag column.
    first_index: int = 1

    def __str__(self) -> str:
        return self.column if self.column and self.is_label else f"{self.column or 'length'} {self.length}"


@dataclass(frozen=True, eq=False)
class Array:
    """An object array of nodes, with one `Axis` for each dimension. A scalar has no axes."""

    cells: np.ndarray
    axes: tuple[Axis, ...] = ()

    @classmethod
    def from_cells(cls, cells: Sequence[Node], *axes: Axis) -> Self:
        """Create an array from `cells` in row-major order."""
        array = np.empty(len(cells), dtype=object)
        array[:] = cells
        return cls(array.reshape([axis.length for axis in axes]), axes)

    @property
    def flat(self) -> list[Node]:
        return list(self.cells.flat)

    @property
    def description(self) -> str:
        return f"an array over [{', '.join(map(str, self.axes))}]" if self.axes else "a single value"

    def require_scalar(self, subject: str) -> Node:
        """Return the node of a scalar. For an array, raise an error that begins with `subject`."""
        if self.axes:
            raise DefinitionError(f"{subject} must be a single value, but is {self.description}.")
        return self.flat[0]


def make_scalar(value: Node) -> Array:
    return Array.from_cells([value])


def count_cells(axes: Sequence[Axis]) -> int:
    """Return the size of an array with `axes`, or raise if it exceeds `MAX_CELLS` or `MAX_AXES`."""
    cell_count = math.prod(axis.length for axis in axes)
    if cell_count > MAX_CELLS or len(axes) > MAX_AXES:
        raise DefinitionError(
            f"An array may have {MAX_AXES} axes and {MAX_CELLS} cells; this has {len(axes)} and {cell_count}."
        )
    return cell_count


def apply_elementwise(operation: Callable[..., Node], *arrays: Array) -> Array:
    """Apply `operation` to corresponding cells, broadcasting `arrays` from their last axes."""
    axes: list[Axis] = []
    for aligned_axes in zip_longest(*(reversed(array.axes) for array in arrays)):
        candidates = [axis for axis in aligned_axes if axis is not None]
        if len({(axis.length, axis.column if axis.is_label else None) for axis in candidates}) > 1:
            raise DefinitionError(f"Cannot combine {' with '.join(array.description for array in arrays)}.")
        axes.insert(0, next((axis for axis in candidates if axis.column), candidates[0]))
    count_cells(axes)
    shape = [axis.length for axis in axes]
    operands = [np.broadcast_to(array.cells, shape).flat for array in arrays]
    return Array.from_cells([operation(*cells) for cells in zip(*operands, strict=True)], *axes)


def reduce_axis(array: Array, axis_index: int, operation: Callable[[list[Node]], Node]) -> Array:
    """Replace axis `axis_index` of `array` by the result of `operation` on the cells along it."""
    rows = np.moveaxis(array.cells, axis_index, -1).reshape(-1, array.axes[axis_index].length)
    remaining_axes = list(array.axes)
    del remaining_axes[axis_index]
    return Array.from_cells([operation(list(row)) for row in rows], *remaining_axes)


def select_by_index(nodes: Sequence[Node], index: Node, max_depth: int = 8) -> Node:
    """Return the element of `nodes` at `index`, counted from 1.

    The selection is pushed up to `max_depth` levels into the structure that `nodes` have in common. Indexing
    a state is then one load, and indexing a mixture of softmaxes evaluates only the selected probability.
    """
    first = nodes[0]
    if index.op == "const":
        return nodes[int(index.value) - 1]
    if all(node is first for node in nodes):
        return first
    if all(node.op == "const" for node in nodes):
        stride = nodes[1].value - first.value
        is_progression = all(node.value == first.value + k * stride for k, node in enumerate(nodes))
        if stride.is_integer() and is_progression:
            return index * float(stride) + float(first.value - stride)
    if _is_same_state(nodes):
        # A load's addend must not be negative, and `nodes` may be in any order, as after flip().
        base_cell = min((node.value for node in nodes), key=attrgetter("offset"))
        relative_offsets = [graph.make_constant(node.value.offset - base_cell.offset) for node in nodes]
        dynamic_offset = select_by_index([node.args[0] for node in nodes], index)
        offset = dynamic_offset + select_by_index(relative_offsets, index)
        return graph.make_node("load", offset, value=base_cell)
    has_common_op = len({(node.op, len(node.args)) for node in nodes}) == 1
    if max_depth and has_common_op and first.op in (*graph.ARITHMETIC_OPS, "softmax"):
        # For each argument position, that argument of every node.
        arg_groups = list(zip(*(node.args for node in nodes), strict=True))
        if first.op != "softmax" or all(len(set(logits)) == 1 for logits in arg_groups[1:]):
            args = [select_by_index(group, index, max_depth - 1) for group in arg_groups]
            return graph.rebuild_node(first, args)
    result = nodes[-1]
    for k in reversed(range(1, len(nodes))):
        result = graph.build_select(graph.apply_op("eq", index, k), nodes[k - 1], result)
    return result


def _is_same_state(nodes: Sequence[Node]) -> bool:
    """Return whether all `nodes` are loads from one version of one state."""
    if any(node.op != "load" for node in nodes):
        return False
    return len({(node.value.state, node.value.version) for node in nodes}) == 1


def check_index(index: Node, axis: Axis, source_text: str) -> None:
    """Raise unless `index`, written as `source_text`, is within `axis` for all possible data."""
    if index.is_varying or index.integer_range is None:
        raise DefinitionError(
            f"The index `{source_text}` must be a whole number made from option columns, flags and numbers."
        )
    low, high = index.integer_range
    last_index = axis.first_index + axis.length - 1
    if low < axis.first_index or high > last_index:
        range_text = str(low) if low == high else f"{low} to {high}"
        axis_text = f"the axis over {axis.column}" if axis.column else "the axis"
        raise DefinitionError(
            f"The index `{source_text}` is out of range: it can be {range_text}, "
            f"but {axis_text} runs from {axis.first_index} to {last_index}."
        )
