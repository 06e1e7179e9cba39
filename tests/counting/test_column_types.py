"""Every library's column types give the values that they hold, as features and as labels."""

from datetime import UTC, date, datetime, time
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from numpy.testing import assert_allclose
from sklearn import feature_selection

import chisift
from chisift.data.frames import arrow_column
from chisift.data.labels import all_classes, class_array, in_form, list_form, read_labels

Y = np.array([0, 0, 0, 1, 1, 0, 1, 1])
X = np.column_stack([3 * Y + 1, np.arange(8)])
DAY, HOUR = date(2020, 1, 1), datetime(2020, 1, 1, 5)
MIDNIGHT = datetime(2020, 1, 1)


def objects(values):
    return pl.Series(values, dtype=pl.Object)


def typed(kind):
    return lambda values: pa.array(values, kind)


def viewed_levels(values):
    encoded = pa.array(values).dictionary_encode()
    return pa.DictionaryArray.from_arrays(encoded.indices, encoded.dictionary.cast("string_view"))


def wide(values):
    return pl.Series(values, dtype=pl.Int128)


def runs(values):
    return pc.run_end_encode(pa.array([values[-1], *values]))[1:]


#: A way to make a column, and two values that differ.
COLUMNS = {
    "polars text objects": (objects, "a", "b"),
    "polars number objects": (objects, 1000, 2000),
    "polars Int128": (wide, 1, 2),
    "polars large Int128": (wide, 10**30, 10**30 + 1),
    "polars largest Int128": (wide, 2**127 - 2, 2**127 - 1),
    "string views": (typed(pa.string_view()), "a", "b"),
    "binary views": (typed(pa.binary_view()), b"a", b"b"),
    "dictionary of views": (viewed_levels, "a", "b"),
    "decimal32": (typed(pa.decimal32(3, 0)), Decimal(1), Decimal(2)),
    "decimal64": (typed(pa.decimal64(12, 0)), Decimal(1), Decimal(2)),
    "runs": (runs, "a", "b"),
    "date, then datetime": (list, DAY, HOUR),
    "datetime, then date": (list, HOUR, DAY),
    "pandas dates": (pd.Series, DAY, HOUR),
    "pandas categories of dates": (lambda v: pd.Series(pd.Categorical(v, [DAY, HOUR])), DAY, HOUR),
    "polars dates": (objects, DAY, HOUR),
    "nanoseconds": (list, pd.Timestamp(1), pd.Timestamp(2)),
    "durations in nanoseconds": (list, pd.Timedelta(1), pd.Timedelta(2)),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_two_values_are_two_levels_and_two_classes(name):
    make, *values = COLUMNS[name]
    column = make([values[label] for label in Y])
    codes = arrow_column(column).dictionary_encode().combine_chunks().indices
    assert codes.to_pylist() == Y.tolist()
    assert arrow_column(column).take([0, 3]).null_count == 0
    assert_allclose(chisift.chi2(X, column), feature_selection.chi2(X, Y))


def test_polars_objects_and_wide_integers_give_their_values():
    frame = pl.DataFrame({"a": objects(X[:, 0].tolist()), "b": wide(X[:, 1].tolist())})
    assert_allclose(chisift.chi2(frame, Y), feature_selection.chi2(X, Y))
    texts = objects(["late goal", None, "late vote"])
    assert sorted(chisift.count_text(texts).features) == ["goal", "late", "vote"]


def test_a_date_is_its_midnight():
    assert arrow_column([DAY, None, HOUR]).to_pylist() == [MIDNIGHT, None, HOUR]
    assert read_labels([DAY, HOUR, MIDNIGHT]).codes.tolist() == [0, 1, 0]
    classes, places = all_classes([class_array([HOUR]), class_array([DAY])])
    assert classes.tolist() == [MIDNIGHT, HOUR]
    assert np.concatenate(places).tolist() == [1, 0]


@pytest.mark.parametrize(
    "values", [[DAY, 18262], [HOUR, HOUR.replace(tzinfo=UTC)], [time(1), time(1, tzinfo=UTC)]]
)
def test_values_that_arrow_would_merge_are_not_converted(values):
    with pytest.raises(TypeError):
        arrow_column(values)


LISTS = {
    "polars list": pl.Series,
    "polars array": lambda rows: pl.Series(rows, dtype=pl.Array(pl.Int8, len(rows[0]))),
    "polars objects": objects,
    "arrow list": pa.array,
    "arrow fixed list": lambda rows: pa.array(rows, pa.list_(pa.int8(), len(rows[0]))),
    "arrow list view": typed(pa.list_view(pa.int8())),
    "pandas arrow list": lambda rows: pd.Series(rows, dtype=pd.ArrowDtype(pa.list_(pa.int8()))),
}


@pytest.mark.parametrize("name", LISTS)
def test_one_hot_labels_in_a_list_column(name):
    one_hot = LISTS[name](np.eye(2, dtype=int)[Y].tolist())
    assert_allclose(chisift.chi2(X, one_hot), feature_selection.chi2(X, Y))
    assert list_form(one_hot) == 2
    assert in_form(one_hot, 0) == [{0, 1}] * len(Y)
