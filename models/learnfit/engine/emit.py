"""Emit a kernel as LLVM IR with the signature `void kernel(data, row_count, parameters, out)`.

`data` has one row for each trial. All SIMD lanes process the same trials with different parameters, so values
that depend on the data alone stay scalar, and no load is a gather.
The IR contains only numbers that this package formats, never a user's names.
"""

from collections import ChainMap, defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import count

from learnfit.engine.instructions import (
    AddToSum,
    Branch,
    Instruction,
    MultiplyLikelihood,
    Precompute,
    WriteOutput,
    collect_operands,
)
from learnfit.engine.intrinsics import define_prelude, format_double, format_sqrt_name, format_type
from learnfit.language import graph
from learnfit.language.columns import make_input
from learnfit.language.graph import Node
from learnfit.language.program import RESET_INPUT, StateStore

_BINARY_OPCODES = {
    "add": "fadd contract",
    "sub": "fsub contract",
    "mul": "fmul contract",
    "div": "fdiv",
    "lt": "fcmp olt",
    "le": "fcmp ole",
    "eq": "fcmp oeq",
}
# Below this, the logarithm of the running product is moved into sum 0, before the product can underflow.
_MIN_PRODUCT = 1e-200
# A larger state with a single initial value is reset by a loop.
_MAX_UNROLLED_CELLS = 8


