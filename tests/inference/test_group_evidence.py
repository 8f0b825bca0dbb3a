import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import learnfit
from benchmarks.group_evidence import compute_reference_evidence
from learnfit.inference.group_evidence import GroupEvidence, fit_group_evidence
from learnfit.inference.group_posteriors import MIN_LOG_EVIDENCE
from learnfit.inference.group_scale import GroupScale
from learnfit.inference.group_update import GroupDistribution
from learnfit.inference.laplace_group_fit import fit_group, sample_evidence
from learnfit.inference.modes import find_modes
from tests.language.helpers import bind_to_frame

TASK = {"name": "bandit", "trials": 150, "drift": 0.1}
POPULATION = {"alpha": "beta(4, 7)", "beta": "lognormal(1.5, 0.3)", "phi": "normal(0.6, 0.4)"}
NULL_MECHANISMS = {"phi": 0.0, "lapse": 0.0, "forgetting": 0.0}


def build_model(fixed=(), has_priors=False, beta_bounds=(0, 20), phi_bounds=(-10, 10)):
    """Return a delta-rule learner with perseveration, a lapse and forgetting, those in `fixed` being 0."""
    parameters = {name: {"bounds": [0, 1]} for name in ("alpha", "lapse", "forgetting")}
    parameters |= {"beta": {"bounds": beta_bounds}, "phi": {"bounds": phi_bounds}}
    if has_priors:
        parameters["beta"]["prior"], parameters["phi"]["prior"] = "gamma(shape=2, scale=2)", "normal(0, 2)"
    definition = {
        "task": "bandit",
        "parameters": parameters,
        "state": {"Q": {"shape": ["choice"], "start": 0.5}, "last": {"shape": ["choice"], "start": 0}},
        "trial": "observe(choice, lapse / 2 + (1 - lapse) * softmax(beta * Q + phi * last))\n"
        "Q[choice] += alpha * (reward - Q[choice])\n"
        "Q[other(choice)] += forgetting * (0.5 - Q[other(choice)])\n"
        "last = onehot(choice)",
    }
    return {"definition": definition, "parameters": {name: {"fixed": 0} for name in fixed}}


def simulate_trials(participant_count, **parameters):
    parameters = NULL_MECHANISMS | POPULATION | parameters
    options = {"task": TASK, "participants": participant_count, "seed": 4}
    return learnfit.simulate(build_model(), parameters=parameters, **options)["trials"]


def estimate_individuals(bound_model):
    return find_modes(bound_model.build_likelihood(), with_prior=True, start_count=8, seed=0).values


def create_missing_starts(bound_model):
    return np.full((len(bound_model.participant_range), len(bound_model.parameters)), np.nan)


@pytest.fixture(scope="module")
def trials():
    return simulate_trials(40)


def bind_normal_model(y, mean="m", **bounds):
    """Bind a normal model with an SD of 1 to `y` [participants, trials]."""
    definition = {
        "columns": {"y": {}},
        "parameters": {name: {"bounds": limits} for name, limits in bounds.items()},
        "state": {"last": {"start": 0}},
        "trial": f"observe(y, normal({mean}, 1))\nlast = y",
    }
    frame = pd.DataFrame({"participant": np.repeat(np.arange(len(y)), y.shape[1]), "y": y.ravel()})
    return bind_to_frame(frame, {"definition": definition})


@pytest.mark.parametrize(
    "bounds", [(0, 1), (0.001, 0.999), (0, 20), (0.5, 0.6), (-30, -2), (-3, 0), (-0.1, 900)]
)
def test_scale_is_invertible_stays_within_the_bounds_and_has_the_right_jacobian(bounds):
    scale = GroupScale(bind_normal_model(np.zeros((1, 2)), m=bounds))
    values = np.linspace(*bounds, 21)[1:-1, None]
    x = scale.standardise_values(values)
    np.testing.assert_allclose(scale.to_values(x), values, rtol=1e-9)
    differences = (scale.to_values(x + 1e-6) - scale.to_values(x - 1e-6)) / 2e-6
    np.testing.assert_allclose(scale.compute_jacobian(values), differences, rtol=1e-5)
    np.testing.assert_allclose(np.sort(scale.to_values(np.array([[-1e4], [1e4]]))[:, 0]), bounds, atol=1e-9)
    assert np.isfinite(scale.standardise_values(np.array(bounds, float)[:, None])).all()


@pytest.mark.parametrize(
    ("bounds", "transform"), [((0, 1), special.expit), ((0, 50), np.exp), ((-20, 900), np.positive)]
)
def test_scale_is_the_logit_the_logarithm_or_the_identity_away_from_the_bounds(bounds, transform):
    x = np.linspace(-2, 2, 9)[:, None]
    scale = GroupScale(bind_normal_model(np.zeros((1, 2)), m=bounds))
    np.testing.assert_allclose(scale.to_values(x), transform(x), atol=0.003)


