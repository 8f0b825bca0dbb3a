import pandas as pd

import learnfit


def test_stay_probability_is_split_by_outcome_and_transition(page):
    summary = page.find_example("stay_by_transition").variables.summary
    rows = summary.query("statistic == 'stay_by_transition'").set_index("level")
    assert len(rows) == 4
    assert set(rows["column"]) == {"choice1"}
    assert set(rows["participants"]) == {40}
    # Agents that plan repeat a choice after a common reward or a rare omission.
    assert rows["mean"]["after rewarded, common"] > rows["mean"]["after rewarded, rare"]
    assert rows["mean"]["after unrewarded, common"] < rows["mean"]["after unrewarded, rare"]


def test_simulate_job_has_the_same_summary_as_summarise(page):
    summary = page.find_example("stay_by_transition").variables.summary
    pd.testing.assert_frame_equal(
        summary, learnfit.simulate("two_step", participants=40)["behaviour_summary"]
    )


def test_stay_counts_the_item_whichever_side_it_is_on(page):
    table = page.find_example("roles:").variables.table
    assert set(table.query("statistic == 'stay'")["value"].dropna()) == {1}


def test_winner_without_a_choice_trace_gets_the_misfit_warning(page):
    example = page.find_example("winner_misfits")
    result = example.variables.result
    (message,) = [warning.message for warning in result.warnings if warning.code == "winner_misfits"]
    assert message.startswith(result.summary["winner"])
    assert message in example.stdout
    assert set(result["predictive_check"]["model"]) == {result.summary["winner"]}


def test_misfits_exceed_the_stated_thresholds(page):
    misfits = page.find_example("winner_misfits").variables.result["predictive_check"].query("misfit")
    assert "stay" in set(misfits["statistic"])
    assert misfits["z"].abs().min() > 3
    assert (misfits["observed"] - misfits["predicted"]).abs().min() >= 0.03
