"""The database tables. A change to one needs a migration in `migrations/versions`."""

from typing import Any

from sqlalchemy import JSON, Boolean, Column, Double, ForeignKey, Integer, LargeBinary, MetaData, Table, Text

metadata = MetaData()


def _define_required_column(name: str, column_type: Any, **options: Any) -> Column[Any]:
    return Column(name, column_type, nullable=False, **options)


def _define_parent_key(parent: str) -> Column[str]:
    """Return the primary-key column `<parent>_id`. Deleting the parent row deletes the rows that name it."""
    return Column(f"{parent}_id", Text, ForeignKey(f"{parent}s.id", ondelete="CASCADE"), primary_key=True)


# All timestamps are Unix seconds by the database's clock, because the workers' clocks may differ.
datasets = Table(
    "datasets",
    metadata,
    Column("id", Text, primary_key=True),
    _define_required_column("description", JSON),
    _define_required_column("created_at", Double),
)

files = Table(
    "files",
    metadata,
    _define_parent_key("dataset"),
    Column("position", Integer, primary_key=True),
    _define_required_column("content", LargeBinary),
)

# A dataset as it was parsed at upload, if all its cells are text. Loading this is several times faster than
# parsing the files, which every process that works on a job would otherwise repeat.
parsed_datasets = Table(
    "parsed_datasets",
    metadata,
    _define_parent_key("dataset"),
    _define_required_column("content", LargeBinary),
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", Text, primary_key=True),
    _define_required_column("kind", Text),
    _define_required_column("state", Text, index=True),
    # The version of learnfit whose workers may run the job.
    _define_required_column("version", Text),
    _define_required_column("estimate", JSON),
    # The current stage. Its batches are issued in the order of their indices.
    _define_required_column("stage", Integer, default=0),
    Column("stage_name", Text),
    _define_required_column("stage_batch_count", Integer, default=0),
    _define_required_column("stage_issued_count", Integer, default=0),
    _define_required_column("stage_completed_count", Integer, default=0),
    # The fraction of the job that is complete at the start and at the end of the current stage.
    _define_required_column("stage_start_progress", Double, default=0),
    _define_required_column("stage_end_progress", Double, default=0),
    # Summed over all stages.
    _define_required_column("completed_batch_count", Integer, default=0),
    _define_required_column("retries", Integer, default=0),
    Column("error", JSON),
    _define_required_column("created_at", Double),
    Column("started_at", Double),
    Column("ended_at", Double),
)

# Separate from `jobs`, whose rows are read and written for every batch.
specs = Table(
    "specs",
    metadata,
    _define_parent_key("job"),
    _define_required_column("spec", JSON),
    # The SHA-256 of the client's Idempotency-Key header.
    Column("idempotency_key", Text, unique=True),
)

# The datasets and jobs that an unfinished job reads. The foreign keys prevent their deletion.
job_dependencies = Table(
    "job_dependencies",
    metadata,
    _define_parent_key("job"),
    Column("position", Integer, primary_key=True),
    Column("input_dataset_id", Text, ForeignKey("datasets.id")),
    Column("input_job_id", Text, ForeignKey("jobs.id")),
)

# Only the batches that are issued and not yet completed.
batches = Table(
    "batches",
    metadata,
    _define_parent_key("job"),
    Column("stage", Integer, primary_key=True),
    Column("index", Integer, primary_key=True),
    _define_required_column("high_priority", Boolean),
    _define_required_column("attempt", Integer, default=0),
    _define_required_column("failed_attempt_count", Integer, default=0),
    # Null while the batch waits to be claimed.
    Column("lease_manager_id", Text),
    # When the batch was issued, or its lease was last claimed or renewed.
    _define_required_column("updated_at", Double),
)

# The outputs of an unfinished job's batches.
outputs = Table(
    "outputs",
    metadata,
    _define_parent_key("job"),
    Column("stage", Integer, primary_key=True),
    Column("index", Integer, primary_key=True),
    _define_required_column("content", LargeBinary),
)

results = Table(
    "results",
    metadata,
    _define_parent_key("job"),
    _define_required_column("document", Text),
)

table_chunks = Table(
    "table_chunks",
    metadata,
    _define_parent_key("job"),
    Column("table_name", Text, primary_key=True),
    Column("position", Integer, primary_key=True),
    _define_required_column("content", LargeBinary),
)

# One row for each process that holds leases: an embedded server, or a child process of a Celery worker.
lease_managers = Table(
    "lease_managers",
    metadata,
    Column("id", Text, primary_key=True),
    _define_required_column("worker_name", Text),
    _define_required_column("version", Text),
    _define_required_column("slot_count", Integer),
    _define_required_column("expires_at", Double),
)
