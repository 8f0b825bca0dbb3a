import pytest

from learnfit_workers.store.database import SqliteStore


@pytest.fixture
def store(tmp_path):
    """An empty SQLite store of the current format."""
    store = SqliteStore(tmp_path / "learnfit.sqlite")
    store.upgrade_schema()
    yield store
    store.engine.dispose()
