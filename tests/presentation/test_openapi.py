"""The OpenAPI schema, against its own examples and against real specs and results."""

import json

import jsonschema
import pytest

from learnfit.catalogue.tasks import TASK_SETTINGS
from learnfit.inference.methods import FIT_METHODS
from learnfit_api.examples import DATASET_ID, DOCUMENT_EXAMPLES

SIMULATE_SPEC = {"kind": "simulate", "model": "bandit"}
RECOVER_SPEC = {"kind": "recover", "models": ["bandit"]}
RATING_OPTIONS = {"task": {"name": "rating", "trials": 30}, "participants": 6, "parameters": {"sigma": 0.05}}
DISCOVERY_OPTIONS = {"terms": ["Q", "r"]}


@pytest.fixture(scope="module")
def schema(server):
    return server.http.get("/openapi.json").json()


@pytest.fixture(scope="module")
def dataset_id(server, simulated):
    return server.client.upload(simulated["trials"]).id


def replace_example_dataset(spec, dataset_id):
    return json.loads(json.dumps(spec).replace(DATASET_ID, dataset_id))


def create_validator(schema, component_name):
    return jsonschema.Draft202012Validator(
        {"$ref": f"#/components/schemas/{component_name}", "components": schema["components"]}
    )


def test_every_operation_and_parameter_has_a_description(schema):
    operations = [operation for path_item in schema["paths"].values() for operation in path_item.values()]
    assert len(operations) > 20
    for operation in operations:
        assert operation["description"], operation["operationId"]
        for parameter in operation.get("parameters", ()):
            assert parameter["description"], operation["operationId"]


@pytest.mark.parametrize("component_name", DOCUMENT_EXAMPLES)
def test_document_example_conforms_to_its_schema(schema, component_name):
    (example,) = schema["components"]["schemas"][component_name]["examples"]
    create_validator(schema, component_name).validate(example)


def test_spec_examples_conform_to_their_schemas_and_can_be_planned(server, schema, dataset_id):
    examples = schema["paths"]["/v1/jobs"]["post"]["requestBody"]["content"]["application/json"]["examples"]
    specs = [example["value"] for example in examples.values()]
    assert {spec["kind"] for spec in specs} == {"simulate", "fit", "recover", "discover"}
    for spec in specs:
        create_validator(schema, f"{spec['kind'].capitalize()}Spec").validate(spec)
        runnable_spec = replace_example_dataset(spec, dataset_id)
        assert server.http.post("/v1/jobs/check", json=runnable_spec).json()["problem"] is None


@pytest.mark.parametrize("task_name", TASK_SETTINGS)
def test_schema_accepts_a_task_as_a_name_or_an_object(schema, task_name):
    validator = create_validator(schema, "SimulateSpec")
    validator.validate(SIMULATE_SPEC | {"task": task_name})
    validator.validate(SIMULATE_SPEC | {"task": {"name": task_name}})


@pytest.mark.parametrize("component_name", ["FitSpec", "FitOptions"])
def test_schema_lists_the_fit_methods(schema, component_name):
    assert schema["components"]["schemas"][component_name]["properties"]["method"]["enum"] == list(
        FIT_METHODS
    )


@pytest.mark.parametrize(
    ("spec", "spec_path"),
    [
        (SIMULATE_SPEC | {"task": "bandti"}, "task"),
        (SIMULATE_SPEC | {"task": {"trials": 30}}, "task"),
        (SIMULATE_SPEC | {"task": {"name": "bandit", "trails": 30}}, "task"),
        (SIMULATE_SPEC | {"task": {"name": "bandit", "trials": 0}}, "task.trials"),
        (RECOVER_SPEC | {"task": {"name": "bandit", "trials": 0}}, "task.trials"),
        (RECOVER_SPEC | {"fit": {"method": "mle"}}, "fit.method"),
        ({"kind": "fit", "data": {"dataset": DATASET_ID}, "models": ["bandit"], "method": "mle"}, "method"),
    ],
)
def test_invalid_task_or_method_is_rejected_by_the_schema_and_the_server(
    server, schema, dataset_id, spec, spec_path
):
    assert not create_validator(schema, f"{spec['kind'].capitalize()}Spec").is_valid(spec)
    response = server.http.post("/v1/jobs", json=replace_example_dataset(spec, dataset_id))
    assert (response.status_code, response.json()["place"]) == (422, spec_path)


@pytest.fixture(scope="module")
def results(server):
    """A small real result for each summary schema."""
    client = server.client
    simulation = client.simulate("rating", **RATING_OPTIONS)
    return {
        "SimulateSummary": simulation,
        "FitSummary": client.fit(simulation, ["rating:rw", "rating:qqw"], starts=4),
        "RecoverSummary": client.recover("rating:rw", fit={"starts": 4}, **RATING_OPTIONS),
        "EquationRecoverySummary": client.recover("rating:rw", discover=DISCOVERY_OPTIONS, **RATING_OPTIONS),
        "DiscoverSummary": client.discover(simulation, **DISCOVERY_OPTIONS),
    }


def test_real_results_conform_to_the_summary_schemas(server, schema, results):
    components = schema["components"]["schemas"]
    assert {branch["$ref"].rsplit("/")[-1] for branch in components["JobSummary"]["anyOf"]} == set(results)
    document_validator = create_validator(schema, "ResultDocument")
    for component_name, result in results.items():
        document = server.http.get(f"/v1/jobs/{result.job_id}/result").json()
        document_validator.validate(document)
        assert not document_validator.is_valid(document | {"summary": {}})
        create_validator(schema, component_name).validate(document["summary"])
        assert set(document["summary"]) <= set(components[component_name]["properties"])
