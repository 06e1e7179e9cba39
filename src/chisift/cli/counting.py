"""Counting the batches of a dataset."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any

from chisift.counting.matrices import as_rows
from chisift.counting.plan import Plan
from chisift.counting.table import Table
from chisift.files.readers import Batch, Dataset
from chisift.inputs.labelling import Labelling
from chisift.inputs.labels import as_labelling
from chisift.inputs.matrices import Compressed, Matrix
from chisift.progress import progress_bar
from chisift.text.counting import TextCounter, TextPlan


@dataclass(frozen=True)
class Counted:
    """A table, and as much of the data behind it as was asked for."""

    table: Table
    #: For the methods that need them.
    rows: tuple[Compressed, Labelling] | None = None
    #: For writing the rows out: the texts' counter or else the data, and each batch's labels.
    counter: TextCounter | None = None
    matrix: Any = None
    labels: list[Any] = field(default_factory=list)


def count_dataset(
    dataset: Dataset,
    plan: Plan | TextPlan,
    keep_rows: bool = False,
    needs_rows: bool = False,
    expected_bytes: int | None = None,
    progress: bool | None = None,
) -> Counted:
    """Read a dataset once. Text is not held unless ``keep_rows`` or ``needs_rows`` asks."""
    if isinstance(plan, Plan):
        (batch,) = dataset.batches()
        data = plan.read(batch.data)
        if isinstance(data, Matrix):  # so that a fault is placed by the file's own name for it
            data = replace(data, names=dataset.feature_columns)
        labelling = as_labelling(batch.labels, data.shape[0], batch.weights)
        table = plan.count_read(data, labelling).named(dataset.feature_columns)
        rows = (as_rows(data), labelling) if needs_rows else None
        return Counted(table, rows, matrix=batch.data, labels=[batch.labels])
    counter, labels, n_rows = TextCounter(plan, keep_rows or needs_rows), [], 0
    batches = dataset.batches() if plan.n_threads == 1 else _read_ahead(dataset.batches())
    with progress_bar("Counting", expected_bytes, progress) as advance:
        for batch in batches:
            n_rows += counter.add(batch.data, batch.labels, batch.weights)
            labels += [batch.labels] if keep_rows else []
            texts: Any = batch.data
            advance(texts.nbytes, f"{n_rows:,} rows")
        table = counter.finish()
    rows = (counter.matrix(), counter.labelling()) if needs_rows else None
    return Counted(table, rows, counter, labels=labels)


def _read_ahead(batches: Iterator[Batch]) -> Iterator[Batch]:
    """Yield each batch while another thread reads the next."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = reader.submit(next, batches, None)
            yield batch
