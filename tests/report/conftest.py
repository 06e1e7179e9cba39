import os
import shlex
import shutil
from pathlib import Path

import pytest

from chisift.cli import run

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]


@pytest.fixture
def headlines():
    return Path(__file__).parents[2] / "examples" / "headlines.csv"


@pytest.fixture(scope="module")
def browser():
    """Not of the whole session, since Playwright keeps an event loop running meanwhile."""
    if (chromium := shutil.which("chromium")) is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Chromium is absent")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
        yield browser
        browser.close()


@pytest.fixture
def report(browser, tmp_path):
    """Open a command's report, which must ask for nothing else and raise no error or alert."""
    path, page, faults = tmp_path / "report.html", browser.new_page(offline=True), []
    page.on("request", lambda request: request.url == path.as_uri() or faults.append(request.url))
    for event in ("pageerror", "console", "dialog"):
        page.on(event, lambda what: faults.append(what))

    def report(line, data, width=1200):
        assert run([*shlex.split(line), str(data), "--report", str(path)]) == 0
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(path.as_uri())
        return page

    yield report
    page.close()
    assert faults == []
