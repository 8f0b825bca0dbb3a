"""The instructions that a kernel executes on each trial."""

from dataclasses import dataclass, field

from learnfit.language.graph import Node
from learnfit.language.program import StateStore


@dataclass(frozen=True, eq=False)
class AddToSum:
    """Add `value` to the kernel's sum number `sum_index`."""

    sum_index: int
    value: Node


@dataclass(frozen=True, eq=False)
class MultiplyLikelihood:
    """Add log(`value`) to sum 0, by way of a running product. `value` is between 1e-100 and 1."""

    value: Node


@dataclass(frozen=True, eq=False)
class WriteOutput:
    """Write `value` to column `output_index` of this trial's output row."""

    output_index: int
    value: Node


@dataclass(frozen=True, eq=False)
class Precompute:
    """Evaluate `value` ahead of its first use."""

    value: Node


@dataclass(frozen=True, eq=False)
class Branch:
    """Execute `if_true` if `condition` is true in any lane, and otherwise `if_false`.

    Neither may contain a `StateStore`.
    """

    condition: Node
    if_true: list[Instruction]
    if_false: list[Instruction] = field(default_factory=list)


type Instruction = StateStore | AddToSum | MultiplyLikelihood | WriteOutput | Precompute | Branch


def collect_operands(instruction: Instruction) -> list[Node]:
    """Return the nodes that `instruction` evaluates, including those of nested instructions."""
    if isinstance(instruction, Branch):
        children = [*instruction.if_true, *instruction.if_false]
        return [instruction.condition, *(node for child in children for node in collect_operands(child))]
    if isinstance(instruction, StateStore):
        return [*instruction.target.args, instruction.value]
    return [instruction.value]
