"""A seeded sample of a cluster's rows, cut to a shortlist of features, brought to the client."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import dask
import numpy as np
from scipy import sparse

from chisift.arrays import Array
from chisift.distributed.blocks import aligned, block_rows, is_array, pruned, text_blocks
from chisift.distributed.lazy import take_lazily
from chisift.inputs.feed import stacked
from chisift.inputs.frames import arrow_column, columns_of, is_frame, is_sparse
from chisift.inputs.labels import encode_labels
from chisift.inputs.matrices import Compressed, as_container, as_matrix, take_rows
from chisift.inputs.rows import Rows
from chisift.text.matrix import Terms


@dataclass(frozen=True)
class Cut:
    """Which features, in rising order, and what share of the rows. ``terms`` are those of texts."""

    features: Array
    names: list[str]
    share: float
    seed: int
    terms: Terms | None = None
    categorical: bool = False

    def of(self, rows: Rows, *place: int) -> Rows | None:
        """Return the sample of one block, whose columns are those wanted unless it holds texts."""
        if not (rows.X.shape[0] if hasattr(rows.X, "shape") else len(rows.X)):
            return None
        if self.terms:
            X = self.terms.matrix(rows.X, n_threads=1).to_scipy()
        elif self.categorical:
            X = as_container(rows.X, objects=True)
        else:
            values = as_matrix(rows.X).values
            X = (
                values.to_scipy()
                if isinstance(values, Compressed)
                else sparse.csr_array(values[:, :])
            )
        drawn = np.random.default_rng([self.seed, *place]).random(X.shape[0]) < self.share
        labelling = encode_labels(rows.y, X.shape[0], rows.sample_weight).keeping(drawn)
        return Rows(take_rows(X, np.flatnonzero(drawn)), labelling)


def collection_sample(rows: Rows, cut: Cut) -> Rows:
    """Return the sample of a Dask collection, which is read once more for it."""
    X = rows.X if cut.terms else take_lazily(rows.X, cut.features)
    X, y, weights = pruned(
        X.rechunk({1: -1}) if is_array(X) and X.ndim == 2 else X, rows.y, rows.sample_weight
    )
    blocks = text_blocks(X) if cut.terms else [block for (block,) in block_rows(X)]
    beside = (aligned(y, X, len(blocks), "labels"), aligned(weights, X, len(blocks), "weights"))
    draw: Callable[..., object] = dask.delayed(lambda i, *parts: cut.of(Rows(*parts), i))
    tasks = [
        draw(i, *(dask.delayed(each, traverse=False) for each in parts))
        for i, parts in enumerate(zip(blocks, *beside, strict=True))
    ]
    return joined(dask.compute(*tasks))


def joined(samples: Iterable[Rows | None]) -> Rows:
    """Put the samples of blocks one after another."""
    parts: Sequence[Rows] = [part for part in samples if part is not None]
    labelling, blocks = stacked([part.y for part in parts]), [part.X for part in parts]
    if is_frame(blocks[0]):
        import pyarrow as pa

        names = list(map(str, range(blocks[0].shape[1])))
        tables = [pa.table(list(map(arrow_column, columns_of(each))), names) for each in blocks]
        return Rows(pa.concat_tables(tables, promote_options="permissive"), labelling)
    X = sparse.vstack(blocks, "csr") if is_sparse(blocks[0]) else np.concatenate(blocks)
    return Rows(X, labelling)
