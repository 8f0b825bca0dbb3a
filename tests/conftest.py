from pathlib import Path

import pytest

from tests.requirements import skip_unless_ci

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The published datasets and reference values, which state no licence and so stay outside the project."""
    if not (SHARED / "data").is_dir():
        skip_unless_ci("needs the published data and reference values in ../shared")
    return SHARED
