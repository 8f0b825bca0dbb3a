import pytest

from learnfit import catalogue
from learnfit.language.consequence_analysis import Payoff, analyse_consequences


def analyse_text(task_name, consequences):
    task = catalogue.load_task(task_name).model_copy(update={"consequences": consequences})
    return analyse_consequences(task)


@pytest.mark.parametrize(
    "formula",
    [
        "payoff[choice]",
        "( payoff [ choice ] )",
        "1 * payoff[choice]",
        "payoff[choice] * 1.0 + 0",
        "+payoff[choice + 0] ** 1",
        "-(0 - payoff[choice])",
        "(2 * payoff[choice] + 4) / 2 - 2",
        "(3 - 2) * payoff[choice]",
    ],
)
def test_equivalent_payoff_formulas_are_recognised(formula):
    analysis = analyse_text("bandit", f"reward = {formula}")
    assert analysis.consequences == ["reward"]
    assert analysis.payoffs == {"payoff": Payoff("reward", ("choice",))}


@pytest.mark.parametrize(
    "formula",
    [
        "2 * payoff[choice]",
        "payoff[choice] + 1",
        "1 - payoff[choice]",
        "1 / payoff[choice]",
        "0 * payoff[choice]",
        "payoff[choice] / 0",
        "payoff[choice] ** 2",
        "1 ** payoff[choice]",
        "payoff[choice] * forced",
        "payoff[other(choice)]",
        "payoff[1]",
        "abs(payoff[choice])",
    ],
)
def test_transformed_payoff_is_not_recognised(formula):
    analysis = analyse_text("bandit", f"reward = {formula}")
    assert analysis.consequences == ["reward"]
    assert analysis.payoffs == {}


@pytest.mark.parametrize(
    "formula",
    [
        "payoff[other(choice)] if shows_forgone else nan",
        "nan if not shows_forgone else 1 * payoff[3 - choice]",
        "where(shows_forgone == 1, payoff[other(choice)], nan)",
    ],
)
def test_equivalent_forgone_outcome_formulas_are_recognised(formula):
    analysis = analyse_text("bandit", f"forgone_reward = {formula}\nreward = payoff[choice]")
    assert analysis.payoffs == {"payoff": Payoff("reward", ("choice",), "forgone_reward")}
    assert analysis.visibility_flags == {"shows_forgone": "forgone_reward"}


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("other(choice1) if rare else choice1", {"rare": ("state2", "choice1")}),
        ("choice1 if rare == 0 else 3 - choice1", {"rare": ("state2", "choice1")}),
        ("choice1 if rare else other(choice1)", {}),
        ("other(choice1) if rare else choice2", {}),
    ],
)
def test_rare_transition_is_recognised_only_where_it_flips_the_choice(formula, expected):
    assert analyse_text("two_step", f"state2 = {formula}").mismatch_flags == expected


def test_payoff_indices_must_be_in_the_declared_order():
    assert "payoff" in analyse_text("two_step", "reward = payoff[state2, choice2]").payoffs
    assert "payoff" not in analyse_text("two_step", "reward = payoff[choice2, state2]").payoffs
