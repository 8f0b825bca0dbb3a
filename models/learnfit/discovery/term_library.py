"""The terms that a dataset can distinguish, and their values at a sample of the rule's inputs."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from learnfit.core.random_streams import create_random_stream
from learnfit.data.trials import Trials
from learnfit.discovery.base_model import BoundTemplate
from learnfit.discovery.terms import RULE_VARIABLES, CandidateTerm, ParsedTerms
from learnfit.language import graph
from learnfit.language.expressions import evaluate_expression, find_variables
from learnfit.language.priors import parse_distribution
from learnfit.language.program import StateStore
from learnfit.modelling.bind import BoundModel
from learnfit.modelling.parameters import ModelParameter
from learnfit_schemas.errors import InputError, format_unknown_name_message, prefix_error_path

SAMPLE_POINT_COUNT = 256
# The number of sample points at the minimum, and at the maximum, of each variable.
EXTREME_POINT_COUNT = 3
# Columns of unit norm are linearly dependent if a combination of them has a smaller norm than this.
DEPENDENCE_TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class TermLibrary:
    """The distinct terms, and a sample of the inputs with which the base model calls its rule."""

    parsed_terms: ParsedTerms
    terms: list[CandidateTerm]
    # An array [points] for `Q`, `r`, `t` and each column, and the prior median of each term parameter.
    sample_points: dict[str, Any]
    # The free parameters inside terms.
    term_parameters: dict[str, ModelParameter]
    # The names that a coefficient must not have.
    reserved_names: frozenset[str]
    # The reason for excluding each of the other parsed terms, by its text.
    exclusion_reasons: dict[str, str]

    def evaluate_at_sample(self, tree: ast.expr, **overrides: Any) -> np.ndarray:
        """Evaluate `tree` at each sample point, with the variables in `overrides` replaced."""
        values = evaluate_expression(tree, self.sample_points | overrides)
        return np.asarray(values + np.zeros(SAMPLE_POINT_COUNT))

    def evaluate_terms(self, **overrides: Any) -> np.ndarray:
        """Return the values [points, terms] of all terms, with the variables in `overrides` replaced."""
        return np.column_stack([self.evaluate_at_sample(term.tree, **overrides) for term in self.terms])

    @cached_property
    def term_values(self) -> np.ndarray:
        """The values [points, terms] at the sample points."""
        return self.evaluate_terms()

    @cached_property
    def term_values_at_target(self) -> np.ndarray:
        """The values [points, terms] where `Q` equals its target `r`."""
        return self.evaluate_terms(Q=self.sample_points["r"])

    @cached_property
    def linear_indices(self) -> tuple[int, ...]:
        """The indices of the terms that are linear combinations of 1, `Q` and `r`."""
        basis = np.column_stack(
            [np.ones(SAMPLE_POINT_COUNT), self.sample_points["Q"], self.sample_points["r"]]
        )
        return tuple(index for index, values in enumerate(self.term_values.T) if is_in_span(values, basis))

    def is_linearly_independent(self, term_indices: Sequence[int]) -> bool:
        columns = self.term_values[:, list(term_indices)]
        singular_values = np.linalg.svd(columns / np.linalg.norm(columns, axis=0), compute_uv=False)
        return bool(singular_values[-1] > DEPENDENCE_TOLERANCE)

    def format_terms(self, term_indices: Sequence[int]) -> str:
        """Return the texts of the terms at `term_indices`, separated by commas."""
        return ", ".join(self.terms[index].text for index in term_indices)


def is_in_span(vector: np.ndarray, columns: np.ndarray) -> bool:
    residual = vector - columns @ np.linalg.lstsq(columns, vector)[0]
    return bool(np.linalg.norm(residual) < DEPENDENCE_TOLERANCE * np.linalg.norm(vector))


def compute_trial_numbers(trials: Trials) -> np.ndarray:
    """Return each row's `t`, which starts from 1 after every reset."""
    episode_starts = np.flatnonzero(trials.reset)[np.cumsum(trials.reset) - 1]
    return np.asarray(np.arange(1.0, len(trials.reset) + 1) - episode_starts)


def compute_prior_median(parameter: ModelParameter) -> float:
    return float(parse_distribution(parameter.prior).compute_quantiles(np.array(0.5), parameter.bounds))


def build_term_library(parsed_terms: ParsedTerms, bound_template: BoundTemplate) -> TermLibrary:
    """Return the library of the terms that the trials of `bound_template` can identify.

    Of several proportional terms, the one with the fewest symbols is retained.
    """
    template = bound_template.template
    model = template.build_model(parsed_terms.combined_rule)
    term_parameters = {name: model.parameters[name] for name in parsed_terms.parameters}
    sample_points = _sample_rule_inputs(parsed_terms, bound_template)
    sample_points |= {name: compute_prior_median(parameter) for name, parameter in term_parameters.items()}
    reserved_names = frozenset([*template.reserved_names, *model.task.columns, *sample_points])
    full_library = TermLibrary(
        parsed_terms, parsed_terms.terms, sample_points, term_parameters, reserved_names, exclusion_reasons={}
    )
    return _exclude_redundant_terms(full_library, template.has_numeric_responses)


