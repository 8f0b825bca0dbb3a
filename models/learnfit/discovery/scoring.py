"""Fitting and scoring of candidate equations as hierarchical models of a latent value."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from learnfit import catalogue
from learnfit.core.plan import BatchOutput, Stage, Steps
from learnfit.discovery.base_model import BoundTemplate, Mechanisms
from learnfit.discovery.equation_forms import Equation, EquationForm, build_equation
from learnfit.discovery.flexible_curve import FLEXIBLE_CURVE, FLEXIBLE_CURVE_PARAMETERS
from learnfit.discovery.term_library import SAMPLE_POINT_COUNT, TermLibrary, compute_prior_median
from learnfit.inference.group_evidence import COVARIANCE_SAMPLE_SIZE
from learnfit.inference.group_scale import GroupScale
from learnfit.inference.group_update import GroupDistribution
from learnfit.inference.integrated_bic import compute_integrated_bic_penalty
from learnfit.inference.laplace_group_fit import GroupFit, fit_group, sample_evidence
from learnfit.language.syntax import parse_expression
from learnfit.modelling.bind import BoundModel
from learnfit_schemas.definitions import Rule

# Added to the score for each symbol in a term: a prior that prefers r Q to r Q² when both fit equally well.
SYMBOL_PENALTY = 4.0
# The cost of each group mean and covariance that the flexible report curve adds. It is about what they gain
# by chance, so a non-linear term cannot win merely by being a shorter way to write the curve.
FLEXIBLE_CURVE_PENALTY = 1.0
# The least allowance for the error of Laplace's approximation in a difference of scores.
PRUNING_MARGIN = 15.0
# The error of Laplace's approximation in the score, for each participant, that regular posteriors may show.
REGULAR_LAPLACE_ERROR = 1.0
# On published ratings, every added term gains about 4 standard errors, whichever term it is.
MIN_STANDARD_ERRORS = 6.0


class CandidateStructure(NamedTuple):
    """An equation's form, and the mechanisms that are added to the base model."""

    form: EquationForm
    mechanisms: Mechanisms


@dataclass(frozen=True, eq=False)
class FittedRule:
    """The base model with one rule in its `learn` slot, and its group fit."""

    bound_model: BoundModel
    fit: GroupFit
    # The mechanisms that were added to the base model.
    mechanisms: Mechanisms

    @property
    def rule(self) -> Rule:
        return self.bound_model.model.rules["learn"].rule

    @cached_property
    def estimates(self) -> dict[str, np.ndarray]:
        """The posterior modes [participants] of each parameter."""
        return dict(zip(self.bound_model.parameter_names, self.fit.values.T, strict=True))


@dataclass(frozen=True, eq=False)
class ScoredEquation(FittedRule):
    """A candidate equation that has been fitted."""

    equation: Equation
    penalty: float

    @property
    def structure(self) -> CandidateStructure:
        return CandidateStructure(self.equation.form, self.mechanisms)

    @property
    def score(self) -> float:
        """The penalty minus twice the log evidence. Lower is better."""
        return float(self.penalty - 2 * self.fit.log_evidence.sum())

    @property
    def laplace_score(self) -> float:
        return float(self.penalty - 2 * self.fit.laplace_log_evidence)

    @property
    def laplace_error(self) -> float:
        """The error of Laplace's approximation in the score, beyond that of regular posteriors."""
        return max(
            abs(self.laplace_score - self.score) - REGULAR_LAPLACE_ERROR * len(self.fit.log_evidence), 0
        )

    @property
    def pruning_threshold(self) -> float:
        """The Laplace score above which a rival is stopped early, and is not importance-sampled."""
        return max(self.score, self.laplace_score) + PRUNING_MARGIN + self.laplace_error

    def is_better_than(self, incumbent: ScoredEquation) -> bool:
        """Return whether the score is lower than that of `incumbent`, and clearly so for another equation.

        With irregular posteriors, any other term gains evidence from a few participants, by an amount that
        depends on the start of the fit. So an equation that has no fewer parameters must lead by the Laplace
        error of `incumbent`, or by `MIN_STANDARD_ERRORS` across participants if that is less.
        """
        lead = incumbent.score - self.score
        if self.rule == incumbent.rule or len(self.rule.parameters) < len(incumbent.rule.parameters):
            return lead > 0
        differences = 2 * (self.fit.log_evidence - incumbent.fit.log_evidence)
        standard_error = float(differences.std(ddof=1) * np.sqrt(len(differences)))
        return lead > min(incumbent.laplace_error, MIN_STANDARD_ERRORS * standard_error)


