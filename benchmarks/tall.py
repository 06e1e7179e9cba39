"""`chisift rank` on a tall table, as a whole process, beside DuckDB's grouping sets."""

import compileall
import csv
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from scipy.stats.contingency import chi2_contingency, crosstab

import chisift
from benchmarks import data
from benchmarks.tables import faster, headline, megabytes, under, within
from benchmarks.timing import process

_MILLION = 1_000_000
_RANK = ("-m", "chisift", "rank", "--label", "y")
#: Counts each column's values by class in one scan, which is all that a ranking needs of the rows.
_DUCKDB = """
import sys, duckdb
rows = duckdb.sql(f"FROM '{sys.argv[1]}'")
names = ['"' + name + '"' for name in rows.columns if name != "y"]
sets = ", ".join(f"({name}, y)" for name in names)
query = f"SELECT {', '.join(names)}, y, count(*) FROM rows GROUP BY GROUPING SETS ({sets})"
print(len(duckdb.sql(query).fetchall()))
"""


def rows():
    compileall.compile_dir(Path(chisift.__file__).parent, quiet=1)
    bank = pq.read_table(data.FOLDER / "bank.parquet").replace_schema_metadata()
    drawn = bank.take(np.random.default_rng(0).integers(len(bank), size=_MILLION))
    with tempfile.TemporaryDirectory() as folder:
        for name, write, target, rounds in (("Parquet", _parquet, 1.3, 5), ("CSV", _csv, 1.3, 3)):
            path = Path(folder, f"bank.{name.lower()}")
            write(path, drawn, 1)
            _check_agreement(path, drawn)  # which also compiles the kernels
            one = process(*_RANK, path, rounds=1)
            write(path, drawn, 10)
            ours = process(*_RANK, path, rounds=rounds)
            theirs = process("-c", _DUCKDB, path, rounds=rounds)
            work = f"`rank`, ten million rows of {name}"
            yield headline(work, faster(work, ours[0], "DuckDB", theirs[0], target))
            yield under("the same, peak memory", ours[1], 600e6)
            yield within("the same", ours[1], "one million rows", one[1], 1.5, megabytes)
            path.unlink()


def _parquet(path, table, copies):
    with pq.ParquetWriter(path, table.schema) as writer:
        for _ in range(copies):
            writer.write(table)


def _csv(path, table, copies):
    """Write without quote marks, as pandas and DuckDB would these cells."""
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
    pyarrow.csv.write_csv(table, lines := pa.BufferOutputStream(), options)
    with path.open("wb") as file:
        file.write(",".join(table.column_names).encode() + b"\n")
        file.writelines([lines.getvalue()] * copies)


def _check_agreement(path, table):
    """Compare the columns of words, which need no bins, with SciPy's test on the same rows."""
    printed = subprocess.check_output([sys.executable, *_RANK, path, "--format", "csv"], text=True)
    ours = {row["feature"]: float(row["score"]) for row in csv.DictReader(printed.splitlines())}
    assert len(ours) == table.num_columns - 1
    for name in ("job", "marital", "loan"):
        codes = (table[each].dictionary_encode().combine_chunks().indices for each in (name, "y"))
        expected = chi2_contingency(crosstab(*codes).count, correction=False).statistic
        np.testing.assert_allclose(ours[name], expected, 1e-9)
