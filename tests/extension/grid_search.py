"""A fit method that learnfit does not have, written as a contributor would add it."""

from itertools import product

import numpy as np

from learnfit.core.plan import Stage
from learnfit.inference.estimates import Estimates, ModelFit, evaluate_estimates
from learnfit.inference.methods.base import FitMethod, RankingRule

GRID_SIZE = 21


class GridSearch(FitMethod):
    ranking_rule = RankingRule.SUMMED_EVIDENCE
    computes_evidence = False
    uses_parameter_priors = False

    def estimate_seconds(self, bound_models):
        return sum(
            1e-8 * len(model.trials.reset) * GRID_SIZE ** len(model.free_indices) for model in bound_models
        )

    def fit_models(self, bound_models, seed, scored=None):
        def run_batch(index):
            bound_model = bound_models[index]
            axes = [
                np.linspace(*parameter.bounds, GRID_SIZE) if parameter.fixed is None else [parameter.fixed]
                for parameter in bound_model.parameters
            ]
            grid, likelihood = np.array(list(product(*axes))), bound_model.build_likelihood(scored=scored)
            log_likelihood = likelihood.compute_value(
                np.tile(grid, (len(bound_model.participant_range), 1, 1))
            )
            return evaluate_estimates(likelihood, grid[log_likelihood.argmax(axis=1)]).to_output("fit")

        outputs = yield Stage("grid search", len(bound_models), run_batch)
        return [ModelFit(Estimates.from_outputs([output], "fit")) for output in outputs]

    def describe_estimation(self):
        return [f"Parameters were estimated on a grid of {GRID_SIZE} values each."]
