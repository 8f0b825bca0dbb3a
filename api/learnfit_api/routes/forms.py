"""Routes for forms that edit a spec. An invalid spec is reported in a 200 response, not as an HTTP error."""

from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, Request

from learnfit.checking.structure.check import load_checked_trials
from learnfit.data.preview import build_preview
from learnfit.modelling.families import resolve_models
from learnfit.presentation.report.reading import Reading, describe_reading
from learnfit_api.routes.dependencies import ServiceDependency, read_strict_body
from learnfit_schemas.discover import DiscoverSpec
from learnfit_schemas.documents import Estimate
from learnfit_schemas.errors import InputError
from learnfit_schemas.fit import FitSpec
from learnfit_schemas.jobs import parse_spec
from learnfit_schemas.problems import Document, Problem
from learnfit_schemas.warnings import ResultWarning
from learnfit_workers.store import datasets, jobs
from learnfit_workers.store.sources import StoredSources

router = APIRouter(tags=["forms"])


class SpecValidationResult(Document):
    """Either the first error in a spec, or the job's size and how its data would be read."""

    problem: Problem | None = None
    estimate: Estimate | None = None
    reading: Reading | None = None
    warnings: list[ResultWarning] = []


@router.get("/v1/datasets/{dataset_id}/preview")
def preview_dataset(service: ServiceDependency, dataset_id: str) -> dict[str, Any]:
    """The columns, the first rows as they were written, and how each file was parsed."""
    return build_preview(datasets.load_table(service.store, dataset_id))


@router.get("/v1/jobs/{job_id}/spec")
def get_spec(service: ServiceDependency, job_id: str) -> dict[str, Any]:
    """The job's spec as it was submitted."""
    return dict(jobs.get_spec(service.store, jobs.get_job(service.store, job_id).id))


async def _read_unvalidated_spec(
    request: Request,
    spec: Annotated[dict[str, Any], Body(examples=[{"kind": "simulate", "model": "bandit:rw"}])],
) -> Any:
    """Return the request body. Declaring `spec` makes FastAPI require a JSON object and document it."""
    return await read_strict_body(request)


@router.post("/v1/jobs/check")
def check_job(
    service: ServiceDependency, spec: Annotated[dict[str, Any], Depends(_read_unvalidated_spec)]
) -> SpecValidationResult:
    """Validate a spec as submitting it would, and describe how its data would be read."""
    try:
        estimate = Estimate(**asdict(service.estimate_cost(spec)))
        parsed_spec = parse_spec(spec)
    except InputError as error:
        return SpecValidationResult(problem=_replace_surrogates(Problem.from_error(error)))
    if not isinstance(parsed_spec, FitSpec | DiscoverSpec):
        return SpecValidationResult(estimate=estimate)
    sources = StoredSources(service.store)
    model_specs = parsed_spec.models if isinstance(parsed_spec, FitSpec) else [parsed_spec.model]
    trials = load_checked_trials(parsed_spec.data, resolve_models(model_specs, sources), sources)
    return SpecValidationResult(
        estimate=estimate, reading=describe_reading(trials.reading), warnings=trials.warnings
    )


def _replace_surrogates(problem: Problem) -> Problem:
    """Return `problem` with "?" for each lone surrogate that it quotes, which UTF-8 cannot encode."""
    strings = {name: value for name, value in problem if isinstance(value, str)}
    return problem.model_copy(
        update={name: value.encode(errors="replace").decode() for name, value in strings.items()}
    )
