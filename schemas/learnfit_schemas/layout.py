"""The columns that a task expects in its data."""

from typing import Literal, Self

from pydantic import Field, model_validator

from learnfit_schemas.options import Name, Options

MAX_OPTIONS = 64


class Column(Options):
    """One column of a task's trials."""

    kind: Literal["option", "label", "number", "flag"] = "number"
    """An option is one of a fixed number of levels, counted from 1. A label names a stimulus or a pair,
    of which there may be any number. A flag is 0 or 1."""
    levels: int | None = Field(None, ge=2, le=MAX_OPTIONS)
    """How many options there are, unless the job states `data.levels`."""
    range: tuple[float, float] | None = None
    """The scale on which models see a number. Data on another scale are recoded to it."""
    missing: Literal["skip", "allow", "refuse"] = "refuse"
    """What an empty cell does: skip the whole trial, reach the model as a missing value, or stop the job."""
    optional: bool = False
    """Whether the data may lack this column. It then holds `default`, or is missing throughout."""
    default: float | None = None
    given: Name | None = None
    """A flag column. Where it is set this response was imposed: it is neither scored nor drawn."""
    follows: Name | None = None
    """For `rating`, the outcome column that is shown before it. The data's order of the two is checked."""
    scale_of: Name | None = None
    """Another number column on the same scale as this one; the two are recoded together."""
    unsigned: bool = False
    """Whether this number is a size, such as a loss, that files write with or without a minus sign."""
    one_of: list[float] = Field([], max_length=200)
    """The only values that this number can have."""
    usual_size: tuple[float, float] | None = None
    """Where the median of this number lies, zeros aside. Data in other units are refused."""
    aliases: list[Name] = Field([], max_length=20)
    """Other usual names of this column."""
    about: str = Field("", max_length=500)

    @model_validator(mode="after")
    def _validate_fields_for_kind(self) -> Self:
        if (self.kind == "option") != (self.levels is not None):
            raise ValueError("An option column, and no other kind, states its number of `levels`.")
        if self.range and not (self.kind == "number" and self.range[0] < self.range[1]):
            raise ValueError("`range` is [low, high], and belongs to a number column.")
        if self.kind != "number" and (self.unsigned or self.one_of or self.usual_size):
            raise ValueError("`unsigned`, `one_of` and `usual_size` belong to a number column.")
        allowed = {"option": range(1, (self.levels or 0) + 1), "label": [1], "flag": [0, 1]}.get(self.kind)
        if allowed and self.default is not None and self.default not in allowed:
            raise ValueError(f"The `default` of this {self.kind} is one of {list(allowed)}.")
        return self

    @property
    def default_level_count(self) -> int | None:
        """How many values an option or a flag usually has."""
        return 2 if self.kind == "flag" else self.levels

    @property
    def first_level(self) -> int:
        """The lowest value of an option, a label or a flag."""
        return 0 if self.kind == "flag" else 1


class Transitions(Options):
    """Option k of `choice` commonly leads to level k of `state`; data that differ are relabelled."""

    choice: Name
    state: Name
    common_probability: float | None = Field(None, gt=0.5, le=1)
    """The usual probability of the common transition; null if transitions are certain by design."""


class ScreeningDefaults(Options):
    """The properties of a task that determine the default limits of `data.screen`."""

    limits: Literal["relative", "molinaro_collins"] = "relative"
    """Limits relative to the trial count, or the fixed limits of Molinaro & Collins."""
    repetition_can_pay: bool = True
    """Whether a good learner may give the same response on nearly every trial."""
    left_option: Name | None = None
    """The column that holds the option on the left, if the options of the first choice swap sides."""


class Layout(Options):
    """The columns that a set of models reads, and where their state is reset."""

    columns: dict[Name, Column] = Field({}, max_length=50)
    reset: list[Name] = Field([], max_length=20)
    """Columns at whose change the state is always reset."""
    transitions: Transitions | None = None
    screening: ScreeningDefaults = ScreeningDefaults()
