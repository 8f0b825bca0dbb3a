"""The plan of a recover job: simulate and fit each study, then summarise it."""

from dataclasses import dataclass
from typing import Any

from learnfit.checking.unread_lines import collect_unread_line_warnings
from learnfit.core.plan import Cost, Plan, Stage, Steps, merge_plans
from learnfit.core.progress import scale_progress, split_progress
from learnfit.core.result import Tables
from learnfit.data.sources import Sources
from learnfit.inference.methods import create_fit_method
from learnfit.jobs.model_warnings import collect_model_warnings
from learnfit.jobs.outcome import JobOutcome
from learnfit.jobs.recover.equations import plan_equation_recovery
from learnfit.jobs.recover.model_descriptions import describe_fitted_models, describe_generators
from learnfit.jobs.recover.power import find_smallest_designs, find_unconfirmed_designs
from learnfit.jobs.recover.studies import Study, build_studies
from learnfit.jobs.recover.study_fitter import StudyFitter
from learnfit.jobs.recover.study_statistics import summarise_study
from learnfit.jobs.recover.tables import build_agent_tables, build_summary_tables
from learnfit.jobs.recover.warnings import collect_recovery_warnings
from learnfit.modelling.families import resolve_models
from learnfit.modelling.resolve import Model, resolve_model
from learnfit_schemas.errors import InputError, prefix_error_path
from learnfit_schemas.recover import RecoverSpec
from learnfit_schemas.summaries.recover import RecoverSummary
from learnfit_schemas.summaries.simulate import ParameterSources

MAX_FITS = 100_000_000
# One study's estimates are held in memory together, for rank correlations.
MAX_AGENTS = 2_000_000
MAX_ESTIMATES = 20_000_000
# Fitting a group distribution holds the trials of a whole group in memory.
MAX_POOLED_TRIALS = 2_000_000


@dataclass(frozen=True, eq=False)
class RecoverOutcome(JobOutcome[RecoverSummary]):
    # The swept values of the design with the most trials. Empty without a sweep.
    largest_design: dict[str, Any]


def plan_recover(spec: RecoverSpec, sources: Sources) -> Plan[JobOutcome[Any]]:
    with prefix_error_path("fit"):
        method = create_fit_method(spec.fit)
    models = resolve_models(spec.models, sources)
    generators = _resolve_generators(spec, models, sources)
    if spec.discover:
        return plan_equation_recovery(spec, spec.discover, generators, sources)
    studies = build_studies(spec, generators, models, sources)
    fitters = [StudyFitter(study, models, method, spec.repeat_count, spec.seed) for study in studies]
    cost = Cost(
        fits=len(models) * sum(fitter.agent_count for fitter in fitters),
        trials=sum(fitter.agent_count * fitter.study.trial_count for fitter in fitters),
        cpu_seconds=sum(fitter.cpu_seconds for fitter in fitters),
    )
    if cost.fits > MAX_FITS:
        raise InputError(f"This recovery study needs {cost.fits:,} fits; the limit is {MAX_FITS:,}.")
    for fitter in fitters:
        _check_memory_limits(fitter)
        fitter.validate_models()
    return Plan(lambda: _create_steps(spec, fitters), cost)


def _resolve_generators(spec: RecoverSpec, models: list[Model], sources: Sources) -> list[Model]:
    """Return the generating models. A name that one of `models` has refers to that model."""
    if spec.generators is None:
        return models
    models_by_name, generators = {model.name: model for model in models}, []
    for index, model_spec in enumerate(spec.generators):
        if isinstance(model_spec, str) and model_spec in models_by_name:
            model = models_by_name[model_spec]
        else:
            model = resolve_model(model_spec, sources, f"generators.{index}")
        # Result tables identify the generating model by its name, so names must be unique.
        if models_by_name.setdefault(model.name, model) is not model or model in generators:
            raise InputError(
                f"There is already a model called {model.name!r}. To simulate from one of `models`, give "
                "only its name, once. Any other model needs a `name` of its own.",
                f"generators.{index}",
            )
        generators.append(model)
    return generators


def _check_memory_limits(fitter: StudyFitter) -> None:
    max_agents = min(MAX_AGENTS, MAX_ESTIMATES // (len(fitter.free_parameters) + len(fitter.models)))
    if fitter.agent_count > max_agents:
        raise InputError(
            f"`participants` times `repeats` is {fitter.agent_count:,}; with these models the limit is "
            f"{max_agents:,}."
        )
    if fitter.fits_whole_groups and fitter.study.group_trial_count > MAX_POOLED_TRIALS:
        is_pooled = fitter.method.pools_participants
        purpose = fitter.method.options.method if is_pooled else "ranking models without a stated `prior`"
        raise InputError(
            f"A group of {fitter.study.group_trial_count:,} trials is too large for {purpose}; the limit is "
            f"{MAX_POOLED_TRIALS:,}. Use fewer `participants` and more `repeats`."
        )


def _create_steps(spec: RecoverSpec, fitters: list[StudyFitter]) -> Steps[RecoverOutcome]:
    fit_progress, _ = split_progress(97, 3)
    agent_outputs = yield from scale_progress(
        merge_plans([fitter.create_steps() for fitter in fitters]), fit_progress
    )
    study_outputs = yield Stage(
        "summarise", len(fitters), lambda index: summarise_study(fitters[index], agent_outputs[index])
    )
    studies = [fitter.study for fitter in fitters]
    largest_fitter = max(reversed(fitters), key=lambda fitter: fitter.study.group_trial_count)
    tables = build_summary_tables(studies, study_outputs)
    summary = RecoverSummary(
        models=fitters[0].model_names,
        generators=_describe_generators(studies),
        method=spec.fit.method,
        **dict(largest_fitter.ranking_summary),
        intervals="posterior" if largest_fitter.method.computes_evidence else "wald",
        sweep=list(spec.sweep),
        participants=sorted({study.participant_count for study in studies}),
        repeats=spec.repeat_count,
        fits=int(tables["fit_quality"]["n"].sum()),
        target_power=spec.target_power,
        smallest_designs=find_smallest_designs(spec, tables),
        unconfirmed_designs=find_unconfirmed_designs(spec, tables),
        data=studies[0].data_reading,
        generator_descriptions=describe_generators(studies),
        model_descriptions=describe_fitted_models(fitters[0].models, studies),
    )
    source_table = studies[0].source_table
    all_models = [*(study.generator for study in studies), *fitters[0].models]
    warnings = [
        *collect_recovery_warnings(spec, tables),
        *collect_model_warnings(all_models),
        *collect_unread_line_warnings(all_models, reports_latents=False),
        *(source_table.warnings if source_table else ()),
    ]
    return RecoverOutcome(
        summary,
        warnings,
        Tables(tables | build_agent_tables(fitters, agent_outputs)),
        source_table.hash if source_table else None,
        largest_fitter.study.design_point.labels,
    )


def _describe_generators(studies: list[Study]) -> dict[str, ParameterSources]:
    """Return the source of each generating model's parameters: "swept" if it differs between studies."""
    generators: dict[str, ParameterSources] = {}
    for study in studies:
        sources = generators.setdefault(study.generator.name, {})
        for name, source in study.parameter_sources.items():
            sources[name] = source if sources.get(name, source) == source else "swept"
    return generators
