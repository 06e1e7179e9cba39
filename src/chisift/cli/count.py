"""``chisift count``: count the files, and save the counts."""

from chisift.atomic import SAVED, check_format
from chisift.cli import flags as shared
from chisift.cli import messages
from chisift.cli.declaring import command, option
from chisift.cli.outputs import check_outputs


@command()
@shared.reading
@option("-o --output FILE", "Where to save the counts.", required=True)
@option(
    "--method NAME",
    "Count for this statistic and its like: chi2 for a table of counts, or chi2_categorical for "
    "svmlight.",
)
@shared.design
@shared.weight
@shared.terms
@shared.levels
@shared.resources
@shared.scheduler
@shared.gathered
def count(flags: shared.Flags) -> None:
    """Save counts, to add up and rank later.

    \b
    Examples:
      chisift count monday.csv --text body --label topic --output day1.counts
      chisift count day1.counts day2.counts --output week.counts
      chisift count parts/*.parquet --scheduler tcp://head:8786 --output all.counts
    """
    from chisift.cli.inputs import Inputs
    from chisift.files.stored.saved import save_counts
    from chisift.plan import Purpose

    assert flags.output is not None
    check_outputs(flags, [flags.output])
    check_format(flags.output, SAVED)
    inputs = Inputs(flags)
    plan = inputs.plan(Purpose.COUNT)
    plan.method.refuse_without_rows("a file of counts")
    counts = inputs.count(plan)
    counts.require_counts_alone("saved")
    save_counts(flags.output, counts)
    messages.conclude(*inputs.summary(counts), f"Wrote {flags.output}.")
