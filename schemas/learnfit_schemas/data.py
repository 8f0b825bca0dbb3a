"""How a job says where its data are and how to read them."""

from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, Tag, field_validator, model_validator

from learnfit_schemas.options import Name, Options
from learnfit_schemas.row_joining import RowJoining
from learnfit_schemas.screen import Screen

MAX_COLUMNS = 2_000
MAX_LEVELS = 10_000

ValueCode = Annotated[
    Annotated[float, Tag("<number>")] | Annotated[str, Field(max_length=200), Tag("<text>")],
    Discriminator(lambda value: "<text>" if isinstance(value, str) else "<number>"),
]
Levels = Annotated[
    Annotated[int, Field(ge=1, le=MAX_LEVELS), Tag("<count>")]
    | Annotated[list[ValueCode], Field(min_length=1, max_length=MAX_LEVELS), Tag("<list>")],
    Discriminator(lambda value: "<list>" if isinstance(value, list | tuple) else "<count>"),
]
JoinRows = Annotated[
    Annotated[RowJoining, Tag("<rule>")] | Annotated[Literal[False], Tag("<false>")],
    Discriminator(
        lambda value: (
            "<rule>" if isinstance(value, dict | RowJoining) else "<false>" if value is False else None
        ),
        custom_error_type="invalid_join_rows",
        custom_error_message="Give a mapping with the rule that joins a trial's rows, or false.",
    ),
]


class DataOptions(Options):
    """How to read a table of trials."""

    sheet: Name | None = None
    """The sheet of a workbook, or the variable of a MATLAB or R file. By default, those that hold trials."""
    exclude_files: list[Annotated[str, Field(max_length=4096)]] = Field([], max_length=1000)
    """Files to leave out, by their relative path or by a pattern such as `*_practice.csv`. `"!*"` states
    that all files with trials form one dataset."""
    columns: dict[Name, Name | None] = Field({}, max_length=MAX_COLUMNS)
    """The model's name for a column, and the file's, where they differ; null to read no such column."""
    similar_identifiers: dict[Name, Literal["merge", "distinct"]] = Field({}, max_length=MAX_COLUMNS)
    """For each identifier column, whether spellings such as `P01`, `p01` and `p_1` are one value."""
    participant_files: Literal["consecutive", "distinct"] | None = None
    """Whether files that share a participant's name are consecutive parts, or hold distinct participants."""
    keep_last_run: Name | None = None
    """A trial counter or an onset. The rows before it last starts again are left out as an aborted run."""
    allow_identical_participants: bool = False
    """Accept participants whose trials are identical, as those of deterministic agents can be."""
    order_by: Name | None = None
    """An onset, timestamp or counter column that gives the order of each participant's trials."""
    where: str | None = Field(None, max_length=1000)
    """Keep only the rows for which this holds, as in `trial <= 104`."""
    join_rows: JoinRows | None = None
    """The rule that joins the several rows of one trial; `false` if each row is a whole trial."""
    missing: dict[Name, Annotated[list[ValueCode], Field(max_length=100)]] = Field({}, max_length=MAX_COLUMNS)
    """For each column, the codes that mean "missing"."""
    empty: dict[Name, ValueCode | None] = Field({}, max_length=MAX_COLUMNS)
    """For each column, the value that an empty cell stands for, as the file would write it; null if it is
    missing."""
    levels: dict[Name, Levels] = Field({}, max_length=MAX_COLUMNS)
    """For each column, its options in order, or their number."""
    ranges: dict[Name, tuple[float, float]] = Field({}, max_length=MAX_COLUMNS)
    """For a reward or a rating, the lowest and the highest value that it can have in the file."""
    multiply: dict[Name, Annotated[float, Field(ge=1e-9, le=1e9)]] = Field({}, max_length=MAX_COLUMNS)
    """For an amount that models take in fixed units, the factor that converts the file's into those."""
    reset: list[Name] | None = Field(None, max_length=20)
    """The columns at whose change the state is reset, or that flag each block's first trial; `[]` for
    none."""
    rating_order: Literal["before", "after"] | None = None
    """Whether a row's rating was made before that row's outcome was shown, as a prediction, or after it."""
    transitions: Literal["find", "same", "swapped"] = "find"
    """In a two-step task, whether option 1 commonly leads to the first state (same) or to the second
    (swapped). By default this is found for each participant."""
    common_transitions: float | None = Field(None, gt=0.5, le=1)
    """In a two-step task, the probability of the common transition. By default it is found from the data."""
    screen: Screen | None = None
    """Leave out inattentive participants; `true` for the default thresholds."""

    @field_validator("screen", mode="before")
    @classmethod
    def _expand_screen_flag(cls, value: Any) -> Any:
        return ({} if value else None) if isinstance(value, bool) else value

    @field_validator("missing", mode="before")
    @classmethod
    def _wrap_single_codes(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            raise ValueError('Missing codes are stated for each column, as in {"choice": [0, -1]}.')
        return {
            name: [codes] if isinstance(codes, str | int | float) else codes for name, codes in value.items()
        }

    @field_validator("ranges")
    @classmethod
    def _validate_ranges(cls, ranges: dict[str, tuple[float, float]]) -> dict[str, tuple[float, float]]:
        for name, (low, high) in ranges.items():
            if not (low + 1e-12 < high and max(-low, high) <= 1e12):
                raise ValueError(f"The range of {name} is [lowest, highest], within ±1e12.")
        return ranges


class DataSpec(DataOptions):
    """A table of trials: exactly one of `dataset`, `job` and `path`."""

    dataset: Name | None = None
    """An uploaded dataset's id."""
    job: Name | None = None
    """A simulate job's id."""
    path: str | None = Field(None, max_length=4096)
    """A file, a directory or a pattern such as `data/*.csv`, for `learnfit run` and the library only."""

    @model_validator(mode="after")
    def _require_one_source(self) -> Self:
        if sum(source is not None for source in (self.dataset, self.job, self.path)) != 1:
            raise ValueError("Give exactly one of `dataset`, `job` and `path`.")
        return self
