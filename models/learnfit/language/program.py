"""The intermediate representation of a checked model: the scalar operations of one trial, in order."""

from dataclasses import dataclass

from learnfit.language.graph import Node
from learnfit.language.observations.base import ObservationDistribution

# Kernel inputs that are not columns of the data. The colon prevents a clash with a user's names.
RESET_INPUT = ":reset"
TIME_INPUT = ":t"
SCORED_INPUT = ":scored"
# The lower limit of every value that a learning rule updates, which keeps a diverging value finite.
VALUE_FLOOR = -1000.0


@dataclass(frozen=True, eq=False)
class StateStore:
    """Write `value` to the state cell that the load node `target` reads."""

    target: Node
    value: Node


@dataclass(frozen=True, eq=False)
class Observe:
    """The response `column` has `value` and follows `distribution`."""

    column: str
    value: Node
    distribution: ObservationDistribution
    # True on trials that execute the statement with no argument of `distribution` missing.
    reached: Node
    # True on those of them that count towards the likelihood.
    scored: Node


@dataclass(frozen=True, eq=False)
class RangeCheck:
    """A `value` that a rule stores if `condition` is true, and the declared range of its state."""

    value: Node
    condition: Node
    range: tuple[float, float] | None


@dataclass(frozen=True, eq=False)
class Program:
    # The value of each cell of each state after a reset.
    initial_values: dict[str, list[Node]]
    steps: list[StateStore | Observe]
    range_checks: list[RangeCheck]
    # Each state at the start of the trial, each local variable at its end, and the predictions.
    latents: dict[str, Node]
    # In simulation, the value of each sampled response and each consequence.
    simulated_columns: dict[str, Node]

    @property
    def observations(self) -> list[Observe]:
        return [step for step in self.steps if isinstance(step, Observe)]
