import pandas as pd
import yaml

import learnfit
from tests.docs.pages import extract_code_blocks


def test_trials_are_ready_to_fit_with_options_counted_from_1(page):
    example = page.find_example("learnfit.fit")
    trials = example.variables.result["trials"]
    assert len(trials) == 100 * 200
    assert set(trials["choice"]) == {1, 2}
    assert set(trials["correct_action"]) == {2}
    assert "bandit:rw" in example.stdout


def test_a_number_applies_to_everyone_and_a_distribution_is_drawn_for_each_participant(page):
    parameters = page.find_example("learnfit.fit").variables.result["parameters"]
    values = parameters.pivot(index="participant", columns="parameter", values="value")
    assert set(values["alpha"]) == {0.3}
    assert values["beta"].nunique() == 100
    assert values["beta"].between(1, 10).all()


def test_spec_is_the_same_job_as_the_python_example(page):
    (source,) = extract_code_blocks(page.path, "yaml")
    expected_trials = page.find_example("learnfit.fit").variables.result["trials"]
    pd.testing.assert_frame_equal(learnfit.run(yaml.safe_load(source))["trials"], expected_trials)


def test_median_collection_times_rise_in_the_order_in_which_conditions_are_named(page):
    trials = page.find_example("modulated_by").variables.result["trials"]
    assert trials["collection_time"].notna().all()
    medians = trials.groupby("condition")["collection_time"].median()
    assert medians.sort_values().index.tolist() == ["Points", "Goals", "Easy", "Hard"]


def test_modulation_makes_accuracy_differ_between_conditions(page):
    tests = page.find_example("modulated_by").variables.result["condition_tests"]
    versus_others = tests.query("versus == 'all others'").set_index("condition")
    assert versus_others["difference"]["Hard"] < 0 < versus_others["difference"]["Points"]
    assert versus_others.loc[["Hard", "Points"], "p"].max() < 0.001


def test_design_table_has_one_row_per_trial_and_passes_on_its_other_columns(page):
    example = page.find_example("payoff_probability_1")
    trials = learnfit.simulate("bandit", design=example.variables.design, participants=20)["trials"]
    assert example.stdout == f"{trials.head()}\n"
    assert trials["condition"].tolist() == example.variables.design["condition"].tolist() * 20
    reward_rates = trials.query("choice == 1").groupby("condition")["reward"].mean()
    assert reward_rates.round(1).to_dict() == {"before": 0.8, "after": 0.2}
