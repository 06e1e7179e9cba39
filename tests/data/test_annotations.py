"""A type checker accepts each library's containers, and rejects what is no data."""

import subprocess
import sys

import pytest

#: Strict mypy reports an ``ignore`` that is not needed, so the last lines must be rejected.
PROGRAM = """
import duckdb, numpy as np, polars as pl
import pandas as pd  # type: ignore[import-untyped, unused-ignore]
import pyarrow as pa  # type: ignore[import-untyped, unused-ignore]
from scipy import sparse
from chisift.data.annotations import *

eye, rows, words = np.eye(2), [[1, 2], [3, 4]], ["a", "b"]
matrices: list[MatrixLike] = [
    eye, rows, [eye[0]], sparse.csr_array(eye), sparse.coo_matrix(eye),
    pd.DataFrame(rows), pl.DataFrame(rows), pa.table({"a": words}),
]
tables: list[TableLike] = [eye, [words], pl.DataFrame(rows), pl.LazyFrame(rows)]
tables.append(duckdb.read_parquet(""))
texts: list[TextsLike] = [words, [words], iter(words), pl.Series(words), pd.Series(words)]
labels: list[LabelsLike] = [words, rows, [{1}], eye, sparse.csr_array(eye), pl.Series(words)]
columns: list[ColumnLike] = [words, eye[0], pl.Series(words), pa.array(words)]
weights: list[WeightsLike] = [2, [1, 2], eye[0], pl.Series([1.0])]
covariates: list[CovariatesLike] = [eye, {"site": words}, pl.DataFrame(rows)]

a: MatrixLike = words  # type: ignore[assignment]
b: MatrixLike = pl.LazyFrame(rows)  # type: ignore[assignment]
c: TableLike = 3  # type: ignore[assignment]
d: TextsLike = rows  # type: ignore[assignment]
e: LabelsLike = None  # type: ignore[assignment]
f: WeightsLike = words  # type: ignore[assignment]
"""


@pytest.mark.slow
def test_the_public_types(tmp_path):
    pytest.importorskip("mypy")
    options = ["--config-file=", "--strict", "--follow-imports=silent", f"--cache-dir={tmp_path}"]
    command = [sys.executable, "-m", "mypy", *options, "-c", PROGRAM]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
