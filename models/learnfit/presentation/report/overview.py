"""The text that the report, the dashboard and a notebook show for a result."""

from dataclasses import dataclass

from learnfit.core.result import ResultData
from learnfit.presentation.report.methods import write_methods
from learnfit.presentation.report.reading import Reading, describe_summary_reading
from learnfit.presentation.verdicts.simulate import format_simulation_verdict
from learnfit_schemas.summaries.simulate import SimulateSummary

_TITLES = {"simulate": "Simulation", "fit": "Fit", "recover": "Recovery study", "discover": "Discovery"}
# The first of these that a result has is shown first.
_MAIN_TABLES = ("comparison", "terms", "parameter_recovery", "equation_recovery", "behaviour_summary")


@dataclass(frozen=True)
class Overview:
    """A result's verdict, its methods paragraph with references, and how its data were read."""

    title: str
    verdict: str
    main_table: str
    # Blocks of text with a blank line between them. The lines of a block of equations are indented.
    methods: str
    references: list[str]
    reading: Reading | None


def build_overview(result: ResultData) -> Overview:
    summary, kind = result.summary, result.provenance.get("spec", {}).get("kind")
    verdict = summary.get("verdict", "")
    if kind == "simulate":
        verdict = format_simulation_verdict(SimulateSummary.model_validate(summary))
    methods = write_methods(result)
    return Overview(
        _TITLES.get(kind, "Behaviour"),
        verdict,
        next(name for name in (*_MAIN_TABLES, *result.tables) if name in result.tables),
        methods.text,
        methods.references,
        describe_summary_reading(summary),
    )
