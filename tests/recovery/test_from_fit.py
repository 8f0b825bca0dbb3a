import numpy as np
import pandas as pd
import pytest

import learnfit
from learnfit_api.server import temporary_server

MODELS = ["bandit:rw", "bandit:qqw"]
QUICK_FIT = {"evidence": False}


@pytest.fixture(scope="module")
def trials():
    """Participant k has 20 × k trials, and participant 1 has no responses."""
    frame = learnfit.simulate("bandit:rw", participants=10, seed=2)["trials"]
    frame = frame[frame["trial"] <= 20 * frame["participant"].astype(int)]
    frame = frame.assign(participant="p" + frame["participant"], choice=frame["choice"].astype(float))
    frame.loc[(frame["participant"] == "p1") | (frame["trial"] % 10 == 0), ["choice", "reward"]] = np.nan
    return frame[["participant", "trial", "choice", "reward"]]


@pytest.fixture(scope="module")
def fitted(trials):
    return learnfit.fit(trials, MODELS, check=False, **QUICK_FIT)


@pytest.fixture(scope="module")
def result(fitted):
    return learnfit.recover(MODELS, from_fit=fitted, repeats=5, fit=QUICK_FIT)


def test_agents_take_each_participants_estimates(result, fitted):
    estimates = fitted["parameters"].dropna(subset="estimate").rename(columns={"model": "generated_by"})
    merged = result["generated"].merge(
        estimates, how="outer", on=["generated_by", "participant", "parameter"]
    )
    assert len(merged) == 5 * 9 * (2 + 3)
    np.testing.assert_array_equal(merged["value"], merged["estimate"])
    assert result["fits"]["nll"].is_unique
    assert result["parameter_recovery"].set_index("parameter").loc["alpha", "pearson_r"] > 0.5


def test_agents_have_their_participants_trials_and_missed_responses(result):
    fits = result["fits"].query("model == 'bandit:rw'")
    observations = np.exp((fits["bic"] - 2 * fits["nll"]) / 2)
    np.testing.assert_allclose(observations, 18 * fits["participant"].str[1:].astype(int))


def test_other_sample_sizes_draw_participants_at_random(fitted):
    result = learnfit.recover(
        "bandit:rw", from_fit=fitted, sweep={"participants": [4, 30]}, repeats=2, fit=QUICK_FIT
    )
    alpha = result["generated"].query("parameter == 'alpha'")
    assert set(alpha["value"]) == set(fitted["parameters"].query("parameter == 'alpha'")["estimate"].dropna())
    groups = alpha.groupby(["participants", "repeat"])["value"].agg(tuple)
    assert groups.is_unique
    assert list(groups.map(len)) == [4, 4, 30, 30]


def test_table_of_estimates_is_equivalent_to_the_fit_job(result, fitted, trials):
    from_table = learnfit.recover(
        MODELS, from_fit=fitted["parameters"], data=trials, repeats=5, fit=QUICK_FIT
    )
    pd.testing.assert_frame_equal(from_table["recovered"], result["recovered"])


def test_server_finds_the_fits_data_and_gives_the_librarys_tables(result, trials):
    with temporary_server(1) as client:
        dataset = client.upload([("trials.csv", trials.to_csv(index=False).encode())])
        job = client.submit(
            {"kind": "fit", "data": {"dataset": dataset.id}, "models": MODELS, "check": False} | QUICK_FIT
        )
        client.wait(job.id)
        remote = client.run(
            {"kind": "recover", "models": MODELS, "from_fit": {"job": job.id}, "repeats": 5, "fit": QUICK_FIT}
        )
        # Only the uploaded trials came from a file.
        assert remote.summary | {"data": remote.summary["data"] | {"files": []}} == result.summary
        for name in result.tables:
            pd.testing.assert_frame_equal(remote[name], result[name])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": ["bandit:rw_asym"]}, "from_fit: Unknown fitted model 'bandit:rw_asym'"),
        ({"task": "bandit"}, "leave out `task`"),
        ({"sweep": {"trials": [10]}}, "Choose from: participants"),
        ({"from_fit": pd.DataFrame({"participant": ["p1"], "alpha": [0.1]})}, "give `data`"),
    ],
)
def test_invalid_spec_is_refused(fitted, options, message):
    with pytest.raises(learnfit.InputError, match=message):
        learnfit.recover(**{"models": MODELS, "from_fit": fitted} | options)
