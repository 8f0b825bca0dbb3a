"""The data of a finished job. `learnfit.Result` adds charts and a report to it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from learnfit_schemas.errors import format_unknown_name_message
from learnfit_schemas.warnings import ResultWarning

# A large table is a function that yields at least one chunk. All chunks have the same columns and dtypes.
type TableSource = pd.DataFrame | Callable[[], Iterable[pd.DataFrame]]


class Tables(Mapping[str, pd.DataFrame]):
    """Tidy tables by name. Indexing returns a whole table, and `pieces` streams it."""

    def __init__(self, sources: Mapping[str, TableSource]) -> None:
        self.sources = dict(sources)

    def pieces(self, name: str) -> Iterable[pd.DataFrame]:
        """Return the table `name` in chunks of rows, which are loaded one at a time."""
        if name not in self.sources:
            raise KeyError(format_unknown_name_message("table", name, self.sources))
        source = self.sources[name]
        return [source] if isinstance(source, pd.DataFrame) else source()

    def read_head(self, name: str, row_count: int) -> pd.DataFrame:
        """Return the first `row_count` rows of the table `name`, without loading later chunks."""
        chunks, remaining_count = [], row_count
        for chunk in self.pieces(name):
            chunks.append(chunk.head(remaining_count))
            remaining_count -= len(chunk)
            if remaining_count <= 0:
                break
        return pd.concat(chunks, ignore_index=True)

    def __getitem__(self, name: str) -> pd.DataFrame:
        return pd.concat(self.pieces(name), ignore_index=True)

    def __contains__(self, name: object) -> bool:
        return name in self.sources

    def __iter__(self) -> Iterator[str]:
        return iter(self.sources)

    def __len__(self) -> int:
        return len(self.sources)


@dataclass(frozen=True, eq=False, repr=False)
class ResultData:
    """A finished job. `summary` and `provenance` are plain JSON values, with None in place of NaN."""

    # A model from `learnfit_schemas.summaries`, as a dictionary.
    summary: dict[str, Any]
    warnings: list[ResultWarning]
    tables: Tables
    # The spec with its defaults filled in, the seed, the data hash and the learnfit version.
    provenance: dict[str, Any] = field(default_factory=dict)

    def __getitem__(self, name: str) -> pd.DataFrame:
        return self.tables[name]