def fit_delta_rule(bound_template: BoundTemplate, parent: FittedRule | None = None) -> Steps[FittedRule]:
    """Fit the delta rule, whose estimates initialise the fits of other rules.

    The base model gets the mechanisms of `parent`, and its parameters start at the estimates of `parent`.
    """
    mechanisms = parent.mechanisms if parent else ()
    bound_model = bound_template.bind_rule(catalogue.load_rule("rw"), mechanisms)

    def run_batch(_: int) -> BatchOutput:
        start_values = build_start_values(bound_model, parent)
        # The first parameter is the learning rate, which the rule of `parent` need not have kept in bounds.
        start_values[:, 0] = compute_prior_median(bound_model.parameters[0])
        return fit_group(bound_model, start_values).to_output()

    (output,) = yield Stage("delta rule", 1, run_batch)
    return FittedRule(bound_model, GroupFit.from_output(output), mechanisms)


def build_start_values(bound_model: BoundModel, parent: FittedRule | None = None) -> np.ndarray:
    """Return start values [participants, parameters] for `bound_model`.

    A parameter starts at the estimates of `parent` if that has one of the same name, and otherwise at its
    fixed value or its prior median.
    """
    return _fill_values(bound_model, parent.estimates if parent else {}, len(bound_model.participant_range))


def _fill_values(bound_model: BoundModel, estimates: Mapping[str, np.ndarray], row_count: int) -> np.ndarray:
    start_values = np.empty((row_count, len(bound_model.parameters)))
    for index, parameter in enumerate(bound_model.parameters):
        if parameter.name in estimates:
            start_values[:, index] = estimates[parameter.name]
        elif parameter.fixed is not None:
            start_values[:, index] = parameter.fixed
        else:
            start_values[:, index] = compute_prior_median(parameter)
    return start_values


def _project_values(
    library: TermLibrary,
    equation: Equation,
    bound_model: BoundModel,
    parent: FittedRule,
    parent_values: np.ndarray,
) -> np.ndarray:
    """Return the values [rows, parameters] at which `equation` approximates `parent` at `parent_values`.

    Each row's coefficients are the least-squares fit to its updates under `parent`, over the library's sample
    points.
    """
    estimates = dict(zip(parent.bound_model.parameter_names, parent_values.T, strict=True))
    start_values = _fill_values(bound_model, estimates, len(parent_values))
    parameter_names = bound_model.parameter_names
    shape = (len(start_values), SAMPLE_POINT_COUNT)

    parent_parameters = {name: estimates[name][:, None] for name in parent.rule.parameters}
    parent_updates = library.evaluate_at_sample(parse_expression(parent.rule.update), **parent_parameters)
    parent_updates = np.nan_to_num(np.broadcast_to(parent_updates, shape), posinf=0, neginf=0)

    parameters = {name: start_values[:, [parameter_names.index(name)]] for name in equation.rule.parameters}
    components = [
        np.broadcast_to(library.evaluate_at_sample(tree, **parameters), shape)
        for tree in equation.components.values()
    ]
    # The shape is [participants, components, points].
    design = np.nan_to_num(np.stack(components, axis=1), posinf=0, neginf=0)

    coefficients = np.linalg.pinv(design @ design.mT, hermitian=True) @ (design @ parent_updates[..., None])
    start_values[:, [parameter_names.index(name) for name in equation.components]] = coefficients[..., 0]
    return start_values


