"""Collect the parameters of a definition, its rules and its modulations, and apply a spec's overrides."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from learnfit import catalogue
from learnfit.language.expressions import evaluate_expression, find_variables
from learnfit.language.priors import parse_distribution
from learnfit.language.syntax import parse_expression
from learnfit.language.translate import RuleBinding
from learnfit_schemas.definitions import Definition, Parameter, Rule, RuleSlot
from learnfit_schemas.errors import InputError, format_unknown_name_message, prefix_error_path
from learnfit_schemas.models import ModelOptions, Modulation, ParameterOptions

DEFAULT_WEIGHT = Parameter(
    bounds=(-10, 10), prior="normal(0, 3)", typical="normal(0, 2)", about="weight of the modulation"
)
# `DEFAULT_WEIGHT` suits a modulator whose SD is between this value and ten times this value.
MIN_MODULATOR_SD = 0.15


@dataclass(frozen=True)
class ModelParameter:
    """A parameter with all overrides applied."""

    name: str
    # The name in the equations: `alpha` for `alpha[placebo]`.
    base_name: str
    bounds: tuple[float, float]
    prior: str
    typical: str
    fixed: float | None = None
    by: str | None = None
    modulation: Modulation | None = None
    # The name of the parameter that is the weight of `modulation`.
    weight_name: str | None = None
    only_with: str | None = None
    nested_at: str | None = None
    per_option: str | None = None
    # False if `prior` is the default, which depends on the bounds alone.
    has_stated_prior: bool = True
    # Set by binding to data: the level of `by` to which it applies, and the columns by which it varies.
    level: str | None = None
    covariate_columns: tuple[str, ...] = ()


def resolve_parameters(
    definition: Definition, rules: Mapping[str, RuleBinding], options: ModelOptions
) -> dict[str, ModelParameter]:
    """Return the parameters of `rules`, then those of `definition`, then the weights of modulations."""
    declarations = [
        (name, _adapt_rule_parameter(binding.rule, rule_parameter_name, name, definition, slot_name))
        for slot_name, binding in rules.items()
        for rule_parameter_name, name in binding.parameter_names.items()
    ]
    declarations += definition.parameters.items()
    weight_names = _choose_weight_names(options, dict(declarations))
    declarations += [(weight_name, DEFAULT_WEIGHT) for weight_name in weight_names.values()]
    names = [name for name, _ in declarations]
    if duplicates := find_duplicates(names):
        raise InputError(f"The model and its rules have two parameters called {duplicates[0]!r}. Rename one.")
    if unknown_names := [name for name in options.parameters if name not in names]:
        message = format_unknown_name_message("parameter", unknown_names[0], names)
        raise InputError(message, f"parameters.{unknown_names[0]}")
    if modulated_weights := [name for name in weight_names.values() if name in weight_names]:
        raise InputError(
            "A modulation's weight cannot itself be modulated.", f"parameters.{modulated_weights[0]}"
        )

    preset_priors = _get_preset_priors(definition, options.priors, names)
    parameters = {}
    for name, declaration in declarations:
        overrides = options.parameters.get(name, ParameterOptions())
        with prefix_error_path(f"parameters.{name}"):
            parameter = _apply_overrides(name, declaration, overrides, preset_priors.get(name))
        parameters[name] = replace(parameter, weight_name=weight_names.get(name))
    return parameters


def find_duplicates(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]


def substitute_level_counts(expression: str, level_counts: Mapping[str, int]) -> str:
    """Replace each `levels(column)` in `expression` by its entry in `level_counts`, or else by 2."""
    return re.sub(r"\blevels\(\s*(\w+)\s*\)", lambda match: str(level_counts.get(match[1], 2)), expression)


def rescale_weight(weight: ModelParameter, modulator_sd: float) -> ModelParameter:
    """Scale the default bounds and prior of a modulation's `weight` by a power of ten to suit `modulator_sd`.

    Otherwise the evidence would depend on units, such as whether times are in seconds or milliseconds.
    """
    scale = 10.0 ** -np.clip(np.floor(np.log10(modulator_sd / MIN_MODULATOR_SD)), -9, 9)
    limit = float(10 * scale)
    low, high = bounds = (-limit, limit) if weight.bounds == DEFAULT_WEIGHT.bounds else weight.bounds
    # Stated bounds keep the scaled prior if they have room for it, so that widening them changes nothing.
    if scale == 1 or weight.prior != DEFAULT_WEIGHT.prior or not (low <= 0 <= high and high - low >= limit):
        return weight
    has_default_typical = weight.typical == DEFAULT_WEIGHT.typical
    return replace(
        weight,
        bounds=bounds,
        prior=f"normal(0, {3 * scale:g})",
        typical=f"normal(0, {2 * scale:g})" if has_default_typical else weight.typical,
    )


def _choose_weight_names(options: ModelOptions, declared_names: Collection[str]) -> dict[str, str]:
    """Return the name of the weight for each modulated parameter: `omega`, unless that is ambiguous."""
    modulated_names = [name for name, overrides in options.parameters.items() if overrides.modulated_by]
    if len(modulated_names) == 1 and "omega" not in declared_names:
        return {modulated_names[0]: "omega"}
    return {name: f"omega_{name}" for name in modulated_names}


def _get_preset_priors(
    definition: Definition, preset_name: str | None, parameter_names: list[str]
) -> Mapping[str, str]:
    """Return the set of priors `preset_name`. It may name the parameters of any rule in the catalogue."""
    if not preset_name:
        return {}
    if preset_name not in definition.priors:
        raise InputError(
            format_unknown_name_message("set of priors", preset_name, definition.priors), "priors"
        )
    priors = definition.priors[preset_name]
    valid_names = set(parameter_names)
    for rule_name in catalogue.list_names("rule"):
        valid_names.update(catalogue.load_rule(rule_name).parameters)
    if unknown_names := [name for name in priors if name not in valid_names]:
        message = format_unknown_name_message("parameter", unknown_names[0], valid_names)
        raise InputError(message, f"definition.priors.{preset_name}")
    return priors


def _adapt_rule_parameter(
    rule: Rule, rule_parameter_name: str, name: str, definition: Definition, slot_name: str
) -> Parameter:
    """Apply the `typical` and `nested_at` of `definition` to a parameter of `rule` that it calls `name`."""
    parameter = rule.parameters[rule_parameter_name]
    typical = parameter.typical
    # A rule from outside the catalogue, such as a discovered one, keeps the typical values that it states.
    if typical is None or rule.name in catalogue.list_names("rule"):
        typical = definition.typical.get(name, typical)
    nested_at = parameter.nested_at
    if isinstance(nested_at, str) and nested_at.isidentifier():
        # This is a parameter of a simpler rule, which the same slot would rename.
        nested_at = get_slot_parameter_name(definition.rules.get(slot_name, RuleSlot()), nested_at)
    nested_at = definition.nested_at.get(name, nested_at)
    return parameter.model_copy(update={"typical": typical, "nested_at": nested_at})


def get_slot_parameter_name(slot: RuleSlot, rule_parameter_name: str) -> str:
    """Return the model's name for a parameter of the rule in `slot`."""
    return slot.names.get(rule_parameter_name, slot.prefix + rule_parameter_name)


