"""Every page with a Python example has a module in claims/ that runs it and asserts what the page says."""

import ast
from pathlib import Path

import pytest

from tests.docs.pages import PAGE_PATHS, extract_code_blocks, get_claims_module_name, get_page_id

CLAIMS_DIRECTORY = Path(__file__).with_name("claims")
PYTHON_PAGES = [path for path in PAGE_PATHS if extract_code_blocks(path, "python")]


def is_claim_test(node):
    """Return whether `node` defines a test that requests the fixture `page` and has an assert statement."""
    return (
        isinstance(node, ast.FunctionDef)
        and node.name.startswith("test_")
        and any(argument.arg == "page" for argument in node.args.args)
        and any(isinstance(child, ast.Assert) for child in ast.walk(node))
    )


def test_python_examples_are_collected():
    assert "docs/tutorial.md" in map(get_page_id, PYTHON_PAGES)


@pytest.mark.parametrize("page_path", PYTHON_PAGES, ids=get_page_id)
def test_page_with_python_examples_has_a_claim_test(page_path):
    module_path = CLAIMS_DIRECTORY / f"{get_claims_module_name(page_path)}.py"
    message = f"Add to {module_path} a test that takes the fixture `page` and asserts the page's claims."
    assert module_path.exists(), message
    assert any(map(is_claim_test, ast.parse(module_path.read_text()).body)), message
