"""Bad input gets a ValueError that says what is wrong, and where."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from references import sample
from scipy import sparse

import chisift

X, Y = [[1, 0], [2, 1], [0, 3], [0, 1]], [0, 0, 1, 1]
CONTAINERS = [np.array, np.asfortranarray, sparse.csr_array, sparse.csc_array, np.ndarray.tolist]


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("shape", [(11, 9), (30, 700)])
@pytest.mark.parametrize(
    ("value", "message"),
    [
        (-1e-9, "Negative values in data.* at {}.*non-negative"),
        (np.nan, "NaN.* at {}"),
        (np.inf, "infinity at {}"),
        (-np.inf, "infinity at {}"),
    ],
)
def test_a_bad_value_is_found_anywhere(container, shape, value, message):
    for row, column in [(0, 0), (7, 4), (shape[0] - 1, shape[1] - 1)]:
        values, y = sample(*shape)
        values = values.astype(float)
        values[row, column] = value
        weights = np.arange(shape[0]) != row  # even a row of no weight is checked
        for options in ({"method": "chi2"}, {"method": "chi2_docs", "sample_weight": weights}):
            with pytest.raises(ValueError, match=message.format(f"row {row}, column {column}\\.")):
                chisift.score(container(values), y, **options)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (np.array([[1], [1], [-1], [1]], np.int8), "Negative.* -1 at row 2, column 0"),
        (pd.DataFrame({"a": 1.0, "b": [1, 2, -3, 4]}), "Negative.*row 2, column 'b'"),
        (pd.DataFrame({"b": pd.array([1, None, 3, 4])}), "missing value at row 1, column 'b'"),
        (pl.DataFrame({"b": [True, None, True, False]}), "missing value at row 1, column 'b'"),
        ([[1], [None], [1], [1]], "missing value at row 1, column 0"),
        ([[1], [pd.NA], [1], [1]], "missing value at row 1, column 0"),
        (np.ma.masked_equal(X, 3), "missing value at row 2, column 1"),
        (pd.DataFrame({"a": Y, "b": list("wxyz")}), "Column 'b' holds text.*chi2_categorical"),
        (pl.DataFrame({"b": list("wxyz")}), "Column 'b' holds text"),
        (pl.DataFrame({"b": list("wxyz")}).cast(pl.Categorical), "Column 'b' holds text"),
        (pa.table({"b": [[1]] * 4}), "Column 'b' holds values of type list"),
        (pd.DataFrame({"b": [1, "x", 2, 3]}), "Column 'b' holds values of mixed"),
        ([[1, "w"]] * 4, "Column 1 holds text"),
        (np.zeros((4, 2), "datetime64[D]"), "datetime64.*not numbers"),
        (np.ones((4, 2), complex), "Complex data"),
        (np.ones((0, 2)), "no rows"),
        ([], "no rows"),
        (sparse.csr_array((0, 2)), "no rows"),
        (pd.DataFrame({"a": []}), "no rows"),
        (np.ones((4, 0)), r"0 feature\(s\)"),
        ([1, 2, 3, 4], "Reshape your data"),
        (["a text"] * 4, "count_text"),
        (np.ones((4, 2, 2)), r"shape is \(4, 2, 2\)"),
        (None, "must have rows and columns"),
        ([[1], [1, 2], [1], [1]], "differ in length"),
        (sparse.csr_array((4, 2**32)), "the limit is"),
        (np.full((4, 1), 1e200), "too large"),
        ([[10**400]] * 4, "too large"),
    ],
)
def test_bad_matrix(values, message):
    with pytest.raises(ValueError, match=message):
        chisift.chi2(values, Y)


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("method", ["chi2", "chi2_tokens", "chi2_tf"])
def test_sums_that_overflow(container, method):
    with pytest.raises(ValueError, match="too large"):
        chisift.score(container(np.array([[1e308], [1e308], [0], [1]])), Y, method)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (None, "requires y"),
        ([0, 1, 0], "4 rows but 3 labels"),
        ([], "4 rows but 0 labels"),
        (pa.array([], pa.string()), "4 rows but 0 labels"),
        (np.ones((5, 2)), "4 rows but 5 labels"),
        (["a", "b", None, "a"], "Missing label.*row 2"),
        (["a", "b", np.nan, "a"], "Missing label.*row 2"),
        (np.array([0, 1, np.nan, 1]), "Missing label.*row 2"),
        (np.ma.masked_equal([0, 1, 9, 1], 9), "Missing label.*row 2"),
        (np.array([0, 1, "NaT", 1], "datetime64[D]"), "Missing label.*row 2"),
        (pd.Series(["a", "b", None, "a"], dtype="category"), "Missing label.*row 2"),
        (pd.cut([0, 1, np.nan, 1], 2), "Missing label.*row 2"),
        (pd.Series([0, 1, pd.NA, 1], dtype=object), "Missing label.*row 2"),
        (pl.Series([0, 1, None, 1]), "Missing label.*row 2"),
        (pa.DictionaryArray.from_arrays([0, 0, 1, 0], ["a", None]), "Missing label.*row 2"),
        ([["a", "b"], [], None, ["a"]], "Missing label.*row 2"),
        ([["a", "b"], [], ["a", None], ["a"]], "Missing label.*row 2"),
        (pd.DataFrame({"a": pd.array([True, True, None, False]), "b": Y}), "Missing label.*row 2"),
        (np.array([0, 1, 0.5, 1]), "continuous, with 0.5 at row 2"),
        ([0, 1, 0.5, 1], "continuous, with 0.5 at row 2"),
        ([0, 1, np.inf, 1], "inf at row 2"),
        ([0, 1, "a", 1], "mix int and str"),
        (pd.Series([0, 1, "a", 1], dtype="category"), "mix int and str"),
        ([["a"], ["a", "b"], "b", []], "Unknown label type.*row 2"),
        (np.array([[0, 1], [1, 0], [2, 0], [1, 1]]), "holds 2 at row 2"),
        (sparse.csr_array([[0, 1], [1, 0], [2, 0], [1, 1]]), "holds 2 at row 2"),
        (np.zeros((4, 2, 2)), "one or two dimensions"),
        ("abab", "not be a str"),
        (3, "not be a int"),
    ],
)
def test_bad_labels(y, message):
    with pytest.raises(ValueError, match=message):
        chisift.chi2(X, y)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -1, 1, 1], "sample_weight is -1.0 at row 1.*non-negative"),
        ([1, np.nan, 1, 1], "sample_weight is nan at row 1"),
        ([1, np.inf, 1, 1], "sample_weight is inf at row 1"),
        ([1, 1e31, 1, 1], r"at most 1e\+30"),
        ([1, 10**400, 1, 1], "must hold numbers"),
        ([0, 0, 0, 0], "Every sample_weight is zero"),
        ([1, 1], "4 rows but 2 weights"),
        (np.ones((4, 2)), "shape"),
        (list("abcd"), "must hold numbers"),
    ],
)
def test_bad_weights(weights, message):
    with pytest.raises(ValueError, match=message):
        chisift.chi2(X, Y, sample_weight=weights)


USES = {
    "chi2": lambda matrix: chisift.chi2(matrix, Y),
    "several labels": lambda matrix: chisift.count(matrix, np.eye(4)),
    "cover": lambda matrix: chisift.score(matrix, Y, "chi2_docs", "cover"),
    "term_strength": lambda matrix: chisift.score(matrix, method="term_strength"),
    "levels": lambda matrix: chisift.score(matrix, Y, "chi2_categorical"),
    "transform": lambda matrix: chisift.Selector(k=1).fit(X, Y).transform(matrix),
    "as labels": lambda matrix: chisift.count(X, matrix),
}


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr"])
@pytest.mark.parametrize("index", [-1, 4, 2**31 - 1])
def test_a_sparse_index_out_of_range(use, layout, index):
    matrix = sparse.csr_array(np.sign(X)).asformat(layout)
    (matrix.col if layout == "coo" else matrix.indices)[-1] = index
    where = r"out of range at row \S+, column" if layout in ("csr", "csc") else "ind(ex|ices)"
    with pytest.raises(ValueError, match="ind(ex|ices)" if use == "as labels" else where):
        USES[use](matrix)


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize(("place", "value"), [(0, 1), (1, -1), (2, 10**6), (-1, 10**6)])
def test_a_malformed_indptr(use, place, value):
    matrix = sparse.csr_array(np.sign(X))
    matrix.indptr[place] = value
    with pytest.raises(ValueError, match="malformed"):
        USES[use](matrix)


def test_a_malformed_sparse_column_of_labels():
    y = sparse.csr_array(np.ones((4, 1)))
    y.indices[0] = 1
    with pytest.raises(ValueError, match=r"ind(ex|ices)"):
        chisift.chi2(X, y)


class OnDevice:
    __cuda_array_interface__ = None

    def __array__(self, *args, **kwargs):
        raise AssertionError("the array was copied")


@pytest.mark.parametrize("name", ["X", "y", "sample_weight"])
@pytest.mark.parametrize("function", [chisift.chi2, chisift.count, chisift.Selector().fit])
def test_gpu_arrays_are_refused(name, function):
    with pytest.raises(ValueError, match=f"{name} is on a GPU"):
        function(**{"X": X, "y": Y, name: OnDevice()})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "chi2_doc"}, "Did you mean 'chi2_docs'"),
        ({"method": "InfoGain"}, "Did you mean 'info_gain'"),
        ({"combine": "round-robin"}, "Did you mean 'round_robin'"),
        ({"method": "pmi", "combine": "joint"}, "Choose from: max, avg, round_robin, cover"),
        ({"method": "cramers_v", "combine": "cover"}, "Choose from: joint, max, avg"),
        ({"method": "doc_freq", "combine": "max"}, "no classes to combine"),
        ({"combine": "joint", "y": np.eye(4)}, "several labels a row.*Choose from: max"),
        ({"method": "chi2", "yates": True}, "from: chi2_docs, chi2_tokens"),
        ({"method": "chi2_docs", "combine": "joint", "yates": True, "y": range(4)}, "from: max"),
        ({"method": "term_strength", "sample_weight": 2}, "no meaning for term_strength"),
        ({"method": "cramers_v", "min_df": 2}, "no meaning for 'cramers_v'"),
        ({"y": None}, "needs none: .*doc_freq"),
        ({"missing": "skip"}, "'level', 'drop', 'spread'"),
        ({"bins": 1}, "bins must be"),
        ({"method": "chi2", "bins": 4}, "bins has no meaning for 'chi2'"),
        ({"method": "chi2", "missing": "drop"}, "missing has no meaning for 'chi2'"),
        ({"memory_limit": "junk"}, "memory_limit"),
        ({"weight_type": "sampling"}, "no meaning without sample_weight"),
        ({"min_df": -1}, "min_df must be"),
        ({"max_df": 1.5}, "max_df, unless it is an int"),
        ({"related": -1}, "related must be"),
        ({"n_threads": 0}, "n_threads must be"),
        ({"feature_names": ["a"]}, "must hold 2 names"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        chisift.score(**{"X": X, "y": Y} | options)
