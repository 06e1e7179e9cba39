"""Rows that are no data are left out, and rows that only look so are kept."""

import csv
import random

import openpyxl
import pytest

from chisift.files.readers import ReadOptions, Roles, limits
from chisift.files.readers.delimited import DelimitedSource
from chisift.files.readers.excel import ExcelSource
from chisift.files.readers.sources import InputFile

HEADER = ["region", "size", "price", "renewed"]


def data(n=60, labels=("no", "yes"), region=None):
    rng = random.Random(n)
    return [
        [
            region or rng.choice(["north", "south"]),
            rng.randint(1, 9),
            rng.randint(100, 9999) / 100,
            rng.choice(labels),
        ]
        for _ in range(n)
    ]


def sums(name, rows):
    columns = list(zip(*rows, strict=True))[1:]
    return [name, *("" if isinstance(each[0], str) else round(sum(each), 2) for each in columns)]


def means(name, rows):
    return [name, *(each and round(each / len(rows), 2) for each in sums(name, rows)[1:])]


def spelt(rows):
    return [["" if cell is None else str(cell).removesuffix(".0") for cell in row] for row in rows]


@pytest.fixture(params=["csv", "encoded", "small blocks", "xlsx"])
def through(request, tmp_path, monkeypatch):
    """Save rows, and return the columns, the rows and the notes that are read back."""

    def through(rows, **named):
        path = tmp_path / "a"
        if request.param == "xlsx":
            book = openpyxl.Workbook()
            for row in rows:
                book.active.append(row)
            book.save(path)
            source = ExcelSource(InputFile.named(str(path), "utf-8"), ReadOptions(), Roles(**named))
        else:
            with path.open("w", newline="") as stream:
                csv.writer(stream).writerows(spelt(rows))
            if request.param == "small blocks":
                monkeypatch.setattr(limits, "BATCH_BYTES", 300)
            file = InputFile.named(str(path), "utf-8")
            source = DelimitedSource(file, ReadOptions(), Roles(**named), ",")
        tables = source.encoded_tables if request.param == "encoded" else source.tables
        found = [list(row.values()) for part in tables(source.columns) for row in part.to_pylist()]
        return [source.columns, *spelt(found)], " ".join(source.notes.values())

    return through


@pytest.mark.parametrize(
    ("name", "n", "labels"),
    [
        ("Total", 60, (0, 1)),
        ("Grand Total", 1500, ("no", "yes")),
        ("", 60, ("no", "yes")),
        ("Razem", 1500, (0, 1)),
    ],
)
def test_a_closing_total(through, name, n, labels):
    rows = data(n, labels)
    found, notes = through([HEADER, *rows, sums(name, rows), [], ["Source: our own survey"]])
    assert found == spelt([HEADER, *rows])
    assert "1 row of totals" in notes
    assert "1 row with only a heading or a footnote" in notes


@pytest.mark.parametrize("name", ["Subtotal", "{} Total", ""])
def test_subtotals(through, name):
    groups = {region: data(n, (0, 1), region) for region, n in (("a", 20), ("b", 9), ("c", 30))}
    rows = [row for group in groups.values() for row in group]
    untidy = [row for key, each in groups.items() for row in [*each, sums(name.format(key), each)]]
    found, notes = through([HEADER, *untidy, sums("Total", rows), means("Average", rows)])
    assert found == spelt([HEADER, *rows])
    assert "5 rows of totals" in notes


def test_rows_that_only_look_like_totals_stay(through):
    rows = data(90, (0, 1))
    for index, name in [(2, "Total"), (9, "average"), (20, ""), (30, "Total loss"), (89, "Total")]:
        rows[index][0] = name
    assert through([HEADER, *rows]) == (spelt([HEADER, *rows]), "")
    rows = [*data(), ["Total Recall", 9, 99999, ""]]
    assert through([HEADER, *rows]) == (spelt([HEADER, *rows]), "")


