"""Each module here tests the page of the same name: test_standard_tasks.py tests docs/standard-tasks.md."""

import pytest

from tests.docs.pages import PAGE_PATHS, get_claims_module_name, run_python_examples


@pytest.fixture(scope="module")
def page(request, tmp_path_factory):
    """The `PageRun` of the requesting module's page, whose examples run once, in a new directory."""
    (page_path,) = [path for path in PAGE_PATHS if get_claims_module_name(path) == request.path.stem]
    return run_python_examples(page_path, tmp_path_factory.mktemp(page_path.stem))
