"""Every measure, container and option, on one input and on ten times as many rows.

A row is marked if it takes over 5 times its group's plainest call, or grows faster than its work.
A cause that is known and inherent is named beside it.
"""

import warnings
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

import chisift
import chisift.pipeline  # which registers the measures
from benchmarks import data
from benchmarks.tables import seconds
from benchmarks.timing import race
from chisift.stats.registry import MEASURES, TWO_BY_TWO, Counted

_CLIFF, _GROWTH = 5, 15
_CAUSES = {
    "term_strength": "compares pairs of rows",
    "forward": "fits a model for each round of picks",
    "given": "fits a model for each class",
    "char_wb": "a word has many n-grams",
    "token_pattern": "Python's regular expressions",
    "tokens": "a Python object for each word",
    "objects": "a Python object for each value",
    "COO": "SciPy converts it first",
    "mdl": "keeps every distinct value, so that counts add",
    "dates": "keeps every distinct value, so that counts add",
    "chi2_trend": "reads the values once for each class",
    "sparse: chi2_categorical": "sorts the entries into levels",
    "dense: cover": "reads again each row that holds a pick, and here nearly all do",
    "sparse: cover": "reads again each row that holds a pick",
    "families": "fits a model for each round of picks",
    "TableSelector": "fits a model for each round of picks",
    "pairs": "tests every pair of columns",
    "ngram_range": "twice the terms, and many times the distinct ones",
    "dense: pandas, ": "converts column by column",
    "details": "tests all but the rarest features in every class, for q",
    "groups": "has a row of cells for each group and class",
    "dense: Polars": "converts column by column",
    "dense: Arrow": "converts column by column",
}


def rows():
    warnings.simplefilter("ignore")
    for group in (_sparse, _dense, _tables, _texts, _lists):
        small, large = group(1), group(10)
        plainest = None
        for name, call in small.items():
            (one, ten), _ = race(call, large[name], rounds=2)
            plainest = plainest or ten
            work = f"{group.__name__[1:]}: {name}"
            cause = next((why for word, why in _CAUSES.items() if word in work), "")
            is_odd = ten > _CLIFF * plainest or ten > _GROWTH * one
            yield {
                "Work": work,
                "Once": seconds(one),
                "Ten times": seconds(ten),
                "Growth": f"{ten / one:.1f}×",
                "Beside the group's first": f"{ten / plainest:.1f}×",
                "Remark": (cause or "**look into it**") if is_odd else "",
            }


def _scored(X, y, method, combine=None, rule=None, **options):
    options |= {"k": 200} if combine in ("cover", "forward") else {}
    return lambda: chisift.score(X, y, method, combine, **options).select(**rule or {})


