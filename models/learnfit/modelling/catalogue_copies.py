"""Recognise a user's copy of a catalogue model or rule, and whether its equations are still the same."""

import ast
from collections.abc import Sequence

from learnfit import catalogue
from learnfit.language.liveness import find_live_statements, iterate_assignments
from learnfit.language.source_text import rename_variables
from learnfit.language.syntax import find_names, parse_expression, parse_statements
from learnfit_schemas.definitions import Definition, Rule

# The share of a catalogue model's assignments that a definition with another name must have to be its copy.
MIN_SHARED_ASSIGNMENTS = 0.5


def find_copied_model(definition: Definition) -> Definition | None:
    """Return the catalogue model that `definition` was copied from, judging by its lines and description."""
    if _is_catalogue_model(definition):
        return definition
    assignments = _format_assignments(definition)
    # For each candidate, the Jaccard index of the assignments, and then whether the label is the same.
    similarities: dict[str, tuple[float, bool]] = {}
    for original in _load_models():
        original_assignments = _format_assignments(original)
        shared_count = len(assignments & original_assignments)
        has_same_label = _has_same_label(definition, original)
        if has_same_label or shared_count >= MIN_SHARED_ASSIGNMENTS * len(original_assignments):
            similarities[original.name] = (
                shared_count / len(assignments | original_assignments),
                has_same_label,
            )
    return catalogue.load_model(max(similarities, key=similarities.__getitem__)) if similarities else None


def get_valid_model_citation(definition: Definition) -> str:
    """Return the citation of `definition`, or "" if it is a catalogue model's and the equations are not."""
    if not definition.citation or _is_catalogue_model(definition):
        return definition.citation
    originals = [original for original in _load_models() if original.citation == definition.citation]
    if not originals or _format_equations(definition) in map(_format_equations, originals):
        return definition.citation
    copied_model = find_copied_model(definition)
    is_inherited = copied_model in originals or any(
        _has_same_label(definition, original) for original in originals
    )
    return "" if is_inherited else definition.citation


def get_valid_rule_citation(rule: Rule) -> str:
    """Return the citation of `rule`, or "" if it is a catalogue rule's and the update is not."""
    originals = map(catalogue.load_rule, catalogue.list_names("rule"))
    cited_updates = [_format_update(original) for original in originals if original.citation == rule.citation]
    return rule.citation if not cited_updates or _format_update(rule) in cited_updates else ""


def _is_catalogue_model(definition: Definition) -> bool:
    """Return whether `definition` is unchanged. Unlike the other tests, this loads only one file."""
    name = definition.name
    return name in catalogue.list_names("model") and definition == catalogue.load_model(name)


def _load_models() -> Sequence[Definition]:
    return [catalogue.load_model(name) for name in catalogue.list_names("model")]


def _has_same_label(definition: Definition, original: Definition) -> bool:
    return definition.name == original.name or definition.about == original.about


def _format_assignments(definition: Definition) -> set[str]:
    return {ast.unparse(statement) for statement in iterate_assignments(parse_statements(definition.trial))}


def _format_equations(definition: Definition) -> list[str]:
    """Return the live statements of `definition` and the initial values that they read, in a normal form."""
    statements = find_live_statements(definition)
    names = find_names(*statements)
    states = [
        f"{name} {state.shape} {state.start}" for name, state in definition.state.items() if name in names
    ]
    return [*sorted(states), *map(ast.unparse, statements)]


def _format_update(rule: Rule) -> str:
    """Return the update of `rule` in a normal form that does not depend on the names of its parameters."""
    numbered_names = {name: f"parameter{index}" for index, name in enumerate(rule.parameters)}
    return rename_variables(ast.unparse(parse_expression(rule.update)), numbered_names)
