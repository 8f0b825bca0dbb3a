"""Citations as a methods paragraph writes them, and their references from `references.yaml`."""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import yaml

# A definition's citation, such as "Kool, Gershman & Cushman (2017)".
_AUTHORS_AND_YEAR = re.compile(r"(?P<authors>[^()]+) \((?P<year>\d{4})\)")


@cache
def load_references() -> dict[str, str]:
    """Return each reference by its citation in the text, such as "Kool et al., 2017"."""
    references: dict[str, str] = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text("utf-8"))
    return references


def format_citation(citation: str) -> str:
    """Return a definition's `citation` for use within parentheses: "Daw et al., 2011; Smith, 2020"."""
    return "; ".join(map(_format_source, _split_sources(citation)))


def list_references(text: str, citations: Iterable[str] = ()) -> list[str]:
    """Return the references that `text` cites, in alphabetical order.

    `citations` are those of the definitions in `text`. Any without a reference is listed as it was written.
    """
    references = load_references()
    # "Huys et al. (2011)" cites the same as "(Huys et al., 2011)".
    text = re.sub(r" \((\d{4})\)", r", \1", text)
    entries = {
        reference for key, reference in references.items() if re.search(rf"(?<!& )\b{re.escape(key)}", text)
    }
    sources = [source for citation in citations for source in _split_sources(citation)]
    entries.update(source for source in sources if _format_source(source) not in references)
    return sorted(entries, key=str.casefold)


def _split_sources(citation: str) -> list[str]:
    """Split `citation` at semicolons if it is a list of authors and years. Any other text is one source."""
    sources = [source.strip() for source in citation.split(";")]
    return (
        sources if all(map(_AUTHORS_AND_YEAR.fullmatch, sources)) else [citation] if citation.strip() else []
    )


def _format_source(source: str) -> str:
    """Return the key of the reference of `source`, or else `source` without parentheses around its year."""
    match = _AUTHORS_AND_YEAR.fullmatch(source)
    if not match:
        return source
    full_citation = f"{match['authors']}, {match['year']}"
    surnames = re.split(r", | & ", match["authors"])
    short_citation = f"{surnames[0]} et al., {match['year']}"
    reference = load_references().get(short_citation, "")
    has_same_authors = len(surnames) > 2 and all(surname in reference for surname in surnames)
    return short_citation if has_same_authors else full_citation
