"""Each model's sources, parameters and equations, and the notation of those equations."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from learnfit import catalogue
from learnfit.core.formatting import format_list
from learnfit.language.program import VALUE_FLOOR
from learnfit.language.source_text import INDENT
from learnfit.presentation.report.methods.draft import MethodsDraft, ModelEntry
from learnfit.presentation.report.references import format_citation
from learnfit_schemas.definitions import Mechanism
from learnfit_schemas.summaries.models import (
    ModelComponent,
    ModelDescription,
    ModelEquations,
    ModulationDescription,
    ParameterDescription,
    StateDescription,
)

# The meaning of each name of the model language that a reader cannot be expected to know.
_NOTATION = {
    "observe": "observe(y, p) states that the response y has the distribution p",
    "censored_normal": "censored_normal(mean, SD, low, high) has the mass beyond each limit at that limit",
    "with_lapse": "with_lapse(p, s) mixes the probabilities p with a share s of uniformly random choices",
    "shift_log_odds": "shift_log_odds(p, s) adds s to the log odds of p",
    "report_curve": "report_curve(x, a, b, low, high) is logistic(a + b × logit(x)) on the scale low to high",
    "updated": "updated(x) is 1 where this trial has updated x, and 0 elsewhere",
    "onehot": "onehot(c) is 1 for the option c and 0 for the others",
    "other": "other(c) is the option that is not c",
    "levels": "levels(c) is the number of options",
    "flip": "flip reverses a vector",
    "missing": "missing(x) is true where x was not recorded",
    "state_noise": "state_noise is noise that a simulated task may add to the value",
    "t": "t counts the trials from 1 since the last reset",
}


def write_model_blocks(entries: Sequence[ModelEntry]) -> Iterator[str]:
    """Yield a paragraph for each of `entries`, followed by its equations unless an earlier one has them."""
    models_with_equations: list[ModelDescription] = []
    for entry in entries:
        model = entry.model
        introduction = " ".join(_describe_model(entry))
        earlier_model = next(
            (other for other in models_with_equations if other.equations == model.equations), None
        )
        if model.equations is None:
            yield f"{introduction} Its equations are in the job's spec, or in the catalogue of that version."
        elif earlier_model is None:
            models_with_equations.append(model)
            yield f"{introduction} Its equations were:"
            yield _format_block([*_format_equations(model.equations), *_format_rules(model)])
        elif earlier_model.rules == model.rules:
            yield f"{introduction} Its equations were those of {earlier_model.name}."
        else:
            yield f"{introduction} Its equations were those of {earlier_model.name}, except for:"
            yield _format_block(_format_rules(model))
    if models_with_equations:
        yield " ".join(_describe_notation(entries))


def write_mechanism_blocks(draft: MethodsDraft) -> Iterator[str]:
    """Yield a paragraph that defines each mechanism that `draft` names, if it names any."""
    components = (component for entry in draft.models for component in entry.model.components)
    added_names = [component.name for component in components if component.kind == "mechanism"]
    sentences = [
        f"With {_format_name(mechanism)}, {mechanism.about[0].lower()}{mechanism.about[1:]}"
        for mechanism in map(catalogue.load_mechanism, dict.fromkeys([*added_names, *draft.mechanisms]))
    ]
    if sentences:
        yield " ".join(sentences)


def _describe_model(entry: ModelEntry) -> Iterator[str]:
    model = entry.model
    rules = [_format_rule(component) for component in model.components if component.kind == "rule"]
    mechanisms = [_format_name(component) for component in model.components if component.kind == "mechanism"]
    citation = format_citation(model.components[0].citation) if model.components else ""
    subject = f"The model {model.name} ({citation})" if citation else f"The model {model.name}"
    if rules:
        subject += f", with {format_list(dict.fromkeys(rules))}"
    if mechanisms:
        subject += f", extended by {format_list(mechanisms)}"
    if rules or mechanisms:
        subject += ","
    # The levels of a parameter that varies `by` a column are adjacent, and differ only in their names.
    levels_by_parameter = {
        base_name: dict(levels)
        for base_name, levels in groupby(model.parameters.items(), lambda item: item[0].partition("[")[0])
    }
    parameters = {name: next(iter(levels.values())) for name, levels in levels_by_parameter.items()}
    descriptions = [
        _describe_parameter(name, parameter, entry.uses_priors) for name, parameter in parameters.items()
    ]
    yield f"{subject} had {format_list(descriptions) or 'no parameters'}."
    if entry.uses_priors and (names := _list_default_priors(parameters)):
        yield f"No prior was stated for {format_list(names)}, so learnfit's default is given above."
    for name, parameter in parameters.items():
        if parameter.by:
            level_names = format_list(levels_by_parameter[name])
            yield f"The parameter {name} had a value for each level of {parameter.by}: {level_names}."
        if parameter.per_option:
            yield f"The parameter {name} had a value for each {parameter.per_option}, the first being 0."
        if modulation := parameter.modulated_by:
            yield (
                f"On each trial {name} was replaced by logistic(logit({name}) + {modulation.weight} × m), on "
                f"the scale of its bounds, where m is {_describe_modulator(modulation)}."
            )


def _list_default_priors(parameters: dict[str, ParameterDescription]) -> list[str]:
    return [
        name
        for name, parameter in parameters.items()
        if parameter.fixed is None and not parameter.has_stated_prior
    ]


def _format_name(component: ModelComponent | Mechanism) -> str:
    return (
        f"{component.name} ({format_citation(component.citation)})" if component.citation else component.name
    )


def _format_rule(rule: ModelComponent) -> str:
    # A copy of a catalogue rule keeps its name when its update is changed, so only a cited rule is named.
    return f"the rule {_format_name(rule)}" if rule.citation else "the rule below"


def _describe_parameter(name: str, parameter: ParameterDescription, include_prior: bool) -> str:
    if parameter.fixed is not None:
        return f"{name} fixed at {parameter.fixed:g}"
    low, high = parameter.bounds
    description = f"{name} in [{low:g}, {high:g}]"
    return f"{description} with the prior {parameter.prior}" if include_prior else description


def _describe_modulator(modulation: ModulationDescription) -> str:
    description = f"the log of {modulation.column}" if modulation.transform else modulation.column
    if modulation.over:
        description = f"the {modulation.summary} within each {modulation.over} of {description}"
    return f"{description}, less the participant's mean" if modulation.centre else description


def _format_block(lines: Sequence[str]) -> str:
    return "\n".join(INDENT + " ".join(line.splitlines()) for line in lines)


def _format_equations(equations: ModelEquations) -> Iterator[str]:
    if equations.constants:
        yield "# Constants"
        yield from (f"{name} = {value:g}" for name, value in equations.constants.items())
    if equations.state:
        yield f"# Initial values, reset for each {format_list(equations.reset)}"
        yield from (_format_state(name, state) for name, state in equations.state.items())
    exceptions = (
        f"; where {flag} is 1, {name} is imposed and not scored"
        for name, flag in equations.imposed_by.items()
    )
    yield f"# On each trial{''.join(exceptions)}"
    yield from equations.trial


def _format_state(name: str, state: StateDescription) -> str:
    axes = [f"of {axis} entries" if isinstance(axis, int) else axis for axis in state.shape]
    remarks = [f"for each {format_list(axes)}"] if axes else []
    if state.start.startswith("["):
        remarks = [f"along the last axis of {' × '.join(map(str, state.shape))}"]
    if state.clipped_to:
        remarks.append("clipped to [{:g}, {:g}] after each update".format(*state.clipped_to))
    return f"{name} = {state.start}  # {'; '.join(remarks)}" if remarks else f"{name} = {state.start}"


def _format_rules(model: ModelDescription) -> list[str]:
    lines = [f"{slot}(Q, r) = {update}" for slot, update in model.rules.items()]
    return ["# The step for a value Q and a target r", *lines] if lines else []


def _describe_notation(entries: Sequence[ModelEntry]) -> Iterator[str]:
    models = [entry.model for entry in entries]
    lines = [
        line
        for model in models
        if model.equations
        for line in (*model.equations.trial, *model.rules.values())
    ]
    names = set(re.findall(r"\w+", " ".join(lines)))
    meanings = [meaning for name, meaning in _NOTATION.items() if name in names]
    yield f"The lines of a trial run in order; {'; '.join(meanings)}."
    yield "An update that reads a missing value was skipped."
    if any(model.rules for model in models):
        yield f"A value that a rule updates was kept at or above {VALUE_FLOOR:g}."
    if any(entry.uses_priors or entry.is_generator for entry in entries):
        yield (
            "The distributions of parameters were truncated to their bounds; normal takes a mean and an SD, "
            "lognormal those of the log, and beta two shapes and optionally its limits."
        )
