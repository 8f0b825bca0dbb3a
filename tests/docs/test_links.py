"""Every relative link in the manual has an existing target."""

import re

import pytest

from tests.docs.pages import PAGE_PATHS, get_page_id


def extract_relative_links(page_path):
    """Return (path, anchor) for each link outside code. Either may be empty."""
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page_path.read_text(), flags=re.DOTALL)
    return re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose)


def list_anchors(page_path):
    """Return the anchors that GitHub generates for the headings of `page_path`."""
    headings = re.findall(r"^#+ (.*)", page_path.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


LINKED_PAGES = [path for path in PAGE_PATHS if extract_relative_links(path)]


def test_links_are_collected():
    assert "README.md" in map(get_page_id, LINKED_PAGES)


@pytest.mark.parametrize("page_path", LINKED_PAGES, ids=get_page_id)
def test_link_targets_exist(page_path):
    for relative_path, anchor in extract_relative_links(page_path):
        target_path = page_path.parent / relative_path if relative_path else page_path
        assert target_path.exists(), relative_path
        if anchor:
            assert anchor in list_anchors(target_path), f"{relative_path}#{anchor}"
