"""A warning that accompanies a result."""

from learnfit_schemas.options import Options


class ResultWarning(Options):
    """A warning about a result."""

    code: str
    """A stable identifier, for programs."""
    message: str
    """The cause and the suggested action, for people."""
