"""Predict how much a mechanism raises a model's group evidence, without fitting it.

One pass of the kernel gives each participant's gradient and curvature with the mechanism switched off. That
quadratic is a linear mixed model, in which the mechanism's group mean and variance have closed forms. Both
are tested, because a bias, for example, may average to 0 over participants. Where one quadratic is a poor
guide, further lanes expand the likelihood around the mechanism's `probes`.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from learnfit import catalogue
from learnfit.inference.group_evidence import GroupEvidence
from learnfit.inference.group_scale import GroupScale
from learnfit.inference.starts import map_parameter
from learnfit.modelling.bind import BoundModel, ParticipantSelection

# The candidate group SDs of a mechanism's parameter, in standard errors of one participant's estimate.
RELATIVE_SDS = np.array([0, *1.5 ** np.arange(-3, 6)])
# Beyond this curvature a state has diverged, and the participant is left out.
MAX_CURVATURE = 1e100
# A quadratic is trusted for this fraction of the distance to each bound.
TRUSTED_FRACTION = 0.5
# At a probe, the quadratic overstates what refitting the other parameters regains by about this fraction.
EXTRAPOLATION_DISCOUNT = 0.25
RIDGE = 1e-8


class Prediction(NamedTuple):
    """The approximate result of fitting a mechanism."""

    # The increase of the summed log evidence, before any penalty.
    gain: float
    # The group mean of each of the mechanism's parameters.
    means: dict[str, float]


class _Quadratic(NamedTuple):
    """Each participant's log density at a point, and its gradient and curvature there."""

    value: np.ndarray
    gradient: np.ndarray
    curvature: np.ndarray


def predict_gains(
    evidence: GroupEvidence,
    full_model: BoundModel,
    mechanisms: Iterable[str],
    selection: ParticipantSelection,
) -> dict[str, Prediction]:
    """Return a prediction for each of `mechanisms`, all of which were added to `full_model`.

    `full_model` extends the model of `evidence`, which was fitted to the participants in `selection`. For a
    mechanism that the latter has already, the prediction is relative to the model without it.
    """
    names, fitted_values = full_model.parameter_names, evidence.fit.values
    points = [(name, point) for name in mechanisms for point in _list_points(full_model, name)]
    if not points:
        return {}
    values = np.empty((len(fitted_values), len(points), len(names)))
    for index, parameter in enumerate(full_model.parameters):
        values[..., index] = np.reshape(map_parameter(parameter, evidence.estimates)[0], (-1, 1))
    for lane, (_, point) in enumerate(points):
        values[:, lane, [names.index(name) for name in point]] = list(point.values())
    expansions = _Quadratic(*full_model.build_likelihood().compute_derivatives(values, selection))
    is_valid = np.isfinite(expansions.value) & (np.einsum("nsii->ns", expansions.curvature) < MAX_CURVATURE)
    for array in expansions:
        array[~is_valid.all(axis=1)] = 0

    jacobian = GroupScale(evidence.bound_model).compute_jacobian(fitted_values)
    null_totals: dict[str, tuple[float, float]] = {}
    predictions: dict[str, Prediction] = {}
    for lane, (mechanism, point) in enumerate(points):
        expansion = _Quadratic(*(array[:, lane] for array in expansions))
        total, prediction = _predict_from_point(evidence, full_model, point, expansion, jacobian)
        exact_total = float(expansion.value.sum())
        null_total, exact_null_total = null_totals.setdefault(mechanism, (total, exact_total))
        extrapolated = (total - exact_total) - (null_total - exact_null_total)
        gain = total - null_total - EXTRAPOLATION_DISCOUNT * max(extrapolated, 0) + prediction.gain
        if mechanism not in predictions or gain > predictions[mechanism].gain:
            predictions[mechanism] = Prediction(gain, prediction.means)
    return predictions


def _list_points(full_model: BoundModel, mechanism: str) -> list[dict[str, float]]:
    """Return the values of the parameters of `mechanism` at which it has no effect, then at each probe."""
    base_names = full_model.model.mechanism_status.parameter_names[mechanism]
    parameters = [parameter for parameter in full_model.parameters if parameter.base_name in base_names]
    null_point = {parameter.name: float(map_parameter(parameter, {})[0]) for parameter in parameters}
    # A parameter's name in a model may have a prefix or a suffix.
    probes = [
        null_point | {name: value for name in null_point if catalogue_name in name}
        for catalogue_name, values in catalogue.load_mechanism(mechanism).probes.items()
        for value in values
    ]
    return [null_point, *probes]


