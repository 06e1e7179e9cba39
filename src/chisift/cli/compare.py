"""``chisift compare``."""

import re
from dataclasses import replace
from functools import partial

from chisift.cli import flags as shared
from chisift.cli import messages
from chisift.cli.declaring import choice, command, option, whole
from chisift.cli.outputs import Delivery, deliver, destination
from chisift.display import counted
from chisift.options import METRICS


def _words(text: str) -> list[str]:
    return re.findall(r"[^,\s]+", text) or [text]


def _sizes(text: str) -> list[int]:
    return list(map(whole(1), _words(text)))


@command(short_help="Find which method and how many features work best.")
@shared.reading
@option("--methods LIST", "Such as chi2,info_gain:cover,g2+families.", type=_words, multiple=True)
@option("-k sizes LIST", "The numbers of features to try: 100,1000.", type=_sizes, multiple=True)
@option("--folds N", "The folds of cross-validation; by default 5.", type=whole(2))
@option("--test FILE", "Score on this file, in place of folds.")
@choice("--metric", tuple(METRICS), "What to recommend by; by default macro_f1.")
@option("--seed N", "The seed of the folds.", type=whole(0), default=0)
@shared.design
@shared.min_df
@shared.terms
@shared.families
@shared.levels
@shared.results
@shared.resources
@shared.gathered
def compare(
    flags: shared.Flags,
    methods: tuple[list[str], ...],
    sizes: tuple[list[int], ...],
    folds: int | None,
    test: str | None,
    metric: str | None,
    seed: int,
) -> None:
    """Find which method, and how many features, serve a classifier best.

    It cross-validates a linear classifier, choosing the features inside each fold. Without
    --text, a table with free text is compared whole. With --groups, no group is split by a fold.

    \b
    Examples:
      chisift compare reviews.csv --text review --label stars
      chisift compare speeches.csv --text text --label party --groups speaker
      chisift compare train.csv --test test.csv --methods chi2,chi2_docs:cover -k 100,1000
    """
    if folds and test:
        raise ValueError("--test takes the place of --folds. Give one of them.")
    to = destination(flags, test)

    import numpy as np

    from chisift.cli.inputs import Inputs
    from chisift.cli.terminal import comparison_table
    from chisift.files.batches import whole, with_columns
    from chisift.learn.compare.contest import Contest, run_contest
    from chisift.plan import Purpose
    from chisift.results.metrics import how_judged

    # These two would have a table's text taken alone, but here they serve the whole table.
    inputs = Inputs(
        replace(flags, families=False, min_df=None, typed=flags.typed - {"min_df"}),
        needs_rows="compare",
    )
    parts = [inputs.whole()]
    if test:
        rows = whole(reader := inputs.open_alike(test, need_label=True))
        messages.hold(reader.notes, reader.warnings)
        names = parts[0].feature_names
        parts.append(with_columns(rows, names) if names else rows)
    contest = Contest(
        [name for names in methods for name in names] or None,
        [size for some in sizes for size in some] or None,
        folds or Contest.cv,
        metric=metric or Contest.metric,
    )
    plan = inputs.plan(Purpose.COMPARE)
    plan = plan.with_method(families=flags.families, min_df=flags.min_df, random_state=seed)
    result = run_contest(parts, contest, plan)
    messages.hold(result.notes)
    summary = [inputs.source(), f"{counted(len(parts[0].y), 'row')}. {how_judged(result)}."]

    def report(path: str) -> None:
        from chisift.results.report.comparison import write_comparison

        heading = messages.heading(summary, [*flags.paths, *filter(None, [test])])
        write_comparison(path, result, heading)

    is_recommended = np.array([row == result.recommended for row in result])
    columns = {name: result[name] for name in result.baseline} | {"recommended": is_recommended}
    deliver(
        Delivery(summary, columns, partial(comparison_table, result=result), result.plot, report),
        to,
    )
