"""The documented import path of the column layout that `prepare` takes."""

from learnfit_schemas.layout import Column, Layout

__all__ = ["Column", "Layout"]
