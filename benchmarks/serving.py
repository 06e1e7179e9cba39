"""One row at a time, as a service gets them."""

from functools import partial

import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder

import chisift
from benchmarks import data
from benchmarks.mixed import tweets
from benchmarks.tables import faster, headline
from benchmarks.timing import race

_N_ROWS = 200


def rows():
    ours = chisift.TextSelector(k=1000).fit(*data.corpus("20news"))
    theirs = CountVectorizer(vocabulary=ours.vocabulary_)
    for name, texts, target in (
        ("one short text", data.corpus("banking")[0], 3),
        ("one tweet", tweets(data.FOLDER)[0]["text"].tolist(), None),
        ("one post", data.corpus("20news")[0], None),
    ):
        batches = [[text] for text in texts[:: len(texts) // _N_ROWS]]
        times = _each((ours, batches), (theirs, batches))
        work = f"`TextSelector.transform`, {name}"
        row = faster(work, times[0], "`CountVectorizer` with the chosen terms", times[1], target)
        yield headline(work, row) if target else row

    bank = pd.read_parquet(data.FOLDER / "bank.parquet")
    yield from _of_table("a tweet and its columns", *tweets(data.FOLDER), text="text")
    yield from _of_table("a bank's customer", bank.drop(columns="y"), bank["y"])


def _of_table(name, X, y, text=None):
    ours, numbers = chisift.TableSelector(k=50).fit(X, y), list(X.select_dtypes("number"))
    theirs = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), [c for c in X if c not in (text, *numbers)]),
        (KBinsDiscretizer(strategy="uniform"), numbers),
        *[(CountVectorizer(max_features=50), text)] * bool(text),
    ).fit(X)
    frames = [X[i : i + 1] for i in range(0, len(X), len(X) // _N_ROWS)]
    dicts = [frame.to_dict("records")[0] for frame in frames]
    *times, their_time = _each((ours, dicts), (ours, frames), (theirs, frames))
    for form, time in zip(("dict", "frame"), times, strict=True):
        work = f"`TableSelector.transform`, {name} as a {form}"
        row = faster(work, time, "`ColumnTransformer`", their_time, 10)
        yield headline(work, row) if text else row


def _each(*work):
    """Return the mean time of a batch, for some transformers with their batches."""
    calls = [partial(_one_at_a_time, *each) for each in work]
    times, _ = race(*calls, rounds=25, patience=2)
    return [time / len(batches) for time, (_, batches) in zip(times, work, strict=True)]


def _one_at_a_time(transformer, batches):
    for batch in batches:
        transformer.transform(batch)
