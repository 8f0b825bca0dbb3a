"""Recognise models that added mechanisms have made the same, as `bandit+trace` and `bandit_trace` are.

Otherwise a model that was built around a mechanism would tie with, or lose by chance to, its own copy. Two
parameterisations of one model have the same maximum likelihood for every participant, unlike other models.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from learnfit.core.plan import BatchOutput, Stage, Steps
from learnfit.inference.mechanisms.variants import Variant
from learnfit.inference.modes import find_modes

SAMPLE_PARTICIPANT_COUNT = 24
START_COUNT = 16
# Most participants' nll must agree within this. Bounds and missed optima separate a minority.
NLL_TOLERANCE = 0.01


def group_equivalent_variants(variants: Sequence[Variant], seed: int) -> Steps[list[list[Variant]]]:
    """Partition `variants` into classes of equivalent models, preserving their order."""
    pairs = [pair for pair in combinations(variants, 2) if _has_same_structure(*pair)]
    candidates = list(dict.fromkeys(variant for pair in pairs for variant in pair))

    def run_batch(index: int) -> BatchOutput:
        bound_model = candidates[index].evidence.bound_model
        likelihood = bound_model.build_likelihood(bound_model.participant_range[:SAMPLE_PARTICIPANT_COUNT])
        return {"nll": find_modes(likelihood, False, START_COUNT, seed).nll}

    outputs = (yield Stage("equivalence", len(candidates), run_batch)) if candidates else []
    nlls = {variant: output["nll"] for variant, output in zip(candidates, outputs, strict=True)}

    def is_equivalent(first: Variant, second: Variant) -> bool:
        if (first, second) not in pairs:
            return False
        differences = np.abs(nlls[first] - nlls[second])
        return bool(np.sum(differences < NLL_TOLERANCE) > np.sum(differences >= NLL_TOLERANCE))

    classes: list[list[Variant]] = []
    for variant in variants:
        if members := next((members for members in classes if is_equivalent(members[0], variant)), None):
            members.append(variant)
        else:
            classes.append([variant])
    return classes


def _has_same_structure(first: Variant, second: Variant) -> bool:
    """Return whether the two have as many parameters, and no rule slot that tells them apart."""
    bound_models = first.evidence.bound_model, second.evidence.bound_model
    bindings = (bound_model.model.rules.get("learn") for bound_model in bound_models)
    updates = {binding.rule.update for binding in bindings if binding}
    return len(updates) < 2 and len({len(bound_model.free_indices) for bound_model in bound_models}) == 1
