import csv
import gzip
import io
import subprocess
import sys

import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from chisift.files.readers import ReadOptions, Roles, limits
from chisift.files.readers.delimited import DelimitedSource
from chisift.files.readers.sources import InputFile

CLEAN = "text,label\nred apples are sweet,NA\nthe team won again,01\nripe pears are soft,NA\n"
TABLE = "n,x,day,town,label\n1,1.10,2024-01-01,A,a\n2,1.1,2024-01-02,a,a\n,2,,b,b\n3,3,,c,b\n,,,,\n"
NAMED = {"text": ("text",), "label": "label"}


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        "\ufeff" + CLEAN,
        "My export\n\n" + CLEAN,
        "My export,\n,\n" + CLEAN,
        *(CLEAN.replace(",", delimiter) for delimiter in (";", "\t", "|", ", ")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", "\n\n", ",,\n", "\n,\n", "\n \n")),
        CLEAN.replace("NA\n", "NA,\n"),
        CLEAN.replace("01\n", "01\ntext,label\n"),
    ],
)
def test_files_as_people_save_them(read, save, content):
    result = read(save(content))
    assert result.texts == ["red apples are sweet", "the team won again", "ripe pears are soft"]
    assert result.labels == ["NA", "01", "NA"]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.text('aé,"\n\r ').map("x".__add__), min_size=1), st.integers(8, 200))
def test_any_text_survives_any_block_size(read, save, monkeypatch, texts, block):
    monkeypatch.setattr(limits, "BATCH_BYTES", block)
    content = io.StringIO()
    csv.writer(content).writerows([("text", "label"), *((text, "k") for text in texts)])
    assert read(save(content.getvalue()), **NAMED).texts == texts


def test_an_irregular_row_after_regular_blocks_loses_nothing(read, save, monkeypatch):
    monkeypatch.setattr(limits, "BATCH_BYTES", 256)
    texts = [f"text {n}" for n in range(300)] + ['a 5" nail', "last"]
    content = "text,label\n" + "".join(f"{text},a\n\n" for text in texts)
    assert read(save(content), **NAMED).texts == texts


@pytest.mark.parametrize("tail", ['"open,a\nnext,b\n', '"open,a\nnext,b\n"quoted",a\n'])
def test_a_stray_quote_is_refused_with_its_line(read, save, tail):
    path = save("text,label\n" + "fine,a\n" * 300 + tail)
    with pytest.raises(ValueError, match=r"line 302.*--quote none"):
        read(path, **NAMED)
    assert read(path, quote="none", **NAMED).texts[300:302] == ['"open', "next"]


@pytest.mark.parametrize("block", [1 << 9, 1 << 20])
@pytest.mark.parametrize("apart", [1, 2, 200])
@pytest.mark.parametrize(
    "layout", ["{text},{label}\n", "{label},{text}\r\n", "{n},{text},{label}\n"]
)
def test_stray_quotes_that_pair_up_are_refused(read, save, monkeypatch, layout, apart, block):
    monkeypatch.setattr(limits, "BATCH_BYTES", block)
    texts = [f"text {n}" for n in range(802)]
    texts[300], texts[300 + apart] = '"open', 'shut"'
    rows = [layout.format(n=n, text=text, label="ab"[n % 2]) for n, text in enumerate(texts)]
    path = save(layout.format(n="n", text="text", label="label") + "".join(rows))
    with pytest.raises(ValueError, match=r"line 302.*--quote none.*--quote double"):
        read(path, **NAMED)
    assert read(path, quote="none", **NAMED).texts == texts
    assert len(read(path, quote="double", **NAMED).texts) == 802 - apart


def test_texts_with_a_comma_on_each_line_are_not_rows(read, save):
    texts = ["Hello, John\nbye", "No, no\nNo", "I owe 1,000\npounds", "a,\nb,\nc,\nd,\ne"]
    texts += ["plain", "\nafter a break"]
    rows = "".join(f'"{text}",{n % 2}\n' for n, text in enumerate(texts))
    assert read(save("text,label\n" + rows), **NAMED).texts == texts


