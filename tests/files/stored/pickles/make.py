"""How the pickles here were made: `python make.py COMMIT`, with that commit on the path.

The files never change, and b158279.pickle has only the entries of `objects`.
Each entry is an object's own pickle, beside what that release answered with it in plain data.
"""

import lzma
import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_selection import SelectKBest
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

import chisift

RANDOM = np.random.default_rng(0)
Y = np.arange(60) % 3
X = RANDOM.poisson(1 + np.outer(Y, np.arange(6) % 3))
FRAME = pd.DataFrame(
    {
        "town": RANDOM.choice(["Lyon", "Oslo", None], 60),
        "dose": RANDOM.random(60) + Y,
        "age": RANDOM.integers(20, 40, 60) + 5 * Y,
    }
)
WORDS = ["goal", "vote", "rain", "late", "İyi", "iyi", "Ver\xadsicherung", "バス", "パス", "don't"]
TEXTS = [" ".join([WORDS[y], *RANDOM.choice(WORDS, 4)]) for y in Y]
TAGS = [[f"t{y}", f"t{i % 2}"] for i, y in enumerate(Y)]
FIRST, REST = slice(40), slice(40, None)


def objects():
    """Yield each object's name, the object, and the input that `answers` gives it."""
    Selector, TextSelector = chisift.Selector, chisift.TextSelector
    terms = {"strip_accents": "unicode", "stop_words": ["don't"], "ngram_range": (1, 2)}
    yield "selector", Selector(k=2).fit(X, Y), X
    yield "selector of a frame", Selector("chi2_categorical", 2, bins=4).fit(FRAME, Y), FRAME
    yield "selector by cover", Selector("g2", 3, combine="cover", min_df=40).fit(X, Y), X
    yield "growing selector", Selector("chi2_docs", 2).partial_fit(X[FIRST], Y[FIRST]), X
    growing = Selector("chi2_categorical", 2, bins=4).partial_fit(FRAME[FIRST], Y[FIRST])
    yield "growing selector of a frame", growing, FRAME
    yield "text selector", TextSelector(k=25, **terms).fit(TEXTS, Y), TEXTS
    yield (
        "text selector with a test",
        TextSelector("g2", 5, tokenizer=str.split).fit(TEXTS, Y),
        TEXTS,
    )
    growing = TextSelector(k=25, **terms).partial_fit(TEXTS[FIRST], Y[FIRST])
    yield "growing text selector", growing, TEXTS
    yield "unfitted selector", Selector("g2", 2), X
    yield "unfitted text selector", TextSelector(k=3), ["late goal", "vote", "rain"] * 20
    yield "pipeline", make_pipeline(SelectKBest(chisift.chi2, k=2), MultinomialNB()).fit(X, Y), X
    counts = chisift.count_text(TEXTS, TAGS, min_df=2)
    counts.features  # noqa: B018 - what is cached is pickled too
    yield "text counts", counts, None
    yield "matrix counts", chisift.count(X, Y, sample_weight=Y + 0.5), None
    yield "category counts", chisift.count(FRAME, Y, categorical=True, missing="drop"), None
    scores = counts.score()
    scores.pvalue, scores.ranking  # noqa: B018
    yield "scores", scores, None
    yield "scores in turns", counts.score("info_gain", "round_robin"), None
    yield "scores of categories", chisift.score(FRAME, Y, "chi2_categorical"), None
    yield "top", counts.top(2, direction="both"), None
    yield "comparison", chisift.compare(X, Y, ["chi2"], [1, 3], cv=2), None


