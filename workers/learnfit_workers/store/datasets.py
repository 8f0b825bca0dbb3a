"""Datasets, stored as the bytes that were uploaded."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from sqlalchemy import Row, insert, select

from learnfit.data.file_names import build_sort_key
from learnfit.data.read import RawTable, concatenate_files, read_files, select_files
from learnfit_schemas.documents import Dataset, Page
from learnfit_schemas.problems import ServiceError
from learnfit_workers.store import rows
from learnfit_workers.store.codec import decode_text_table, encode_text_table
from learnfit_workers.store.database import NOW, Store
from learnfit_workers.store.schema import datasets, files, parsed_datasets

# Well below the size limit of one value in SQLite and in PostgreSQL.
_MAX_PARSED_BYTES = 2**28


def create_dataset(
    store: Store, uploads: Sequence[tuple[str, bytes]], max_rows: int | None = None
) -> Dataset:
    """Store the data files among `uploads`, pairs of relative path and content, as one dataset."""
    uploads = select_files(uploads)
    raw_table = read_files(uploads)
    row_count = len(raw_table.frame)
    if max_rows and row_count > max_rows:
        raise ServiceError(
            413, f"The dataset has {row_count:,} rows; this server takes {max_rows:,} (LEARNFIT_MAX_ROWS)."
        )
    dataset_id = rows.generate_id()
    description = {
        "files": [name for name, _ in uploads],
        "bytes": sum(len(content) for _, content in uploads),
        "rows": row_count,
        "columns": [str(name) for name in raw_table.frame.columns],
        "sheets": list(
            dict.fromkeys(file.sheet for file in raw_table.source_files if file.sheet is not None)
        ),
    }
    parsed_content = encode_text_table(raw_table)
    with store.begin_transaction() as connection:
        connection.execute(insert(datasets).values(id=dataset_id, description=description, created_at=NOW))
        connection.execute(
            insert(files).values(dataset_id=dataset_id),
            [{"position": position, "content": content} for position, (_, content) in enumerate(uploads)],
        )
        if parsed_content and len(parsed_content) <= _MAX_PARSED_BYTES:
            connection.execute(insert(parsed_datasets), {"dataset_id": dataset_id, "content": parsed_content})
    return get_dataset(store, dataset_id)


def get_dataset(store: Store, dataset_id: str) -> Dataset:
    return _build_dataset(rows.get_row(store, datasets, dataset_id))


def list_datasets(store: Store, limit: int, cursor: str | None) -> Page[Dataset]:
    return rows.fetch_page(store, datasets, _build_dataset, limit, cursor)


def delete_dataset(store: Store, dataset_id: str) -> None:
    rows.delete_row(store, datasets, dataset_id)
    _load_cached_table.cache_clear()


def load_table(store: Store, dataset_id: str) -> RawTable:
    """Return the dataset's parsed table. Its existence is checked even if the table is cached."""
    dataset = get_dataset(store, dataset_id)
    return _load_cached_table(store, dataset_id, tuple(dataset.files), is_selected=dataset.sheets is not None)


def _build_dataset(row: Row[Any]) -> Dataset:
    return Dataset(id=row.id, created_at=row.created_at, **row.description)


@lru_cache(maxsize=2)
def _load_cached_table(
    store: Store, dataset_id: str, file_names: tuple[str, ...], *, is_selected: bool
) -> RawTable:
    """`is_selected` is false for a dataset of 0.2.0 or earlier, which read every file in upload order."""
    parsed_query = select(parsed_datasets.c.content).where(parsed_datasets.c.dataset_id == dataset_id)
    parsed_rows = store.fetch_rows(parsed_query)
    if parsed_rows and (raw_table := decode_text_table(parsed_rows[0].content)):
        return raw_table
    files_query = select(files.c.content).where(files.c.dataset_id == dataset_id).order_by(files.c.position)
    file_rows = store.fetch_rows(files_query)
    if not file_rows:
        raise ServiceError(404, f"Dataset {dataset_id} has just been deleted.")
    uploads = [(name, row.content) for name, row in zip(file_names, file_rows, strict=True)]
    if is_selected:
        return read_files(uploads)
    if list(file_names) == sorted(file_names, key=lambda name: name.split("/")):
        # This order came from a directory listing, which put block10 before block2. Any other is the user's.
        uploads.sort(key=lambda upload: build_sort_key(upload[0]))
    return concatenate_files(uploads)
