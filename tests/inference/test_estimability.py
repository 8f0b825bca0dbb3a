"""A parameter on which a participant's likelihood cannot depend has no estimate and is not counted."""

import numpy as np
import pandas as pd
import pytest

import learnfit
from learnfit import InputError
from learnfit.modelling import estimability
from tests.inference.helpers import FAST_OPTIONS, get_warning_codes
from tests.language.helpers import OBSERVE, UPDATE, bind_to_frame, make_definition

RATE = {"bounds": [0, 1]}
PARAMETERS = {"alpha": RATE, "beta": {"bounds": [0, 20]}, "extra": RATE}
VALUES = {"Q": {"shape": ["pair", "choice"], "start": 0.5}}
FORGONE_UPDATE = "Q[pair, other(choice)] += extra * (forgone_reward - Q[pair, other(choice)])"
FORGONE_MODEL = make_definition(
    f"{OBSERVE}\n{UPDATE}\nif not missing(forgone_reward):\n    {FORGONE_UPDATE}", parameters=PARAMETERS
)
UNINFORMED = ["1", "2", "3", "4", "5", "6"]


@pytest.fixture(scope="module")
def trials(bandit):
    """The shared bandit trials, with forgone outcomes for all participants but `UNINFORMED`."""
    frame = bandit["trials"][["participant", "trial", "choice", "reward"]]
    forgone_rewards = np.random.default_rng(0).integers(0, 2, len(frame))
    return frame.assign(
        forgone_reward=np.where(frame["participant"].isin(UNINFORMED), np.nan, forgone_rewards)
    )


def get_estimated_participants(result, name):
    table = result["parameters"]
    return sorted(table["participant"][table["parameter"] == name], key=int)


def find_effects_by_perturbation(bound_model, scored=None):
    """Return whether changing each parameter changes each participant's log-likelihood, at random values."""
    rng = np.random.default_rng(0)
    low, high = bound_model.parameter_bounds.T
    shape = (len(bound_model.participant_range), 16, len(low))
    values, other_values = low + np.minimum(high - low, 2) * rng.random((2, *shape)) + np.maximum(-1 - low, 0)
    for index, parameter in enumerate(bound_model.parameters):
        if parameter.fixed is not None:
            values[..., index] = other_values[..., index] = parameter.fixed
    likelihood = bound_model.build_likelihood(scored=scored)
    baseline = likelihood.compute_value(values)
    changes = [
        likelihood.compute_value(np.where(is_changed, other_values, values)) - baseline
        for is_changed in np.eye(len(low), dtype=bool)
    ]
    return (np.abs(changes) > 1e-11).any(axis=2).T


@pytest.mark.parametrize("method", ["ml", "map"])
def test_participants_without_forgone_outcomes_get_the_fit_of_the_model_without_that_rate(trials, method):
    simpler = make_definition(name="simpler", parameters={"alpha": RATE, "beta": PARAMETERS["beta"]})
    result = learnfit.fit(trials, [FORGONE_MODEL, simpler], method=method)
    assert get_estimated_participants(result, "extra") == ["7", "8", "9", "10", "11", "12"]
    fits = result["fits"].set_index(["model", "participant"])
    assert fits.loc["model", "n_parameters"].tolist() == [2] * 6 + [3] * 6
    for column in ("aic", "bic"):
        np.testing.assert_allclose(
            fits.loc["model", column][UNINFORMED], fits.loc["simpler", column][UNINFORMED], atol=0.01
        )
    (warning,) = [warning for warning in result.warnings if warning.code == "parameter_not_estimable"]
    assert warning.message.startswith(
        "In model, for 6 of 12 participants ('1', '2', '3', '4', '5', '6'), "
        "no scored response depends on extra."
    )


@pytest.mark.parametrize(
    "options",
    [{"method": "hierarchical"}, {"method": "mcmc", "mcmc": {"chains": 2, "draws": 100, "warmup": 100}}],
    ids=["hierarchical", "mcmc"],
)
def test_a_group_method_gives_no_estimate_either(trials, options):
    result = learnfit.fit(trials, FORGONE_MODEL, check=False, **options)
    assert get_estimated_participants(result, "extra") == ["7", "8", "9", "10", "11", "12"]
    assert result["fits"]["n_parameters"].tolist() == [2] * 6 + [3] * 6
    assert "parameter_not_estimable" in get_warning_codes(result)


def test_a_fit_without_some_estimates_can_be_scored_and_cross_validated(trials):
    result = learnfit.fit(trials, FORGONE_MODEL, cross_validation={"folds": 2}, latents=True, **FAST_OPTIONS)
    assert result["fits"]["held_out_nll"].notna().all()
    rescored = learnfit.fit(trials, FORGONE_MODEL, at=result, check=False)
    np.testing.assert_allclose(rescored["fits"]["bic"], result["fits"]["bic"])


def test_cross_validation_leaves_out_participants_whose_training_trials_do_not_inform_a_parameter(trials):
    def hide_early_outcomes(is_selected):
        return trials.assign(
            forgone_reward=trials["forgone_reward"].mask(is_selected & (trials["trial"] <= 60))
        )

    options = {"cross_validation": {"test": "trial > 60"}, **FAST_OPTIONS}
    fits = learnfit.fit(hide_early_outcomes(trials["participant"] == "7"), FORGONE_MODEL, **options)["fits"]
    assert fits["participant"][fits["held_out_nll"].isna()].tolist() == ["7"]
    late_only = hide_early_outcomes(True)[~trials["participant"].isin(UNINFORMED)]
    with pytest.raises(InputError, match="cannot be learned"):
        learnfit.fit(late_only, FORGONE_MODEL, **options)


