"""Simulate, fit, compare, recover and discover models of human learning."""

from learnfit.version import __version__
from learnfit_schemas.errors import DefinitionError, InputError, LearnfitError

# Lazy, so that the command line starts quickly and a worker can limit its thread pools before numpy loads.
lazy from learnfit.arviz_export import to_arviz
lazy from learnfit.library import discover, estimate, fit, recover, run, simulate, summarise
lazy from learnfit.result import Result

__all__ = [
    "DefinitionError",
    "InputError",
    "LearnfitError",
    "Result",
    "__version__",
    "discover",
    "estimate",
    "fit",
    "recover",
    "run",
    "simulate",
    "summarise",
    "to_arviz",
]
