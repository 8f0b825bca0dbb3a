"""Equation recovery: simulate groups from each rule, and count the forms that a discovery selects."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from learnfit.checking.unread_lines import collect_unread_line_warnings
from learnfit.core.costs import CANDIDATES_PER_TERM
from learnfit.core.plan import BatchOutput, Cost, Plan, Stage, Steps, concatenate_frames, run_steps
from learnfit.core.random_streams import create_random_stream
from learnfit.core.result import Tables
from learnfit.core.statistics import estimate_proportion
from learnfit.data.sources import Sources
from learnfit.data.trials import Trials
from learnfit.discovery import sindy
from learnfit.discovery.base_model import (
    BaseModelTemplate,
    Mechanisms,
    build_base_model_template,
    get_other_rules,
)
from learnfit.discovery.equation_forms import find_rule_terms
from learnfit.discovery.latent_method import search_equations
from learnfit.discovery.preparation import build_search, estimate_rule_seconds, validate_participant_count
from learnfit.discovery.procedure import describe_selection
from learnfit.discovery.scoring import fit_delta_rule
from learnfit.discovery.search import EquationSearch
from learnfit.discovery.terms import ParsedTerms, parse_terms
from learnfit.jobs.outcome import JobOutcome
from learnfit.jobs.recover.model_descriptions import describe_generators
from learnfit.jobs.recover.studies import Study, build_studies
from learnfit.jobs.recover.tables import add_study_labels
from learnfit.modelling.resolve import Model
from learnfit.simulation.agents import SimulatedAgents
from learnfit_schemas.definitions import Rule
from learnfit_schemas.discover import DiscoveryOptions
from learnfit_schemas.errors import InputError, prefix_error_path
from learnfit_schemas.models import ModelOptions
from learnfit_schemas.recover import RecoverSpec
from learnfit_schemas.summaries.recover import EquationRecoverySummary
from learnfit_schemas.warnings import ResultWarning

MAX_DISCOVERIES = 100_000
MAX_GROUP_TRIALS = 2_000_000


@dataclass(frozen=True, eq=False)
class _StudyDiscovery:
    """Runs a discovery on the simulated groups of one study."""

    study: Study
    options: DiscoveryOptions
    template: BaseModelTemplate
    parsed_terms: ParsedTerms
    seed: int

    def build_sample_search(self) -> EquationSearch:
        """Return the search for the study's sample, raising the input errors that a repeat would raise."""
        validate_participant_count(self.study.participant_count, "participants")
        trial_count = _count_group_trials(self.study)
        if trial_count > MAX_GROUP_TRIALS:
            raise InputError(
                f"A group of {trial_count:,} trials is too large; the limit is {MAX_GROUP_TRIALS:,}. "
                "Reduce `participants` or the number of trials."
            )
        with prefix_error_path("discover"):
            return build_search(self.options, self.template, self.parsed_terms, self.study.sample, self.seed)

    def run_repeat(self, repeat_index: int) -> BatchOutput:
        """Simulate one group, and return its rows of `equation_runs` and `equation_parameters`."""
        agents = self.study.simulate_agents(repeat_index, range(self.study.participant_count), self.seed)
        search = build_search(self.options, self.template, self.parsed_terms, agents.trials, self.seed)
        selected_indices, mechanisms = self._select_terms(search, agents.trials, repeat_index)
        parameter_means = self._compute_parameter_means(agents)
        true_indices = find_rule_terms(search.library, self._build_true_rule(), parameter_means)
        run = {
            "repeat": repeat_index + 1,
            "terms": search.library.format_terms(selected_indices),
            "true_terms": search.library.format_terms(true_indices or ()),
            "mechanisms": ", ".join(mechanisms),
            "exact": true_indices == selected_indices,
            "extra": true_indices is not None and not set(selected_indices) <= set(true_indices),
        }
        parameters = pd.DataFrame(
            {
                "repeat": repeat_index + 1,
                "parameter": list(parameter_means),
                "value": list(parameter_means.values()),
            }
        )
        # The dtypes are explicit because the table is empty for a rule without parameters.
        parameters = parameters.astype({"parameter": "str", "value": float})
        return {"runs": pd.DataFrame([run]), "parameters": parameters}

    def _select_terms(
        self, search: EquationSearch, trials: Trials, repeat_index: int
    ) -> tuple[tuple[int, ...], Mechanisms]:
        """Return the indices of the terms that the method selects on `trials`, and the added mechanisms."""
        sindy_options = self.options.sindy
        if sindy_options is None:
            delta_rule = run_steps(fit_delta_rule(search.bound_template))
            best = run_steps(search_equations(search, trials, delta_rule))[0]
            return best.equation.form.term_indices, best.mechanisms
        regression = sindy.build_regression(trials, search.library, sindy_options)
        regression.validate_design(search.library)
        rng = create_random_stream(self.seed, "bag", *self.study.get_stream_key(repeat_index))
        coefficients = sindy.fit_coefficients(regression, sindy_options, self.options.resamples or 0, rng)
        return tuple(np.flatnonzero(coefficients).tolist()), ()

    def _build_true_rule(self) -> Rule:
        """Return the generating rule, rewritten to give the next value if that is SINDy's target."""
        rule = self.study.generator.rules["learn"].rule
        if self.options.sindy and self.options.sindy.target == "next":
            return rule.model_copy(update={"update": f"Q + ({rule.update.strip()})"})
        return rule

    def _compute_parameter_means(self, agents: SimulatedAgents) -> dict[str, float]:
        """Return the mean of each parameter of the generating rule, over agents and levels."""
        means = {}
        for name_in_rule, name_in_model in self.study.generator.rules["learn"].parameter_names.items():
            # A parameter with levels has entries such as `alpha[drug]`.
            level_values = [
                values
                for name, values in agents.parameters.items()
                if name.partition("[")[0] == name_in_model
            ]
            means[name_in_rule] = float(np.mean(level_values))
        return means


