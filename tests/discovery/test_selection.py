"""When a found equation is a catalogue rule, and when another equation replaces the leader."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from learnfit.discovery.discovered_equation import DiscoveredEquation
from learnfit.discovery.equation_forms import build_equation, build_form
from learnfit.discovery.reference_rules import find_matching_rule
from learnfit.discovery.scoring import ScoredEquation
from tests.discovery.test_terms import build_search_from_terms

R_DECAY, Q_DECAY = "r*exp(-t/decay)", "Q*exp(-t/decay)"


@pytest.mark.parametrize(
    ("coefficients", "margin", "should_tie", "was_tie_tested", "expected"),
    [
        ({"Q": -0.3, "r": 0.3}, 0.01, True, True, "rw"),
        ({"Q": -1.4, "r": 1.4}, 0.01, True, True, None),
        ({"Q": -0.4, "r": 0.15}, 0.01, False, False, None),
        # Without a test of the tie, the intervals decide.
        ({"Q": -0.33, "r": 0.3}, 0.02, False, False, "rw"),
        ({"Q": -0.33, "r": 0.3}, 0.002, False, False, None),
        ({"Q": -0.3, "r": 0.3}, 0.01, False, True, None),
        # alpha_pos is 0.5 and alpha_neg is 0.2.
        ({"Q": -0.2, "r": 0.5, "r*Q": -0.3}, 0.01, True, True, "rw_asym"),
        ({"Q": -0.2, "r": 0.5, "r*Q": -0.6}, 0.01, False, False, None),
        ({"r": 0.2, "Q**2": -0.4}, 0.01, False, True, "qqw"),
        ({"r": 0.2, "Q**2": 0.4}, 0.01, False, True, None),
        # The rate of rw_decay starts at 1.
        ({R_DECAY: 0.99, Q_DECAY: -0.99}, 0.01, True, True, "rw_decay"),
        ({R_DECAY: 0.5, Q_DECAY: -0.5}, 0.01, True, True, None),
    ],
)
def test_equation_matches_a_rule_only_within_its_ties_and_bounds(
    coefficients, margin, should_tie, was_tie_tested, expected
):
    library = build_search_from_terms(None).library
    indices = [index for index, term in enumerate(library.terms) if term.text in coefficients]
    equation = build_equation(library, build_form(library, indices, should_tie))
    values = np.array([coefficients[library.terms[index].text] for index in indices])
    terms_table = pd.DataFrame({"coefficient": values, "lower": values - margin, "upper": values + margin})

    assert (
        find_matching_rule(library, DiscoveredEquation(equation, {}, {}), terms_table, was_tie_tested)
        == expected
    )


def create_candidate(parameter_count, log_evidence, laplace_error=0):
    rule = SimpleNamespace(parameters=range(parameter_count), update=object())
    bound_model = SimpleNamespace(model=SimpleNamespace(rules={"learn": SimpleNamespace(rule=rule)}))
    fit = SimpleNamespace(
        log_evidence=np.array(log_evidence), laplace_log_evidence=sum(log_evidence) - laplace_error / 2
    )
    return ScoredEquation(bound_model, fit, (), None, penalty=10 * parameter_count)


@pytest.mark.parametrize(
    ("parameter_count", "log_evidence", "laplace_error", "expected"),
    [
        # The lead of 30 comes from one participant, so its standard error is 40.
        (2, [20, 0, 0, 0], 500, False),
        (2, [20, 0, 0, 0], 10, True),
        (2, [5, 5, 5, 5], 500, True),
        (2, [1, 1, 1, 1], 0, False),
        (1, [1, 0, 0, 0], 500, False),
        (0, [-4, 0, 0, 0], 500, True),
    ],
)
def test_rival_needs_a_consistent_lead_only_if_the_scores_are_rough(
    parameter_count, log_evidence, laplace_error, expected
):
    incumbent = create_candidate(1, [0, 0, 0, 0], laplace_error)

    assert create_candidate(parameter_count, log_evidence).is_better_than(incumbent) == expected
