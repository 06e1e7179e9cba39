"""What a table's cells become in `chisift.read`."""

import json
from datetime import UTC, date, datetime

import pytest

import chisift

COLUMNS = [
    (["1", "+2", "-0"], [1, 2, 0]),
    (["1", "NA", " "], [1, None, None]),
    (["1", ".5", "1e-10"], [1.0, 0.5, 1e-10]),
    (["2,5", "1,200", "?"], [2.5, 1.2, None]),
    (["1,200", "3", "4.5"], [1200, 3, 4.5]),
    (["01", "2", "3"], ["01", "2", "3"]),
    (["NA", "NA", ""], ["NA", "NA", None]),
    ([" a ", "1", ""], ["a", "1", None]),
    ([str(2**63 - 1), str(2**63 - 2), "0"], [str(2**63 - 1), str(2**63 - 2), "0"]),
    ([str(2**63), str(2**63 + 1), "0"], [str(2**63), str(2**63 + 1), "0"]),
    (["2024-02-29", "2024/01/02", "NA"], [date(2024, 2, 29), date(2024, 1, 2), None]),
    (["2023-02-29", "2024-01-02", ""], ["2023-02-29", "2024-01-02", None]),
    (
        ["2024-01-02T03:04", "2024-01-02", "2024-01-02 03:04:05.25"],
        [datetime(2024, 1, 2, 3, 4), datetime(2024, 1, 2), datetime(2024, 1, 2, 3, 4, 5, 250000)],
    ),
    (
        ["2024-01-02T03:00:00Z", "2024-01-02T03:00:00+02:00", ""],
        [datetime(2024, 1, 2, 3, tzinfo=UTC), datetime(2024, 1, 2, 1, tzinfo=UTC), None],
    ),
]


def table(**columns):
    rows = zip(*columns.values(), strict=True)
    return "".join(";".join(map(str, row)) + "\n" for row in [columns, *rows])


def test_every_kind_of_column_in_one_file(read, save):
    content = table(y="aba", **{f"c{j}": texts for j, (texts, _) in enumerate(COLUMNS)})
    found = read(save(content), label="y").X
    assert list(found.to_pydict().values()) == [values for _, values in COLUMNS]


def test_nominal_keeps_codes_apart_when_they_are_scored(save):
    path = save(table(code=["1.1", "1.10"] * 10, y="ab" * 10))
    rows = chisift.read(path, label="y", nominal="Code")
    assert rows.X["code"].to_pylist()[:2] == ["1.1", "1.10"]
    assert chisift.score(rows.X, rows.y).score.tolist() == [20]


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("28/02/2024", date(2024, 2, 28)),
        ("1.2.2024 10:30", datetime(2024, 2, 1, 10, 30)),
        ("1 Feb 2024", date(2024, 2, 1)),
        ("1,200", 1200),
        ("1.234,5", 1234.5),
        ("1 200", 1200),
        ("$5", 5),
        ("5 %", 5),
    ],
)
def test_values_written_for_people(read, save, cell, value):
    result = read(save(table(v=[cell, "#DIV/0!"], x="12", y="ab")), label="y")
    assert (result.X["v"].to_pylist(), result.warnings) == ([value, None], "")


def test_decimal_commas_elsewhere_make_a_point_separate_thousands(read, save):
    path = save(table(v=["1.200", "7"], x=["2,5", "3"], y="ab"))
    assert read(path, label="y").X["v"].to_pylist() == [1200, 7]


@pytest.mark.parametrize("as_array", [False, True])
@pytest.mark.parametrize("start", [10**19, 10**30, 2**60])
def test_json_keeps_digits_and_finds_dates(read, save, as_array, start):
    rows = [{"id": start + n, "day": f"2024-01-0{n}", "zip": "1", "y": start + n} for n in (1, 2)]
    content = json.dumps(rows) if as_array else "\n".join(map(json.dumps, rows))
    result = read(save(content, "a.json"), label="y")
    found = result.X.to_pydict()
    assert list(map(str, found["id"])) == result.labels == [str(start + 1), str(start + 2)]
    assert (found["day"], found["zip"]) == ([date(2024, 1, 1), date(2024, 1, 2)], [1, 1])


@pytest.mark.parametrize("header", ['"","x","y"', ",x,y", "Unnamed: 0,x,y", '"x","y"'])
def test_row_numbers_are_no_feature(read, save, header):
    result = read(save(header + '\n"1",5,"a"\n"2",6,"b"\n"7",5,"a"\n'), label="y")
    assert result.X.to_pydict() == {"x": [5, 6, 5]}
    assert "only numbers the rows" in result.notes


def test_an_unnamed_column_of_values_is_a_feature(read, save):
    result = read(save(",x,y\n1,5,a\n1,6,b\n"), label="y")
    assert result.dataset.feature_columns == ["column 1", "x"]


def test_columns_beside_free_text_are_named(read, save):
    notes = ["came in with a cough", "fell off a ladder", "no pain since May"]
    path = save(table(age=[30, 41, 52], notes=notes, town="OOL", y="aba"))
    said = "left out 'age', 'town'. To rank such columns instead, pass --exclude notes."
    assert said in read(path, label="y", prefer="text").notes
    assert read(path, label="y", exclude=("notes",)).dataset.feature_columns == ["age", "town"]


def test_a_question_mark_as_a_label(read, save):
    assert "'?' is counted as a class" in read(save(table(x="123", y="a?b")), label="y").warnings


def test_a_measured_label(read, save):
    path = save(table(x=[1] * 12_000, y=[n / 4 for n in range(12_000)]))
    with pytest.raises(ValueError, match="--label-bins"):
        read(path, label="y")
    assert read(path, label="y", label_is_measured=True).labels[:2] == ["0.0", "0.25"]


def test_covariates_are_no_features(read, save):
    path = save(table(x="123", age=[30, 41, 52], y=["a", "", "b"]))
    rows = chisift.read(path, label="y", given="AGE")
    assert (rows.X.to_pydict(), rows.given.to_pydict()) == ({"x": [1, 3]}, {"age": [30, 52]})
    assert chisift.read(path, text="x", label="y", given="age").given == rows.given
