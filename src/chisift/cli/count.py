"""``chisift count``."""

import click

from chisift.atomic import SAVED, check_format
from chisift.cli import flags as shared
from chisift.cli import messages
from chisift.cli.outputs import check_outputs


@click.command()
@shared.reading
@shared.weight
@shared.option("-o --output FILE", "Where to save the counts.", required=True)
@shared.option("--method NAME", "Count for this kind of measure, if not the default kind.")
@shared.terms
@shared.levels
@shared.resources
@shared.scheduler
@shared.gathered
def count(flags: shared.Flags) -> None:
    """Save counts, to merge and rank later.

    \b
    Examples:
      chisift count monday.csv --text body --label topic --output day1.counts
      chisift count day1.counts day2.counts --output week.counts
      chisift count parts/*.parquet --scheduler tcp://head:8786 --output all.counts
    """
    from chisift.cli.inputs import Inputs
    from chisift.files.saved import save_table

    assert flags.output is not None
    check_outputs(flags, [flags.output])
    check_format(flags.output, SAVED)
    inputs = Inputs(flags)
    options = inputs.options()
    options.request.refuse_if_rows_needed("a file of counts")
    table = inputs.count(options, everything=True).table
    save_table(flags.output, table)
    messages.conclude(*inputs.summary(table), f"Wrote {flags.output}.")
