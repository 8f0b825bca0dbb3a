"""The catalogue rules that initialise a search, and with which its result is compared."""

import numpy as np
import pandas as pd
from scipy.optimize import linprog

from learnfit import catalogue
from learnfit.discovery.discovered_equation import DiscoveredEquation
from learnfit.discovery.equation_forms import build_coefficient_parameter, find_rule_terms
from learnfit.discovery.term_library import TermLibrary
from learnfit.language.syntax import parse_expression
from learnfit_schemas.definitions import Rule

# For each reference rule, the parameters in which its update is linear.
REFERENCE_COEFFICIENTS = {
    "rw": ("alpha",),
    "rw_asym": ("alpha_pos", "alpha_neg"),
    "rw_decay": (),
    "qqw": ("a", "b"),
}
# A coefficient's interval is widened by this fraction of it, since noise-free data give a width of 0.
COEFFICIENT_TOLERANCE = 0.02


def build_comparable_rule(rule_name: str) -> Rule:
    """Return the reference rule `rule_name`, with its coefficients unbounded like a discovered rule's.

    A group distribution is normal in the logit of a parameter within its bounds. With the catalogue's bounds
    it would have another shape, which alone changes the evidence.
    """
    rule = catalogue.load_rule(rule_name)
    coefficients = dict.fromkeys(REFERENCE_COEFFICIENTS[rule_name], build_coefficient_parameter(1))
    return rule.model_copy(update={"parameters": rule.parameters | coefficients})


def find_reference_rule_terms(library: TermLibrary) -> dict[str, tuple[int, ...]]:
    """Return the term indices of each reference rule that `library` can express."""
    terms_by_rule = {}
    for rule_name in REFERENCE_COEFFICIENTS:
        rule = catalogue.load_rule(rule_name)
        # The coefficients get unequal values, so that no term cancels.
        parameter_values = {
            name: library.sample_points.get(name, 0.3 + 0.2 * index)
            for index, name in enumerate(rule.parameters)
        }
        if term_indices := find_rule_terms(library, rule, parameter_values):
            terms_by_rule[rule_name] = term_indices
    return terms_by_rule


def find_matching_rule(
    library: TermLibrary, discovered: DiscoveredEquation, terms_table: pd.DataFrame, was_tie_tested: bool
) -> str | None:
    """Return the name of the reference rule of which `discovered` is an instance, if there is one.

    The rule must have the same terms, and parameter values within its bounds that put each coefficient in its
    interval in `terms_table`. If `was_tie_tested`, an untied equation has beaten the tied one, perhaps
    because participants differ, and matches no rule with fewer coefficients than terms.
    """
    if discovered.predicts_next_value:
        # The catalogue rules' terms describe the change in Q, so they are not comparable.
        return None
    form = discovered.equation.form
    for rule_name, term_indices in find_reference_rule_terms(library).items():
        is_rule_tied = len(REFERENCE_COEFFICIENTS[rule_name]) < len(term_indices)
        is_tie_rejected = was_tie_tested and is_rule_tied and not form.is_tied
        if term_indices == form.term_indices and not is_tie_rejected:
            return rule_name if _admits_coefficients(library, rule_name, discovered, terms_table) else None
    return None


def _admits_coefficients(
    library: TermLibrary, rule_name: str, discovered: DiscoveredEquation, terms_table: pd.DataFrame
) -> bool:
    """Return whether the rule `rule_name`, which has the terms of `discovered`, can have its coefficients."""
    rule, names = catalogue.load_rule(rule_name), REFERENCE_COEFFICIENTS[rule_name]
    equation = discovered.equation
    # A parameter inside the rule's terms may have another name in the library.
    term_parameter_values = [
        library.sample_points[name] for name in equation.rule.parameters if name not in equation.components
    ]
    inner_names = [name for name in rule.parameters if name not in names]
    inner_values = dict(zip(inner_names, term_parameter_values, strict=False))
    if len(inner_values) < len(inner_names):
        return False

    def compute_term_coefficients(values: np.ndarray) -> np.ndarray:
        parameters = inner_values | dict(zip(names, values, strict=True))
        update = library.evaluate_at_sample(parse_expression(rule.update), **parameters)
        return np.asarray(np.linalg.lstsq(library.term_values[:, equation.form.term_indices], update)[0])

    offset = compute_term_coefficients(np.zeros(len(names)))
    tolerance = COEFFICIENT_TOLERANCE * terms_table["coefficient"].abs()
    lower = (terms_table["lower"] - tolerance).to_numpy() - offset
    upper = (terms_table["upper"] + tolerance).to_numpy() - offset
    if not names or not np.isfinite([lower, upper]).all():
        return bool(np.all((lower <= 0) & (upper >= 0)))
    weights = np.column_stack([compute_term_coefficients(unit) - offset for unit in np.eye(len(names))])
    solution = linprog(
        np.zeros(len(names)),
        A_ub=np.vstack([weights, -weights]),
        b_ub=np.concatenate([upper, -lower]),
        bounds=[rule.parameters[name].bounds for name in names],
    )
    return bool(solution.success)
