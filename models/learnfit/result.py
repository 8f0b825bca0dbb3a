"""The public result of a job: its data, with charts and a report."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Self

lazy import altair as alt

from learnfit.core.result import ResultData
from learnfit.presentation.charts import build_chart, list_charts
from learnfit.presentation.charts.selection import ChartSelection
from learnfit.presentation.report.reading import describe_summary_reading
from learnfit_schemas.documents import ResultDocument
lazy from learnfit.presentation.report.page import render_notebook, render_report


@dataclass(frozen=True, eq=False, repr=False)
class Result(ResultData):
    """A finished job, with its `summary`, `warnings`, `tables` and `provenance`. Indexing returns a table."""

    @classmethod
    def from_data(cls, data: ResultData) -> Self:
        return cls(data.summary, data.warnings, data.tables, data.provenance)

    @property
    def charts(self) -> list[str]:
        """The names that `chart` accepts for this result."""
        return list_charts(self)

    def chart(self, name: str, model: str | None = None, participant: object = None) -> alt.TopLevelMixin:
        """Return the Altair chart `name`, to display, modify or `.save("figure.svg")`.

        `model` and `participant` select what is shown in charts that cannot show all of them.
        """
        selection = ChartSelection(model, None if participant is None else str(participant))
        return build_chart(self, name, selection)

    def report(self, path: str | PathLike[str] | None = None) -> str:
        """Return the verdict, charts, tables and methods as one HTML page, also written to any `path`."""
        page = render_report(self, {name: self.chart(name) for name in self.charts})
        if path is not None:
            Path(path).write_text(page, "utf-8")
        return page

    def to_document(self) -> ResultDocument:
        """Return this result without the contents of its tables and charts, as it is stored and served."""
        return ResultDocument(
            summary=self.summary,
            warnings=self.warnings,
            tables=list(self.tables),
            charts=self.charts,
            provenance=self.provenance,
        )

    def __repr__(self) -> str:
        lines = [self.summary.get("verdict"), *(f"Warning: {warning.message}" for warning in self.warnings)]
        if reading := describe_summary_reading(self.summary):
            lines.append(f"Data: {reading.paragraph}")
        return "\n".join(filter(None, [*lines, f"Tables: {', '.join(self.tables)}"]))

    def _repr_html_(self) -> str:
        return render_notebook(self, self.charts)
