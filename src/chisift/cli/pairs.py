"""``chisift pairs``: find the pairs of columns that matter together."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from chisift.cli import flags as shared
from chisift.cli import messages
from chisift.cli.declaring import command, option, whole
from chisift.cli.flags import Flags
from chisift.cli.outputs import Delivery, deliver, destination
from chisift.display import counted

if TYPE_CHECKING:
    from chisift.cli.inputs import Inputs
    from chisift.selection.pairs.found import PairList

#: How many pairs a picture shows.
_DRAWN = 6


@command()
@shared.reading
@option("-n --top N", "How many pairs to list; by default 20.", type=whole(1), default=20)
@option(
    "--shortlist N",
    "How many of the commonest terms of a text to search; by default 1,000.",
    type=whole(2),
)
@shared.results
@shared.weight
@shared.terms
@shared.levels
@shared.resources
@shared.gathered
def pairs(flags: Flags, top: int, shortlist: int | None) -> None:
    """Find pairs of columns, or of terms, that matter together.

    Each pair is tested for what it says of the label beyond what all the columns say separately.
    Its segment is where a class most exceeds the rate that those separate effects predict.

    \b
    Examples:
      chisift pairs customers.csv --label churn
      chisift pairs customers.csv --label churn --report pairs.html
      chisift pairs reviews.csv --text review --label stars --shortlist 2000
    """
    from chisift import pipeline
    from chisift.cli.inputs import Inputs
    from chisift.options import SHORTLIST
    from chisift.plan import Purpose, kind_for_pairs
    from chisift.selection.pairs.search import check_width
    from chisift.selection.pairs.tables import search_pairs

    if flags.missing not in (None, "level"):
        raise ValueError("In a pair, an empty cell is always a level. Leave out --missing.")
    to, inputs = destination(flags), Inputs(flags, needs_rows="pairs")
    if inputs.kind == "categories":
        check_width(len(inputs.reader.feature_columns))
    shortlist, plan = shortlist or SHORTLIST, inputs.plan(Purpose.ROWS)
    if inputs.kind == "matrix":
        rows = inputs.whole()
        counts = pipeline.count(rows, replace(plan, kind=kind_for_pairs(rows.X, shortlist)))
    else:
        counts = inputs.count(plan)
    found = search_pairs(counts, top, shortlist, flags.n_threads)
    summary = inputs.summary(counts, f"interaction, in {counted(found.n_tests, 'pair')}")
    deliver(_result(found, summary, inputs), to)


def _result(found: PairList, summary: list[str], inputs: Inputs) -> Delivery:
    """Return the pairs, in every form that they can be written in."""
    from chisift.cli.terminal import overall_table
    from chisift.results.pairs import Pairs, printed_pairs

    def report(path: str) -> None:
        from chisift.results.report.pairs import write_pairs

        write_pairs(path, found, messages.heading([inputs.source()], inputs.flags.paths))

    printed = printed_pairs(found)
    return Delivery(
        summary=summary,
        columns=found.columns(),
        table=partial(overall_table, printed=printed),
        figure=partial(Pairs(found).plot, _DRAWN),
        report=report,
        notes=printed.remarks,
    )