class Emitter:
    """Emits a loop that executes `body` on each trial. An instance is used once.

    `out` receives either `sum_count` sums for each lane, or a row of `output_count` values for each trial.
    """

    def __init__(
        self,
        initial_values: Mapping[str, list[Node]],
        body: Sequence[Instruction],
        lane_count: int,
        sum_count: int = 0,
        output_count: int = 0,
    ) -> None:
        self.sum_count = sum_count
        self._initial_values = initial_values
        self._body = body
        self._lane_count = lane_count
        self._output_count = output_count
        self._vector_type = format_type("double", lane_count)
        self._state_pointers = {state: f"%state{index}" for index, state in enumerate(initial_values)}
        self._lines: list[str] = []
        self._ids = count()
        # The register of each node that has been emitted. A branch adds a scope.
        self._registers: ChainMap[Node, str] = ChainMap()

        roots = [make_input(RESET_INPUT)]
        roots += [cell for cells in initial_values.values() for cell in cells]
        roots += [node for instruction in body for node in collect_operands(instruction)]
        # The inputs that the kernel reads, in the order of the columns of `data`.
        self.columns = list(
            dict.fromkeys(node.value.name for node in graph.walk_nodes(roots) if node.op == "column")
        )

        # The index of the last instruction that uses each node.
        self._last_use: dict[Node, int] = {}
        # The loads from each state, by offset. The key None has those whose offset depends on the data.
        self._loads: dict[str, dict[int | None, list[Node]]] = defaultdict(lambda: defaultdict(list))
        for index in reversed(range(len(body))):
            for node in graph.walk_nodes(collect_operands(body[index]), self._last_use, _get_value_args):
                self._last_use[node] = index
                if node.op == "load":
                    self._loads[node.value.state][graph.get_constant_offset(node)].append(node)

    def emit_module(self) -> str:
        """Return the IR of a module that defines @kernel."""
        self._emit_allocations()
        self._emit_trial_loop()
        if self.sum_count:
            self._flush_product()
        for sum_index in range(self.sum_count):
            total = self._emit_register(f"load {self._vector_type}, ptr %sum{sum_index}")
            self._write_element(total, "%out", sum_index)
        return "\n".join(
            [
                define_prelude(self._lane_count),
                "define void @kernel(ptr noalias %data, i64 %row_count, ptr noalias %parameters, "
                "ptr noalias %out) {",
                "entry:",
                *self._lines,
                "ret void",
                "}",
            ]
        )

    def _emit_allocations(self) -> None:
        vector_type = self._vector_type
        for state, pointer in self._state_pointers.items():
            self._lines.append(f"{pointer} = alloca [{len(self._initial_values[state])} x {vector_type}]")
        accumulators = {"%product": 1} | {f"%sum{index}": 0 for index in range(self.sum_count)}
        for pointer, initial_value in accumulators.items():
            self._lines.append(f"{pointer} = alloca {vector_type}")
            self._write_vector(format_double(initial_value, self._lane_count), pointer)

    def _emit_trial_loop(self) -> None:
        self._lines += [
            "%empty = icmp slt i64 %row_count, 1",
            "br i1 %empty, label %end, label %trial",
            "trial:",
            "%i = phi i64 [0, %entry], [%next, %latch]",
            f"%row = getelementptr [{len(self.columns)} x double], ptr %data, i64 %i",
        ]
        has_reset_flag = self._emit_value(graph.to_boolean(make_input(RESET_INPUT)))
        # The first row always resets, so no state is read before it is written.
        is_first_row = self._emit_register("icmp eq i64 %i, 0")
        self._emit_if(self._emit_register(f"or i1 {has_reset_flag}, {is_first_row}"), self._emit_reset)
        for index, instruction in enumerate(self._body):
            if isinstance(instruction, StateStore):
                self._emit_store(instruction, index)
            else:
                self._emit_instructions([instruction])
        self._lines += [
            "br label %latch",
            "latch:",
            "%next = add i64 %i, 1",
            "%more = icmp slt i64 %next, %row_count",
            "br i1 %more, label %trial, label %end",
            "end:",
        ]

    def _emit_register(self, expression: str) -> str:
        """Assign the IR `expression` to a new register, and return the register's name."""
        register = f"%v{next(self._ids)}"
        self._lines.append(f"{register} = {expression}")
        return register

    def _write_vector(self, value: str, pointer: str) -> None:
        self._lines.append(f"store {self._vector_type} {value}, ptr {pointer}")

    def _write_element(self, value: str, array_pointer: str, index: int) -> None:
        """Store `value` at `index` in an array of vectors, which need only have the alignment of a double."""
        pointer = self._emit_register(f"getelementptr {self._vector_type}, ptr {array_pointer}, i64 {index}")
        self._lines.append(f"store {self._vector_type} {value}, ptr {pointer}, align 8")

    def _emit_if(
        self, condition: str, emit_then: Callable[[], None], emit_else: Callable[[], None] = lambda: None
    ) -> None:
        suffix = next(self._ids)
        self._lines.append(f"br i1 {condition}, label %branch{suffix}.0, label %branch{suffix}.1")
        for side, emit_block in enumerate([emit_then, emit_else]):
            self._lines.append(f"branch{suffix}.{side}:")
            self._registers = self._registers.new_child()
            emit_block()
            self._registers = self._registers.parents
            self._lines.append(f"br label %join{suffix}")
        self._lines.append(f"join{suffix}:")

    def _emit_any_lane(self, mask: str) -> str:
        """Return a scalar condition that is true if `mask` is true in any lane."""
        lane_count = self._lane_count
        bits = self._emit_register(f"bitcast {format_type('i1', lane_count)} {mask} to i{lane_count}")
        return self._emit_register(f"icmp ne i{lane_count} {bits}, 0")

    def _emit_reset(self) -> None:
        for state, cells in self._initial_values.items():
            pointer = self._state_pointers[state]
            if len(cells) > _MAX_UNROLLED_CELLS and len(set(cells)) == 1:
                value = self._emit_vector(cells[0])
                self._lines.append(
                    f"call void @fill(ptr {pointer}, i64 {len(cells)}, {self._vector_type} {value})"
                )
            else:
                for offset, cell in enumerate(cells):
                    self._write_element(self._emit_vector(cell), pointer, offset)

    def _emit_store(self, store: StateStore, instruction_index: int) -> None:
        cell = store.target.value
        value = self._emit_vector(store.value)
        # Loads are emitted at their first use, so those that this store may overwrite must be emitted now.
        loads = self._loads[cell.state]
        offset = graph.get_constant_offset(store.target)
        aliasing_groups = loads.values() if offset is None else (loads[None], loads[offset])
        for group in aliasing_groups:
            for load in group:
                if load.value.version <= cell.version and self._last_use[load] > instruction_index:
                    self._emit_value(load)
        self._write_vector(value, self._emit_address(store.target))

    def _emit_address(self, load: Node) -> str:
        """Return a pointer to the state cell that `load` reads."""
        cell = load.value
        offset: int | str | None = graph.get_constant_offset(load)
        if offset is None:
            # Every index has been range-checked, but a missing one is NaN. Clamping keeps that in bounds too.
            addend = self._emit_value(load.args[0])
            addend = self._emit_register(f"call i64 @llvm.fptoui.sat.i64.f64(double {addend})")
            max_addend = len(self._initial_values[cell.state]) - 1 - cell.offset
            addend = self._emit_register(f"call i64 @llvm.umin.i64(i64 {addend}, i64 {max_addend})")
            offset = self._emit_register(f"add i64 {addend}, {cell.offset}")
        state_pointer = self._state_pointers[cell.state]
        return self._emit_register(f"getelementptr {self._vector_type}, ptr {state_pointer}, i64 {offset}")

    def _emit_instructions(self, instructions: Sequence[Instruction]) -> None:
        for instruction in instructions:
            match instruction:
                case AddToSum(sum_index, value):
                    self._update_accumulator(f"%sum{sum_index}", "fadd", self._emit_vector(value))
                case MultiplyLikelihood(value):
                    product = self._update_accumulator("%product", "fmul", self._emit_vector(value))
                    threshold = format_double(_MIN_PRODUCT, self._lane_count)
                    is_small = self._emit_register(f"fcmp olt {self._vector_type} {product}, {threshold}")
                    self._emit_if(self._emit_any_lane(is_small), self._flush_product)
                case WriteOutput(output_index, value):
                    row = self._emit_register(
                        f"getelementptr [{self._output_count} x double], ptr %out, i64 %i"
                    )
                    self._write_element(self._emit_value(value), row, output_index)
                case Precompute(value):
                    self._emit_value(value)
                case Branch():
                    self._emit_branch(instruction)

    def _emit_branch(self, branch: Branch) -> None:
        condition = self._emit_value(branch.condition)
        if branch.condition.is_varying:
            condition = self._emit_any_lane(condition)
        self._emit_if(
            condition,
            lambda: self._emit_instructions(branch.if_true),
            lambda: self._emit_instructions(branch.if_false),
        )

    def _update_accumulator(self, pointer: str, opcode: str, value: str) -> str:
        """Combine the vector at `pointer` with `value` in place, and return the new value."""
        previous = self._emit_register(f"load {self._vector_type}, ptr {pointer}")
        result = self._emit_register(f"{opcode} contract {self._vector_type} {previous}, {value}")
        self._write_vector(result, pointer)
        return result

    def _flush_product(self) -> None:
        """Add the logarithm of the running product to sum 0, and reset the product to 1."""
        vector_type = self._vector_type
        product = self._emit_register(f"load {vector_type}, ptr %product")
        logarithm = self._emit_register(f"call {vector_type} @log{self._lane_count}({vector_type} {product})")
        self._update_accumulator("%sum0", "fadd", logarithm)
        self._write_vector(format_double(1, self._lane_count), "%product")

    def _get_width(self, node: Node) -> int:
        return self._lane_count if node.is_varying else 1

    def _emit_vector(self, root: Node) -> str:
        return self._emit_value(root, self._lane_count)

    def _emit_value(self, root: Node, width: int | None = None) -> str:
        """Return a register or literal that holds `root`, broadcast to `width` lanes if that is given."""
        width = width or self._get_width(root)
        if root.op == "const":
            return format_double(root.value, width)
        if root not in self._registers:
            for node in graph.walk_nodes([root], self._registers, _get_value_args):
                self._registers[node] = self._emit_operation(node)
        register = self._registers[root]
        if width == self._get_width(root):
            return register
        scalar_type = "i1" if root.is_boolean else "double"
        vector_type = format_type(scalar_type, width)
        first_lane = self._emit_register(
            f"insertelement {vector_type} poison, {scalar_type} {register}, i64 0"
        )
        return self._emit_register(
            f"shufflevector {vector_type} {first_lane}, {vector_type} poison, <{width} x i32> zeroinitializer"
        )

    def _emit_operation(self, node: Node) -> str:
        """Emit `node`, whose arguments have been emitted, and return its register or literal."""
        width = self._get_width(node)
        real, mask = format_type("double", width), format_type("i1", width)
        match node.op:
            case "const":
                return format_double(node.value, 1)
            case "truth":
                return str(node.value).lower()
            case "custom_derivative" | "simulated":
                return self._emit_value(node.args[0], width)
            case "column":
                column_index = self.columns.index(node.value.name)
                pointer = self._emit_register(f"getelementptr double, ptr %row, i64 {column_index}")
                return self._emit_register(f"load double, ptr {pointer}")
            case "parameter":
                pointer = self._emit_register(f"getelementptr {real}, ptr %parameters, i64 {node.value}")
                return self._emit_register(f"load {real}, ptr {pointer}, align 8")
            case "load":
                return self._emit_register(f"load {real}, ptr {self._emit_address(node)}")
            case "select":
                condition_type = format_type("i1", self._get_width(node.args[0]))
                condition = self._emit_value(node.args[0])
                result_type = mask if node.is_boolean else real
                if_true, if_false = (self._emit_value(arg, width) for arg in node.args[1:])
                return self._emit_register(
                    f"select {condition_type} {condition}, {result_type} {if_true}, {result_type} {if_false}"
                )
        operands = [self._emit_value(arg, width) for arg in node.args]
        match node.op:
            case "not":
                return self._emit_register(f"icmp eq {mask} {operands[0]}, zeroinitializer")
            case "isnan":
                return self._emit_register(f"fcmp uno {real} {operands[0]}, {operands[0]}")
            case "sqrt":
                return self._emit_register(f"call {real} {format_sqrt_name(width)}({real} {operands[0]})")
            case "exp" | "log":
                return self._emit_register(f"call {real} @{node.op}{width}({real} {operands[0]})")
        return self._emit_register(f"{_BINARY_OPCODES[node.op]} {real} {operands[0]}, {operands[1]}")


def _get_value_args(node: Node) -> tuple[Node, ...]:
    """Return the arguments that the value of `node` needs, which excludes the partials of a derivative."""
    return node.args[:1] if node.op == "custom_derivative" else node.args
