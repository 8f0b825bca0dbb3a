"""Simulation of delta-rule learners matched to the participants, for SINDy's null check."""

from dataclasses import replace

import numpy as np

from learnfit import catalogue
from learnfit.core.costs import INSTRUMENTAL_SECONDS_PER_TRIAL
from learnfit.data.trials import Trials
from learnfit.discovery.preparation import estimate_regression_seconds
from learnfit.discovery.scoring import FittedRule
from learnfit.modelling.bind import bind_model
from learnfit.modelling.resolve import extend_model, resolve_model
from learnfit.simulation.simulator import simulate_responses
from learnfit_schemas.sindy import SindyOptions


def estimate_null_run_seconds(
    options: SindyOptions, resample_count: int, term_count: int, trial_count: int
) -> float:
    """Return the CPU time to select terms on one simulated group with `trial_count` trials in total."""
    setup_seconds = INSTRUMENTAL_SECONDS_PER_TRIAL * trial_count if options.is_instrumental else 0
    regression_count = resample_count if options.ensemble else 1
    return setup_seconds + regression_count * estimate_regression_seconds(term_count, trial_count)


def simulate_matched_learners(
    delta_rule: FittedRule, trials: Trials, has_state_noise: bool, rng: np.random.Generator
) -> Trials:
    """Return `trials` with ratings drawn from the delta rule, at each participant's learning rate and noise.

    If `has_state_noise` is true, the noise is split between the value and the report as the filter's fitted
    gain implies. Otherwise all of it is report noise. Missing ratings remain missing. The learners have
    each mechanism whose parameters `delta_rule` estimated.
    """
    alpha, sigma = delta_rule.estimates["alpha"], delta_rule.estimates["sigma"]
    gain = np.clip(delta_rule.estimates["gain"], 0, 1) if has_state_noise else np.zeros_like(sigma)
    report_sd = sigma * np.sqrt(1 - gain)
    state_sd = sigma * np.sqrt(gain * (1 - (1 - alpha) ** 2 * (1 - gain)))
    trial_count = len(trials.reset)
    design = {"state_noise": rng.standard_normal(trial_count) * state_sd[trials.participant_indices]}
    uniforms = np.where(np.isnan(trials.values["rating"]), np.nan, rng.random(trial_count))
    estimates = delta_rule.estimates | {"sigma": report_sd}
    model = resolve_model("rating:rw")
    mechanism_names = [
        name
        for name in model.addable_mechanisms
        if catalogue.load_mechanism(name).parameters.keys() <= estimates.keys()
    ]
    bound_model = bind_model(extend_model(model, mechanism_names), trials)
    parameter_values = np.column_stack([estimates[name] for name in bound_model.parameter_names])
    responses = simulate_responses(bound_model, design, parameter_values, uniforms[None, :, None])
    return replace(trials, values=trials.values | {"rating": responses["rating"][0]})
