"""Probabilistic reversal learning."""

from typing import ClassVar, Literal

from learnfit.catalogue.experiment import Experiment
from learnfit.catalogue.tasks.bandit import Bandit
from learnfit.catalogue.tasks.base import Probability, TaskSettings, TrialCount


class Reversal(TaskSettings):
    """Two options whose reward probabilities swap at a fixed interval."""

    parent_task: ClassVar[str] = "bandit"

    name: Literal["reversal"] = "reversal"
    trials: TrialCount = 200
    reward_probabilities: tuple[Probability, Probability] = (0.8, 0.2)
    """Each option's reward probability until the first reversal."""
    reverse_every: TrialCount = 25
    """The number of trials between reversals, which do not depend on the agent's choices."""

    def build_experiment(self) -> Experiment:
        return Bandit.model_validate(self.model_dump(exclude={"name"})).build_experiment()
