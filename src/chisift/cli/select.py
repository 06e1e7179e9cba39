"""``chisift select``."""

from pathlib import Path

import click

from chisift.atomic import together
from chisift.cli import flags as shared
from chisift.cli import messages
from chisift.cli.flags import Flags, choice, option, up_to, whole
from chisift.cli.outputs import check_outputs
from chisift.display import counted
from chisift.files.writers import is_unsigned_set, matrix_paths, table_paths


@click.command()
@shared.reading
@shared.weight
@option("-k N", "Keep this many: by default 1000 terms, or 10 features.", type=whole(1))
@option("--percentile P", "Or keep this percentage.", type=up_to(100))
@option("--threshold SCORE", "Or keep what scores at least this.", type=float)
@option("--alpha LEVEL", "Or keep what is significant at this level.", type=up_to(1))
@choice("--control", ("fpr", "fdr", "fwe"), "The error rate that --alpha bounds; by default fdr.")
@option("-o --output FILE", "Where to write the reduced data.", required=True)
@option("--apply-to FILE", "Also reduce this file to the same features.")
@option("--apply-output FILE", "Where to write that; by default beside --output.")
@shared.scoring
@shared.terms
@shared.levels
@shared.resources
@shared.gathered
def select(
    flags: Flags,
    k: int | None,
    percentile: float | None,
    threshold: float | None,
    alpha: float | None,
    control: str | None,
    apply_to: str | None,
    apply_output: str | None,
) -> None:
    """Keep the best features, and write the reduced data.

    Text and svmlight go to .npz or .svmlight, with the terms and labels in text files beside it.
    A table goes to any table format, with its label and the kept columns.

    \b
    Examples:
      chisift select reviews.csv --text review --label stars -k 1000 --output reduced.npz
      chisift select train.csv -k 500 --output small.svmlight --apply-to test.csv
      chisift select patients.csv --label outcome --alpha 0.01 --output kept.csv
    """
    from chisift import pipeline
    from chisift.cli.inputs import Inputs
    from chisift.cli.reducing import Reduction
    from chisift.inputs.rows import Rows
    from chisift.scoring.ranking import SelectionRule

    rule = SelectionRule(k, percentile, threshold, alpha, control or SelectionRule.control)
    if control and alpha is None:
        raise ValueError("--control needs a level. Give it with --alpha.")
    inputs = Inputs(flags, needs_rows="select")
    paths = _outputs(Path(str(flags.output)), apply_to, apply_output)
    files_of = table_paths if inputs.kind == "categories" else matrix_paths
    sets = [files_of(path) for path in paths]
    files = [file for each in sets for file in each]
    check_outputs(flags, files, [apply_to])
    other = apply_to and inputs.open_alike(apply_to)
    options, seen = inputs.options(rule), list[Rows]()
    result = inputs.count(options, seen=seen)
    selection = pipeline.choose(result, options.request, rule)
    if not len(selection.best):
        raise ValueError("No feature passes the rule, so there is nothing to write. Loosen it.")
    reduction = Reduction(result, selection.columns, options)
    with together(_unnamed(sets, paths if apply_output else paths[:1])):
        reduction.write(paths[0], inputs.dataset, seen)
        if other:
            reduction.write_other(paths[1], other)
    messages.conclude(
        *inputs.summary(result.table, selection.ranking.title),
        f"Kept {counted(len(selection.best), inputs.noun)}. Wrote {', '.join(map(str, files))}.",
    )


def _unnamed(sets: list[list[Path]], named: list[Path]) -> list[Path]:
    """Return the files that the user did not name, less whole sets that a matrix came with."""
    doubtful = (each for each in sets if len(each) == 1 or not is_unsigned_set(each))
    return [file for each in doubtful for file in each if file not in named]


def _outputs(output: Path, other: str | None, its_output: str | None) -> list[Path]:
    """Return where the data goes, and then where the file of ``--apply-to`` does."""
    if other is None:
        if its_output:
            raise ValueError("--apply-output needs a file to reduce. Name it with --apply-to.")
        return [output]
    stem, dot, suffixes = output.name.partition(".")
    name = "applied" if other == "-" else Path(other).name.partition(".")[0]
    return [output, Path(its_output or output.with_name(f"{stem}-{name}{dot}{suffixes}"))]
