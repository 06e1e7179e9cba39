import pytest

from chisift.files.readers import ReadOptions, Roles, limits, open_dataset

POSTS = (
    "id,Title,Body, Stars \n"
    "1,a very good buy,works as it should,5\n"
    "2,not worth the price,broke in a week,1\n"
    "3,would buy it again,,5\n"
)


def test_names_and_numbers_resolve_to_real_names(read, save):
    result = read(save(POSTS), text=("title ", "3"), label="STARS")
    assert result.dataset.roles == Roles(text=("Title", "Body"), label="Stars")
    assert result.texts[0] == "a very good buy\nworks as it should"


def test_the_only_plausible_choice_is_taken_and_noted(read, save):
    result = read(save(POSTS), exclude=("body",))
    assert "'Title' as the text" in result.notes
    assert "'Stars' as the label" in result.notes


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({}, "several columns hold text.*2 'Title', 3 'Body'"),
        ({"label": "rating"}, "no column 'rating' for --label"),
        ({"text": ("2",), "label": "title"}, "two roles"),
        ({"text": ("2",), "label": "4", "weight": "body"}, "data row 1.*--weight"),
    ],
)
def test_bad_choices(read, save, flags, message):
    with pytest.raises(ValueError, match=message):
        read(save(POSTS), **flags)


def test_table_columns_are_typed_across_files_in_any_order(read, save):
    first = save("n,x,code,town,y\n1,1,01, Rome ,a\nNA,2,2,,b\n", "first.csv")
    second = save("Y;town;code;x;n\na;Oslo;3;2,5;+3\n", "second.csv")
    result = read(first, second, label="y")
    assert result.batches[0].data.to_pydict() == {
        "n": [1, None, 3],
        "x": [1.0, 2.0, 2.5],
        "code": ["01", "2", "3"],
        "town": ["Rome", None, "Oslo"],
    }
    assert result.dataset.whole_table()["n"].to_pylist() == ["1", "NA", "+3"]


def test_unlabelled_rows_are_counted_or_kept(read, save):
    path = save("t,y,w\none,a,2\ntwo, ,\nthree,A,0.5\n")
    result = read(path, text=("t",), label="y", weight="w")
    assert result.batches[0].weights.tolist() == [2, 0.5]
    assert "left out 1 row without a label" in result.notes
    assert "'A' and 'a'" in result.warnings
    assert next(result.dataset.batches(keep_unlabelled=True)).labels.to_pylist() == ["a", None, "A"]


def test_a_test_file_may_lack_the_label(save):
    roles = Roles(text=("t",), label="y")
    dataset = open_dataset([str(save("t\none\ntwo\n"))], ReadOptions(), roles, need_label=False)
    assert next(dataset.batches(keep_unlabelled=True)).labels.to_pylist() == [None, None]


def test_several_labels_a_cell(read, save):
    path = save("t,y\none,a| b\ntwo,|\nthree,c|\n")
    assert read(path, text=("t",), label="y", label_separator="|").labels == [["a", "b"], ["c"]]


@pytest.mark.parametrize("classes", [3000, limits.MAX_CLASSES + 1])
def test_an_identifier_is_refused_as_the_label(read, save, classes):
    path = save("t,y\n" + "".join(f"word,{n}\n" for n in range(classes)))
    with pytest.raises(ValueError, match=r"identifier.*--label"):
        read(path, text=("t",), label="y")


def test_a_stray_word_among_numbers_draws_a_warning(read, save):
    result = read(save("x,y\n1,a\n2,b\n3,a\n#DIV/0!,b\n"), label="y")
    assert "'#DIV/0!' is not a number" in result.warnings


def test_a_column_named_label_is_the_label(read, shared):
    assert read(shared / "banking.parquet").dataset.roles == Roles(("text",), "label")
