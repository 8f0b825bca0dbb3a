"""Describe the generating and the fitted models of a recover job, for its summary."""

from collections.abc import Sequence

from learnfit.catalogue.tasks import resolve_task_settings
from learnfit.jobs.model_description import describe_model
from learnfit.jobs.recover.studies import Study
from learnfit.modelling.bind import bind_model
from learnfit.modelling.resolve import Model
from learnfit_schemas.summaries.models import ModelDescription


def describe_generators(studies: Sequence[Study]) -> list[ModelDescription]:
    """Describe each generating model of `studies` once."""
    studies_by_generator: dict[str, list[Study]] = {}
    for study in studies:
        studies_by_generator.setdefault(study.generator.name, []).append(study)
    return [
        _describe_on_studies(own_studies[0].generator, own_studies, is_generator=True)
        for own_studies in studies_by_generator.values()
    ]


def describe_fitted_models(models: Sequence[Model], studies: Sequence[Study]) -> list[ModelDescription]:
    return [_describe_on_studies(model, studies, is_generator=False) for model in models]


def _describe_on_studies(model: Model, studies: Sequence[Study], is_generator: bool) -> ModelDescription:
    """Describe `model` with every line that runs in any of `studies`, whose columns a sweep may vary."""
    study = max(studies, key=lambda study: len(study.sample.values))
    simulated_names = {name for other in studies for name in other.sample.values}
    if is_generator:
        simulated_names |= model.task.design.keys()
    return describe_model(bind_model(model, study.sample), _get_reset_columns(study), simulated_names)


def _get_reset_columns(study: Study) -> Sequence[str]:
    """Return the columns besides `participant` at whose change the state is reset."""
    if study.source_table:
        return list(study.source_table.reading["reset"][1:])
    task = study.design_point.options.task
    return resolve_task_settings(task).build_experiment().reset if task else ()
