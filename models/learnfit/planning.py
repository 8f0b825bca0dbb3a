"""From a spec to the plan that produces its finished result. Every executor starts here."""

from typing import Any

from learnfit.catalogue.tasks import resolve_task_settings
from learnfit.core.plan import Plan, Steps
from learnfit.data.sources import Sources
from learnfit.jobs.registry import plan_job
from learnfit.presentation.verdicts import format_verdict
from learnfit.result import Result
from learnfit.version import __version__
from learnfit_schemas.jobs import JobSpec
from learnfit_schemas.simulate import SimulationOptions


def make_plan(spec: JobSpec, sources: Sources) -> Plan[Result]:
    """Validate `spec` against the catalogue and its data, and return the plan that runs it."""
    job_plan = plan_job(spec, sources)

    def create_steps() -> Steps[Result]:
        outcome = yield from job_plan.create_steps()
        summary = outcome.summary.model_dump(mode="json", exclude_unset=True)
        if verdict := format_verdict(outcome):
            summary = {"verdict": verdict} | summary
        provenance = {
            "spec": dump_complete_spec(spec),
            "seed": spec.seed,
            "data_hash": outcome.data_hash,
            "version": __version__,
        }
        return Result(summary, outcome.warnings, outcome.tables, provenance)

    return Plan(create_steps, job_plan.cost)


def dump_complete_spec(spec: JobSpec) -> dict[str, Any]:
    """Return `spec` as JSON values with all defaults filled in, including those of its task's settings."""
    fields = spec.model_dump(mode="json")
    if isinstance(spec, SimulationOptions) and spec.task:
        fields["task"] = resolve_task_settings(spec.task).model_dump(mode="json")
    return fields
