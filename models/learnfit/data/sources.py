"""The interface through which a plan loads the datasets, paths and job results that its spec names."""

from dataclasses import dataclass, field
from typing import Protocol

import pandas as pd

from learnfit.core.result import ResultData
from learnfit.data.read import RawTable, read_frame, read_path
from learnfit.data.selection.source_selection import apply_stated_selection
from learnfit_schemas.data import DataSpec
from learnfit_schemas.errors import InputError


class Sources(Protocol):
    """Each method raises `InputError` for an item that does not exist or that it may not read."""

    def load_dataset(self, dataset_id: str) -> RawTable: ...

    def load_path(self, path: str) -> RawTable: ...

    def load_job_result(self, job_id: str) -> ResultData: ...


@dataclass
class LocalSources:
    """Local files, and the data frames and results that were passed to the library, keyed by id."""

    frames: dict[str, pd.DataFrame] = field(default_factory=dict)
    results: dict[str, ResultData] = field(default_factory=dict)

    def load_dataset(self, dataset_id: str) -> RawTable:
        if dataset_id not in self.frames:
            raise InputError(
                f"Dataset {dataset_id!r} is not available locally. "
                "Give a path, or send the job to the server that stores the dataset."
            )
        return read_frame(self.frames[dataset_id])

    def load_path(self, path: str) -> RawTable:
        return read_path(path)

    def load_job_result(self, job_id: str) -> ResultData:
        if job_id not in self.results:
            raise InputError(
                f"The result of job {job_id!r} is not available locally. "
                "Send this job to the server that stores that result."
            )
        return self.results[job_id]


def load_table(data: DataSpec, sources: Sources) -> RawTable:
    """Load the dataset or path that `data` names, or the table `trials` of its job.

    Only the files and sheets that `data.sheet` and `data.exclude_files` select are returned.
    """
    return apply_stated_selection(_load_whole_table(data, sources), data)


def _load_whole_table(data: DataSpec, sources: Sources) -> RawTable:
    if data.dataset is not None:
        return sources.load_dataset(data.dataset)
    if data.path is not None:
        return sources.load_path(data.path)
    tables = sources.load_job_result(str(data.job)).tables
    if "trials" not in tables:
        raise InputError(f"Job {data.job!r} has no trials. Name a simulate job.", "job")
    return read_frame(tables["trials"])