def test_a_parameter_that_affects_nobody_is_not_charged_for(trials):
    model = {"model": "bandit_trace", "parameters": {"phi": {"fixed": 0}}}
    result = learnfit.fit(trials, ["bandit", model], method="ml", **FAST_OPTIONS)
    assert result["comparison"]["bic"][0] == pytest.approx(result["comparison"]["bic"][1], abs=0.01)
    assert get_estimated_participants(result, "tau") == []
    codes = get_warning_codes(result)
    assert "parameter_without_effect" in codes
    assert "parameter_not_estimable" not in codes


def test_a_weight_that_is_estimated_at_0_leaves_its_rate_estimable(trials):
    model = {"model": "bandit_trace", "parameters": {"phi": {"bounds": [0, 20]}}}
    result = learnfit.fit(trials, model, method="ml", **FAST_OPTIONS)
    assert (result["parameters"].query("parameter == 'phi'")["estimate"] == 0).any()
    assert (result["fits"]["n_parameters"] == 4).all()


def make_sparse_trials():
    """Return 60 participants with 2 blocks of 16 trials, in which each kind of event is rare."""
    rng = np.random.default_rng(1)
    row_count = 60 * 32

    def sample_flags(probability):
        return (rng.random(row_count) < probability).astype(int)

    return pd.DataFrame(
        {
            "participant": np.arange(row_count) // 32,
            "block": np.arange(row_count) // 16 % 2,
            "pair": rng.integers(1, 5, row_count),
            "choice": np.where(sample_flags(0.05), np.nan, 1 + sample_flags(0.5)),
            "forced": sample_flags(0.4),
            "reward": rng.uniform(0.6, 1, row_count),
            "forgone_reward": np.where(sample_flags(0.04), rng.uniform(0, 0.4, row_count), np.nan),
            "cue": sample_flags(0.04),
        }
    )


SPARSE_CASES = {
    "branch": f"{OBSERVE}\n{UPDATE}\nif not missing(forgone_reward):\n    {FORGONE_UPDATE}",
    "missing column": f"{OBSERVE}\n{UPDATE}\n{FORGONE_UPDATE}",
    "zero column": f"observe(choice, softmax(beta * Q[pair] + [extra * cue, 0]))\n{UPDATE}",
    "nested product": f"{OBSERVE}\n{UPDATE.replace('alpha', '(alpha + extra * (cue * alpha))')}",
    "exponent": f"{OBSERVE}\nQ[pair, choice] += alpha * (reward * (1 + cue) ** extra - Q[pair, choice])",
    "state at 0": (
        f"observe(choice, softmax(beta * Q[pair] + extra * C[pair]))\n{UPDATE}\nC[pair, choice] += cue"
    ),
    "chain of states": (
        f"observe(choice, softmax(beta * Q[pair] + C[pair]))\n{UPDATE}\n"
        "C[pair] += D[pair]\nD[pair, choice] += extra * cue"
    ),
    "store before the response": (
        f"C[pair, 1] += extra * cue\nobserve(choice, softmax(beta * Q[pair] + C[pair]))\n{UPDATE}"
    ),
    "initial value": f"observe(choice, softmax(beta * Q[pair] + [cue * E, 0]))\n{UPDATE}",
}


@pytest.mark.parametrize("case", SPARSE_CASES)
def test_the_analysis_agrees_with_perturbing_each_parameter(case, monkeypatch):
    table = {"shape": ["pair", "choice"], "start": 0}
    model = make_definition(
        SPARSE_CASES[case],
        parameters=PARAMETERS,
        state=VALUES | {"C": table, "D": table, "E": {"start": "extra"}},
        columns={"cue": {"kind": "number"}},
    )
    bound_model = bind_to_frame(make_sparse_trials(), model, reset=["block"])
    expected = find_effects_by_perturbation(bound_model)
    assert 5 < expected[:, 2].sum() < 55
    np.testing.assert_array_equal(bound_model.estimable, expected)

    monkeypatch.setattr(estimability, "MAX_CHUNK_ELEMENTS", 50_000)
    scored = np.arange(len(bound_model.trials.reset)) % 32 >= 20
    has_effect, expected = (
        bound_model.find_dependence(scored).has_effect,
        find_effects_by_perturbation(bound_model, scored),
    )
    np.testing.assert_array_equal(has_effect[:, 2], expected[:, 2])
    assert (has_effect >= expected).all()


def test_a_rule_slot_that_is_never_reached_is_not_estimable(trials):
    update = "Q[pair, other(choice)] += second(Q[pair, other(choice)], forgone_reward)"
    model = make_definition(
        f"{OBSERVE}\nQ[pair, choice] += learn(Q[pair, choice], reward)\n{update}",
        parameters={"beta": PARAMETERS["beta"]},
        rules={"second": {"prefix": "forgone_", "default": "rw_asym"}},
    )
    bound_model = bind_to_frame(trials, model)
    assert bound_model.estimable.sum(axis=1).tolist() == [2] * 6 + [4] * 6


@pytest.mark.parametrize("limit", ["MAX_PASSES", "MAX_CHUNK_ELEMENTS"])
def test_an_analysis_beyond_its_limits_keeps_every_parameter(trials, monkeypatch, limit):
    monkeypatch.setattr(estimability, limit, 1)
    assert bind_to_frame(trials, FORGONE_MODEL).estimable.all()
