import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
lazy from playwright.sync_api import expect, sync_playwright

import learnfit
from tests.presentation.helpers import FORMULA, SCRIPT, TOKEN, find_program
from tests.service.processes import PROJECT_ROOT, Server


@pytest.fixture(scope="session")
def simulated():
    return learnfit.simulate("bandit:rw", task={"name": "bandit", "trials": 60}, participants=12, seed=1)


@pytest.fixture(scope="session")
def fitted(simulated):
    return learnfit.fit(simulated["trials"], ["bandit:qqw", "bandit:rw"], latents=True, starts=8, seed=1)


@pytest.fixture(scope="session")
def hostile(simulated):
    """Trials in which a participant, a condition and a column are named like code, and losses are −1."""
    trials = simulated["trials"].query("participant in ['1', '2', '3']")
    return trials.assign(
        participant=trials["participant"].map({"1": SCRIPT, "2": FORMULA, "3": "-3"}),
        condition=(trials["trial"] % 2).map({0: SCRIPT, 1: FORMULA}),
        reward=2 * trials["reward"] - 1,
    ).rename(columns={"reward": SCRIPT})


@pytest.fixture(scope="session")
def lab_site():
    """The example page, on an origin of its own."""
    handler = partial(SimpleHTTPRequestHandler, directory=PROJECT_ROOT / "examples/dashboard")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever).start()
        yield f"http://127.0.0.1:{site.server_port}"
        site.shutdown()


@pytest.fixture(scope="session")
def server(tmp_path_factory, lab_site):
    with Server(tmp_path_factory.mktemp("server"), token=TOKEN, cors_origins=lab_site) as running:
        yield running


# Playwright keeps an event loop running in this thread, which must not outlast the module that needs it.
@pytest.fixture(scope="module")
def browser():
    executable = find_program("chromium", "chromium-browser", "google-chrome")
    expect.set_options(timeout=120_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture
def page(browser, server, lab_site):
    """A tab that fails its test on any console error, dialog, or request to another origin."""
    with browser.new_context(viewport={"width": 1400, "height": 900}) as context:
        page, allowed_origins = context.new_page(), (f"{server.url}/", f"{lab_site}/")
        page.set_default_timeout(120_000)
        page.faults = faults = []

        def is_external_url(url):
            return not url.removeprefix("blob:").startswith(allowed_origins)

        context.route(is_external_url, lambda route: (faults.append(route.request.url), route.abort()))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on(
            "dialog",
            lambda box: (
                box.accept() if box.type == "confirm" else (faults.append(box.message), box.dismiss())
            ),
        )
        yield page
        assert faults == []
