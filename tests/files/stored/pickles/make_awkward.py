"""How 263ee94-awkward.pickle.xz was made, with that commit on the path. The file never changes.

It has that release's counts of columns that are hard to migrate, each beside its scores.
"""

import datetime
import lzma
import pickle
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import chisift

RANDOM = np.random.default_rng(0)
Y = np.arange(90) % 3
COLUMNS = {
    "tied at zero": np.where(RANDOM.random(90) < 0.6, 0, RANDOM.normal(Y - 1)),
    "tied at five": np.where(RANDOM.random(90) < 0.6, 5, RANDOM.normal(Y + 4)),
    "few floats": RANDOM.choice([0.5, 1e-7, np.nan, -0.0], 90),
    "whole floats": RANDOM.integers(0, 30, 90) / 1 + Y,
    "spellings": RANDOM.choice(["Yes", "yes", "yes.", "no"], 90),
    "blanks": RANDOM.choice(["", " ", None, "a"], 90),
    "one blank": RANDOM.choice(["", "a", "b"], 90),
    "digits": RANDOM.integers(0, 30, 90).astype(str),
    "names": [f"name {i}" for i in range(90)],
    "huge": 2**60 + RANDOM.integers(0, 4, 90),
    "times": [datetime.time(hour) for hour in RANDOM.integers(0, 24, 90).tolist()],
    "offsets": pd.Timestamp("2024-01-01", tz="Asia/Kolkata")
    + pd.to_timedelta(RANDOM.integers(0, 40, 90), "h"),
    "categorical": pd.Categorical(RANDOM.integers(0, 20, 90)),
    "empty": [None] * 90,
    "row numbers": np.arange(90),
}
TABLES = {name: pd.DataFrame({"x": column}) for name, column in COLUMNS.items()}
TABLES["sparse"] = sparse.csr_array(COLUMNS["tied at zero"][:, None])


if __name__ == "__main__":
    entries = {}
    for name, table in TABLES.items():
        for missing in ("level", "drop"):
            counts = chisift.count(table, Y, categorical=True, bins=5, missing=missing)
            scores, levels = counts.score(), counts.lookup(counts.features[0])["feature"]
            answers = scores.score.tolist(), scores.df.tolist(), sorted(set(levels))
            entries[name, missing] = pickle.dumps(counts), answers
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "a.csv").write_text("size,label\n1,a\n2,\n3,b\n")
        entries["read"] = pickle.dumps(chisift.read(Path(folder, "a.csv"), label="label"))
    packed = lzma.compress(pickle.dumps(entries))
    Path(__file__).with_name("263ee94-awkward.pickle.xz").write_bytes(packed)
