import ast
import re
from pathlib import Path

import pytest

import learnfit
from learnfit import catalogue
from learnfit.presentation.report.references import format_citation, list_references, load_references

# Matches "Huys et al., 2011", "Huys et al. (2011)", "Wilson & Collins, 2019" and "Schwarz, 1978".
CITATION_PATTERN = re.compile(
    r"(?:[A-Z][\w-]+(?:, | & ))*[A-Z][\w-]+(?: et al\.)?(?:,? | \()(?:19|20)\d\d\b\)?"
)
CITED_ENTRIES = [
    *map(catalogue.load_model, catalogue.list_names("model")),
    *map(catalogue.load_rule, catalogue.list_names("rule")),
    *filter(lambda entry: entry.citation, map(catalogue.load_mechanism, catalogue.list_names("mechanism"))),
]


def list_citations_in_source():
    """Return the citations in the library's string literals, docstrings aside."""
    citations = set()
    for path in Path(learnfit.__file__).parent.rglob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        for node in nodes:
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in docstrings:
                citations.update(CITATION_PATTERN.findall(node.value))
    return citations


@pytest.mark.parametrize("entry", CITED_ENTRIES, ids=lambda entry: entry.name)
def test_every_catalogue_citation_has_the_reference_of_its_authors_and_year(entry):
    for source in entry.citation.split("; "):
        (reference,) = list_references(f"({format_citation(source)})")
        authors, year = source.removesuffix(")").split(" (")
        surnames = re.split(", | & ", authors.removesuffix(" et al."))
        assert re.match(f"{'.*'.join(surnames)}.*\\({year}\\)\\. ", reference)


def test_every_citation_in_generated_text_has_a_reference_and_every_reference_is_cited():
    citations = list_citations_in_source()
    assert {citation for citation in citations if len(list_references(citation)) != 1} == set()
    text = "; ".join([*citations, *(format_citation(entry.citation) for entry in CITED_ENTRIES)])
    assert set(list_references(text)) == set(load_references().values())


def test_citation_matches_no_reference_that_shares_only_its_last_author():
    assert list_references("(Smith & Collins, 2026)") == []


@pytest.mark.parametrize(
    ("citation", "expected_text"),
    [
        ("Daw, Smith & Jones (2011)", "Daw, Smith & Jones, 2011"),
        ("Ng, A. (2020). Rewards; a review. Mind, 3.", "Ng, A. (2020). Rewards; a review. Mind, 3."),
    ],
)
def test_own_citation_is_listed_as_written(citation, expected_text):
    assert format_citation(citation) == expected_text
    assert list_references(f"({expected_text})", [citation]) == [citation]
