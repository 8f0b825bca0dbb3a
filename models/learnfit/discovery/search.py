"""Greedy search over equations and mechanisms together, since either can stand in for the other."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from learnfit.core.plan import Steps
from learnfit.core.progress import scale_progress, split_progress
from learnfit.discovery.base_model import BoundTemplate, Mechanisms, sort_mechanisms
from learnfit.discovery.equation_forms import EquationForm, build_form
from learnfit.discovery.flexible_curve import FLEXIBLE_CURVE
from learnfit.discovery.reference_rules import find_reference_rule_terms
from learnfit.discovery.scoring import (
    CandidateStructure,
    FittedRule,
    ScoredEquation,
    fit_delta_rule,
    score_structures,
)
from learnfit.discovery.term_library import TermLibrary

# The number of previously scored terms that are tried as replacements in a swap.
SWAP_TERM_COUNT = 2
# The number of times that the selected candidate's fit is restarted from its result, until it converges.
MAX_REFITS = 3


def toggle_mechanism(mechanisms: Mechanisms, name: str) -> Mechanisms:
    """Return `mechanisms` with `name` added or dropped. The flexible curve is dropped with the mapping."""
    if name not in mechanisms:
        return sort_mechanisms([*mechanisms, name])
    dropped_names = {name, FLEXIBLE_CURVE} if name == "report_mapping" else {name}
    return tuple(other for other in mechanisms if other not in dropped_names)


@dataclass(frozen=True, eq=False)
class EquationSearch:
    """The search space of one dataset: forms of up to `max_terms` terms, with any `candidate_mechanisms`."""

    bound_template: BoundTemplate
    library: TermLibrary
    max_terms: int
    candidate_mechanisms: Mechanisms
    seed: int

    def select_mechanisms(self, delta_rule: FittedRule) -> Steps[FittedRule]:
        """Return the delta rule, refitted with the mechanisms that improve its score."""
        if not self.candidate_mechanisms:
            return delta_rule
        pool = _CandidatePool(self, delta_rule)
        search_progress, refit_progress = split_progress(80, 20)
        yield from scale_progress(self._extend_delta_rule(pool), search_progress)
        if pool.best and pool.best.mechanisms:
            return (yield from scale_progress(fit_delta_rule(self.bound_template, pool.best), refit_progress))
        return delta_rule

    def rank_equations(
        self, delta_rule: FittedRule, proposals: Iterable[tuple[int, ...]]
    ) -> Steps[list[ScoredEquation]]:
        """Run the search, and return every candidate that it scored, with the selected one first.

        It starts from the reference rules and from `proposals`, which are sets of term indices.
        """
        pool = _CandidatePool(self, delta_rule)
        yield from self._extend_delta_rule(pool)
        initial_forms = [
            *self._standard_forms,
            *(build_form(self.library, terms, should_tie=False) for terms in proposals),
        ]
        if not any(map(self.is_valid_form, self._standard_forms)):
            initial_forms += [EquationForm((index,)) for index in range(len(self.library.terms))]
        yield from pool.score_new_structures(_list_structures(initial_forms, ()))

        incumbent = None
        while (best := pool.best) and best is not incumbent:
            incumbent = best
            for neighbourhood in self._iterate_neighbourhoods(incumbent.structure, initial_forms, pool):
                yield from pool.score_new_structures(neighbourhood)
                if pool.best is not incumbent:
                    break
        yield from pool.continue_best_fit()
        return pool.rank_candidates()

    def is_valid_form(self, form: EquationForm) -> bool:
        indices = form.term_indices
        return 0 < len(indices) <= self.max_terms and self.library.is_linearly_independent(indices)

    @cached_property
    def _reference_forms(self) -> dict[str, EquationForm]:
        return {
            # Of the reference rules, only `qqw` has a coefficient for each term.
            name: build_form(self.library, terms, should_tie=name != "qqw")
            for name, terms in find_reference_rule_terms(self.library).items()
        }

    @property
    def _delta_forms(self) -> list[EquationForm]:
        """The form of the delta rule, or no form if the library cannot express it."""
        return [form for name, form in self._reference_forms.items() if name == "rw"]

    @cached_property
    def _standard_forms(self) -> list[EquationForm]:
        """The reference rules, the untied delta rule, and all linear terms together."""
        untied_forms = [EquationForm(form.term_indices) for form in self._delta_forms]
        return [*self._reference_forms.values(), *untied_forms, EquationForm(self.library.linear_indices)]

    def _extend_delta_rule(self, pool: _CandidatePool) -> Steps[None]:
        """Score the delta rule, and add mechanisms to it while that improves its score.

        This comes first because one non-linear term may stand in for two mechanisms, and then neither alone
        would beat it.
        """
        yield from pool.score_new_structures(_list_structures(self._delta_forms, ()))
        incumbent = None
        while (best := pool.best) and best is not incumbent:
            incumbent = best
            yield from pool.score_new_structures(self._list_mechanism_moves(incumbent.structure))

    def _iterate_neighbourhoods(
        self, structure: CandidateStructure, initial_forms: Sequence[EquationForm], pool: _CandidatePool
    ) -> Iterator[list[CandidateStructure]]:
        """Yield the groups of moves from `structure`. The search restarts after any that improves it."""
        form, mechanisms = structure
        yield _list_structures(initial_forms, mechanisms)
        yield self._list_mechanism_moves(structure)
        # A mechanism that was added to the delta rule may stand in for the terms of another rule.
        for name in mechanisms:
            if name != FLEXIBLE_CURVE:
                yield _list_structures(self._standard_forms, toggle_mechanism(mechanisms, name))
        yield self._list_flexible_curve_moves(structure)
        yield _list_structures(self._list_term_moves(form), mechanisms)
        rivals = [candidate for candidate in pool.rank_candidates() if candidate.mechanisms == mechanisms]
        yield _list_structures(self._list_swaps(form, rivals), mechanisms)

    def _list_mechanism_moves(self, structure: CandidateStructure) -> list[CandidateStructure]:
        """Return `structure` with each mechanism added or dropped. The flexible curve is only dropped."""
        return [
            structure._replace(mechanisms=toggle_mechanism(structure.mechanisms, name))
            for name in self.candidate_mechanisms
            if name != FLEXIBLE_CURVE or name in structure.mechanisms
        ]

    def _list_flexible_curve_moves(self, structure: CandidateStructure) -> list[CandidateStructure]:
        """Return the delta rule and `structure` with the flexible curve, if its terms may stand in for that.

        A linear equation without a report mapping is exempt, since the curve can imitate it exactly.
        """
        is_linear = set(structure.form.term_indices) <= set(self.library.linear_indices)
        is_exempt = structure.form in self._delta_forms or (
            is_linear and "report_mapping" not in structure.mechanisms
        )
        if is_exempt or FLEXIBLE_CURVE not in self.candidate_mechanisms:
            return []
        curve_names = [
            name for name in self.candidate_mechanisms if name in ("report_mapping", FLEXIBLE_CURVE)
        ]
        return _list_structures(
            [*self._delta_forms, structure.form], sort_mechanisms([*structure.mechanisms, *curve_names])
        )

    def _list_term_moves(self, form: EquationForm) -> list[EquationForm]:
        """Return `form` with its tie toggled, and with each term of the library added or dropped."""
        included_indices = set(form.term_indices)
        neighbours = [build_form(self.library, included_indices, should_tie=not form.is_tied)]
        for index in range(len(self.library.terms)):
            if term_indices := included_indices ^ {index}:
                neighbours.append(build_form(self.library, term_indices, form.is_tied))
        return neighbours

    def _list_swaps(self, form: EquationForm, ranking: Iterable[ScoredEquation]) -> list[EquationForm]:
        """Return the forms in which one term of `form` is replaced by another.

        A term cannot improve the fit more by replacing another than by being added. So the replacements are
        limited to `SWAP_TERM_COUNT` terms from the top of `ranking`, and the terms that none of it includes.
        """
        included_indices = set(form.term_indices)
        ranked_indices = dict.fromkeys(
            index
            for candidate in ranking
            for index in candidate.equation.form.term_indices
            if index not in included_indices
        )
        unscored_indices = set(range(len(self.library.terms))) - included_indices - ranked_indices.keys()
        replacements = [*list(ranked_indices)[:SWAP_TERM_COUNT], *sorted(unscored_indices)]
        return [
            build_form(self.library, (included_indices - {removed_index}) | {added_index}, form.is_tied)
            for removed_index in form.term_indices
            for added_index in replacements
        ]


def _list_structures(forms: Iterable[EquationForm], mechanisms: Mechanisms) -> list[CandidateStructure]:
    return [CandidateStructure(form, mechanisms) for form in forms]


@dataclass(eq=False)
class _CandidatePool:
    """The candidates that one run of `search` has scored."""

    search: EquationSearch
    # Its estimates initialise the first fits.
    delta_rule: FittedRule
    scored: dict[CandidateStructure, ScoredEquation] = field(default_factory=dict)
    best: ScoredEquation | None = None

    def rank_candidates(self) -> list[ScoredEquation]:
        """Return `best`, and then the other candidates by their scores."""
        return sorted(
            self.scored.values(), key=lambda candidate: (candidate is not self.best, candidate.score)
        )

    def _find_parent(self, structure: CandidateStructure) -> FittedRule:
        """Return the fit from which that of `structure` starts: `best`, unless a mechanism is dropped.

        The coefficients of `best` may compensate for its mechanisms, and be a poor start without them.
        """
        if self.best is None:
            return self.delta_rule
        if set(self.best.mechanisms) <= set(structure.mechanisms):
            return self.best
        relatives = (
            candidate for candidate in self.rank_candidates() if candidate.mechanisms == structure.mechanisms
        )
        return next((candidate for candidate in relatives if not candidate.fit.is_pruned), self.best)

    def score_new_structures(self, structures: Iterable[CandidateStructure]) -> Steps[None]:
        """Score those of `structures` that are valid and have not been scored, in one stage."""
        new_structures = [
            structure
            for structure in dict.fromkeys(structures)
            if structure not in self.scored and self.search.is_valid_form(structure.form)
        ]
        if not new_structures:
            return
        candidates = yield from self._fit_structures(
            new_structures, self.best.pruning_threshold if self.best else np.inf
        )
        # Shorter rules come first, so that a longer one has to beat them too. The score of `best` only falls.
        for candidate in sorted(
            candidates, key=lambda candidate: (len(candidate.rule.parameters), candidate.score)
        ):
            if self.best is None or candidate.is_better_than(self.best):
                self.best = candidate

    def continue_best_fit(self) -> Steps[None]:
        """Refit `best` from its own estimates while it has not converged."""
        for _ in range(MAX_REFITS):
            if self.best and not self.best.fit.converged:
                (self.best,) = yield from self._fit_structures([self.best.structure], np.inf)

    def _fit_structures(
        self, structures: Sequence[CandidateStructure], pruning_threshold: float
    ) -> Steps[list[ScoredEquation]]:
        search = self.search
        scored_count = len(self.scored.keys() | structures)
        # The total is unknown, so the progress assumes that two more forms for each term will follow.
        end_progress = scored_count / (scored_count + 2 * len(search.library.terms))
        candidates = yield from score_structures(
            search.bound_template,
            search.library,
            structures,
            parents=[self._find_parent(structure) for structure in structures],
            pruning_threshold=pruning_threshold,
            seed=search.seed,
            end_progress=end_progress,
        )
        self.scored.update(zip(structures, candidates, strict=True))
        return candidates
