"""Lookup, pagination and deletion by id, shared by the tables `datasets` and `jobs`."""

import re
import secrets
import time
from collections.abc import Callable
from typing import Any

from sqlalchemy import ColumnElement, Row, Table, delete, select
from sqlalchemy.exc import IntegrityError

from learnfit_schemas.documents import Page
from learnfit_schemas.problems import ServiceError
from learnfit_workers.store.database import NOW, Store

ID_PATTERN = "^[0-9a-f]{28}$"


def generate_id() -> str:
    """Return a timestamp and a random suffix. Ids sort by creation time, so they serve as page cursors."""
    return f"{time.time_ns() // 1000:014x}{secrets.token_hex(7)}"


def get_row(store: Store, table: Table, row_id: str) -> Any:
    """Return the row `row_id`, with the database's time as `now`. Raises a 404 error if there is none."""
    query = select(table, NOW.label("now")).where(table.c.id == row_id)
    # A malformed id may hold characters that the driver rejects, such as NUL.
    rows = store.fetch_rows(query) if re.fullmatch(ID_PATTERN, row_id) else []
    if not rows:
        raise ServiceError(404, f"There is no {_get_entity_name(table)} {row_id[:80]!r} on this server.")
    return rows[0]


def fetch_page[T](
    store: Store,
    table: Table,
    build_item: Callable[[Row[Any]], T],
    limit: int,
    cursor: str | None,
    *filters: ColumnElement[bool],
) -> Page[T]:
    """Return up to `limit` items that match `filters` and are older than the id `cursor`, newest first."""
    query = select(table, NOW.label("now")).where(*filters).order_by(table.c.id.desc()).limit(limit + 1)
    if cursor:
        query = query.where(table.c.id < cursor)
    rows = store.fetch_rows(query)
    next_cursor = rows[limit - 1].id if len(rows) > limit else None
    return Page(items=[build_item(row) for row in rows[:limit]], next=next_cursor)


def delete_row(store: Store, table: Table, row_id: str) -> None:
    """Raises a 404 error if there is no row `row_id`, and a 409 error if an unfinished job depends on it."""
    get_row(store, table, row_id)
    try:
        with store.begin_transaction() as connection:
            connection.execute(delete(table).where(table.c.id == row_id))
    except IntegrityError:
        raise ServiceError(
            409, f"An unfinished job reads this {_get_entity_name(table)}. Cancel that job, or let it end."
        ) from None


def _get_entity_name(table: Table) -> str:
    return table.name.removesuffix("s")
