"""``chisift rank``."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from chisift.cli import flags as shared
from chisift.cli.flags import POSITIVE, Flags, choice, option

if TYPE_CHECKING:
    from chisift.counts.top import TopFeatures
    from chisift.measures.request import Request
    from chisift.tables.table import Table

#: Rows shown by default: for each class, and overall.
_EACH, _OVERALL = 10, 20


@click.command()
@shared.reading
@shared.weight
@option("-n --top N", "How many to list: by default 10 a class, or 20 overall.", type=POSITIVE)
@option("--overall", "One ranking, not one for each class.")
@click.option("--class", "classes", metavar="LABEL", multiple=True, help="List only this class.")
@option("--against LABEL", "Compare with this class, not with all the rest.")
@choice("--direction", ("present", "absent", "both"), "List what marks a class by being so.")
@shared.scoring
@shared.terms
@shared.levels
@shared.results
@shared.resources
@shared.scheduler
def rank(**flags: Any) -> None:
    """List the terms that mark each class, or rank a table's columns.

    FILES are CSV, TSV, JSON Lines, Parquet, Excel, ARFF or svmlight, perhaps compressed; a folder
    with a folder for each class; - for standard input; or what `chisift count` saved.

    \b
    Examples:
      chisift rank reviews.csv --text review --label stars
      chisift rank posts/ --ngrams 2 --min-df 5 --report posts.html
      chisift rank patients.parquet --label outcome
      chisift rank news.tsv --no-header --label 1 --text 2 --format csv
      chisift rank day1.counts day2.counts --method info_gain --overall
    """
    from chisift.cli.inputs import Inputs
    from chisift.cli.results import check_outputs, deliver
    from chisift.cli.terminal import overall_table, top_tables
    from chisift.counts.scoring import score_table, warn_of_one_class

    check_outputs(flags, flags["output"], flags["report"])
    inputs = Inputs(flags)
    request = inputs.request(k=flags["top"] or _OVERALL)
    is_overall = _is_overall(flags, request)
    counted = inputs.count(request)
    table, n, scores = counted.table, flags["top"], None
    warn_of_one_class(table, request)
    if is_overall:
        scores = score_table(table, request, counted.rows)
        rows = scores.to_dicts(n or (table.n_features if inputs.kind == "categories" else _OVERALL))
        summary = inputs.summary(table, scores._title())
        page = overall_table(rows)
    else:
        top = _top(table, n or _EACH, request, flags)
        rows = top.to_dicts()
        rival = "" if flags["against"] is None else f", against {flags['against']}"
        summary = inputs.summary(table, request.method + rival)
        page = top_tables(top, table)
    if flags["report"]:
        from chisift.cli.reporting import write_rank_report

        longer = (
            _top(table, max(n or _EACH, 30), request, flags)
            if request.measure.needs_labels
            else None
        )
        write_rank_report(
            flags, inputs, table, summary, longer, n or _EACH, rows if is_overall else []
        )
    deliver(flags, summary, page, rows, list((top if scores is None else scores)._columns(0)))


def _is_overall(flags: Flags, request: Request) -> bool:
    from chisift.counts.top import has_top

    by_class = flags["classes"] or flags["against"] is not None or flags["direction"]
    if by_class and (flags["overall"] or flags["combine"]):
        raise ValueError(
            "--class, --against and --direction list by class, while --overall and --combine "
            "make one ranking. Use one kind."
        )
    if by_class:
        if not has_top(request.method):
            raise ValueError(
                f"{request.method} has no score for one class. Choose another --method."
            )
        return False
    return bool(
        flags["overall"] or flags["combine"] or request.categorical or not has_top(request.method)
    )


def _top(table: Table, n: int, request: Request, flags: Flags) -> TopFeatures:
    """List by class; a method that cannot gives way to chi-squared."""
    from dataclasses import replace

    from chisift.counts.top import has_top, top_features
    from chisift.options import one_of

    labels = {str(label): label for label in table.classes.tolist()}
    for name in (*flags["classes"], *filter(None, [flags["against"]])):
        one_of("class", name, labels)
    numbers = all(name.removeprefix("-").replace(".", "", 1).isdecimal() for name in labels)
    names = flags["classes"] or (sorted(labels, key=float) if numbers else labels)
    if not has_top(request.method):
        request = replace(request, method="chi2_categorical")
    against, direction = labels.get(flags["against"]), flags["direction"] or "present"
    return top_features(table, n, request, [labels[name] for name in names], against, direction)
