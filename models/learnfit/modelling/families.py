"""Resolve a job's list of models, in which a `family` stands for several."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from learnfit.data.sources import Sources
from learnfit.modelling.parameters import find_duplicates
from learnfit.modelling.resolve import Model, extend_model, resolve_model
from learnfit_schemas.errors import InputError, format_unknown_name_message
from learnfit_schemas.models import Family, ModelOptions, ModelSpec, ParameterOptions

MAX_MODELS = 200


def resolve_models(
    specs: Sequence[ModelSpec], sources: Sources | None = None, spec_path: str = "models"
) -> list[Model]:
    """Return the models that `specs` name, with each family expanded to its members."""
    models: list[Model] = []
    for index, spec in enumerate(specs):
        for model in _iter_members(spec, sources, f"{spec_path}.{index}"):
            if len(models) == MAX_MODELS:
                raise InputError(f"There are more models than the limit of {MAX_MODELS}.", spec_path)
            models.append(model)
    if duplicates := find_duplicates(model.name for model in models):
        raise InputError(f"Two models are called {duplicates[0]!r}. Give each a distinct `name`.", spec_path)
    return models


def _iter_members(spec: ModelSpec, sources: Sources | None, spec_path: str) -> Iterator[Model]:
    """Yield the model of `spec`, or each member of its family, beginning with the base model."""
    if isinstance(spec, str) or spec.family is None:
        yield resolve_model(spec, sources, spec_path)
        return
    family = spec.family
    # `parameters` may refer to a mechanism of the family, so it is validated with all of them.
    update = {"family": None, "mechanisms": [*spec.mechanisms, *family.mechanisms]}
    full_model = resolve_model(spec.model_copy(update=update), sources, spec_path)
    variants = _list_variants(full_model, family)
    for model in _iter_mechanism_combinations(spec, full_model, sources):
        yield model
        for name, suffix, variation in variants:
            if name in model.parameters:
                overrides = spec.parameters.get(name, ParameterOptions()).model_copy(update=variation)
                parameters = model.options.parameters | {name: overrides}
                changes = {"name": f"{model.name} {name} {suffix}", "parameters": parameters}
                yield resolve_model(model.options.model_copy(update=changes), spec_path=spec_path)


def _iter_mechanism_combinations(
    spec: ModelOptions, full_model: Model, sources: Sources | None
) -> Iterator[Model]:
    """Yield the base model of `spec` with each subset of its family's mechanisms, smaller subsets first."""
    spec_path = full_model.spec_path
    if not (spec.family and spec.family.mechanisms):
        yield full_model
        return
    base_model = resolve_model(spec.model_copy(update={"family": None, "parameters": {}}), sources, spec_path)
    names = list(dict.fromkeys(spec.family.mechanisms))
    if present_names := [name for name in names if name in base_model.mechanisms]:
        raise InputError(
            f"{base_model.name} already has the mechanism {present_names[0]}, so no member of the family "
            "would lack it. Remove it from the list.",
            f"{spec_path}.family.mechanisms",
        )
    for size in range(len(names) + 1):
        for subset in combinations(names, size):
            model = extend_model(base_model, subset)
            absent_names = full_model.definition.parameters.keys() - model.definition.parameters.keys()
            parameters = {name: value for name, value in spec.parameters.items() if name not in absent_names}
            yield resolve_model(
                model.options.model_copy(update={"parameters": parameters}), spec_path=spec_path
            )


def _list_variants(model: Model, family: Family) -> list[tuple[str, str, dict[str, object]]]:
    """Return the parameter, the suffix of the name and the override of each variant of `model`."""
    weight_names = {parameter.weight_name for parameter in model.parameters.values()}
    free_parameters = {
        name: parameter
        for name, parameter in model.parameters.items()
        if parameter.fixed is None and name not in weight_names
    }
    varied_names = family.parameters or [
        name
        for name, parameter in free_parameters.items()
        if not (parameter.only_with or parameter.per_option)
    ]
    if unknown_names := [name for name in varied_names if name not in free_parameters]:
        message = format_unknown_name_message("free parameter", unknown_names[0], free_parameters)
        raise InputError(message, f"{model.spec_path}.family.parameters")
    variations: dict[str, dict[str, object]] = {}
    if family.by:
        variations[f"by {family.by}"] = {"by": family.by}
    if family.modulated_by:
        variations["modulated"] = {"modulated_by": family.modulated_by}
    return [(name, suffix, variation) for suffix, variation in variations.items() for name in varied_names]
