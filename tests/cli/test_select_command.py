from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_svmlight_file
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectFdr, SelectFpr, SelectFwe, SelectKBest, chi2

from chisift import TextSelector


def lines(name):
    return Path(name).read_text("utf-8").splitlines()


def test_text_and_a_test_file_get_the_same_terms(chisift, news):
    test = pd.DataFrame({"Headline ": ["Basketball, basketball and profit", "nothing known"]})
    test.to_csv("test.csv", index=False)
    said = chisift("select news.csv -k 12 --ngrams 2 --output small.npz --apply-to test.csv").err
    assert "Kept 12 terms" in said
    selector = TextSelector(k=12, ngram_range=(1, 2)).fit(news.headline, news.topic)
    terms = selector.get_feature_names_out().tolist()
    assert lines("small.terms.txt") == lines("small-test.terms.txt") == terms
    assert lines("small.labels.txt") == news.topic.tolist()
    assert lines("small-test.labels.txt") == ["", ""]
    vectoriser = CountVectorizer(vocabulary=terms, ngram_range=(1, 2))
    for name, texts in (("small.npz", news.headline), ("small-test.npz", test["Headline "])):
        assert (sparse.load_npz(name) != vectoriser.transform(texts)).nnz == 0


def test_svmlight_numbers_classes_alike_in_both_files(chisift, news):
    news[:3].to_csv("test.csv", index=False)
    chisift("select news.csv -k 5 -o a.svm --apply-to test.csv --apply-output b.svm.gz")
    (X, y), (test_X, test_y) = (load_svmlight_file(n, n_features=5) for n in ("a.svm", "b.svm.gz"))
    assert lines("a.classes.txt") == ["1\tbusiness", "2\tscience", "3\tsports"]
    assert (test_X != X[:3]).nnz == 0
    assert test_y.tolist() == y[:3].tolist() == [3, 3, 3]


@pytest.mark.parametrize(
    ("flags", "reference"),
    [
        ("-k 2", SelectKBest(chi2, k=2)),
        ("--percentile 50", SelectKBest(chi2, k=3)),
        ("--threshold 20", SelectFpr(chi2, alpha=7.744e-6)),
        ("--alpha 0.01", SelectFdr(chi2, alpha=0.01)),
        ("--alpha 0.001 --control fwe", SelectFwe(chi2, alpha=0.001)),
        ("--alpha 0.001 --control fpr", SelectFpr(chi2, alpha=0.001)),
    ],
)
def test_rules_equal_scikit_learn(chisift, flags, reference):
    Path("narrow.svm").write_text("1 1:4 2:5\n")
    chisift(f"select counts.svm {flags} --no-exact --output out.npz --apply-to narrow.svm")
    expected = reference.fit_transform(*load_svmlight_file("counts.svm"))
    kept = reference.get_support()
    assert (sparse.load_npz("out.npz") != expected).nnz == 0
    assert lines("out.terms.txt") == [str(j + 1) for j in np.flatnonzero(kept)]
    narrow = sparse.load_npz("out-narrow.npz").toarray()
    np.testing.assert_array_equal(narrow, np.array([[4, 5, 0, 0, 0, 0]])[:, kept])


@pytest.mark.parametrize(
    ("suffix", "read"),
    [("csv", pd.read_csv), ("parquet", pd.read_parquet), ("xlsx", pd.read_excel)],
)
def test_a_table_keeps_its_columns_as_they_are(chisift, suffix, read):
    patients = pd.read_csv("patients.csv")
    patients.drop(columns="outcome").to_csv("new.csv", index=False)
    chisift(f"select patients.csv --label outcome -k 3 -o kept.{suffix} --apply-to new.csv")
    kept = ["smoker", "dose", "visits"]
    pd.testing.assert_frame_equal(read(f"kept.{suffix}"), patients[[*kept, "outcome"]])
    pd.testing.assert_frame_equal(read(f"kept-new.{suffix}"), patients[kept])


