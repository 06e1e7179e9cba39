"""A report works for every reader: with assistive technology, and in Firefox."""

import pandas as pd
import pytest

import chisift
from chisift.cli import run

pytestmark = pytest.mark.slow

VIEWS = {
    "rank --overall --passages": [
        *("", "#view=ranking", "#view=lists", "#q=s"),
        "#view=class&class=sports&term=basketball",
    ],
    "rank --label readmitted --combine forward -n 2": ["#column=ward"],
    "rank --label readmitted --given age": ["#class=yes&term=lives_alone = yes"],
    "pairs --label readmitted": ["#pair=1"],
    "compare --methods chi2,g2 -k 5,20": ["#q=g2"],
}


@pytest.mark.parametrize("command", VIEWS)
def test_axe_finds_no_fault(report, headlines, command):
    from axe_playwright_python.sync_playwright import Axe

    page = report(
        command, headlines.with_name("patients.csv") if "--label" in command else headlines
    )
    for address in VIEWS[command]:
        for scheme, width in [("light", 1280), ("dark", 360)]:
            page.emulate_media(color_scheme=scheme)
            page.set_viewport_size({"width": width, "height": 800})
            found = Axe().run(page.open(address).page)
            assert found.violations_count == 0, f"{address}: {found.generate_report()}"


def test_texts_in_firefox(firefox, in_firefox, news, tmp_path):
    from marionette_driver.keys import Keys

    top = chisift.count_text(*news).top()
    top.report(tmp_path / "news.html", *news)
    tab = in_firefox(tmp_path / "news.html")
    tab.type("#search", "baskteball")
    tab.choose("#found tbody a")
    assert tab.texts("#chosen") == ["basketball in sports"]
    assert tab.texts("#counts b") == ["8", "1", "8", "31"]
    assert len(tab.texts("#inside mark")) == 3
    tab.choose("#chosen a")
    tab.type("canvas", Keys.ARROW_DOWN + Keys.ENTER)
    assert tab.texts("#chosen")[0].endswith(" in sports")
    tab.choose("#close")
    assert tab.script("document.activeElement.tagName") == "CANVAS"
    assert tab.script("document.documentElement.scrollWidth <= innerWidth")
    tab.choose("#class .toolbar button:last-child")
    file = firefox.downloads / "news-class-sports.csv"
    tab.wait(lambda: file.exists() and file.stat().st_size)
    assert pd.read_csv(file).feature[:10].tolist() == list(top["feature"][-10:])


def test_a_table_in_firefox(in_firefox, headlines, tmp_path):
    patients, path = headlines.with_name("patients.csv"), tmp_path / "a.html"
    assert run(["rank", str(patients), "--label", "readmitted", "--report", str(path)]) == 0
    tab = in_firefox(path)
    tab.choose("#overall a[href$=lives_alone]")
    tab.choose("#levels button[name=rows]")
    sizes = pd.read_csv(patients).lives_alone.value_counts()
    assert tab.texts("#levels td.name") == sizes.index.tolist()
    assert tab.texts("#levels td:nth-child(2)") == list(map(str, sizes))
    tab.choose("#levels tbody a")
    assert tab.texts(".figures dt")[0] == "Rows"
