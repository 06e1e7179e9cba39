"""What the page of a ranking shows."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

from chisift import display, pipeline
from chisift.arrays import Plain
from chisift.counting.table import Table
from chisift.files.archive import FilePath
from chisift.inputs.rows import Rows
from chisift.report.findings import Findings
from chisift.report.page import Heading, write_page
from chisift.report.passages import Passages, find_passages
from chisift.scoring.lists import Lists, has_top
from chisift.scoring.ranking import LEAST_EXPECTED, Ranking
from chisift.scoring.registry import MEASURES, Counted
from chisift.text.options import TermOptions

#: The most rows on a page, which keeps it small however many classes there are.
_MOST_ROWS = 3000
#: The rows of the tables: for each class, and overall.
EACH, OVERALL = 30, 200
#: A class with fewer rows is tiny, and a feature in fewer is rare.
_TINY, _RARE = 20, 5


@dataclass(frozen=True)
class Listed:
    """The rows of a table, and how many of them a chart shows."""

    rows: list[Plain]
    n_bars: int


def write_ranking(
    path: FilePath,
    findings: Findings,
    ranking: Ranking | None,
    texts: Iterable[Rows] | None,
    heading: Heading | None = None,
) -> None:
    """Write the page of one ranking, or of the lists alone. ``texts`` are read for passages."""
    table, request, n = findings.counted.table, findings.request, findings.listing.n
    top, passages = None, {}
    if request.measure.needs_labels:
        request = replace(
            request, method=request.method if has_top(request.measure.name) else None, combine=None
        )
        top = pipeline.top(findings.counted, request, replace(findings.listing, n=max(n, EACH)))
    overall = [] if ranking is None else display.records(ranking.columns(max(n, OVERALL)))
    rows = listed_rows(top)
    if rows and table.kind == "text" and texts is not None:
        stored = {name: table.settings[name] for name in TermOptions().settings}
        terms = TermOptions.of_plain(stored | {"tokenizer": findings.counted.tokenizer})
        wanted = [(row["class"], row["feature"]) for row in rows if row["in_class"]]
        passages = find_passages(texts, wanted, terms, request.n_threads)
    content = ranking_content(table, top, Listed(rows, n), Listed(overall, max(n, 20)), passages)
    write_page(path, "ranking.html", heading or Heading([]), content)


def listed_rows(top: Lists | None) -> list[Plain]:
    """Return the rows that fit on a page: the same number of each class's best."""
    if top is None:
        return []
    each = max(1, _MOST_ROWS // max(len(top.margins), 1))
    return [row for row in display.records(top.columns) if row["rank"] <= each]


def ranking_content(
    table: Table, top: Lists | None, by_class: Listed, overall: Listed, passages: Passages
) -> Plain:
    """Return the template's variables."""
    margins, charts = top.margins if top is not None else {}, defaultdict(list)
    rows = [row | {"index": index} for index, row in enumerate(by_class.rows)]
    for row in rows:
        charts[row["class"]].append(row)
    counts_tokens = top is not None and MEASURES[top.method].counts is Counted.TOKENS
    noun = "term" if table.kind == "text" else "feature"
    whole = "column" if table.kind == "categories" else noun
    return {
        "noun": noun,
        "nouns": f"{whole}s",
        "unit": "tokens" if counts_tokens else "rows",
        "method": top.method if top is not None else None,
        "overall": overall.rows and _overall(overall, rows, whole),
        "charts": [
            {"label": label, "size": size, "rows": charts[label][: by_class.n_bars]}
            for label, (size, _) in margins.items()
        ],
        "cautions": _cautions(table, rows, margins, noun),
        "rows": [_details(row, margins[row["class"]], passages) for row in rows],
    }


def _overall(overall: Listed, by_class: list[Plain], noun: str) -> Plain:
    """Return the one ranking. A feature leads to the class that it marks best, if it is listed."""
    rising = sorted(by_class, key=lambda row: row["score"])
    links = {row["feature"]: {"index": row["index"]} for row in rising}
    rows = [row | links.get(row["feature"], {}) for row in overall.rows[:_MOST_ROWS]]
    headings = [noun, "rank", "score", *["p", "df"] * ("df" in rows[0])]

    def line(row: Plain) -> Plain:
        name, rank, score = display.printable(row["feature"]), row["rank"], row["score"]
        keys, cells = [name, rank, score], [name, str(rank), display.number(score)]
        if "df" in row:
            keys += [row["log10_p"], row["df"]]
            cells += [display.pvalue(row["log10_p"]), str(row["df"])]
        return {"keys": keys, "cells": cells, "index": row.get("index")}

    return {"bars": rows[: overall.n_bars], "headings": headings, "rows": list(map(line, rows))}


def _tables(row: Plain, margins: tuple[float, float]) -> tuple[list[float], list[float]]:
    """Return A, B, C and D as observed, and as expected if the class made no difference."""
    (a, b), (size, rest) = (row["in_class"], row["outside"]), margins
    share = (a + b) / (size + rest)
    expected = [size * share, rest * share, size * (1 - share), rest * (1 - share)]
    return [a, b, max(size - a, 0), max(rest - b, 0)], expected


def _details(row: Plain, margins: tuple[float, float], passages: Passages) -> Plain:
    """Return a row for the page's script: values to sort by, and the same as they are shown."""
    observed, expected = _tables(row, margins)
    names = [display.printable(row[name]) for name in ("class", "feature")]
    score, p, *counts = (row[name] for name in ("score", "log10_p", "in_class", "outside"))
    return {
        "keys": [*names, score, 0 if math.isnan(p) else p, *counts],
        "cells": [*names, display.number(score), display.pvalue(p), *map(display.number, counts)],
        "index": row["index"],
        "observed": list(map(display.number, observed)),
        "expected": list(map(display.number, expected)),
        "rough": min(expected) < LEAST_EXPECTED and not math.isnan(p),
        "passages": passages.get((row["class"], row["feature"]), []),
    }


def _cautions(
    table: Table, rows: list[Plain], margins: dict[object, tuple[float, float]], noun: str
) -> list[str]:
    cautions = []
    sizes = zip(table.classes.tolist(), table.class_sizes, strict=True)
    if tiny := [label for label, size in sizes if size < _TINY and label in margins]:
        cautions.append(
            f"Tiny classes, with fewer than {_TINY} rows: {_some(tiny)}. "
            "What seems to mark them may be chance."
        )
    if rare := [row["feature"] for row in rows if row["in_class"] + row["outside"] < _RARE]:
        cautions.append(
            f"Rare {noun}s, seen fewer than {_RARE} times: {_some(rare)}. Chi-squared flatters "
            f"rare {noun}s."
            + (f" --min-df {_RARE} leaves them out." if table.levels is None else "")
        )
    return cautions


def _some(values: list[object]) -> str:
    distinct = [display.shortened(str(value), 40) for value in dict.fromkeys(values)]
    more = f" and {len(distinct) - 5:,} more" if len(distinct) > 5 else ""
    return ", ".join(distinct[:5]) + more
