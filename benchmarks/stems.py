"""What ``stem="english"`` does to macro-F1 at 200 terms, on the standard test splits."""

from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

import chisift
from benchmarks import data

_CORPORA = {"20news": "20 Newsgroups", "reuters": "Reuters", "banking": "Banking77"}


def rows():
    for name, title in _CORPORA.items():
        words, stems = _macro_f1(name, None), _macro_f1(name, "english")
        shown = {"Words": f"{words:.3f}", "Stems": f"{stems:.3f}"}
        yield {"Corpus": title} | shown | {"Change": f"{stems - words:+.3f}"}


def _macro_f1(name, stem):
    (train, y), (test, truth) = data.corpus(name, "train"), data.corpus(name, "test")
    classifier = LinearSVC(random_state=0)
    if name == "reuters":
        binarizer, classifier = MultiLabelBinarizer().fit(y), OneVsRestClassifier(classifier)
        y, truth = binarizer.transform(y), binarizer.transform(truth)
    terms = chisift.TextSelector(k=200, stem=stem)
    pipeline = make_pipeline(terms, TfidfTransformer(sublinear_tf=True), classifier)
    return f1_score(truth, pipeline.fit(train, y).predict(test), average="macro", zero_division=0)
