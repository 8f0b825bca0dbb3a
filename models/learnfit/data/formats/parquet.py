"""Parquet files."""

from io import BytesIO

import numpy as np
import pyarrow as pa
lazy import pyarrow.parquet as pq

from learnfit.data import limits
from learnfit.data.formats.grid import Grid
from learnfit_schemas.errors import InputError


def is_parquet(content: bytes) -> bool:
    return content.startswith(b"PAR1")


def parse_parquet(content: bytes) -> Grid:
    """Return the table in `content`, without nested columns or the unnamed index that pandas saves."""
    try:
        metadata = pq.read_metadata(BytesIO(content))
        row_groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
        row_count = max(metadata.num_rows, sum(row_group.num_rows for row_group in row_groups))
        limits.check_expansion(row_count, metadata.num_columns, len(content))
        unpacked_size = sum(row_group.total_byte_size for row_group in row_groups)
        limits.check_unpacked_size(unpacked_size, len(content))
        schema = metadata.schema.to_arrow_schema()
        names = [field.name for field in schema if not pa.types.is_nested(field.type)]
        # With `read_dictionary`, repeated text takes as little memory as it does in the file.
        table = pq.ParquetFile(BytesIO(content), read_dictionary=names).read(names, use_threads=False)
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InputError(f"The Parquet file cannot be opened ({error}).") from None
    table = table.drop_columns([name for name in names if name.startswith("__index_level_")])
    header = [name.strip() for name in table.column_names]
    return Grid(header, table.columns, np.arange(1, len(table) + 1), {"format": "parquet"})
