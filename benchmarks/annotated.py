"""Marker genes from an AnnData file, as whole processes."""

import tempfile
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from scipy import sparse

from benchmarks import data
from benchmarks.tables import faster, headline, megabytes, within
from benchmarks.timing import process

_OURS = """
import anndata, chisift, sys
chisift.count(anndata.read_h5ad(sys.argv[1], backed="r"), "cell_type").top(50).to_pandas()
"""
_THEIRS = """
import scanpy, sys
scanpy.tl.rank_genes_groups(scanpy.read_h5ad(sys.argv[1]), "cell_type", method="t-test", n_genes=50)
"""


def rows():
    with tempfile.TemporaryDirectory() as folder:
        paths = {n_cells: _written(Path(folder), n_cells) for n_cells in (100_000, 300_000)}
        (_, least), (time, peak) = (process("-c", _OURS, path) for path in paths.values())
        their_time, their_peak = process("-c", _THEIRS, paths[300_000], rounds=2)
    work, peer = "Marker genes of 300,000 cells in a backed file", "scanpy's t-test"
    yield headline(work, faster(work, time, peer, their_time, 1))
    work = "The same from that file, peak memory"
    yield headline(work, within(work, peak, peer, their_peak, 0.5, megabytes))
    yield within(work, peak, "a third of the cells", least, 1.2, megabytes)


def _written(folder, n_cells):
    cells = pd.read_parquet(data.FOLDER / "cells.parquet")
    repeated, path = np.arange(n_cells) % len(cells), folder / f"{n_cells}.h5ad"
    X = sparse.csr_matrix(cells.iloc[:, 2:].to_numpy(np.float32)).log1p()[repeated]
    kinds = pd.Categorical(cells["cell_type"].to_numpy()[repeated])
    anndata.AnnData(X, {"cell_type": kinds}).write_h5ad(path)
    return path