def later_objects():
    """Likewise, for what commit 263ee94 added."""
    Selector, TextSelector, count = chisift.Selector, chisift.TextSelector, chisift.count
    typed = FRAME.assign(
        day=pd.Timestamp("2024-01-01") + pd.to_timedelta(FRAME.age, "D"),
        zoned=pd.Timestamp("2024-01-01", tz="UTC") + pd.to_timedelta(FRAME.age, "h"),
        wait=pd.to_timedelta(FRAME.age, "s"),
        sure=Y > 0,
    )
    site = np.array(["north", "south"])[np.arange(60) // 7 % 2]
    yield "typed counts", count(typed, Y, categorical=True, bins=3), None
    yield "counts by mdl", count(typed, Y, categorical=True, bins="mdl", nominal="age"), None
    wide = sparse.csr_array((X[:, 1] / 1, (np.arange(60), np.arange(60) % 3)), (60, 400_000))
    yield "wide selector", Selector("chi2_categorical", 2).fit(wide, Y), wide
    yield "counts of stems", chisift.count_text(TEXTS, Y, stem="english", emoji=True), None
    yield "counts of bins of labels", count(X, FRAME.dose, label_bins=3), None
    yield "selector given", Selector("chi2_docs", 2).fit(X, Y, given=site), X
    yield "selector by alpha", Selector("chi2_docs", alpha=0.5, exact=True).fit(X, Y), X
    yield (
        "selector by forward",
        Selector("chi2_categorical", 2, combine="forward").fit(typed, Y),
        typed,
    )
    yield "text selector of stems", TextSelector(k=5, stem="english").fit(TEXTS, Y), TEXTS
    growing = Selector("chi2_categorical", 2, bins=4).partial_fit(typed[FIRST], Y[FIRST])
    yield "growing selector of dates", growing, typed
    yield "scores given", chisift.score(X, Y, "chi2_docs", given=site), None
    yield "scores of a trend", chisift.score(X, Y, "chi2_trend"), None
    yield "scores of sums", chisift.score(X, Y, "chi2"), None
    yield "scores in detail", chisift.score(X, Y, "chi2_docs", details=True), None
    yield "scores by forward", chisift.score(X, Y, "chi2_docs", "forward", k=2), None
    yield "scores of typed columns", chisift.score(typed, Y, "cramers_v"), None
    yield "top in detail", chisift.count_text(TEXTS, Y).top(2, details=True), None
    yield "top given", count(X, Y, given=site).top(2), None
    yield "top of levels", count(typed, Y, categorical=True, bins=3).lookup("day"), None
    yield (
        "rows",
        chisift.Rows(X.tolist(), Y.tolist(), feature_names=[*"abcdef"], notes=("a",)),
        None,
    )


def answers(name, stored, data):
    """Return what a user would get from an object, as lists and dictionaries."""
    if name.startswith("growing"):
        stored.partial_fit(data[REST], Y[REST])
    elif name.startswith("unfitted"):
        stored.fit(data, Y)
    if name == "rows":
        return [stored.X, stored.y, stored.given, stored.feature_names, list(stored.notes)]
    if name == "wide selector":
        return [stored.transform(data).toarray().tolist(), stored.scores_[:4].tolist()]
    if name == "pipeline":
        return stored.predict(data).tolist()
    if "selector" in name:
        reduced = stored.transform(data)
        reduced = reduced.toarray() if hasattr(reduced, "toarray") else reduced
        found = (stored.get_feature_names_out(), stored.scores_, stored.pvalues_, stored.ranking_)
        return [pd.DataFrame(reduced).to_csv(), *(np.asarray(each).tolist() for each in found)]
    if "counts" in name:
        whole = stored + stored
        return [stored.features.tolist(), whole.score().to_dicts(), stored.top(2).to_dicts()]
    if "scores" in name:
        return [stored.to_dicts(), stored.select(2).tolist(), np.asarray(stored.pvalue).tolist()]
    return [stored.to_dicts(), getattr(stored, "advice", None)]


if __name__ == "__main__":
    entries = {}
    for name, made, data in [*objects(), *later_objects()]:
        entries[name] = (pickle.dumps(made), answers(name, made, data))
    entries["functions"] = (
        pickle.dumps([getattr(chisift, name) for name in chisift.__all__]),
        chisift.__all__,
    )
    packed = lzma.compress(pickle.dumps(entries))
    Path(__file__).with_name(f"{sys.argv[1]}.pickle.xz").write_bytes(packed)
