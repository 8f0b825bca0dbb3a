"""Valid specs and data, mutated at random, give a result or an input error, and no warning."""

import json
import random
from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from pydantic_core import to_json

import learnfit
from learnfit import InputError
from learnfit.catalogue.tasks import TASK_SETTINGS
from learnfit.data.sources import LocalSources
from learnfit.planning import dump_complete_spec, make_plan
from learnfit.presentation.report.overview import build_overview
from learnfit_schemas.jobs import parse_spec
from learnfit_workers.store.codec import decode_output, encode_output, split_into_chunks
from tests.language.helpers import OBSERVE, UPDATE

RULE = {"update": "a * r - b * Q**3", "parameters": {"a": {"bounds": [0, 1]}, "b": {"bounds": [0, 1]}}}
DEFINITION = {
    "name": "forgetful",
    "task": "bandit",
    "parameters": {
        "alpha": {"bounds": [0, 1], "prior": "beta(1.1, 1.1)", "nested_at": 0.5},
        "beta": {"bounds": [0, 50], "prior": "gamma(shape=1.2, scale=5)", "typical": "uniform(1, 5)"},
    },
    "state": {"Q": {"shape": ["pair", "choice"], "start": 0.5}},
    "trial": f"{OBSERVE}\n{UPDATE}",
}
BY_DRUG = {"model": "bandit", "name": "drug", "parameters": {"alpha": {"by": "drug"}, "beta": {"fixed": 5}}}
MODULATED = {"model": "bandit", "parameters": {"alpha": {"modulated_by": {"column": "rt", "over": "drug"}}}}
CHOICES, RATINGS = {"dataset": "bandit"}, {"dataset": "rating"}
DATA_OPTIONS = {
    "where": "trial <= 28",
    "columns": {"reward": "reward"},
    "missing": {"choice": [-1]},
    "levels": {"choice": [1, 2]},
    "ranges": {"reward": [0, 1]},
    "reset": ["drug"],
}
TWO_MODELS = ["bandit:rw", "bandit:qqw"]
SHORT_TASK = {"name": "bandit", "trials": 20, "reward_probabilities": [0.3, 0.7]}
TERMS = ["Q", "r", "Q**2"]
MODEL_OF_TASK = {
    "goal": "rl_habit",
    "iowa": "iowa_orl",
    "multiarm": "multiarm_delta",
    "restless": "restless_delta",
}


def make_simulate_spec(model, **options):
    return {"kind": "simulate", "model": model, "participants": 3, **options}


def make_fit_spec(models, data=CHOICES, **options):
    return {"kind": "fit", "data": data, "models": models, "starts": 4, "replicates": 3, **options}


def make_recover_spec(models, **options):
    return {"kind": "recover", "models": models, "participants": 4, "fit": {"starts": 4}, **options}


def make_discover_spec(data, **options):
    return {"kind": "discover", "data": data, "terms": TERMS, "resamples": 10, "folds": 2, **options}


