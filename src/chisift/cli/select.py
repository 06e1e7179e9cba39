"""``chisift select``: choose features, and write the data with only those."""

from pathlib import Path

from chisift.atomic import is_device, together
from chisift.cli import flags as shared
from chisift.cli import messages
from chisift.cli.declaring import command, option
from chisift.cli.flags import Flags
from chisift.cli.outputs import check_outputs
from chisift.display import counted
from chisift.files.writers import is_unsigned_set, matrix_paths, names_a_matrix, table_paths
from chisift.options import picked


@command()
@shared.reading
@option("-o --output FILE", "Where to write the reduced data.", required=True)
@shared.rule
@option("--apply-to FILE", "Also reduce this file, such as a test set, to the same features.")
@option("--apply-output FILE", "Where to write that; by default beside --output.")
@shared.formula_guard
@shared.scoring
@shared.weight
@shared.terms
@shared.families
@shared.levels
@shared.merge
@shared.resources
@shared.gathered
def select(flags: Flags, apply_to: str | None, apply_output: str | None) -> None:
    """Keep the best features, and write the reduced data.

    Text and svmlight become a sparse matrix, in .npz or .svmlight, with the features' names and
    the labels in text files beside it. A table keeps its best columns, in any table format; or,
    as a matrix, its best levels, bins and words, such as "plan = basic" and "body: refund".

    \b
    Examples:
      chisift select reviews.csv --text review --label stars -k 1000 --output reduced.npz
      chisift select train.csv -k 500 --output small.svmlight --apply-to test.csv
      chisift select patients.csv --label outcome --alpha 0.01 --output kept.csv
      chisift select tickets.csv --label escalated -k 200 --output features.npz
    """
    from chisift.cli import reducing
    from chisift.cli.inputs import Inputs
    from chisift.selection.rules import SelectionRule

    picked(SelectionRule, vars(flags))  # a mistake in it is told before any file is read
    if "control" in flags.typed and flags.alpha is None:
        raise ValueError("--control needs a level. Give it with --alpha.")
    inputs = Inputs(flags, needs_rows="select")
    paths = _outputs(Path(str(flags.output)), apply_to, apply_output)
    is_table = inputs.reader.kind == "table"
    keeps_indicators = is_table and inputs.kind == "categories" and names_a_matrix(paths[0])
    if flags.pairs and not keeps_indicators:
        raise ValueError("--pairs needs a table, and an --output that ends in .npz or .svmlight.")
    keeps_columns = is_table and not keeps_indicators
    sets = [table_paths(path) if keeps_columns else matrix_paths(path) for path in paths]
    files = [file for each in sets for file in each]
    check_outputs(flags, files, [apply_to])
    other = inputs.open_alike(apply_to) if apply_to else None

    kept = reducing.KeptColumns(inputs) if keeps_columns else reducing.KeptInMatrix(inputs)
    with together(_unnamed(sets, paths if apply_output else paths[:1])):
        kept.write(paths[0])
        if other:
            kept.write_other(paths[1], other)
    messages.conclude(
        *inputs.summary(kept.counts, kept.title),
        f"Kept {counted(len(kept.names), kept.noun)}. Wrote {', '.join(map(str, files))}.",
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
    if is_device(output) and not its_output:
        raise ValueError(f"No file can be put beside {output}. Name one with --apply-output.")
    stem, dot, suffixes = output.name.partition(".")
    name = "applied" if other == "-" else Path(other).name.partition(".")[0]
    return [output, Path(its_output or output.with_name(f"{stem}-{name}{dot}{suffixes}"))]
