"""Yang and Pedersen's comparison of 1997, repeated with three more ways of choosing."""

from functools import partial

import chisift
from benchmarks import data
from benchmarks.defaults import CORPORA
from benchmarks.tables import DOCS

_METHODS = (
    *("chi2_docs", "info_gain", "doc_freq", "term_strength", "pmi"),
    *("chi2_tf", "chi2_docs:round_robin", "chi2_docs:cover"),
)
_FOND_OF_RARE_TERMS = ("term_strength", "pmi")
_SIZES, _SHOWN = (100, 200, 500, 1000, 2000, 5000, 10_000), (200, 2000)


def rows():
    results, pruned = {}, {}
    for name, title in CORPORA.items():
        train, test = data.corpus(name, "train"), data.corpus(name, "test")
        compare = partial(chisift.compare, *train, test=test, stop_words="english")
        results[title] = compare(_METHODS, _SIZES)
        pruned[title] = compare(_FOND_OF_RARE_TERMS, _SHOWN, min_df=10)
        figure = results[title].plot()
        figure.suptitle(title)
        figure.savefig(DOCS / "images" / f"choosing-{name}.png", dpi=90)
    yield from (_row(f"`{method}`", method, results) for method in _METHODS)
    yield from (_row(f"`{each}`, `min_df=10`", each, pruned) for each in _FOND_OF_RARE_TERMS)
    yield _row("all features", "all", results)


def _row(heading, method, results):
    return {"Method": heading} | {
        f"{title}, {k:,}": f"{row['macro_f1']:.3f} / {row['micro_f1']:.3f}"
        for title, result in results.items()
        for k in _SHOWN
        for row in result
        if row["method"] == method and (row["k"] == k or method == "all")
    }