SPECS = {
    "simulate": [
        *(make_simulate_spec(MODEL_OF_TASK.get(name, name), task=name) for name in TASK_SETTINGS),
        make_simulate_spec(
            "bandit", task=SHORT_TASK, parameters={"alpha": [0.1, 0.2, 0.3], "beta": "uniform(alpha, 9)"}
        ),
        make_simulate_spec("bandit", design={"dataset": "design"}, by="drug"),
        make_simulate_spec(BY_DRUG, design={"dataset": "design"}, draw_from="prior"),
        make_simulate_spec({"definition": DEFINITION}, task=SHORT_TASK),
        make_simulate_spec({"model": "rating", "rule": RULE}),
    ],
    "fit": [
        make_fit_spec(TWO_MODELS, CHOICES | DATA_OPTIONS, latents=True, check_models=["bandit:qqw"]),
        make_fit_spec(TWO_MODELS, method="ml", evidence=False, cross_validation={"folds": 2}),
        make_fit_spec(TWO_MODELS, cross_validation={"test": "trial > 20", "train": "trial <= 20"}),
        make_fit_spec(
            TWO_MODELS,
            compare={"families": {"one": TWO_MODELS[:1], "two": TWO_MODELS[1:]}, "between": "group"},
        ),
        make_fit_spec(
            ["bandit"], CHOICES | {"screen": {"max_same_response": 25}}, cross_validation={"by": "drug"}
        ),
        make_fit_spec(["bandit"], at={"dataset": "estimates"}),
        make_fit_spec(["bandit"], {"job": "simulated"}, at={"job": "simulated"}),
        make_fit_spec(
            TWO_MODELS, method="hierarchical", group={"covariates": ["group", "age"], "correlated": True}
        ),
        make_fit_spec(
            ["bandit"], method="mcmc", mcmc={"chains": 2, "warmup": 20, "draws": 20, "max_iterations": 20}
        ),
        make_fit_spec([BY_DRUG, MODULATED]),
        make_fit_spec([{"model": "bandit", "family": {"by": "drug", "parameters": ["alpha"]}}]),
        make_fit_spec([{"definition": DEFINITION}, {"model": "bandit", "name": "cubic", "rule": RULE}]),
        make_fit_spec(["rating", "rating:qqw"], RATINGS),
        make_fit_spec(["two_step"], {"dataset": "two_step"}, method="ml"),
    ],
    "recover": [
        make_recover_spec(
            TWO_MODELS, task=SHORT_TASK, repeats=2, parameters_of={"bandit:rw": {"alpha": 0.3}}
        ),
        make_recover_spec(
            TWO_MODELS, task=SHORT_TASK, repeats=2, sweep={"trials": [10, 20], "participants": [2, 3]}
        ),
        make_recover_spec(
            ["bandit"], task=SHORT_TASK, repeats=2, sweep={"alpha": [0.1, 0.5]}, generators=["bandit"]
        ),
        make_recover_spec(TWO_MODELS, task=SHORT_TASK, fit={"method": "hierarchical", "starts": 4}),
        make_recover_spec(["bandit"], from_fit={"dataset": "estimates"}, data=CHOICES, participants=None),
        make_recover_spec([BY_DRUG], design={"dataset": "design"}, alike=True),
        make_recover_spec(["rating"], fit={}, discover={"method": "sindy", "terms": TERMS}),
    ],
    "discover": [
        make_discover_spec(RATINGS, max_terms=2),
        make_discover_spec(RATINGS, method="sindy", sindy={"null_runs": 10}),
        make_discover_spec(RATINGS, method="sindy", sindy={"preset": "paper_simulations", "null_runs": 10}),
        make_discover_spec(CHOICES, model="bandit", trace=False, max_terms=2),
        make_discover_spec(
            RATINGS, terms=["Q", "r * exp(-t / k)"], term_parameters={"k": {"bounds": [1, 50]}}
        ),
    ],
}

INTEGERS = [0, 1, 1, 2, 2, 3, 7, -1, 64, 1000, 10**6, 2**53 - 1]
FLOATS = [0.0, 1.0, 0.5, -1.0, 1e-300, 1e-9, 1 - 1e-16, 50.0, 1e12, -1e12, 1e308]
NAMES = [
    *("participant", "trial", "choice", "reward", "rating", "drug", "group", "age", "rt", "pair", "block"),
    *("model", "parameter", "alpha", "beta", "Q", "r", "t"),
]
TEXTS = [
    *("", " ", "nan", "1", "é😀", "a\0b", "\ud800", "{x}", "a.b", "a[", "`", "%s", "=1+1", "x" * 200),
    *("0", "Q / 0", "log(Q - 1)", "exp(1000 * Q)", "Q**-1", "1e308 * r", "trial > 99", "trial == 1"),
    *("uniform(0, 1e-300)", "normal(1e9, 1e-9)", "beta(1e-9, 1e-9)", "gamma(shape=1e9, scale=1e9)"),
    *("ml", "hierarchical", "sindy", "stlsq", "prior", "log", "paper", "bandit", "rating", "two_step:qqw"),
]


@cache
def make_valid_inputs():
    def simulate_trials(model):
        result = learnfit.simulate(model, task={"name": model, "trials": 30}, participants=6, seed=1)
        frame = result["trials"]
        participant_index = pd.factorize(frame.participant)[0]
        drug = np.where(frame.trial > 15, "on", "off")
        return result, frame.assign(
            drug=drug, group=participant_index % 2, age=20 + participant_index, rt=0.5 + frame.trial / 50
        )

    simulated, bandit = simulate_trials("bandit")
    frames = {
        "bandit": bandit,
        "rating": simulate_trials("rating")[1],
        "two_step": simulate_trials("two_step")[1],
    }
    frames["design"] = bandit[["drug"]].head(30).assign(payoff_probability_1=0.8, payoff_probability_2=0.2)
    frames["estimates"] = bandit[["participant"]].drop_duplicates().assign(alpha=0.3, beta=4.0)
    return frames, {"simulated": simulated}


def iterate_entries(value):
    """Yield each (container, key) within `value`."""
    if not isinstance(value, dict | list):
        return
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        yield from iterate_entries(value[key])


def fill_defaults(spec):
    """Return `spec` with its defaults filled in, so that mutations reach every option."""
    return dump_complete_spec(parse_spec(spec))


