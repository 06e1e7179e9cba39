import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.datasets import load_svmlight_file

from chisift.files.readers import limits
from chisift.files.readers.parquet import ParquetSource
from chisift.files.readers.sources import InputFile

NAMED = {"text": ("t",), "label": "y"}


@pytest.mark.parametrize("block", [8, 1 << 20])
@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["1", '"01"', "null", "true"], ["1", "01", "true"]),
        (['"2024-01-02"', '"2024-01-03"'], ["2024-01-02", "2024-01-03"]),
        (['"a"', "NaN", '"b"'], ["a", "b"]),
        (['["a", NaN]', '["b"]'], [["a"], ["b"]]),
        (['["2024-01-02"]', '["2024-01-03T04:05"]'], [["2024-01-02"], ["2024-01-03T04:05"]]),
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
    result = read(tmp_path / "a.xlsx", label="y", nominal=("y",))
    assert result.X.to_pydict() == {"age": [30, 41]}
    assert result.labels == ["1", "NA"]
    with pytest.raises(ValueError, match="--sheet takes 'Sheet', 'Data'"):
        read(tmp_path / "a.xlsx", sheet="other")


def test_arff(read, shared):
    result = read(shared / "vote.arff")
    assert result.X.shape == (435, 16)
    assert sum(column.null_count for column in result.X.columns) == 392
    assert set(result.labels) == {"democrat", "republican"}


def test_svmlight_without_an_extension(read, shared):
    result = read(shared / "heart_scale")
    assert result.X.shape == (270, 13)
    assert result.dataset.feature_columns[0] == "1"
    assert set(result.labels) == {"1", "-1"}


def test_svmlight_files_share_their_numbering(read, save):
    result = read(save("1,2 0:1\n", "a.svm"), save("2 2:5\n", "b.svm"))
    assert result.X.toarray().tolist() == [[1, 0, 0], [0, 0, 5]]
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
    assert (result.X != X).nnz == 0
    assert list(map(float, result.labels)) == y.tolist()


def test_svmlight_in_any_order_and_without_a_label(read, save):
    result = read(save("# note\n1,2 qid:4 3:+1\t1:2e1 # c\n 2:5\n\n+2\n", "a.svm"))
    assert result.X.toarray().tolist() == [[20, 0, 1], [0, 5, 0], [0, 0, 0]]
    assert result.labels == [["1", "2"], [], ["2"]]
    result = read(save("1 1:1\n2:5\n", "a.svm"))
    assert (result.labels, result.X.shape) == (["1"], (1, 2))


@pytest.mark.parametrize("line", ["1 1:1 1:2", "1 -1:1", "1 1", "a 1:1", "1 1:x", "1 1:1:1"])
def test_svmlight_names_its_bad_line(read, save, line):
    with pytest.raises(ValueError, match="line 4 is not svmlight"):
        read(save(f"1 1:1\n\n2 1:1\n{line}\n1 1:1\n{line}\n", "a.svm"))


@pytest.mark.parametrize("index", [6_710_886, 2**62])
def test_svmlight_with_indices_far_apart(read, save, index):
    result = read(save(f"1 2:1 {index}:3\n2 7:4\n", "a.svm"))
    assert result.dataset.feature_columns == ["2", "7", str(index)]
    assert result.X.toarray().tolist() == [[1, 0, 3], [0, 4, 0]]
    assert "only the 3 that occur" in result.notes


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_a_file_that_is_not_text(read, save, encoding):
    content = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256))
    with pytest.raises(ValueError, match=r"is not a text file.*--input-format"):
        read(save(content, "a.png"), encoding=encoding)


@pytest.mark.parametrize(
    ("name", "start", "advice"),
    [
        ("a.dta", b"r\x02\x01\0", r"Stata.*pandas\.read_stata\('.*a\.dta'\)"),
        ("a", b"<stata_dta><header>", "read_stata"),
        ("a.SAV", b"$FL2@(#) IBM", r"SPSS.*read_spss"),
        ("a.txt", b"%%MatrixMarket matrix coordinate real general\n", r"scipy\.io\.mmread"),
        ("a.npz", b"PK\x03\x04", r"scipy\.sparse\.load_npz"),
        ("a.h5ad", b"\x89HDF\r\n\x1a\n", r"read_h5ad.*obs"),
    ],
)
def test_another_programs_format_is_refused_by_name(read, save, name, start, advice):
    with pytest.raises(ValueError, match=advice):
        read(save(start, name))


@pytest.mark.parametrize("as_array", [False, True])
@pytest.mark.parametrize("late", ["z", "é", "x ", 'a"b'])
def test_a_late_json_key_is_a_column(read, save, monkeypatch, as_array, late):
    monkeypatch.setattr(limits, "BATCH_BYTES", 100)
    rows = [{"x": '},"z":', "y": n % 2} for n in range(50)] + [{"x": "b", "y": 1, late: 7}]
    content = json.dumps(rows) if as_array else "\n".join(map(json.dumps, rows))
    path = save(content, "a.json")
    assert read(path, label="y").X[late].to_pylist() == [None] * 50 + [7]
    if late == "z":
        assert read(path, text=("x",), label="z").labels == ["7"]
    monkeypatch.setattr(limits, "MAX_JSON_KEYS", 2)
    with pytest.raises(ValueError, match="the limits are 2 keys"):
        read(path, label="y")


def test_a_bad_json_line_in_a_late_block(read, save, monkeypatch):
    monkeypatch.setattr(limits, "BATCH_BYTES", 50)
    with pytest.raises(ValueError, match="line 31: not a whole JSON object"):
        read(save('{"t": "a", "y": 1}\n' * 30 + '{"t": \n', "a.jsonl"), **NAMED)


def parquet_source(table, path, **options):
    pq.write_table(table, path, **options)
    return ParquetSource(path.name, [InputFile.named(str(path), "utf-8")])


def test_parquet_keeps_its_dictionaries_only_on_request(tmp_path):
    rows = range(20_000)
    table = pa.table({"id": [f"c{n}" for n in rows], "job": ["ab"[n % 2] for n in rows], "n": rows})
    source = parquet_source(table, tmp_path / "a.parquet", row_group_size=7000)
    assert pa.concat_tables(source.tables(source.columns)) == table
    encoded = pa.concat_tables(source.encoded_tables(source.columns))
    assert list(map(pa.types.is_dictionary, encoded.schema.types)) == [False, True, False]
    assert encoded.cast(table.schema) == table


def test_parquet_batches_of_repeated_texts_stay_small(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "BATCH_BYTES", 1 << 20)
    source = parquet_source(pa.table({"t": ["x" * 10_000] * 2000}), tmp_path / "a.parquet")
    sizes = [table.nbytes for table in source.tables(["t"])]
    assert max(sizes) < 2 << 20 < sum(sizes)


@pytest.mark.parametrize("method", ["tables", "encoded_tables"])
def test_parquet_with_bytes_that_are_not_utf8(tmp_path, method):
    column = pa.array([b"caf\xe9"] * 9).view(pa.string())
    source = parquet_source(pa.table({"t": column}), tmp_path / "a.parquet")
    with pytest.raises(ValueError, match="cannot be read as Parquet"):
        list(getattr(source, method)(["t"]))