def _apply_overrides(
    name: str, parameter: Parameter, overrides: ParameterOptions, preset_prior: str | None
) -> ModelParameter:
    """Combine a declared `parameter` with `overrides`, and validate its distributions and expressions."""
    bounds = overrides.bounds or parameter.bounds
    low, high = bounds
    if overrides.fixed is not None and not low <= overrides.fixed <= high:
        raise InputError(
            f"{overrides.fixed:g} is outside the bounds {low:g} to {high:g}. Change `bounds` too.", "fixed"
        )
    if parameter.per_option and (overrides.by or overrides.modulated_by):
        raise InputError(f"{name} has a value for each option, so it takes neither `by` nor `modulated_by`.")
    stated_prior = overrides.prior or preset_prior or parameter.prior or None
    rescaled_beta = f"beta(1.1, 1.1, {low!r}, {high!r})"
    # Any other density would pull an estimate by an amount that depends on the width of the bounds. The
    # limits 0 and 1 are exempt, since they belong to a rate or a probability and are not a choice.
    prior = stated_prior or (rescaled_beta if (low, high) == (0, 1) else f"uniform({low!r}, {high!r})")
    with prefix_error_path("prior"):
        _check_prior(prior, bounds, is_free=overrides.fixed is None)
    typical = overrides.typical or parameter.typical or stated_prior or rescaled_beta
    with prefix_error_path("typical"):
        parse_distribution(typical)
    modulation = overrides.modulated_by
    if isinstance(modulation, str):
        modulation = Modulation(column=modulation)
    nested_at = None if parameter.nested_at is None else str(parameter.nested_at)
    if nested_at:
        # Evaluating the expression at arbitrary values validates it.
        with prefix_error_path("nested_at"):
            tree = parse_expression(substitute_level_counts(nested_at, {}))
            evaluate_expression(tree, dict.fromkeys(find_variables(tree), 0.5))
    return ModelParameter(
        name=name,
        base_name=name,
        bounds=bounds,
        prior=prior,
        typical=typical,
        fixed=overrides.fixed,
        by=overrides.by,
        modulation=modulation,
        only_with=parameter.only_with,
        nested_at=nested_at,
        per_option=parameter.per_option,
        has_stated_prior=stated_prior is not None,
    )


@lru_cache(maxsize=1024)
def _check_prior(prior: str, bounds: tuple[float, float], is_free: bool) -> None:
    """Raise unless `prior` has a finite density and, for a free parameter, covers all of `bounds`."""
    distribution = parse_distribution(prior)
    distribution.build_log_density(bounds)
    if is_free and (support := distribution.compute_support(bounds)) != bounds:
        raise InputError(
            f"{prior} covers only {support[0]:g} to {support[1]:g}, "
            f"but the bounds are {bounds[0]:g} to {bounds[1]:g}. Change one of them to agree with the other."
        )
