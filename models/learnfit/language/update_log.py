"""The function `updated`: which cells of a state the current trial has assigned so far."""

from collections import defaultdict
from functools import cached_property

from learnfit.language import graph
from learnfit.language.graph import Node, build_and
from learnfit.language.structural_zeros import build_identity_test
from learnfit_schemas.errors import DefinitionError


class _Store:
    def __init__(self, target: Node, value: Node, condition: Node) -> None:
        self.target, self._value, self._condition = target, value, condition

    @cached_property
    def is_effective(self) -> Node:
        """The condition that the store runs and is not masked, as `Q += onehot(choice) * step` may be."""
        if not self._reads_information():
            return graph.FALSE
        return build_and(self._condition, graph.build_not(build_identity_test(self._value, self.target)))

    def _reads_information(self) -> bool:
        """Return whether the value reads more than its own cell and parameters, unlike `clip(Q, 0, 1)`."""
        nodes = graph.walk_nodes([self._value], [self.target])
        return any(node.op in ("step", "load", *graph.COLUMN_OPS) for node in nodes)


class UpdateLog:
    """The stores of one trial, in order."""

    def __init__(self) -> None:
        # By state and offset. The offset is None if it depends on the data.
        self._stores: defaultdict[tuple[str, int | None], list[_Store]] = defaultdict(list)

    def record_store(self, target: Node, value: Node, condition: Node) -> None:
        """Record that `value` is written to the load node `target` if `condition` is true."""
        self._stores[target.value.state, graph.get_constant_offset(target)].append(
            _Store(target, value, condition)
        )

    def build_update_test(self, cell: Node) -> Node:
        """Return the condition that a recorded store has changed `cell`."""
        if cell.op != "load" or graph.get_constant_offset(cell) is None:
            raise DefinitionError("updated() takes a whole state, as in updated(Q) or updated(Q)[choice].")
        state, offset = cell.value.state, graph.get_constant_offset(cell)
        tests = [store.is_effective for store in self._stores[state, offset]]
        for store in self._stores[state, None]:
            is_same_cell = graph.apply_op("eq", store.target.args[0] + store.target.value.offset, offset or 0)
            tests.append(build_and(store.is_effective, is_same_cell))
        return graph.build_any(tests)
