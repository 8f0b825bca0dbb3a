"""The migration from store format 1, on SQLite and PostgreSQL."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import event, inspect, text

import learnfit
from learnfit.data.read import read_files
from learnfit_schemas.problems import ServiceError
from learnfit_workers.messages import OPEN_STAGE_INDEX
from learnfit_workers.store import datasets, jobs, schema
from learnfit_workers.store.database import PostgresStore, SqliteStore
from tests.cluster.servers import Postgres
from tests.service.processes import run_command
from tests.store.released_store import EXPECTED, read_all_rows, write_postgres_store, write_sqlite_store

CSV_DATASET_ID = EXPECTED["datasets"]["csv"]["description"]["id"]
UNFINISHED_JOB_ID = EXPECTED["unfinished"]["id"]


@pytest.fixture(scope="module")
def postgres():
    with tempfile.TemporaryDirectory() as directory, Postgres(directory) as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def open_store(request, tmp_path):
    """A function that returns a new `Store`, with its own connections, on one database of format 1."""
    stores = []

    def create_store():
        store = SqliteStore(path) if request.param == "sqlite" else PostgresStore(url, lease_seconds=30)
        stores.append(store)
        return store

    if request.param == "sqlite":
        path = write_sqlite_store(tmp_path)
    else:
        url = request.getfixturevalue("postgres").url
        with create_store().begin_transaction() as connection:
            connection.execute(text("DROP SCHEMA public CASCADE; CREATE SCHEMA public"))
        write_postgres_store(url)
    yield create_store
    for store in stores:
        store.engine.dispose()


@pytest.fixture
def migrated_store(open_store):
    store = open_store()
    store.upgrade_schema()
    return store


def describe_constraints(connection):
    """Return every table's keys and indexes. `compare_metadata` omits primary keys and constraint names."""
    inspector = inspect(connection)
    return {
        name: (
            inspector.get_pk_constraint(name),
            sorted(inspector.get_foreign_keys(name), key=lambda key: key["constrained_columns"]),
            inspector.get_unique_constraints(name),
            inspector.get_indexes(name),
        )
        for name in schema.metadata.tables
    }


def set_future_revision(store):
    with store.begin_transaction() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))


def test_empty_database_is_migrated_to_the_schema_that_the_code_uses(store):
    with store.begin_transaction() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []


def test_migrated_database_has_the_columns_and_constraints_of_a_new_one(migrated_store):
    with migrated_store.begin_transaction() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []
        migrated_constraints = describe_constraints(connection)
        schema.metadata.drop_all(connection)
        schema.metadata.create_all(connection)
        assert migrated_constraints == describe_constraints(connection)


def test_foreign_keys_protect_inputs_and_cascade_deletions(migrated_store):
    with pytest.raises(ServiceError, match="unfinished job reads this dataset"):
        datasets.delete_dataset(migrated_store, CSV_DATASET_ID)
    for job in read_all_rows(migrated_store)["jobs"]:
        jobs.delete_job(migrated_store, job["id"])
    datasets.delete_dataset(migrated_store, CSV_DATASET_ID)
    nonempty_tables = {name for name, rows in read_all_rows(migrated_store).items() if rows}
    assert nonempty_tables == {"alembic_version", "datasets", "files"}


def test_converted_dataset_equals_its_parsed_files(migrated_store):
    rows = read_all_rows(migrated_store)
    assert [row["dataset_id"] for row in rows["parsed_datasets"]] == [CSV_DATASET_ID]
    contents = [row["content"] for row in rows["files"] if row["dataset_id"] == CSV_DATASET_ID]
    expected = read_files(list(zip(["part1.csv", "part2.csv"], contents, strict=True)))
    stored = datasets.load_table(migrated_store, CSV_DATASET_ID)
    assert stored.frame.equals(expected.frame)
    np.testing.assert_equal(list(map(vars, stored.source_files)), list(map(vars, expected.source_files)))


@pytest.mark.parametrize("state", ["queued", "running"])
def test_unfinished_job_is_reset_to_its_first_stage(open_store, state):
    store = open_store()
    finished_chunk_count = len(read_all_rows(store)["pieces"])
    with store.begin_transaction() as connection:
        parameters = {"id": UNFINISHED_JOB_ID, "state": state, "content": b"partial"}
        connection.execute(text("UPDATE jobs SET state = :state WHERE id = :id"), parameters)
        connection.execute(text("INSERT INTO pieces VALUES (:id, 'fits', 0, :content)"), parameters)
    store.upgrade_schema()
    job = jobs.get_job(store, UNFINISHED_JOB_ID)
    assert (job.state, job.started_at, job.progress.stage, job.progress.fraction) == ("queued", None, None, 0)
    rows = read_all_rows(store)
    (batch,) = rows["batches"]
    assert (batch["job_id"], batch["stage"], batch["index"]) == (job.id, 0, OPEN_STAGE_INDEX)
    assert rows["outputs"] == rows["lease_managers"] == []
    assert len(rows["table_chunks"]) == finished_chunk_count
    changed_versions = {row["id"]: row["version"] for row in rows["jobs"] if row["version"] != "0.1.0"}
    assert changed_versions == {job.id: learnfit.__version__}


def test_failed_migration_leaves_the_database_unchanged(open_store):
    store = open_store()
    original_rows = read_all_rows(store)

    @event.listens_for(store.engine, "after_cursor_execute")
    def fail_last_statement(connection, cursor, statement, *_):
        if statement.startswith("UPDATE alembic_version"):
            raise OSError("injected failure")

    with pytest.raises(OSError, match="injected failure"):
        store.upgrade_schema()
    assert read_all_rows(open_store()) == original_rows


def test_concurrent_upgrades_migrate_once(open_store):
    stores = [open_store() for _ in range(4)]
    barrier = Barrier(len(stores))

    def upgrade_schema(store):
        barrier.wait()
        store.upgrade_schema()

    with ThreadPoolExecutor(len(stores)) as pool:
        list(pool.map(upgrade_schema, stores))
    rows = read_all_rows(stores[0])
    assert rows["alembic_version"] == [{"version_num": "0002"}]
    assert len(rows["batches"]) == 1


def test_newer_format_is_refused(migrated_store):
    set_future_revision(migrated_store)
    with pytest.raises(
        learnfit.LearnfitError, match=r"format 9999, which a newer learnfit wrote.* up to 2\."
    ):
        migrated_store.upgrade_schema()


@pytest.mark.parametrize("open_store", ["postgresql"], indirect=True)
def test_worker_refuses_a_newer_format(migrated_store, postgres, tmp_path):
    set_future_revision(migrated_store)
    broker_url = f"redis+socket://{tmp_path}/unused.sock"
    worker = run_command("worker", broker_url=broker_url, database_url=postgres.url)
    assert worker.returncode == 1
    assert "format 9999, which a newer learnfit wrote" in worker.stderr
