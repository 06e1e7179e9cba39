"""The inputs. Real corpora are read in place, from CHISIFT_DATA or from beside the checkout."""

import os
from pathlib import Path

import numpy as np
import pyarrow.csv
import pyarrow.parquet as pq
from scipy import sparse

FOLDER = Path(os.environ.get("CHISIFT_DATA", Path(__file__).parents[2] / "shared" / "data"))


def corpus(name, split=None):
    """Return texts and labels. Reuters keeps the 90 labels that occur in both of its splits."""
    rows = pq.read_table(FOLDER / f"{name}.parquet").to_pylist()
    if name == "reuters":
        train, test = (
            {label for row in rows if row["split"] == part for label in row["labels"]}
            for part in ("train", "test")
        )
        rows = [row | {"label": sorted(train & test & set(row["labels"]))} for row in rows]
    rows = [row for row in rows if row["label"] and split in (None, row.get("split"))]
    return [row["text"] for row in rows], [row["label"] for row in rows]


def posts_table():
    return pq.read_table(FOLDER / "20news.parquet", columns=["text", "label"])


def write_posts(path, copies):
    """Write 20 Newsgroups, so many times over, as one CSV file."""
    table = posts_table()
    with pyarrow.csv.CSVWriter(path, table.schema) as writer:
        for _ in range(copies):
            writer.write(table)
    return path


def dense(n_rows, n_columns, dtype, order="C"):
    values = np.random.default_rng(0).integers(0, 10, (n_rows, n_columns), np.uint8)
    return values.astype(dtype, order=order)


def zipf(n_rows, n_columns, n_entries):
    """Return a canonical CSR matrix whose columns' frequencies fall as 1 / rank."""
    generator, drawn = np.random.default_rng(0), n_entries * 3 // 2 // n_rows
    ranks = (n_columns ** generator.random(n_rows * drawn)).astype(np.int32)
    columns = generator.permutation(n_columns).astype(np.int32)[ranks]
    starts = np.arange(n_rows + 1, dtype=np.int32) * drawn
    X = sparse.csr_matrix((np.ones(len(columns)), columns, starts), (n_rows, n_columns))
    X.sum_duplicates()
    X.data[generator.permutation(X.nnz)[n_entries:]] = 0
    X.eliminate_zeros()
    return X


def labels(n_rows, n_classes, shares=None):
    return np.random.default_rng(1).choice(n_classes, n_rows, p=shares)
