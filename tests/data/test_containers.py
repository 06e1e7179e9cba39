"""The same counts give the same scores, however they are stored, and are never modified."""

import pickle
from decimal import Decimal

import h5py
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import references as plain
import sparse as pydata
import zarr
from measuring import peak_bytes
from references import assert_close, sample
from scipy import sparse
from sklearn import feature_selection

import chisift
from chisift.counting import dense
from chisift.counting import sparse as sparse_counting

X, Y = sample(43, 13)
NAMES = [f"f{j}" for j in range(13)]
SEVERAL = np.random.default_rng(0).random((43, 3)) < 0.5


def check(container, values=X, y=Y, weights=None):
    """Compare both sums and presence with NumPy's."""
    counts = chisift.count(container, y, categorical=False, sample_weight=weights)
    members = plain.indicator(y).T * (1.0 if weights is None else weights)
    everyone = np.ones(len(values)) if weights is None else weights
    for method, counted in (("chi2_tokens", values.astype(float)), ("chi2_docs", values > 0)):
        top = counts.top(values.shape[1], method, direction="both")
        column_of = {name: j for j, name in enumerate(counts.features.tolist())}
        columns = [column_of[name] for name in top["feature"].tolist()]
        assert len(top) >= values.shape[1] // 2
        assert_close(top["in_class"], (members @ counted)[top["class"], columns])
        assert_close(top["in_class"] + top["outside"], (everyone @ counted)[columns])


