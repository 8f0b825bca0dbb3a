import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

from learnfit.comparison.criteria import ModelScores
from learnfit.comparison.decision import decide_comparison, format_probability
from learnfit.comparison.families import build_families_table, decide_between_families
from learnfit.comparison.tables import build_comparison_table, compare_groups
from learnfit.inference.methods.base import RankingRule

SUMMED_RULES = [RankingRule.SUMMED_EVIDENCE, RankingRule.LEAVE_ONE_OUT]


def decide_on_differences(differences, rule):
    return decide_comparison(np.column_stack([differences, np.zeros(len(differences))]), rule)


def make_scores(log_evidence, rule):
    participant_count, model_count = log_evidence.shape
    return ModelScores(
        list("abcdef"[:model_count]), np.ones(participant_count, bool), {"log_evidence": log_evidence}, rule
    )


@pytest.mark.parametrize("rule", SUMMED_RULES)
@pytest.mark.parametrize("differences", [[10.5, -1.4, 0.2], [5.0, -3.0] * 8, [9, 4, -1, 6, 2, 0.5, 7]])
def test_summed_difference_is_judged_by_a_paired_t_test(rule, differences):
    p_value = stats.ttest_1samp(differences, 0, alternative="greater").pvalue
    assert decide_on_differences(differences, rule).probabilities == pytest.approx([1 - p_value, p_value])


@pytest.mark.parametrize("rule", SUMMED_RULES)
def test_neither_one_outlier_nor_a_negligible_constant_lead_is_decisive(rule):
    assert not decide_on_differences([500] + [0] * 29, rule).is_decisive
    assert not decide_on_differences([0.01] * 100, rule).is_decisive
    assert decide_on_differences([0.1] * 100, rule).is_decisive


@pytest.mark.parametrize("rule", RankingRule)
def test_three_participants_are_never_decisive_and_five_can_be(rule):
    decisions = [decide_on_differences([1000.0] * count, rule) for count in (1, 2, 3, 5)]
    assert [decision.is_decisive for decision in decisions] == [False, False, False, True]
    assert {decision.winner_index for decision in decisions} == {0}


@pytest.mark.parametrize("rule", RankingRule)
def test_probabilities_sum_to_one_and_the_winner_has_the_highest(rule):
    rng = np.random.default_rng(0)
    for _ in range(50):
        participant_count, model_count = rng.integers(1, 30), rng.integers(1, 7)
        log_evidence = rng.normal(0, rng.lognormal(size=model_count), (participant_count, model_count))
        decision, order = decide_comparison(log_evidence, rule), rng.permutation(model_count)
        assert decision.probabilities.sum() == pytest.approx(1)
        assert decision.winner_probability == pytest.approx(decision.probabilities.max())
        shifted_evidence = log_evidence[:, order] + rng.normal(0, 100, (participant_count, 1))
        actual = decide_comparison(shifted_evidence, rule).probabilities
        assert actual == pytest.approx(decision.probabilities[order])


@pytest.mark.parametrize("rule", RankingRule)
def test_identical_models_share_the_probability(rule):
    assert decide_comparison(np.full((20, 4), -7.0), rule).probabilities == pytest.approx([0.25] * 4)


@pytest.mark.parametrize("rule", RankingRule)
def test_no_participants_give_no_probability(rule):
    decision = decide_comparison(np.empty((0, 2)), rule)
    assert np.isnan(decision.probabilities).all() and not decision.is_decisive


@pytest.mark.parametrize("rule", RankingRule)
def test_tables_of_models_families_and_groups_give_the_same_probabilities(rule):
    log_evidence = np.random.default_rng(1).normal([0, 0.8], 2, (12, 2))
    scores = make_scores(log_evidence, rule)
    expected = decide_comparison(log_evidence, rule).probabilities
    doubled_scores = make_scores(np.vstack([log_evidence, log_evidence]), rule)
    tables = [
        build_comparison_table(scores, [{}, {}]),
        build_families_table(scores, {"first": ["a"], "second": ["b"]}),
        compare_groups(doubled_scores, np.repeat(["x", "y"], 12))[0].query("group == 'y'"),
    ]
    for table in tables:
        assert table["p_best"].tolist() == pytest.approx(expected)


def test_under_a_summed_rule_all_participants_follow_the_same_member_of_a_family():
    # Each of the first two models fits half of the participants, and the third fits all moderately.
    log_evidence = np.array([[0.0, -20, -4], [-20, 0, -4]] * 10)
    for rule in RankingRule:
        decision = decide_between_families(make_scores(log_evidence, rule), [[0, 1], [2]])
        assert decision.is_decisive
        assert decision.winner_index == (0 if rule is RankingRule.RANDOM_EFFECTS else 1)


def test_summed_family_evidence_is_the_mean_of_its_members_evidence():
    log_evidence = np.tile([0.3, 0.2, 0.0, 0.0], (10, 1))
    scores = make_scores(log_evidence, RankingRule.SUMMED_EVIDENCE)
    lead = logsumexp([3, 2, 0]) - np.log(3)
    actual = decide_between_families(scores, [[0, 1, 2], [3]]).probabilities[0]
    assert actual == pytest.approx(stats.t.cdf(lead / 2, 9))


def test_an_indecisive_probability_is_not_rounded_up_to_the_threshold():
    assert [format_probability(value) for value in (0.534, 0.899, 0.9)] == ["0.53", "0.89", "0.90"]
