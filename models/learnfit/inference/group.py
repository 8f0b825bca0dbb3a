"""The group model, z ~ Normal(design matrix @ coefficients, covariance), and its reported quantities."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from learnfit.data.cells import format_value
from learnfit.data.trials import Trials
from learnfit.inference.group_table import GroupQuantity, LogitNormal
from learnfit.inference.posterior import IndependentPriors
from learnfit.modelling.bind import BoundModel
from learnfit.modelling.covariates import MAX_LEVELS, get_participant_values
from learnfit_schemas.errors import InputError, format_unknown_name_message, prefix_error_path
from learnfit_schemas.fit import Covariate, GroupOptions

MIN_GROUP_PARTICIPANTS = 3
# The prior SD of a covariate's effect on z, for each SD of a numeric covariate or between two levels.
EFFECT_PRIOR_SD = 2.5


@dataclass(frozen=True, eq=False)
class CovariateTerm:
    """A column of the design matrix: a numeric covariate divided by its SD, or the indicator of a level."""

    name: str
    values: np.ndarray
    # The base names of the parameters that the term affects. None means all.
    parameters: list[str] | None
    column_name: str
    # 1 / SD of a numeric covariate. None for an indicator.
    inverse_sd: float | None = None


@dataclass(frozen=True, eq=False)
class GroupDesign:
    """The structure and the hyperpriors of one model's group distribution."""

    bound_model: BoundModel
    terms: list[CovariateTerm]
    # [participants, 1 + terms]: the intercept, then the centred terms.
    matrix: np.ndarray
    # [1 + terms, free parameters]: which coefficients exist, and the mean and SD of their normal priors.
    coefficient_mask: np.ndarray
    prior_mean: np.ndarray
    prior_sd: np.ndarray
    # [free parameters, free parameters]: which entries of the covariance may be non-zero.
    covariance_mask: np.ndarray
    # [free parameters]: the SD of z under each parameter's prior, which is the scale of the group SD's prior.
    scale: np.ndarray

    def require_participants(self, participant_count: int) -> None:
        """Raise an `InputError` if `participant_count` participants are too few to estimate the design."""
        min_count = MIN_GROUP_PARTICIPANTS + len(self.terms)
        if participant_count < min_count:
            raise InputError(
                f"This group fit needs {min_count} participants with trials to score, and has "
                f"{participant_count}.",
                "method",
            )


def build_group_designs(bound_models: Sequence[BoundModel], options: GroupOptions) -> list[GroupDesign]:
    """Return the design of each of `bound_models`, which share their trials, or raise an `InputError`."""
    trials = bound_models[0].trials
    base_names = {
        parameter.base_name
        for bound_model in bound_models
        for parameter in bound_model.parameters
        if parameter.fixed is None
    }
    terms = []
    for index, covariate in enumerate(options.covariates):
        with prefix_error_path(f"group.covariates.{index}"):
            if unknown_names := [name for name in covariate.parameters or () if name not in base_names]:
                message = format_unknown_name_message("free parameter", unknown_names[0], base_names)
                raise InputError(message, "parameters")
            terms += _build_terms(trials, covariate)
    participant_count = len(trials.participants)
    matrix = np.column_stack(
        [np.ones(participant_count), *(term.values - term.values.mean() for term in terms)]
    )
    designs = [_build_design(bound_model, terms, matrix, options.correlated) for bound_model in bound_models]
    designs[0].require_participants(participant_count)
    if np.linalg.matrix_rank(matrix) < matrix.shape[1]:
        column_names = ", ".join(covariate.column for covariate in options.covariates)
        raise InputError(
            f"The covariates ({column_names}) are collinear, so their effects cannot be estimated "
            "separately. Remove one from `group.covariates`.",
            "group",
        )
    return designs


def _build_terms(trials: Trials, covariate: Covariate) -> list[CovariateTerm]:
    """Return one term for a numeric `covariate`, or one for each level other than the reference."""
    name = covariate.column
    column = get_participant_values(trials, name)
    codes, distinct_values = pd.factorize(column, sort=True)
    if len(distinct_values) < 2:
        raise InputError(f"{name} has the same value for every participant, so it cannot be a covariate.")
    has_numeric_dtype = pd.api.types.is_numeric_dtype(column)
    if covariate.categorical or covariate.reference:
        is_categorical = True
    elif covariate.categorical is False:
        is_categorical = False
    else:
        is_categorical = not has_numeric_dtype or len(distinct_values) == 2
    if is_categorical:
        return _build_indicator_terms(covariate, codes, [format_value(value) for value in distinct_values])
    if not has_numeric_dtype:
        raise InputError(
            f"{name} contains text, such as {distinct_values[0]!r}, so `categorical` cannot be false."
        )
    inverse_sd = 1 / float(column.std())
    values = np.asarray(column * inverse_sd, dtype=float)
    return [CovariateTerm(name, values, covariate.parameters, name, inverse_sd)]


