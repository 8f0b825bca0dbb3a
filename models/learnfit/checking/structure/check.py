"""Refusing data in which an unmatched column is decisively a structural one."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from learnfit.checking.structure.candidates import Candidate
from learnfit.checking.structure.evidence import MIN_DIFFERENCE, MIN_GAIN, evaluate_pair
from learnfit.checking.structure.findings import Finding, OpenRoles, evaluate_candidate, evaluate_option_marks
from learnfit.checking.structure.sample import select_sample
from learnfit.core.formatting import format_list
from learnfit.data.load_trials import load_trials
from learnfit.data.names import KEY_COLUMN_ALIASES, NESTED_PERIODS, normalise_name
from learnfit.data.sources import Sources
from learnfit.data.table import Table
from learnfit.data.trials import Trials
from learnfit.language.roles import apply_default_roles
from learnfit.modelling.resolve import Model, merge_layouts
from learnfit_schemas.data import DataOptions, DataSpec
from learnfit_schemas.definitions import Task
from learnfit_schemas.errors import InputError, prefix_error_path
from learnfit_schemas.layout import Layout
from learnfit_schemas.suggestions import Answer, create_ambiguity_error

# Fewer trials than this can decide nothing.
MIN_TRIAL_COUNT = 40
_MAX_LISTED_COLUMNS = 4
# A second column is part of the pair if it adds this fraction of the first one's gain.
_MIN_PARTNER_GAIN = 0.1


def load_checked_trials(data: DataSpec, models: Sequence[Model], sources: Sources) -> Trials:
    """Load the trials for `models`, and check their structure unless a simulate job made them."""
    layout = merge_layouts(models)
    with prefix_error_path("data"):
        trials = load_trials(data, layout, sources)
        # A model without state is not affected by any of the structural columns.
        learning_model = next((model for model in models if model.definition.state), None)
        if data.job is not None or learning_model is None:
            return trials
        return check_structure(trials, layout, learning_model.task, learning_model.responses, data)


def check_structure(
    trials: Trials, layout: Layout, task: Task, responses: Sequence[str] | None, options: DataOptions
) -> Trials:
    """Raise `InputError` if the responses decisively favour reading an unmatched column as structural.

    Otherwise return `trials`, with an assumption that lists the columns that were tested. `responses` are
    the observed columns, by default those in the roles of `task`.
    """
    findings = collect_findings(trials, layout, task, responses, options)
    if decisive_findings := [finding for finding in findings if finding.evidence.is_decisive]:
        raise _create_question(decisive_findings, findings)
    if not findings:
        return trials
    assumptions = [*trials.reading.get("assumptions", ()), _describe_findings(findings)]
    return replace(trials, reading=trials.reading | {"assumptions": assumptions})


# A column that no model reads may hold infinite or huge numbers. The NaN that they cause passes no test.
@np.errstate(invalid="ignore", over="ignore")
def collect_findings(
    trials: Trials, layout: Layout, task: Task, responses: Sequence[str] | None, options: DataOptions
) -> list[Finding]:
    """Test each unmatched column in each open role. Omit readings that equal the current one."""
    names = _list_unmatched_columns(trials, layout, options)
    if not names or len(trials.reset) < MIN_TRIAL_COUNT:
        return []
    column_roles = apply_default_roles(task, responses or ())
    response_names = [name for name in responses or column_roles.response or () if name in trials.values]
    if not response_names or column_roles.outcome not in trials.values:
        return []
    sample = select_sample(trials, layout, column_roles, response_names)
    roles = OpenRoles.from_sample(sample, options)
    candidates = [Candidate.from_column(sample, name) for name in names]
    findings = [finding for candidate in candidates for finding in evaluate_candidate(candidate, roles)]
    findings += evaluate_option_marks(candidates, roles)
    return [finding for finding in findings if abs(finding.evidence.gain) > MIN_DIFFERENCE]


def _list_unmatched_columns(trials: Trials, layout: Layout, options: DataOptions) -> list[str]:
    """Return the columns that nothing reads, except those that the spec unmatched with a null."""
    if (table := trials.source_table) is None:
        return []
    stated_names = _collect_stated_names(table, options)
    return [
        name
        for name, source in table.source_columns.items()
        if name not in layout.columns
        and name not in (*KEY_COLUMN_ALIASES, *NESTED_PERIODS)
        and name != f"{source} (unused)"
        and not (stated_names and normalise_name(source) in stated_names)
    ]


def _collect_stated_names(table: Table, options: DataOptions) -> set[str]:
    """Return the normalised names of the columns that reset, order or join the rows under `options`."""
    names = [*(options.reset or ()), options.order_by, options.keep_last_run]
    if rule := options.join_rows:
        conditions = " ".join(filter(None, [rule.start, rule.end, *rule.take.values()]))
        conditions = re.sub(r"""(['"]).*?\1""", "", conditions)
        names += [*rule.by, *re.findall(r"[\w.]+", conditions)]
        # A name with spaces or punctuation spans several words.
        names += [name for name in table.source_columns if not name.isidentifier() and name in conditions]
    return {normalise_name(name) for name in names if name}


def _create_question(decisive_findings: Sequence[Finding], findings: Sequence[Finding]) -> InputError:
    """Return the error for the best finding. Ties go to a block label, then to one with an option."""
    best = max(
        decisive_findings,
        key=lambda item: (
            round(item.evidence.gain, 6),
            item.candidate.is_blocked,
            item.acceptance is not None,
        ),
    )
    # Declining one role for a column must not lead to the next question about the same column.
    refusal_options: dict[str, Any] = {}
    for finding in decisive_findings:
        if finding.candidate is best.candidate:
            for name, value in finding.refusal.options.items():
                refusal_options[name] = refusal_options.get(name, {}) | value if name == "columns" else value
    refusal = Answer(best.refusal.condition, refusal_options)
    path = "reset" if best.role == "reset" else "columns"
    if observation := _describe_two_column_pair(best, findings):
        return create_ambiguity_error(observation, refusal, path=path)
    answers = filter(None, [*best.alternatives, best.acceptance, refusal])
    return create_ambiguity_error(best.observation, *answers, path=path)


def _describe_two_column_pair(best: Finding, findings: Sequence[Finding]) -> str | None:
    """Say how to edit the file if the column of `best` identifies the pair only together with another."""
    first = best.candidate
    if best.role not in (first.sample.roles.stimulus or ()):
        return None
    paired_sample = replace(first.sample, pair_codes=first.codes)
    for finding in findings:
        second = finding.candidate
        if finding.role != best.role or second is first:
            continue
        if _are_swapping_sides(first, second):
            advice = "is the same for both of their orders, and code the choice by stimulus, not by side"
        else:
            evidence = evaluate_pair(replace(second, sample=paired_sample), second.codes)
            if not (
                evidence and evidence.is_decisive and evidence.gain > _MIN_PARTNER_GAIN * best.evidence.gain
            ):
                continue
            advice = "joins them"
        return (
            f"No column was matched to {best.role}, but the responses show separate learning for each "
            f"combination of {first.source!r} and {second.source!r}. If those say which stimuli were on "
            f"offer, add a column named {best.role} that {advice}."
        )
    return None


def _are_swapping_sides(first: Candidate, second: Candidate) -> bool:
    """Return whether two columns hold different stimuli, which also appear in the opposite order."""
    # Each column numbers its own levels, so recode both to shared ones. An empty cell is -1.
    shared_codes, shared_levels = pd.factorize(np.concatenate([first.levels, second.levels], dtype=object))
    first_codes = np.append(-1, shared_codes[: len(first.levels)])[first.codes]
    second_codes = np.append(-1, shared_codes[len(first.levels) :])[second.codes]
    if ((first_codes == second_codes) & (first_codes >= 0)).any():
        return False
    stride = len(shared_levels) + 1
    is_swapped = np.isin(first_codes * stride + second_codes, second_codes * stride + first_codes)
    return bool(is_swapped.mean() > 0.5)


def _describe_findings(findings: Sequence[Finding]) -> str:
    """Return one sentence that names each tested column once."""
    undecided = [finding for finding in findings if finding.evidence.gain > -MIN_GAIN / 2]
    undecided_sources = {finding.candidate.source for finding in undecided}
    rejected = [finding for finding in findings if finding.candidate.source not in undecided_sources]
    clauses = []
    for group, verdict in ((rejected, "no evidence of"), (undecided, "inconclusive test for")):
        if group:
            sources = sorted({repr(finding.candidate.source) for finding in group})
            roles = format_list(sorted({finding.role for finding in group}), "or")
            clauses.append(f"{format_list(sources, 'and', _MAX_LISTED_COLUMNS)} ({verdict} {roles})")
    return f"Unused columns: {'; '.join(clauses)}."
