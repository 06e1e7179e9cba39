import base64
import gzip
import html
import json
import os
import re
import shlex
import shutil
import socket
import time
from functools import partial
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
def unpacked(tmp_path):
    """Write a report and return all that can be read out of its file, and its script's data."""

    def unpacked(maker, data=None):
        page = write(maker, data, tmp_path / "report.html").read_text("utf-8")
        markup, packed = re.match(r'(.*)<script id="data"[^>]*>(.*?)</script>', page, re.S).groups()
        held = gzip.decompress(base64.b64decode(packed)).decode()
        return html.unescape(
            re.sub("<style>.*</style>", "", markup, flags=re.S)
        ) + held, json.loads(held)

    return unpacked


def write(maker, data, path):
    """Write a report by a command line and its data, or by a function of the path."""
    if callable(maker):
        maker(path)
    else:
        assert run([*shlex.split(maker), str(data), "--report", str(path)]) == 0
    return path


def installed(program):
    if (path := shutil.which(program)) is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{program} is absent")
    return path


@pytest.fixture
def spreadsheet():
    """Gnumeric's converter, which opens a CSV file as the spreadsheet itself does."""
    return installed("ssconvert")


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    """The stock Firefox, which Playwright cannot drive, through Mozilla's own client."""
    binary, folder = installed("firefox-esr"), tmp_path_factory.mktemp("firefox")
    from marionette_driver.marionette import Marionette

    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    prefs = {"browser.download.folderList": 2, "browser.download.dir": str(folder)}
    driver = Marionette(
        bin=binary, port=port, headless=True, prefs=prefs, gecko_log=str(folder / "log")
    )
    driver.start_session()
    driver.downloads = folder
    yield driver
    driver.quit(in_app=False, clean=True)
    driver.cleanup()


