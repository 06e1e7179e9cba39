import openpyxl
import pytest
from sklearn.datasets import load_svmlight_file

from chisift.files.readers import limits

NAMED = {"text": ("t",), "label": "y"}


@pytest.mark.parametrize("block", [8, 1 << 20])
@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["1", '"01"', "null", "true"], ["1", "01", "true"]),
        (['"2024-01-02"', '"2024-01-03"'], ["2024-01-02", "2024-01-03"]),
        (['["a", " b"]', "[]", "null", "[1]"], [["a", "b"], ["1"]]),
    ],
)
def test_json_labels(read, save, monkeypatch, block, cells, labels):
    monkeypatch.setattr(limits, "BATCH_BYTES", block)
    path = save("".join(f'{{"t": "word", "y": {cell}}}\n' for cell in cells), "a.jsonl")
    assert read(path, **NAMED).labels == labels


def test_parquet_with_lists_of_labels(read, shared):
    result = read(shared / "reuters.parquet", label="labels")
    assert "2,108 rows without a label" in result.notes
    assert len(result.texts) == len(result.labels) == 10_794
    assert ["earn"] in result.labels


def test_chinese_is_recognised_as_text(read, shared):
    assert read(shared / "chinese.parquet").dataset.roles.text == ("text",)


def test_excel(read, tmp_path):
    book = openpyxl.Workbook()
    sheet = book.create_sheet("Data")
    for row in (["Survey"], [], ["age", "y"], [30, 1], [], [41, "NA"]):
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    result = read(tmp_path / "a.xlsx", label="y")
    assert result.batches[0].data.to_pydict() == {"age": [30, 41]}
    assert result.labels == ["1", "NA"]
    with pytest.raises(ValueError, match="--sheet takes 'Sheet', 'Data'"):
        read(tmp_path / "a.xlsx", sheet="other")


def test_arff(read, shared):
    result = read(shared / "vote.arff")
    assert result.batches[0].data.shape == (435, 16)
    assert sum(column.null_count for column in result.batches[0].data.columns) == 392
    assert set(result.labels) == {"democrat", "republican"}


def test_svmlight_without_an_extension(read, shared):
    result = read(shared / "heart_scale")
    assert result.batches[0].data.shape == (270, 13)
    assert result.dataset.feature_columns[0] == "1"
    assert set(result.labels) == {"1", "-1"}


def test_svmlight_files_share_their_numbering(read, save):
    result = read(save("1,2 0:1\n", "a.svm"), save("2 2:5\n", "b.svm"))
    assert result.batches[0].data.toarray().tolist() == [[1, 0, 0], [0, 0, 5]]
    assert result.labels == [["1", "2"], ["2"]]


def test_one_folder_a_class(read, save, tmp_path):
    for name in ("b/deep/2.txt", "a/1.txt", "a/.DS_Store", "README"):
        save(name, name)
    result = read(tmp_path)
    assert (result.texts, result.labels) == (["a/1.txt", "b/deep/2.txt"], ["a", "b"])
    assert "1 file outside" in result.notes
    save(b"caf\xe9", "a/3.txt")
    with pytest.raises(ValueError, match=r"3\.txt.*--encoding"):
        read(tmp_path)


@pytest.mark.parametrize("extension", ["jsonl", "parquet", "xlsx", "arff", "svm", "csv.zst"])
def test_a_file_in_another_format(read, save, extension):
    with pytest.raises(ValueError, match=rf"a\.{extension}.*--input-format"):
        read(save("not what the name says\n", f"a.{extension}"))


def test_a_missing_file(read, tmp_path):
    with pytest.raises(FileNotFoundError, match="does not exist"):
        read(tmp_path / "absent.csv")


def test_svmlight_is_read_as_scikit_learn_reads_it(read, shared, monkeypatch):
    monkeypatch.setattr(limits, "BATCH_BYTES", 5000)
    result, (X, y) = read(shared / "heart_scale"), load_svmlight_file(shared / "heart_scale")
    assert (result.batches[0].data != X).nnz == 0
    assert list(map(float, result.labels)) == y.tolist()


def test_svmlight_in_any_order_and_without_a_label(read, save):
    result = read(save("# note\n1,2 qid:4 3:+1\t1:2e1 # c\n 2:5\n\n+2\n", "a.svm"))
    assert result.batches[0].data.toarray().tolist() == [[20, 0, 1], [0, 5, 0], [0, 0, 0]]
    assert result.labels == [["1", "2"], [], ["2"]]
    result = read(save("1 1:1\n2:5\n", "a.svm"))
    assert (result.labels, result.batches[0].data.shape) == (["1"], (1, 2))


@pytest.mark.parametrize("line", ["1 1:1 1:2", "1 -1:1", "1 1", "a 1:1", "1 1:x", "1 1:1:1"])
def test_svmlight_names_its_bad_line(read, save, line):
    with pytest.raises(ValueError, match="line 4 is not svmlight"):
        read(save(f"1 1:1\n\n2 1:1\n{line}\n1 1:1\n{line}\n", "a.svm"))


@pytest.mark.parametrize("index", [6_710_886, 2**62])
def test_svmlight_with_indices_far_apart(read, save, index):
    result = read(save(f"1 2:1 {index}:3\n2 7:4\n", "a.svm"))
    assert result.dataset.feature_columns == ["2", "7", str(index)]
    assert result.batches[0].data.toarray().tolist() == [[1, 0, 3], [0, 4, 0]]
    assert "only the 3 that occur" in result.notes


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
@pytest.mark.parametrize(
    ("name", "start", "remedy"),
    [
        ("a.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "--input-format"),
        ("a.h5ad", b"\x89HDF\r\n\x1a\n\0\0\0\0\0\x08", r"\.X"),
    ],
)
def test_a_file_that_is_not_text(read, save, name, start, remedy, encoding):
    with pytest.raises(ValueError, match=f"is not a text file.*{remedy}"):
        read(save(start + bytes(range(256)), name), encoding=encoding)
