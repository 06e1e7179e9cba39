import pickle
from datetime import date

import pandas as pd
import pytest

import chisift
from chisift.files.batches import whole
from chisift.files.readers import ReadOptions, Roles, limits, open_dataset
from chisift.files.readers import choosing as survey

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
        ({"text": ("2",), "label": "4", "groups": "body"}, "line 4: column 'Body', for --groups"),
        ({"label": "rating"}, "no column 'rating' for --label"),
        ({"text": ("2",), "label": "title"}, "two roles"),
        (
            {"text": ("2",), "label": "4", "weight": "body"},
            "line 2.*'works as it should'.*--weight",
        ),
    ],
)
def test_bad_choices(read, save, flags, message):
    with pytest.raises(ValueError, match=message):
        read(save(POSTS), **flags)


def test_table_columns_are_typed_across_files_in_any_order(read, save):
    first = save("n,x,code,town,y\n1,1,01, Rome ,a\nNA,2,2,,b\n", "first.csv")
    second = save("Y;town;code;x;n\na;Oslo;3;2,5;+3\n", "second.csv")
    result = read(first, second, label="y")
    assert result.X.to_pydict() == {
        "n": [1, None, 3],
        "x": [1.0, 2.0, 2.5],
        "code": ["01", "2", "3"],
        "town": ["Rome", None, "Oslo"],
    }
    assert result.raw()["n"].to_pylist() == ["1", "NA", "+3"]


def test_unlabelled_rows_are_counted_or_kept(read, save):
    path = save("t,y,w\none,a,2\ntwo, ,\nthree,A,0.5\n")
    result = read(path, text=("t",), label="y", weight="w")
    assert result.weights.tolist() == [2, 0.5]
    assert "left out 1 row without a label" in result.notes
    assert next(result.dataset.batches(keep_unlabelled=True)).y.to_pylist() == ["a", None, "A"]


def test_a_test_file_may_lack_the_label(save):
    roles = Roles(text=("t",), label="y")
    dataset = open_dataset([str(save("t\none\ntwo\n"))], ReadOptions(), roles, need_label=False)
    assert next(dataset.batches(keep_unlabelled=True)).y.to_pylist() == [None, None]


def test_several_labels_a_cell(read, save):
    path = save("t,y\none,a| b\ntwo,|\nthree,c|\n")
    assert read(path, text=("t",), label="y", label_separator="|").labels == [["a", "b"], ["c"]]


@pytest.mark.parametrize("classes", [3000, limits.MAX_CLASSES + 1])
def test_an_identifier_is_refused_as_the_label(read, save, classes):
    path = save("t,y\n" + "".join(f"word,{n}\n" for n in range(classes)))
    with pytest.raises(ValueError, match=r"identifier.*--label"):
        read(path, text=("t",), label="y")


def test_a_column_named_label_is_the_label(read, shared):
    assert read(shared / "banking.parquet").dataset.roles == Roles(("text",), "label")


@pytest.mark.parametrize(
    ("other", "kind"),
    [
        ({}, "text"),
        ({"id": range(1, 41)}, "text"),
        ({"source": ["web"] * 40, "empty": [""] * 40}, "text"),
        ({"split": ["train"] * 30 + ["test"] * 10}, "text"),
        ({"source": ["web"] * 39 + ["mail"]}, "table"),
        ({"age": [30, 41, 52, 63] * 10}, "table"),
        ({"reply": [f"we are sorry about case {n}" for n in range(40)]}, "table"),
    ],
)
@pytest.mark.parametrize("batch", [1000, limits.BATCH_BYTES])
def test_text_is_taken_alone_if_nothing_else_can_be_ranked(
    read, tmp_path, monkeypatch, other, kind, batch
):
    monkeypatch.setattr(limits, "BATCH_BYTES", batch)
    body = [f"the parcel came {n} days late" for n in range(40)]
    pd.DataFrame({"body": body, **other, "y": ["a", "b"] * 20}).to_csv(
        path := tmp_path / "a.csv", index=False
    )
    assert read(path, label="y").dataset.kind == kind
    assert read(path, label="y", text=("body",)).texts == body
    if "reply" not in other:
        assert chisift.read(path, label="y").X.to_pylist() == body