def test_no_row_of_small_random_tables_is_left_out(read, save):
    rng = random.Random(0)
    for _ in range(150):
        cells = ["", "0", "0", "1", "1", "2"]
        rows = [[*rng.choices(cells, k=2), rng.choice("01")] for _ in range(rng.randint(6, 12))]
        content = "\n".join(map(",".join, [["a", "b", "y"], *rows]))
        assert read(save(content), label="y").labels == [row[-1] for row in rows], content


@pytest.mark.parametrize(
    "extra",
    [
        [["Where do you live?", "How many are you?", "What did you pay?", "Did you renew?"]],
        [["", "people", "EUR", ""]],
        [["Where?", "Size", "Price", "Well?"], ['{"ImportId":"QID1"}'] * 4],
    ],
)
def test_further_header_rows(through, extra):
    found, notes = through([HEADER, *extra, *data()])
    assert found == spelt([HEADER, *data()])
    assert "of questions, types or units" in notes


@pytest.mark.parametrize("first", [["east", 3, 4.5, "maybe"], ["east", "NA", "ND", "maybe"]])
def test_a_first_row_of_rare_values_stays(through, first):
    assert through([HEADER, first, *data()]) == (spelt([HEADER, first, *data()]), "")


@pytest.mark.parametrize(
    ("above", "label"),
    [
        (["", 1, 2, 3], None),
        (["", 1, 2, 3], "renewed"),
        (["Report", "March", "by", "Sales"], "Renewed"),
    ],
)
def test_a_full_row_above_the_header(through, above, label):
    assert through([above, HEADER, *data()], label=label)[0] == spelt([HEADER, *data()])


@pytest.mark.parametrize("label", [None, "renewed"])
def test_a_header_with_blank_cells(through, label):
    found, _ = through([["region", "", "", "renewed"], *data()], label=label)
    assert found == spelt([["region", "column 2", "column 3", "renewed"], *data()])


def test_a_cell_of_the_data_does_not_make_its_row_the_header(read, save):
    content = "name,y\n" + "".join(f"n{n},{'ab'[n % 2]}\n" for n in range(20))
    for label in ("a", "n7"):
        with pytest.raises(ValueError, match="no column"):
            read(save(content), label=label)


@pytest.mark.parametrize("label_is_last", [False, True])
def test_text_that_spilled_is_joined(through, label_is_last):
    texts = [f"this is text {n}" for n in range(30)] + ["well, it broke, again", "fine, thanks"]
    rows = [[text, "ab"[n % 2]] for n, text in enumerate(texts)]
    rows = [row if label_is_last else row[::-1] for row in [["text", "y"], *rows]]
    cut = [[*",".join(row).split(","), "", ""][:4] for row in rows]
    found, notes = through(cut)
    assert found == rows
    assert "joined the text of 2 rows" in notes


@pytest.mark.parametrize("row", ["some more words,a,see me", "some more,words,c"])
def test_cells_that_fit_no_column_are_refused(read, save, row):
    content = "text,y,\n" + "one two three,a,\n\n" * 5 + row
    with pytest.raises(ValueError, match=r"line 12: .*past the last named column, 'y'"):
        read(save(content), label="y")


def test_skipping_more_rows_than_there_are(read, save):
    path = save("age,y\n" + "".join(f"{20 + n},{n % 2}\n" for n in range(12)))
    assert read(path, label="y", skip_rows=10).X["age"].to_pylist() == [30, 31]
    with pytest.raises(ValueError, match="Lower --skip-rows"):
        read(path, skip_rows=20)


@pytest.mark.parametrize("name", ["Total", "Average", "Mean", ""])
@pytest.mark.parametrize("places", [[2], [2, 3, 30, 59], [57, 58, 59], [59], [0]])
def test_a_name_and_a_gap_do_not_make_a_total(through, name, places):
    rows = [[row[0], "left", *row[1:]] for row in data(60, (0, 1))]
    for place in places:
        rows[place][:2] = name, ""
    header = [HEADER[0], "side", *HEADER[1:]]
    assert through([header, *rows]) == (spelt([header, *rows]), "")


def test_a_total_above_the_rows_that_it_adds_up(through):
    rows = data(90, (0, 1))
    assert through([HEADER, sums("Total", rows), *rows])[0] == spelt([HEADER, *rows])


