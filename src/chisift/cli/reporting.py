"""``--report``: gathering what the page shows."""

from __future__ import annotations

import shlex
from typing import TYPE_CHECKING

from chisift.cli import messages
from chisift.cli.plans import text_plan
from chisift.cli.ranking import EACH, EACH_IN_REPORT, OVERALL, OVERALL_IN_REPORT, Ranking
from chisift.report.page import Heading, write_page

if TYPE_CHECKING:
    from chisift.results.comparison import Comparison


def write_rank_report(path: str, summary: list[str], ranking: Ranking) -> None:
    """Write the page of a ranking. Texts are read once more, until each term has its passages."""
    from chisift.report.passages import find_passages
    from chisift.report.ranking import Listed, listed_rows, ranking_content

    inputs, n = ranking.inputs, ranking.inputs.flags["top"]
    top, overall, passages = None, [], {}
    if ranking.request.measure.needs_labels:
        top = ranking.top(max(n or 0, EACH_IN_REPORT))
    if ranking.scores is not None:
        overall = ranking.scores.to_dicts(max(n or 0, OVERALL_IN_REPORT))
    rows = listed_rows(top)
    if rows and inputs.kind == "text" and not inputs.saved:
        batches = ((batch.data, batch.labels) for batch in inputs.dataset.batches())
        wanted = [(row["class"], row["feature"]) for row in rows if row["in_class"]]
        passages = find_passages(batches, wanted, text_plan(inputs.flags))
    lists = Listed(rows, n or EACH), Listed(overall, n or OVERALL)
    content = ranking_content(ranking.table, top, *lists, passages)
    write_page(path, "ranking.html", _heading(summary), content)


def write_comparison_report(path: str, summary: list[str], result: Comparison) -> None:
    """Write the page of a comparison."""
    from chisift.report.comparison import comparison_content

    write_page(path, "comparison.html", _heading(summary), comparison_content(result))


def _heading(summary: list[str]) -> Heading:
    said = messages.transcript()
    return Heading(summary, said.notes, said.warnings, shlex.join(["chisift", *said.arguments]))
