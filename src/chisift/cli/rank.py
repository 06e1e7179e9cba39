"""``chisift rank``."""

from typing import Any

import click

from chisift.cli import flags as shared
from chisift.cli.flags import choice, option, whole
from chisift.cli.outputs import destination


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
    from chisift.cli.ranking import Ranking
    from chisift.cli.results import deliver

    to = destination(flags)
    ranking = Ranking(Inputs(flags))
    result = ranking.result()
    if to.report:
        from chisift.cli.reporting import write_rank_report

        write_rank_report(to.report, result.summary, ranking)
    deliver(result, to)
