"""The inputs. Real corpora are read in place, from CHISIFT_DATA or from beside the checkout."""

import os
from pathlib import Path

import numpy as np
import pyarrow.csv
import pyarrow.parquet as pq
from scipy import sparse
from sklearn.model_selection import train_test_split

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


def split_corpus(name):
    """Return training and test texts, each with labels. A corpus with no split is cut 70 to 30."""
    if name not in ("chinese", "sms"):
        return corpus(name, "train"), corpus(name, "test")
    if name == "sms":
        lines = (FOLDER / "SMSSpamCollection").read_text("utf-8").splitlines()
        y, texts = map(list, zip(*(line.split("\t", 1) for line in lines), strict=True))
    else:
        texts, y = corpus(name)
    train, test, y, truth = train_test_split(texts, y, test_size=0.3, random_state=0, stratify=y)
    return (train, y), (test, truth)


def two_populations(n_real, n_diseases, n_rows=2000, n_features=10_000):
    """Return genotypes, some diseases, and each row's population, which all of them depend on.

    Only the first ``n_real`` features bear on a disease. Frequencies follow Balding and Nichols's
    model, with F = 0.02.
    """
    generator, population = np.random.default_rng(0), np.arange(n_rows) % 2
    ancestral = generator.uniform(0.01, 0.5, n_features)
    ancestral[:n_real] = 0.3
    frequencies = generator.beta(49 * ancestral, 49 * (1 - ancestral), (2, n_features))[population]
    X = generator.binomial(2, frequencies).astype(np.int8)
    risk = 0.5 * (X[:, :n_real] - 2 * frequencies[:, :n_real]).sum(axis=1) + 1.8 * (population - 1)
    return X, risk + generator.logistic(size=(n_diseases, n_rows)) > 0, population
