"""`compare` beside the same grid through `GridSearchCV`."""

from functools import partial

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import chisift
from benchmarks import data
from benchmarks.tables import faster, headline
from benchmarks.timing import race

_SIZES = [100, 200, 500, 1000, 2000, 5000]


def rows():
    texts, labels = data.corpus("20news", "train")
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    classifier = (TfidfTransformer(sublinear_tf=True), LinearSVC(dual=True, random_state=0))
    pipeline = make_pipeline(CountVectorizer(), SelectKBest(chi2), *classifier)
    grid = {"selectkbest__k": ["all", *_SIZES]}
    search = GridSearchCV(pipeline, grid, scoring="f1_macro", cv=folds, refit=False, n_jobs=-1)
    ours = partial(chisift.compare, texts, labels, ["chi2"], _SIZES, cv=folds)
    times, (result, _) = race(ours, partial(search.fit, texts, labels), rounds=1)
    np.testing.assert_allclose(result["macro_f1"], search.cv_results_["mean_test_score"], atol=2e-3)
    work = "20 Newsgroups' training split: `chi2`, six sizes and all features, five folds"
    yield headline(
        "`compare`, seven sizes and five folds",
        faster(work, times[0], "`GridSearchCV`", times[1], 6),
    )
