"""The script that runs the analyses of the two papers, and its tables."""

from pathlib import Path

import pandas as pd
import pytest

import learnfit
from examples.papers.figures import compute_win_rates, read_difference
from examples.papers.run import main, resolve_run_order


def test_an_analysis_runs_after_its_dependencies():
    names = [f"goals/experiment1_{step}" for step in ("agents", "family", "recovery")]
    assert resolve_run_order(names[::-1]) == names


def test_missing_files_are_reported_before_any_analysis_runs(tmp_path, capsys):
    with pytest.raises(SystemExit):
        main(["goals", "rule_swap/decker", "--data", str(tmp_path), "--out", str(tmp_path / "out")])
    assert "holds decker2016.csv" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_printed_table_matches_the_result_of_the_analysis(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("data").mkdir()
    agents = learnfit.simulate("two_step", task={"name": "two_step", "trials": 60}, participants=4)
    agents["trials"].to_csv("data/potter2017.csv", index=False)

    main(["rule_swap/potter", "--data", "data", "--out", "out"])

    cells = capsys.readouterr().out.splitlines()[-1].strip("| ").split(" | ")
    bic = pd.read_csv("out/rule_swap/potter2017/fits.csv").groupby("model")["bic"].sum()
    bic_difference = bic["swapped"] - bic["original"]
    assert cells[0] == "potter2017"
    assert float(cells[2]) == pytest.approx(bic_difference, abs=0.5)
    assert float(cells[3].split()[0]) == pytest.approx(bic_difference / 4, abs=0.05)


def test_a_tie_counts_as_half_a_win():
    win_rates = compute_win_rates(pd.DataFrame({"a": [1.0, 2.0], "b": [1.0, 3.0]}))
    assert win_rates.to_dict() == {"a": 0.75, "b": 0.25}


def test_reversing_a_pair_negates_its_difference_and_interval(tmp_path):
    (tmp_path / "differences.csv").write_text(
        "criterion,model,other,mean,lower,upper,p_value\nbic,a,b,2,1,4,0.5"
    )
    assert read_difference(tmp_path, "bic", "a", "b").to_dict() == {
        "mean": 2,
        "lower": 1,
        "upper": 4,
        "p_value": 0.5,
    }
    assert read_difference(tmp_path, "bic", "b", "a").to_dict() == {
        "mean": -2,
        "lower": -4,
        "upper": -1,
        "p_value": 0.5,
    }
