"""``chisift rank``."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import click

from chisift.checks import one_of
from chisift.cli import flags as shared
from chisift.cli import messages
from chisift.cli.flags import choice, option, whole
from chisift.cli.outputs import Result, deliver, destination
from chisift.display import records

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: Rows of one ranking that are shown by default, and that a report orders with care.
_OVERALL, _IN_REPORT = 20, 200


@click.command()
@shared.reading
@shared.weight
@option(
    "-n --top N", "By default 10 a class, 20 overall, or all of a table's columns.", type=whole(1)
)
@option("--overall", "One ranking, not one for each class.")
@option("--class classes LABEL", "List only this class; may be repeated.", multiple=True)
@option("--against LABEL", "Compare with this class, not with all the rest.")
@choice("--direction", ("present", "absent", "both"), "List what marks a class by being so.")
@option("--details", "Add the rates, the log ratio with its interval, and the adjusted p.")
@option("--distinct", "Fold the overlapping n-grams of one phrase into one line.")
@option(
    "--lookup FEATURE", "Show this term, or column, in every class; may be repeated.", multiple=True
)
@shared.scoring
@shared.terms
@shared.levels
@shared.results
@shared.resources
@shared.scheduler
@shared.gathered
def rank(
    flags: shared.Flags,
    top: int | None,
    overall: bool,
    classes: tuple[str, ...],
    against: str | None,
    direction: str | None,
    details: bool,
    distinct: bool,
    lookup: tuple[str, ...],
) -> None:
    """List the terms that mark each class, or rank a table's columns.

    FILES are CSV, TSV, JSON, Parquet, Excel, ARFF, svmlight or fastText, perhaps compressed; a
    file or a folder for each class; - for standard input; or what `chisift count` saved.

    \b
    Examples:
      chisift rank reviews.csv --text review --label stars
      chisift rank posts/ --ngrams 2 --min-df 5 --report posts.html
      chisift rank ours.txt theirs.txt --label-from file --lines --details
      chisift rank patients.parquet --label outcome --given hospital
      chisift rank news.tsv --no-header --label 1 --text 2 --format csv
      chisift rank day1.counts day2.counts --method info_gain --overall
    """
    from chisift import pipeline
    from chisift.cli import terminal
    from chisift.cli.inputs import Inputs
    from chisift.listing.lists import Listing, has_top
    from chisift.report.findings import Findings
    from chisift.results.printing import printed_ranking, ranking_columns

    to, inputs = destination(flags), Inputs(flags)
    options = replace(inputs.options(), for_lists=True)
    request, by_class = options.request, bool(classes or against or direction or distinct or lookup)
    overall, has_lists = overall or bool(flags.combine), has_top(request.measure.name)
    if by_class and overall:
        raise ValueError(
            "--class, --against, --direction, --distinct and --lookup list by class, while "
            "--overall and --combine make one ranking. Use one kind."
        )
    if by_class and not has_lists:
        raise ValueError(f"{request.method} has no score for one class. Choose another --method.")
    counted = inputs.count(options)
    labels = _labels(counted.table.classes.tolist(), [*classes, *filter(None, [against])])
    listed = [labels[name] for name in classes or labels]
    rival = labels.get(against or "")
    listing = Listing(
        top or Listing.n, listed, rival, direction or Listing.direction, details, distinct
    )
    findings = Findings(counted, request, listing)
    if by_class or (has_lists and not (overall or request.categorical)):
        noun, by = "term" if inputs.kind == "text" else "feature", "class"
        if lookup:
            lists = pipeline.lookup(
                counted, request, inputs.features(lookup), replace(listing, details=True)
            )
            by = "class" if request.categorical else "feature"
        else:
            lists = pipeline.top(counted, request, listing)
        title, columns = lists.method + (f", against {against}" if against else ""), lists.columns
        page, ranking = (
            partial(terminal.lists_tables, lists=lists, findings=findings, noun=noun, by=by),
            None,
        )
    else:
        ranking = pipeline.score(
            counted, request, max(top or _OVERALL, _IN_REPORT * bool(to.report))
        )
        n = top or (None if inputs.kind == "categories" else _OVERALL)
        title, columns = ranking.title, ranking_columns(ranking, findings, n)
        printed = printed_ranking(ranking, findings, n)
        page = partial(terminal.overall_table, printed=printed, noun=inputs.noun)

    def figure() -> "Figure":
        from chisift.report.plots import lists_figure, ranking_figure

        return lists_figure(lists) if ranking is None else ranking_figure(ranking, top or _OVERALL)

    def report(path: str) -> None:
        from chisift.report.ranking import write_ranking

        heading = messages.heading([inputs.source()], flags.paths)
        write_ranking(path, findings, ranking, inputs.quotable(), heading)

    summary = inputs.summary(counted.table, title)
    deliver(Result(summary, list(columns), records(columns), page, figure, report), to)


def _labels(classes: list[object], named: list[str]) -> dict[str, object]:
    """Return the classes by their text, which must hold those named. Numbers go by value."""
    labels = {str(label): label for label in classes}
    for name in named:
        one_of("class", name, labels)
    if all(name.removeprefix("-").replace(".", "", 1).isdecimal() for name in labels):
        return {name: labels[name] for name in sorted(labels, key=float)}
    return labels
