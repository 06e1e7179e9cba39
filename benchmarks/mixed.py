"""Tweets beside ordinary columns: `TableSelector` and scikit-learn's `ColumnTransformer`."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC

import chisift
from benchmarks import data
from benchmarks.tables import faster, headline, judged
from benchmarks.timing import race

#: The macro-F1 to reach with each number of features.
TARGETS = {50: 0.640, 200: 0.708}
_PEER = "ColumnTransformer and SelectKBest"


def rows():
    X, y = tweets(data.FOLDER)
    for k, target in TARGETS.items():
        selectors = chisift.TableSelector(k), _by_hand(k)
        ours, theirs = (macro_f1(each, X, y) for each in selectors)
        work, gain = f"Macro-F1 of {k} features of airline tweets", f"{ours - theirs:+.3f}"
        yield judged(
            work, f"{ours:.3f}", f"{_PEER}: {theirs:.3f}", gain, f"{target:.3f}", ours >= target
        )
        times, _ = race(*(partial(each.fit, X, y) for each in selectors))
        work = f"`TableSelector(k={k}).fit`, airline tweets beside their columns"
        yield headline(work, faster(work, times[0], _PEER, times[1], 3))


def tweets(folder):
    X = pd.read_parquet(folder / "airline.parquet").drop(columns="tweet_created")
    return X, X.pop("airline_sentiment").to_numpy()


def _by_hand(k):
    columns = make_column_transformer(
        (CountVectorizer(), "text"),
        (OneHotEncoder(handle_unknown="ignore"), ["airline", "user_timezone", "retweet_count"]),
    )
    return make_pipeline(columns, SelectKBest(chi2, k=k))


def macro_f1(selector, X, y):
    model = make_pipeline(selector, TfidfTransformer(sublinear_tf=True), LinearSVC(random_state=0))
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    return np.mean(cross_val_score(model, X, y, cv=folds, scoring="f1_macro", error_score="raise"))
