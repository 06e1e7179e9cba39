"""``chisift compare``."""

import re
from functools import partial
from typing import Any

import click

from chisift.cli import flags as shared
from chisift.cli.flags import choice, option, whole
from chisift.cli.outputs import destination
from chisift.display import counted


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
@choice("--metric", ("macro_f1", "micro_f1"), "What to recommend by; by default macro_f1.")
@option("--seed N", "The seed of the folds.", type=whole(0), default=0)
@shared.min_df
@shared.terms
@shared.results
@shared.resources
def compare(**flags: Any) -> None:
    """Find which method, and how many features, serve a classifier best.

    It cross-validates a linear classifier, choosing the features inside each fold.

    \b
    Examples:
      chisift compare reviews.csv --text review --label stars
      chisift compare train.csv --test test.csv --methods chi2,chi2_docs:cover -k 100,1000
    """
    if flags["folds"] and flags["test"]:
        raise ValueError("--test takes the place of --folds. Give one of them.")
    to = destination(flags)

    from chisift.cli.comparing import compared
    from chisift.cli.inputs import Inputs
    from chisift.cli.results import Result, deliver
    from chisift.cli.summary import source
    from chisift.cli.terminal import comparison_table

    inputs = Inputs(flags, needs_rows="compare")
    comparison, n_rows = compared(inputs)
    summary = [source(inputs), f"{counted(n_rows, 'row')}. {comparison._title()}."]
    if to.report:
        from chisift.cli.reporting import write_comparison_report

        write_comparison_report(to.report, summary, comparison)
    rows = [row | {"recommended": row == comparison.recommended} for row in comparison]
    deliver(Result(summary, list(rows[0]), rows, partial(comparison_table, result=comparison)), to)