def _project_group(
    project_values: Callable[[np.ndarray], np.ndarray], bound_model: BoundModel, parent: FittedRule
) -> GroupDistribution:
    """Return the group distribution of `parent` on the scale of `bound_model`, linearised over one SD."""
    offsets = np.linalg.cholesky(parent.fit.covariance).T
    parent_x = parent.fit.mean + np.vstack([np.zeros(len(offsets)), offsets, -offsets])
    values = project_values(GroupScale(parent.bound_model).to_values(parent_x))
    x = GroupScale(bound_model).standardise_values(values)
    upper, lower = np.split(x[1:], 2)
    return GroupDistribution(x[0], (upper - lower).T @ (upper - lower) / 4)


def compute_penalty(
    bound_template: BoundTemplate,
    library: TermLibrary,
    structure: CandidateStructure,
    bound_model: BoundModel,
) -> float:
    """Return the penalty for the group means and covariances of `bound_model`, and for the terms' symbols.

    A mean costs log(responses). A covariance costs log(participants), or 2 if it involves a parameter of an
    added mechanism. The parameters of the flexible curve cost `FLEXIBLE_CURVE_PENALTY` instead.
    """
    total_count = len(bound_model.free_indices)
    curve_count = len(FLEXIBLE_CURVE_PARAMETERS) if FLEXIBLE_CURVE in structure.mechanisms else 0
    count_without_curve = total_count - curve_count
    core_count = bound_template.base_parameter_count + len(bound_model.model.rules["learn"].rule.parameters)
    core_penalty = compute_integrated_bic_penalty(
        mean_count=core_count,
        covariance_count=_count_covariances(core_count),
        observation_count=bound_template.response_count,
        covariance_sample_size=max(len(bound_template.trials.participants), COVARIANCE_SAMPLE_SIZE),
    )
    mechanism_penalty = compute_integrated_bic_penalty(
        mean_count=count_without_curve - core_count,
        covariance_count=_count_covariances(count_without_curve) - _count_covariances(core_count),
        observation_count=bound_template.response_count,
        covariance_sample_size=COVARIANCE_SAMPLE_SIZE,
    )
    curve_covariance_count = _count_covariances(total_count) - _count_covariances(count_without_curve)
    curve_penalty = FLEXIBLE_CURVE_PENALTY * (curve_count + curve_covariance_count)
    symbol_count = sum(library.terms[index].symbol_count for index in structure.form.term_indices)
    return core_penalty + mechanism_penalty + curve_penalty + SYMBOL_PENALTY * symbol_count


def _count_covariances(parameter_count: int) -> int:
    return parameter_count * (parameter_count + 1) // 2


def score_structures(
    bound_template: BoundTemplate,
    library: TermLibrary,
    structures: Sequence[CandidateStructure],
    *,
    parents: Sequence[FittedRule],
    pruning_threshold: float,
    seed: int,
    end_progress: float,
) -> Steps[list[ScoredEquation]]:
    """Fit each of `structures` in its own batch, starting from the estimates of its entry in `parents`.

    A fit that cannot reach a score below `pruning_threshold` is stopped early and keeps its Laplace evidence.
    """
    equations = [build_equation(library, structure.form) for structure in structures]
    bound_models = [
        bound_template.bind_rule(equation.rule, structure.mechanisms)
        for equation, structure in zip(equations, structures, strict=True)
    ]
    penalties = [
        compute_penalty(bound_template, library, structure, bound_model)
        for structure, bound_model in zip(structures, bound_models, strict=True)
    ]

    def run_batch(index: int) -> BatchOutput:
        bound_model, parent = bound_models[index], parents[index]
        project_values = partial(_project_values, library, equations[index], bound_model, parent)
        fit = fit_group(
            bound_model,
            project_values(parent.fit.values),
            min_log_evidence=(penalties[index] - pruning_threshold) / 2,
            inherited_group=_project_group(project_values, bound_model, parent),
        )
        if not fit.is_pruned:
            fit = sample_evidence(bound_model, fit, seed)
        return fit.to_output()

    outputs = yield Stage("search", len(structures), run_batch, end_progress)
    return [
        ScoredEquation(
            bound_models[index],
            GroupFit.from_output(output),
            structures[index].mechanisms,
            equations[index],
            penalties[index],
        )
        for index, output in enumerate(outputs)
    ]
