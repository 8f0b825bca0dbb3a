"""The rows on which readings are compared, and their responses as the reference learner takes them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from learnfit.checking.structure.learner import Regression, ResponseSeries, combine_codes
from learnfit.data.cells import Cells, factorise_cells, factorise_numbers
from learnfit.data.table import Table
from learnfit.data.trials import Trials
from learnfit_schemas.layout import Layout
from learnfit_schemas.roles import ColumnRoles

# Larger datasets are represented by evenly spaced participants, which bounds the time of each test.
MAX_SAMPLE_ROWS = 12_000
MAX_SAMPLE_PARTICIPANTS = 100


@dataclass(frozen=True, eq=False)
class Sample:
    """Whole participants of `trials`, under the current reading."""

    trials: Trials
    layout: Layout
    roles: ColumnRoles
    response_names: Sequence[str]
    # Indices into the rows of `trials`.
    rows: np.ndarray
    # Participant i has the elements of `rows` from offsets[i] up to offsets[i + 1].
    offsets: np.ndarray
    # A code for each row's pair, if one is assumed besides the stimuli of `trials`.
    pair_codes: np.ndarray | None = None

    def get_values(self, name: str) -> np.ndarray:
        """Return the recoded values of the layout's column `name`, with NaN on skipped rows."""
        return np.where(self.trials.skipped[self.rows], np.nan, self.trials.values[name][self.rows])

    @property
    def source_table(self) -> Table:
        assert self.trials.source_table is not None
        return self.trials.source_table

    def get_cells(self, name: str) -> Cells:
        """Return the file's values of column `name`."""
        cells = self.source_table[name]
        return cells if len(cells) == len(self.rows) else cells[self.rows]

    @cached_property
    def is_reset(self) -> np.ndarray:
        is_reset: np.ndarray = self.trials.reset[self.rows]
        return is_reset

    @cached_property
    def net_outcomes(self) -> np.ndarray:
        outcomes = self.get_values(self.roles.outcome or "")
        if self.roles.loss not in self.trials.values:
            return outcomes
        # The square root keeps a rare large loss from dominating the regression.
        outcomes -= self.get_values(self.roles.loss or "")
        return np.asarray(np.sign(outcomes) * np.sqrt(np.abs(outcomes)))

    @cached_property
    def _outcome_moments(self) -> tuple[float, float]:
        return _compute_mean_and_sd(self.net_outcomes)

    def standardise_outcomes(self, outcomes: np.ndarray) -> np.ndarray:
        mean, sd = self._outcome_moments
        return np.asarray((outcomes - mean) / sd)

    @cached_property
    def outcome_coding(self) -> tuple[np.ndarray, np.ndarray]:
        """The outcome's distinct values in the file, and the standardised value of each, lowest first."""
        outcomes = self.series[0].outcomes
        codes, levels = factorise_cells(self.get_cells(self.roles.outcome or ""))
        is_present = ~np.isnan(outcomes)
        level_outcomes = np.full(len(levels) + 1, np.nan)
        level_outcomes[codes[is_present]] = outcomes[is_present]
        order = np.argsort(level_outcomes[:-1])[: np.count_nonzero(~np.isnan(level_outcomes[:-1]))]
        return levels.to_numpy()[order], level_outcomes[order]

    @cached_property
    def series(self) -> list[ResponseSeries]:
        return [self._build_series(name) for name in self.response_names]

    @cached_property
    def regressions(self) -> list[Regression]:
        return [Regression.from_series(series) for series in self.series]

    @cached_property
    def row_moments(self) -> tuple[np.ndarray, np.ndarray]:
        """See `Regression.compute_row_moments`. They are those of the first response."""
        return self.regressions[0].compute_row_moments()

    @cached_property
    def option_masks(self) -> list[np.ndarray]:
        """For each option, the rows on which it is the first response."""
        return [self.series[0].responses == option for option in range(self.series[0].option_count)]

    @cached_property
    def previous_rows(self) -> np.ndarray:
        """Each row's predecessor with the same stimulus since the last reset, or -1."""
        series = self.series[0]
        order = np.argsort(series.contexts, kind="stable")
        keys = (series.contexts * (series.segments[-1] + 1) + series.segments)[order]
        previous_rows = np.full(len(order), -1)
        previous_rows[order[1:]] = np.where(keys[1:] == keys[:-1], order[:-1], -1)
        return previous_rows

    @cached_property
    def switches(self) -> tuple[np.ndarray, np.ndarray]:
        """Whether the first response differs from that on `previous_rows`, and whether both are free."""
        responses = self.series[0].responses
        differences = responses - responses[self.previous_rows]
        return differences != 0, (self.previous_rows >= 0) & ~np.isnan(differences)

    @cached_property
    def history_codes(self) -> np.ndarray:
        """A code for each combination of the response and the outcome, on a row and on the previous row."""
        series = self.series[0]
        codes = 2 * (series.credited_options + 1) + (series.outcomes > 0)
        previous_codes = np.roll(codes + 1, 1)
        previous_codes[self.offsets[:-1]] = 0
        return combine_codes(codes, previous_codes)

    def _build_series(self, name: str) -> ResponseSeries:
        column, values, roles = self.layout.columns[name], self.trials.values, self.roles
        responses = self.get_values(name)
        context_names = [*(roles.stimulus or ()), *(roles.items or ())]
        if column.kind in ("option", "flag"):
            option_count = self.trials.level_counts.get(name, 2)
            responses -= column.first_level
            credited_options = responses
        else:
            option_count = 1
            mean, sd = _compute_mean_and_sd(responses)
            responses = (responses - mean) / sd
            credited_options = np.full(len(responses), np.nan)
        if transitions := self.layout.transitions:
            if name != transitions.choice:
                context_names.append(transitions.state)
            elif self.trials.level_counts.get(transitions.state) == option_count:
                # A model-based learner credits the option that commonly leads to the state that it reached.
                credited_options = self.get_values(transitions.state) - 1
        if column.given in values:
            responses = np.where(self.get_values(column.given or "") == 1, np.nan, responses)

        contexts = np.zeros(len(responses), np.int64) if self.pair_codes is None else self.pair_codes
        for context_name in context_names:
            if context_name in values:
                contexts = combine_codes(contexts, factorise_numbers(values[context_name][self.rows])[0] + 1)
        forgone_outcomes = np.full(len(responses), np.nan)
        if roles.forgone_outcome in values and option_count == 2:
            forgone_outcomes = self.standardise_outcomes(self.get_values(roles.forgone_outcome or ""))
        return ResponseSeries(
            option_count=option_count,
            responses=responses,
            credited_options=np.fmax(credited_options, -1).astype(np.int64),
            outcomes=self.standardise_outcomes(self.net_outcomes),
            forgone_outcomes=forgone_outcomes,
            contexts=contexts,
            segments=np.cumsum(self.is_reset),
            offsets=self.offsets,
        )


def select_sample(
    trials: Trials, layout: Layout, roles: ColumnRoles, response_names: Sequence[str]
) -> Sample:
    """Return evenly spaced participants with about `MAX_SAMPLE_ROWS` rows at most."""
    row_counts = np.minimum(np.diff(trials.offsets), MAX_SAMPLE_ROWS)
    count = min(len(row_counts), MAX_SAMPLE_PARTICIPANTS, int(MAX_SAMPLE_ROWS / row_counts.mean()))
    indices = np.arange(count) * len(row_counts) // count
    offsets = np.append(0, np.cumsum(row_counts[indices]))
    rows = np.arange(offsets[-1]) + np.repeat(trials.offsets[indices] - offsets[:-1], row_counts[indices])
    return Sample(trials, layout, roles, response_names, rows, offsets)


def _compute_mean_and_sd(values: np.ndarray) -> tuple[float, float]:
    """Ignore NaN. The SD of constant or absent values is 1."""
    present = values[~np.isnan(values)]
    return (float(present.mean()), float(present.std()) or 1.0) if present.size else (0.0, 1.0)