@pytest.fixture(scope="module")
def browser():
    """Not of the whole session, since Playwright keeps an event loop running meanwhile."""
    chromium = installed("chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
        yield browser
        browser.close()


class Visit:
    """A page in the browser. Each action waits until the page shows its new address."""

    def __init__(self, page, path):
        self.page, self.path = page, path

    def __getattr__(self, name):
        return getattr(self.page, name)

    def settled(self):
        self.page.evaluate(
            """async () => {
                for (const end = Date.now() + 20000; Date.now() < end; ) {
                    await new Promise(requestAnimationFrame);
                    if (document.body.dataset.shown === location.hash) return;
                }
                throw new Error(`The page never showed ${location.hash}`);
            }"""
        )
        return self

    def open(self, address=""):
        self.page.goto("about:blank")
        self.page.goto(self.path.as_uri() + address)
        return self.settled()

    def choose(self, selector, text=None):
        self.page.locator(f"{selector} >> visible=true", has_text=text).first.click()
        return self.settled()

    def search(self, query):
        self.page.fill("#search", query)
        return self.settled()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.settled()

    def back(self):
        self.page.go_back()
        return self.settled()

    def texts(self, selector):
        return self.page.locator(f"{selector} >> visible=true").all_inner_texts()

    def column(self, table, title):
        n = self.page.locator(f"{table} thead tr > *").all_text_contents().index(title)
        return self.texts(f"{table} tbody tr > :nth-child({n + 1})")

    def widths(self, selector):
        return self.page.locator(selector).evaluate_all(
            "all => all.map(each => each.getBoundingClientRect().width)"
        )

    def saved(self, table):
        """Return the bytes that a table's "Save as CSV" gives, and keep the file's name."""
        with self.page.expect_download() as download:
            self.choose(f"{table} button", "Save as CSV")
        self.saved_as = download.value.suggested_filename
        return Path(download.value.path()).read_bytes()

    def scrolls_sideways(self, selector="html, main .scroll, dialog[open]"):
        boxes = self.page.locator(selector)
        return boxes.evaluate_all("boxes => boxes.some(box => box.scrollWidth > box.clientWidth)")


@pytest.fixture(params=[1280, 360], ids=["desktop", "phone"])
def width(request):
    return request.param


@pytest.fixture
def report(browser, tmp_path):
    """Open a report, which must ask for nothing else and raise no error or alert."""
    path, page, faults = tmp_path / "report.html", browser.new_page(offline=True), []
    page.set_default_timeout(20_000)
    page.on("request", lambda request: request.url == path.as_uri() or faults.append(request.url))
    for event in ("pageerror", "console", "dialog"):
        page.on(event, lambda what: faults.append(what))

    def report(maker, data=None, width=1280):
        write(maker, data, path)
        page.set_viewport_size({"width": width, "height": 800})
        return Visit(page, path).open()

    yield report
    page.close()
    assert faults == []


class Tab:
    """What the tests do to a page in either browser. Each action waits until the page shows it."""

    def script(self, expression):
        raise NotImplementedError

    def wait(self, condition):
        end = time.monotonic() + 20
        while not condition():
            assert time.monotonic() < end
            time.sleep(0.02)

    def settled(self):
        self.wait(lambda: self.script("document.body.dataset.shown === location.hash"))
        return self

    def each(self, selector, expression):
        """Return an expression of ``e`` for each visible element."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.script(f"{found}.filter((e) => e.checkVisibility()).map((e) => {expression})")

    def texts(self, selector):
        return self.each(selector, "e.innerText")

    def text(self, selector):
        return " ".join(" ".join(self.texts(selector)).split())

    def boxes(self, selector):
        return self.each(selector, "e.getBoundingClientRect().toJSON()")

    def go(self, address):
        self.script(f"location.hash = {json.dumps(address)}")
        return self.settled()

    def saved(self, table):
        """Return the text that a table's "Save as CSV" would write."""
        self.script(
            "void (window.kept = null, HTMLAnchorElement.prototype.click = () => {}, "
            "URL.createObjectURL = (blob) => void blob.text().then((text) => (window.kept = text)))"
        )
        self.choose(f"{table} .toolbar button:last-child")
        self.wait(lambda: self.script("window.kept"))
        return self.script("window.kept")


class FirefoxTab(Tab):
    """A window cannot be as narrow as a phone, so a narrow page is put in a frame."""

    def __init__(self, driver, path, width=1280):
        from marionette_driver.keys import Keys

        self.driver, self._enter = driver, Keys.ENTER
        driver.set_window_rect(width=1280, height=900)
        holder = path.with_suffix(f".{width}.html")
        style = f"width:{width}px;height:740px;border:0"
        holder.write_text(f'<body style="margin:0"><iframe src="{path.name}" style="{style}">')
        driver.navigate("about:blank")
        driver.navigate((path if width == 1280 else holder).as_uri())
        if width != 1280:
            driver.switch_to_frame(driver.find_element("css selector", "iframe"))
        assert self.script("innerWidth") == width
        self.settled()

    def script(self, expression):
        return self.driver.execute_script(f"return {expression}", sandbox=None)

    def choose(self, selector):
        self.driver.find_element("css selector", selector).click()
        return self.settled()

    def type(self, selector, keys):
        self.driver.find_element("css selector", selector).send_keys(keys)
        return self.settled()

    def press(self, keys):
        actions = self.driver.actions.sequence("key", "keyboard")
        actions.send_keys(keys.replace("\n", self._enter)).perform()
        return self.settled()


class ChromiumTab(Tab):
    def __init__(self, page, path, width):
        self.page = page
        page.set_viewport_size({"width": width, "height": 740})
        page.goto("about:blank")
        page.goto(path.as_uri())
        self.settled()

    def script(self, expression):
        return self.page.evaluate(expression)

    def choose(self, selector):
        self.page.locator(selector).first.click()
        return self.settled()

    def press(self, keys):
        self.page.keyboard.type(keys)
        return self.settled()


@pytest.fixture
def in_firefox(firefox):
    return partial(FirefoxTab, firefox)


@pytest.fixture(params=["chromium", "firefox"])
def visit(request, width):
    """Open a page that was written, in each browser at each width."""
    if request.param == "firefox":
        yield partial(request.getfixturevalue("in_firefox"), width=width)
        return
    page, faults = request.getfixturevalue("browser").new_page(offline=True), []
    page.on("pageerror", faults.append)
    yield partial(ChromiumTab, page, width=width)
    page.close()
    assert faults == []
