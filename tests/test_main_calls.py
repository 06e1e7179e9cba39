"""One call of each kind, through each dependency. `make floors` runs it on their oldest releases.

So it needs nothing that only the other tests install.
"""

import pickle
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.stats import chi2_contingency
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import chi2
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import chisift
from chisift.cli import run

EXAMPLES = Path(__file__).parents[1] / "examples"
CUSTOMERS, NEWS = (pd.read_csv(EXAMPLES / f"{name}.csv") for name in ("customers", "headlines"))
CONTRACT = chi2_contingency(pd.crosstab(CUSTOMERS.contract, CUSTOMERS.churned)).statistic


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")


def best(scores):
    row = scores.to_dicts()[0]
    return row["feature"], pytest.approx(row["score"])


@pytest.mark.parametrize("container", [sparse.csr_array, lambda X: X.toarray()])
def test_a_matrix(container):
    X = CountVectorizer().fit_transform(NEWS.headline)
    np.testing.assert_allclose(
        chisift.chi2(container(X), NEWS.topic), chi2(X, NEWS.topic), 1e-9, 1e-12
    )
    found = chisift.score(container(X), NEWS.topic)
    assert (found.method, 0 < found.pvalue.min() < 0.01) == ("chi2", True)


@pytest.mark.parametrize("library", ["pandas", "pyarrow.csv", "polars", "duckdb", "dask.dataframe"])
def test_a_table(library):
    module = pytest.importorskip(library)
    table = getattr(module, "scan_csv", module.read_csv)("customers.csv")
    scores = chisift.score(table, "churned", details=True)
    assert best(scores) == ("contract", CONTRACT)
    assert "10 bins" in repr(scores)
    assert list(scores.not_ranked) == ["customer_id"]


def test_covariates_groups_pairs_and_comparisons():
    given = chisift.score(CUSTOMERS, "churned", given=["payment", "charge"])
    grouped = chisift.score(CUSTOMERS, "churned", groups=np.arange(len(CUSTOMERS)) // 2)
    assert best(given)[0] == best(grouped)[0] == "contract"
    assert {*chisift.pairs(CUSTOMERS, "churned").to_dicts()[0].values()} >= {"router", "line"}
    assert chisift.compare(NEWS.headline, NEWS.topic, ["chi2"], [20], cv=2).best["macro_f1"] > 0.4


@pytest.mark.parametrize(
    ("text", "options", "term"),
    [
        ("Die Häuser", {"stop_words": "german"}, "häuser"),
        ("the refunds", {"stop_words": "english", "stem": "english"}, "refund"),
        ("<b>Café</b>", {"strip_markup": True, "strip_accents": "unicode"}, "cafe"),
        ("ภาษาไทย", {}, "ภาษา"),
        ("清华大学", {"tokenizer": "jieba"}, "清华大学"),
        ("👍🏽", {"emoji": True}, "👍"),
    ],
)
def test_text(text, options, term):
    features = chisift.count_text([text, "other"], [0, 1], **options).features.tolist()
    assert any(each.startswith(term) for each in features)
    assert not {"die", "the", "refunds"} & set(features)


def test_selectors_in_a_pipeline_and_stored():
    for selector, X, y in (
        (chisift.TextSelector(k=30), NEWS.headline, NEWS.topic),
        (chisift.TableSelector(k=8), CUSTOMERS.drop(columns="churned"), CUSTOMERS.churned),
    ):
        model = pickle.loads(pickle.dumps(make_pipeline(selector, LogisticRegression()).fit(X, y)))
        assert model.score(X, y) > 0.75
        selector.save("saved")
        assert (chisift.load("saved").transform(X) != selector.transform(X)).nnz == 0
    kept = chisift.Selector(k=1).set_output(transform="pandas").fit_transform(CUSTOMERS, "churned")
    assert list(kept) == ["contract"]


@pytest.mark.parametrize("format", ["csv", "jsonl", "parquet", "xlsx", "arff", "csv.zst"])
def test_files(format):
    assert run(["select", "customers.csv", "--label", "churned", "-o", f"kept.{format}"]) == 0
    rows = chisift.read(f"kept.{format}", label="churned")
    assert best(chisift.score(rows.X, rows.y)) == ("contract", CONTRACT)


@pytest.mark.parametrize(
    "line",
    [
        "rank headlines.csv --details --report page.html -o out.png",
        "rank customers.csv --label churned --report page.html -o out.xlsx",
        "pairs customers.csv --label churned --report page.html -o out.csv",
        "select headlines.csv -o out.svmlight",
        "count customers.csv --label churned -o out.counts",
    ],
)
def test_commands(line):
    assert run(line.split()) == 0
    assert Path(line.split()[-1]).stat().st_size > 100


def test_only_stems_need_pystemmer(monkeypatch):
    monkeypatch.setitem(sys.modules, "Stemmer", None)
    assert chisift.TextSelector(k=2).fit(NEWS.headline, NEWS.topic).transform(["a"]).shape == (1, 2)
    with pytest.raises(ModuleNotFoundError, match="stem needs PyStemmer"):
        chisift.count_text(NEWS.headline, NEWS.topic, stem="english")


def test_a_polars_that_cannot_give_batches_is_named(monkeypatch):
    polars = pytest.importorskip("polars")
    monkeypatch.delattr(polars.LazyFrame, "collect_batches")
    with pytest.raises(ValueError, match=r"needs Polars 1\.34"):
        chisift.score(polars.scan_csv("customers.csv"), "churned")
