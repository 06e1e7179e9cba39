"""``--report``: gathering what the page shows."""

from __future__ import annotations

import shlex
from typing import TYPE_CHECKING, Any

import click

from chisift.cli import messages
from chisift.cli.flags import Flags
from chisift.report.page import Heading, write_page

if TYPE_CHECKING:
    from chisift.cli.inputs import Inputs
    from chisift.counts.top import TopFeatures
    from chisift.evaluation.comparison import Comparison
    from chisift.tables.table import Table


def write_rank_report(
    flags: Flags,
    inputs: Inputs,
    table: Table,
    summary: list[str],
    top: TopFeatures | None,
    n_bars: int,
    overall: list[dict[str, Any]],
) -> None:
    """Write the page of a ranking. Texts are read once more, until each term has its passages."""
    from chisift.report.passages import find_passages
    from chisift.report.ranking import listed_rows, ranking_content

    rows = listed_rows(top)
    passages = {}
    if inputs.has_texts:
        batches = ((batch.data, batch.labels) for batch in inputs.dataset.batches())
        wanted = [(row["class"], row["feature"]) for row in rows if row["in_class"]]
        passages = find_passages(batches, wanted, inputs.text_plan())
    content = ranking_content(table, top, rows, n_bars, overall, passages)
    write_page(flags["report"], "ranking.html", _heading(summary), content)


def write_comparison_report(flags: Flags, summary: list[str], result: Comparison) -> None:
    """Write the page of a comparison."""
    from chisift.report.comparison import comparison_content

    write_page(flags["report"], "comparison.html", _heading(summary), comparison_content(result))


def _heading(summary: list[str]) -> Heading:
    command = shlex.join(["chisift", *click.get_current_context().meta["arguments"]])
    return Heading(summary, list(messages.warned), command)
