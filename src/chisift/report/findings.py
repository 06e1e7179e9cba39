"""What a result was found in, and how: all that its page needs."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from chisift.arrays import Floats, Plain
from chisift.counting.plan import Pass
from chisift.files.saved import unpickled_table
from chisift.inputs.rows import Rows
from chisift.listing.lists import Listing
from chisift.scoring.method import Method

#: What `compare` measures, and how people write it.
METRICS = {"macro_f1": "macro-F1", "micro_f1": "micro-F1", "roc_auc": "ROC AUC"}


@dataclass(frozen=True)
class Findings:
    """A pass over some rows, the request that it answered, and the lists that were asked for."""

    counted: Pass
    request: Method
    listing: Listing = field(default_factory=Listing)

    def as_plain(self) -> Plain:
        """Return the findings for a pickle, without any rows."""
        table, request = self.counted.table, self.request
        return {
            "table": table.as_plain(),
            "request": dict(vars(request)),
            "listing": dict(vars(self.listing)),
        }

    @classmethod
    def of_plain(cls, plain: Plain) -> "Findings":
        """Undo `as_plain`."""
        counted = Pass(unpickled_table(plain["table"]))
        return cls(counted, Method(**plain["request"]), Listing(**plain["listing"]))


@dataclass(frozen=True)
class Trials:
    """The rows of a comparison, the baseline first, and what is concluded from them."""

    rows: list[Plain]
    metric: str
    n_folds: int
    recommended: Plain
    best: Plain
    advice: str

    @property
    def title(self) -> str:
        return "On the test set" if self.n_folds == 1 else f"{self.n_folds}-fold cross-validation"

    @property
    def metrics(self) -> dict[str, str]:
        """The metrics that the rows have, with their titles."""
        return {name: title for name, title in METRICS.items() if name in self.rows[0]}

    def curves(self, metric: str) -> dict[str, Floats]:
        """Return, for each method, a row each of sizes, scores and errors."""
        points = defaultdict(list)
        for row in self.rows[1:]:
            points[row["method"]].append((row["k"], row[metric], row[f"{metric}_se"]))
        return {name: np.array(each).T for name, each in points.items()}


def required(findings: Findings | None) -> Findings:
    """Raise for a result whose pickle has none."""
    if findings is None:
        raise ValueError(
            "This result's pickle lacks what a report needs: it is from release 0.1.0, or its test "
            "reads the rows. Make it again from its counts or its data."
        )
    return findings


def quotable(texts: object, labels: object) -> list[Rows] | None:
    """Return the texts that a user gave for passages: with their labels, or as `Rows`."""
    if texts is None or isinstance(texts, Rows):
        return None if texts is None else [texts]
    if labels is None:
        raise ValueError("Passages are shown by class. Give labels beside the texts.")
    return [Rows(texts, labels)]
