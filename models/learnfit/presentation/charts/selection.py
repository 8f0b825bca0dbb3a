"""The choice of what a chart shows."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ChartSelection:
    """The model and participant to show. The defaults are the best models and the first participant."""

    model: str | None = None
    participant: str | None = None
