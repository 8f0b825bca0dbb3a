"""Candidate equations: sets of terms whose coefficients are free or tied.

Tied coefficients satisfy the constraint that learning theories state: the update is 0 where the value equals
its target. It turns a Q + b r into alpha (r − Q), and with the term r Q it gives one rate for each outcome.
"""

import ast
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain, count, product
from typing import NamedTuple

import numpy as np

from learnfit.discovery.equation_formatting import build_factored_sum, format_weighted_sum
from learnfit.discovery.term_library import DEPENDENCE_TOLERANCE, TermLibrary, is_in_span
from learnfit.discovery.terms import CandidateTerm
from learnfit.language.syntax import parse_expression
from learnfit_schemas.definitions import Parameter, Rule

# The conventional name of each learning rate, and the conventional form of the expression it multiplies.
LEARNING_RATE_COMPONENTS = {"alpha": "r - Q", "alpha_pos": "r * (1 - Q)", "alpha_neg": "(r - 1) * Q"}
# The number of values tried for each term parameter when a rule is decomposed into terms.
MAX_PARAMETER_GUESSES = 6


class EquationForm(NamedTuple):
    """The structure of an equation, without values for its coefficients."""

    # Indices into the library's terms, in ascending order.
    term_indices: tuple[int, ...]
    is_tied: bool = False


@dataclass(frozen=True, eq=False)
class Equation:
    """A form as a sum of components, each an expression multiplied by one named coefficient.

    A component is a single term if the form is untied, and a linear combination of terms if it is tied.
    """

    form: EquationForm
    # The expression of each component, by the name of its coefficient.
    components: dict[str, ast.expr]
    # The matrix [terms of the form, components] that maps the components' coefficients to the terms'.
    basis: np.ndarray
    rule: Rule


def build_form(library: TermLibrary, term_indices: Iterable[int], should_tie: bool) -> EquationForm:
    """Return the form with these terms. It is tied if `should_tie` is true and tying eliminates no term."""
    sorted_indices = tuple(sorted(term_indices))
    is_tied = should_tie and _find_tied_basis(library, sorted_indices) is not None
    return EquationForm(sorted_indices, is_tied)


def _find_tied_basis(library: TermLibrary, term_indices: tuple[int, ...]) -> np.ndarray | None:
    """Return a sparse basis [terms, components] of the linear combinations that are 0 where Q = r.

    Return None if the constraint has no effect, eliminates a term, or needs weights that are not simple
    fractions.
    """
    values_at_target = library.term_values_at_target[:, term_indices]
    if not np.isfinite(values_at_target).all():
        return None
    term_count = len(term_indices)
    norms = np.linalg.norm(library.term_values[:, term_indices], axis=0)
    columns = values_at_target / norms
    symbol_counts = [library.terms[index].symbol_count for index in term_indices]
    pivots: list[int] = []
    basis_vectors = []
    # With the longest terms as pivots, the result is r (1 − Q) rather than (r − Q) plus a correction.
    for index in sorted(range(term_count), key=lambda index: -symbol_counts[index]):
        pivot_weights = np.linalg.lstsq(columns[:, pivots], columns[:, index])[0]
        if np.linalg.norm(columns[:, pivots] @ pivot_weights - columns[:, index]) > DEPENDENCE_TOLERANCE:
            pivots.append(index)
            continue
        pivot_weights = np.where(np.abs(pivot_weights) > 1e-7, pivot_weights, 0)
        vector = np.eye(term_count)[index]
        vector[pivots] = -pivot_weights * norms[index] / norms[pivots]
        basis_vectors.append([float(Fraction(weight).limit_denominator(100)) for weight in vector])
    basis = np.array(basis_vectors).reshape(-1, term_count).T
    satisfies_constraint = np.allclose((columns * norms) @ basis, 0, atol=1e-7)
    uses_every_term = basis.any(axis=1).all()
    return basis if pivots and satisfies_constraint and uses_every_term else None


