"""The parts of the OpenAPI schema that FastAPI cannot derive from the route signatures."""

from copy import deepcopy
from typing import Any

from fastapi.encoders import jsonable_encoder
from pydantic import TypeAdapter
from pydantic.json_schema import models_json_schema

from learnfit.catalogue.tasks import TASK_SETTINGS
from learnfit.inference.methods import FIT_METHODS
from learnfit_api.examples import DOCUMENT_EXAMPLES, SPEC_EXAMPLES
from learnfit_api.guard import PUBLIC_PATHS
from learnfit_schemas.problems import Problem
from learnfit_schemas.summaries import JobSummary

type JsonObject = dict[str, Any]

_REFERENCE_TEMPLATE = "#/components/schemas/{model}"
_SPEC_ROUTE_PATHS = ("/v1/jobs", "/v1/jobs/estimate", "/v1/jobs/check")
_PATH_PARAMETER_DESCRIPTIONS = {
    "job_id": "The `id` that submitting the job returned.",
    "dataset_id": "The `id` that uploading the dataset returned.",
    "name": "One of the names that the job's result, or the catalogue, lists.",
}


def extend_openapi_schema(schema: JsonObject) -> JsonObject:
    """Return a copy of FastAPI's `schema` with the catalogue, summaries, errors, token and examples."""
    components = {
        "schemas": _extend_component_schemas(schema["components"]["schemas"]),
        "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
    }
    paths = {
        path: {method: _extend_operation(path, operation) for method, operation in operations.items()}
        for path, operations in schema["paths"].items()
    }
    return schema | {"paths": paths, "components": schema["components"] | components}


def _extend_component_schemas(generated_schemas: JsonObject) -> JsonObject:
    schemas = deepcopy(generated_schemas)
    # Specs hold tasks and methods as names that are validated at planning. The dashboard builds its controls
    # from the settings and the choices that are added here.
    del schemas["TaskSpec"]
    for name in ("FitOptions", "FitSpec"):
        schemas[name]["properties"]["method"]["enum"] = list(FIT_METHODS)
    # The Python type is a dictionary, because a planner set by LEARNFIT_PLANNER may return any summary.
    summary_reference = _REFERENCE_TEMPLATE.format(model="JobSummary")
    schemas["ResultDocument"]["properties"]["summary"] = {"$ref": summary_reference}
    schemas["Problem"] = Problem.model_json_schema()
    for name, example in DOCUMENT_EXAMPLES.items():
        schemas[name]["examples"] = [example]
    for added_schemas in (_build_task_schemas(), _build_summary_schemas()):
        if duplicate_names := sorted(schemas.keys() & added_schemas.keys()):
            raise ValueError(f"The OpenAPI component names {duplicate_names} are each used twice.")
        # FastAPI omits `"default": null` from the schemas that it generates.
        schemas |= jsonable_encoder(added_schemas, exclude_none=True)
    return schemas


def _build_task_schemas() -> JsonObject:
    """Return the schema of each task's settings, and `TaskSpec`: one of those, or a task's name."""
    references, root_schema = models_json_schema(
        [(settings, "validation") for settings in TASK_SETTINGS.values()], ref_template=_REFERENCE_TEMPLATE
    )
    schemas: JsonObject = root_schema["$defs"]
    # Each settings class has a default `name`, but a spec must state it to select the class.
    for settings in TASK_SETTINGS.values():
        settings_schema = schemas[settings.__name__]
        settings_schema["required"] = ["name", *settings_schema.get("required", [])]
    name_schema = {
        "type": "string",
        "enum": list(TASK_SETTINGS),
        "description": "A task's name, which selects its default settings.",
    }
    return schemas | {"TaskSpec": {"title": "Task", "oneOf": [*references.values(), name_schema]}}


def _build_summary_schemas() -> JsonObject:
    """Return the schema of each job kind's summary, and their union `JobSummary`."""
    union_schema = TypeAdapter(JobSummary).json_schema(ref_template=_REFERENCE_TEMPLATE)
    schemas: JsonObject = union_schema.pop("$defs")
    return schemas | {"JobSummary": {"title": "JobSummary"} | union_schema}


def _extend_operation(path: str, generated_operation: JsonObject) -> JsonObject:
    """Return a copy of an operation on `path` with its security, parameter descriptions and examples."""
    operation = deepcopy(generated_operation)
    operation["security"] = [] if path in PUBLIC_PATHS else [{"token": []}]
    for parameter in operation.get("parameters", ()):
        if parameter["in"] == "path":
            parameter["description"] = _PATH_PARAMETER_DESCRIPTIONS[parameter["name"]]
    if path in _SPEC_ROUTE_PATHS and "requestBody" in operation:
        operation["requestBody"]["content"]["application/json"]["examples"] = {
            title.lower().replace(" ", "_"): {"summary": title, "value": spec}
            for title, spec in SPEC_EXAMPLES.items()
        }
    return operation
