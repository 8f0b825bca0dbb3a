"""Progress bars and tables in a terminal. Text is never interpreted as rich markup, as it may be a user's."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rich import box, progress
from rich.console import Console
from rich.table import Table

stdout_console = Console(markup=False, highlight=False, emoji=False)
stderr_console = Console(markup=False, highlight=False, emoji=False, stderr=True, soft_wrap=True)


@contextmanager
def show_progress_bar() -> Iterator[Callable[[str | None, float], None]]:
    """Yield `update_progress(stage_name, fraction)`, which shows a job's progress on standard error.

    In Jupyter it rewrites one line. If standard error is not a terminal, it prints a line for each 10%.
    """
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(
        *columns, console=stderr_console, transient=True, disable=not stderr_console.is_terminal
    ) as progress_bar:
        task_id = progress_bar.add_task("starting", total=1)
        logged_decile = None

        def update_progress(stage_name: str | None, fraction: float) -> None:
            nonlocal logged_decile
            description = stage_name or "queued"
            decile = int(fraction * 10)
            progress_bar.update(task_id, description=description, completed=fraction)
            if stderr_console.is_jupyter:
                print(f"\r{fraction:4.0%} {description:40}", end="", file=sys.stderr)
            elif progress_bar.disable and decile != logged_decile:
                logged_decile = decile
                stderr_console.print(f"{fraction:4.0%} {description}")

        yield update_progress
        if stderr_console.is_jupyter:
            # Erase the progress line.
            print(f"\r{'':45}", end="\r", file=sys.stderr)


def print_table(rows: list[dict[str, Any]]) -> None:
    """Print `rows`, which must not be empty, with text aligned left and numbers aligned right."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name, value in rows[0].items():
        table.add_column(name, justify="left" if isinstance(value, str) else "right", overflow="fold")
    for row in rows:
        table.add_row(*(f"{value:.2f}" if isinstance(value, float) else str(value) for value in row.values()))
    stdout_console.print(table)
