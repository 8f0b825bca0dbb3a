"""Uploading, listing and deleting datasets."""

from typing import Annotated

from fastapi import APIRouter, Body, File, Response, UploadFile

from learnfit.data.cells import format_value
from learnfit.data.file_names import select_directory_files
from learnfit_api.routes.dependencies import PageCursor, PageLimit, ServiceDependency
from learnfit_schemas.documents import Dataset, Page
from learnfit_workers.store import datasets

router = APIRouter(tags=["datasets"])


@router.post("/v1/datasets", status_code=201)
def upload_dataset(
    service: ServiceDependency,
    response: Response,
    file: Annotated[list[UploadFile], File(description="A table of trials. Several parts make one dataset.")],
) -> Dataset:
    """Store a table of trials, which specs can then reference by its id.

    A part's file name may be a relative path. The metadata of a BIDS or Psych-DS dataset are not stored.
    """
    uploads = [(part.filename or "", part.file.read()) for part in file]
    dataset = datasets.create_dataset(service.store, uploads, service.settings.max_rows)
    response.headers["Location"] = f"/v1/datasets/{dataset.id}"
    return dataset


@router.post("/v1/datasets/select-files")
def select_dataset_files(
    paths: Annotated[list[str], Body(embed=True, examples=[["README.md", "s1/trials.csv", "s1/trials.log"]])],
) -> list[str]:
    """Given the relative paths of all files in a directory, return those to upload as its dataset."""
    return select_directory_files([format_value(path) for path in paths])


@router.get("/v1/datasets")
def list_datasets(
    service: ServiceDependency, limit: PageLimit = 100, cursor: PageCursor = None
) -> Page[Dataset]:
    """The datasets, newest first."""
    return datasets.list_datasets(service.store, limit, cursor)


@router.get("/v1/datasets/{dataset_id}")
def get_dataset(service: ServiceDependency, dataset_id: str) -> Dataset:
    """The dataset's file names, row count, columns and sheets."""
    return datasets.get_dataset(service.store, dataset_id)


@router.delete("/v1/datasets/{dataset_id}", status_code=204)
def delete_dataset(service: ServiceDependency, dataset_id: str) -> None:
    """Delete a dataset, unless an unfinished job reads it. The results of finished jobs are kept."""
    datasets.delete_dataset(service.store, dataset_id)
