"""The base model of a discovery: the model into whose `learn` slot each candidate rule is inserted."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from learnfit import catalogue
from learnfit.data.sources import Sources
from learnfit.data.trials import Trials
from learnfit.discovery.flexible_curve import FLEXIBLE_CURVE, add_flexible_curve, find_report_curves
from learnfit.discovery.rating_filter import FILTER_MECHANISMS, build_rating_filter
from learnfit.discovery.rating_jitter import MIN_CENSORING_MARGIN, add_rating_jitter, find_censoring_margin
from learnfit.modelling.bind import BoundModel, bind_model
from learnfit.modelling.mechanisms import MECHANISMS
from learnfit.modelling.resolve import Model, resolve_model
from learnfit_schemas.definitions import Definition, Rule
from learnfit_schemas.errors import InputError
from learnfit_schemas.models import ModelOptions, ModelSpec

# Names of the catalogue's mechanisms or `FLEXIBLE_CURVE`, as `sort_mechanisms` orders them.
type Mechanisms = tuple[str, ...]


def sort_mechanisms(names: Iterable[str]) -> Mechanisms:
    return tuple(sorted(set(names), key=[*MECHANISMS, FLEXIBLE_CURVE].index))


@dataclass(frozen=True, eq=False)
class BaseModelTemplate:
    """A model whose `learn` slot is empty."""

    # Its `mechanisms` are those that the spec names, which every candidate has.
    options: ModelOptions
    # True for responses such as ratings, and false for choices.
    has_numeric_responses: bool
    # For the rating filter: the distance from 0 or 1 within which a rating is censored.
    censoring_margin: float = MIN_CENSORING_MARGIN

    @property
    def is_rating_filter(self) -> bool:
        """Whether the model is the catalogue's `rating`, which the Kalman filter replaces."""
        return self.options.definition is catalogue.load_model("rating")

    def list_mechanisms(self, added_mechanisms: Mechanisms) -> Mechanisms:
        """Return the mechanisms that the spec names, together with `added_mechanisms`."""
        return sort_mechanisms([*self.options.mechanisms, *added_mechanisms])

    def build_model(self, rule: Rule, added_mechanisms: Mechanisms = ()) -> Model:
        """Return the model with `added_mechanisms`, and with `rule` in its `learn` slot."""
        mechanisms = [name for name in self.list_mechanisms(added_mechanisms) if name != FLEXIBLE_CURVE]
        name = "+".join([self.options.name or "", *(name for name in mechanisms if name in added_mechanisms)])
        options = self.options.model_copy(update={"rule": rule, "name": name, "mechanisms": mechanisms})
        if self.is_rating_filter:
            options = _replace_definition(
                options, build_rating_filter(tuple(mechanisms), self.censoring_margin)
            )
        model = resolve_model(options)
        if FLEXIBLE_CURVE in added_mechanisms:
            return resolve_model(_replace_definition(options, add_flexible_curve(model)))
        return model

    @cached_property
    def placeholder_model(self) -> Model:
        """The model with a rule that adds no parameter and no column."""
        return self.build_model(Rule(update="r"))

    @cached_property
    def reserved_names(self) -> set[str]:
        """The names of the model's parameters and state variables, which a rule must not reuse."""
        return {*self.placeholder_model.parameters, *self.placeholder_model.definition.state}

    @property
    def addable_mechanisms(self) -> Mechanisms:
        """The catalogue's mechanisms that suit the model and that it lacks."""
        if self.is_rating_filter:
            return tuple(name for name in FILTER_MECHANISMS if name not in self.options.mechanisms)
        return self.placeholder_model.addable_mechanisms

    @cached_property
    def has_report_curve(self) -> bool:
        """Whether the model has a curve for `FLEXIBLE_CURVE` to extend, without any added mechanism."""
        return bool(find_report_curves(self.placeholder_model.definition))


