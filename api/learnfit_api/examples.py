"""The examples in the OpenAPI schema. Tests validate each against its schema, and plan the specs."""

from typing import Any

DATASET_ID = "064c073a5b1e009f3c2d7a41e8b6"
JOB_ID = "064c073dee9f0012ab77c90d5e34"
_MODELS = ["bandit:rw", "bandit:qqw"]
_TASK = {"name": "bandit", "trials": 100, "reward_probabilities": [0.3, 0.7]}
_CUSTOM_DEFINITION = {
    "name": "forgetful",
    "task": "bandit",
    "parameters": {
        "alpha": {"bounds": [0, 1]},
        "beta": {"bounds": [0, 50]},
        "forgetting": {"bounds": [0, 1]},
    },
    "state": {"Q": {"shape": ["choice"], "start": 0.5}},
    "trial": "observe(choice, softmax(beta * Q))\n"
    "Q[choice] += alpha * (reward - Q[choice])\n"
    "Q += forgetting * (0.5 - Q)\n",
}

# Keyed by title.
SPEC_EXAMPLES: dict[str, dict[str, Any]] = {
    "Simulate agents": {
        "kind": "simulate",
        "model": "bandit:rw",
        "task": _TASK,
        "participants": 20,
        "parameters": {"alpha": 0.3, "beta": "uniform(1, 10)"},
    },
    "Compare models on a dataset": {"kind": "fit", "data": {"dataset": DATASET_ID}, "models": _MODELS},
    "Fit a model of your own": {
        "kind": "fit",
        "data": {"dataset": DATASET_ID, "where": "trial <= 80"},
        "models": ["bandit:rw", {"definition": _CUSTOM_DEFINITION}],
    },
    "Check recovery": {"kind": "recover", "models": _MODELS, "task": _TASK, "participants": 20},
    "Discover a rule": {
        "kind": "discover",
        "data": {"dataset": DATASET_ID},
        "model": "bandit",
        "terms": ["Q", "r", "Q**2"],
    },
}

_ESTIMATE = {"fits": 40, "trials": 2000, "cpu_seconds": 0.4}
_DATASET = {
    "id": DATASET_ID,
    "files": ["trials.csv"],
    "bytes": 21_874,
    "rows": 2000,
    "columns": ["participant", "trial", "choice", "reward"],
    "created_at": "2026-03-02T09:30:00Z",
}
_JOB = {
    "id": JOB_ID,
    "kind": "fit",
    "state": "running",
    "progress": {"stage": "fit", "done": 1, "total": 2, "fraction": 0.4, "seconds_remaining": 0.3},
    "error": None,
    "estimate": _ESTIMATE,
    "retries": 0,
    "created_at": "2026-03-02T09:31:00Z",
    "started_at": "2026-03-02T09:31:00Z",
    "ended_at": None,
}
_PROBLEM = {
    "type": "about:blank",
    "title": "Unprocessable Entity",
    "status": 422,
    "detail": "models.0: Unknown model 'bandti'. Did you mean 'bandit'?",
    "place": "models.0",
}
_WORKER = {"name": "node-1", "version": "0.1.0", "slots": 8, "busy": 3}
_READING = {
    "sentences": ["2,000 of 2,000 rows from trials.csv were used, from 20 participants."],
    "columns": [{"name": "choice", "source": "response", "how": "levels left and right"}],
}
_FIT_SUMMARY = {
    "winner": "bandit:rw",
    "method": "ml",
    "ranked_by": "log_evidence",
    "dirichlet_prior": 1,
    "omnibus_risk": 0.74,
    "intervals": "posterior",
    "participants": 20,
    "participants_compared": 20,
    "models": [],
    "data": {
        "files": [{"name": "trials.csv"}],
        "where": None,
        "order": ["trial"],
        "reset": [],
        "participants": 20,
        "rows": {"read": 2000, "used": 2000, "left_out": {}},
    },
    "checks": [],
    "conditions_by": None,
}

# Keyed by the name of the component schema.
DOCUMENT_EXAMPLES: dict[str, Any] = {
    "SpecValidationResult": {"problem": None, "estimate": _ESTIMATE, "reading": _READING, "warnings": []},
    "Dataset": _DATASET,
    "Estimate": _ESTIMATE,
    "Job": _JOB,
    "Overview": {
        "title": "Fit",
        "verdict": "bandit:rw was fitted to 20 participants, with no other model to compare.",
        "main_table": "comparison",
        "methods": "We fitted 1 model to 2,000 trials of 20 participants. …",
        "references": [],
        "reading": _READING,
    },
    "Page_Dataset_": {"items": [_DATASET], "next": None},
    "Page_Job_": {"items": [_JOB], "next": JOB_ID},
    "Page_Worker_": {"items": [_WORKER], "next": None},
    "YamlParseResult": {"problem": None, "value": {"name": "mine"}, "lines": {"": 1, "name": 1}},
    "Problem": _PROBLEM,
    "ResultDocument": {
        "summary": _FIT_SUMMARY,
        "warnings": [
            {
                "code": "models_indistinguishable",
                "message": "These data do not tell bandit:rw from bandit:qqw.",
            }
        ],
        "tables": ["comparison", "fits", "parameters"],
        "charts": ["comparison", "learning_curve", "parameters"],
        "provenance": {"spec": {"kind": "fit"}, "seed": 0, "data_hash": "82f34ce4…", "version": "0.1.0"},
    },
    "Worker": _WORKER,
}
