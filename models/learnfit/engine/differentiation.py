"""Lower the language's functions to elementary operations, and differentiate those in forward mode.

Tangents are sparse: a state carries a derivative only for the parameters on which it can depend.
"""

import math
from collections.abc import Sequence

from learnfit.language import graph
from learnfit.language.expansions import attach_derivative, expand_normal_log_cdf, expand_softmax
from learnfit.language.graph import Node, apply_op, build_select
from learnfit.language.program import Program, StateStore

# The derivative with respect to each parameter index. Derivatives that are identically zero may be omitted.
type Tangents = dict[int, Node]


def find_state_dependencies(program: Program, free_indices: Sequence[int]) -> dict[str, set[int]]:
    """Return, for each state, the parameters among `free_indices` on which its values can depend."""
    stores = [step for step in program.steps if isinstance(step, StateStore)]
    dependencies: dict[str, set[int]] = {}
    source_states: dict[str, set[str]] = {}
    for state, initial_values in program.initial_values.items():
        stored_values = [store.value for store in stores if store.target.value.state == state]
        nodes = list(graph.walk_nodes([*initial_values, *stored_values]))
        dependencies[state] = {node.value for node in nodes if node.op == "parameter"} & set(free_indices)
        source_states[state] = {node.value.state for node in nodes if node.op == "load"}
    # A chain of dependencies visits each state at most once, which bounds the number of passes.
    for _ in range(len(dependencies)):
        for state, sources in source_states.items():
            for source in sources:
                dependencies[state] |= dependencies[source]
    return dependencies


class ForwardDifferentiator:
    """Lowers the expressions of `program` and differentiates them with respect to `free_indices`."""

    def __init__(self, program: Program, free_indices: Sequence[int] = ()) -> None:
        self.free_indices = free_indices
        self._program = program
        self._state_dependencies = find_state_dependencies(program, free_indices)
        self._lowered: dict[Node, Node] = {}
        self._tangents: dict[Node, Tangents] = {}

    def lower_node(self, root: Node) -> Node:
        """Rewrite `root` in the operations that can be differentiated and emitted."""
        return graph.fold_graph(root, self._lowered, _lower_operation)

    def compute_tangents(self, lowered: Node) -> Tangents:
        """Differentiate `lowered`, which must be a result of `lower_node`."""
        return graph.fold_graph(lowered, self._tangents, self._differentiate_node)

    def lower_store(self, store: StateStore) -> list[StateStore]:
        """Return stores that write the derivatives of the value of `store`, and then the value."""
        target, value = self.lower_node(store.target), self.lower_node(store.value)
        tangents = self.compute_tangents(value)
        tangent_stores = [
            StateStore(tangent_target, tangents.get(index, graph.ZERO))
            for index, tangent_target in self.compute_tangents(target).items()
        ]
        return [*tangent_stores, StateStore(target, value)]

    def lower_initial_values(self) -> dict[str, list[Node]]:
        """Return the initial values of the program's states and of the states that hold their derivatives."""
        initial_values = {}
        for state, cells in self._program.initial_values.items():
            lowered_cells = [self.lower_node(cell) for cell in cells]
            initial_values[state] = lowered_cells
            for index in sorted(self._state_dependencies[state]):
                initial_values[_get_tangent_state_name(state, index)] = [
                    self.compute_tangents(cell).get(index, graph.ZERO) for cell in lowered_cells
                ]
        return initial_values

    def _differentiate_node(self, node: Node, arg_tangents: list[Tangents]) -> Tangents:
        args = node.args
        match node.op:
            case "parameter":
                return {node.value: graph.ONE} if node.value in self.free_indices else {}
            case "load":
                indices = sorted(self._state_dependencies[node.value.state])
                return {index: _make_tangent_load(node, index) for index in indices}
            case _ if node.is_boolean or not any(arg_tangents):
                return {}
            case "select" | "add" | "sub":
                # These operations are linear in their last two arguments.
                left, right = arg_tangents[-2:]
                return {
                    index: graph.rebuild_node(
                        node, [*args[:-2], left.get(index, graph.ZERO), right.get(index, graph.ZERO)]
                    )
                    for index in sorted(left | right)
                }
            case "mul":
                partials = [args[1], args[0]]
            case "div":
                partials = [1 / args[1], -node * (1 / args[1])]
            case "exp":
                partials = [node]
            case "log":
                partials = [1 / args[0]]
            case "sqrt":
                partials = [build_select(apply_op("lt", 0, node), 0.5 / node, 0)]
            case _:
                # A custom derivative's arguments are its value, then alternately an input and its partial.
                arg_tangents = arg_tangents[1::2]
                partials = list(args[2::2])
        terms = list(zip(partials, arg_tangents, strict=True))
        return {
            index: graph.sum_nodes(
                partial * tangents[index] for partial, tangents in terms if index in tangents
            )
            for index in sorted(set().union(*arg_tangents))
        }


def _get_tangent_state_name(state: str, parameter_index: int) -> str:
    return f"{state}'{parameter_index}"


def _make_tangent_load(load: Node, parameter_index: int) -> Node:
    """Return a load of the derivative of the cell that `load` reads."""
    cell = load.value._replace(state=_get_tangent_state_name(load.value.state, parameter_index))
    return graph.make_node("load", *load.args, value=cell)


def _lower_operation(node: Node, lowered_args: list[Node]) -> Node:
    match node.op:
        case "step":
            return lowered_args[0]
        case "absent":
            return graph.make_constant(math.nan)
        case "softmax":
            softmax = expand_softmax(*lowered_args)
            partials = [(logit, softmax.probability * derivative) for logit, derivative in softmax.partials]
            return attach_derivative(softmax.probability, partials)
        case "logcdf":
            return expand_normal_log_cdf(lowered_args[0])
    return graph.rebuild_node(node, lowered_args) if lowered_args else node