def _predict_from_point(
    evidence: GroupEvidence,
    full_model: BoundModel,
    point: dict[str, float],
    expansion: _Quadratic,
    fit_jacobian: np.ndarray,
) -> tuple[float, Prediction]:
    """Return the summed log evidence with a mechanism fixed at `point`, and the result of freeing it.

    `expansion` is that of the log-likelihood, in the free parameters of `full_model`. `fit_jacobian` has the
    derivatives of the fitted values with respect to the scale of the group distribution.
    """
    fit, model = evidence.fit, evidence.bound_model
    free_names = [full_model.parameter_names[index] for index in full_model.free_indices]
    fitted_names = [model.parameter_names[index] for index in model.free_indices]
    kept = [index for index, name in enumerate(fitted_names) if name not in point]
    # The kept parameters are on the scale of the group distribution, and the mechanism's on their own.
    indices = [free_names.index(name) for name in (*(fitted_names[index] for index in kept), *point)]
    jacobian = np.ones((len(fit.values), len(indices)))
    jacobian[:, : len(kept)] = fit_jacobian[:, kept]
    scaled = _Quadratic(
        expansion.value,
        expansion.gradient[:, indices] * jacobian,
        expansion.curvature[:, indices][:, :, indices] * jacobian[:, :, None] * jacobian[:, None],
    )
    offsets, covariance = (fit.mean - fit.modes)[:, kept], fit.covariance[np.ix_(kept, kept)]
    marginal = _integrate_random_effects(scaled, offsets, covariance)
    values = np.array(list(point.values()))
    bounds = full_model.parameter_bounds[full_model.free_indices[indices[len(kept) :]]].T
    total, gain, steps = _free_group_parameters(marginal, bounds - values)
    return total, Prediction(gain, dict(zip(point, (values + steps).tolist(), strict=True)))


def _integrate_random_effects(
    likelihood: _Quadratic, offsets: np.ndarray, covariance: np.ndarray
) -> _Quadratic:
    """Return each participant's log evidence as a quadratic in the group means of all parameters.

    The leading parameters vary between participants with `covariance`, around a mean that is `offsets`
    [participants, leading parameters] from the point of expansion. The value omits Laplace's determinant,
    which would change between probes only because the leading parameters have not been refitted.
    """
    count = len(covariance)
    cross = likelihood.curvature[:, :, :count]
    gradient = likelihood.gradient - np.matvec(cross, offsets)
    value = likelihood.value + np.vecdot(offsets, (likelihood.gradient + gradient)[:, :count]) / 2
    system = np.eye(count) + covariance @ cross[:, :count]
    posterior_covariance = np.linalg.solve(system, covariance)
    steps = np.matvec(posterior_covariance, gradient[:, :count])
    return _Quadratic(
        value + np.vecdot(steps, gradient[:, :count]) / 2,
        gradient - np.matvec(cross, steps),
        likelihood.curvature - cross @ posterior_covariance @ cross.mT,
    )


def _invert_information(information: np.ndarray) -> np.ndarray:
    """Invert with a ridge, since some parameters may have no effect or the same effect."""
    return np.asarray(np.linalg.inv(information + np.diag(RIDGE * np.abs(information.diagonal()) + RIDGE**2)))


def _free_group_parameters(marginal: _Quadratic, limits: np.ndarray) -> tuple[float, float, np.ndarray]:
    """Maximise the summed `marginal` over the leading means, then the trailing means and variances too.

    Returns the first maximum, the further gain, and the steps of the trailing means. `limits`
    [2, trailing parameters] has the distances from the point of expansion to their bounds.
    """
    count = marginal.gradient.shape[1] - limits.shape[1]
    score, information = marginal.gradient.sum(axis=0), marginal.curvature.sum(axis=0)
    inverse = _invert_information(information[:count, :count])
    leading_steps, regression = inverse @ score[:count], inverse @ information[:count, count:]
    efficient_score = score[count:] - score[:count] @ regression
    efficient_information = information[count:, count:] - information[count:, :count] @ regression
    steps = _invert_information(efficient_information) @ efficient_score
    steps = np.clip(steps, *TRUSTED_FRACTION * limits)
    mean_gain = max(efficient_score @ steps - steps @ efficient_information @ steps / 2, 0)

    all_steps = np.concatenate([leading_steps - regression @ steps, steps])
    residuals = (marginal.gradient - marginal.curvature @ all_steps)[:, count:]
    precisions = np.maximum(np.einsum("nii->ni", marginal.curvature)[:, count:], 0)
    # Participants are one SD above or below the mean, since a normal distribution would cross the bounds.
    sds = np.minimum(
        RELATIVE_SDS[:, None, None] / np.sqrt(np.maximum(precisions.mean(axis=0), 1e-100)),
        TRUSTED_FRACTION * np.abs(limits - steps).min(axis=0),
    )
    log_cosh = np.logaddexp(sds * residuals, -sds * residuals) - np.log(2)
    variance_gains = (log_cosh - precisions * sds**2 / 2).sum(axis=1)
    total = marginal.value.sum() + score[:count] @ leading_steps / 2
    return float(total), float(mean_gain + variance_gains.max(axis=0).sum()), steps