def plan_equation_recovery(
    spec: RecoverSpec, options: DiscoveryOptions, generators: Sequence[Model], sources: Sources
) -> Plan[JobOutcome[EquationRecoverySummary]]:
    """Plan one discovery for each design point, generating model and repeat."""
    templates, parsed_terms = {}, {}
    for model in generators:
        # The search is not told the generator's mechanisms, just as it would not be for real data.
        model_options = ModelOptions(definition=model.options.definition, rules=get_other_rules(model))
        templates[model.name] = build_base_model_template(model_options, options.trace)
        with prefix_error_path("discover"):
            parsed_terms[model.name] = parse_terms(options, templates[model.name])
    searched_models = [
        template.build_model(parsed_terms[name].combined_rule) for name, template in templates.items()
    ]
    studies = build_studies(spec, generators, searched_models, sources)

    discovery_count = len(studies) * spec.repeat_count
    if discovery_count > MAX_DISCOVERIES:
        raise InputError(
            f"This job has {discovery_count:,} discoveries; the limit is {MAX_DISCOVERIES:,}. "
            "Reduce `repeats`, `sweep` or the number of generating models."
        )
    discoveries = []
    # The sentences for all studies, without repeats.
    procedure: dict[str, None] = {}
    for study in studies:
        name = study.generator.name
        discovery = _StudyDiscovery(study, options, templates[name], parsed_terms[name], spec.seed)
        procedure |= dict.fromkeys(describe_selection(options, discovery.build_sample_search()))
        discoveries.append(discovery)
    cost = _estimate_cost(options, studies, spec.repeat_count)
    return Plan(lambda: _run_equation_recovery(spec, options, discoveries, list(procedure)), cost)


def _count_group_trials(study: Study) -> int:
    return study.participant_count * study.trial_count


def _estimate_cost(options: DiscoveryOptions, studies: Sequence[Study], repeat_count: int) -> Cost:
    fits_per_discovery = 1 if options.sindy else CANDIDATES_PER_TERM * len(options.terms or ())
    fits_per_study = repeat_count * fits_per_discovery
    seconds = sum(
        estimate_rule_seconds(study.participant_count, _count_group_trials(study)) for study in studies
    )
    return Cost(
        fits=fits_per_study * sum(study.participant_count for study in studies),
        trials=repeat_count * sum(map(_count_group_trials, studies)),
        cpu_seconds=fits_per_study * seconds,
    )


def _run_equation_recovery(
    spec: RecoverSpec, options: DiscoveryOptions, discoveries: Sequence[_StudyDiscovery], procedure: list[str]
) -> Steps[JobOutcome[EquationRecoverySummary]]:
    repeat_count = spec.repeat_count

    def run_batch(index: int) -> BatchOutput:
        study_index, repeat_index = divmod(index, repeat_count)
        return discoveries[study_index].run_repeat(repeat_index)

    outputs = yield Stage("simulate and discover", len(discoveries) * repeat_count, run_batch)
    frames_by_table: dict[str, list[pd.DataFrame]] = {}
    for study_index, discovery in enumerate(discoveries):
        first_index = study_index * repeat_count
        study_outputs = [outputs[index] for index in range(first_index, first_index + repeat_count)]
        for name, frame in _build_study_tables(study_outputs).items():
            frames_by_table.setdefault(name, []).append(add_study_labels(frame, discovery.study))
    tables = {name: pd.concat(frames, ignore_index=True) for name, frames in frames_by_table.items()}

    runs = tables["equation_runs"]
    summary = EquationRecoverySummary(
        method=options.method,
        models=runs["generated_by"].unique().tolist(),
        sweep=list(spec.sweep),
        participants=sorted({discovery.study.participant_count for discovery in discoveries}),
        repeats=repeat_count,
        data=discoveries[0].study.data_reading,
        procedure=procedure,
        generator_descriptions=describe_generators([discovery.study for discovery in discoveries]),
    )
    generators = [discovery.study.generator for discovery in discoveries]
    warnings = [*_collect_warnings(runs), *collect_unread_line_warnings(generators, reports_latents=False)]
    return JobOutcome(summary, warnings, Tables(tables), None)


def _build_study_tables(outputs: Sequence[BatchOutput]) -> dict[str, pd.DataFrame]:
    """Return one study's rows of each result table, from the outputs of its repeats."""
    runs = concatenate_frames(outputs, "runs")
    recovery = {
        "true_terms": runs["true_terms"].mode()[0],
        **estimate_proportion(runs["exact"].sum(), len(runs)).to_columns("exact"),
        "extra": runs["extra"].mean(),
        "n": len(runs),
    }
    return {
        "equation_recovery": pd.DataFrame([recovery]),
        "equation_forms": runs["terms"].value_counts(normalize=True).reset_index(name="share"),
        "equation_runs": runs,
        "equation_parameters": concatenate_frames(outputs, "parameters"),
    }


def _collect_warnings(runs: pd.DataFrame) -> list[ResultWarning]:
    """Return a warning if the terms cannot express some generating rule."""
    model_names = ", ".join(runs.loc[runs["true_terms"] == "", "generated_by"].unique())
    if not model_names:
        return []
    message = (
        f"The terms cannot write the rule of {model_names} in some runs, and there no form counts as exact."
    )
    return [ResultWarning(code="rule_outside_terms", message=message)]
