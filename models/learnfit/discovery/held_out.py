"""Cross-validation over participants: each is scored under a group distribution fitted to other folds."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from learnfit.core.plan import BatchOutput, Stage, Steps
from learnfit.core.random_streams import create_random_stream
from learnfit.discovery.base_model import BoundTemplate
from learnfit.discovery.reference_rules import REFERENCE_COEFFICIENTS, build_comparable_rule
from learnfit.discovery.scoring import FittedRule, build_start_values
from learnfit.inference.held_out_evidence import compute_held_out_evidence
from learnfit.inference.laplace_group_fit import fit_group

# Returns the rule to score, given the indices of the participants in the training folds.
type RuleSelector = Callable[[np.ndarray], FittedRule]


def compute_held_out_table(
    bound_template: BoundTemplate,
    delta_rule: FittedRule,
    select_rule: RuleSelector,
    fold_count: int,
    seed: int,
) -> Steps[pd.DataFrame]:
    """Return the table `held_out`, which compares the discovered rule with the reference rules.

    The reference rules have the mechanisms of `delta_rule`, and the group distributions of a discovered rule.
    A reference rule is omitted if the base model has a parameter or state named like one of its parameters.
    """
    participant_count = len(delta_rule.bound_model.participant_range)
    fold_indices = create_random_stream(seed, "folds").permutation(participant_count) % fold_count
    reference_names = [
        name
        for name in REFERENCE_COEFFICIENTS
        if bound_template.template.reserved_names.isdisjoint(build_comparable_rule(name).parameters)
    ]

    def run_batch(index: int) -> BatchOutput:
        if index == 0:
            return {"nll": _compute_held_out_nll(select_rule, fold_indices, seed)}
        reference = _fit_reference_rule(bound_template, reference_names[index - 1], delta_rule)
        return {"nll": _compute_held_out_nll(lambda _: reference, fold_indices, seed)}

    outputs = yield Stage("held out", 1 + len(reference_names), run_batch)
    nll = np.array([output["nll"] for output in outputs])
    differences = nll - nll[0]
    table = pd.DataFrame(
        {
            "rule": ["discovered", *reference_names],
            "held_out_nll": nll.sum(axis=1),
            "difference": differences.sum(axis=1),
            "se": differences.std(axis=1, ddof=1) * np.sqrt(participant_count),
        }
    )
    return table.sort_values("held_out_nll", kind="stable", ignore_index=True)


def _fit_reference_rule(bound_template: BoundTemplate, rule_name: str, delta_rule: FittedRule) -> FittedRule:
    """Fit the rule `rule_name` to all participants, with each coefficient starting at their learning rate."""
    bound_model = bound_template.bind_rule(build_comparable_rule(rule_name), delta_rule.mechanisms)
    start_values = build_start_values(bound_model, delta_rule)
    for name in REFERENCE_COEFFICIENTS[rule_name]:
        start_values[:, bound_model.parameter_names.index(name)] = delta_rule.estimates["alpha"]
    return FittedRule(bound_model, fit_group(bound_model, start_values), delta_rule.mechanisms)


def _compute_held_out_nll(select_rule: RuleSelector, fold_indices: np.ndarray, seed: int) -> np.ndarray:
    """Return each participant's negative log evidence. `fold_indices` holds each participant's fold."""
    log_evidence = np.empty(len(fold_indices))
    for fold_index in np.unique(fold_indices):
        is_held_out = fold_indices == fold_index
        rule = select_rule(np.flatnonzero(~is_held_out))
        log_evidence[is_held_out] = compute_held_out_evidence(rule.bound_model, rule.fit, is_held_out, seed)
    return -log_evidence
