"""Tasks as users define them, without `roles`, each with plain simulated data and a clearly wrong model.

The trials come from numpy implementations, so they do not depend on the simulator that the check uses.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

type Definition = dict[str, Any]

PARTICIPANT_COUNT, TRIAL_COUNT = 30, 120
SHAPE = (PARTICIPANT_COUNT, TRIAL_COUNT)
PARTICIPANTS = np.arange(PARTICIPANT_COUNT)
ALPHA = 0.3
RATE = {"bounds": [0, 1]}
WEIGHT = {"bounds": [0, 20], "prior": "gamma(shape=1.2, scale=3)"}
OPTION = {"kind": "option", "levels": 2}
ITEM = {"kind": "option", "levels": 4}
FLAG = {"kind": "flag"}
# Indexed by item - 1.
ITEM_AMOUNTS = np.array([10, 10, 1, 1])
ITEM_PROBABILITIES = np.array([0.75, 0.25, 0.75, 0.25])


class OwnTask(NamedTuple):
    simulate_trials: Callable[[np.random.Generator], pd.DataFrame]
    definition: Definition
    # The equations of a model that the check should reject.
    wrong_trial: str

    @property
    def true_model(self) -> dict[str, Definition]:
        return {"definition": self.definition | {"name": "true"}}

    @property
    def wrong_model(self) -> dict[str, Definition]:
        return {"definition": self.definition | {"name": "wrong", "trial": self.wrong_trial}}


def build_frame(**columns: np.ndarray) -> pd.DataFrame:
    """Return the long table of `columns`, each [participants, trials]."""
    participants, trials = np.indices(SHAPE) + 1
    arrays = {"participant": participants, "trial": trials} | columns
    return pd.DataFrame({name: array.ravel() for name, array in arrays.items()})


def sample_flags(rng: np.random.Generator, probabilities: np.ndarray) -> np.ndarray:
    return (rng.random(probabilities.shape) < probabilities).astype(int)


def sample_reversals(rng: np.random.Generator) -> np.ndarray:
    """Return probabilities [participants, trials] that switch between 0.8 and 0.2 every 30 trials."""
    phases = np.arange(TRIAL_COUNT) // 30 + rng.integers(0, 2, (PARTICIPANT_COUNT, 1))
    return np.where(phases % 2, 0.8, 0.2)


def track_outcomes(outcomes: np.ndarray, start: float, cues: np.ndarray | None = None) -> np.ndarray:
    """Return the delta-rule value, before each trial, of that trial's cue."""
    cues = np.zeros(SHAPE, int) if cues is None else cues
    values, history = np.full((PARTICIPANT_COUNT, cues.max() + 1), float(start)), np.empty(SHAPE)
    for trial in range(TRIAL_COUNT):
        history[:, trial] = values[PARTICIPANTS, cues[:, trial]]
        values[PARTICIPANTS, cues[:, trial]] += ALPHA * (outcomes[:, trial] - history[:, trial])
    return history


