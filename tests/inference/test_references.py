"""Fits of published datasets, compared with the authors' stored likelihoods and the best known optima."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

import learnfit

ML_OPTIONS = {"method": "ml", "evidence": False, "check": False}
NESTED_PAIRS = [
    ("bandit:rw", "bandit:rw_asym"),
    ("bandit:rw", "bandit_confirmation"),
    ("bandit:rw", "bandit_trace:rw"),
    ("bandit:qqw", "bandit_trace:qqw"),
    ("bandit_trace:rw", "bandit_trace:rw_asym"),
    ("bandit:rw_asym", "bandit_trace:rw_asym"),
]


def get_row_filter(dataset, directory_name):
    if dataset.startswith("lafollette"):
        return "trial <= 104"
    if dataset.startswith("collins"):
        return "rt > 0.15"
    if dataset == "kool2017_exp1":
        return "missed == 0"
    if directory_name == "authors" and dataset in ("decker2016", "potter2017", "nussenbaum2020"):
        return "trial > 9"
    return None


def iter_reference_cases(shared, directory_name):
    """Yield the model, trials, row filter and reference table of each file in a reference directory."""
    for path in sorted((shared / "reference" / directory_name).glob("*.csv")):
        dataset, model = path.stem.split("__")
        where = get_row_filter(dataset, directory_name)
        reference = pd.read_csv(path, dtype={"participant": str})
        data = pd.read_csv(shared / "data" / f"{dataset}.csv", dtype={"participant": str})
        yield (
            model.replace("-", ":"),
            data[data["participant"].isin(reference["participant"])],
            where,
            reference,
        )


def test_likelihoods_at_published_parameters_match_the_published_values(shared):
    case_count = 0
    for model, data, where, reference in iter_reference_cases(shared, "authors"):
        fits = learnfit.fit(data, model, where=where, at=reference, check=False)["fits"]
        merged = reference.merge(fits, on="participant", suffixes=("", "_actual"))
        assert len(merged) == len(reference)
        np.testing.assert_allclose(merged["nll_actual"], merged["nll"], atol=0.01, err_msg=model)
        case_count += 1
    assert case_count == 20


def test_default_starts_reach_the_best_known_fits(shared):
    fit_counts, reached_counts = Counter(), Counter()
    for model, data, where, reference in iter_reference_cases(shared, "best_fits"):
        fits = learnfit.fit(data, model, where=where, **ML_OPTIONS)["fits"]
        merged = reference.merge(fits, on="participant", suffixes=("", "_actual"))
        for name in ("n_observations", "n_parameters"):
            np.testing.assert_array_equal(merged[f"{name}_actual"], merged[name])
        # An optimum that only one of the reference's own starts reached is not required.
        replicated = merged[merged["starts_at_best"] >= 2]
        fit_counts[model] += len(replicated)
        reached_counts[model] += (replicated["nll_actual"] <= replicated["nll"] + 0.01).sum()
    assert fit_counts
    for model, fit_count in fit_counts.items():
        min_fraction = 0.97 if "qqw" in model or "kalman" in model else 0.99
        assert reached_counts[model] / fit_count >= min_fraction, model


@pytest.mark.parametrize("dataset", ["lefebvre2017_exp1", "palminteri2017_exp2"])
def test_no_fit_is_worse_than_that_of_a_model_nested_in_it(shared, dataset):
    # With a single start, only the nested model's optimum can guarantee this.
    models = list(dict.fromkeys(name for pair in NESTED_PAIRS for name in pair))
    fits = learnfit.fit(shared / "data" / f"{dataset}.csv", models, starts=1, **ML_OPTIONS)["fits"]
    nll = fits.pivot(index="participant", columns="model", values="nll")
    for nested, general in NESTED_PAIRS:
        assert (nll[general] <= nll[nested] + 1e-9).all(), (nested, general)
