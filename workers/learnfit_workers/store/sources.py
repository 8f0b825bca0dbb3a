"""The store as the `Sources` of a plan."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial

import pandas as pd

from learnfit.core.result import ResultData, Tables
from learnfit.data.read import RawTable
from learnfit_schemas.errors import InputError
from learnfit_schemas.problems import ServiceError
from learnfit_workers.store import datasets, results
from learnfit_workers.store.database import Store


@dataclass
class StoredSources:
    """Loads a plan's inputs, and records their ids so that they become dependencies of its job."""

    store: Store
    # A simulate job's trials are loaded whole, like a dataset, so the same row limit applies to them.
    max_rows: int | None = None
    dataset_ids: set[str] = field(default_factory=set)
    job_ids: set[str] = field(default_factory=set)

    def load_dataset(self, dataset_id: str) -> RawTable:
        self.dataset_ids.add(dataset_id)
        with _convert_to_input_error("dataset"):
            return datasets.load_table(self.store, dataset_id)

    def load_path(self, path: str) -> RawTable:
        raise InputError("A server reads no path. Upload the file and give its id as `dataset`.", "path")

    def load_job_result(self, job_id: str) -> ResultData:
        self.job_ids.add(job_id)
        with _convert_to_input_error("job"):
            result = results.load_result(self.store, job_id)
        if "trials" not in result.tables:
            return result
        trials = partial(self._iter_trials_within_limit, result.tables)
        return replace(result, tables=Tables(result.tables.sources | {"trials": trials}))

    def _iter_trials_within_limit(self, tables: Tables) -> Iterator[pd.DataFrame]:
        row_count = 0
        for chunk in tables.pieces("trials"):
            row_count += len(chunk)
            if self.max_rows and row_count > self.max_rows:
                raise InputError(
                    f"That job has more than the {self.max_rows:,} trials that this server accepts as data "
                    "(LEARNFIT_MAX_ROWS). Use a recover job, which simulates and fits in batches.",
                    "job",
                )
            yield chunk


@contextmanager
def _convert_to_input_error(spec_path: str) -> Iterator[None]:
    """Raise a `ServiceError` from within this context as an `InputError` at `spec_path`."""
    try:
        yield
    except ServiceError as error:
        raise InputError(str(error), spec_path) from None
