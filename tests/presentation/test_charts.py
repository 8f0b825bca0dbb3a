import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import learnfit
from learnfit import InputError
from learnfit.core.result import Tables
from learnfit.presentation.charts.render import render_svg
from learnfit.presentation.report.overview import build_overview
from tests.presentation.helpers import FORMULA, SCRIPT, extract_svg_text

QUICK_FIT = {"evidence": False, "starts": 4}


def get_chart_rows(result, name, field, **selection):
    """The rows of a chart's data that have the field `field`."""
    datasets = result.chart(name, **selection).to_dict()["datasets"].values()
    return pd.DataFrame([row for rows in datasets for row in rows if field in row])


def render_chart_text(result, name, **selection):
    chart = result.chart(name, **selection)
    chart.to_dict(validate=True)
    return extract_svg_text(render_svg(chart))


@pytest.fixture(scope="module")
def recovered():
    sweep = {"trials": [20, 60], "participants": [4, 6]}
    return learnfit.recover(["bandit:rw", "bandit:qqw"], sweep=sweep, repeats=3, fit=QUICK_FIT)


def test_listing_charts_loads_no_drawing_library():
    code = (
        "import sys, learnfit; names = learnfit.simulate('bandit', participants=2).charts;"
        "assert 'learning_curve' in names and not {'altair', 'vl_convert'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("evidence", [True, False])
def test_comparison_shows_frequencies_and_differences_with_intervals(simulated, fitted, evidence):
    result = fitted if evidence else learnfit.fit(simulated, ["bandit:qqw", "bandit:rw"], **QUICK_FIT)
    best, other = get_chart_rows(result, "comparison", "pxp").to_dict("records")
    assert best["model"] == result.summary["winner"]
    # A Dirichlet prior of 1, and each participant's share of a vote.
    votes = 1 + result["fits"].groupby("model")["probability"].sum()
    share = stats.beta(votes[best["model"]], votes[other["model"]])
    assert [best["least"], best["frequency"], best["most"]] == pytest.approx(
        [share.ppf(0.025), share.mean(), share.ppf(0.975)]
    )
    fits = result["fits"].assign(score=lambda fits: fits["log_evidence"] if evidence else -fits["bic"])
    score = fits.pivot(index="participant", columns="model", values="score")
    differences = score[best["model"]] - score[other["model"]]
    low, high = stats.ttest_1samp(differences, 0).confidence_interval()
    assert [other["lower"], other["mean"], other["upper"]] == pytest.approx([low, differences.mean(), high])


def test_each_participants_bar_is_their_probabilities(fitted):
    bars = get_chart_rows(fitted, "best_models", "top").set_index(["participant", "model"])
    expected = fitted["fits"].set_index(["participant", "model"])["probability"]
    assert (bars["top"] - bars["bottom"]).to_dict() == pytest.approx(expected.to_dict(), abs=2e-4)


def test_stay_probabilities_are_those_of_the_trials(simulated, fitted):
    trials = simulated["trials"]
    before = trials.groupby("participant")[["choice", "reward"]].shift()
    stayed = (
        (trials["choice"] == before["choice"])[before["reward"] == 1].groupby(trials["participant"]).mean()
    )
    low, high = stats.ttest_1samp(stayed, 0).confidence_interval()
    bars = (
        get_chart_rows(fitted, "stay_probabilities", "mean").query("level == 'rewarded'").set_index("series")
    )
    assert list(bars.loc["participants", ["lower", "mean", "upper"]]) == pytest.approx(
        [low, stayed.mean(), min(high, 1)], abs=1e-4
    )
    check = fitted["predictive_check"].query("statistic == 'stay' and level == 'after rewarded'")
    assert bars.loc[fitted.summary["winner"], "mean"] == pytest.approx(check["predicted"].item(), abs=1e-4)


def test_trace_shows_the_chosen_participants_choices(simulated, fitted):
    trials = simulated["trials"].query("participant == '7'")
    dots = get_chart_rows(fitted, "trace", "paid", participant=7, model="bandit:qqw")
    assert list(dots["level"] > 0.5) == list(trials["choice"] == 1)
    assert list(dots["paid"]) == list(trials["reward"] == 1)
    assert "Participant 7 and bandit:qqw" in render_chart_text(
        fitted, "trace", participant=7, model="bandit:qqw"
    )


def test_unknown_chart_model_or_participant_is_refused(simulated, fitted):
    with pytest.raises(InputError, match="latents: true"):
        simulated.chart("trace")
    with pytest.raises(InputError, match="Did you mean 'comparison'"):
        fitted.chart("comparisons")
    with pytest.raises(InputError, match="no participant '99'"):
        fitted.chart("trace", participant=99)
    with pytest.raises(InputError, match="Did you mean 'bandit:rw'"):
        fitted.chart("parameters", model="bandit:r")


def test_recovery_charts_show_the_largest_design(recovered):
    assert recovered.charts == ["power", "confusion", "recovery", "recovery_curve"]
    largest = "trials == 60 and participants == 6"
    truth = recovered["recovered"].query(f"{largest} and generated_by == model == 'bandit:rw'")
    dots = get_chart_rows(recovered, "recovery", "true", model="bandit:rw").query("true != estimate")
    assert sorted(dots["true"]) == pytest.approx(sorted(truth["true"]), rel=1e-3)
    shares = recovered["confusion"].query(f"{largest} and criterion == 'bic'")["share"]
    assert list(get_chart_rows(recovered, "confusion", "share")["share"][:4]) == list(shares)
    power = recovered["power"].query("criterion == 'bic'")["power"]
    assert list(get_chart_rows(recovered, "power", "score")["score"]) == pytest.approx(list(power), abs=1e-4)
    assert {"Power", "trials", "participants = 4", "participants = 6"} <= set(
        render_chart_text(recovered, "power")
    )
    assert {"alpha", "beta"} <= set(render_chart_text(recovered, "recovery_curve"))


def test_discovery_charts_show_the_delta_rule_and_the_null_check():
    task, terms = {"name": "rating", "trials": 30}, ["Q", "r", "Q**2"]
    ratings = learnfit.simulate("rating", task=task, participants=6, parameters={"sigma": 0.05})
    result = learnfit.discover(
        ratings, method="sindy", terms=terms, resamples=10, sindy={"preset": "paper_ratings", "null_runs": 10}
    )
    assert result.charts == ["rule", "complexity", "stability", "held_out"]
    line = get_chart_rows(result, "rule", "step").query("rule == 'discovered' and outcome == 'r = 1'")
    values = {"Q": line["Q"], "r": 1, "Q**2": line["Q"] ** 2}
    steps = sum(row.coefficient * values[row.term] for row in result["terms"].itertuples())
    assert list(line["step"]) == pytest.approx(list(steps + 0 * line["Q"]), abs=0.01)
    report = (
        " ".join(word for name in result.charts for word in render_chart_text(result, name))
        + build_overview(result).methods
    )
    for expected_text in ("Unexplained variance", "Diamonds", "Brunton et al.", "on 20 simulated studies"):
        assert expected_text in report


def test_equation_recovery_has_its_chart_and_methods():
    options = {"task": {"name": "rating", "trials": 20}, "participants": 6, "repeats": 1}
    result = learnfit.recover("rating:rw", discover={"terms": ["Q", "r"]}, **options)
    assert result.charts == ["equation_recovery"]
    assert "The candidate terms were Q and r." in result.report()
    assert "the agents of rating:rw had alpha drawn from beta(1.5, 9)" in build_overview(result).methods


class StreamOnlyTables(Tables):
    def __getitem__(self, name):
        assert name not in ("fits", "parameters", "recovered"), f"{name} was read whole"
        return super().__getitem__(name)


def copy_participants(result, names, copies, chunk_count):
    """`result` as if it had `copies` times `chunk_count` as many participants."""

    def make_source(table):
        chunk = pd.concat([table] * copies, ignore_index=True)
        participant_ids = np.arange(len(chunk)) // len(table) * 100 + chunk["participant"].astype(int)
        return lambda: (
            chunk.assign(participant=(participant_ids * chunk_count + n).astype("str"))
            for n in range(chunk_count)
        )

    return replace(
        result, tables=StreamOnlyTables(result.tables.sources | {n: make_source(result[n]) for n in names})
    )


def test_charts_stay_small_and_exact_for_a_million_fits(fitted, recovered):
    large = copy_participants(fitted, ["fits", "parameters"], copies=4200, chunk_count=10)
    assert sum(map(len, large.tables.pieces("fits"))) > 1_000_000
    specs = [large.chart(name, model="bandit:rw").to_dict() for name in ("best_models", "parameters")]
    specs.append(
        copy_participants(recovered, ["recovered"], copies=100, chunk_count=10).chart("recovery").to_dict()
    )
    assert max(len(json.dumps(spec)) for spec in specs) < 100_000
    alpha = pd.DataFrame(next(iter(specs[1]["datasets"].values())))
    estimates = fitted["parameters"].query("model == 'bandit:rw' and parameter == 'alpha'")["estimate"]
    for (start, end), top in alpha.groupby(["start", "end"])["top"].max().items():
        assert top == 42_000 * estimates.between(start - 1e-9, end + 1e-9).sum()
    assert (alpha["top"] - alpha["bottom"]).sum() == 42_000 * 12


def test_many_models_with_special_names_get_distinct_escaped_labels(hostile):
    long = [
        f"a name that is much too long for any axis, {n}, and which then goes on and on" for n in range(10)
    ]
    names = [SCRIPT, FORMULA, "constructor", 'a "b" \\ \x00', "participants", *long]
    models = [
        {"model": "bandit", "name": name, "parameters": {"beta": {"fixed": n + 1}}}
        for n, name in enumerate(names)
    ]
    result = learnfit.fit(
        hostile, models, columns={"reward": SCRIPT}, check_models=[SCRIPT], latents=True, **QUICK_FIT
    )
    assert get_chart_rows(result, "comparison", "pxp")["model"].nunique() == 15
    shown = {name: render_chart_text(result, name, model=SCRIPT) for name in result.charts}
    assert {SCRIPT, FORMULA, "constructor"} <= {word.strip() for word in shown["comparison"]}
    assert {SCRIPT, FORMULA} <= set(shown["best_models"]) & set(shown["parameters"])
    assert {SCRIPT, f"condition {FORMULA}"} <= set(shown["stay_probabilities"])
    assert f"Participant {FORMULA} and {SCRIPT}" in render_chart_text(
        result, "trace", model=SCRIPT, participant=FORMULA
    )


def test_one_model_on_one_participant_has_charts_but_no_comparison(simulated):
    result = learnfit.fit(simulated["trials"].query("participant == '1'"), "bandit", **QUICK_FIT)
    assert result.charts == [
        "robustness",
        "learning_curve",
        "stay_probabilities",
        "choice_history",
        "parameters",
    ]
    assert {"alpha", "beta"} <= set(render_chart_text(result, "parameters"))
    assert "The mean of 1 participant." in " ".join(render_chart_text(result, "learning_curve"))


def test_failed_fits_are_left_out(simulated):
    definition = {"name": "stubborn", "task": "bandit", "trial": "observe(choice, [1, 0])"}
    trials = simulated["trials"]
    trials.loc[trials["participant"].isin(["2", "3"]), "choice"] = 1
    partly_failed = learnfit.fit(trials, ["bandit", {"definition": definition}], latents=True, **QUICK_FIT)
    assert set(get_chart_rows(partly_failed, "best_models", "top")["participant"]) == {"2", "3"}
    assert "Participant 2 and stubborn" in render_chart_text(partly_failed, "trace", model="stubborn")
    assert "could not be fitted" in " ".join(
        render_chart_text(partly_failed, "trace", model="stubborn", participant=1)
    )
    assert "over 2 participants" in partly_failed.report()
    all_failed = learnfit.fit(
        trials.query("participant not in ['2', '3']"), {"definition": definition}, **QUICK_FIT
    )
    assert "No parameter was estimated." in all_failed.report()
