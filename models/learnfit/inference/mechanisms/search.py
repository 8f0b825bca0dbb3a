"""A stepwise search for the combination of a model and mechanisms that has the highest group evidence.

A mechanism counts as needed only if that combination has it. A wrong model often gains from a mechanism that
imitates what it lacks, so a gain under any one model is not enough.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from learnfit.core.plan import Steps
from learnfit.inference.mechanisms.variants import ExtensibleModel, Variant, VariantFitter, VariantRequest
from learnfit.modelling.bind import BoundModel
from learnfit.modelling.mechanisms import MECHANISMS

# A mechanism must raise the log evidence by this much, after the penalty for its parameters.
MIN_GAIN = 3.0
# A step is fitted if it would succeed with the score test's prediction wrong by this factor.
ADDITION_TOLERANCE, REMOVAL_TOLERANCE = 1.5, 4.0
# The test uses posterior modes, so it predicts about this gain for each participant where there is none. The
# first screening ignores that much, up to a limit, since in a large sample a real gain of that size matters.
SCREENING_BIAS, MAX_SCREENING_BIAS = 0.07, 15.0
# A fit is repeated if a participant's log evidence is this far below that in a fit with no more mechanisms.
MAX_PARTICIPANT_DEFICIT = 30.0
# The number of stages is not known in advance, so each reports this fraction of the remaining progress.
STAGE_PROGRESS = 0.3


@dataclass(eq=False)
class MechanismSearch:
    """The variants of `bases` that have been fitted, in order."""

    bases: list[ExtensibleModel]
    variants: list[Variant] = field(default_factory=list)
    # The models and mechanisms whose fit has been repeated from a donor.
    repeated: set[tuple[ExtensibleModel, frozenset[str]]] = field(default_factory=set)

    def add_variant(self, variant: Variant) -> None:
        """Record `variant`. If it repeats an earlier fit, the better of the two is kept."""
        if earlier := self.get_variant(variant.base, variant.added):
            self.repeated.add((variant.base, variant.added))
            self.variants[self.variants.index(earlier)] = max(earlier, variant, key=_compute_score)
        else:
            self.variants.append(variant)

    @property
    def best(self) -> Variant:
        return max(self.variants, key=_compute_score)

    @property
    def needed(self) -> tuple[str, ...]:
        """The mechanisms added to the best variant, and those of its own that another model needs."""
        best = self.best
        lacking = {
            name
            for variant in self.variants
            for name in best.base.bound_model.model.mechanisms
            if name in variant.predictions.keys() - variant.added and _predict_net_gain(variant, name) > 0
        }
        return tuple(name for name in MECHANISMS if name in best.added | lacking)

    def get_variant(self, base: ExtensibleModel, mechanisms: Collection[str]) -> Variant | None:
        """Return the fit of `base` with those of `mechanisms` that it can take, if there is one."""
        added = base.parameter_counts.keys() & mechanisms
        return next((item for item in self.variants if item.base is base and item.added == added), None)

    @property
    def final_variants(self) -> list[Variant]:
        """Each model with the needed mechanisms, once the search has ended."""
        return [variant for base in self.bases if (variant := self.get_variant(base, self.needed))]

    def propose_requests(self) -> list[VariantRequest]:
        """Return the fits to run next, or none if the search has ended.

        The best variant is improved first. The other models then receive its mechanisms, and may go on.
        """
        best, needed = self.best, self.needed
        if step := self._propose_addition(best) or self._propose_removal(best):
            return [step]
        leaders = [
            max((variant for variant in self.variants if variant.base is base), key=_compute_score)
            for base in self.bases
        ]
        return (
            [
                VariantRequest(
                    leader.base, frozenset(leader.base.parameter_counts.keys() & needed), (best, leader)
                )
                for leader in leaders
                if not self.get_variant(leader.base, needed)
            ]
            or [step for leader in leaders if (step := self._propose_addition(leader))]
            or self._propose_repeats()
        )

    def _propose_repeats(self) -> list[VariantRequest]:
        """Return a second start for each fit with the needed mechanisms that may have missed a mode.

        A participant who mostly repeats one rating, for example, has a narrow mode that only some fits find.
        """
        requests = []
        for variant in self.variants:
            if (variant.base, variant.added) in self.repeated or not variant.added >= self.best.added > set():
                continue
            deficits = {
                other: np.maximum(other.evidence.log_evidence - variant.evidence.log_evidence, 0)
                for other in self.variants
                if other.added <= variant.added
            }
            donor = max(deficits, key=lambda other: deficits[other].sum())
            if deficits[donor].max() > MAX_PARTICIPANT_DEFICIT:
                requests.append(VariantRequest(variant.base, variant.added, (variant,), donor))
        return requests

    def _propose_addition(self, variant: Variant) -> VariantRequest | None:
        """Return the most promising untried addition to `variant` that could make it the best."""
        best = self.best
        # The score test can miss a large gain, so a simpler model gets every chance against an extended one.
        is_simpler = variant.base.free_count < best.base.free_count
        deficit = 0 if is_simpler and best.added else _compute_score(best) - _compute_score(variant)
        names = [
            name
            for name in variant.predictions
            if ADDITION_TOLERANCE * _predict_net_gain(variant, name) > deficit
            and not self.get_variant(variant.base, variant.added | {name})
        ]
        if not names:
            return None
        name = max(names, key=lambda name: _predict_net_gain(variant, name))
        return VariantRequest(variant.base, variant.added | {name}, (variant,))

    def _propose_removal(self, variant: Variant) -> VariantRequest | None:
        """Return an untried removal of a mechanism that later additions may have made unnecessary."""
        for name in variant.predictions:
            remaining = variant.added - {name}
            is_doubtful = _predict_net_gain(variant, name, 1 / REMOVAL_TOLERANCE) < 0
            if is_doubtful and not self.get_variant(variant.base, remaining):
                return VariantRequest(variant.base, remaining, (variant,))
        return None


def search_mechanisms(
    bound_models: Sequence[BoundModel],
    start_values: Sequence[np.ndarray],
    fitter: VariantFitter,
) -> Steps[MechanismSearch]:
    """Search the mechanisms for `bound_models`, each with `start_values` [participants, parameters].

    If no step is promising, the models' evidence is left at Laplace's approximation, which costs far less.
    """
    search = MechanismSearch(
        [ExtensibleModel(*pair) for pair in zip(bound_models, start_values, strict=True)]
    )
    progress = (1 - (1 - STAGE_PROGRESS) ** stage_number for stage_number in count(1))
    requests = [VariantRequest(base, frozenset()) for base in search.bases]
    search.variants = yield from fitter.fit_variants(requests, next(progress), laplace_only=True)
    # Where the leader needs nothing, the risk is that it imitates a simpler model's mechanism.
    if all(step.base.free_count > search.best.base.free_count for step in search.propose_requests()):
        return search
    requests = [VariantRequest(variant.base, variant.added, (variant,)) for variant in search.variants]
    search.variants = []
    while requests:
        for variant in (yield from fitter.fit_variants(requests, next(progress))):
            search.add_variant(variant)
        requests = search.propose_requests()
    return search


def _compute_score(variant: Variant) -> float:
    return variant.evidence.total_log_evidence - MIN_GAIN * len(variant.added)


def _predict_net_gain(variant: Variant, mechanism: str, factor: float = 1.0) -> float:
    """Return the effect of `mechanism` on the score of `variant`, at `factor` times the predicted gain."""
    gain, fit = variant.predictions[mechanism].gain, variant.evidence.fit
    if fit.is_pruned:
        gain -= min(SCREENING_BIAS * len(fit.values), MAX_SCREENING_BIAS)
    return factor * gain - variant.compute_penalty(mechanism) - MIN_GAIN