def mutate_value(value, rng):
    match value:
        case bool():
            return not value
        case int():
            return rng.choice(INTEGERS)
        case float():
            return rng.choice(FLOATS)
        case str():
            return rng.choice(rng.choice([NAMES, TEXTS]))
        case [_, *_]:
            return rng.choice([[], value[:1], value[::-1], [*value, value[0]]])
        case dict() if value:
            key = rng.choice(list(value))
            rest = {name: part for name, part in value.items() if name != key}
            return rng.choice([{}, rest, rest | {mutate_value(key, rng): value[key]}])
        case dict():
            return {mutate_value("", rng): mutate_value(None, rng)}
        case []:
            return [mutate_value(None, rng)]
    return mutate_value(rng.choice([0, 0.0, "", "", [], {}]), rng)


def mutate_spec(spec, rng):
    """Return `spec` with one change that passes schema validation, since planning is under test."""
    while True:
        copy = fill_defaults(spec)
        container, key = rng.choice(list(iterate_entries(copy)))
        # Mutating these rarely changes the job.
        if key in ("about", "citation", "seed") or (container[key] is None and rng.random() < 0.7):
            continue
        container[key] = mutate_value(container[key], rng)
        with suppress(InputError):
            return fill_defaults(copy)


def mutate_frame(frame, rng):
    if frame.empty or not frame.columns.is_unique:
        return frame
    column = rng.choice(list(frame))
    first = frame.iloc[:, 0] == frame.iloc[0, 0]
    cell = rng.choice([np.nan, frame[column].iloc[0], rng.choice([*FLOATS, np.inf]), rng.choice(TEXTS[:5])])
    rows = rng.choice([first, ~first, first | True, frame.index == frame.index[-1]])
    return rng.choice(
        [
            frame.head(rng.choice([0, 1, 2, 31, 60])),
            frame[first],
            frame.groupby(frame.columns[0]).head(rng.choice([1, 2])),
            frame.drop(columns=column),
            frame.rename(columns={column: rng.choice(NAMES)}),
            *[frame.assign(**{column: frame[column].astype(object).mask(rows, cell).infer_objects()})] * 4,
        ]
    )


def mutate_job(spec, sources, rng):
    dataset_ids = [container[key] for container, key in iterate_entries(spec) if key == "dataset"]
    if (dataset_ids := [name for name in sources.frames if name in dataset_ids]) and rng.random() < 0.5:
        name = rng.choice(dataset_ids)
        return spec, replace(sources, frames=sources.frames | {name: mutate_frame(sources.frames[name], rng)})
    return mutate_spec(spec, rng), sources


def generate_mutated_plans(kind, seed):
    """Yield plans with cumulative mutations. A mutation that planning refuses is discarded."""
    rng = random.Random(f"{kind} {seed}")
    job = rng.choice(SPECS[kind]), LocalSources(*make_valid_inputs())
    for _ in range(rng.choice([3, 6, 12])):
        spec, sources = mutate_job(*job, rng)
        try:
            plan = make_plan(parse_spec(spec), sources)
        except InputError:
            continue
        json.dumps(vars(plan.cost), allow_nan=False)
        if plan.cost.cpu_seconds < 20 and plan.cost.trials < 20_000:
            job = spec, sources
            yield plan


def run_with_serialised_outputs(steps):
    outputs = None
    try:
        while True:
            stage = steps.send(outputs)
            outputs = [
                decode_output(encode_output(stage.run_batch(index))) for index in range(stage.batch_count)
            ]
    except StopIteration as stop:
        return stop.value


def try_job(plan):
    """Return whether `plan` gives a complete result, or False if it raises an input error."""
    try:
        result = run_with_serialised_outputs(plan.create_steps())
    except InputError:
        return False
    json.dumps(result.summary, allow_nan=False)
    result.to_document().model_dump_json()
    for name in result.tables:
        list(split_into_chunks(result.tables.pieces(name)))
    to_json(build_overview(result))
    for name in result.charts:
        result.chart(name)
    return True


@pytest.mark.parametrize("kind", SPECS)
def test_specs_are_valid_before_mutation(kind):
    for spec in SPECS[kind]:
        assert make_plan(parse_spec(fill_defaults(spec)), LocalSources(*make_valid_inputs())).cost.trials


@pytest.mark.parametrize(
    ("kind", "expected_successes"), [("simulate", 4), ("fit", 6), ("recover", 2), ("discover", 1)]
)
def test_mutated_job_succeeds_or_is_refused(kind, expected_successes, subtests):
    successes = 0
    for seed in range(12):
        with subtests.test(seed=seed):
            accepted = list(generate_mutated_plans(kind, seed))
            if accepted and successes < expected_successes and try_job(accepted[-1]):
                successes += 1
    assert successes == expected_successes


@pytest.mark.parametrize("bounds", [[0, 1e-300], [1e11, 1e11 + 1e-4]])
def test_nearly_equal_bounds_are_refused(bounds):
    with pytest.raises(InputError, match=r"models\.0\.parameters\.beta\.bounds: .* too close"):
        parse_spec(make_fit_spec([{"model": "bandit", "parameters": {"beta": {"bounds": bounds}}}]))
