"""Uploading directories and workbooks through HTTP, the client and the dashboard."""

import pytest
from playwright.sync_api import expect

import learnfit
from tests.data.helpers import build_bandit_frame
from tests.data.source_builders import build_bids_files, encode_files, encode_workbook, write_files
from tests.presentation.test_browser import click_control, sign_in

TRIALS = build_bandit_frame().round(4)
BIDS_FILES = build_bids_files(TRIALS)
EVENT_FILES = [f"sub-s{number}/func/sub-s{number}_task-doors_events.tsv" for number in (1, 2, 3)]
WORKBOOK = encode_workbook(practice=build_bandit_frame(trial_count=5), main=TRIALS)


def test_route_keeps_the_relative_paths_of_the_data_files(server):
    parts = [("file", file) for file in encode_files(BIDS_FILES)[::-1]]
    assert server.http.post("/v1/datasets", files=parts).json()["files"] == EVENT_FILES


def test_client_fits_a_directory_as_the_library_does(server, tmp_path):
    data = {"path": write_files(tmp_path, BIDS_FILES), "exclude_files": ["sub-s2"]}
    spec = {"kind": "fit", "data": data, "models": ["bandit:rw"], "check": False}
    remote, local = server.client.run(spec), learnfit.run(spec)
    assert remote.summary["data"] == local.summary["data"]
    assert remote.summary["data"]["participants"] == 2


def test_dataset_lists_its_sheets(server):
    assert server.client.upload([("study.xlsx", WORKBOOK)]).sheets == ["practice", "main"]


@pytest.fixture
def fit_form(page, server):
    page.goto(server.url)
    sign_in(page)
    click_control(page, "Fit")
    return page


def test_dashboard_uploads_a_chosen_directory(fit_form, tmp_path):
    with fit_form.expect_file_chooser() as chooser:
        click_control(fit_form, "Choose a directory")
    chooser.value.set_files(write_files(tmp_path, BIDS_FILES))
    expect(fit_form.get_by_text(f"120 of 120 rows from {len(EVENT_FILES)} files")).to_be_visible()


def test_dashboard_uploads_a_dropped_directory(fit_form, tmp_path):
    box = fit_form.locator("label.drop").bounding_box()
    data = {"items": [], "files": [write_files(tmp_path, BIDS_FILES)], "dragOperationsMask": 1}
    session = fit_form.context.new_cdp_session(fit_form)
    for event_type in ("dragEnter", "dragOver", "drop"):
        event = {"type": event_type, "x": box["x"] + 20, "y": box["y"] + 20, "data": data}
        session.send("Input.dispatchDragEvent", event)
    expect(fit_form.get_by_text(f"120 of 120 rows from {len(EVENT_FILES)} files")).to_be_visible()


def test_dashboard_offers_the_sheets_of_a_workbook(fit_form):
    file = {"name": "study.xlsx", "mimeType": "application/octet-stream", "buffer": WORKBOOK}
    fit_form.locator("input[type=file]").set_input_files(file)
    expect(fit_form.get_by_text("could hold the trials").first).to_be_visible()
    fit_form.get_by_role("combobox", name="Sheet").select_option("main")
    expect(fit_form.get_by_text("120 of 120 rows from study.xlsx")).to_be_visible()
    expect(fit_form.get_by_text("120 rows and 5 columns, read as the sheet main.")).to_be_visible()


def test_dataset_page_shows_each_sheet(fit_form, server):
    fit_form.goto(f"{server.url}/#/data/{server.client.upload([('study.xlsx', WORKBOOK)]).id}")
    for sheet in ("practice", "main"):
        expect(fit_form.get_by_role("heading", name=f"study.xlsx, sheet {sheet}")).to_be_visible()
