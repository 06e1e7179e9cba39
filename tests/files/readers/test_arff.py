import shutil
import subprocess
from datetime import datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.io import arff

from chisift.data.columns.encoding import NUMERIC_FIELD
from chisift.files.readers import ReadOptions, Roles, limits, open_dataset
from chisift.files.writers import write_table

WEKA = Path("/usr/share/java/weka.jar")
EXAMPLES = Path("/usr/share/doc/weka/examples")
needs_weka = pytest.mark.skipif(
    not (WEKA.exists() and shutil.which("java")), reason="needs Debian's weka package"
)

UNTIDY = r"""% A comment
@RELATION 'all of it'
@attribute	n	integer [0,9]
@Attribute 'a \'x\'' real [0,1] % a comment
@attribute day date "dd.MM.yyyy 'at' HH:mm"
@attribute y{a, 'b c','?'} % a, b
@data
2.5	.5	"31.01.2024 at 10:30"	a,
?, 1, ?, 'b c', {3} % heavy
{0 4, 3 '?'} {0.5}
1,1,?,?
"""
ODD = ["it's", "50%", "a\nb\r", "\\n", '"', "?", "{", "a,b", "", " ", "é\t", "@data"]


def opened(path, **roles):
    return open_dataset([str(path)], ReadOptions(), Roles(**roles))


def cells(path, **roles):
    dataset = opened(path, **roles)
    return pa.concat_tables(dataset.tables(dataset.columns))


def copy(source, target, **roles):
    dataset = opened(source, **roles)
    write_table(target, dataset.tables(dataset.columns), dataset.style)
    return target


def through_weka(path):
    """Have Weka read a file and write it out again."""
    target = path.with_name("weka.arff")
    java = ["java", "-Dfile.encoding=UTF-8", "-cp", WEKA, "weka.filters.AllFilter"]
    subprocess.run([*java, "-i", path, "-o", target], check=True)
    return target


def test_what_weka_allows(read, save):
    result = read(save(UNTIDY, "a.arff"))
    assert result.X.to_pydict() == {
        "n": [2.5, None, 4],
        "a 'x'": [0.5, 1, 0],
        "day": [datetime(2024, 1, 31, 10, 30), None, datetime(1970, 1, 1)],
    }
    assert result.labels == ["a", "b c", "?"]
    assert result.weights.tolist() == [1, 3, 0.5]
    marks = [field.metadata == NUMERIC_FIELD for field in result.X.schema]
    assert marks == [True, True, False]


def test_what_other_programs_write(read, save):
    content = "@relation r\n@attribute x {5%,10%}\n@attribute y {a,b}\n@data\n10%,a\n,b\n5% ,a\n"
    result = read(save(content, "a.arff"))
    assert result.X.to_pydict() == {"x": ["10%", None, "5%"]}


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,1,?", "3 values for 4 attributes"),
        ("x,1,?,a", "'n' has 'x', which is not a number"),
        ("1,1,?,c", "'y' has 'c', which is not among its declared levels"),
        ("1,1,2024,a", "'day' has '2024', which is not a date"),
        *((row, "a sparse row needs") for row in ("{4 1}", "{0 1, 0 2}", "{0}", "{x 1}")),
    ],
)
def test_mistakes_name_their_line(read, save, row, message):
    with pytest.raises(ValueError, match=f"line 12: {message}"):
        read(save(UNTIDY + row, "a.arff"))


def test_a_sparse_file_whose_class_comes_first(read, save, monkeypatch):
    head = "@relation r\n@attribute y {a,b}\n@attribute u real\n@attribute v real\n@data\n"
    path = save(head + "{1 2}\n{0 b, 2 1}\n{}\n", "a.arff")
    result = read(path)
    assert result.labels == ["a", "b", "a"]
    assert "took 'y', the only nominal attribute" in result.warnings
    assert copy(path, path.with_name("b.arff")).read_text().endswith("{1 2}\n{0 b,2 1}\n{}\n")
    monkeypatch.setattr(limits, "MAX_ARFF_CELLS", 8)
    with pytest.raises(ValueError, match="which is the limit"):
        read(path)


def test_weights_in_only_a_later_file_count(read, save):
    head = "@relation r\n@attribute x real\n@attribute y {a}\n@data\n"
    result = read(save(head + "1,a", "a.arff"), save(head + "1,a,{2}", "b.arff"))
    assert result.weights.tolist() == [1, 2]


TEXT = st.sampled_from(ODD) | st.text(max_size=5)
NUMBERS = st.none() | st.floats(allow_nan=False, allow_infinity=False)
TIMES = st.none() | st.datetimes(datetime(1600, 1, 1)).map(lambda t: t.replace(microsecond=0))


@settings(
    max_examples=60,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(TEXT, st.lists(st.tuples(st.none() | TEXT, NUMBERS, TIMES), min_size=1, max_size=5))
def test_any_table_reads_back(tmp_path, name, rows):
    names = [f"{name}.", "x", "when"]
    table = pa.table([list(column) for column in zip(*rows, strict=True)], names)
    pq.write_table(table, tmp_path / "a.parquet")
    written = copy(tmp_path / "a.parquet", tmp_path / "a.arff", label="x", text=("1",))
    assert cells(written, label="x", text=("1",)).to_pydict() == table.to_pydict()


@needs_weka
def test_weka_reads_what_is_written(save, tmp_path):
    columns = {"it's 5%\n": ODD, "day": [datetime(2024, 1, 2, 3, 4, 5, 6000)] * len(ODD), "y": ODD}
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    written = copy(tmp_path / "a.parquet", tmp_path / "a.arff", label="y")
    assert cells(through_weka(written)).to_pydict() == columns
    untidy = save(UNTIDY, "untidy.arff")
    again = through_weka(copy(untidy, tmp_path / "b.arff"))
    assert cells(again) == cells(untidy)


@needs_weka
def test_weka_s_examples(read):
    tables = {path.stem: read(path).raw() for path in EXAMPLES.glob("*.arff")}
    assert tables["supermarket"].shape == (4627, 217)
    assert tables["ReutersCorn-train"].shape == (1554, 2)
    for name in ("diabetes", "glass", "ionosphere", "segment-test"):
        expected, _ = arff.loadarff(EXAMPLES / f"{name}.arff")
        for place, column in enumerate(tables[name].columns[:-1]):
            assert column.to_pylist() == expected[expected.dtype.names[place]].tolist()
