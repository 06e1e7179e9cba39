"""A mistake gives one line that names its cause, exit status 2, and no change on disk."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from chisift.files.readers import limits

TABLE = "patients.csv --label outcome"
MISTAKES = {
    "rnak news.csv": "No such command",
    "rank": "Missing argument",
    "rank ''": "it is empty",
    "rank news.csv --lable topic": "--label",
    "rank absent.csv": "absent.csv does not exist",
    "rank min_df.csv": "Error: min_df.csv does not exist",
    "rank absent.counts": "absent.counts: No such file",
    "rank examples": "no folders in it",
    "rank empty.csv": "is empty",
    "rank latin.csv": "--encoding",
    "rank binary.csv": "--input-format",
    "rank binary.parquet": "damaged",
    "rank binary.xlsx": "damaged",
    "rank binary.csv.gz": "damaged",
    "rank binary.counts": "binary.counts",
    "rank news.csv --encoding klingon": "--encoding",
    "rank news.csv --input-format jsonl": "line 1",
    "rank news.csv --input-format arff": "ARFF",
    "rank news.csv --input-format svmlight": "not svmlight",
    "rank news.csv --delimiter ::": "one ASCII character",
    "rank news.csv --text body": "1 'headline', 2 'topic'",
    "rank news.csv --label 3": "no column '3' for --label",
    "rank news.csv --text 1 --label 1": "two roles",
    "rank news.csv --exclude headline": "no column to rank",
    "rank news.csv patients.csv": "no column 'headline'",
    "rank news.csv counts.svm": "Read it separately",
    "rank patients.csv": "Choose with --label",
    "rank news.csv --top 0": "--top",
    "rank news.csv --top ten": "whole number",
    f"rank news.csv --threads {10**30}": "--threads",
    "rank news.csv --ngrams 0": "--ngrams",
    "rank news.csv --ngrams 3-2": "--ngrams",
    "rank news.csv --min-df 1.5": "--min-df",
    "rank news.csv --min-df 500": "Lower --min-df",
    "rank news.csv --stop-words klingon": "english or a file",
    "rank news.csv --stop-words examples": "english or a file",
    "rank news.csv --stop-words latin.csv": "UTF-8",
    "rank news.csv --memory-limit lots": "--memory-limit",
    "rank news.csv --memory-limit 1kB": "Raise --memory-limit",
    "rank news.csv --method chi": "Did you mean 'chi2'",
    "rank news.csv --method pmi --yates": "--yates has no meaning",
    "rank news.csv --method doc_freq --class sports": "no score for one class",
    "rank news.csv --combine sum": "round_robin",
    "rank news.csv --class sport": "Did you mean 'sports'",
    "rank news.csv --class sports --overall": "Use one kind",
    "rank news.csv --class sports --against sports": "with itself",
    "rank news.csv --against ''": "it is empty",
    "rank news.csv --label-separator e --against sports": "--against has no meaning",
    "rank news.csv --bins 3": "--bins has no meaning",
    "rank counts.svm --method chi2 --bins 3": "--bins has no meaning",
    "rank counts.svm --label 1": "no named columns",
    "rank negative.svm": "row 2, column '1'",
    f"rank {TABLE} --ngrams 2": "--ngrams has no meaning",
    f"rank {TABLE} --method chi2_categorical --min-df 2": "--min-df",
    f"rank {TABLE} --bins 1000000000": "--bins",
    f"rank {TABLE} --weight town": "line 2",
    f"rank {TABLE} --method chi2": "--exclude",
    "rank odd.parquet --text text --label label --weight zero": "--weight",
    "rank odd.parquet --text zero --label label": "no text has a term",
    "rank odd.parquet --text bytes --label label": "binary data",
    "rank odd.parquet --text text --label bytes": "--label",
    "rank odd.parquet --text text --label none": "no row has a label",
    "rank odd.parquet --text text --label label --weight bytes": "--weight",
    "rank odd.parquet --text text --label label --weight list": "--weight",
    "rank odd.parquet --exclude text --exclude list --exclude zero": "--label",
    "rank news.csv --output news.csv": "would replace",
    "rank news.csv --report ./news.csv": "would replace",
    "rank news.csv --stop-words empty.csv -o empty.csv": "would replace",
    "rank news.csv -o a.txt --report a.txt": "different names",
    "rank news.csv -o absent/top.csv": "folder does not exist",
    "rank news.csv -o examples": "not a plain file",
    "rank news.csv -o top.parquet": ".csv, .json or .txt",
    "rank news.csv -o top.jpg": ".png, .svg or .pdf",
    "rank news.csv -o top.png --format csv": "--format says otherwise",
    "rank news.csv --report top.pdf": ".html",
    "rank news.csv --passages": "--report",
    f"rank {TABLE} --passages --report a.html": "--text",
    "rank news.csv --merge": "--merge",
    "rank news.csv --families --ngrams 2-3": "Start --ngrams at 1",
    f"rank {TABLE} --weight-type sampling": "without --weight",
    f"rank {TABLE} --weight dose --weight-type frequency": "--weight-type sampling",
    f"rank {TABLE} --groups nosuch": "no column 'nosuch' for --groups",
    f"rank {TABLE} --bins dose=2,1": "rising edges",
    f"rank {TABLE} --bins dose=": "rising edges",
    f"rank {TABLE} --bins dose=nan": "rising edges",
    f"rank {TABLE} --bins dos=1": "Did you mean 'dose'",
    f"rank {TABLE} --bins dose=1 --bins 5": "not both",
    f"rank {TABLE} --decimal ';'": "--decimal",
    "rank news.csv --dayfirst": "--dayfirst has no meaning",
    "rank news.csv --no-dayfirst": "dayfirst has no meaning",
    f"rank {TABLE} --strip-markup": "--strip-markup has no meaning",
    f"count {TABLE} --given dose -o a.counts": "--nominal",
    f"select {TABLE} --pairs -o out.csv": "--pairs needs",
    f"rank {TABLE} --lookup dos": "Did you mean 'dose'",
    f"rank {TABLE} --distinct": "--distinct folds n-grams",
    "rank news.csv -o top.html": "--report",
    "rank news.csv -o ''": "it is empty",
    "rank news.csv --report -": "standard output",
    "count news.csv": "--output",
    "count news.csv -o -": "standard output",
    "count news.csv -o news.csv": "would replace",
    "select news.csv -o out.csv": ".npz or .svmlight",
    f"select {TABLE} -o out.png": ".parquet",
    f"select {TABLE} -o patients.csv": "would replace",
    "select news.csv -o out.npz -k 3 --alpha 0.1": "only one of -k",
    "select news.csv -o out.npz --alpha 5": "--alpha",
    "select news.csv -o out.npz --percentile nan": "--percentile",
    "select news.csv -o out.npz --control fwe": "--alpha",
    "select news.csv -o out.npz --alpha 0.1 --method pmi": "--alpha has no meaning",
    "select news.csv -o out.npz --threshold 1e9": "No feature passes",
    "select news.csv -o out.npz --apply-output b.npz": "--apply-to",
    "select news.csv -o out.npz --apply-to absent.csv": "does not exist",
    "select news.csv -o out.npz --apply-to patients.csv": "no column 'headline'",
    "select news.csv -o out.npz --apply-to counts.svm": "svmlight",
    f"select {TABLE} -o out.npz --apply-to news.csv": "column",
    f"select {TABLE} -o out.csv --apply-to news.csv": "lacks the kept column",
    "compare news.csv -k 10,x": "-k",
    "compare news.csv --methods chi2:sum": "round_robin",
    "compare news.csv --folds 1": "--folds",
    "compare news.csv --folds 30": "Lower --folds",
    "compare news.csv --folds 3 --test news.csv": "Give one of them",
    "compare negative.svm --folds 2": "--methods chi2_categorical",
    "compare odd.parquet --text text --label zero": "only one class",
    f"compare {TABLE} --methods chi2": "'town'",
}
WITH_COUNTS = {
    "rank a.counts b.counts": "--ngrams",
    "rank a.counts news.csv": "Count those first",
    "rank a.counts --ngrams 2": "no meaning for saved counts",
    "rank a.counts --combine cover": "--combine round_robin",
    "rank a.counts --method chi2_categorical": "cannot be computed from counts of text",
    "select a.counts -o out.npz": "needs rows",
    "compare a.counts": "needs rows",
    "count a.counts -o a.counts": "would replace",
}


@pytest.fixture
def refused(chisift, folder):
    def contents():
        return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}

    def refused(line):
        before, outcome = contents(), chisift(line, status=2)
        (message,) = outcome.err.splitlines()
        assert message.startswith("Error: ")
        assert (outcome.out, contents()) == ("", before)
        return message

    return refused


@pytest.mark.parametrize("line", MISTAKES)
def test_a_mistake(refused, line):
    Path("empty.csv").touch()
    Path("latin.csv").write_bytes(b"text,label\ncaf\xe9 noir,a\n")
    Path("negative.svm").write_text("1 1:1\n2 1:-1\n1 1:1\n2 1:-1\n")
    for suffix in ("csv", "csv.gz", "parquet", "xlsx", "counts"):
        Path(f"binary.{suffix}").write_bytes(bytes(range(256)))
    odd = {"text": ["aa", "bb"], "label": ["x", "y"], "zero": [0, 0], "none": [None, None]}
    pq.write_table(pa.table(odd | {"bytes": [b"\xff", b"\xfe"], "list": [[1], [2]]}), "odd.parquet")
    assert MISTAKES[line] in refused(line)


@pytest.mark.parametrize("line", WITH_COUNTS)
def test_a_mistake_with_saved_counts(chisift, refused, line):
    chisift("count news.csv -o a.counts")
    chisift("count news.csv --ngrams 2 -o b.counts")
    assert WITH_COUNTS[line] in refused(line)


@pytest.mark.parametrize(("n_classes", "repeats"), [(2500, 1), (limits.MAX_CLASSES + 1, 2)])
def test_an_identifier_is_not_a_label(refused, save_rows, n_classes, repeats):
    save_rows("ids.csv", [("text", "id"), *[("aa bb", i) for i in range(n_classes)] * repeats])
    assert "looks like an identifier" in refused("rank ids.csv --text text --label id")


@pytest.mark.slow
def test_the_most_classes_allowed(chisift, save_rows):
    rows = [(f"t{i}", i) for i in range(limits.MAX_CLASSES)]
    save_rows("many.csv", [("text", "id"), *rows * 2])
    assert len(chisift("rank many.csv --text text --format csv").frame) == limits.MAX_CLASSES


def test_a_row_past_the_limit(refused, save_rows, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROW_BYTES", 1 << 20)
    save_rows("long.csv", [("text", "label"), ("aa", "x"), ("bb " * (1 << 19), "y")])
    assert "more than 1 MB" in refused("rank long.csv --text text")