def _build_indicator_terms(covariate: Covariate, codes: np.ndarray, levels: list[str]) -> list[CovariateTerm]:
    """`codes` has each participant's index in `levels`."""
    name = covariate.column
    max_level_count = min(MAX_LEVELS, len(codes) // 2)
    if len(levels) > max_level_count:
        message = (
            f"{name} defines {len(levels)} groups among {len(codes)} participants; the limit is "
            f"{max_level_count}."
        )
        text_levels = [level for level in levels if np.isnan(pd.to_numeric(level, errors="coerce"))]
        if 0 < len(text_levels) < len(levels):
            message += f" If it is a numeric covariate, correct the value {text_levels[0]!r}."
        raise InputError(message)
    reference = covariate.reference or levels[0]
    if reference not in levels:
        raise InputError(format_unknown_name_message("group", reference, levels), "reference")
    return [
        CovariateTerm(
            f"{name}: {level} vs {reference}", (codes == code).astype(float), covariate.parameters, name
        )
        for code, level in enumerate(levels)
        if level != reference
    ]


def _build_design(
    bound_model: BoundModel, terms: list[CovariateTerm], matrix: np.ndarray, correlated: bool
) -> GroupDesign:
    if not find_estimable_parameters(bound_model).any():
        raise InputError(
            f"{bound_model.name} has no free parameter for a group distribution to estimate.",
            bound_model.model.spec_path,
        )
    base_names = np.array([bound_model.parameters[i].base_name for i in bound_model.free_indices])
    coefficient_mask = np.array(
        [[True] * len(base_names), *(np.isin(base_names, term.parameters or base_names) for term in terms)]
    )
    prior_moments = IndependentPriors(bound_model, 1).moments
    scale = np.diag(prior_moments.factor[0])
    prior_mean = np.zeros(coefficient_mask.shape)
    prior_sd = np.full(coefficient_mask.shape, EFFECT_PRIOR_SD)
    prior_mean[0], prior_sd[0] = prior_moments.mean[0], scale
    covariance_mask = _build_covariance_mask(bound_model, base_names, correlated)
    return GroupDesign(
        bound_model, terms, matrix, coefficient_mask, prior_mean, prior_sd, covariance_mask, scale
    )


def _build_covariance_mask(bound_model: BoundModel, base_names: np.ndarray, correlated: bool) -> np.ndarray:
    """Return which free parameters may covary: the levels of one parameter, or all if `correlated`."""
    requested_mask = (base_names[:, None] == base_names) | correlated
    # A correlation needs participants who have both parameters. A between-participant `by` leaves none.
    estimable = bound_model.estimable[:, bound_model.free_indices].astype(int)
    mask = requested_mask & (estimable.T @ estimable >= MIN_GROUP_PARTICIPANTS)
    mask |= np.eye(len(base_names), dtype=bool)
    # The group algorithms need a mask that is block-diagonal up to a permutation.
    is_transitive = np.array_equal(mask @ mask, mask)
    return np.asarray(mask if is_transitive else requested_mask)


def find_estimable_parameters(bound_model: BoundModel) -> np.ndarray:
    """Return whether any participant's data can inform each free parameter."""
    return np.asarray(bound_model.estimable[:, bound_model.free_indices].any(axis=0))


def estimate_robust_moments(z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the median and a quantile-based SD of `z` [participants, free], to initialise a group fit."""
    lower, upper = np.quantile(z, [0.16, 0.84], axis=0)
    return np.median(z, axis=0), (upper - lower) / 2


def compute_group_quantities(
    design: GroupDesign, coefficients: np.ndarray, covariances: np.ndarray
) -> Iterator[GroupQuantity]:
    """Yield each row of the table `group`, on the parameter's own scale.

    `coefficients` is [draws, 1 + terms, free] and `covariances` is [draws, free, free]. A mean or an SD is
    that of participants at the sample's mean covariates. An effect is the change in that mean. A parameter
    that no participant's data can inform has no rows.
    """
    bound_model = design.bound_model
    parameters = {
        p: bound_model.parameters[bound_model.free_indices[p]]
        for p in np.flatnonzero(find_estimable_parameters(bound_model))
    }
    sds = np.sqrt(np.einsum("dii->di", covariances))
    means = {}
    for p, parameter in parameters.items():
        population = LogitNormal(coefficients[:, 0, p], sds[:, p], *parameter.bounds)
        means[p] = population.mean
        yield GroupQuantity(parameter.name, "mean", means[p])
        yield GroupQuantity(parameter.name, "median", population.median)
        yield GroupQuantity(parameter.name, "sd", population.sd)
        for term_index, term in enumerate(design.terms):
            if design.coefficient_mask[1 + term_index, p]:
                effect = _compute_effect(population, design.terms, term_index, coefficients[:, 1:, p])
                yield GroupQuantity(parameter.name, term.name, effect)
    for (p, first), (q, second) in combinations(parameters.items(), 2):
        correlation = covariances[:, p, q] / (sds[:, p] * sds[:, q])
        if first.base_name == second.base_name:
            contrast = f"{second.level} vs {first.level}"
            yield GroupQuantity(first.base_name, f"{first.by}: {contrast}", means[q] - means[p])
            if design.covariance_mask[p, q]:
                yield GroupQuantity(first.base_name, f"correlation: {contrast}", correlation)
        elif design.covariance_mask[p, q]:
            yield GroupQuantity(first.name, f"correlation: {second.name}", correlation)


def _compute_effect(
    population: LogitNormal, terms: list[CovariateTerm], term_index: int, coefficients: np.ndarray
) -> np.ndarray:
    """Return the effect of one term on the mean of `population`. `coefficients` is [draws, terms]."""
    term, coefficient = terms[term_index], coefficients[:, term_index]
    if term.inverse_sd:
        # The change for each unit of the covariate, by a central difference over one SD.
        return np.asarray(population.compute_mean_change(-coefficient / 2, coefficient / 2) * term.inverse_sd)
    # The indicators are centred, so the reference level is offset from the intercept.
    reference_shift = np.negative(
        sum(
            other.values.mean() * coefficients[:, index]
            for index, other in enumerate(terms)
            if other.column_name == term.column_name
        )
    )
    return population.compute_mean_change(reference_shift, reference_shift + coefficient)
