"""Scalar expression graphs, with hash-consing (equal expressions are one object) and constant folding.

Besides the operations in `NUMPY_OPERATIONS`, a node's `op` is one of these:

    op                 args                         value
    const, truth                                    a float, a bool
    absent                                          (a value that is missing on every trial)
    column                                          a `ColumnInput`
    simulated          the simulated value          a `ColumnInput`
    parameter                                       its index, or its name outside a model
    load               an addend ≥ 0 to the offset  a `StateCell`
    select             condition, if true, if false
    softmax            option from 1, logits...
    logcdf             x
    step               update, value, target        the rule slot
    custom_derivative  value, (input, partial)...
"""

import math
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np
from scipy.special import log_ndtr

# The minimum and maximum of an expression that is always an integer.
type IntegerRange = tuple[int, int]

NUMPY_OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "exp": np.exp,
    "log": np.log,
    "sqrt": np.sqrt,
    "lt": np.less,
    "le": np.less_equal,
    "eq": np.equal,
    "isnan": np.isnan,
    "not": np.logical_not,
}
ARITHMETIC_OPS = ("add", "sub", "mul", "div")
COLUMN_OPS = ("column", "simulated")
_BOOLEAN_OPS = {"lt", "le", "eq", "isnan", "not", "truth"}
_MAX_INTEGER = 2**31 - 1


class ColumnInput(NamedTuple):
    """A column of the data. `integer_range` is None unless it holds options, labels or flags."""

    name: str
    integer_range: IntegerRange | None = None
    is_nullable: bool = False


class StateCell(NamedTuple):
    """The cell at `offset` in the flattened `state`, after `version` assignments to it on this trial."""

    state: str
    offset: int
    version: int


@dataclass(slots=True, weakref_slot=True, init=False, repr=False, eq=False)
class Node:
    """One scalar operation. Build nodes with this module's functions and the arithmetic operators."""

    op: str
    args: tuple[Node, ...]
    value: Any
    is_boolean: bool
    # Whether the value may depend on the parameters, and so differ between SIMD lanes.
    is_varying: bool
    # The rule slots whose updates contribute to the value.
    rule_slots: frozenset[str]
    integer_range: IntegerRange | None

    def __init__(self, op: str, args: tuple[Node, ...], value: Any) -> None:
        self.op = op
        self.args = args
        self.value = value
        self.is_boolean = op in _BOOLEAN_OPS or (op == "select" and args[1].is_boolean)
        # A simulated column counts as data, although it was sampled using the parameters.
        is_simulated = op == "simulated"
        self.is_varying = op in ("parameter", "load") or (
            not is_simulated and any(arg.is_varying for arg in args)
        )
        self.rule_slots = frozenset([value] if op == "step" else ())
        if not is_simulated and op not in _BOOLEAN_OPS:
            self.rule_slots = self.rule_slots.union(*(arg.rule_slots for arg in args))
        self.integer_range = _infer_integer_range(op, args, value)

    def __add__(self, other: Operand) -> Node:
        return _build_arithmetic("add", self, other)

    def __radd__(self, other: float) -> Node:
        return _build_arithmetic("add", other, self)

    def __sub__(self, other: Operand) -> Node:
        return _build_arithmetic("sub", self, other)

    def __rsub__(self, other: float) -> Node:
        return _build_arithmetic("sub", other, self)

    def __mul__(self, other: Operand) -> Node:
        return _build_arithmetic("mul", self, other)

    def __rmul__(self, other: float) -> Node:
        return _build_arithmetic("mul", other, self)

    def __truediv__(self, other: Operand) -> Node:
        return _build_arithmetic("div", self, other)

    def __rtruediv__(self, other: float) -> Node:
        return _build_arithmetic("div", other, self)

    def __neg__(self) -> Node:
        return _build_arithmetic("sub", 0, self)


type Operand = Node | float
_INTERNED_NODES: WeakValueDictionary[tuple[Any, ...], Node] = WeakValueDictionary()


def make_node(op: str, *args: Node, value: Any = None) -> Node:
    """Return the unique node with this `op`, `args` and `value`, without simplifying it."""
    # NaN is not equal to itself, so a constant is keyed by its hexadecimal form.
    key = (op, value.hex() if op == "const" else value, *map(id, args))
    return _INTERNED_NODES.get(key) or _INTERNED_NODES.setdefault(key, Node(op, args, value))


