import pytest


def test_agents_of_each_model_are_fitted_with_all_models(page):
    result = page.find_example("parameter_recovery").variables.result
    assert result.summary["fits"] == 50 * 2 * 2
    totals = result["confusion"].groupby(["generated_by", "criterion"])["share"].sum()
    assert set(totals.index.unique("criterion")) == {"aic", "bic", "log_evidence"}
    assert totals.tolist() == pytest.approx([1] * 6)


def test_parameters_are_recovered_with_an_interval_for_every_estimate(page):
    recovery = page.find_example("parameter_recovery").variables.result["parameter_recovery"]
    true_model_rows = recovery.query("generated_by == model")
    assert len(true_model_rows) == 5
    assert true_model_rows["pearson_r"].min() > 0.6
    assert set(recovery["with_interval"]) == {1}


def test_wrong_model_has_rows_for_parameters_of_the_same_name(page):
    recovery = page.find_example("parameter_recovery").variables.result["parameter_recovery"]
    assert recovery.query("generated_by != model")["parameter"].tolist() == ["beta", "beta"]


def test_from_fit_has_one_agent_per_participant_and_repeat_with_that_participants_estimates(page):
    variables = page.find_example("from_fit").variables
    estimates = variables.fitted["parameters"].query("model == 'bandit:rw' and parameter == 'alpha'")
    generated = variables.result["generated"].query("generated_by == 'bandit:rw' and parameter == 'alpha'")
    assert len(generated) == 20 * 3
    assert sorted(generated["value"]) == pytest.approx(sorted(estimates["estimate"].tolist() * 3))


def test_sweep_has_20_groups_for_each_design_and_model(page):
    power = page.find_example("sweep").variables.result["power"].query("criterion == 'log_evidence'")
    assert power["total_trials"].tolist() == [25 * 30, 25 * 30, 25 * 200, 25 * 200]
    assert set(power["n"]) == {20}


def test_smallest_design_is_the_first_in_which_every_model_reaches_the_target_power(page):
    result = page.find_example("sweep").variables.result
    lowest_power = result["power"].query("criterion == 'log_evidence'").groupby("trials")["power"].min()
    assert lowest_power[30] < 0.8 <= lowest_power[200]
    assert [entry["design"] for entry in result.summary["smallest_designs"]] == [{"trials": 200}]


def test_estimate_gives_fits_trials_and_cpu_seconds(page):
    cost = page.find_example("learnfit.estimate").variables.cost
    agent_count = 2 * 100 * 100
    assert cost.fits == 2 * agent_count
    assert cost.trials == 200 * agent_count
    assert cost.cpu_seconds > 0