def _exclude_redundant_terms(library: TermLibrary, has_numeric_responses: bool) -> TermLibrary:
    terms = library.terms
    retained_indices: list[int] = []
    reasons = {}
    for index in sorted(range(len(terms)), key=lambda index: terms[index].symbol_count):
        text, values = terms[index].text, library.term_values[:, index]
        if not np.all(np.abs(values) < 1e9):
            raise InputError(f"`{text}` is not finite, or exceeds 1e9, on some trials.", f"terms.{index}")
        if np.abs(values).max() < 1e-9:
            reasons[text] = "is always 0"
        elif not has_numeric_responses and np.ptp(values) == 0:
            reasons[text] = "would only shift the values, which choices cannot show"
        elif proportional_indices := [
            other for other in retained_indices if not library.is_linearly_independent([index, other])
        ]:
            reasons[text] = f"is the same as `{terms[proportional_indices[0]].text}` on these data"
        else:
            retained_indices.append(index)
    if not retained_indices:
        details = "; ".join(f"`{text}` {reason}" for text, reason in reasons.items())
        raise InputError(f"Every term was excluded: {details}.", "terms")
    return replace(
        library, terms=[terms[index] for index in sorted(retained_indices)], exclusion_reasons=reasons
    )


def _sample_rule_inputs(parsed_terms: ParsedTerms, bound_template: BoundTemplate) -> dict[str, Any]:
    """Return an array [points] for each variable that the terms read, except their parameters.

    `Q` is uniform. The other variables come from the calls of `learn` on randomly chosen trials.
    """
    trials = bound_template.trials
    rng = create_random_stream(0, "probe")
    bound_model = bound_template.bind_rule(parsed_terms.combined_rule)
    columns = _get_term_columns(parsed_terms, trials) | {"t": compute_trial_numbers(trials)}
    targets = _compute_learning_targets(bound_model, rng)

    is_learning = np.isfinite(targets) & ~trials.skipped
    for name, column in columns.items():
        if np.any(is_learning & np.isnan(column)):
            raise InputError(
                f"Column {name!r} is missing on some trials with an outcome. "
                "Fill in those values, or remove the terms that read it.",
                "terms",
            )
    call_indices, row_indices = np.nonzero(is_learning)
    if not len(row_indices):
        raise InputError("No trial has an outcome to learn from.", "data")

    inputs = {"r": targets[call_indices, row_indices]}
    inputs |= {name: column[row_indices] for name, column in columns.items()}
    sample_indices = rng.integers(len(row_indices), size=SAMPLE_POINT_COUNT)
    # Include each variable's extremes, so that a rare event or a pole on the first trial is in the sample.
    extremes = [(values.argmin(), values.argmax()) for values in inputs.values()]
    extreme_indices = np.repeat(extremes, EXTREME_POINT_COUNT)
    sample_indices[: len(extreme_indices)] = extreme_indices
    sample = {name: values[sample_indices] for name, values in inputs.items()}
    return sample | {"Q": rng.uniform(0.05, 0.95, SAMPLE_POINT_COUNT)}


def _get_term_columns(parsed_terms: ParsedTerms, trials: Trials) -> dict[str, np.ndarray]:
    """Return the columns of `trials` that the terms read, sorted by name. An unknown name is an error."""
    non_column_names = {*RULE_VARIABLES, *parsed_terms.parameters}
    column_names: set[str] = set()
    for index, term in enumerate(parsed_terms.terms):
        column_names |= find_variables(term.tree) - non_column_names
        if unknown_names := column_names - trials.values.keys():
            valid_names = [*non_column_names, *trials.frame.columns]
            message = format_unknown_name_message("name", min(unknown_names), valid_names)
            raise InputError(
                f"{message} A free parameter needs an entry in `term_parameters`.", f"terms.{index}"
            )
    return {name: trials.values[name] for name in sorted(column_names)}


def _compute_learning_targets(bound_model: BoundModel, rng: np.random.Generator) -> np.ndarray:
    """Return the target `r` [calls, trials] of each call of `learn` in the model's program."""
    trials = bound_model.trials
    trial_count = len(trials.reset)
    with prefix_error_path("terms"):
        steps = bound_model.compiled_model.program.steps
    stored_values = [step.value for step in steps if isinstance(step, StateStore)]
    calls = [node for node in graph.walk_nodes(stored_values) if node.op == "step" and node.value == "learn"]
    targets = np.empty((len(calls), trial_count))
    for call_index, call in enumerate(calls):
        target = call.args[2]
        if target.is_varying:
            # The target is itself a learned value, so the data do not determine it.
            targets[call_index] = rng.random(trial_count)
        else:
            targets[call_index] = graph.evaluate_node(
                target, lambda leaf: trials.values.get(leaf.value.name, np.nan)
            )
    return targets
