"""Timing, model binding and Markdown output for the benchmarks."""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from learnfit.data.prepare import prepare
from learnfit.data.read import read_frame
from learnfit.modelling.bind import BoundModel, bind_model
from learnfit.modelling.resolve import merge_layouts, resolve_model
from learnfit_schemas.data import DataOptions

# Its subdirectory `data` holds the published datasets, which are not part of the project.
SHARED_DIRECTORY = Path(__file__).resolve().parents[2] / "shared"
# Two optima count as the same if their negative log-likelihoods differ by no more than this.
NLL_TOLERANCE = 0.01


def create_parser(module_docstring: str | None) -> argparse.ArgumentParser:
    """Return a parser whose help shows `module_docstring` with its line breaks."""
    return argparse.ArgumentParser(
        description=module_docstring, formatter_class=argparse.RawDescriptionHelpFormatter
    )


def get_dataset_path(name: str) -> Path:
    return SHARED_DIRECTORY / "data" / f"{name}.csv"


def measure_cpu_seconds[T](function: Callable[[], T], repeats: int = 1) -> tuple[float, T]:
    """Call `function` `repeats` times. Return the shortest CPU time of this process and the last result."""
    durations = []
    for _ in range(repeats):
        start = time.process_time()
        result = function()
        durations.append(time.process_time() - start)
    return min(durations), result


def measure_wall_seconds(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def bind_to_frame(frame: pd.DataFrame, model: Any, **data_options: Any) -> BoundModel:
    """Prepare `frame` as a job would, and bind `model`, a name or `ModelOptions`, to its trials."""
    resolved_model = resolve_model(model)
    trials = prepare(read_frame(frame), merge_layouts([resolved_model]), DataOptions(**data_options))
    return bind_model(resolved_model, trials)


def format_optimum_counts(nll_differences: np.ndarray) -> str:
    """Count learnfit's optima as "better / same / worse", given its nll minus that of the baseline."""
    better_count = np.sum(nll_differences < -NLL_TOLERANCE)
    same_count = np.sum(np.abs(nll_differences) <= NLL_TOLERANCE)
    worse_count = np.sum(nll_differences > NLL_TOLERANCE)
    return f"{better_count} / {same_count} / {worse_count}"


def print_table_header(*column_names: str) -> None:
    """Start a Markdown table."""
    print()
    print_table_row(*column_names)
    print_table_row(*["---"] * len(column_names))


def print_table_row(*cells: object) -> None:
    print(f"| {' | '.join(map(_format_cell, cells))} |", flush=True)


def _format_cell(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