@pytest.mark.parametrize("plain", [0, 500])
@pytest.mark.parametrize("block", [64, 1 << 20])
def test_backslashes_as_spark_writes_them(read, save, monkeypatch, plain, block):
    monkeypatch.setattr(limits, "BATCH_BYTES", block)
    rows = [r'"said \"hi, you\" twice",a', r'"5\"",b', r'"C:\\a, C:\\",a', r"C:\new,b"]
    path = save("text,label\n" + "fine,a\n" * plain + "\n".join(rows))
    texts = ['said "hi, you" twice', '5"', "C:\\a, C:\\", r"C:\new"]
    assert read(path, **NAMED).texts == ["fine"] * plain + texts


def test_a_backslash_before_a_closing_quote_is_text(read, save):
    path = save('text,label\n"C:\\",a\n"D:\\\\",b\n')
    assert read(path, **NAMED).texts == ["C:\\", "D:\\\\"]


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["x", '5" x', '"a,b"', ' "a\nb"', '"a""b"', '""', "é"]),
            st.sampled_from(["", ",", ",k", ",k,", ',"k",,', ', "k"']),
            st.sampled_from(["\n", "\r\n", "\n\n"]),
        ),
        max_size=20,
    ),
    st.integers(8, 100),
)
def test_irregular_rows_are_read_as_the_csv_module_reads_them(save, monkeypatch, rows, block):
    monkeypatch.setattr(limits, "BATCH_BYTES", block)
    content = "n,t,y\n" + "".join(f"{n},{''.join(row)}" for n, row in enumerate([["x,k\n"], *rows]))
    expected = list(filter(None, csv.reader(io.StringIO(content), skipinitialspace=True)))[1:]
    file = InputFile.named(str(save(content)), "utf-8")
    source = DelimitedSource(file, ReadOptions(quote='"'), Roles(label="y"), ",")
    for tables in (source.tables, source.encoded_tables):
        found = [list(row.values()) for part in tables(["n", "t", "y"]) for row in part.to_pylist()]
        assert found == [[*row, ""][:3] for row in expected]


def test_encoded_tables_hold_the_same_cells(save):
    rows = (f'{n},"a\n{n % 7}",{n % 2}\n' for n in range(120_000))
    file = InputFile.named(str(save("n,t,y\n" + "".join(rows))), "utf-8")
    source = DelimitedSource(file, ReadOptions(), Roles(), ",")
    (plain,), (encoded,) = source.tables(["y", "t", "n"]), source.encoded_tables(["y", "t", "n"])
    assert list(map(pa.types.is_dictionary, encoded.schema.types)) == [True, True, False]
    assert encoded.cast(plain.schema) == plain


@pytest.mark.parametrize("plain", [0, 300])
def test_a_carriage_return_that_pandas_leaves_unquoted(read, save, plain):
    rows = 'a,one\rtwo\nb,three\r\rfour\r\na,"five\rsix"\n'
    result = read(save("label,text\n" + "a,fine\n" * plain + rows), **NAMED)
    assert result.texts[plain:] == ["one two", "three  four", "five\rsix"]
    assert result.labels[plain:] == ["a", "b", "a"]


@pytest.mark.parametrize("rest", ["again", "and again"])
def test_the_rest_of_a_text_does_not_become_a_class(read, save, rest):
    rows = "a,it works very well\nb,it broke at once\n" * 5
    with pytest.raises(ValueError, match="line 12 looks like the rest of a text"):
        read(save(f"label,text\n{rows}{rest}\n{rows}"), **NAMED)
    result = read(save(f"label,text\n{rows}a\n{rows}Source: a survey\n"), **NAMED)
    assert result.labels == [*"ab" * 5, "a", *"ab" * 5]


def test_quoted_tsv(read, save):
    path = save('text\tlabel\n"a\tb\n""c"""\tx\nd\ty\n', "data.tsv")
    assert read(path, **NAMED).texts == ['a\tb\n"c"', "d"]


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("", {}, "is empty"),
        ("text,label\n", {}, "no rows"),
        (CLEAN + "an, unquoted comma,a\n", {}, "line 5: 3 cells"),
        (CLEAN.encode() + b"caf\xe9,a\n", {}, "--encoding"),
        (CLEAN.encode() * 500 + b"caf\xe9,a\n", {}, "--encoding"),
        (CLEAN.encode("utf-16-le"), {}, "--encoding"),
        (CLEAN, {"encoding": "klingon"}, "--encoding"),
        (CLEAN, {"delimiter": "::"}, "--delimiter"),
    ],
    ids=range(8),
)
def test_mistakes_name_the_cause(read, save, content, flags, message):
    with pytest.raises(ValueError, match=message):
        read(save(content), **NAMED, **flags)


