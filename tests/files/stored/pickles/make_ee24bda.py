"""How ee24bda.pickle.xz was made: `python make_ee24bda.py`, with that commit on the path.

The file never changes. It has every public type: those of make.py, and those below. Each entry
is an object's pickle, the file that it saves if it has one, and what it answered in plain data.
"""

import lzma
import pickle
import runpy
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd

import chisift

EARLIER = SimpleNamespace(**runpy.run_path(Path(__file__).with_name("make.py")))
X, Y, TEXTS, FIRST, REST = EARLIER.X, EARLIER.Y, EARLIER.TEXTS, EARLIER.FIRST, EARLIER.REST
ROWS = np.arange(60)
PATIENT, SITE = np.array([f"patient-{i % 12}" for i in ROWS]), np.where(ROWS < 30, "north", "south")
#: Beside ordinary columns: two identifiers, and free text.
PEOPLE = EARLIER.FRAME.assign(name=[f"person-{i}" for i in ROWS], row=ROWS + 1, note=TEXTS)
#: Cells that later releases read by other rules.
SPELT = pd.DataFrame(
    {
        "born": [f"07/{13 + i % 15}/{50 + 12 * y + i % 11}" for i, y in enumerate(Y)],
        "mass": [f"{50 + 9 * y + i % 13}{' kg' * (i % 7 > 0)}" for i, y in enumerate(Y)],
        "dose": ((1 + Y) / 10).astype(np.float32),
    }
)
FEED = [
    f"{text} &lt;a href=x&gt;<i>more</i>"[: 99 if i % 2 else -11] for i, text in enumerate(TEXTS)
]


def objects():
    """Yield each object's name, the object, and the input that `answers` gives it."""
    Selector, TableSelector, count = chisift.Selector, chisift.TableSelector, chisift.count
    yield from EARLIER.objects()
    yield from EARLIER.later_objects()
    yield "counts of people", count(PEOPLE, Y, text=["note"]), None
    yield "counts of a few people", count(PEOPLE[["name", "town"]][:21], Y[:21]), None
    yield "counts by group", count(X, Y, groups=PATIENT), None
    yield "counts by stratum", count(EARLIER.FRAME, Y, given=SITE), None
    yield "counts by both", chisift.count_text(TEXTS, Y, given=SITE, groups=PATIENT), None
    yield "counts with weights", count(PEOPLE, Y, text=["note"], sample_weight=1 + ROWS % 3), None
    yield "counts of markup", chisift.count_text(FEED, Y, strip_markup=True), None
    yield "selector of people", Selector(k=2).fit(PEOPLE, Y), PEOPLE
    yield "selector by group", Selector("chi2_docs", 2).fit(X, Y, groups=PATIENT), X
    yield "text selector of markup", chisift.TextSelector(k=9, strip_markup=True).fit(FEED, Y), FEED
    yield "text selector of families", chisift.TextSelector(k=3, families=True).fit(TEXTS, Y), TEXTS
    yield "table selector", TableSelector(k=8, text=["note"], pairs=True).fit(PEOPLE, Y), PEOPLE
    yield "table selector of spellings", TableSelector("all").fit(SPELT, Y), SPELT
    yield "unfitted table selector", TableSelector(k=3), EARLIER.FRAME
    yield "scores of people", chisift.score(PEOPLE, Y, text=["note"], details=True), None
    yield "scores by group", chisift.score(X, Y, "chi2_docs", groups=PATIENT), None
    yield "top of people", count(PEOPLE, Y, text=["note"]).top(2), None
    yield "pairs", chisift.pairs(EARLIER.FRAME, Y), None
    yield "pairs with weights", chisift.pairs(EARLIER.FRAME, Y, sample_weight=1 + ROWS % 3), None
    yield "comparison of a table", chisift.compare(PEOPLE.iloc[:, :4], Y, k=[1, 2], cv=2), None


def saved(thing):
    """Return the file that an object saves, or None if it saves none."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            thing.save(path := Path(folder, "saved"))
        except (AttributeError, ValueError):  # no such method; not fitted; a tokenizer function
            return None
        return path.read_bytes()


if __name__ == "__main__":
    entries = {
        name: (pickle.dumps(made), saved(made), EARLIER.answers(name, made, data))
        for name, made, data in objects()
    }
    functions = pickle.dumps([getattr(chisift, name) for name in chisift.__all__])
    entries["functions"] = functions, None, chisift.__all__
    Path(__file__).with_name("ee24bda.pickle.xz").write_bytes(lzma.compress(pickle.dumps(entries)))