@pytest.mark.parametrize("step", [1, -1])
def test_text_is_read_alone_wherever_it_begins(tmp_path, monkeypatch, step):
    monkeypatch.setattr(limits, "BATCH_BYTES", 500)
    body = (["ok"] * 150 + [f"the parcel came {n} days too late for us" for n in range(150)])[
        ::step
    ]
    frame = pd.DataFrame({"body": body, "age": [30, 40, 50] * 100, "y": ["a", "b"] * 150})
    frame.to_csv(path := tmp_path / "a.csv", index=False)
    assert chisift.read(path, label="y").X.to_pylist() == body


def test_a_column_of_only_a_later_file_is_mentioned(read, save):
    first, second = save("x,y\n1,a\n", "first.csv"), save("Y,z,X\nb,5,2\n", "second.csv")
    result = read(first, second, label="y")
    assert result.X.to_pydict() == {"x": [1, 2]}
    assert "second.csv: left out 'z', which" in result.warnings
    with pytest.raises(ValueError, match=r"first\.csv: there is no column 'z'"):
        read(second, first, label="y")


@pytest.mark.parametrize("batch", [16, limits.BATCH_BYTES])
@pytest.mark.parametrize(
    ("cells", "flags", "weights"),
    [
        (["1.402", "2", "3", "4", "5"], {}, [1.402, 2, 3, 4, 5]),
        (["1,402", "2", "3", "4", "0,5"], {}, [1.402, 2, 3, 4, 0.5]),
        (["1.402", "2", "3", "4", "0,5"], {}, [1402, 2, 3, 4, 0.5]),
        (["1,402", "2", "3", "4", "5"], {"decimal": ","}, [1.402, 2, 3, 4, 5]),
        (["1,402", "2", "3", "4", "5"], {"decimal": "."}, [1402, 2, 3, 4, 5]),
    ],
)
def test_the_decimal_mark_of_weights(read, save, monkeypatch, batch, cells, flags, weights):
    monkeypatch.setattr(limits, "BATCH_BYTES", batch)
    path = save("x;w;y\n" + "".join(f"k;{cell};a\n" for cell in cells))
    assert read(path, label="y", weight="w", **flags).weights.tolist() == pytest.approx(weights)


def test_a_bad_weight_is_found_by_its_line(read, save):
    path = save("Survey\n\nx;w;y\nk;2;a\n;;\nx;w;y\nk;3;b\nk;1,402;a\n")
    with pytest.raises(ValueError, match=r"line 8: the weight '1,402' in column 'w'.*--decimal"):
        read(path, label="y", weight="w")


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["Yes", "Yes", " yes", "yes.", "No"], ["Yes"] * 4 + ["No"]),
        (["0", "1.0", "1", "0.0", "NA"], ["0", "1", "1", "0"]),
        (["AA", "Aa", "aa"], ["AA", "Aa", "aa"]),
        (["01", "1", "NA"], ["01", "1", "NA"]),
        (["NA", "EU", "EU"], ["NA", "EU", "EU"]),
    ],
)
def test_labels_that_differ_only_in_spelling(read, save, cells, labels):
    path, typed = save("x,y\n" + "".join(f"k,{c}\n" for c in cells)), [c.strip() for c in cells]
    result = read(path, label="y")
    assert result.labels == labels
    assert ("pass --nominal y" in result.notes) == (labels != typed)
    assert read(path, label="y", nominal=("Y",)).labels == typed


def test_several_labels_a_cell_are_joined_too(read, save):
    path = save("t,y\none,Oil|gas\ntwo,oil\nthree,oil|Gas|gas\n")
    labels = read(path, text=("t",), label="y", label_separator="|").labels
    assert list(map(set, labels)) == [{"oil", "gas"}, {"oil"}, {"oil", "gas"}]