def test_a_row_past_the_limit(read, save, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROW_BYTES", 100)
    with pytest.raises(ValueError, match="the limit"):
        read(save(CLEAN + "x" * 200 + ",a\n"))


def test_an_open_quote_mark_before_more_than_a_row_may_hold(read, save, monkeypatch):
    monkeypatch.setattr(limits, "BATCH_BYTES", 64)
    monkeypatch.setattr(limits, "MAX_ROW_BYTES", 100)
    with pytest.raises(ValueError, match="line 302: a quote mark opens"):
        read(save("text,label\n" + "fine,a\n" * 300 + '"open,a\n' + "fine,a\n" * 99), **NAMED)


def test_compressed_and_transcoded(read, save):
    content = gzip.compress(CLEAN.replace("red", "rosé").encode("utf-16"))
    assert read(save(content, "a.csv.gz"), encoding="utf-16").texts[0] == "rosé apples are sweet"
    with pytest.raises(ValueError, match="cannot be read as gzip"):
        read(save(content[:-20], "a.csv.gz"), encoding="utf-16")


def test_standard_input_can_be_read_twice(read, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    result = read("-")
    assert next(result.dataset.batches()).y.to_pylist() == result.labels == ["NA", "01", "NA"]


def test_sms_spam_collection(read, shared):
    labels = read(shared / "SMSSpamCollection", header=False).labels
    assert (labels.count("ham"), labels.count("spam")) == (4827, 747)
    with pytest.raises(ValueError, match="--no-header"):
        read(shared / "SMSSpamCollection")


def test_spam_csv(read, shared):
    result = read(shared / "spam.csv", encoding="latin-1")
    assert len(result.labels) == 5572
    assert "joined the text of 50 rows" in result.notes
    assert (
        sum(text.endswith('FML, PO Box 5249, MK17 92H. 450Ppw 16"') for text in result.texts) == 2
    )


@pytest.mark.parametrize("content", [CLEAN + "no label here,\n", TABLE])
def test_a_file_is_read_without_the_slow_imports(save, content):
    script = """
import sys, chisift.files.writers
from chisift.files.readers import ReadOptions, Roles, open_dataset
assert not {"pyarrow", "numpy"} & set(sys.modules)
list(open_dataset(sys.argv[1:], ReadOptions(), Roles(label="label")).batches())
print(sorted({"scipy.sparse", "sklearn"} & set(sys.modules)))
"""
    command = [sys.executable, "-c", script, save(content)]
    assert subprocess.check_output(command, text=True).strip() == "[]"


@pytest.mark.parametrize("header", ["text,label", "'text','label'"])
@pytest.mark.parametrize("plain", [0, 1, 50])
@pytest.mark.parametrize("mark", ["''", "\\'"])
def test_single_quotes_are_found_or_advised(read, save, header, plain, mark):
    path = save(f"{header}\n" + "fine,a\n" * plain + f"'well, it{mark}s red',b\n" * 3)
    texts = ["fine"] * plain + ["well, it's red"] * 3
    if plain == 50 and header == "text,label":
        with pytest.raises(ValueError, match="pass --quote single"):
            read(path, **NAMED)
    else:
        assert read(path, **NAMED).texts == texts
    assert read(path, quote="single", **NAMED).texts == texts


@pytest.mark.parametrize("name", [r"C:\Export", r"\Q(\E", "x" * 100_000], ids=range(3))
def test_any_header(read, save, name):
    result = read(save(f"{name},y\n1,a\n{name},y\n2,b\n"), label="y")
    assert result.X.to_pydict() == {name: [1, 2]}


def test_a_wide_table_with_blank_rows(read, save):
    rows = [[f"c{j}" for j in range(300)], [""] * 299 + ["a"], [""] * 300, ["1"] * 299 + ["b"]]
    result = read(save("\n".join(map(",".join, [*rows, rows[0], rows[3]]))), label="c299")
    assert result.labels == ["a", "b", "b"]
    assert {tuple(cells) for cells in result.X.to_pydict().values()} == {(None, 1, 1)}
