import numpy as np


def test_default_fit_is_map_with_evidence_and_a_check_of_the_winner(page):
    result = page.find_example("learnfit.simulate").variables.result
    assert result.summary["method"] == "map"
    assert result.summary["winner"] == "bandit:rw"
    assert set(result["parameters"]["interval"]) == {"posterior"}
    assert set(result["predictive_check"]["model"]) == {"bandit:rw"}
    assert "latents" not in result.tables


def test_fits_has_a_row_for_each_participant_and_model_with_criteria_free_of_the_prior(page):
    fits = page.find_example("learnfit.simulate").variables.result["fits"]
    assert len(fits) == 20 * 2
    np.testing.assert_allclose(fits["aic"], 2 * fits["nll"] + 2 * fits["n_parameters"])
    np.testing.assert_allclose(
        fits["bic"], 2 * fits["nll"] + np.log(fits["n_observations"]) * fits["n_parameters"]
    )
    assert fits["starts"].min() >= 16


def test_group_table_has_the_listed_terms(page):
    result = page.find_example("hierarchical").variables.result
    terms = result["group"].groupby("parameter")["term"].agg(set).to_dict()
    assert terms == {
        "alpha": {"mean", "median", "sd", "age", "diagnosis: 1 vs 0"},
        "beta[1]": {"mean", "median", "sd", "age"},
        "beta[2]": {"mean", "median", "sd", "age"},
        "beta": {"half: 2 vs 1", "correlation: 2 vs 1"},
    }
    assert "ibic" in result["comparison"]


def test_intervals_of_effects_that_were_not_simulated_include_0(page):
    group = page.find_example("hierarchical").variables.result["group"]
    effects = group[group["term"].isin(["age", "diagnosis: 1 vs 0", "half: 2 vs 1"])]
    assert effects["lower"].max() < 0 < effects["upper"].min()
