"""``chisift compare``."""

import re
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import click

from chisift.cli import flags as shared
from chisift.cli import messages
from chisift.cli.flags import choice, option, whole
from chisift.cli.outputs import Result, deliver, destination
from chisift.display import counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _words(text: str) -> list[str]:
    return re.findall(r"[^,\s]+", text) or [text]


def _sizes(text: str) -> list[int]:
    return list(map(whole(1), _words(text)))


@click.command(short_help="Find which method and how many features work best.")
@shared.reading
@option("--methods LIST", "Such as chi2,chi2_docs:cover,info_gain.", type=_words, multiple=True)
@option("-k LIST", "The numbers of features to try: 100,1000.", type=_sizes, multiple=True)
@option("--folds N", "The folds of cross-validation; by default 5.", type=whole(2))
@option("--test FILE", "Score on this file, in place of folds.")
@choice(
    "--metric", ("macro_f1", "micro_f1", "roc_auc"), "What to recommend by; by default macro_f1."
)
@option("--seed N", "The seed of the folds.", type=whole(0), default=0)
@shared.given
@shared.min_df
@shared.terms
@shared.levels
@shared.results
@shared.resources
@shared.gathered
def compare(
    flags: shared.Flags,
    methods: tuple[list[str], ...],
    k: tuple[list[int], ...],
    folds: int | None,
    test: str | None,
    metric: str | None,
    seed: int,
) -> None:
    """Find which method, and how many features, serve a classifier best.

    It cross-validates a linear classifier, choosing the features inside each fold.

    \b
    Examples:
      chisift compare reviews.csv --text review --label stars
      chisift compare train.csv --test test.csv --methods chi2,chi2_docs:cover -k 100,1000
    """
    if folds and test:
        raise ValueError("--test takes the place of --folds. Give one of them.")
    to = destination(flags, test)

    from chisift.cli.inputs import Inputs
    from chisift.cli.terminal import comparison_table
    from chisift.evaluation.compare import Contest, run_contest
    from chisift.files.batches import whole, with_columns
    from chisift.results.comparison import as_trials

    inputs = Inputs(flags, needs_rows="compare")
    datasets = [inputs.dataset, *([inputs.open_alike(test, need_label=True)] if test else [])]
    parts = [inputs.whole(), *map(whole, datasets[1:])]
    for dataset in datasets:
        messages.hold(dataset.notes, dataset.warnings)
    if test and (names := parts[0].feature_names):
        parts[1] = with_columns(parts[1], names)
    contest = Contest(
        [name for names in methods for name in names] or None,
        [size for sizes in k for size in sizes] or None,
        folds or Contest.cv,
        metric=metric or Contest.metric,
        kind=inputs.kind,
    )
    options = inputs.options()
    request = replace(options.request, method=None, random_state=seed)
    trials = as_trials(run_contest(parts, contest, replace(options, request=request)))
    summary = [inputs.source(), f"{counted(len(parts[0].y), 'row')}. {trials.title}."]

    def report(path: str) -> None:
        from chisift.report.comparison import write_comparison

        heading = messages.heading(summary, [*flags.paths, *filter(None, [test])])
        write_comparison(path, trials, heading)

    rows = [row | {"recommended": row == trials.recommended} for row in trials.rows]

    def figure() -> "Figure":
        from chisift.report.plots import comparison_figure

        return comparison_figure(trials)

    page = partial(comparison_table, trials=trials)
    deliver(Result(summary, list(rows[0]), rows, page, figure, report), to)
