"""How far the likelihoods of hBayesDM's two-step models are from ours, on its example file.

python -m benchmarks.hbayesdm_two_step
"""

import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

import learnfit
from benchmarks.common import create_parser, get_dataset_path, print_table_header, print_table_row
from learnfit import catalogue

HBAYESDM_NAMES = {"two_step_4": "ts_par4", "two_step_6": "ts_par6", "two_step_7": "ts_par7"}


def compute_hbayesdm_nll(trials: pd.DataFrame, parameters: Mapping[str, float]) -> float:
    """Return one participant's negative log-likelihood with hBayesDM's order of updates.

    `parameters` are those of any model in `HBAYESDM_NAMES`.
    """
    alpha1, alpha2, beta1, beta2 = (
        parameters[name if name in parameters else name[:-1]]
        for name in ("alpha1", "alpha2", "beta1", "beta2")
    )
    w, stick, lam = parameters["w"], parameters["stick"], parameters.get("lam", 1)
    first_values, second_values = [0.0, 0.0], [[0.0, 0.0], [0.0, 0.0]]
    previous_choice, nll = None, 0.0
    for choice1, state, choice2, reward in trials[["choice1", "state2", "choice2", "reward"]].to_numpy(int):
        first, values, second = choice1 - 1, second_values[state - 1], choice2 - 1
        planned = [0.7 * max(second_values[a]) + 0.3 * max(second_values[1 - a]) for a in (0, 1)]
        logits = [
            beta1 * (w * planned[a] + (1 - w) * first_values[a]) + stick * (a == previous_choice)
            for a in (0, 1)
        ]
        nll += math.log1p(math.exp(logits[1 - first] - logits[first]))
        nll += math.log1p(math.exp(beta2 * (values[1 - second] - values[second])))
        first_values[first] += alpha1 * (values[second] - first_values[first])
        values[second] += alpha2 * (reward - values[second])
        # This prediction error is taken after the second value has been updated.
        first_values[first] += lam * alpha1 * (reward - values[second])
        previous_choice = first
    return nll


def build_hbayesdm_model(name: str) -> dict[str, Any]:
    """Return the catalogue model `name` with the edit that docs/standard-tasks.md describes."""
    definition = catalogue.load_model(name)
    second_slot = "learn2" if "learn2" in definition.rules else "learn"
    new_text = f"learn(value2 + {second_slot}(value2, reward), reward)"
    trial = definition.trial.replace("learn(value2, reward)", new_text, 1)
    return {"definition": definition.model_copy(update={"trial": trial}), "name": HBAYESDM_NAMES[name]}


def compute_nll_at_estimates(trials: pd.DataFrame, result: learnfit.Result, model_name: str) -> pd.Series:
    """Return `compute_hbayesdm_nll` for each participant, at their estimates for `model_name` in `result`."""
    rows = result["parameters"].query("model == @model_name")
    estimates = rows.pivot(index="participant", columns="parameter", values="estimate")
    return pd.Series(
        {
            str(participant): compute_hbayesdm_nll(own_trials, estimates.loc[str(participant)].to_dict())
            for participant, own_trials in trials.groupby("participant")
        }
    )


def print_differences(trials: pd.DataFrame) -> None:
    print_table_header("hBayesDM", "Here", "At our estimates", "Each at its own best fit")
    for name, hbayesdm_name in HBAYESDM_NAMES.items():
        models = [name, build_hbayesdm_model(name)]
        result = learnfit.fit(trials, models, method="ml", evidence=False, check=False)
        our_nll = result["fits"].query("model == @name").set_index("participant")["nll"]
        differences = [
            compute_nll_at_estimates(trials, result, model_name) - our_nll
            for model_name in (name, hbayesdm_name)
        ]
        ranges = (f"{difference.min():z.1f} to {difference.max():z.1f}" for difference in differences)
        print_table_row(f"`{hbayesdm_name}`", f"`{name}`", *ranges)


if __name__ == "__main__":
    create_parser(__doc__).parse_args()
    print_differences(pd.read_csv(get_dataset_path("hbayesdm_ts")))
