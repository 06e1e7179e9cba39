"""Results as Markdown tables, put in their places in the docs."""

import platform
import re
from importlib.metadata import version
from pathlib import Path

import joblib
import psutil
from llvmlite.binding import get_host_cpu_name

DOCS = Path(__file__).parents[1] / "docs"
_TITLE = "Headline"


def seconds(value):
    if value < 0.0009995:
        return f"{value * 1e6:,.3g} µs"
    return f"{value:,.3g} s" if value >= 0.9995 else f"{value * 1000:,.3g} ms"


def megabytes(value):
    return f"{value / 1e6:,.0f} MB"


def judged(work, ours, peer, result, target, met):
    verdict = "" if target is None else target + ("" if met else " **(missed)**")
    return {"Work": work, "chisift": ours, "Beside": peer, "Result": result, "Target": verdict}


def faster(work, ours, peer, theirs, at_least=None):
    """Return the row for a time that should be some times shorter than a peer's."""
    ratio, target = theirs / ours, at_least and f"{at_least:,}×"
    result = f"{ratio:,.0f}× as fast" if ratio >= 20 else f"{ratio:.1f}× as fast"
    met = ratio >= (at_least or 0)
    return judged(work, seconds(ours), f"{peer}: {seconds(theirs)}", result, target, met)


def within(work, ours, peer, theirs, at_most=None, show=seconds):
    """Return the row for a cost that should stay under some multiple of another."""
    ratio, target = ours / theirs, at_most and f"at most {at_most:.3g}×"
    met = at_most is None or ratio <= at_most
    return judged(work, show(ours), f"{peer}: {show(theirs)}", f"{ratio:.2f}× that", target, met)


def under(work, n_bytes, limit):
    """Return the row for memory that should stay under a limit."""
    return judged(work, megabytes(n_bytes), "", "", f"under {megabytes(limit)}", n_bytes < limit)


def headline(title, row):
    """Mark a row as the one that docs/performance.md gives for a kind of work."""
    return row | {_TITLE: title}


def publish(page, name, rows):
    """Print each row as it comes, then put them all between the page's markers for ``name``."""
    rows = [{name: row[name] for name in row if name != "Target"} for row in _printed(rows)]
    lines = [_line(rows[0]), _line(["---"] * len(rows[0])), *(_line(row.values()) for row in rows)]
    _put(
        page,
        f"(?<=<!-- {name} -->\n)(?s:.*?)(?=<!-- end -->)",
        "\n".join([*lines, ""]),
    )


def publish_headlines(rows):
    """Print each row with its target, and put the headlines in their rows of the page."""
    for row in [row for row in _printed(rows) if _TITLE in row]:
        line = _line([row[_TITLE], row["chisift"], row["Beside"], row["Result"]])
        _put("performance", rf"(?m)^\| {re.escape(row[_TITLE])} \|.*", line)
        _put("performance", "<sub>.*</sub>", _machine())


def _printed(rows):
    for row in rows:
        print(_line(cell for name, cell in row.items() if name != _TITLE), flush=True)
        yield row


def _put(page, place, text):
    path = DOCS / f"{page}.md"
    written, found = re.subn(place, lambda _: text, path.read_text("utf-8"), count=1)
    assert found == 1, f"{path} has no place for {place}"
    path.write_text(written, "utf-8")


def _line(cells):
    return "| " + " | ".join(cells) + " |"


def _machine():
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numba", "scipy", "scikit-learn"))
    return (
        f"<sub>{joblib.cpu_count()} cores ({get_host_cpu_name()}), "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, {platform.system()}, "
        f"Python {platform.python_version()}, {libraries}.</sub>"
    )