def _infer_integer_range(op: str, args: tuple[Node, ...], value: Any) -> IntegerRange | None:
    """Return a node's range by interval arithmetic, or None unless it is always a 32-bit integer."""
    if op == "const":
        return (int(value), int(value)) if value.is_integer() and abs(value) <= _MAX_INTEGER else None
    if op in COLUMN_OPS:
        column: ColumnInput = value
        return column.integer_range
    if op not in ("add", "sub", "mul", "select"):
        return None
    left, right = args[-2].integer_range, args[-1].integer_range
    if left is None or right is None:
        return None
    if op == "select":
        extremes = [*left, *right]
    else:
        extremes = [int(NUMPY_OPERATIONS[op](a, b)) for a in left for b in right]
    return (min(extremes), max(extremes)) if max(map(abs, extremes)) <= _MAX_INTEGER else None


def make_constant(value: float) -> Node:
    # Adding 0 converts -0.0 to 0.0.
    return make_node("const", value=float(value) + 0.0)


ZERO, ONE = make_constant(0), make_constant(1)
TRUE, FALSE = make_node("truth", value=True), make_node("truth", value=False)
ABSENT = make_node("absent")


def to_number(x: Operand) -> Node:
    """Return `x` as a numeric node. A boolean becomes 0 or 1."""
    if not isinstance(x, Node):
        return make_constant(x)
    return build_select(x, ONE, ZERO) if x.is_boolean else x


def to_boolean(x: Node) -> Node:
    """Return `x` as a boolean node. A number is true unless it is 0."""
    return x if x.is_boolean else build_not(apply_op("eq", x, 0))


def apply_op(op: str, *operands: Operand) -> Node:
    """Return `op` applied to numeric `operands`, folded to a constant if they are all constants."""
    args = [to_number(x) for x in operands]
    if op in NUMPY_OPERATIONS and all(arg.op == "const" for arg in args):
        with np.errstate(all="ignore"):
            result = NUMPY_OPERATIONS[op](*(arg.value for arg in args))
        return make_node("truth", value=bool(result)) if op in _BOOLEAN_OPS else make_constant(result)
    return make_node(op, *args)


def _build_arithmetic(op: str, left: Operand, right: Operand) -> Node:
    """Return `left` `op` `right`, simplified by the identities of 0 and 1."""
    a, b = to_number(left), to_number(right)
    identity = ZERO if op in ("add", "sub") else ONE
    if b is identity:
        return a
    if a is identity and op in ("add", "mul"):
        return b
    if op == "mul" and ZERO in (a, b):
        return ZERO
    if op == "sub" and a is ONE and b.op == "softmax" and len(b.args) == 3:
        # With two options, 1 − p is the other option's probability, which avoids cancellation.
        return apply_op("softmax", 3 - b.args[0], *b.args[1:])
    return apply_op(op, a, b)


def build_not(x: Node) -> Node:
    x = to_boolean(x)
    if x.op == "truth":
        return FALSE if x.value else TRUE
    return x.args[0] if x.op == "not" else make_node("not", x)


def build_select(condition: Node, if_true: Operand, if_false: Operand) -> Node:
    condition = to_boolean(condition)
    a, b = (x if isinstance(x, Node) else make_constant(x) for x in (if_true, if_false))
    if condition.op == "truth" or a is b:
        return b if condition is FALSE else a
    if a.is_boolean != b.is_boolean:
        a, b = to_number(a), to_number(b)
    if (a, b) == (TRUE, FALSE):
        return condition
    if condition.op == "not":
        return make_node("select", condition.args[0], b, a)
    return make_node("select", condition, a, b)


def build_and(a: Node, b: Node) -> Node:
    return build_select(a, to_boolean(b), FALSE)


def build_or(a: Node, b: Node) -> Node:
    return to_boolean(a) if a is b else build_select(a, TRUE, to_boolean(b))


def build_any(conditions: Iterable[Node]) -> Node:
    """Return the disjunction of the distinct `conditions`, which is `FALSE` if there are none."""
    return reduce_nodes(build_or, list(dict.fromkeys(conditions)) or [FALSE])


def build_max(a: Operand, b: Operand) -> Node:
    """Return the larger operand, or `a` if either is NaN."""
    return build_select(apply_op("lt", a, b), to_number(b), to_number(a))


