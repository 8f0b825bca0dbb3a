"""How a job read its data, as text."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from learnfit.core.formatting import format_count, format_list
from learnfit.data.names import normalise_name
from learnfit_schemas.summaries.reading import DataReading

_MAX_LISTED_FILES = 2
# The attributes of a column that have wording of their own. Any other is shown as its name and value.
_WORDED_ATTRIBUTES = {
    "source",
    "levels",
    "range",
    "recoded_to",
    "missing_codes",
    "missing",
    "default",
    "empty",
}


@dataclass(frozen=True)
class ColumnReading:
    name: str
    source: str
    how: str


@dataclass(frozen=True)
class Reading:
    """Sentences about the rows and the assumptions, and how each column that the models use was read."""

    sentences: list[str]
    columns: list[ColumnReading]

    @property
    def paragraph(self) -> str:
        return " ".join(self.sentences)


def describe_reading(record: Mapping[str, Any]) -> Reading:
    """Convert `record`, a `DataReading` as JSON values, to text."""
    reading = DataReading.model_validate(record)
    columns = [
        ColumnReading(name, str(attributes.get("source") or ""), "; ".join(_describe_column(attributes)))
        for name, attributes in reading.columns.items()
    ]
    columns.sort(key=lambda column: (column.name != "participant", bool(column.how)))
    return Reading(list(_describe_rows(reading)), columns)


def describe_summary_reading(summary: Mapping[str, Any]) -> Reading | None:
    """Describe how the job with this `summary` read its data or design table, if it read one."""
    record = summary.get("data") or summary.get("design")
    return describe_reading(record) if record else None


def _describe_rows(reading: DataReading) -> Iterator[str]:
    rows = reading.rows
    file_names = [file["name"] for file in reading.files if "left_out" not in file]
    source = f" from {_describe_files(file_names)}" if file_names else ""
    participants = format_count(reading.participants, "participant")
    yield f"{rows.used:,} of {format_count(rows.read, 'row')}{source} were used, from {participants}."
    if reading.where:
        yield f"Only rows where {reading.where} were kept."
    if exclusions := [f"{count:,} ({reason})" for reason, count in rows.left_out.items()]:
        yield f"Rows left out: {format_list(exclusions)}."
    if reading.screen:
        yield f"Screening left out {format_count(len(reading.screen['left_out']), 'participant')}."
    if reading.transitions and reading.transitions["swapped"]:
        swapped = format_count(reading.transitions["swapped"], "participant")
        yield f"For {swapped} with swapped transitions, the states were relabelled."
    yield f"Trials were ordered by {format_list(reading.order)}."
    yield f"Learning starts afresh with each {format_list(reading.reset)}."
    yield from _describe_matches(reading)
    yield from reading.assumptions


def _describe_files(file_names: Sequence[str]) -> str:
    return format_list(file_names) if len(file_names) <= _MAX_LISTED_FILES else f"{len(file_names):,} files"


def _describe_matches(reading: DataReading) -> Iterator[str]:
    """Name the columns that were matched under another name, and the optional ones that were not matched."""
    matches = [
        f"{source!r} as {name}"
        for name, attributes in reading.columns.items()
        if (source := attributes.get("source"))
        # A source in parentheses is derived from the file names, and has an assumption of its own.
        and not source.startswith("(")
        and normalise_name(source) != normalise_name(name)
    ]
    if matches:
        yield f"Read {format_list(matches)}."
    if reading.absent_columns:
        yield f"No column was read as {format_list(reading.absent_columns, 'or')}."


def _describe_column(attributes: Mapping[str, Any]) -> Iterator[str]:
    if "levels" in attributes:
        yield "levels " + format_list(attributes["levels"], max_items=8)
    if "range" in attributes:
        yield "from {:g} to {:g}".format(*attributes["range"])
    if attributes.get("recoded_to"):
        yield "recoded to run from {:g} to {:g}".format(*attributes["recoded_to"])
    if attributes.get("missing_codes"):
        yield f"missing where it is {format_list(attributes['missing_codes'], 'or')}"
    if "empty" in attributes:
        yield f"empty cells are {attributes['empty']}"
    if attributes.get("missing"):
        replacement = f", taken as {attributes['default']:g}" if "default" in attributes else ""
        yield f"{attributes['missing']:,} missing{replacement}"
    for name, value in attributes.items():
        if name not in _WORDED_ATTRIBUTES:
            yield f"{name.replace('_', ' ')} {format_list(value) if isinstance(value, list) else value}"
