"""Histograms and samples of tables that may not fit in memory."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd


def compute_histograms(
    read_chunks: Callable[[], Iterable[pd.DataFrame]], by: list[str], split: str, bin_count: int
) -> pd.DataFrame:
    """Return exact counts of the column `value` in each bin, for each group of `by` and value of `split`.

    Groups with the same value in the last column of `by` share their bins. `read_chunks` is called twice.
    """
    extremes = pd.concat(chunk.groupby(by[-1])["value"].agg(["min", "max"]) for chunk in read_chunks())
    low, high = extremes["min"].groupby(level=0).min(), extremes["max"].groupby(level=0).max()
    # A constant column gets a range around its value, which is then at the centre of a bin.
    margin = np.where(high - low > 1e-9 * high.abs(), 0, np.maximum(high.abs() / 2, 0.1))
    width = (high - low + 2 * margin) / bin_count
    low = low - (margin > 0) * width * (bin_count // 2 + 0.5)

    def lookup_values(rows: pd.DataFrame, values_by_group: pd.Series) -> pd.Series:
        # Mapping an empty column keeps its string dtype.
        return rows[by[-1]].map(values_by_group).astype(float)

    def count_chunk(chunk: pd.DataFrame) -> pd.Series:
        bin_index = (chunk["value"] - lookup_values(chunk, low)) // lookup_values(chunk, width)
        return (
            chunk.assign(bin=bin_index.clip(0, bin_count - 1)).groupby([*by, split, "bin"], sort=False).size()
        )

    chunk_counts = pd.concat(map(count_chunk, read_chunks()))
    table = (
        chunk_counts.groupby(level=chunk_counts.index.names, sort=False).sum().rename("count").reset_index()
    )
    low, width = lookup_values(table, low), lookup_values(table, width)
    start = low + table["bin"] * width
    return table.drop(columns="bin").assign(
        start=start, end=start + width, low=low, high=low + bin_count * width
    )


def sample_rows(chunks: Iterable[pd.DataFrame], by: list[str], max_count: int) -> pd.DataFrame:
    """Return a uniform, reproducible sample of at most `max_count` rows from each group of `by`."""
    rng, reservoir = np.random.default_rng(0), list[pd.DataFrame]()
    for chunk in chunks:
        candidates = pd.concat([*reservoir, chunk.assign(sort_key=rng.random(len(chunk)))], ignore_index=True)
        reservoir = [
            candidates[candidates.groupby(by, dropna=False)["sort_key"].rank(method="first") <= max_count]
        ]
    return reservoir[0].drop(columns="sort_key")
