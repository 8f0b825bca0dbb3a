"""Simulated learners with mechanisms, for the benchmarks of the robustness check and of discovery."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import learnfit
from learnfit.result import Result

PARTICIPANT_COUNT = 100
TRIAL_COUNT = 200
CHOICE_MECHANISMS = ("trace", "lapse", "bias", "forgetting", "initial_value")
MECHANISMS_BY_MODEL = {
    "bandit": CHOICE_MECHANISMS,
    "two_step": CHOICE_MECHANISMS,
    # Every trial updates the one value of `rating`, so `forgetting` would have no effect.
    "rating": ("initial_value", "report_mapping", "outliers"),
}
TASKS: dict[str, dict[str, Any]] = {
    "bandit": {"name": "bandit", "trials": TRIAL_COUNT, "drift": 0.1},
    "two_step": {"name": "two_step", "trials": TRIAL_COUNT},
    "rating": {"name": "rating", "trials": TRIAL_COUNT},
}
# Typical initial values average 0.5, which most models assume anyway. Optimists are the harder case.
INITIAL_VALUE = "beta(8, 2)"


def list_cells() -> list[tuple[str, tuple[str, ...]]]:
    """Return each model with each one and each two of its mechanisms."""
    return [
        (model, subset)
        for model, names in MECHANISMS_BY_MODEL.items()
        for size in (1, 2)
        for subset in combinations(names, size)
    ]


def simulate_learners(
    model: str, mechanisms: tuple[str, ...], seed: int, rule: str = "rw", parameters: Mapping[str, Any] = {}
) -> Result:
    """Simulate a group whose parameters have their typical distributions, except for `parameters`."""
    initial_values = {"initial_value": INITIAL_VALUE} if "initial_value" in mechanisms else {}
    return learnfit.simulate(
        "+".join([f"{model}:{rule}", *mechanisms]),
        task=TASKS[model],
        participants=PARTICIPANT_COUNT,
        parameters={**parameters, **initial_values},
        seed=seed,
    )
