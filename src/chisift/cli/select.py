"""``chisift select``."""

from pathlib import Path
from typing import Any

import click

from chisift.cli import flags as shared
from chisift.cli import messages
from chisift.cli.flags import POSITIVE, choice, option
from chisift.display import counted


@click.command()
@shared.reading
@shared.weight
@option("-k N", "Keep this many: by default 1000 terms, or 10 features.", type=POSITIVE)
@option("--percentile P", "Or keep this percentage.", type=float)
@option("--threshold SCORE", "Or keep what scores at least this.", type=float)
@option("--alpha LEVEL", "Or keep what is significant at this level.", type=float)
@choice("--control", ("fpr", "fdr", "fwe"), "The error rate that --alpha bounds; by default fdr.")
@option("-o --output FILE", "Where to write the reduced data.", required=True)
@option("--apply-to FILE", "Also reduce this file to the same features.")
@option("--apply-output FILE", "Where to write that; by default beside --output.")
@shared.scoring
@shared.terms
@shared.levels
@shared.resources
def select(**flags: Any) -> None:
    """Keep the best features, and write the reduced data.

    Text and svmlight go to .npz or .svmlight, with the terms and labels in text files beside it.
    A table goes to any table format, with its label and the kept columns.

    \b
    Examples:
      chisift select reviews.csv --text review --label stars -k 1000 --output reduced.npz
      chisift select train.csv -k 500 --output small.svmlight --apply-to test.csv
      chisift select patients.csv --label outcome --alpha 0.01 --output kept.csv
    """
    import numpy as np

    from chisift.cli.inputs import Inputs
    from chisift.cli.reducing import reduced, reduced_alike
    from chisift.cli.results import check_outputs
    from chisift.counts.scoring import score_table, warn_of_one_class
    from chisift.selection.rules import FEATURES_KEPT, TERMS_KEPT, Rule, combine_for_terms
    from chisift.writers import matrix_paths

    inputs = Inputs(flags, needs_rows="select")
    is_text = inputs.kind == "text"
    limits = {name: flags[name] for name in ("k", "percentile", "threshold", "alpha")}
    default_k = TERMS_KEPT if is_text else FEATURES_KEPT
    rule = Rule(**limits, control=flags["control"] or "fdr", default_k=default_k)
    outputs = _outputs(flags)
    written = [
        p
        for each in outputs
        for p in ([each] if inputs.kind == "categories" else matrix_paths(each))
    ]
    check_outputs(flags, *written)
    is_default = is_text and not (flags["method"] or flags["combine"])
    request = inputs.request(**{"combine": combine_for_terms(rule, True)} if is_default else {})
    other = flags["apply_to"] and inputs.open_alike(flags["apply_to"])

    data = inputs.count(request, keep_rows=True)
    warn_of_one_class(data.table, request)
    scores = score_table(
        data.table, request.keeping(rule.how_many(data.table.n_features)), data.rows
    )
    kept = np.sort(scores._kept(rule))
    if not len(kept):
        raise ValueError("No feature passes the rule, so there is nothing to write. Loosen it.")
    writers = [
        reduced(inputs, data, kept),
        *([reduced_alike(inputs, data, kept, other)] if other else []),
    ]
    for write, path in reversed(list(zip(writers, outputs, strict=True))):
        write(path)
    for line in inputs.summary(data.table, scores._title()):
        messages.note(line)
    messages.note(f"Kept {counted(len(kept), inputs.noun)}. Wrote {', '.join(map(str, written))}.")


def _outputs(flags: shared.Flags) -> list[Path]:
    """Return where the data goes, and then where the file of ``--apply-to`` does."""
    output, other = Path(flags["output"]), flags["apply_to"]
    if other is None:
        if flags["apply_output"]:
            raise ValueError("--apply-output needs a file to reduce. Name it with --apply-to.")
        return [output]
    stem, dot, suffixes = output.name.partition(".")
    name = "applied" if other == "-" else Path(other).name.partition(".")[0]
    return [
        output,
        Path(flags["apply_output"] or output.with_name(f"{stem}-{name}{dot}{suffixes}")),
    ]
