"""The command, the functions and the selectors give the same scores and the same choice."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

import chisift as library

pytestmark = pytest.mark.filterwarnings("ignore")
WAYS = ["joint", "max", "avg", "round_robin", "cover", "forward"]
FOR_COUNTS = {
    "method": st.sampled_from(["chi2", "chi2_docs", "chi2_tokens", "g2", "info_gain"]),
    "combine": st.sampled_from(WAYS),
    "min_df": st.sampled_from([2, 0.05]),
    "max_df": st.just(0.95),
}
FOR_TERMS = {
    "ngram_range": st.just((1, 2)),
    "lowercase": st.just(False),
    "stem": st.just("english"),
}
FOR_LEVELS = {
    "combine": st.sampled_from([*WAYS[:3], "forward"]),
    "nominal": st.just("age"),
    "numeric": st.just("n3"),
    "bins": st.sampled_from([2, 3, 6, "mdl"]),
    "missing": st.sampled_from(["level", "drop", "spread"]),
}
OPTIONS = {"text": FOR_COUNTS | FOR_TERMS, "matrix": FOR_COUNTS, "table": FOR_LEVELS}
RULES = st.sampled_from([{}, {"k": 5}, {"k": 60}, {"percentile": 40}])


def as_flags(options):
    special = {"ngram_range": "--ngrams 2", "lowercase": "--keep-case", "k": "-k {}"}
    return " ".join(
        special.get(name, f"--{name.replace('_', '-')} {{}}").format(value)
        for name, value in options.items()
    )


def written(kind, seed, weighted):
    """Write random data; return how to read it, and the same rows as Python has them."""
    random, n = np.random.default_rng(seed), 90
    y = np.arange(n) % random.integers(2, 5)
    counts = random.poisson(random.gamma(0.5, 0.6, (4, 120))[y])
    if kind == "matrix":
        dump_svmlight_file(counts + np.eye(n, 120, 30), y, "data.svm", zero_based=False)
        names = [str(j + 1) for j in range(120)]
        return "data.svm", {}, library.Rows(counts + np.eye(n, 120, 30), y, feature_names=names)
    if kind == "text":
        words = np.array([f"{'wW'[j % 2]}{j // 2}" for j in range(120)])
        frame = pd.DataFrame({"body": [" ".join(np.repeat(words, row)) for row in counts]})
    else:
        frame = pd.DataFrame(counts[:, :12]).add_prefix("n")
        frame["dose"], frame["age"] = random.random(n) + y, random.integers(20, 60, n) + 5 * y
        frame["town"] = random.choice(["Lyon", "Oslo", None], n)
    weights = random.integers(1, 4, n) if weighted else None
    frame.assign(y=y, **({"w": weights} if weighted else {})).to_csv("data.csv", index=False)
    roles = {"label": "y"}
    roles |= ({"weight": "w"} if weighted else {}) | ({"text": "body"} if kind == "text" else {})
    return "data.csv", roles, library.Rows(frame.body if kind == "text" else frame, y, weights)


@pytest.mark.slow
@pytest.mark.parametrize("kind", OPTIONS)
@settings(
    max_examples=20,
    phases=[Phase.generate],  # shrinking a failure would run the command for minutes
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(data=st.data(), seed=st.integers(0, 99), weighted=st.booleans(), rule=RULES)
def test_every_front_end(chisift, kind, data, seed, weighted, rule):
    options = data.draw(st.fixed_dictionaries({}, optional=OPTIONS[kind]))
    if options.get("combine") == "forward":
        options.pop("missing", None)  # it can only be a level there
    path, roles, rows = written(kind, seed, weighted)
    line = f"{path} {as_flags(roles)} {as_flags(options)}"
    options = {"method": "chi2_categorical"} | options if kind == "table" else options
    make = library.TextSelector if kind == "text" else library.Selector

    chisift(f"select {line} {as_flags(rule)} -o kept.{'csv' if kind == 'table' else 'npz'}")
    if kind == "table":
        kept = [name for name in pd.read_csv("kept.csv") if name not in roles.values()]
    else:
        kept = Path("kept.terms.txt").read_text("utf-8").splitlines()
    for each in (rows, library.read(path, **roles)):
        selector = make(**options, **rule).fit(each.X, each.y, each.sample_weight)
        names = each.feature_names if kind == "matrix" else None
        assert selector.get_feature_names_out(names).tolist() == kept

    ranked = chisift(f"rank {line} --overall --top 25 --format csv").frame
    options = {"method": "chi2_docs"} | options if kind == "text" else options
    selector = make(k=25, **options).fit(rows.X, rows.y, rows.sample_weight)
    np.testing.assert_allclose(selector.scores_[selector.ranking_[:25]], ranked.score, 1e-12)
    X, names = rows.X, rows.feature_names
    if kind == "text":
        terms = {name: options.pop(name) for name in FOR_TERMS if name in options}
        everything = library.TextSelector("doc_freq", "all", **terms).fit(X)
        X, names = everything.transform(X), everything.get_feature_names_out()
    if kind == "matrix":  # as the file is read: dense sums may round otherwise, and so break a tie
        X = sparse.csr_array(X)
    options |= {"k": 25} if options.get("combine") in ("cover", "forward") else {}
    scores = library.score(
        X, rows.y, sample_weight=rows.sample_weight, feature_names=names, **options
    )
    assert [row["feature"] for row in scores.to_dicts(25)] == ranked.feature.tolist()


def test_select_keeps_the_terms_of_text_selector_on_a_real_corpus(chisift, shared):
    chisift("select -k 200 -o kept.npz --text text --label label", shared / "banking.parquet")
    posts = pd.read_parquet(shared / "banking.parquet")
    terms = library.TextSelector(k=200).fit(posts.text, posts.label).get_feature_names_out()
    assert Path("kept.terms.txt").read_text("utf-8").splitlines() == terms.tolist()


def test_counts_of_the_command_add_to_those_of_python(chisift, save_rows):
    save_rows("stars.csv", [("text", "stars"), ("aa", 10), ("bb", 9)])
    chisift("count stars.csv --text text -o stars.counts")
    total = library.load("stars.counts") + library.count_text(["aa", "cc"], [10, 1])
    assert (total.classes.tolist(), total.class_sizes.tolist()) == ([1, 9, 10], [1, 1, 2])