def build_min(a: Operand, b: Operand) -> Node:
    """Return the smaller operand, or `a` if either is NaN."""
    return build_select(apply_op("lt", b, a), to_number(b), to_number(a))


def build_clip(x: Operand, low: Operand, high: Operand) -> Node:
    return build_min(build_max(x, low), high)


def build_abs(x: Node) -> Node:
    return build_max(x, -x)


def reduce_nodes(combine: Callable[[Node, Node], Node], nodes: Sequence[Node]) -> Node:
    """Combine `nodes` in a balanced tree, which is shallow and allows instruction-level parallelism."""
    half = len(nodes) // 2
    if half == 0:
        return nodes[0]
    return combine(reduce_nodes(combine, nodes[:half]), reduce_nodes(combine, nodes[half:]))


def sum_nodes(nodes: Iterable[Node]) -> Node:
    return reduce_nodes(Node.__add__, [to_number(node) for node in nodes] or [ZERO])


def rebuild_node(original: Node, args: Sequence[Node]) -> Node:
    """Return the operation of `original` applied to `args`, simplified where possible."""
    if original.op == "select":
        return build_select(*args)
    if original.op in ARITHMETIC_OPS:
        return _build_arithmetic(original.op, *args)
    if original.op == "not":
        return build_not(*args)
    if original.op in NUMPY_OPERATIONS:
        return apply_op(original.op, *args)
    return make_node(original.op, *args, value=original.value)


def get_constant_offset(load: Node) -> int | None:
    """Return the offset of the cell that `load` reads, or None if it depends on the data."""
    return int(load.value.offset + load.args[0].value) if load.args[0].op == "const" else None


def walk_nodes(
    roots: Iterable[Node],
    excluded: Container[Node] = (),
    get_args: Callable[[Node], Sequence[Node]] = attrgetter("args"),
) -> Iterator[Node]:
    """Yield each node reachable from `roots` once, in post-order, without entering `excluded` nodes."""
    visited: set[Node] = set()
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        node, is_expanded = stack.pop()
        if is_expanded:
            yield node
        elif node not in visited and node not in excluded:
            visited.add(node)
            stack.append((node, True))
            stack += [(arg, False) for arg in reversed(get_args(node))]


def fold_graph[T](root: Node, memo: dict[Node, T], visit_node: Callable[[Node, list[T]], T]) -> T:
    """Compute `visit_node(node, results for its arguments)` from the leaves up, caching in `memo`."""
    for node in walk_nodes([root], memo):
        memo[node] = visit_node(node, [memo[arg] for arg in node.args])
    return memo[root]


def build_missing_test(root: Node, memo: dict[Node, Node]) -> Node:
    """Return a condition, dependent on the data alone, that evaluating `root` reads a missing value."""

    def visit_node(node: Node, arg_tests: list[Node]) -> Node:
        if node is ABSENT:
            return TRUE
        if node.op in COLUMN_OPS:
            return make_node("isnan", node) if node.value.is_nullable else FALSE
        if node.op == "select" and not node.args[0].is_varying:
            return build_or(arg_tests[0], build_select(node.args[0], arg_tests[1], arg_tests[2]))
        if node.op == "isnan":
            return FALSE
        return build_any(arg_tests)

    return fold_graph(root, memo, visit_node)


def evaluate_node(root: Node, get_leaf_value: Callable[[Node], Any]) -> Any:
    """Evaluate `root` with numpy. `get_leaf_value` supplies the columns, parameters and state cells."""

    def visit_node(node: Node, args: list[Any]) -> Any:
        match node.op:
            case "const" | "truth":
                return node.value
            case "absent":
                return math.nan
            case "column" | "parameter" | "load" | "simulated":
                return get_leaf_value(node)
            case "select":
                return np.where(*args)
            case "step":
                return args[0]
            case "softmax":
                option, *logits = args
                chosen_logit = sum(np.where(option == k, logit, 0) for k, logit in enumerate(logits, 1))
                return 1 / sum(np.exp(logit - chosen_logit) for logit in logits)
            case "logcdf":
                return log_ndtr(args[0])
        return NUMPY_OPERATIONS[node.op](*args)

    with np.errstate(all="ignore"):
        return fold_graph(root, {}, visit_node)
