"""The dashboard and the example page, in Chromium against a live server that has a token."""

import csv

import pytest
from playwright.sync_api import expect

import learnfit
from tests.presentation.helpers import FORMULA, SCRIPT, TOKEN
from tests.service.stub_planner import Gate, ScriptedJob, make_stage


def sign_in(page, token=TOKEN):
    page.get_by_label("Token").fill(token)
    click_control(page, "Sign in")


def click_control(page, name):
    page.locator("a, button, summary").get_by_text(name, exact=True).first.click()


def upload_frame(page, frame, name="study.csv"):
    file = {"name": name, "mimeType": "text/csv", "buffer": frame.to_csv(index=False).encode()}
    page.locator("input[type=file]").set_input_files(file)


def submit_form(page, server, chart_title):
    """Submit the form, wait for the chart `chart_title`, and return the spec that the server received."""
    expect(page.get_by_role("status")).to_contain_text("Ready")
    click_control(page, "Run")
    wait_for_chart(page, page.get_by_alt_text(chart_title, exact=True))
    return server.http.get(f"/v1/jobs/{get_job_id(page)}/spec").json()


def wait_for_chart(page, image):
    image.or_(page.locator(".mistake")).first.wait_for()
    assert page.locator(".mistake").all_inner_texts() == []
    assert image.evaluate("async (image) => (await image.decode(), image.naturalWidth)") > 200


def get_job_id(page):
    return page.url.rsplit("/", 1)[1]


def download_file(page, name):
    """Click the control `name`, and return the content of the file that it downloads."""
    with page.expect_download() as download:
        click_control(page, name)
    return download.value.path().read_bytes()


@pytest.fixture
def dashboard(page, server):
    page.goto(server.url)
    sign_in(page)
    return page


def test_uploaded_file_is_fitted_and_the_fit_starts_a_recovery_study(dashboard, server, simulated):
    page = dashboard
    click_control(page, "Fit")
    upload_frame(page, simulated["trials"].rename(columns={"participant": "subjID"}))
    expect(
        page.get_by_text("720 of 720 rows from study.csv were used, from 12 participants.")
    ).to_be_visible()
    expect(page.get_by_role("row", name="participant subjID")).to_be_visible()
    page.get_by_role("button", name="Remove").last.click()
    assert submit_form(page, server, "Comparison")["models"] == ["bandit:rw", "bandit:qqw"]
    fit_id = get_job_id(page)
    expect(page.locator(".verdict")).to_have_text(server.client.result(fit_id).summary["verdict"])
    assert download_file(page, "PNG").startswith(b"\x89PNG")
    click_control(page, "Data and methods")
    expect(page.get_by_text("We fitted 2 models to 720 trials of 12 participants.")).to_be_visible()

    click_control(page, "Run its recovery study")
    assert submit_form(page, server, "Confusion")["from_fit"] == {"job": fit_id}
    wait_for_chart(page, page.get_by_alt_text("Recovery", exact=True))


def test_simulation_form_builds_its_spec_and_its_trials_can_be_fitted(dashboard, server):
    page = dashboard
    click_control(page, "Simulate")
    page.get_by_label("Reward probabilities").fill(".2, .8")
    page.get_by_label("Trials", exact=True).fill("40")
    page.get_by_label("Participants").fill("5")
    page.get_by_label("alpha").fill("0.3")
    page.get_by_label("beta").fill("uniform(1, 10)")
    click_control(page, "Further options")
    page.get_by_label("Further options").fill("seed: 3\ntask: {blocks: 2}")
    spec = submit_form(page, server, "Learning curve")
    assert spec == {
        "kind": "simulate",
        "model": "bandit:rw",
        "task": {"name": "bandit", "trials": 40, "reward_probabilities": [0.2, 0.8], "blocks": 2},
        "participants": 5,
        "parameters": {"alpha": 0.3, "beta": "uniform(1, 10)"},
        "seed": 3,
    }
    click_control(page, "Edit a copy")
    assert submit_form(page, server, "Learning curve") == spec
    click_control(page, "Fit these trials")
    expect(page.get_by_text("200 of 200 rows were used")).to_be_visible()


def test_rule_is_discovered_from_an_uploaded_file_and_then_fitted(dashboard, server):
    page = dashboard
    task = {"name": "rating", "trials": 40}
    click_control(page, "Data")
    upload_frame(
        page, learnfit.simulate("rating", task=task, participants=8, parameters={"sigma": 0.05})["trials"]
    )
    click_control(page, "Discover a rule")
    page.get_by_label("Terms", exact=True).fill("Q, r, Q**2")
    spec = submit_form(page, server, "Rule")
    assert (spec["model"], spec["terms"]) == ("rating", ["Q", "r", "Q**2"])
    wait_for_chart(page, page.get_by_alt_text("Held out"))
    discovery_id = get_job_id(page)

    click_control(page, "Fit with this rule")
    discovered_model = {"model": "rating", "name": "rating:discovered", "rule": {"job": discovery_id}}
    assert submit_form(page, server, "Comparison")["models"] == [discovered_model, "rating:rw"]