def test_the_subtotal_of_one_row(through):
    groups = [data(n, (0, 1), region) for region, n in (("a", 1), ("b", 4), ("c", 1), ("d", 9))]
    untidy = [row for each in groups for row in [*each, sums("Subtotal", each)]]
    found, _ = through([HEADER, *untidy])
    assert found == spelt([HEADER, *(row for each in groups for row in each)])


def test_a_total_of_thousands_with_points(read, save):
    rents = [800 + 37 * n for n in range(30)]
    lines = [f"town{n % 3};{rent:,};{n % 2}" for n, rent in enumerate(rents)]
    content = "\n".join(["town;rent;y", *lines, f"Summe;{sum(rents):,};15"]).replace(",", ".")
    assert read(save(content), label="y").labels == ["0", "1"] * 15


def test_no_row_of_random_tables_with_levels_named_like_totals_is_left_out(read, save):
    rng = random.Random(1)
    for _ in range(150):
        names = rng.choices(["Total", "Average", "Part", ""], [1, 1, 8, 1], k=rng.randint(8, 30))
        rows = [[name, *rng.choices("12345", k=2), rng.choice("01")] for name in names]
        content = "\n".join(map(",".join, [["kind", "a", "b", "y"], *rows]))
        assert len(read(save(content), label="y").labels) == len(rows), content


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.choice([-1, 1]),
        lambda rng: rng.randint(-5, 5),
        lambda rng: round(rng.gauss(3, 0.3), 1),
    ],
)
@pytest.mark.parametrize("last", ["Good", "Average"])
def test_a_last_row_that_agrees_by_chance_stays(read, save, draw, last):
    rng = random.Random(2)
    for _ in range(60):
        rows = [f"{'ab'[n % 2]},{last if n == 29 else 'Good'},{draw(rng)}" for n in range(30)]
        content = "\n".join(["y,rating,score", *rows])
        assert len(read(save(content), label="y").labels) == 30, content


@pytest.mark.parametrize("word", ["Total", "all", "n/a", "noyesno"])
@pytest.mark.parametrize("name", ["Total", ""])
def test_a_total_with_a_word_beside_its_sums(through, name, word):
    rows = data()
    assert through([HEADER, *rows, [*sums(name, rows)[:-1], word]])[0] == spelt([HEADER, *rows])


def test_a_total_with_a_count_beside_its_sum(through):
    rows = data()
    total = ["Total", len(rows), sums("", rows)[2], ""]
    assert through([HEADER, *rows, total])[0] == spelt([HEADER, *rows])


def test_the_margins_of_a_table_of_counts(through):
    header, counts = ["group", "y", "n"], {"a": (120, 45), "b": (80, 95), "c": (33, 150)}
    rows = [
        [group, *cell]
        for group, (yes, no) in counts.items()
        for cell in (("yes", yes), ("no", no), ("Total", yes + no))
    ]
    assert through([header, *rows])[0] == spelt([header, *(r for r in rows if r[1] != "Total")])


def test_a_lone_column_keeps_a_cell_that_equals_its_name(through):
    rows = [["c"], ["a"], ["b"], ["c"], ["a"]]
    assert through(rows) == (rows, "")


def test_rows_like_remarks_or_units_stay_if_any_row_shows_them_to_be_data(through):
    header, rows = ["answer", "size"], [[word, n] for n in range(150) for word in ("yes", "no")]
    rows = [["do not know", "refused"], *rows, ["do not know", ""], ["do not know", 4]]
    assert through([header, *rows]) == (spelt([header, *rows]), "")


@pytest.mark.parametrize("label", [None, "renewed"])
def test_comments_above_the_header(through, label):
    comments = [["#Region", "size", "Price paid", "Renewed?"], ["#STRING", "NUMBER", "NUMBER", "X"]]
    assert through([*comments, HEADER, *data()], label=label)[0] == spelt([HEADER, *data()])
    marked = ["#region", *HEADER[1:]]
    assert through([marked, *data()], label=label)[0] == spelt([marked, *data()])