def test_evidence_is_the_maximum_of_a_quadrature(trials):
    bound_model = bind_to_frame(trials, build_model(fixed=NULL_MECHANISMS, beta_bounds=(0, 1000)))
    step = 0.08
    grid = np.stack(np.meshgrid(np.arange(-4, 3, step), np.arange(-0.5, 3.5, step)), axis=2).reshape(-1, 2)
    columns = {"alpha": special.expit(grid[:, 0]), "beta": np.exp(grid[:, 1])}
    values = np.column_stack([columns.get(name, np.zeros(len(grid))) for name in bound_model.parameter_names])
    log_likelihood = bound_model.compute_log_likelihood(np.tile(values, (40, 1, 1)))

    def integrate_on_grid(mean, covariance):
        log_masses = stats.multivariate_normal(mean, covariance).logpdf(grid) + 2 * np.log(step)
        return special.logsumexp(log_likelihood + log_masses, axis=1)

    def compute_objective(hyperparameters):
        factor = np.array([[hyperparameters[2], 0], hyperparameters[3:]])
        return -integrate_on_grid(hyperparameters[:2], factor @ factor.T).sum()

    fit = fit_group_evidence(bound_model, estimate_individuals(bound_model), seed=0)
    exact = integrate_on_grid(fit.mean, fit.covariance)
    maximum = -optimize.minimize(compute_objective, [-0.5, 1.5, 0.6, 0, 0.3], tol=1e-2).fun
    assert fit.converged
    assert exact.sum() == pytest.approx(maximum, abs=0.3)
    assert fit.log_evidence.sum() == pytest.approx(exact.sum(), abs=1.5)
    assert 0.6 < np.std((fit.log_evidence - exact) / fit.evidence_error) < 1.5
    assert (fit.evidence_ess > 30).all()
    assert compute_reference_evidence(bound_model, fit, 512) == pytest.approx(maximum, abs=0.7)


def test_evidence_of_twelve_parameters_equals_the_closed_form():
    participant_count, dimension, repeat_count = 100, 12, 4
    rng = np.random.default_rng(0)
    means = rng.normal(size=(participant_count, 1)) + rng.normal(size=(participant_count, dimension))
    y = means[..., None] + rng.normal(size=(participant_count, dimension, repeat_count))
    participants, levels, _ = np.indices(y.shape).reshape(3, -1)
    frame = pd.DataFrame({"participant": participants, "level": levels, "y": y.ravel()})
    definition = {
        "columns": {"y": {}},
        "parameters": {"m": {"bounds": [-100, 100]}},
        "trial": "observe(y, normal(m, 1))",
    }
    bound_model = bind_to_frame(frame, {"definition": definition, "parameters": {"m": {"by": "level"}}})
    averages = y.mean(axis=2)
    marginal = stats.multivariate_normal(averages.mean(axis=0), np.cov(averages.T, ddof=0))
    within = stats.norm(averages[..., None]).logpdf(y).sum() + averages.size / 2 * np.log(
        2 * np.pi / repeat_count
    )

    fit = fit_group_evidence(bound_model, create_missing_starts(bound_model), seed=0)
    assert fit.converged
    assert fit.log_evidence.sum() == pytest.approx(marginal.logpdf(averages).sum() + within, abs=2)


@pytest.mark.parametrize(
    "options",
    [
        {"has_priors": True},
        {"beta_bounds": (0, 2000)},
        {"beta_bounds": (0, 2000), "has_priors": True},
        {"phi_bounds": (-1000, 1000)},
        {"phi_bounds": (-10, 1000)},
    ],
)
def test_evidence_ignores_priors_and_inactive_bounds(trials, options):
    bound_models = [
        bind_to_frame(trials, build_model(["lapse", "forgetting"], **item)) for item in ({}, options)
    ]
    original, changed = (
        fit_group_evidence(bound_model, estimate_individuals(bound_model), seed=0).log_evidence.sum()
        for bound_model in bound_models
    )
    assert changed == pytest.approx(original, abs=0.1)


def test_hierarchical_evidence_ignores_inactive_bounds_without_stated_priors(trials):
    variants = ({"has_priors": True}, {}, {"beta_bounds": (0, 2000), "phi_bounds": (-1000, 1000)})
    models = [
        build_model(["lapse", "forgetting"], **options) | {"name": f"variant_{index}"}
        for index, options in enumerate(variants)
    ]
    result = learnfit.fit(trials, models, method="hierarchical", check=False)
    assert np.ptp(result["comparison"]["log_evidence"]) < 2


@pytest.mark.parametrize(
    "effect", [{}, {"lapse": "beta(6, 24)"}, {"forgetting": "beta(6, 24)"}, {"phi": 0.5}]
)
def test_start_on_the_bounds_finds_a_real_effect_and_loses_nothing_without_one(effect):
    trials = simulate_trials(40, **{"phi": 0, "beta": "lognormal(2.3, 0.3)"} | effect)
    small, large = (
        bind_to_frame(trials, build_model(fixed, beta_bounds=(0, 50))) for fixed in (NULL_MECHANISMS, ())
    )
    small_fit = fit_group_evidence(small, estimate_individuals(small), seed=0)
    nested_fit = sample_evidence(large, fit_group(large, small_fit.values), seed=0)
    default_fit = fit_group_evidence(large, create_missing_starts(large), seed=0)
    assert nested_fit.converged
    assert nested_fit.log_evidence.sum() == pytest.approx(default_fit.log_evidence.sum(), abs=3)
    assert nested_fit.log_evidence.sum() - small_fit.log_evidence.sum() > (20 if effect else -1)


