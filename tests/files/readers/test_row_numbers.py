"""A first column without a name is left out only if all its rows show it to number them."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from chisift.files.readers import limits
from chisift.files.readers.numbering import Numbering

RNG = np.random.default_rng(0)
CODES = RNG.integers(0, 5, 750)
FIRST_COLUMNS = {
    "in order": (np.arange(1000), True),
    "a shuffled sample": (RNG.permutation(5000)[:1000], True),
    "two tables joined": (np.r_[0:600, 0:400], True),
    "two tables joined and shuffled": (RNG.permutation(np.r_[0:600, 0:400]), True),
    "a dozen tables joined": (np.tile(np.arange(250), 12), True),
    "codes after a run": (np.r_[0:250, CODES], False),
    "words after a run": (np.r_[np.arange(900).astype(str), ["x", "z"] * 50], False),
    "days of the week": (np.arange(1000) % 7, False),
    "ages": (RNG.integers(18, 90, 1000), False),
}


@pytest.mark.parametrize("name", FIRST_COLUMNS)
@pytest.mark.parametrize("is_rotated", [False, True])
@pytest.mark.parametrize("has_text", [False, True])
@pytest.mark.parametrize("batch", [2000, limits.BATCH_BYTES])
def test_all_the_rows_decide(read, tmp_path, monkeypatch, name, is_rotated, has_text, batch):
    monkeypatch.setattr(limits, "BATCH_BYTES", batch)
    index, is_left_out = FIRST_COLUMNS[name]
    rows = np.arange(len(index))
    x = [f"the parcel came {i} days late" for i in rows] if has_text else rows % 3
    frame = pd.DataFrame({"x": x, "y": rows % 2}, np.roll(index, 100 * is_rotated))
    frame.to_csv(path := tmp_path / "a.csv")
    result = read(path, label="y")
    if has_text and is_left_out:
        assert result.texts == x
    else:
        assert result.X.column_names == (["x"] if is_left_out else ["column 1", "x"])
        assert ("only numbers the rows" in result.notes) == is_left_out


def test_a_footnote_of_one_word_leaves_them_row_numbers(read, save):
    rows = "".join(f"{i},{i % 3},{i % 2}\n" for i in range(300))
    assert read(save(f",x,y\n{rows}Confidential,,\n"), label="y").X.column_names == ["x"]


@pytest.mark.parametrize("seed", range(20))
def test_a_number_that_comes_twice_is_found_in_any_batch(seed):
    rng = np.random.default_rng(seed)
    numbers = np.concatenate([start + np.arange(10) for start in rng.integers(0, 150, 4)])
    numbering = Numbering()
    for part in np.array_split(numbers, 7):
        numbering.add(pa.chunked_array([part.astype(str)]))
    assert numbering.numbers_the_rows() == (len(set(numbers)) == len(numbers))


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(("other", "columns"), [([4, 9, 9], ["column 1", "x"]), ([4], ["x"])])
def test_every_file_must_show_them(read, save, step, other, columns):
    paths = [
        save(",x,y\n" + "".join(f"{i},u,a\n" for i in index), name)
        for name, index in (("a.csv", [3, 1, 2]), ("b.csv", other))
    ]
    assert read(*paths[::step], label="y").X.column_names == columns


@pytest.mark.parametrize("named", [{"numeric": ("1",)}, {"nominal": ("Column 1",)}])
def test_a_column_that_is_given_a_type_stays(read, save, named):
    result = read(save(",x,y\n31000,u,a\n52000,v,b\n"), label="y", **named)
    assert result.X.column_names == ["column 1", "x"]


def test_a_series_for_each_class(read, tmp_path):
    texts = [f"the parcel came {i} days late" for i in range(8)]
    paths = tmp_path / "ham.csv", tmp_path / "spam.csv"
    for path, part in zip(paths, (slice(4), slice(4, 8)), strict=True):
        pd.Series(texts, name="text")[part].to_csv(path)
    assert read(*paths, label_from="file").texts == texts


def test_a_title_one_cell_short_is_no_header(read, save):
    rows = "".join(f"{i},u,a\n" for i in range(30))
    assert read(save(f"Survey,2024\nn,x,y\n{rows}"), label="3").dataset.columns == ["n", "x", "y"]


@pytest.mark.parametrize("named", [{"numeric": ("1",)}, {"nominal": ("1",)}])
def test_it_stays_beside_a_text_too(read, save, named):
    rows = "".join(f"{i},the parcel came {i} days late,{i % 2}\n" for i in range(40))
    result = read(save(f",body,y\n{rows}"), label="y", **named)
    assert result.dataset.feature_columns == ["column 1", "body"]


@pytest.mark.parametrize("name", ["GENE{}", "{}.1", "Mazda RX {}"])
def test_rows_that_r_has_named(read, save, name):
    rows = "".join(f'"{name.format(i)}"\t{i / 7:.2f}\t"c{i % 2}"\n' for i in range(60))
    result = read(save(f'"x"\t"y"\n{rows}', "a.tsv"), label="y")
    assert result.dataset.feature_columns == ["column 1", "x"]
    assert result.labels == ["c0", "c1"] * 30


def test_a_title_above_named_rows_is_no_header(read, save):
    rows = "".join(f"GENE{i},{i % 3},a\n" for i in range(30))
    result = read(save(f"Survey,2024\ngene,x,y\n{rows}"), label="3")
    assert result.dataset.columns == ["gene", "x", "y"]
