"""One pass over the data."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from chisift.counting.cells import VALUE_POWERS
from chisift.counting.dataset import WEIGHT_POWERS, Counter, Dataset
from chisift.counting.merging import merge
from chisift.counting.table import CountTable
from chisift.counting.units import UNITS, Units
from chisift.inputs.classes import EncodedLabels
from chisift.inputs.feed import stacked


@dataclass(frozen=True)
class ClassCounts:
    """A table for each block of features. `chisift.Counts` is its public face.

    A matrix and a column of texts have one block. So has a table, but for its columns of free
    text, each of which is a further block.
    """

    tables: tuple[CountTable, ...]
    #: The rows, if a method needs them or they cost nothing to keep.
    data: Dataset | None = None
    #: What the user was warned of meanwhile.
    warnings: Sequence[str] = ()
    covariate_names: tuple[str, ...] = ()
    #: For a page: the rare levels of a table, each with the level whose rows its own are added to.
    pooled: Mapping[int, int] = field(default_factory=dict)

    @property
    def table(self) -> CountTable:
        """The first table. All have the same classes and rows."""
        return self.tables[0]

    @property
    def has_measured_covariates(self) -> bool:
        """Whether the tests rest on the rows themselves, so that the counts do not add."""
        return bool(self.data and self.data.given and len(self.data.given.measurements))

    @property
    def has_covariates(self) -> bool:
        units = self.table.auxiliary.get(UNITS)
        return self.has_measured_covariates or (units is not None and Units.has_strata(units))

    @property
    def has_groups(self) -> bool:
        return UNITS in self.table.auxiliary and Units.has_groups(self.table.auxiliary[UNITS])

    @property
    def has_sampling_weights(self) -> bool:
        return has_sampling_weights(self.table)

    def detached(self) -> "ClassCounts":
        """Return the counts alone, without any hold on the rows."""
        return replace(self, tables=tuple(table.detached() for table in self.tables), data=None)


def has_sampling_weights(table: CountTable) -> bool:
    """Return whether a table's weights are not frequencies."""
    if WEIGHT_POWERS[0] in table.auxiliary:
        return True
    # Counts of an earlier release, or a sum of batches of which some had whole weights.
    cells = table.cells.doc_freq
    return bool((table.sizes % 1).any() or (cells is not None and (np.floor(cells) != cells).any()))


def count_batches(datasets: Iterable[Dataset]) -> ClassCounts:
    """Count each block of each batch, and add the batches up."""
    counters: dict[str | None, list[Counter]] = {}
    kept, last, n_batches, assumptions = [], None, 0, frozenset[str]()
    for last in datasets:
        assumptions |= last.assumptions
        ways: dict[str | None, EncodedLabels] = {None: last.labels}
        ways.update(last.auxiliary_labels().items())
        for name, labels in ways.items():
            if not n_batches:
                own = last.planes if name is None else last.planes - {*VALUE_POWERS}
                counters[name] = [
                    block.counter(own, last.is_kept and name is None) for block in last.blocks
                ]
            for counter, block in zip(counters.get(name, ()), last.blocks, strict=False):
                counter.add(block, labels)
        # An auxiliary table is of use only if every batch had one.
        counters = {name: each for name, each in counters.items() if name in ways}
        kept += [last.labels] if last.is_kept else []
        n_batches += 1
    if last is None:
        raise ValueError("There are no texts. Give at least one; a generator works only once.")

    tables, blocks = zip(*(counter.finish() for counter in counters.pop(None)), strict=True)
    tables = tuple(
        replace(
            table,
            auxiliary={str(name): each[i].finish()[0] for name, each in counters.items()},
            assumptions=assumptions,
        )
        for i, table in enumerate(tables)
    )
    counts = ClassCounts(tables, covariate_names=last.covariate_names)
    if not last.is_kept:
        return counts
    labels = stacked(kept) if n_batches > 1 else last.labels
    return replace(counts, data=replace(last, blocks=blocks, labels=labels))


def add_counts(parts: Sequence[ClassCounts]) -> ClassCounts:
    """Return the counts that one pass over all the parts' rows would have given."""
    if len({len(part.tables) for part in parts}) > 1:
        raise ValueError(
            "These counts cannot be added: they have different columns of free text. "
            "Name the same columns in text for all of them."
        )
    return ClassCounts(tuple(map(merge, zip(*(part.tables for part in parts), strict=True))))
