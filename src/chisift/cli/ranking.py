"""The work of ``chisift rank``: one ranking, or a list for each class."""

from collections.abc import Iterator
from dataclasses import replace

from rich.console import Console, RenderableType

from chisift.checks import one_of
from chisift.cli import terminal
from chisift.cli.flags import Flags
from chisift.cli.inputs import Inputs
from chisift.cli.plans import request_for
from chisift.cli.results import Result
from chisift.cli.summary import summary
from chisift.results.top import TopFeatures, has_top, top_features
from chisift.scoring.request import Request
from chisift.scoring.scoring import score_table, warn_of_one_class

#: Rows shown by default: for each class, and overall. A report's tables go on for longer.
EACH, OVERALL = 10, 20
EACH_IN_REPORT, OVERALL_IN_REPORT = 30, 200


class Ranking:
    """Counted files. ``scores`` is None where the flags ask for a list for each class."""

    def __init__(self, inputs: Inputs) -> None:
        self.inputs, flags = inputs, inputs.flags
        longest = max(flags["top"] or OVERALL, OVERALL_IN_REPORT if flags["report"] else 0)
        self.request = request_for(flags, inputs.kind, k=longest)
        is_overall = _is_overall(flags, self.request)
        counted = inputs.count(self.request)
        self.table = counted.table
        warn_of_one_class(self.table, self.request)
        self.scores = score_table(self.table, self.request, counted.rows) if is_overall else None

    def result(self) -> Result:
        """Return as many rows as ``--top`` asks for."""
        inputs, table, n = self.inputs, self.table, self.inputs.flags["top"]
        if self.scores is not None:
            rows = self.scores.to_dicts(n or (None if inputs.kind == "categories" else OVERALL))
            lines = summary(inputs, table, self.scores._title())
            return Result(
                lines,
                list(self.scores._columns(0)),
                rows,
                lambda console: terminal.overall_table(console, rows, inputs.noun),
            )
        top, against = self.top(n or EACH), inputs.flags["against"]
        lines = summary(inputs, table, top.method + (f", against {against}" if against else ""))
        noun = "term" if inputs.kind == "text" else "feature"

        def page(console: Console) -> Iterator[RenderableType]:
            return terminal.top_tables(console, top, noun)

        return Result(lines, list(top._columns(0)), top.to_dicts(), page)

    def top(self, n: int) -> TopFeatures:
        """List by class; a method that cannot gives way to chi-squared."""
        flags, request = self.inputs.flags, self.request
        labels = {str(label): label for label in self.table.classes.tolist()}
        for name in filter(None, [*flags["classes"], flags["against"]]):
            one_of("class", name, labels)
        numbers = all(name.removeprefix("-").replace(".", "", 1).isdecimal() for name in labels)
        names = flags["classes"] or (sorted(labels, key=float) if numbers else labels)
        if not has_top(request.method):
            request = replace(request, method="chi2_categorical")
        against, direction = labels.get(flags["against"]), flags["direction"] or "present"
        classes = [labels[name] for name in names]
        return top_features(self.table, n, request, classes, against, direction)


def _is_overall(flags: Flags, request: Request) -> bool:
    by_class = flags["classes"] or flags["against"] or flags["direction"]
    overall = flags["overall"] or flags["combine"]
    if by_class and overall:
        raise ValueError(
            "--class, --against and --direction list by class, while --overall and --combine "
            "make one ranking. Use one kind."
        )
    if by_class and not has_top(request.method):
        raise ValueError(f"{request.method} has no score for one class. Choose another --method.")
    return not by_class and bool(overall or request.categorical or not has_top(request.method))
