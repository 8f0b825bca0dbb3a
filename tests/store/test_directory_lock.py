"""The embedded service's exclusive use of its data directory."""

import sqlite3
from contextlib import closing

import pytest

from learnfit import LearnfitError
from learnfit_workers.embedded import EmbeddedService
from learnfit_workers.settings import Settings


def create_service(directory):
    return EmbeddedService(Settings(), directory, worker_count=0)


def test_directory_is_locked_until_the_service_exits(tmp_path):
    with (
        create_service(tmp_path),
        pytest.raises(LearnfitError, match="Another server is using"),
        create_service(tmp_path),
    ):
        pass
    with create_service(tmp_path) as service:
        service.check_ready()


def test_database_is_not_opened_while_version_0_1_0_holds_its_lock(tmp_path):
    with closing(sqlite3.connect(tmp_path / "lock")) as released_version_lock:
        released_version_lock.execute("BEGIN EXCLUSIVE")
        with pytest.raises(LearnfitError, match="Another server is using"), create_service(tmp_path):
            pass
    assert not (tmp_path / "learnfit.sqlite").exists()


def test_file_is_rejected_as_the_data_directory(tmp_path):
    path = tmp_path / "file"
    path.touch()
    with pytest.raises(LearnfitError, match="as the data directory"), create_service(path):
        pass
