import csv
import io
import json
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from chisift.cli import run


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def frame(self):
        """Standard output, read as CSV."""
        assert self.status == 0, self.err
        texts = {"class": str, "feature": str}
        return pd.read_csv(io.StringIO(self.out), dtype=texts, keep_default_na=False)

    @property
    def records(self):
        """Standard output, read as strict JSON."""
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Work beside examples/, news.csv (text), patients.csv (a table) and counts.svm (a matrix)."""
    monkeypatch.chdir(tmp_path)
    for name in ("COLUMNS", "FORCE_COLOR", "TTY_COMPATIBLE", "NO_COLOR"):
        monkeypatch.delenv(name, raising=False)
    shutil.copytree(Path(__file__).parents[2] / "examples", "examples")
    shutil.copy("examples/headlines.csv", "news.csv")
    random = np.random.default_rng(0)
    ill = np.arange(60) % 2
    patients = {
        "town": random.choice(["Lyon", "Oslo", "Zürich"], 60),
        "smoker": np.where(random.random(60) < 0.15 + 0.7 * ill, "yes", "no"),
        "dose": (random.random(60) + 0.6 * ill).round(3),
        "visits": random.integers(0, 3, 60) + ill,
        "outcome": np.array(["well", "ill"])[ill],
    }
    pd.DataFrame(patients).to_csv("patients.csv", index=False)
    counts = random.poisson(1 + np.outer(ill, np.arange(6)))
    lines = (" ".join(f"{j}:{n}" for j, n in enumerate(row, 1) if n) for row in counts)
    Path("counts.svm").write_text("".join(f"{y} {x}\n" for y, x in zip(ill, lines, strict=True)))
    return tmp_path


@pytest.fixture
def news():
    return pd.read_csv("news.csv")


@pytest.fixture
def tickets():
    """tickets.csv: free text beside an identifier and two columns, of which `plan` matters."""
    random, n = np.random.default_rng(0), 300
    escalated = random.random(n) < 0.4
    filler = [f"word{i}" for i in range(150)]
    wants_refund = random.random(n) < np.where(escalated, 0.7, 0.05)
    frame = pd.DataFrame(
        {
            "id": np.arange(n),
            "body": [
                " ".join([*random.choice(filler, 8), *["refund"] * w])
                for w in wants_refund.tolist()
            ],
            "plan": np.where(random.random(n) < np.where(escalated, 0.8, 0.3), "basic", "gold"),
            "age": random.integers(18, 80, n),
            "escalated": np.where(escalated, "yes", "no"),
        }
    )
    frame.to_csv("tickets.csv", index=False)
    return frame


@pytest.fixture
def save_rows():
    """Write rows as CSV."""

    def save_rows(name, rows):
        with Path(name).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(rows)

    return save_rows


@pytest.fixture
def chisift(capsys):
    """Run a command line, and any further arguments, in this process."""

    def chisift(line, *more, status=0):
        found = run([*shlex.split(line), *map(str, more)])
        out, err = capsys.readouterr()
        assert found == status, err
        said = (line for line in err.splitlines(True) if not line.startswith("Compiling"))
        return Outcome(found, out, "".join(said))

    n_threads = pa.cpu_count()
    yield chisift
    pa.set_cpu_count(n_threads)  # --threads sets it for the whole process