def test_copied_spec_keeps_fields_that_have_no_control(dashboard, server, simulated):
    page = dashboard
    dataset = server.client.upload([("a.csv", simulated["trials"].to_csv(index=False).encode())])
    definition = {
        "name": "no",
        "task": "bandit",
        "trial": "p = 0.5\nif 0 > 2:\n    p = 0.4\nobserve(choice, [p, 1 - p])\n",
    }
    spec = {
        "kind": "fit",
        "data": {
            "dataset": dataset.id,
            "where": "trial > 3",
            "missing": {"choice": [0]},
            "columns": {"pair": None},
        },
        "models": [
            "bandit:rw",
            {"model": "bandit", "name": "a: #b", "parameters": {"beta": {"fixed": 1e-7}}},
        ],
        "method": "map",
        "evidence": False,
        "check": False,
    }
    spec["models"].append({"definition": definition})
    page.goto(f"{server.url}/#/new/fit?from={server.client.submit(spec).id}")
    assert submit_form(page, server, "Comparison") == spec


def test_definition_error_is_marked_at_its_line(dashboard):
    page = dashboard
    click_control(page, "Simulate")
    click_control(page, "Edit equations")
    editor = page.get_by_label("Definition", exact=True)
    valid_text = editor.input_value()
    for original, replacement, message in [
        ("reward - value", "rewrd - value", "Did you mean 'reward'?"),
        ("start: 0.5", "strat: 0.5", "Did you mean 'start'?"),
        ("[0, 50]", "[50, 0]", "low below high"),
        ("task: bandit", "task: a: b", "This YAML cannot be read"),
    ]:
        editor.fill(valid_text.replace(original, replacement))
        expect(page.locator(".model .mistake")).to_contain_text(message)
        line_number = valid_text[: valid_text.index(original)].count("\n") + 1
        expect(page.locator(".gutter .wrong")).to_have_text(str(line_number))
    editor.fill(valid_text)
    expect(page.get_by_role("status")).to_contain_text("Ready")


def test_scripts_and_formulas_in_names_are_escaped_on_the_page_and_in_downloads(dashboard, server, hostile):
    page = dashboard
    click_control(page, "Fit")
    upload_frame(page, hostile.assign(**{FORMULA: -1.5}), name="<img src=x onerror=alert(1)>.csv")
    expect(page.get_by_role("cell", name=SCRIPT).first).to_be_visible()
    expect(page.locator("details[open]")).to_contain_text("Match columns")
    page.get_by_label("Column for reward").select_option(SCRIPT)
    click_control(page, "Edit equations")
    editor = page.get_by_label("Definition", exact=True)
    editor.fill(editor.input_value().replace("my_bandit", SCRIPT))
    submit_form(page, server, "Best models")
    expect(page.locator("header")).to_contain_text(SCRIPT)
    click_control(page, "Tables")
    page.get_by_label("Table", exact=True).select_option("fits")
    expect(page.get_by_role("cell", name=FORMULA).first).to_be_visible()
    rows = list(csv.DictReader(download_file(page, "Download CSV").decode().splitlines()))
    assert {row["participant"] for row in rows} == {SCRIPT, f"'{FORMULA}", "-3"}
    assert all(float(row["log_evidence"]) < 0 for row in rows)
    report = download_file(page, "Download report").decode()
    expect(page.locator("main script, main img[src=x]")).to_have_count(0)
    page.goto("about:blank")
    page.set_content(report)
    expect(page.get_by_role("cell", name=SCRIPT).first).to_be_visible()
    expect(page.locator("script")).to_have_count(0)


def test_job_page_shows_progress_and_cancels_and_deletes_the_job(dashboard, server):
    page = dashboard
    script = ScriptedJob(server.client, make_stage(4, action="gate", action_batch_index=2))
    job = server.client.submit(script.spec)
    try:
        page.locator(f"a[href$='{job.id}']").click()
        expect(page.get_by_text("50%")).to_be_visible()
        expect(page.get_by_text("1 of 1 slot busy")).to_be_visible()
        click_control(page, "Cancel")
        expect(page.get_by_text("This job was cancelled.")).to_be_visible()
    finally:
        Gate(server.directory, script.seed).open()
    click_control(page, "Delete")
    page.wait_for_url("**/#/jobs")
    assert server.http.get(f"/v1/jobs/{job.id}").status_code == 404


def test_wrong_token_and_empty_file_show_error_messages(page, server):
    policy = page.goto(server.url).headers["content-security-policy"]
    assert policy.startswith("default-src 'none'") and "unsafe" not in policy
    sign_in(page, "wrong")
    expect(page.get_by_text("That is not this server's token.")).to_be_visible()
    sign_in(page)
    click_control(page, "Data")
    page.locator("input[type=file]").set_input_files({"name": "a.csv", "mimeType": "text/csv", "buffer": b""})
    expect(page.locator(".mistake")).to_contain_text("empty")
    # The browser itself logs each 401 and 422 response as a console error.
    page.faults[:] = [fault for fault in page.faults if not ("401" in fault or "422" in fault)]


def test_a_page_on_another_origin_follows_a_job_and_embeds_its_chart(page, server, lab_site):
    page.goto(lab_site)
    page.get_by_label("Server", exact=True).fill(server.url)
    page.get_by_label("Token").fill(TOKEN)
    click_control(page, "Follow")
    expect(page.get_by_role("status")).to_contain_text("succeeded")
    expect(page.locator("img")).to_be_visible()
    wait_for_chart(page, page.locator("img"))
    expect(page.locator("#verdict")).to_contain_text("bandit:rw")
