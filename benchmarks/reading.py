"""Measure the CPU time to read two-step files, beside `pandas.read_csv`, and to prepare their trials.

python -m benchmarks.reading
"""

import csv
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.common import measure_cpu_seconds, print_table_header, print_table_row
from learnfit.data.prepare import prepare
from learnfit.data.read import read_files, read_frame, read_path
from learnfit_schemas.data import DataOptions
from learnfit_schemas.layout import Column, Layout, Transitions

OPTION_COLUMN = Column(kind="option", levels=2, missing="skip")
LAYOUT = Layout(
    columns={
        "choice1": OPTION_COLUMN,
        "state2": OPTION_COLUMN,
        "choice2": OPTION_COLUMN,
        "reward": Column(range=(0, 1)),
    },
    transitions=Transitions(choice="choice1", state="state2"),
)
TRIAL_COUNT = 200
REPEATS_BY_PARTICIPANT_COUNT = {200: 20, 2_000: 3, 20_000: 1}
COMPARISON_PARTICIPANT_COUNT = 2_000
COMPARISON_REPEATS = 5
WIDE_COLUMN_COUNT = 40


def generate_random_trials(participant_count: int) -> pd.DataFrame:
    rng = np.random.default_rng(1)
    row_count = participant_count * TRIAL_COUNT
    choice = rng.integers(1, 3, row_count)
    return pd.DataFrame(
        {
            "participant": np.repeat(np.arange(1, participant_count + 1), TRIAL_COUNT),
            "trial": np.tile(np.arange(1, TRIAL_COUNT + 1), participant_count),
            "choice1": choice,
            "state2": np.where(rng.random(row_count) < 0.7, choice, 3 - choice),
            "choice2": rng.integers(1, 3, row_count),
            "reward": rng.integers(0, 2, row_count),
            "rt": rng.uniform(0.3, 2, row_count).round(3),
        }
    )


def compare_with_pandas(label: str, path: Path, **pandas_options: Any) -> None:
    """Print the times for the file or directory at `path`. The readers alternate; the best run counts."""

    def read_with_pandas() -> pd.DataFrame:
        if path.is_file():
            return pd.read_csv(path, **pandas_options)
        return pd.concat([pd.read_csv(file, **pandas_options) for file in sorted(path.iterdir())])

    def read_and_prepare() -> object:
        return prepare(read_path(str(path)), LAYOUT, DataOptions())

    operations = (read_with_pandas, partial(read_path, str(path)), read_and_prepare)
    durations = [
        [measure_cpu_seconds(operation)[0] for operation in operations] for _ in range(COMPARISON_REPEATS)
    ]
    pandas_seconds, *own_seconds = np.min(durations, axis=0)
    print_table_row(
        label,
        f"{1e3 * pandas_seconds:,.0f} ms",
        *(f"{1e3 * seconds:,.0f} ms ({seconds / pandas_seconds:.1f}x)" for seconds in own_seconds),
    )


def print_pandas_comparison(directory: Path) -> None:
    """`read_path` leaves cells as text, whereas pandas also converts them. `prepare` includes that step."""
    frame = generate_random_trials(COMPARISON_PARTICIPANT_COUNT)
    print_table_header(
        f"{len(frame):,} rows", "`pandas.read_csv`", "`read_path`", "`read_path` and `prepare`"
    )
    path = directory / "study.csv"
    frame.to_csv(path, index=False)
    compare_with_pandas("Seven columns", path)
    path.write_text(f"Study 1\n\n{path.read_text()}\nEnd of export\n")
    compare_with_pandas("With a title and a footer", path, skiprows=2, nrows=len(frame))
    frame.to_csv(path, index=False, quoting=csv.QUOTE_ALL)
    compare_with_pandas("Every cell quoted", path)
    frame.to_csv(path, index=False, sep=";", decimal=",")
    compare_with_pandas("Semicolons and decimal commas", path, sep=";", decimal=",")
    rng = np.random.default_rng(2)
    extra_columns = {
        f"extra{index}": rng.uniform(0, 9, len(frame)).round(index % 4)
        for index in range(WIDE_COLUMN_COUNT - len(frame.columns))
    }
    frame.assign(**extra_columns).to_csv(path, index=False)
    compare_with_pandas(f"{WIDE_COLUMN_COUNT} columns", path)
    path.unlink()
    for participant, participant_rows in frame.groupby("participant"):
        participant_rows.to_csv(directory / f"{participant}.csv", index=False)
    compare_with_pandas(f"In {COMPARISON_PARTICIPANT_COUNT:,} files", directory)


def print_scaling() -> None:
    print_table_header(
        "Rows", "Prepare a frame", "Prepare it shuffled", "Read its CSV", "Prepare what was read"
    )
    prepare_trials = partial(prepare, layout=LAYOUT, options=DataOptions())
    for participant_count, repeats in REPEATS_BY_PARTICIPANT_COUNT.items():
        frame = generate_random_trials(participant_count)
        files = [("study.csv", frame.to_csv(index=False).encode())]
        operations = (
            partial(prepare_trials, read_frame(frame)),
            partial(prepare_trials, read_frame(frame.sample(frac=1, random_state=1))),
            partial(read_files, files),
            partial(prepare_trials, read_files(files)),
        )
        durations = [measure_cpu_seconds(operation, repeats)[0] for operation in operations]
        print_table_row(f"{len(frame):,}", *(f"{1e3 * seconds:,.0f} ms" for seconds in durations))


def main() -> None:
    with TemporaryDirectory() as directory:
        print_pandas_comparison(Path(directory))
    print_scaling()


if __name__ == "__main__":
    main()
