"""Tests that need something which a developer's machine may lack."""

import os

import pytest


def skip_unless_ci(reason):
    """Skip the current test for `reason`, or fail it in CI, where every requirement must be met."""
    if os.environ.get("CI"):
        pytest.fail(f"CI does not allow a skipped test. This one {reason}")
    pytest.skip(reason)
