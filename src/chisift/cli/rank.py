"""``chisift rank``: count the files, score the features, and show the best."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from chisift.cli import flags as shared
from chisift.cli import messages
from chisift.cli.declaring import choice, command, option, whole
from chisift.cli.flags import Flags
from chisift.cli.outputs import Delivery, deliver, destination
from chisift.errors import one_of
from chisift.options import PLOTS

if TYPE_CHECKING:
    from chisift.cli.inputs import Inputs
    from chisift.counting.counts import ClassCounts
    from chisift.pipeline.analysis import Analysis
    from chisift.plan import Plan
    from chisift.stats.lists import Lists
    from chisift.stats.method import Method
    from chisift.stats.ranking import Ranking

#: How many features ``cover`` and ``forward`` choose for a report, which lists more.
_IN_REPORT = 200


@command()
@shared.reading
@option(
    "-n --top N",
    "How many to list: by default 10 a class, 20 overall, or all of a table's columns.",
    type=whole(1),
)
@option("--overall", "One ranking, and not a list for each class.")
@option("--class classes LABEL", "List only this class; may be repeated.", multiple=True)
@option("--against LABEL", "Compare with this class, and not with all the others.")
@choice(
    "--direction",
    ("present", "absent", "both"),
    "List features that are commoner in the class (the default), rarer in it, or either.",
)
@option(
    "--details", "Add effect sizes, and p-values adjusted for each list's false discoveries (q)."
)
@option("--distinct", "Show the overlapping n-grams of one phrase as one line.")
@option(
    "--lookup FEATURE",
    "Show this term, or each level of this column, in every class; may be repeated.",
    multiple=True,
)
@choice("--plot", PLOTS, "What a picture in --output shows; by default what suits the result.")
@shared.results
@shared.passages
@shared.scoring
@shared.weight
@shared.terms
@shared.families
@shared.levels
@shared.merge
@shared.resources
@shared.scheduler
@shared.gathered
def rank(
    flags: Flags,
    top: int | None,
    overall: bool,
    classes: tuple[str, ...],
    against: str | None,
    direction: str | None,
    details: bool,
    distinct: bool,
    lookup: tuple[str, ...],
    plot: str | None,
) -> None:
    """List the terms that mark each class, or rank a table's columns.

    FILES are CSV, TSV, JSON, Parquet, Excel, ARFF, svmlight or fastText, perhaps compressed; a
    file or a folder for each class; - for standard input; or what `chisift count` saved.

    \b
    Examples:
      chisift rank reviews.csv --text review --label stars
      chisift rank customers.csv --label churn --details
      chisift rank customers.csv --label churn --lookup tenure --bins tenure=12,24,48
      chisift rank speeches.csv --text speech --label party --groups speaker
      chisift rank posts/ --ngrams 2 --min-df 5 --report posts.html
      chisift rank day1.counts day2.counts --method info_gain --overall
    """
    from chisift import pipeline
    from chisift.cli.inputs import Inputs
    from chisift.pipeline.analysis import Analysis
    from chisift.plan import Purpose
    from chisift.results.printed import SHOWN
    from chisift.stats.lists import Listing, has_top

    by_class = bool(classes or against or direction or distinct or lookup)
    overall = overall or bool(flags.combine)
    if by_class and overall:
        raise ValueError(
            "--class, --against, --direction, --distinct and --lookup list by class, while "
            "--overall and --combine make one ranking. Use one kind."
        )
    to, inputs = destination(flags), Inputs(flags, prefers_text=distinct)
    if plot and to.format != "picture":
        raise ValueError("--plot is for a picture. Name a .png, .svg or .pdf file with --output.")
    plan = inputs.plan(Purpose.SHOW)
    method = plan.method
    if has_top(method.measure.name):
        by_class = by_class or not (overall or method.categorical)
    elif by_class:
        raise ValueError(f"{method.name} has no score for one class. Choose another --method.")
    if flags.passages and (inputs.saved or inputs.kind != "text"):
        raise ValueError("--passages quotes texts, so it needs files of text and --text.")

    counts, method = _count(inputs, plan)
    known = [] if method.is_trend else counts.table.classes.tolist()
    labels = _labels(known, [*classes, *filter(None, [against])])
    listing = Listing(
        n=top or Listing.n,
        classes=[labels[name] for name in classes or labels] or None,
        against=labels.get(against or ""),
        direction=direction or Listing.direction,
        details=details,
        distinct=distinct,
    )
    analysis = Analysis(counts, method, listing)
    if lookup:
        in_detail = replace(analysis, listing=replace(listing, details=True))
        result = _of_lists(pipeline.lookup(in_detail, inputs.names(lookup)), analysis, inputs)
    elif by_class:
        result = _of_lists(pipeline.top(analysis), analysis, inputs)
    else:
        ranking = pipeline.score(counts, method, k=max(top or SHOWN, _IN_REPORT * bool(to.report)))
        result = _of_ranking(replace(ranking, n_taken=top), analysis, inputs, top)
    deliver(replace(result, figure=partial(result.figure, kind=plot)), to)


def _count(inputs: Inputs, plan: Plan) -> tuple[ClassCounts, Method]:
    """Count the files. Return the method too, whose default depends on what they hold."""
    from chisift.pipeline.choosing import offer
    from chisift.pipeline.preparation import warn_of_labels
    from chisift.plan import Purpose, for_lists, has_one_text_a_class

    counts, method = inputs.count(plan), plan.method
    is_by_class = method.needs_classes and not method.reads_rows
    if plan.is_default and is_by_class and has_one_text_a_class(counts):
        counts = inputs.count(replace(plan, purpose=Purpose.COUNT))
        method = for_lists(counts, replace(method, name=None))
    warn_of_labels(counts, method)
    counts = offer(counts, plan).counts
    return replace(counts, group_name=inputs.flags.groups), method


def _labels(classes: list[object], named: list[str]) -> dict[str, object]:
    """Return the classes by their text, which must hold those named. Numbers go by value."""
    labels = {str(label): label for label in classes}
    for name in named:
        one_of("class", name, labels)
    if all(name.removeprefix("-").replace(".", "", 1).isdecimal() for name in labels):
        return {name: labels[name] for name in sorted(labels, key=float)}
    return labels


def _of_lists(lists: Lists, analysis: Analysis, inputs: Inputs) -> Delivery:
    """Return each class's list, in every form that it can be written in."""
    from chisift.cli.terminal import lists_tables
    from chisift.results.printed import lists_columns
    from chisift.results.scores import TopFeatures

    against = analysis.listing.against
    title = lists.method if against is None else f"{lists.method}, against {against}"
    return Delivery(
        summary=inputs.summary(analysis.counts, title),
        columns=lists_columns(lists, analysis),
        table=partial(lists_tables, lists=lists, analysis=analysis),
        figure=TopFeatures(lists, analysis).plot,
        report=partial(_write_report, result=lists, analysis=analysis, inputs=inputs),
        notes=lists.notes,
    )


def _of_ranking(ranking: Ranking, analysis: Analysis, inputs: Inputs, top: int | None) -> Delivery:
    """Return one ranking, in every form that it can be written in."""
    from chisift.cli.terminal import overall_table
    from chisift.results.printed import n_shown, printed_ranking, ranking_columns
    from chisift.results.scores import Scores

    n = top or n_shown(analysis)
    columns = ranking_columns(ranking, analysis, n)
    return Delivery(
        summary=inputs.summary(analysis.counts, ranking.title),
        columns=columns,
        table=partial(overall_table, printed=printed_ranking(ranking, analysis, columns)),
        figure=partial(Scores(ranking, analysis).plot, top),
        report=partial(_write_report, result=ranking, analysis=analysis, inputs=inputs),
        notes=ranking.notes,
    )


def _write_report(path: str, result: Ranking | Lists, analysis: Analysis, inputs: Inputs) -> None:
    from chisift.results.report.ranking import write_ranking

    texts = inputs.quotable() if inputs.flags.passages else None
    heading = messages.heading([inputs.source()], inputs.flags.paths)
    write_ranking(path, analysis, result, texts, heading)