def test_a_test_file_spells_its_labels_as_the_training_file(save):
    train, test = (
        open_dataset([str(save(content, name))], ReadOptions(), Roles(label="y"))
        for name, content in (("a.csv", "x,y\n1,Yes\n2,No\n"), ("b.csv", "x,y\n1,yes\n2,yes\n"))
    )
    whole(train)
    test.spelt_like = train
    assert whole(test).y.to_pylist() == ["Yes", "Yes"]


def test_read_gives_groups_and_typed_covariates(save):
    path = save("x;who;age;day;y\n1.402;ab;30;5/6/2023;a\n980;AB;41;7/8/2023;b\n")
    rows = chisift.read(path, label="y", groups="WHO", given="age", decimal=",", dayfirst=True)
    assert rows.X.to_pydict() == {"x": [1402, 980], "day": [date(2023, 6, 5), date(2023, 8, 7)]}
    assert (rows.groups.to_pylist(), rows.given.to_pydict()) == (["ab", "AB"], {"age": [30, 41]})


def test_rows_that_were_pickled_without_groups():
    rows = chisift.Rows([[1]], ["a"])
    del vars(rows)["groups"]
    assert pickle.loads(pickle.dumps(rows)).groups is None


def sentences(n):
    return [f"the parcel came {i} days too late for us" for i in range(n)]


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("has_id", [False, True])
@pytest.mark.parametrize(
    ("n_sentences", "n_words", "kind"),
    [(60, 3000, "table"), (600, 400, "text"), (1001, 20_000, "text"), (1000, 20_000, "table")],
)
def test_all_the_rows_say_whether_a_file_is_text(
    read, tmp_path, monkeypatch, step, has_id, n_sentences, n_words, kind
):
    monkeypatch.setattr(limits, "BATCH_BYTES", 2000)
    monkeypatch.setattr(survey, "_FIRST_ROWS", 30)
    frame = pd.DataFrame({"body": (sentences(n_sentences) + ["ok", "no"] * (n_words // 2))[::step]})
    frame["y"] = ["ab"[i % 2] for i in frame.index]
    frame.to_csv(path := tmp_path / "a.csv", index=has_id, index_label="id" if has_id else None)
    assert read(path, label="y").dataset.kind == kind
    assert (chisift.read(path, label="y").feature_names is None) == (kind == "text")


@pytest.mark.parametrize("step", [1, -1])
def test_a_second_text_that_begins_late_is_not_hidden(read, tmp_path, monkeypatch, step):
    monkeypatch.setattr(limits, "BATCH_BYTES", 2000)
    reply = ([""] * 200 + sentences(100))[::step]
    frame = pd.DataFrame({"body": sentences(300), "reply": reply, "y": ["a", "b"] * 150})
    frame.to_csv(path := tmp_path / "a.csv", index=False)
    assert read(path, label="y").dataset.feature_columns == ["body", "reply"]


@pytest.mark.parametrize(
    ("later", "kind"), [({"site": "north"}, "text"), ({"site": "south"}, "table"), ({}, "text")]
)
def test_a_column_that_varies_between_files_is_a_feature(read, tmp_path, later, kind):
    paths = tmp_path / "a.csv", tmp_path / "b.csv"
    for path, site in zip(paths, ({"site": "north"}, later), strict=True):
        frame = pd.DataFrame({"body": sentences(40), **site, "y": ["a", "b"] * 20})
        frame.to_csv(path, index=False)
    assert read(*paths, label="y").dataset.kind == kind


def test_many_sentences_spare_a_second_reading(save, monkeypatch):
    monkeypatch.setattr(limits, "BATCH_BYTES", 100_000)
    rows = "".join(f"{text},a\n" for text in sentences(10_000))
    path = save(f"body,y\n{rows}too,many,cells\n")
    assert open_dataset([str(path)], ReadOptions(), Roles(label="y")).kind == "text"
