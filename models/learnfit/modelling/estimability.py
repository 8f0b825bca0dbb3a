"""Find the free parameters on which each participant's likelihood can depend, from the program and the data.

This is constant propagation followed by liveness analysis, vectorised over trials:

1. Forward, each node gets its value on the rows where the data and the fixed parameters determine it, and NaN
   elsewhere. A state cell has its initial value until a store may have changed it.
2. Backward from the scored observations, a node is live on the rows where a live, undetermined node reads it.
   A store is live if a live load of its cell follows before the next reset.

The result is conservative: a parameter that is not live has no effect at any values of the free parameters.
Nothing is compiled.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from learnfit.data.trials import Trials
from learnfit.language import graph
from learnfit.language.graph import Node
from learnfit.language.program import RESET_INPUT, SCORED_INPUT, Program, StateStore
from learnfit.modelling.kernel_rows import KernelRows

# Each participant's first trials are analysed first, since they usually show that every parameter is live.
PREFIX_LENGTH = 24
# The limit on rows × (nodes + state cells) in memory at once.
MAX_CHUNK_ELEMENTS = 20_000_000
# An analysis that has not reached a fixed point after this many passes treats every parameter as live.
MAX_PASSES = 20

_ALL_ROWS = slice(None)
_NEVER = np.iinfo(np.int64).max
# A value or a flag: an array over rows, or a scalar for all of them.
type _RowValues = Any


class Dependence(NamedTuple):
    # [participants, parameters]: whether the likelihood can depend on the parameter. False if it is fixed.
    has_effect: np.ndarray
    # [participants]: whether any response is scored.
    has_observations: np.ndarray


def find_dependence(
    program: Program,
    fixed_values: Sequence[float | None],
    trials: Trials,
    inputs: Mapping[str, np.ndarray],
    scored: np.ndarray | None = None,
) -> Dependence:
    """Analyse the likelihood of the rows that `scored` flags, by default all.

    `fixed_values` has None for each free parameter. `inputs` has the kernel inputs, for each row of `trials`.
    """
    nodes = list(graph.walk_nodes(_list_roots(program)))
    column_names = list(dict.fromkeys([RESET_INPUT, *(n.value.name for n in nodes if n.op == "column")]))
    inputs = {**inputs, SCORED_INPUT: np.ones(len(trials.reset), bool) if scored is None else scored}
    is_free = np.array([value is None for value in fixed_values], dtype=bool)
    row_counts = np.diff(trials.offsets)
    has_effect = np.zeros((len(row_counts), len(is_free)), dtype=bool)
    has_observations = np.zeros(len(row_counts), dtype=bool)
    max_row_count = MAX_CHUNK_ELEMENTS // (len(nodes) + sum(map(len, program.initial_values.values())))
    analysed_counts = np.zeros_like(row_counts)
    for lengths in (np.minimum(row_counts, PREFIX_LENGTH), row_counts):
        is_pending = ((has_effect != is_free).any(axis=1) | ~has_observations) & (lengths > analysed_counts)
        is_too_long = is_pending & (lengths > max_row_count)
        has_effect[is_too_long], has_observations[is_too_long] = is_free, True
        for chunk in _split_into_chunks(np.flatnonzero(is_pending & ~is_too_long), lengths, max_row_count):
            rows = _select_rows(trials, inputs, column_names, chunk, lengths[chunk])
            analysis = _Analysis(program, nodes, fixed_values, rows, column_names)
            has_effect[chunk], has_observations[chunk] = analysis.find_dependence()
        analysed_counts = lengths
    return Dependence(has_effect, has_observations)


def _list_roots(program: Program) -> list[Node]:
    roots = [node for cells in program.initial_values.values() for node in cells]
    for step in program.steps:
        if isinstance(step, StateStore):
            roots += [step.target, step.value]
        else:
            roots += [step.scored, *step.distribution.arguments]
    return roots


def _split_into_chunks(indices: np.ndarray, lengths: np.ndarray, row_count: int) -> Iterator[np.ndarray]:
    """Split the participants `indices` into groups of about `row_count` rows."""
    if len(indices):
        yield from np.split(indices, 1 + np.flatnonzero(np.diff(np.cumsum(lengths[indices]) // row_count)))


def _select_rows(
    trials: Trials,
    inputs: Mapping[str, np.ndarray],
    column_names: Sequence[str],
    participant_indices: np.ndarray,
    lengths: np.ndarray,
) -> KernelRows:
    """Return the first `lengths` trials of each of `participant_indices`."""
    offsets = np.concatenate([[0], np.cumsum(lengths)])
    rows = np.arange(offsets[-1]) + np.repeat(trials.offsets[participant_indices] - offsets[:-1], lengths)
    selected = {name: inputs[name][rows] for name in column_names if name in inputs}
    return KernelRows.from_inputs(column_names, selected, trials.reset[rows], trials.skipped[rows], offsets)


class _Analysis:
    """Both passes over `rows`. `nodes` has the nodes of `program` in post-order.

    An episode is the run of trials from one reset to the next. A state's tables have a flat index over
    [episodes, cells]. A time orders the accesses to a state: by row, then by version within the trial.
    """

    def __init__(
        self,
        program: Program,
        nodes: Sequence[Node],
        fixed_values: Sequence[float | None],
        rows: KernelRows,
        column_names: Sequence[str],
    ) -> None:
        self._program = program
        self._nodes = nodes
        self._fixed_values = fixed_values
        self._offsets = rows.offsets
        self._row_count = len(rows.matrix)
        self._stores = [step for step in program.steps if isinstance(step, StateStore)]
        self._columns = dict(zip(column_names, np.ascontiguousarray(rows.matrix.T), strict=True))
        self._reset_rows = np.flatnonzero(self._columns[RESET_INPUT])
        self._episodes = np.cumsum(self._columns[RESET_INPUT], dtype=np.int64) - 1
        self._row_times = np.arange(self._row_count) * (len(self._stores) + 1)
        self._values: dict[Node, _RowValues] = {}
        self._table_indices: dict[Node, np.ndarray] = {}
        # By state: each cell's value after the reset, and the time of the first store that may change it.
        self._initial_values: dict[str, np.ndarray] = {}
        self._first_changes: dict[str, np.ndarray] = {}

    def find_dependence(self) -> Dependence:
        """Return the result for the participants of `rows`."""
        is_free = np.array([value is None for value in self._fixed_values], dtype=bool)
        participant_count = len(self._offsets) - 1
        with np.errstate(all="ignore"):
            has_converged = self._propagate_constants()
        is_scored = np.zeros(self._row_count, dtype=bool)
        for step in self._program.observations:
            is_scored |= self._values[step.scored] != 0
        has_observations = self._reduce_by_participant(is_scored)
        last_reads = {state: np.full(len(table), -1) for state, table in self._initial_values.items()}
        for _ in range(MAX_PASSES if has_converged else 0):
            previous_reads = {state: table.copy() for state, table in last_reads.items()}
            has_effect = self._propagate_liveness(last_reads)
            if (has_effect == is_free).all() or _have_equal_entries(last_reads, previous_reads):
                return Dependence(has_effect, has_observations)
        return Dependence(np.tile(is_free, (participant_count, 1)), has_observations)

    def _reduce_by_participant(self, flags: np.ndarray) -> np.ndarray:
        """Return whether any of each participant's `flags` [rows] is set."""
        return np.diff(np.searchsorted(np.flatnonzero(flags), self._offsets)) > 0

    def _locate_access(
        self, load: Node, rows: np.ndarray | slice = _ALL_ROWS
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the table index of the cell that `load` reads on each of `rows`, and the time."""
        if load not in self._table_indices:
            cell_count = len(self._program.initial_values[load.value.state])
            # As in a kernel, the index is clamped, since it is NaN where a column is missing.
            cells = np.fmin(np.fmax(load.value.offset + self._values[load.args[0]], 0), cell_count - 1)
            self._table_indices[load] = self._episodes * cell_count + cells.astype(np.int64)
        return self._table_indices[load][rows], self._row_times[rows] + load.value.version

    def _propagate_constants(self) -> bool:
        """Evaluate all nodes, assuming at first that no state changes. Return whether that converged."""
        for state, cells in self._program.initial_values.items():
            for node in graph.walk_nodes(cells, self._values):
                self._values[node] = self._evaluate_node(node)
            initial_values = np.empty((len(self._reset_rows), len(cells)))
            for cell_index, node in enumerate(cells):
                value = self._values[node]
                initial_values[:, cell_index] = value[self._reset_rows] if np.ndim(value) else value
            self._initial_values[state] = initial_values.ravel()
            self._first_changes[state] = np.full(initial_values.size, _NEVER)
        for _ in range(MAX_PASSES):
            for node in self._nodes:
                if node.is_varying or node not in self._values:
                    self._values[node] = self._evaluate_node(node)
            previous_changes = {state: table.copy() for state, table in self._first_changes.items()}
            for store in self._stores:
                state = store.target.value.state
                indices, times = self._locate_access(store.target)
                may_change = self._values[store.value] != self._initial_values[state][indices]
                np.minimum.at(self._first_changes[state], indices, np.where(may_change, times, _NEVER))
            if _have_equal_entries(self._first_changes, previous_changes):
                return True
        return False

    def _evaluate_node(self, node: Node) -> _RowValues:
        """Return the value of `node`, with NaN where it is missing or undetermined. A boolean is 0 or 1."""
        args = [self._values[arg] for arg in node.args]
        match node.op:
            case "const" | "truth":
                return float(node.value)
            case "column":
                return self._columns[node.value.name]
            case "parameter":
                fixed_value = self._fixed_values[node.value]
                return math.nan if fixed_value is None else fixed_value
            case "load":
                indices, times = self._locate_access(node)
                is_initial = times <= self._first_changes[node.value.state][indices]
                return np.where(is_initial, self._initial_values[node.value.state][indices], math.nan)
            case "step":
                return args[0]
            case "select":
                condition, if_true, if_false = args
                value = np.where(condition, if_true, if_false)
                if not node.args[0].is_varying:
                    return value
                return np.where(np.isnan(condition) & (if_true != if_false), math.nan, value)
        if node.op in graph.NUMPY_OPERATIONS:
            return _apply_operation(node, args)
        if node.is_varying:
            return math.nan
        return graph.evaluate_node(node, self._values.__getitem__)

    def _propagate_liveness(self, last_reads: dict[str, np.ndarray]) -> np.ndarray:
        """Extend `last_reads`, the time of each cell's last live load, and return the live parameters."""
        is_live: dict[Node, np.ndarray] = defaultdict(lambda: np.zeros(self._row_count, dtype=bool))
        for step in self._program.observations:
            for node in step.distribution.arguments:
                is_live[node] |= self._values[step.scored] != 0
        for store in self._stores:
            indices, times = self._locate_access(store.target)
            is_live[store.value] |= times < last_reads[store.target.value.state][indices]
        for state, cells in self._program.initial_values.items():
            is_read = last_reads[state].reshape(-1, len(cells)) >= 0
            for cell_index, node in enumerate(cells):
                if node.is_varying:
                    is_live[node][self._reset_rows] |= is_read[:, cell_index]
        has_effect = np.zeros((len(self._offsets) - 1, len(self._fixed_values)), dtype=bool)
        for node in reversed(self._nodes):
            if not (node.is_varying and node in is_live):
                continue
            flags = is_live.pop(node) & np.isnan(self._values[node])
            if node.op == "parameter":
                has_effect[:, node.value] = self._reduce_by_participant(flags)
            elif node.op == "load":
                np.maximum.at(last_reads[node.value.state], *self._locate_access(node, flags))
            elif node.op == "select":
                condition, if_true, if_false = node.args
                is_live[condition] |= flags
                is_live[if_true] |= flags & (self._values[condition] != 0)
                is_live[if_false] |= flags & (self._values[condition] != 1)
            else:
                # The other arguments of a step only annotate its update.
                for arg in node.args[: 1 if node.op == "step" else None]:
                    is_live[arg] |= flags
        return has_effect


def _apply_operation(node: Node, args: Sequence[_RowValues]) -> _RowValues:
    """Return the operation of `node` on `args`, in which NaN stands for any value if `node` is varying."""
    value = graph.NUMPY_OPERATIONS[node.op](*args)
    if not node.is_varying:
        return 1.0 * value
    if node.op == "mul":
        return np.where((args[0] == 0) | (args[1] == 0), 0.0, value)
    if node.op == "div":
        return np.where(args[0] == 0, 0.0, value)
    if node.is_boolean:
        return np.where(np.isnan(args[0]) | np.isnan(args[-1]), math.nan, value)
    return value


def _have_equal_entries(tables: Mapping[str, np.ndarray], other_tables: Mapping[str, np.ndarray]) -> bool:
    return all(np.array_equal(table, other_tables[state]) for state, table in tables.items())