def _sparse(scale):
    n = 3000 * scale
    X, y = data.zipf(n, 50_000, 80 * n), data.labels(n, 10)
    random = np.random.default_rng(0)
    docs = partial(_scored, method="chi2_docs")
    calls = {"chi2_docs": docs(X, y)}
    calls |= {name: _scored(X, y, name) for name, m in MEASURES.items() if m.counts in TWO_BY_TWO}
    calls |= {name: _scored(X, y, name) for name in ("doc_freq", "chi2_trend", "chi2_categorical")}
    calls["term_strength"] = _scored(X[: n // 10], None, "term_strength")
    calls |= {way: docs(X, y, combine=way) for way in MEASURES["chi2_docs"].combines}
    return calls | {
        "CSC": docs(X.tocsc(), y),
        "COO": docs(X.tocoo(), y),
        "int64": docs(X.astype(np.int64), y),
        "bool": docs(X > 0, y),
        "weights": docs(X, y, sample_weight=random.random(n)),
        "string labels": docs(X, y.astype(str).tolist()),
        "1,000 classes": docs(X, data.labels(n, 1000)),
        "several labels a row": docs(X, random.random((n, 10)) < 0.2),
        "min_df": docs(X, y, min_df=3),
        "yates": docs(X, y, yates=True),
        "alpha": docs(X, y, rule={"alpha": 0.05}),
        "given": docs(X, y, given=random.random(n)),
        "groups": docs(X, y, groups=np.arange(n) // 4),
        "Selector": partial(chisift.Selector("chi2_docs", 200).fit_transform, X, y),
    }


def _dense(scale):
    n = 5000 * scale
    X, y = data.dense(n, 400, "float64"), data.labels(n, 4)
    frame, docs = pd.DataFrame(X).add_prefix("x"), partial(_scored, method="chi2_docs")
    containers = {
        "float64": X,
        **{
            dtype: X.astype(dtype)
            for dtype in ("float32", "float16", "int32", "uint8", "bool", ">f8")
        },
        "column-major": np.asfortranarray(X),
        "every other column": np.repeat(X, 2, axis=1)[:, ::2],
        "masked": np.ma.masked_less(X, 0),
        "pandas": frame,
        "pandas, mixed types": frame.astype({"x0": int}),
        "pandas, nullable": frame.astype("Float64"),
        "Polars": pl.from_pandas(frame),
        "Arrow": pa.table(frame),
    }
    calls = {name: docs(each, y) for name, each in containers.items()}
    return calls | {
        "weights": docs(X, y, sample_weight=np.linspace(0, 1, n)),
        "several labels a row": docs(X, np.eye(4)[y]),
        "chi2_trend": _scored(X, y, "chi2_trend"),
        "given": docs(X, y, given=np.arange(n) % 3),
        "cover": docs(X, y, combine="cover"),
        "Selector, pandas": partial(chisift.Selector("chi2_docs", 20).fit_transform, frame, y),
    }


def _tables(scale):
    n, random = 20_000 * scale, np.random.default_rng(0)
    y, codes, floats = data.labels(n, 3), random.integers(5, size=(n, 20)), random.random((n, 20))
    words, levels = (
        np.array(list("abcde"), object)[codes],
        partial(_scored, method="chi2_categorical"),
    )
    frames = {
        "floats": pd.DataFrame(floats),
        "codes": pd.DataFrame(codes),
        "array of codes": codes,
        "whole numbers": pd.DataFrame((floats * 1000).astype(int)),
        "floats with NaN": pd.DataFrame(np.where(codes == 0, np.nan, floats)),
        "masked": np.ma.masked_equal(codes, 0),
        "dates": pd.DataFrame((floats * 1e9).astype("datetime64[s]")),
        "strings": pd.DataFrame(words).astype("string[pyarrow]"),
        "categoricals": pd.DataFrame(words).astype("category"),
        "objects": words,
        "Polars": pl.DataFrame(floats),
    }
    calls = {name: levels(frame, y) for name, frame in frames.items()}
    X = frames["floats"]
    calls |= {
        name: _scored(X, y, name) for name, m in MEASURES.items() if m.counts is Counted.LEVELS
    }
    return calls | {
        "mdl": levels(X, y, bins="mdl"),
        "weights": levels(X, y, sample_weight=random.random(n)),
        "spread": levels(frames["floats with NaN"], y, missing="spread"),
        "max": levels(X, y, combine="max"),
        "300 classes": levels(X, data.labels(n, 300)),
        "alpha": levels(X, y, rule={"alpha": 0.05}),
        "label_bins": levels(X, random.random(n), label_bins=4),
        "given": levels(X, y, given=codes[:, 0]),
        "given, 100 levels": levels(X, y, given=(np.arange(n) % 100).astype(str)),
        "groups": levels(X, y, groups=np.arange(n) // 4),
        "merge": levels(X, y, merge=True),
        "numbers as text": levels(X.round(3).astype(str), y),
        "forward": levels(X, y, combine="forward"),
        "pairs": partial(chisift.pairs, X, y),
        "TableSelector": partial(chisift.TableSelector(k=20).fit, X, y),
    }


def _texts(scale):
    texts, y = (column[: 500 * scale] for column in data.corpus("20news"))

    def counted(documents=texts, labels=y, **options):
        return lambda: chisift.count_text(documents, labels, **options).top()

    calls = {
        "list": counted(),
        "Arrow": counted(pa.array(texts)),
        "Polars": counted(pl.Series(texts)),
    }
    calls |= {"pandas": counted(pd.Series(texts)), "tokens": counted([t.split() for t in texts])}
    for option, value in {
        "ngram_range": (1, 2),
        "stop_words": "english",
        "stem": "english",
        "emoji": True,
        "binary": True,
        "strip_markup": True,
        "lowercase": False,
        "strip_accents": "unicode",
        "token_pattern": r"\w+",
        "sample_weight": np.linspace(0, 1, len(y)),
    }.items():
        calls[option] = counted(**{option: value})
    calls["char_wb"] = counted(analyzer="char_wb", ngram_range=(2, 5))
    for name, selector in {
        "TextSelector": chisift.TextSelector(),
        "TextSelector, all": chisift.TextSelector(k="all"),
        "TextSelector, forward": chisift.TextSelector(k=200, combine="forward"),
        "TextSelector, families": chisift.TextSelector(k=200, families=True),
    }.items():
        calls[name] = partial(selector.fit_transform, texts, y)
    return calls


def _lists(scale):
    texts, y = (column[: 1500 * scale] for column in data.corpus("20news"))
    counts = chisift.count_text(texts, y)
    options = {
        "direction": "both",
        "against": y[0],
        "exact": False,
        "distinct": True,
        "details": True,
    }
    calls = {"top": counts.top} | {
        name: partial(counts.top, **{name: v}) for name, v in options.items()
    }
    return calls | {
        "lookup with details": partial(counts.lookup, "orbit"),
        "print": lambda: repr(counts.score()),
        "a + b": lambda: (counts + counts).n_features,
    }
