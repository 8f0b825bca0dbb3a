"""Writing a result to an output directory, without overwriting the user's files."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from learnfit.presentation.report.reading import describe_summary_reading
from learnfit.result import Result
from learnfit_api.display import stderr_console, stdout_console
from learnfit_api.formats import encode_csv
from learnfit_schemas.documents import ResultDocument
from learnfit_schemas.errors import InputError
from learnfit_workers.store.codec import split_into_chunks

_REPORT_TITLE_END = " · learnfit</title>".encode()


def save_result(
    result_context: AbstractContextManager[Result],
    output_directory: Path,
    input_files: set[Path],
    write_report: bool = True,
) -> None:
    """Write the result that `result_context` yields to `output_directory`, and print its main text.

    The context, which runs or waits for the job, is entered only once the directory has proved writable.
    `input_files` holds the resolved paths of the files and directories that the job reads, which are never
    overwritten.
    """
    with _create_staging_directory(output_directory) as staging_directory, result_context as result:
        for name in result.tables:
            with (staging_directory / f"{name}.csv").open("wb") as file:
                file.writelines(encode_csv(split_into_chunks(result.tables.pieces(name))))
        (staging_directory / "result.json").write_text(
            result.to_document().model_dump_json(indent=2), "utf-8"
        )
        try:
            if write_report:
                result.report(staging_directory / "report.html")
        finally:
            # Keep the tables of a long job even if its report fails.
            _publish_files(staging_directory, output_directory, input_files)
    if verdict := result.summary.get("verdict"):
        stdout_console.print(verdict, soft_wrap=True)
    for warning in result.warnings:
        stderr_console.print(f"Warning ({warning.code}): {warning.message}")
    if reading := describe_summary_reading(result.summary):
        stdout_console.print(f"Data: {reading.paragraph}", soft_wrap=True)
    table_names = ", ".join(result.tables)
    file_names = "report.html, result.json" if write_report else "result.json"
    stdout_console.print(
        f"Wrote {file_names} and the tables {table_names} to {output_directory}", soft_wrap=True
    )


@contextmanager
def _create_staging_directory(output_directory: Path) -> Iterator[Path]:
    """Yield a temporary directory inside `output_directory`, which is removed too if it is new and empty."""
    is_new = not output_directory.exists()
    try:
        output_directory.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".learnfit-", dir=output_directory) as staging_directory:
            yield Path(staging_directory)
    except OSError as error:
        raise InputError(f"Cannot write to {output_directory}: {error.strerror}.", "--out") from None
    finally:
        if is_new:
            with suppress(OSError):
                output_directory.rmdir()


def _publish_files(staging_directory: Path, output_directory: Path, input_files: set[Path]) -> None:
    """Move the staged files to `output_directory`, overwriting an earlier run's files and renaming others."""
    previous_names = _list_previous_outputs(output_directory)
    staged_names = sorted(file.name for file in staging_directory.iterdir())
    for name in staged_names:
        target = output_directory / name
        is_input = not input_files.isdisjoint([target.resolve(), output_directory.resolve()])
        if target.exists() and (name not in previous_names or is_input):
            backup = target.rename(_find_backup_path(target))
            stderr_console.print(f"Renamed the existing file {target} to {backup}.")
        (staging_directory / name).replace(target)
    if stale_names := sorted(previous_names.difference(staged_names)):
        stderr_console.print(
            f"Left from an earlier run, and not part of this result: {', '.join(stale_names)}."
        )


def _list_previous_outputs(output_directory: Path) -> set[str]:
    """Return the names of the files that an earlier run wrote, according to its result.json."""
    try:
        document = ResultDocument.model_validate_json((output_directory / "result.json").read_bytes())
    except OSError, ValueError:
        return set()
    names = {"result.json", *(f"{name}.csv" for name in document.tables)}
    # result.json does not record whether a report was written.
    report = output_directory / "report.html"
    if report.is_file() and _REPORT_TITLE_END in report.read_bytes():
        names.add(report.name)
    return names


def _find_backup_path(file: Path) -> Path:
    """Return the first unused path of the form `trials.1.csv`, `trials.2.csv` and so on."""
    candidates = (file.with_stem(f"{file.stem}.{number}") for number in count(1))
    return next(path for path in candidates if not path.exists())
