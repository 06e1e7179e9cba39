"""The commands in ``console`` blocks work, in order, and print what is shown below them."""

import re
import runpy
from pathlib import Path

import click
import pytest

from chisift import cli

ROOT = Path(__file__).parents[2]


def commands(page):
    for block in re.findall(r"```console\n(.*?)```", page, re.DOTALL):
        for entry in re.split(r"^\$ ", block.replace("\\\n", " "), flags=re.MULTILINE)[1:]:
            line, _, shown = entry.partition("\n")
            if line.startswith("chisift") and "--scheduler" not in line:
                yield re.sub(r" +# .*", "", line.removeprefix("chisift")), shown.strip()


PAGES = [ROOT / "README.md", ROOT / "examples" / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize(
    "page",
    [str(each.relative_to(ROOT)) for each in PAGES if "$ chisift" in each.read_text("utf-8")],
)
def test_a_page(chisift, page):
    found = list(commands((ROOT / page).read_text("utf-8")))
    assert found
    for line, shown in found:
        printed = chisift(line).out.strip()
        assert not shown or printed == shown, line


def test_the_examples_are_what_their_script_writes(tmp_path):
    (made := tmp_path / "made").mkdir()
    runpy.run_path(ROOT / "examples" / "generate.py")["write"](made)
    for path in made.iterdir():
        assert path.read_text("utf-8") == (ROOT / "examples" / path.name).read_text("utf-8")


def test_the_manual_names_every_flag():
    pages = "".join((ROOT / "docs" / n).read_text("utf-8") for n in ("command-line.md", "files.md"))
    options = (p for name in cli.COMMANDS for p in cli._command(name).params)
    flags = {max(each.opts, key=len) for each in options if isinstance(each, click.Option)}
    assert {flag for flag in flags if not re.search(rf"{flag}(?![\w-])", pages)} == set()