def test_start_values_are_used_where_the_default_start_misses_the_optimum():
    y = 3 + np.random.default_rng(0).normal(size=(20, 10))
    bound_model = bind_normal_model(y, "4 * exp(-(m - 30)**2)", m=(-100, 100))
    fit = fit_group_evidence(bound_model, np.full((20, 1), 29.3), seed=0)
    assert np.median(fit.values) == pytest.approx(30 - np.sqrt(np.log(4 / 3)), abs=0.05)


@pytest.mark.parametrize("unit", [1e-4, 1, 1e4])
def test_evidence_does_not_depend_on_the_unit_of_a_signed_parameter(unit):
    rng = np.random.default_rng(1)
    y = rng.normal(5, 2, (30, 1)) + rng.normal(size=(30, 10))
    bound_model = bind_normal_model(y, f"m / {unit}", m=(-100 * unit, 100 * unit))
    marginal = stats.multivariate_normal(np.full(10, y.mean()), np.eye(10) + y.mean(axis=1).var() - 0.1)
    fit = fit_group_evidence(bound_model, create_missing_starts(bound_model), seed=0)
    assert fit.log_evidence.sum() == pytest.approx(marginal.logpdf(y).sum(), abs=1)


@pytest.mark.parametrize("participant_count", [1, 2, 3, 4])
def test_evidence_of_a_few_participants_is_just_below_their_maximum_likelihood(trials, participant_count):
    bound_model, selection = bind_to_frame(trials, build_model()), np.arange(participant_count)
    likelihood = bound_model.build_likelihood(range(participant_count))
    maximum = -find_modes(likelihood, with_prior=False, start_count=16, seed=0).nll.sum()
    fit = fit_group_evidence(bound_model, create_missing_starts(bound_model), 0, selection)
    assert maximum - 4 * participant_count < fit.log_evidence.sum() < maximum


def test_participant_without_a_finite_likelihood_does_not_affect_the_others():
    rng = np.random.default_rng(2)
    y = rng.normal(size=(30, 1)) + rng.normal(size=(30, 10))
    y[0, 0] = -99
    bound_model = bind_normal_model(y, "m + 0.000001 * log(50 + last)", m=(-100, 100))
    start_values = create_missing_starts(bound_model)
    fit, others = (
        fit_group_evidence(bound_model, start_values, 0, rows) for rows in (slice(30), slice(1, 30))
    )
    assert fit.log_evidence[0] == MIN_LOG_EVIDENCE
    assert fit.log_evidence[1:].sum() == pytest.approx(others.log_evidence.sum(), abs=0.5)


def test_evidence_without_free_parameters_is_the_likelihood(trials):
    bound_model = bind_to_frame(trials, build_model([*NULL_MECHANISMS, "alpha", "beta"]))
    fit = fit_group_evidence(bound_model, create_missing_starts(bound_model), seed=0)
    np.testing.assert_allclose(GroupEvidence(bound_model, fit, len(trials)).log_evidence, 150 * np.log(0.5))


def test_parameter_that_affects_nobody_is_neither_charged_for_nor_reported(trials):
    models = [build_model(NULL_MECHANISMS) | {"name": name} for name in ("plain", "redundant")]
    definition = models[1]["definition"]
    definition["parameters"]["unused"] = {"bounds": [0, 1]}
    definition["trial"] += "\nif reward > 5:\n    Q[choice] = unused"
    bound_models = [bind_to_frame(trials, model) for model in models]
    plain, redundant = (
        GroupEvidence(item, fit_group_evidence(item, create_missing_starts(item), 0), len(trials))
        for item in bound_models
    )
    assert redundant.total_log_evidence == pytest.approx(plain.total_log_evidence, abs=2)
    result = learnfit.fit(trials, models, method="hierarchical", check=False)
    assert np.ptp(result["comparison"]["log_evidence"]) < 2
    assert set(result["group"]["parameter"]) == {"alpha", "beta"}


def test_fixed_group_is_kept_and_a_fit_far_below_the_minimum_is_pruned(trials):
    bound_model = bind_to_frame(trials, build_model(NULL_MECHANISMS))
    start_values, group = create_missing_starts(bound_model), GroupDistribution(np.ones(2), np.eye(2))
    fixed_fit = fit_group(bound_model, start_values, fixed_group=group)
    np.testing.assert_array_equal(fixed_fit.covariance, group.covariance)
    total = fit_group(bound_model, start_values).laplace_log_evidence
    assert fixed_fit.laplace_log_evidence < total - 20
    assert not fit_group(bound_model, start_values, min_log_evidence=total - 1).is_pruned
    assert fit_group(bound_model, start_values, min_log_evidence=total + 100).is_pruned
