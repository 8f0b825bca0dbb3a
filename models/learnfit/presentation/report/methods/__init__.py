"""A result's methods section, generated from its spec and summary: one module for each job kind."""

from dataclasses import dataclass

from learnfit.core.result import ResultData
from learnfit.presentation.report.methods.discover import describe_discovery, describe_equation_recovery
from learnfit.presentation.report.methods.fit import describe_fit
from learnfit.presentation.report.methods.models import write_mechanism_blocks, write_model_blocks
from learnfit.presentation.report.methods.recover import describe_recovery
from learnfit.presentation.report.methods.simulate import describe_simulation
from learnfit.presentation.report.references import list_references
from learnfit_schemas.summaries.discover import DiscoverSummary
from learnfit_schemas.summaries.fit import FitSummary
from learnfit_schemas.summaries.recover import EquationRecoverySummary, RecoverSummary
from learnfit_schemas.summaries.simulate import SimulateSummary


@dataclass(frozen=True)
class Methods:
    """The paragraph followed by each model's equations, and the reference of every citation in them."""

    text: str
    references: list[str]


def write_methods(result: ResultData) -> Methods:
    """Return the methods of `result`, which are empty if no job spec produced it."""
    spec = result.provenance.get("spec", {})
    match spec:
        case {"kind": "simulate"}:
            draft = describe_simulation(spec, SimulateSummary.model_validate(result.summary))
        case {"kind": "fit"}:
            draft = describe_fit(spec, FitSummary.model_validate(result.summary), list(result.tables))
        case {"kind": "recover", "discover": None}:
            draft = describe_recovery(spec, RecoverSummary.model_validate(result.summary))
        case {"kind": "recover"}:
            draft = describe_equation_recovery(spec, EquationRecoverySummary.model_validate(result.summary))
        case {"kind": "discover"}:
            draft = describe_discovery(spec, DiscoverSummary.model_validate(result.summary))
        case _:
            return Methods("", [])
    version, seed = result.provenance["version"], result.provenance["seed"]
    sentences = [*draft.sentences, f"All was computed with learnfit {version} and the seed {seed}."]
    blocks = [" ".join(sentences), *write_model_blocks(draft.models), *write_mechanism_blocks(draft)]
    # A line break in a user's text must not start a block.
    text = "\n\n".join(block if block.startswith(" ") else " ".join(block.split()) for block in blocks)
    citations = [component.citation for entry in draft.models for component in entry.model.components]
    return Methods(text, list_references(text, citations))
