"""Parsers for the supported file formats.

A format is a module that converts a file's content to `Grid`s. To add one, give it a branch in `parse_file`
and list its suffixes in `DATA_FILE_SUFFIXES`.
"""

from learnfit.data.formats.compression import decompress_content
from learnfit.data.formats.delimited import parse_delimited_text
from learnfit.data.formats.excel import is_workbook, parse_workbook
from learnfit.data.formats.grid import Grid
from learnfit.data.formats.json_records import is_json, parse_json_records
from learnfit.data.formats.matlab import is_matlab, parse_matlab
from learnfit.data.formats.parquet import is_parquet, parse_parquet
from learnfit.data.formats.r_data import is_r_data, parse_r_data
from learnfit.data.formats.spss_stata import is_spss_or_stata, parse_spss_or_stata
from learnfit.data.formats.text import decode_text
from learnfit_schemas.errors import InputError

# The files that are read from a directory. The suffix never determines the format.
DATA_FILE_SUFFIXES = (
    ".csv",
    ".tsv",
    ".txt",
    ".dat",
    ".xlsx",
    ".xlsm",
    ".xls",
    ".parquet",
    ".json",
    ".jsonl",
    ".ndjson",
    ".mat",
    ".rdata",
    ".rda",
    ".rds",
    ".sav",
    ".zsav",
    ".dta",
    ".gz",
    ".bz2",
    ".xz",
)


def parse_file(content: bytes) -> list[Grid]:
    """Detect the format of `content` and return its table, or one for each sheet or variable."""
    content = decompress_content(content)
    if is_parquet(content):
        return [parse_parquet(content)]
    if is_workbook(content):
        return parse_workbook(content)
    if is_matlab(content):
        return parse_matlab(content)
    if is_r_data(content):
        return parse_r_data(content)
    if is_spss_or_stata(content):
        return [parse_spss_or_stata(content)]
    if not content or content.isspace():
        raise InputError("The file is empty.")
    text = decode_text(content)
    if is_json(text):
        return [parse_json_records(text)]
    return [parse_delimited_text(text)]
