"""``chisift rank``."""

from dataclasses import replace
from functools import partial

import click

from chisift.checks import one_of
from chisift.cli import flags as shared
from chisift.cli import messages
from chisift.cli.flags import choice, option, whole
from chisift.cli.outputs import Result, deliver, destination
from chisift.display import records

#: Rows of one ranking that are shown by default.
_OVERALL = 20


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
) -> None:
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
    from chisift import pipeline
    from chisift.cli import terminal
    from chisift.cli.inputs import Inputs
    from chisift.files.batches import stream
    from chisift.report.findings import Findings
    from chisift.scoring.lists import Listing, has_top

    to, inputs = destination(flags), Inputs(flags)
    options = replace(inputs.options(), for_lists=True)
    request, by_class = options.request, bool(classes or against or direction)
    overall, has_lists = overall or bool(flags.combine), has_top(request.measure.name)
    if by_class and overall:
        raise ValueError(
            "--class, --against and --direction list by class, while --overall and --combine "
            "make one ranking. Use one kind."
        )
    if by_class and not has_lists:
        raise ValueError(f"{request.method} has no score for one class. Choose another --method.")
    counted = inputs.count(
        options,
    )
    labels = _labels(counted.table.classes.tolist(), [*classes, *filter(None, [against])])
    listed = [labels[name] for name in classes or labels]
    rival = labels.get(against or "")
    listing = Listing(top or Listing.n, listed, rival, direction or Listing.direction)
    if by_class or (has_lists and not (overall or request.categorical)):
        ranking, lists = None, pipeline.top(counted, request, listing)
        title, columns = lists.method + (f", against {against}" if against else ""), lists.columns
        noun = "term" if inputs.kind == "text" else "feature"
        page = partial(terminal.top_tables, top=lists, noun=noun)
    else:
        ranking = pipeline.score(counted, request, max(top or _OVERALL, 200 * bool(to.report)))
        n_rows = top or (None if inputs.kind == "categories" else _OVERALL)
        title, columns = ranking.title, ranking.columns(n_rows)
        page = partial(terminal.overall_table, rows=records(columns), noun=inputs.noun)
    summary = inputs.summary(counted.table, title)
    if to.report:
        from chisift.report.ranking import write_ranking

        texts = stream(inputs.dataset) if inputs.kind == "text" and not inputs.saved else None
        findings = Findings(counted, request, listing)
        write_ranking(to.report, findings, ranking, texts, messages.heading(summary))
    deliver(Result(summary, list(columns), records(columns), page), to)


def _labels(classes: list[object], named: list[str]) -> dict[str, object]:
    """Return the classes by their text, which must hold those named. Numbers go by value."""
    labels = {str(label): label for label in classes}
    for name in named:
        one_of("class", name, labels)
    if all(name.removeprefix("-").replace(".", "", 1).isdecimal() for name in labels):
        return {name: labels[name] for name in sorted(labels, key=float)}
    return labels
