"""Store format 1, of learnfit 0.1.0: create the tables."""

from typing import Any

from alembic import op
from sqlalchemy import JSON, Boolean, Column, Double, ForeignKey, Integer, LargeBinary, Text

revision = "0001"
down_revision = None

_KEY = {"primary_key": True}
_REQUIRED = {"nullable": False}


def _define_columns(options: dict[str, Any], **types: Any) -> list[Column[Any]]:
    return [Column(name, column_type, **options) for name, column_type in types.items()]


def _create_table(name: str, parent: str | None, *columns: Column[Any]) -> None:
    """Create a table whose first key column is `<parent>_id`, or `id` if `parent` is None."""
    if parent is None:
        key = Column("id", Text, primary_key=True)
    else:
        key = Column(f"{parent}_id", Text, ForeignKey(f"{parent}s.id", ondelete="CASCADE"), primary_key=True)
    op.create_table(name, key, *columns)


def upgrade() -> None:
    counters = dict.fromkeys(["stage", "size", "issued", "done", "served", "retries"], Integer)
    _create_table("datasets", None, *_define_columns(_REQUIRED, description=JSON, created_at=Double))
    _create_table(
        "files",
        "dataset",
        *_define_columns(_KEY, position=Integer),
        *_define_columns(_REQUIRED, content=LargeBinary),
    )
    _create_table("parsed", "dataset", *_define_columns(_REQUIRED, content=LargeBinary))
    _create_table(
        "jobs",
        None,
        *_define_columns(_REQUIRED, kind=Text, state=Text, version=Text, estimate=JSON, **counters),
        *_define_columns(_REQUIRED, fraction_before=Double, fraction_after=Double, created_at=Double),
        *_define_columns({}, stage_name=Text, error=JSON, started_at=Double, ended_at=Double),
    )
    op.create_index("ix_jobs_state", "jobs", ["state"])
    _create_table(
        "specs", "job", *_define_columns(_REQUIRED, spec=JSON), Column("idempotency_key", Text, unique=True)
    )
    _create_table(
        "needs",
        "job",
        *_define_columns(_KEY, position=Integer),
        Column("needed_dataset", Text, ForeignKey("datasets.id")),
        Column("needed_job", Text, ForeignKey("jobs.id")),
    )
    _create_table(
        "batches",
        "job",
        *_define_columns(_KEY, stage=Integer, index=Integer),
        *_define_columns(_REQUIRED, urgent=Boolean, attempt=Integer, losses=Integer, touched_at=Double),
        Column("holder", Text),
    )
    _create_table(
        "outputs",
        "job",
        *_define_columns(_KEY, stage=Integer, index=Integer),
        *_define_columns(_REQUIRED, content=LargeBinary),
    )
    _create_table("results", "job", *_define_columns(_REQUIRED, document=Text))
    _create_table(
        "pieces",
        "job",
        *_define_columns(_KEY, name=Text, position=Integer),
        *_define_columns(_REQUIRED, content=LargeBinary),
    )
    _create_table(
        "holders",
        None,
        *_define_columns(_REQUIRED, worker=Text, version=Text, slots=Integer, expires_at=Double),
    )