def choose_between_items(
    rng: np.random.Generator, items: np.ndarray, payoffs: np.ndarray, beta: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions that delta-rule agents choose among `items`, counted from 0, and the outcomes."""
    values, positions = np.zeros((PARTICIPANT_COUNT, items.max() + 1)), np.empty(SHAPE, int)
    for trial in range(TRIAL_COUNT):
        offered_values = np.take_along_axis(values, items[:, trial], axis=1)
        positions[:, trial] = sample_flags(rng, expit(beta * (offered_values @ [-1, 1])))
        chosen = PARTICIPANTS, trial, positions[:, trial]
        values[PARTICIPANTS, items[chosen]] += ALPHA * (payoffs[chosen] - values[PARTICIPANTS, items[chosen]])
    return positions, np.take_along_axis(payoffs, positions[..., None], axis=2)[..., 0]


def simulate_sides(rng: np.random.Generator, is_shared: bool = False) -> pd.DataFrame:
    """With `is_shared`, all participants have the first one's trials and payoffs."""
    items = rng.choice([(1, 2), (2, 1), (3, 4), (4, 3)], SHAPE)
    payoffs = ITEM_AMOUNTS[items - 1] * sample_flags(rng, ITEM_PROBABILITIES[items - 1])
    if is_shared:
        items[:], payoffs[:] = items[0], payoffs[0]
    positions, rewards = choose_between_items(rng, items, payoffs, 0.8)
    return build_frame(left=items[..., 0], right=items[..., 1], choice=positions + 1, reward=rewards)


def simulate_bandit(rng: np.random.Generator) -> pd.DataFrame:
    """The columns `payoff_1` and `payoff_2` hold the schedule."""
    probabilities = sample_reversals(rng)
    payoffs = sample_flags(rng, np.stack([probabilities, 1 - probabilities], axis=2))
    positions, money = choose_between_items(rng, np.broadcast_to([0, 1], payoffs.shape), payoffs, 4)
    return build_frame(choice=positions + 1, money=money, payoff_1=payoffs[..., 0], payoff_2=payoffs[..., 1])


def simulate_conditioning(rng: np.random.Generator) -> pd.DataFrame:
    cues = rng.integers(0, 2, SHAPE)
    shocks = sample_flags(rng, np.where(cues, 0.7, 0.1))
    return build_frame(cue=cues + 1, shock=shocks, scr=rng.normal(track_outcomes(shocks, 0, cues), 0.2))


def simulate_prediction(rng: np.random.Generator) -> pd.DataFrame:
    rain = sample_flags(rng, sample_reversals(rng))
    return build_frame(rain=rain, guess=sample_flags(rng, expit(5 * (track_outcomes(rain, 0.5) - 0.5))))


def simulate_full_feedback(rng: np.random.Generator) -> pd.DataFrame:
    probabilities = sample_reversals(rng)
    first, second = sample_flags(rng, probabilities), sample_flags(rng, 1 - probabilities)
    choices = sample_flags(rng, expit(4 * (track_outcomes(second, 0) - track_outcomes(first, 0)))) + 1
    return build_frame(choice=choices, reward_1=first, reward_2=second)


def simulate_discounting(rng: np.random.Generator) -> pd.DataFrame:
    amounts, delays = rng.uniform(20, 80, SHAPE).round(), rng.choice([1, 7, 14, 30, 90, 180], SHAPE)
    later = sample_flags(rng, expit(0.3 * (amounts / (1 + 0.03 * delays) - 20)))
    return build_frame(amount=amounts, delay=delays, later=later)


def simulate_gambles(rng: np.random.Generator) -> pd.DataFrame:
    offers, accepted, won = rng.choice([0.5, 1, 2], SHAPE), np.empty(SHAPE, int), np.empty(SHAPE)
    mood = np.zeros(PARTICIPANT_COUNT)
    for trial in range(TRIAL_COUNT):
        accepted[:, trial] = sample_flags(rng, expit(2 * offers[:, trial] + 2 * mood - 3))
        won[:, trial] = offers[:, trial] * accepted[:, trial] * rng.integers(0, 2, PARTICIPANT_COUNT)
        mood += ALPHA * (won[:, trial] - mood)
    return build_frame(offer=offers, accept=accepted, won=won)


def _define_learner(columns: Definition, state: Definition, trial: str, **fields: Any) -> Definition:
    parameters = {"alpha": RATE, "beta": WEIGHT}
    return {"columns": columns, "parameters": parameters, "state": state, "trial": trial} | fields


OWN_TASKS = {
    "stimuli that change sides": OwnTask(
        simulate_sides,
        _define_learner(
            {"left": ITEM, "right": ITEM, "choice": OPTION, "reward": {}},
            {"Q": {"shape": [4]}},
            "observe(choice, softmax(beta * [Q[left], Q[right]]))\n"
            "item = left if choice == 1 else right\nQ[item] += alpha * (reward - Q[item])",
            design={"payoff": {"shape": ["choice"]}},
            consequences="reward = payoff[choice]",
        ),
        "observe(choice, softmax(beta * [Q[left], Q[right]]))\nQ[left] += alpha * (reward - Q[left])",
    ),
    "bandit without consequences": OwnTask(
        simulate_bandit,
        _define_learner(
            {"choice": OPTION, "money": {}},
            {"Q": {"shape": ["choice"]}},
            "observe(choice, softmax(beta * Q))\nQ[choice] += alpha * (money - Q[choice])",
        ),
        "observe(choice, softmax(beta * Q))\nQ[choice] += 0.001 * alpha * (money - Q[choice])",
    ),
    "conditioning": OwnTask(
        simulate_conditioning,
        _define_learner(
            {"cue": OPTION, "shock": FLAG, "scr": {}},
            {"V": {"shape": ["cue"]}},
            "observe(scr, normal(V[cue], 0.01 + beta))\nV[cue] += alpha * (shock - V[cue])",
        ),
        "observe(scr, normal(V[1], 0.01 + beta))\nV[1] += alpha * (shock - V[1])",
    ),
    "prediction": OwnTask(
        simulate_prediction,
        _define_learner(
            {"rain": FLAG, "guess": FLAG},
            {"V": {"start": 0.5}},
            "observe(guess, bernoulli(logistic(beta * (V - 0.5))))\nV += alpha * (rain - V)",
        ),
        "observe(guess, bernoulli(logistic(beta * (V - 0.5))))\nV += 0.01 * alpha * (rain - V)",
    ),
    "full feedback": OwnTask(
        simulate_full_feedback,
        _define_learner(
            {"choice": OPTION, "reward_1": {}, "reward_2": {}},
            {"Q": {"shape": ["choice"]}},
            "observe(choice, softmax(beta * Q))\nQ += alpha * ([reward_1, reward_2] - Q)",
        ),
        "observe(choice, softmax(beta * Q))\nQ += 0.01 * alpha * ([reward_1, reward_2] - Q)",
    ),
    "discounting": OwnTask(
        simulate_discounting,
        _define_learner(
            {"amount": {}, "delay": {}, "later": FLAG},
            {},
            "observe(later, bernoulli(logistic(beta * (amount / (1 + alpha * delay) - 20))))",
        ),
        "observe(later, bernoulli(logistic(beta * (amount / 20 - alpha * delay / 1000 - 2))))",
    ),
    "gambles": OwnTask(
        simulate_gambles,
        _define_learner(
            {"offer": {}, "accept": FLAG, "won": {}},
            {"mood": {}},
            "observe(accept, bernoulli(logistic(beta * (offer + mood) - 3)))\nmood += alpha * (won - mood)",
            design={"lucky": {}},
            consequences="won = offer * lucky * accept",
        ),
        "observe(accept, bernoulli(logistic(beta * mood - 1)))\nmood += alpha * (won - mood)",
    ),
}
