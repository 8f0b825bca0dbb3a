"""Progress fractions. A plan states the relative weight of each phase, and the fractions follow."""

from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Any

from learnfit.core.plan import Steps

# The fractions of the enclosing plan, from 0 to 1, that are complete when a phase starts and ends.
type ProgressInterval = tuple[float, float]


def split_progress(*weights: float) -> list[ProgressInterval]:
    """Divide the interval from 0 to 1 into consecutive phases, in proportion to `weights`."""
    totals = [0.0, *accumulate(weights)]
    return list(pairwise(total / totals[-1] for total in totals))


def scale_progress[T](steps: Steps[T], interval: ProgressInterval) -> Steps[T]:
    """Run `steps`, mapping its progress from 0 to 1 onto `interval`."""
    start, end = interval
    outputs: Any = None
    while True:
        try:
            stage = steps.send(outputs)
        except StopIteration as stop:
            result: T = stop.value
            return result
        outputs = yield replace(stage, end_progress=start + (end - start) * stage.end_progress)
