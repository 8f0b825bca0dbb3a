"""Bandits with fixed, drifting or reversing reward probabilities."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Discriminator, Field, Tag, model_validator

from learnfit.catalogue.experiment import DesignArrays, Experiment
from learnfit.catalogue.tasks.base import (
    Probability,
    ProbabilityBounds,
    TaskSettings,
    TrialCount,
    sample_bernoulli,
    sample_flag_column,
    sample_order_within_groups,
    sample_reward_probabilities,
    validate_start_probabilities,
)
from learnfit_schemas.layout import MAX_OPTIONS

MAX_PAIRS = 100


def _get_probabilities_tag(value: Any) -> str:
    is_nested = isinstance(value, list | tuple) and any(isinstance(item, list | tuple) for item in value)
    return "<pairs>" if is_nested else "<arms>"


ArmProbabilities = Annotated[list[Probability], Field(min_length=2, max_length=MAX_OPTIONS)]
RewardProbabilities = Annotated[
    Annotated[ArmProbabilities, Tag("<arms>")]
    | Annotated[list[ArmProbabilities], Field(max_length=MAX_PAIRS), Tag("<pairs>")],
    Discriminator(_get_probabilities_tag),
]


class Bandit(TaskSettings):
    """Choices between arms that pay 1 or 0."""

    name: Literal["bandit"] = "bandit"
    trials: TrialCount = 200
    """The total number of trials, divided evenly between blocks and pairs."""
    reward_probabilities: RewardProbabilities | None = None
    """Each arm's reward probability, or one such list for each of several interleaved pairs. By default they
    are evenly spaced from 0.3 to 0.7, or with `drift` start at random within `bounds`."""
    arms: int | None = Field(None, ge=2, le=MAX_OPTIONS)
    """The number of arms if `reward_probabilities` is omitted; 2 by default."""
    drift: float = Field(0, ge=0, le=1)
    """The SD of each probability's random walk, which takes a step whenever its pair is shown."""
    bounds: ProbabilityBounds = (0.1, 0.9)
    """The limits at which drifting probabilities reflect."""
    complementary: bool = False
    """Whether two arms' probabilities always sum to 1."""
    reverse_every: TrialCount | None = None
    """The number of presentations of a pair between reversals. Two arms swap probabilities; more rotate."""
    reversals: list[TrialCount] = Field([], max_length=1000)
    """The presentations of a pair, counted from 1, after which its probabilities reverse."""
    blocks: int = Field(1, ge=1, le=1000)
    """The number of blocks. Each has new stimuli, and resets the model's state."""
    forgone: bool = False
    """Whether the unchosen arm's outcome is shown."""
    forgone_pairs: list[int] = Field([], max_length=MAX_PAIRS)
    """The pairs, counted from 1, for which the unchosen arm's outcome is shown."""
    forced: Probability = 0
    """The proportion of trials on which the choice of a random arm is forced."""

    @model_validator(mode="after")
    def _validate_settings(self) -> Self:
        if len({np.size(pair) for pair in self.reward_probabilities or []}) > 1:
            raise ValueError("Every pair in `reward_probabilities` needs the same number of arms.")
        start = self._build_start_probabilities()
        pair_count, arm_count = start.shape
        if self.arms not in (None, arm_count):
            raise ValueError(f"`arms` is {self.arms}, but `reward_probabilities` has {arm_count}.")
        if arm_count > 2 and (self.complementary or self.forgone or self.forgone_pairs):
            raise ValueError(
                f"`complementary`, `forgone` and `forgone_pairs` need exactly two arms, not {arm_count}."
            )
        if any(not 1 <= pair <= pair_count for pair in self.forgone_pairs):
            raise ValueError(
                f"`forgone_pairs` counts from 1 to the number of pairs, {pair_count}, "
                f"but is {self.forgone_pairs}."
            )
        if self.trials < self.blocks * pair_count:
            raise ValueError(
                f"`trials` is {self.trials}, but must be at least {self.blocks * pair_count}, "
                "so that every block shows every pair."
            )
        if self.reward_probabilities:
            validate_start_probabilities(start, self.drift, self.bounds, self.complementary)
        return self

    def _build_start_probabilities(self) -> np.ndarray:
        """Return the specified or default reward probabilities, with shape [pairs, arms]."""
        return np.atleast_2d(self.reward_probabilities or np.linspace(0.3, 0.7, self.arms or 2))

    def _count_reversals(self, presentation_indices: np.ndarray) -> np.ndarray:
        """Return the number of reversals that precede each zero-based presentation of a pair."""
        counts = np.searchsorted(sorted(set(self.reversals)), presentation_indices, side="right")
        if self.reverse_every:
            counts += presentation_indices // self.reverse_every
        return counts

    def build_experiment(self) -> Experiment:
        trial_count = self.trials
        pair_probabilities = self._build_start_probabilities()
        pair_count, arm_count = pair_probabilities.shape
        # An option set is one pair in one block. Each has its own random walk.
        set_count = self.blocks * pair_count
        fixed_start = np.tile(pair_probabilities, (self.blocks, 1))
        has_random_start = self.drift > 0 and not self.reward_probabilities

        # These arrays have one row per trial, before the pairs are shuffled. A round shows each pair once.
        block_indices = np.arange(trial_count) * self.blocks // trial_count
        indices_in_block = np.arange(trial_count) - np.searchsorted(block_indices, block_indices)
        presentation_indices, pair_indices = np.divmod(indices_in_block, pair_count)
        set_indices = block_indices * pair_count + pair_indices
        round_keys = block_indices * trial_count + presentation_indices
        shows_forgone = (np.isin(pair_indices + 1, self.forgone_pairs) | self.forgone).astype(int)
        # Each reversal rotates the arms by one.
        arm_indices = (
            np.arange(arm_count) + self._count_reversals(presentation_indices)[:, None]
        ) % arm_count
        # Flat indices, [trials, arms], into walks of shape [steps, option sets, arms].
        walk_indices = (presentation_indices * set_count + set_indices)[:, None] * arm_count + arm_indices
        step_count = int(presentation_indices.max()) + 1

        def sample_design(rng: np.random.Generator, agent_index: int) -> DesignArrays:
            order = sample_order_within_groups(rng, round_keys) if pair_count > 1 else slice(None)
            start = rng.uniform(*self.bounds, fixed_start.shape) if has_random_start else fixed_start
            walks = sample_reward_probabilities(
                rng, start, step_count, self.drift, self.bounds, self.complementary
            )
            probabilities = walks.take(walk_indices[order])
            design = {}
            if self.blocks > 1:
                design["block"] = block_indices + 1
            if pair_count > 1:
                design["pair"] = design["condition"] = pair_indices[order] + 1
            design["correct_action"] = _find_best_arms(probabilities)
            design["payoff"] = sample_bernoulli(rng, probabilities)
            if self.forgone or self.forgone_pairs:
                design["shows_forgone"] = shows_forgone[order]
            if self.forced:
                design["forced"] = sample_flag_column(rng, trial_count, round(self.forced * trial_count))
                forced_choices = rng.integers(1, arm_count + 1, trial_count)
                design["choice"] = np.where(design["forced"], forced_choices, np.nan)
            return design

        reset = ("block",) if self.blocks > 1 else ()
        return Experiment(sample_design, trial_count, levels={"choice": arm_count}, reset=reset)


def _find_best_arms(probabilities: np.ndarray) -> np.ndarray:
    """Return the arm, counted from 1, with the highest of `probabilities` [trials, arms]; NaN for a tie."""
    first_best = probabilities.argmax(axis=1) + 1
    last_best = probabilities.shape[1] - probabilities[:, ::-1].argmax(axis=1)
    return np.where(first_best == last_best, first_best, np.nan)
