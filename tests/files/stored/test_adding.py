import pickle

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import chisift

NUMBERS = st.lists(st.sampled_from([0, 0, 0, 1, 2, 0.25]), min_size=3, max_size=3)
LEVELS = st.tuples(st.sampled_from(["sun", "rain", "", None]), st.sampled_from([1, 2, 30, None]))
WORDS = st.lists(st.sampled_from(["goal", "Goal", "vote", "é", "足球", "unconstitutional"]))
ONE_LABEL, LABEL_SETS = st.sampled_from("abc"), st.frozensets(st.sampled_from("abc"))
KINDS = {
    "dense": (
        NUMBERS,
        lambda rows, *y, **w: chisift.count(np.array(rows, float), *y, categorical=False, **w),
    ),
    "sparse": (NUMBERS, lambda rows, *y, **w: chisift.count(sparse.csr_array(rows), *y, **w)),
    "categories": (
        LEVELS,
        lambda rows, *y, **w: chisift.count(
            pa.table(list(zip(*rows, strict=True)), ["sky", "n"]), *y, categorical=True, **w
        ),
    ),
    "text": (
        WORDS.map(lambda words: " ".join([*words, "end"])),
        lambda rows, *y, **w: chisift.count_text(rows, *y, ngram_range=(1, 2), **w),
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=40)
@given(data=st.data())
def test_any_split_merged_in_any_order_equals_one_pass(kind, data, contents, reloaded):
    values, count = KINDS[kind]
    labels = data.draw(st.sampled_from([ONE_LABEL, LABEL_SETS, st.none()]))
    row = st.tuples(values, labels, st.sampled_from([1, 1, 0.5, 3]), st.integers(0, 4))
    rows = data.draw(st.lists(row, min_size=2, max_size=12))

    def counted(rows):
        X, y, weights, _ = map(list, zip(*rows, strict=True))
        return count(X, None if y[0] is None else y, sample_weight=weights)

    parts = [counted([row for row in rows if row[3] == i]) for i in sorted({r[3] for r in rows})]
    while len(parts) > 1:
        one, other, *rest = data.draw(st.permutations(parts))
        parts = [*rest, (reloaded(one) if data.draw(st.booleans()) else one) + other]
    assert contents(reloaded(parts[0])) == contents(counted(rows))


def survey(seed, n=240):
    random = np.random.default_rng(seed)
    group = random.integers(0, 40, n)
    y, words = group % 3, np.array(["late", "goal", "vote", "rain", "tax", "cup"])
    notes = [" ".join(random.choice(words[: 4 + label], 3)) for label in y]
    columns = {
        "dose": np.where(random.random(n) < 0.1, np.nan, random.normal(y / 2)),
        "age": random.integers(20, 45, n) + 2 * y,
        "town": random.choice(["Lyon", "lyon", "Oslo", "Rome"], n),
        "day": np.datetime64("2024-01-01") + random.integers(0, 60, n),
    }
    data = {
        "matrix": random.poisson(1 + np.outer(y, [0, 0.2, 0.5])),
        "text": pa.array(notes),
        "table": pa.table(columns),
        "table with text": pa.table(columns | {"note": notes}),
    }
    designs = {
        "plain": {},
        "groups": {"groups": group},
        "strata": {"given": random.choice(["north", "south"], n)},
        "whole weights": {"sample_weight": random.integers(1, 4, n)},
        "sampling weights": {"sample_weight": random.uniform(0.5, 3, n)},
    }
    return data, y, designs, random.integers(0, 3, n)


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize(
    "design", ["plain", "groups", "strata", "whole weights", "sampling weights"]
)
@pytest.mark.parametrize("kind", ["matrix", "text", "table", "table with text"])
def test_stored_parts_add_up_to_the_scores_and_p_values_of_one_pass(kind, design, seed, reloaded):
    data, y, designs, part_of = survey(seed)
    count = chisift.count_text if kind == "text" else chisift.count
    options = {"matrix": {"categorical": False}, "table with text": {"text": ["note"]}}.get(
        kind, {}
    )

    def counted(rows):
        X = data[kind][rows] if kind == "matrix" else data[kind].take(rows)
        per_row = {name: values[rows] for name, values in designs[design].items()}
        return count(X, y[rows], **per_row, **options)

    parts = [counted(np.flatnonzero(part_of == i)) for i in range(3)]
    total = reloaded(reloaded(parts[0]) + pickle.loads(pickle.dumps(parts[1])) + parts[2])
    whole = counted(np.arange(len(y)))
    methods = [None] if "table" in kind else ["chi2_docs"]
    for method in methods + ["chi2", "chi2_tokens"] * (design == "plain" and "table" not in kind):
        found, expected = total.score(method), whole.score(method)
        assert found.features.tolist() == expected.features.tolist()
        np.testing.assert_allclose(found.score, expected.score, 1e-9, 1e-12)
        np.testing.assert_allclose(found.pvalue, expected.pvalue, 1e-6)


def text(**options):
    return chisift.count_text(["late goal", "late vote"], [0, 1], **options)


def matrix(X=((1, 2), (3, 4)), y=(0, 1), **options):
    return chisift.count(np.array(X), y, **options)


def levels(X=((1, 2), (3, 4)), **options):
    return matrix(X, range(len(X)), categorical=True, **options)


DIFFERENCES = {
    r"ngram_range is \[1, 1\] in one and \[1, 2\]": lambda: (text(), text(ngram_range=(1, 2))),
    "stop_words is": lambda: (text(), text(stop_words=["late"])),
    "lowercase is": lambda: (text(), text(lowercase=False)),
    "strip_accents is": lambda: (text(), text(strip_accents="ascii")),
    "binary is": lambda: (text(), text(binary=True)),
    "analyzer is": lambda: (text(), text(analyzer="char_wb")),
    "token_pattern is": lambda: (text(), text(token_pattern=r"\w+")),
    "tokenizer is": lambda: (text(), text(tokenizer=str.split)),
    "min_df is": lambda: (text(), text(min_df=2)),
    "one is of text and the other of a matrix": lambda: (text(), matrix()),
    "a matrix and the other of categories": lambda: (matrix(), levels()),
    "one has labels": lambda: (matrix(), matrix(y=None)),
    "mix int and str": lambda: (matrix(), matrix(y=["a", "1"])),
    "one has feature names": lambda: (matrix(), matrix(feature_names=["a", "b"])),
    "one has 2 features and the other 1": lambda: (matrix(), matrix([[1], [2]])),
    "missing is": lambda: (levels(), levels(missing="drop")),
    "bins is": lambda: (levels(), levels(bins=3)),
    "bins of column 0 differ": lambda: [levels(bins={0: [x]}) for x in (1, 2)],
    "only one has the column": lambda: [levels(feature_names=["a", b]) for b in "bc"],
}


@pytest.mark.parametrize("difference", DIFFERENCES)
def test_counts_made_differently_name_the_difference(difference, reloaded):
    one, other = DIFFERENCES[difference]()
    with pytest.raises(ValueError, match=difference):
        reloaded(one) + other


@pytest.mark.parametrize(
    ("numbers", "texts"),
    [([9, 10], ["9", "10"]), ([-1.0, 1.0], ["-1.0", "+1"]), ([False, True], ["False", "true"])],
)
def test_labels_that_are_numbers_add_to_their_text(numbers, texts, contents, reloaded):
    expected = contents(matrix(y=numbers) + matrix(y=numbers))
    assert contents(matrix(y=numbers) + reloaded(matrix(y=texts))) == expected
    assert contents(matrix(y=texts) + matrix(y=numbers)) == expected


@pytest.mark.parametrize("texts", [["01", "2"], ["1", "1.0"]])
def test_text_that_would_lose_a_class_or_a_code_is_no_number(texts):
    with pytest.raises(ValueError, match="mix int and str"):
        matrix() + matrix(y=texts)


def test_a_long_sum_is_one_pass_and_a_bad_part_is_refused_when_it_is_added(contents, monkeypatch):
    monkeypatch.setattr("chisift.counting.merging._WAITING", 20)
    texts, labels = [f"all w{i % 17} v{i}" for i in range(90)], [str(i % 4) for i in range(90)]
    parts = [chisift.count_text(texts[i : i + 2], labels[i : i + 2]) for i in range(0, 90, 2)]
    first = sum(parts[:20])
    assert contents(first + sum(parts[20:])) == contents(chisift.count_text(texts, labels))
    assert contents(first) == contents(chisift.count_text(texts[:40], labels[:40]))
    lettered = parts[0] + chisift.count_text(["aa"], ["a"])
    with pytest.raises(ValueError, match="mix int and str"):
        lettered + chisift.count_text(["aa"], [1])


def test_labels_cut_at_different_edges_do_not_add():
    one, other = (
        chisift.count(np.ones((9, 1)), np.arange(9) + by, label_bins=3) for by in (0, 0.5)
    )
    assert len((one + one).classes) == 3
    with pytest.raises(ValueError, match=r"different edges\. label_bins needs all the rows"):
        one + other
