"""Files in the formats that labs export give the same fits as their tidy versions."""

import numpy as np
import pandas as pd
import pytest

import learnfit
from tests.data.helpers import build_bandit_frame, replace_cells

FAST_FIT_OPTIONS = {"method": "ml", "evidence": False}


def test_reformatted_file_gives_the_same_fits_as_the_tidy_frame(tmp_path):
    clean = build_bandit_frame()
    reformatted = clean.assign(choice=clean.choice.map({1: "left", 2: "right"}), reward=clean.reward - 0.5)
    reformatted = reformatted.rename(columns={"participant": "subjID", "reward": "Outcome"}).sample(
        frac=1, random_state=0
    )
    text = reformatted.to_csv(index=False, sep=";", decimal=",").replace(";", " ; ").replace("\n", "\r\n\r\n")
    (tmp_path / "study.csv").write_bytes(f"Étude 1, pilote\r\n{text}".encode("utf-8-sig"))
    actual = learnfit.fit(tmp_path / "study.csv", "bandit", **FAST_FIT_OPTIONS)
    expected = learnfit.fit(clean, "bandit", **FAST_FIT_OPTIONS)
    for name in ("fits", "parameters"):
        pd.testing.assert_frame_equal(actual[name], expected[name], check_exact=True)


def test_fit_reports_excluded_rows_and_tolerates_a_participant_without_trials():
    result = learnfit.fit(
        replace_cells(build_bandit_frame(), slice(40, 79), "choice", 0),
        "bandit",
        missing={"choice": [0]},
        **FAST_FIT_OPTIONS,
    )
    assert result["fits"].n_observations.tolist() == [40, 0, 40]
    assert result["rows_left_out"].row.tolist() == list(range(41, 81))
    assert result.summary["data"]["rows"]["left_out"] == {"missing choice": 40}


def test_input_error_has_its_full_spec_path():
    with pytest.raises(learnfit.InputError, match=r"^data\.where: Unknown column 'trail'"):
        learnfit.fit(build_bandit_frame(), "bandit", where="trail > 1")


@pytest.mark.parametrize(
    ("original", "tidy", "model", "missing"),
    [
        ("bandit2arm_exampleData", "hbayesdm_bandit2arm", "bandit", {}),
        ("ts_exampleData", "hbayesdm_ts", "two_step", {}),
        (
            "online_data_for_matlab",
            "nussenbaum2020",
            "two_step",
            {"choice_1": [0], "choice_2": [0], "state": [0]},
        ),
    ],
)
def test_originals_give_the_fits_of_their_tidy_versions(shared, original, tidy, model, missing):
    original_path = shared / "data" / "raw" / f"{original}.txt"
    actual = learnfit.fit(original_path, model, missing=missing, **FAST_FIT_OPTIONS)["fits"]
    expected = learnfit.fit(shared / "data" / f"{tidy}.csv", model, **FAST_FIT_OPTIONS)["fits"]
    # The tidy files renumber their participants.
    np.testing.assert_allclose(np.sort(actual.nll), np.sort(expected.nll), rtol=0, atol=0.01)
    assert sorted(actual.n_observations) == sorted(expected.n_observations)