def build_equation(library: TermLibrary, form: EquationForm) -> Equation:
    """Name the coefficients of `form`, and build the rule in which they are free parameters."""
    terms = [library.terms[index] for index in form.term_indices]
    basis, component_values = _build_component_basis(library, form)
    learning_rate_trees = {
        name: parse_expression(text)
        for name, text in LEARNING_RATE_COMPONENTS.items()
        if name not in library.reserved_names
    }
    generic_names = chain("abcd", (f"c{number}" for number in count(5)))
    available_names = (name for name in generic_names if name not in library.reserved_names)

    components, coefficients = {}, {}
    for weights, values in zip(basis.T, component_values.T, strict=True):
        for name, tree in learning_rate_trees.items():
            if np.allclose(library.evaluate_at_sample(tree), values):
                components[name] = tree
                break
        else:
            name = next(available_names)
            components[name] = build_factored_sum(weights, [term.tree for term in terms])
        coefficients[name] = build_coefficient_parameter(10.0 ** -round(np.log10(np.abs(values).max())))
    rule = library.parsed_terms.build_rule(format_weighted_sum(components.items()), coefficients)
    return Equation(form, components, basis, rule)


def build_coefficient_parameter(scale: float) -> Parameter:
    """Return a practically unbounded coefficient, for a component whose magnitude is about 1 / `scale`."""
    # The prior expects one step to change the value by less than its whole range.
    return Parameter(bounds=(-100 * scale, 100 * scale), prior=f"normal(0, {scale / 2:g})")


def _build_component_basis(library: TermLibrary, form: EquationForm) -> tuple[np.ndarray, np.ndarray]:
    """Return the basis [terms, components] of `form` and its values [points, components].

    A tied component has the sign of the prediction error. Components that are led by the reward come first.
    """
    terms = [library.terms[index] for index in form.term_indices]
    basis = _find_tied_basis(library, form.term_indices) if form.is_tied else None
    if basis is None:
        basis = np.eye(len(terms))
    values = library.term_values[:, form.term_indices] @ basis
    if form.is_tied:
        prediction_errors = library.sample_points["r"] - library.sample_points["Q"]
        signs = np.where(prediction_errors @ values < 0, -1, 1)
        basis, values = basis * signs, values * signs
    order = np.argsort([not _is_reward_component(terms, weights) for weights in basis.T], kind="stable")
    return basis[:, order], values[:, order]


def _is_reward_component(terms: Sequence[CandidateTerm], weights: np.ndarray) -> bool:
    """Return whether the shortest of `terms` with a nonzero weight reads `r`."""
    included_terms = [term for term, weight in zip(terms, weights, strict=True) if weight]
    shortest_term = min(included_terms, key=lambda term: term.symbol_count)
    return any(isinstance(node, ast.Name) and node.id == "r" for node in ast.walk(shortest_term.tree))


def find_rule_terms(
    library: TermLibrary, rule: Rule, parameter_values: Mapping[str, float]
) -> tuple[int, ...] | None:
    """Return the indices of a minimal set of terms that spans `rule` at `parameter_values`.

    Shorter terms are preferred. Return None if the library cannot express the rule.
    """
    update = library.evaluate_at_sample(parse_expression(rule.update), **parameter_values)
    if not np.isfinite(update).all():
        return None
    # The rule may have another name for a term parameter, so each of the rule's values is tried for it.
    guesses = [1.0, *parameter_values.values()][:MAX_PARAMETER_GUESSES]
    guesses_by_parameter = [
        [parameter_values[name]] if name in parameter_values else guesses for name in library.term_parameters
    ]
    shortest_first = np.argsort([term.symbol_count for term in library.terms])
    for guess in product(*guesses_by_parameter):
        term_values = library.evaluate_terms(**dict(zip(library.term_parameters, guess, strict=True)))
        norms = np.linalg.norm(term_values, axis=0)
        columns = term_values / np.fmax(norms, 1e-300)
        usable_indices = [int(index) for index in shortest_first if 0 < norms[index] < np.inf]
        if not is_in_span(update, columns[:, usable_indices]):
            continue
        required_indices = usable_indices
        for index in reversed(usable_indices):
            other_indices = [other for other in required_indices if other != index]
            if is_in_span(update, columns[:, other_indices]):
                required_indices = other_indices
        return tuple(sorted(required_indices))
    return None
