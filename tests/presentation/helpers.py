import shutil
from xml.etree import ElementTree

from tests.requirements import skip_unless_ci

SCRIPT, FORMULA = "<script>alert(1)</script>", "=cmd(1)"
TOKEN = "a token for tests"


def require_dependency(value, description):
    """Return `value` if it is true. Otherwise skip the test, or fail it in CI."""
    if not value:
        skip_unless_ci(f"needs {description}")
    return value


def find_program(*names):
    return require_dependency(next(filter(None, map(shutil.which, names)), None), names[0])


def extract_svg_text(svg):
    """Return the text nodes of `svg`, asserting that it is well formed and has no script."""
    root = ElementTree.fromstring(svg)
    assert not [element for element in root.iter() if element.tag.endswith(("script", "foreignObject"))]
    return list(root.itertext())
