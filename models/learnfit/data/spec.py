"""The documented import path of the options that `prepare` takes."""

from learnfit_schemas.data import DataOptions

__all__ = ["DataOptions"]
