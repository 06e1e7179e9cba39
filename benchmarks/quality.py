"""`TextSelector`'s defaults beside `SelectKBest(chi2)`, on the standard test splits."""

from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

import chisift
from benchmarks import data
from benchmarks.defaults import CORPORA
from benchmarks.tables import judged

_MARGINS = {("20news", 200): 0.07, ("reuters", 200): 0.03}


def rows():
    for name, title in CORPORA.items():
        for k in (200, 1000):
            ours = _macro_f1(name, chisift.TextSelector(k=k))
            theirs = _macro_f1(name, CountVectorizer(), SelectKBest(chi2, k=k))
            margin, gain = _MARGINS.get((name, k), 0), ours - theirs
            shown = (
                f"{ours:.3f}",
                f"`SelectKBest`: {theirs:.3f}",
                f"{gain:+.3f}",
                f"{margin:+.2f}",
            )
            yield judged(f"{title}, k = {k:,}", *shown, gain >= margin)


def _macro_f1(name, *selection):
    (train, y), (test, truth) = data.corpus(name, "train"), data.corpus(name, "test")
    classifier = LinearSVC(random_state=0)
    if name == "reuters":
        binarizer, classifier = MultiLabelBinarizer().fit(y), OneVsRestClassifier(classifier)
        y, truth = binarizer.transform(y), binarizer.transform(truth)
    pipeline = make_pipeline(*selection, TfidfTransformer(sublinear_tf=True), classifier)
    return f1_score(truth, pipeline.fit(train, y).predict(test), average="macro", zero_division=0)
