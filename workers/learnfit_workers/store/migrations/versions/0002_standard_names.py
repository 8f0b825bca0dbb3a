"""Store format 2, of learnfit 0.2.0: rename tables, columns and stored keys, and restart unfinished jobs.

This module spells out every name that it uses, so that changes to `schema` and `codec` do not affect it.
"""

import json
from io import BytesIO

import numpy as np
from alembic import op
from sqlalchemy import inspect, text

import learnfit

revision = "0002"
down_revision = "0001"

_TABLE_NAMES = {
    "holders": "lease_managers",
    "needs": "job_dependencies",
    "parsed": "parsed_datasets",
    "pieces": "table_chunks",
}
# Keyed by the new name of the table.
_COLUMN_NAMES = {
    "batches": {
        "holder": "lease_manager_id",
        "losses": "failed_attempt_count",
        "touched_at": "updated_at",
        "urgent": "high_priority",
    },
    "job_dependencies": {"needed_dataset": "input_dataset_id", "needed_job": "input_job_id"},
    "jobs": {
        "done": "stage_completed_count",
        "fraction_after": "stage_end_progress",
        "fraction_before": "stage_start_progress",
        "issued": "stage_issued_count",
        "served": "completed_batch_count",
        "size": "stage_batch_count",
    },
    "lease_managers": {"slots": "slot_count", "worker": "worker_name"},
    "table_chunks": {"name": "table_name"},
}
_SOURCE_FILE_KEYS = {
    "name": "name",
    "participant": "default_participant",
    "columns": "columns",
    "rows": "row_count",
    "notes": "parse_metadata",
}


def upgrade() -> None:
    # Both databases rename in place, which keeps the rows, constraints and indexes.
    for old_name, new_name in _TABLE_NAMES.items():
        op.rename_table(old_name, new_name)
    for table_name, column_names in _COLUMN_NAMES.items():
        for old_name, new_name in column_names.items():
            op.alter_column(table_name, old_name, new_column_name=new_name)
    if op.get_bind().dialect.name == "postgresql":
        for table_name in _TABLE_NAMES.values():
            _rename_constraints(table_name)
    _convert_parsed_datasets()
    _restart_unfinished_jobs()


def _rename_constraints(table_name: str) -> None:
    """Give the keys of a renamed table the names that PostgreSQL would give them in a new table."""
    connection = op.get_bind()
    inspector = inspect(connection)
    new_names = {inspector.get_pk_constraint(table_name)["name"]: f"{table_name}_pkey"}
    for foreign_key in inspector.get_foreign_keys(table_name):
        new_names[foreign_key["name"]] = f"{table_name}_{foreign_key['constrained_columns'][0]}_fkey"
    for old_name, new_name in new_names.items():
        op.execute(f'ALTER TABLE {table_name} RENAME CONSTRAINT "{old_name}" TO {new_name}')


def _convert_parsed_datasets() -> None:
    """Convert one row at a time, because each may hold 256 MiB."""
    connection = op.get_bind()
    select_content = text("SELECT content FROM parsed_datasets WHERE dataset_id = :id")
    update_content = text("UPDATE parsed_datasets SET content = :content WHERE dataset_id = :id")
    for dataset_id in connection.scalars(text("SELECT dataset_id FROM parsed_datasets")).all():
        content = connection.execute(select_content, {"id": dataset_id}).scalar_one()
        connection.execute(update_content, {"id": dataset_id, "content": _rename_stored_keys(content)})


def _rename_stored_keys(content: bytes) -> bytes:
    """Return the .npz archive `content` with the keys of format 2."""
    with np.load(BytesIO(content), allow_pickle=False) as archive:
        source_files = [
            {new_key: source_file[old_key] for old_key, new_key in _SOURCE_FILE_KEYS.items()}
            for source_file in json.loads(archive["array:parts"].tobytes())
        ]
        arrays = {
            "frame:cells": archive["frame:cells"],
            "array:row_numbers": archive["array:rows"],
            "array:source_files": np.frombuffer(json.dumps(source_files).encode(), np.uint8),
        }
    buffer = BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def _restart_unfinished_jobs() -> None:
    """Queue every unfinished job from its first stage, for workers of the running version.

    Workers of 0.1.0 cannot use this format, and later versions cannot read their batch outputs. Each job
    keeps its id, spec, idempotency key and dependencies.
    """
    is_unfinished = "state IN ('queued', 'running')"
    for table_name in ("batches", "outputs", "table_chunks"):
        op.execute(f"DELETE FROM {table_name} WHERE job_id IN (SELECT id FROM jobs WHERE {is_unfinished})")
    op.execute("DELETE FROM lease_managers")
    reset_jobs = text(f"""
        UPDATE jobs
        SET state = 'queued', version = :version, started_at = NULL, retries = 0, completed_batch_count = 0,
            stage = 0, stage_name = NULL, stage_batch_count = 0, stage_issued_count = 0,
            stage_completed_count = 0, stage_start_progress = 0, stage_end_progress = 0
        WHERE {is_unfinished}
    """)
    op.execute(reset_jobs.bindparams(version=learnfit.__version__))
    # Index -1 opens a stage. With `updated_at` 0 the batch is overdue, so the first sweep sends its message.
    op.execute(f"""
        INSERT INTO batches (job_id, stage, "index", high_priority, attempt, failed_attempt_count, updated_at)
        SELECT id, 0, -1, TRUE, 0, 0, 0 FROM jobs WHERE {is_unfinished}
    """)