@pytest.mark.parametrize("spoilt", ["patients.csv", "new.csv"])
def test_if_either_output_fails_neither_is_written(chisift, folder, spoilt):
    patients = pd.read_csv("patients.csv")
    patients.to_csv("new.csv", index=False)
    patients.loc[0, "town"] = "x" * 40_000
    patients.to_csv(spoilt, index=False)
    Path("kept.xlsx").write_text("earlier")
    before = set(folder.iterdir())
    line = "select patients.csv --label outcome -o kept.xlsx --apply-to new.csv"
    assert "than Excel allows" in chisift(line, status=2).err
    assert set(folder.iterdir()) == before
    assert Path("kept.xlsx").read_text() == "earlier"


def test_a_file_beside_the_matrix_never_replaces_an_input(chisift):
    Path("news.csv").rename("out.labels.txt")
    assert "would replace" in chisift("select out.labels.txt -o out.npz", status=2).err
    assert lines("out.labels.txt") == lines("examples/headlines.csv")


@pytest.mark.parametrize(("flags", "options"), [("", {}), ("--pairs", {"pairs": True})])
def test_a_table_with_text_becomes_the_table_selectors_matrix(chisift, tickets, flags, options):
    from chisift import TableSelector

    X = tickets.drop(columns="escalated")
    X[:7].to_csv("new.csv", index=False)
    chisift(f"select tickets.csv --label escalated -k 5 {flags} -o a.npz --apply-to new.csv")
    selector = TableSelector(5, **options).fit(X, tickets.escalated)
    assert lines("a.terms.txt") == selector.get_feature_names_out().tolist()
    assert "body: refund" in lines("a.terms.txt")
    assert lines("a.labels.txt") == tickets.escalated.tolist()
    assert (sparse.load_npz("a.npz") != selector.transform(X)).nnz == 0
    assert (sparse.load_npz("a-new.npz") != selector.transform(X[:7])).nnz == 0


def test_free_text_is_kept_whole_in_a_table(chisift, tickets):
    said = chisift("select tickets.csv --label escalated -k 2 -o kept.csv").err
    assert "end --output in .npz" in said
    pd.testing.assert_frame_equal(pd.read_csv("kept.csv"), tickets[["body", "plan", "escalated"]])


def test_no_cell_is_lost_when_text_is_given_types(chisift, save_rows):
    rows = [(i % 20, f"{i % 3:03}", ["1.1", "1.10"][i % 2], i % 2) for i in range(200)]
    rows[150] = ("see notes", *rows[150][1:])
    save_rows("t.csv", [("age", "zip", "code", "y"), *rows])
    chisift("select t.csv --label y -k 3 -o kept.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("kept.parquet"), pd.read_csv("t.csv", dtype=str))


@pytest.mark.parametrize("output", ["kept.csv", "kept.parquet"])
def test_a_tall_table_is_written_a_batch_at_a_time(chisift, monkeypatch, output):
    from chisift.cli import reducing

    n_rows, sizes = 1_200_000, []

    def write_table(path, tables, *more, write=reducing.write_table):
        return write(path, (sizes.append(len(table)) or table for table in tables), *more)

    monkeypatch.setattr(reducing, "write_table", write_table)
    y = np.arange(n_rows) % 2
    frame = pd.DataFrame({"a": y + np.arange(n_rows) % 3, "b": np.arange(n_rows) % 5, "y": y})
    frame.to_parquet("tall.parquet", row_group_size=100_000)
    chisift(f"select tall.parquet --label y -k 1 -o {output}")
    assert max(sizes) < sum(sizes) == n_rows
    read = pd.read_csv if output.endswith("csv") else pd.read_parquet
    pd.testing.assert_frame_equal(read(output), frame[["a", "y"]])


def test_several_labels_a_row_are_written_beside_the_matrix(chisift, save_rows):
    save_rows("t.csv", [("text", "tags"), ("aa bb", "x|y"), ("aa", "x"), ("cc", "z")])
    chisift("select t.csv --text text --label tags --label-separator '|' -k 2 -o a.npz")
    assert lines("a.labels.txt") == ["x\ty", "x", "z"]