def _replace_definition(options: ModelOptions, definition: Definition) -> ModelOptions:
    """Return `options` with `definition`, which already contains their mechanisms."""
    return options.model_copy(update={"definition": definition, "mechanisms": []})


def build_base_model_template(
    spec: ModelSpec, add_choice_trace: bool, sources: Sources | None = None
) -> BaseModelTemplate:
    """Resolve `spec` and remove the rule from its `learn` slot.

    If `add_choice_trace` is true, `bandit` is replaced by `bandit_trace`, unless `spec` adds a trace itself.
    """
    spec_options = ModelOptions(model=spec) if isinstance(spec, str) else spec
    model = resolve_model(spec_options, sources)
    if "learn" not in model.rules:
        raise InputError(
            f"{model.name} never calls learn(value, target), so it has no rule to find. "
            "Choose a model that does.",
            "model",
        )
    rule_parameter_names = model.rules["learn"].parameter_names.values()
    for name in spec_options.parameters:
        if name in rule_parameter_names:
            raise InputError(
                f"Parameter {name!r} belongs to the rule that the search replaces. "
                "Remove it from `model.parameters`.",
                f"model.parameters.{name}",
            )
    definition = _select_definition(
        model.options.definition or model.definition, add_choice_trace and "trace" not in model.mechanisms
    )
    options = ModelOptions(
        definition=definition,
        name=spec_options.name,
        rules=get_other_rules(model),
        mechanisms=list(model.added_mechanisms),
        parameters=spec_options.parameters,
        priors=spec_options.priors,
    )
    name = spec_options.name or "+".join([definition.name, *model.added_mechanisms])
    columns = model.task.columns
    has_numeric_responses = any(
        name in columns and columns[name].kind == "number" for name in model.responses
    )
    return BaseModelTemplate(options.model_copy(update={"name": name}), has_numeric_responses)


def get_other_rules(model: Model) -> dict[str, Rule]:
    """Return the rule in each slot of `model` except `learn`."""
    return {slot: binding.rule for slot, binding in model.rules.items() if slot != "learn"}


def _select_definition(definition: Definition, add_choice_trace: bool) -> Definition:
    """Return the definition that is searched when the spec names `definition`."""
    if definition is catalogue.load_model("bandit") and add_choice_trace:
        return catalogue.load_model("bandit_trace")
    if "learn" in definition.rules:
        # The slot's settings may rename parameters, and candidate rules must keep their parameter names.
        slots = {name: slot for name, slot in definition.rules.items() if name != "learn"}
        return definition.model_copy(update={"rules": slots})
    return definition


@dataclass(frozen=True, eq=False)
class BoundTemplate:
    """A base model template with the trials on which candidate rules are scored."""

    template: BaseModelTemplate
    trials: Trials

    @classmethod
    def from_trials(cls, template: BaseModelTemplate, trials: Trials, seed: int) -> Self:
        """Bind `template` to `trials`. The rating filter gets its censoring margin, and jittered ratings."""
        if not template.is_rating_filter:
            return cls(template, trials)
        censoring_margin = find_censoring_margin(trials)
        return cls(replace(template, censoring_margin=censoring_margin), add_rating_jitter(trials, seed))

    @cached_property
    def response_count(self) -> int:
        """The number of responses that are neither missing nor on a skipped trial."""
        return sum(
            int(np.sum(np.isfinite(self.trials.values[name]) & ~self.trials.skipped))
            for name in self.template.placeholder_model.responses
        )

    @cached_property
    def base_parameter_count(self) -> int:
        """The number of free parameters without those of the rule and of added mechanisms."""
        return len(bind_model(self.template.placeholder_model, self.trials).free_indices)

    def bind_rule(self, rule: Rule, added_mechanisms: Mechanisms = ()) -> BoundModel:
        """Return the model with `added_mechanisms` and `rule`, bound to the trials."""
        return bind_model(self.template.build_model(rule, added_mechanisms), self.trials)
