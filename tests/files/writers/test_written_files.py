import numpy as np
import openpyxl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.datasets import load_svmlight_file

from chisift.atomic import together
from chisift.data.columns.options import ColumnOptions
from chisift.data.columns.reading import typed_table
from chisift.files.readers import ReadOptions, Roles, open_dataset
from chisift.files.readers.cells import stacked
from chisift.files.writers import check_output, matrix_paths, write_matrix, write_table

MATRIX = sparse.csr_array(np.array([[1, 0], [0, 0], [3, 2]]))
TYPED = {"n": [-1, 2], "x": [0.5, None], "town": ["Ro;mé", "Oslo"], "y": ["01", "NA"]}


def opened(path, **roles):
    return open_dataset([str(path)], ReadOptions(), Roles(**roles))


def copy(source, target, **roles):
    dataset = opened(source, **roles)
    table = stacked(list(dataset.tables(dataset.columns)))
    write_table(target, (table.slice(row, 1) for row in range(len(table))), dataset.style)


def write(path, features, labels, **options):
    with together():
        write_matrix(path, MATRIX, features, labels, **options)
    return matrix_paths(path)


def test_npz(tmp_path):
    paths = write(tmp_path / "r.npz", ["é", "a b"], ["x", None, "y"])
    assert sorted(paths) == sorted(tmp_path.iterdir())
    assert (sparse.load_npz(paths[0]) != MATRIX).nnz == 0
    assert [path.read_text("utf-8") for path in paths[1:]] == ["é\na b\n", "x\n\ny\n"]


@pytest.mark.parametrize("name", ["r.svmlight", "r.svm.gz"])
@pytest.mark.parametrize(
    ("labels", "numbers"),
    [
        (["-1", "5", "-1"], ["-1", "5", "-1"]),
        (["01", "1", "1"], ["1", "2", "2"]),
        (["y", None, "x"], ["2", "0", "1"]),
        ([["x", "y"], None, ["y"]], [["1", "2"], ["0"], ["2"]]),
    ],
)
def test_svmlight(tmp_path, name, labels, numbers):
    write(tmp_path / name, ["a", "b"], labels)
    (batch,) = opened(tmp_path / name).batches()
    assert batch.y.to_pylist() == numbers
    assert (batch.X != MATRIX).nnz == 0


def test_a_test_file_is_numbered_like_its_training_file(tmp_path):
    write(tmp_path / "r.svm", ["a", "b"], list("yya"), classes=["x", "y"])
    assert (tmp_path / "r.classes.txt").read_text() == "1\tx\n2\ty\n3\ta\n"


def test_a_matrix_is_all_or_nothing(tmp_path):
    (tmp_path / "r.labels.txt").mkdir()
    with pytest.raises(FileExistsError):
        write(tmp_path / "r.npz", ["a", "b"], list("xyz"))
    assert [path.name for path in tmp_path.iterdir()] == ["r.labels.txt"]
    with pytest.raises(ValueError, match=r"\.npz or \.svmlight"):
        matrix_paths("r.csv")


@pytest.mark.parametrize(
    "extension", ["csv", "tsv", "jsonl", "parquet", "xlsx", "arff", "csv.gz", "jsonl.zst", "out"]
)
def test_tables_read_back_the_same(tmp_path, extension):
    source, target = tmp_path / "in.csv", tmp_path / f"out.{extension}"
    source.write_text('n;x;town;y\n-1;0.5;"Ro;mé";01\n2;;Oslo;NA\n', "utf-8")
    dataset = opened(source, label="y")
    table = stacked(list(dataset.tables(dataset.columns)))
    if extension.startswith(("jsonl", "parquet", "xlsx", "arff")):
        table = pa.table(TYPED)
    write_table(target, [table[:1], table[1:]], dataset.style)
    (before,), (after,) = (opened(path, label="y").batches() for path in (source, target))
    cells = [typed_table(rows.X, ColumnOptions()).table.to_pydict() for rows in (before, after)]
    assert cells[0] == cells[1] == {name: TYPED[name] for name in ("n", "x", "town")}
    assert after.y == before.y


def test_no_cell_becomes_a_formula_and_the_delimiter_stays(tmp_path):
    (tmp_path / "in.csv").write_text("=a;y\n=1+1;-1\n{=A1};+1\n")
    for name in ("out.csv", "out.xlsx"):
        copy(tmp_path / "in.csv", tmp_path / name, label="y")
    assert (tmp_path / "out.csv").read_text() == "'=a;y\n'=1+1;-1\n{=A1};+1\n"
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert {cell.data_type for row in sheet for cell in row} == {"s"}


def test_arff_keeps_its_declared_levels(tmp_path, shared):
    copy(shared / "weather.nominal.arff", tmp_path / "out.arff")
    assert "outlook {sunny, overcast, rainy}" in (tmp_path / "out.arff").read_text()


def test_an_input_is_never_the_output(tmp_path):
    source = tmp_path / "in.csv"
    source.touch()
    (tmp_path / "soft").symlink_to(source)
    (tmp_path / "hard").hardlink_to(source)
    for name in ("in.csv", "soft", "hard"):
        with pytest.raises(ValueError, match="would replace the input"):
            check_output(tmp_path / name, ["-", str(source)])
    check_output(tmp_path / "new.csv", [str(source)])
    with pytest.raises(ValueError, match="inside the input folder"):
        check_output(tmp_path / "new.csv", [str(tmp_path)])


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64, np.bool_])
def test_svmlight_gives_every_value_back(tmp_path, dtype):
    random = np.random.default_rng(0)
    values = 10 ** random.uniform(-12, 15, (4500, 6)) * (random.random((4500, 6)) < 0.3)
    matrix, labels = sparse.csr_array(values.astype(dtype)), random.integers(3, size=len(values))
    with together():
        write_matrix(tmp_path / "a.svm", matrix, list("abcdef"), labels.astype(str).tolist())
    X, y = load_svmlight_file(tmp_path / "a.svm", zero_based=False)
    np.testing.assert_array_equal(X.toarray().astype(dtype), matrix.toarray())
    np.testing.assert_array_equal(y, labels)