def untidy(kind, index_type=np.int32):
    """Return X with unsorted indices, each entry in two parts, and stored zeros."""
    lines = X if kind is sparse.csr_array else X.T
    indices = np.tile(np.arange(lines.shape[1])[::-1], 2 * len(lines))
    data = np.hstack([lines[:, ::-1] // 2, (lines[:, ::-1] + 1) // 2]).ravel()
    matrix = kind((data, indices, np.arange(len(lines) + 1) * 2 * lines.shape[1]), X.shape)
    matrix.indices, matrix.indptr = indices.astype(index_type), matrix.indptr.astype(index_type)
    return matrix


def unaligned():
    array = np.zeros(X.nbytes + 1, np.uint8)[1:].view(X.dtype).reshape(X.shape)
    array[:] = X
    return array


def frame(*dtypes):
    types = {name: dtypes[j % len(dtypes)] for j, name in enumerate(NAMES)}
    return pd.DataFrame(X, columns=NAMES).astype(types)


FORMS = {
    "C": X.copy,
    "fortran": lambda: np.asfortranarray(X),
    "strided": lambda: X.repeat(2, 0).repeat(3, 1)[::2, ::3],
    "window": lambda: np.pad(X, 2, constant_values=-1)[2:-2, 2:-2],
    "fortran window": lambda: np.pad(X.T.copy(), 2, constant_values=-1).T[2:-2, 2:-2],
    "reversed": lambda: X[::-1, ::-1].copy()[::-1, ::-1],
    "read-only": lambda: np.frombuffer(X.tobytes(), X.dtype).reshape(X.shape),
    "unaligned": unaligned,
    "big-endian": lambda: X.astype(">i8"),
    "objects": lambda: X.astype(object),
    "masked": lambda: np.ma.masked_less(X, 0),
    "np.matrix": lambda: sparse.csr_matrix(X).todense(),
    "lists": X.tolist,
    **{
        f"{name}_{kind}": lambda name=name, kind=kind: getattr(sparse, f"{name}_{kind}")(X)
        for name in ("csr", "csc", "coo", "lil", "dok", "bsr", "dia")
        for kind in ("array", "matrix")
    },
    "untidy csr": lambda: untidy(sparse.csr_array),
    "untidy csc": lambda: untidy(sparse.csc_array),
    "untidy csr, 64-bit": lambda: untidy(sparse.csr_array, np.int64),
    "untidy csc, 64-bit": lambda: untidy(sparse.csc_array, np.int64),
    "untidy coo": lambda: untidy(sparse.csr_array).tocoo(),
    "pydata": lambda: pydata.COO(X),
    "pydata dok": lambda: pydata.DOK(X),
    "pandas": lambda: pd.DataFrame(X, columns=NAMES),
    "pandas mixed": lambda: frame("int8", "float16", "Int64", "uint8[pyarrow]", "category", object),
    "pandas sparse": lambda: frame(pd.SparseDtype(int, 0)),
    "pandas partly sparse": lambda: frame(pd.SparseDtype(int, 1), float),
    "pandas decimals": lambda: frame(object).map(Decimal),
    "polars": lambda: pl.DataFrame(X, NAMES).cast({"f0": pl.UInt8, "f2": pl.Boolean}),
    "arrow": lambda: pa.concat_tables(
        pa.table(list(part.T), NAMES) for part in np.array_split(X, 3)
    ),
    "arrow batch": lambda: pa.record_batch(list(X.T), NAMES),
}


@pytest.mark.parametrize("form", FORMS)
def test_container(form):
    container = FORMS[form]()
    before = pickle.dumps(container)
    check(container)
    check(container, y=SEVERAL)
    for request in [("chi2",), ("chi2_docs", "cover"), ("term_strength",), ("cramers_v",)]:
        expected = chisift.score(X, Y, *request).score
        assert_close(chisift.score(container, Y, *request).score, expected)
    assert chisift.Selector(k=3).fit(container, Y).transform(container).shape == (43, 3)
    if form.startswith(("pandas", "polars", "arrow")):
        assert chisift.score(container, Y).features.tolist() == NAMES
        assert container.equals(FORMS[form]())
    else:
        assert pickle.dumps(container) == before


@pytest.mark.parametrize("dtype", "? i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8 g".split())  # noqa: SIM905
def test_dtype_up_to_its_largest_value(dtype):
    """The rows are wide enough for the narrow accumulators, and many enough to fill them."""
    small, y = sample(700, 520, 2, density=0.95)
    kind = np.dtype(dtype).kind
    most = 1 if kind == "b" else 60_000 if kind == "f" else np.iinfo(dtype).max
    values = np.where(small > 0, np.array(most, dtype), np.zeros((), dtype))
    expected = feature_selection.chi2(values.astype(float), y)[0]
    assert_close(chisift.chi2(values, y)[0][4:], expected[4:])


@pytest.mark.parametrize("dtype", [bool, np.int8, np.float32])
@pytest.mark.parametrize("container", [np.array, np.asfortranarray, sparse.csr_array])
def test_dtype_in_each_layout(dtype, container):
    check(container(X.astype(dtype)), X.astype(dtype))


@pytest.mark.parametrize("shape", [(6, 6), (9, 7), (17, 9), (5000, 5), (300, 600), (6, 33_000)])
@pytest.mark.parametrize(
    "container", [np.array, np.asfortranarray, sparse.csr_array, sparse.csc_array]
)
@pytest.mark.slow
def test_shapes_around_the_block_sizes(shape, container):
    values, y = sample(*shape, density=0.6)
    check(container(values), values, y)
    check(container(values / 3), values / 3, y, np.random.default_rng(0).random(len(y)))


def test_a_column_or_a_row_seen_many_times():
    assert_close(chisift.chi2(X[:, 0, None], Y)[0], chisift.chi2(X, Y)[0][:1])
    assert not chisift.chi2(np.broadcast_to(X[0], X.shape), Y)[0].any()


@pytest.mark.parametrize("form", ["strided", "big-endian", "polars", "untidy csc"])
def test_containers_that_are_read_in_blocks(form, monkeypatch):
    monkeypatch.setattr(dense, "_MEMORY_BLOCK", 1024)
    monkeypatch.setattr(sparse_counting, "_BLOCK", 4)
    check(FORMS[form]())
    check(FORMS[form](), y=SEVERAL, weights=np.arange(43) / 7)


@pytest.fixture(params=["memmap", "hdf5", "hdf5 chunks", "zarr"])
def on_disk(request, tmp_path, monkeypatch):
    monkeypatch.setattr(dense, "_DISK_BLOCK", 512)
    if request.param == "memmap":
        np.save(tmp_path / "x.npy", X)
        yield np.load(tmp_path / "x.npy", mmap_mode="r")
    elif request.param == "zarr":
        yield zarr.create_array(tmp_path / "x.zarr", data=X, chunks=(20, 5))
    else:
        with h5py.File(tmp_path / "x.h5", "w") as file:
            yield file.create_dataset(
                "x", data=X, chunks=(20, 5) if "chunks" in request.param else None
            )


def test_arrays_on_disk(on_disk):
    check(on_disk)
    for request in [("chi2_docs", "cover"), ("chi2_categorical",)]:
        assert_close(chisift.score(on_disk, Y, *request).score, chisift.score(X, Y, *request).score)
    selector = chisift.Selector(k=4).fit(on_disk, Y)
    np.testing.assert_array_equal(selector.transform(on_disk), X[:, selector.get_support()])


@pytest.mark.parametrize(
    "container", [np.array, np.asfortranarray, lambda a: a[::-1], pd.DataFrame, pl.DataFrame]
)
def test_the_input_is_not_copied(container):
    values = container(np.ones((20_000, 200), np.int64))
    assert peak_bytes(lambda: chisift.chi2(values, np.arange(20_000) % 2, n_threads=2)) < 8e6


@pytest.mark.parametrize("method", ["chi2", "chi2_docs", "info_gain", "pmi", "bns"])
@pytest.mark.parametrize("layout", ["csr", "csc"])
def test_many_classes_need_no_dense_table(method, layout):
    places = np.random.default_rng(0).integers(0, [4000, 50_000], (20_000, 2)).T
    values = sparse.coo_array((np.ones(20_000), places)).asformat(layout)
    assert peak_bytes(lambda: chisift.score(values, np.arange(4000) % 2000, method)) < 20e6
