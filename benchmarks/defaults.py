"""Candidates for `TextSelector`'s defaults, cross-validated on the training splits alone."""

import chisift
from benchmarks import data

CORPORA = {"20news": "20 Newsgroups", "reuters": "Reuters"}
_SIZES = (200, 1000)
_METHODS = [
    f"{method}:{combine}"
    for method in ("chi2_docs", "chi2_tf", "info_gain")
    for combine in ("max", "round_robin", "cover")
]


def rows():
    for min_df, methods in ((None, ["chi2:max", *_METHODS]), (3, _METHODS[2::3])):
        results = {
            title: chisift.compare(
                *data.corpus(name, "train"), methods, _SIZES, cv=5, min_df=min_df
            )
            for name, title in CORPORA.items()
        }
        for method in methods:
            scores = {
                f"{title}, {row['k']:,}": row["macro_f1"]
                for title, result in results.items()
                for row in result
                if row["method"] == method
            }
            scores["Mean"] = sum(scores.values()) / len(scores)
            names = dict(zip(("Method", "Combine"), method.split(":"), strict=True))
            shown = {heading: f"{score:.3f}" for heading, score in scores.items()}
            yield names | {"`min_df`": str(min_df or 1)} | shown
