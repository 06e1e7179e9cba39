"""Corpora as people keep them: files, folders, archives and fastText's lines."""

import gzip
import json
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from chisift.files.readers import limits

CLEAN = "text,label\nred apples are sweet,a\nthe team won again,b\n"
ROWS = ["red apples are sweet", "the team won again"], ["a", "b"]
QUICK = settings(
    max_examples=40,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


def rows(result):
    return result.texts, result.labels


@pytest.fixture
def zipped(tmp_path):
    def zipped(members, method=zipfile.ZIP_DEFLATED):
        with zipfile.ZipFile(tmp_path / "a.zip", "w", method) as archive:
            for name, content in members.items():
                archive.writestr(name, content)
        return tmp_path / "a.zip"

    return zipped


def test_a_file_for_each_class(read, save, zipped, tmp_path):
    good = save("\ufefffine, really\r\n\r\nvery good\r\n", "in/good.txt")
    bad = save(gzip.compress(b"awful"), "in/v1.bad.txt.gz")
    save("About these files", "in/README.md")
    whole = ["fine, really\r\n\r\nvery good\r\n", "awful"], ["good", "v1.bad"]
    assert rows(read(good, bad, label_from="file")) == whole
    lines = ["fine, really", "very good", "awful"], ["good", "good", "v1.bad"]
    archive = zipped({f"in/{path.name}": path.read_bytes() for path in good.parent.iterdir()})
    for paths in ([good, bad], [tmp_path / "in"], [archive]):
        assert rows(read(*paths, label_from="file", lines=True)) == lines
    assert read(good, bad, lines=True).labels == lines[1]
    assert read(good, lines=True, skip_rows=1).texts == ["very good"]


def test_a_folder_for_each_class(read, save, tmp_path, monkeypatch):
    paths = [save(name, name) for name in ("in/a.1/1.txt", "in/b/2.txt", "in/b/deep/3.txt")]
    expected = ["in/a.1/1.txt", "in/b/2.txt", "in/b/deep/3.txt"], ["a.1", "b", "b"]
    monkeypatch.chdir(tmp_path / "in/b")
    assert rows(read("../a.1/", ".", label_from="folder")) == expected
    assert rows(read("..", label_from="folder")) == expected
    assert read(paths[0], "2.txt", label_from="folder").labels == ["a.1", "b"]


def test_a_table_for_each_class(read, save):
    paths = save("file,x\n1,2\n3,4\n", "ill.csv"), save('{"x": 6, "file": 5}', "well.jsonl")
    result = read(*paths, label_from="file")
    assert result.X.to_pydict() == {"file": [1, 3, 5], "x": [2, 4, 6]}
    assert result.labels == ["ill", "ill", "well"]
    with pytest.raises(ValueError, match="--label and --label-from"):
        read(*paths, label_from="file", label="x")


@pytest.mark.parametrize(
    "members",
    [
        {"data.csv": CLEAN, "README.txt": "About", "__MACOSX/._data.csv": "\0"},
        {"set/": "", "set/data.csv": CLEAN, "set/docs/columns.txt": "About"},
        {"data/all.csv": CLEAN, "docs/columns.txt": "About"},
        {"a/1.txt": ROWS[0][0], "b/1.txt": ROWS[0][1], "index.csv": "file,year"},
        {"Collection": CLEAN, "readme": "About"},
        {"data.csv.gz": gzip.compress(CLEAN.encode())},
        {"a/1.txt": ROWS[0][0], "b/1.txt": ROWS[0][1], "README.md": "About"},
        {"x/y/b/1.txt": ROWS[0][1], "x/y/a/1.txt": ROWS[0][0], "x/LICENSE": "MIT"},
        {"a\\1.txt": ROWS[0][0], "../../b/1.txt": ROWS[0][1]},
    ],
)
def test_an_archive_is_read_as_its_content(read, zipped, tmp_path, members):
    assert rows(read(zipped(members))) == ROWS
    assert [path.name for path in tmp_path.iterdir()] == ["a.zip"]


def test_tables_in_folders_are_not_taken_for_documents(read, zipped):
    archive = zipped({"ill/a.csv": "x,z\n1,2\n3,4\n", "well/a.csv": "x,z\n5,6\n"})
    with pytest.raises(ValueError, match=r"tables in its folders.*--label-from folder"):
        read(archive)
    result = read(archive, label_from="folder")
    assert result.X.to_pydict() == {"x": [1, 3, 5], "z": [2, 4, 6]}
    assert result.labels == ["ill", "ill", "well"]


@pytest.mark.parametrize("encoding", ["utf-8", "cp437"])
def test_names_in_an_archive_without_the_flag_for_utf8(read, save, zipped, encoding):
    name = "café".encode(encoding)
    content = zipped({"X" * len(name) + "/1.txt": "one", "tea/1.txt": "two"}).read_bytes()
    assert read(save(content.replace(b"X" * len(name), name), "b.zip")).labels == ["café", "tea"]


def test_fasttext_with_only_carriage_returns(read, save):
    assert rows(read(save("__label__a one\r__label__b two\r", "train"))) == (
        ["one", "two"],
        ["a", "b"],
    )


def test_fasttext_splits_at_ascii_white_space_and_line_feeds(read, save):
    content = "one\rtwo\t__label__a\xa0b\r\n__label__a\xa0c\fthree\u2028four\n"
    assert rows(read(save(content, "train"))) == (
        ["one\rtwo", "three\u2028four"],
        ["a\xa0b", "a\xa0c"],
    )


def test_archives_that_are_refused(read, zipped, monkeypatch):
    with pytest.raises(ValueError, match=r"2 files.*name the files to read after unpacking"):
        read(zipped({"train.csv": CLEAN, "test.csv": CLEAN}))
    with pytest.raises(ValueError, match="unusual compression"):
        read(zipped({"a.csv": CLEAN}, zipfile.ZIP_BZIP2))
    monkeypatch.setattr(limits, "MAX_ARCHIVE_BYTES", len(CLEAN))
    assert rows(read(zipped({"a.csv": CLEAN}))) == ROWS
    with pytest.raises(ValueError, match="which is the limit"):
        read(zipped({"a.csv": CLEAN + "\n"}))


def test_parquet_parts(read, save, zipped, tmp_path):
    save("", "parts/_SUCCESS")
    for n in range(12):
        part = pa.table({"x": [n], "y": ["ab"[n % 2]], "__null_dask_index__": [0]})
        pq.write_table(part[: n != 5], tmp_path / f"parts/part.{n}.parquet")
    archive = zipped({f"p/{p.name}": p.read_bytes() for p in (tmp_path / "parts").iterdir()})
    for path in (tmp_path / "parts", archive):
        found = read(path, label="y").X.to_pydict()
        assert found == {"x": [n for n in range(12) if n != 5]}
    pq.write_table(pa.table({"z": [1]}), tmp_path / "parts/rest.parquet")
    with pytest.raises(ValueError, match=r"rest\.parquet has no column 'x'"):
        read(tmp_path / "parts", label="y")


def test_parquet_parts_in_a_folder_for_each_value(read, tmp_path):
    table = pa.table({"x": [1, 2, 3], "y": ["a/b", "c d", None]})
    pq.write_to_dataset(table, tmp_path / "parts", partition_cols=["y"])
    result = read(tmp_path / "parts", label="y")
    assert (result.X.to_pydict(), result.labels) == ({"x": [1, 2]}, ["a/b", "c d"])


def test_parquet_with_views(read, tmp_path):
    texts, labels = (pa.array(column, pa.string_view()) for column in ROWS)
    lists = pa.array([["a"], ["a", "b"]], pa.list_(pa.string_view()))
    pq.write_table(pa.table({"t": texts, "y": labels, "z": lists}), tmp_path / "a.parquet")
    assert rows(read(tmp_path / "a.parquet", label="y")) == ROWS
    assert read(tmp_path / "a.parquet", label="z").labels == [["a"], ["a", "b"]]


@QUICK
@given(
    st.lists(st.text('x]}[{,"\\é\n'), min_size=1), st.integers(1, 99), st.sampled_from([None, 2])
)
def test_a_json_array_survives_any_block_size(read, save, monkeypatch, texts, block, indent):
    monkeypatch.setattr(limits, "BATCH_BYTES", block)
    content = json.dumps([{"t": text, "y": "a"} for text in texts], indent=indent)
    assert read(save(f" {content}\n", "a.json"), text=("t",), label="y").texts == texts


@pytest.mark.parametrize("end", ["", ', {"t": "b"', ", 7]", "] 7", ", {7}]"])
def test_a_broken_json_array(read, save, end):
    with pytest.raises(ValueError, match="item 2: not a whole JSON object"):
        read(save('[{"t": "a", "y": 1}' + end, "a.json"), text=("t",), label="y")


WORDS = st.lists(st.text("aé_,\"'%:", min_size=1).map("w{}w".format), min_size=1, max_size=3)


@QUICK
@given(st.lists(st.tuples(WORDS, WORDS, st.booleans()), min_size=1), st.integers(1, 500))
def test_fasttext_reads_back(read, save, monkeypatch, documents, block):
    monkeypatch.setattr(limits, "BATCH_BYTES", block)
    lines = []
    for words, labels, at_the_end in documents:
        marked = [f"__label__{label}" for label in labels]
        lines.append(" ".join(words + marked if at_the_end else marked + words))
    result = read(save("\n".join(lines), "train.txt"))
    several = any(len(labels) > 1 for _, labels, _ in documents)
    assert result.texts == [" ".join(words) for words, _, _ in documents]
    assert result.labels == [labels if several else labels[0] for _, labels, _ in documents]


def test_fasttext_files_agree(read, save):
    first = save("__label__a\tnot__label__b\nno label\n", "a.train")
    result = read(first, save("__label__a __label__b two\n", "b"))
    assert rows(result) == (["not__label__b", "two"], [["a"], ["a", "b"]])
    assert "1 row without a label" in result.notes
    assert read(first, header=False, text=("2",), label="1").labels[0] == "__label__a"


def test_files_of_one_name_are_one_class_with_a_note(read, zipped):
    archive = zipped({"2020/a.txt": "one", "2021/a.txt": "two", "2021/b.txt": "three"})
    result = read(archive, label_from="file")
    assert result.labels == ["a", "a", "b"]
    assert any("such as 'a', make one class" in note for note in result.dataset.notes)
