"""Arrays of other libraries, in main memory and on another device.

No GPU is needed: ``array-api-strict`` has a device whose arrays refuse to become NumPy's, and the
tensors of PyTorch and JAX are made to take the same path. Where there is one, it is used too.
"""

import os
import pickle
import shutil
from functools import partial
from importlib import import_module

import array_api_strict as xp
import numpy as np
import pytest
from scipy import sparse

import chisift
from chisift.data import devices, matrices

N = 400
_random = np.random.default_rng(30)
Y = _random.integers(0, 3, N)
X = _random.poisson(0.5 + 0.3 * np.outer(Y, np.arange(12) < 4)).astype(np.float32)
DESIGNS = {
    "plain": {},
    "frequencies": {"sample_weight": np.arange(N) % 3},
    "sampling": {"sample_weight": _random.random(N) * (np.arange(N) > 2)},
    "strata": {"given": np.arange(N) % 4},
    "groups": {"groups": np.arange(N) % 100},
    "both": {"given": np.arange(N) % 2, "groups": np.arange(N) % 25},
}
ON_A_GPU = ["torch on a GPU", "cupy"] if shutil.which("nvidia-smi") else []
TESTS = ["chi2", "chi2_docs", "g2", "chi2_tokens", "g2_tokens", "chi2_trend"]


def framework(name):
    return import_module(name) if os.environ.get("CI") == "true" else pytest.importorskip(name)


def elsewhere(values):
    return xp.asarray(values, device=xp.Device("device1"))


@pytest.fixture(params=["strict", "torch", "jax.numpy", *ON_A_GPU])
def moved(request, monkeypatch):
    """Put an array where it is counted through the array API, in several blocks."""
    monkeypatch.setattr(devices, "_BLOCK", 64 * 150)
    if request.param == "strict":
        return elsewhere
    if request.param == "torch on a GPU":
        return partial(framework("torch").asarray, device="cuda")
    if request.param == "cupy":
        return framework("cupy").asarray
    monkeypatch.setattr(matrices, "is_on_device", devices.is_tensor)
    return framework(request.param).asarray


def assert_same(got, want):
    np.testing.assert_allclose(got.score, want.score, 1e-9, 1e-12)
    assert (got.pvalue is None) == (want.pvalue is None)
    if want.pvalue is not None:
        np.testing.assert_allclose(got.log10_pvalue, want.log10_pvalue, 1e-6, 1e-9)


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("method", TESTS)
@pytest.mark.parametrize("combine", [None, "trend"])
def test_every_test_gives_the_hosts_answer(method, combine, design):
    if (method, combine, design) == ("chi2_trend", None, "sampling"):
        with pytest.raises(ValueError, match="needs its rows"):
            chisift.score(elsewhere(X), Y, method, **DESIGNS[design]).pvalue  # noqa: B018
        return
    there = {role: elsewhere(values) for role, values in DESIGNS[design].items()}
    want = chisift.score(X, Y, method, combine, **DESIGNS[design])
    assert_same(chisift.score(elsewhere(X), elsewhere(Y), method, combine, **there), want)


@pytest.mark.parametrize("method", [*TESTS, "chi2_tf", "info_gain", "pmi", "bns", "doc_freq"])
def test_every_measure_with_several_labels_a_row(method):
    y = np.arange(N)[:, None] % [2, 3, 5] == Y[:, None] % 2
    assert_same(chisift.score(elsewhere(X), y, method), chisift.score(X, y, method))


@pytest.mark.parametrize("design", ["plain", "both"])
def test_counts_and_lists(moved, design):
    got, want = (chisift.count(each, Y, **DESIGNS[design]) for each in (moved(X), X))
    for method in TESTS:
        assert_same(got.score(method), want.score(method))
    assert got.top(3)["feature"].tolist() == want.top(3)["feature"].tolist()
    assert got.score().notes == want.score().notes


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int32", "float32"])
def test_sums_are_made_in_float64(moved, dtype):
    values = (X + 2**24 * (np.arange(N) == 0)[:, None] * (dtype == "float32")).astype(dtype)
    np.testing.assert_allclose(chisift.chi2(moved(values), Y), chisift.chi2(values, Y), 1e-11)


def test_measurements_with_gaps_and_a_large_origin():
    values = np.where(_random.random(X.shape) < 0.1, np.nan, X - np.float64(1e9))
    assert_same(*(chisift.score(each, Y, "chi2_trend") for each in (elsewhere(values), values)))


def test_only_sums_come_to_the_host(monkeypatch):
    sizes, copy = [], devices.on_host
    monkeypatch.setattr(devices, "on_host", lambda array: sizes.append(array.size) or copy(array))
    tall = elsewhere(np.tile(X, (20, 1)))
    assert chisift.score(tall, np.tile(Y, 20)).pvalue.min() < 1e-9
    assert 0 < sum(sizes) < 40 * X.shape[1]


def test_a_selector_leaves_its_result_on_the_device(moved):
    there, want = moved(X), chisift.Selector(k=4).fit(X, Y).get_support(indices=True)
    selector = chisift.Selector("chi2_trend", 4)
    for reduced in (
        selector.fit_transform(there, Y),
        pickle.loads(pickle.dumps(selector)).transform(there),
    ):
        assert (type(reduced), reduced.device, reduced.dtype) == (
            type(there),
            there.device,
            there.dtype,
        )
        np.testing.assert_array_equal(devices.on_host(reduced), X[:, want])


def test_batches_on_a_device_add():
    selector = chisift.Selector(k=4)
    for rows in (slice(0, 150), slice(150, N)):
        selector.partial_fit(elsewhere(X[rows]), Y[rows])
    np.testing.assert_allclose(selector.pvalues_, chisift.score(X, Y).pvalue)


@pytest.mark.parametrize(
    "call",
    [
        lambda X: chisift.score(X, Y, "chi2_categorical"),
        lambda X: chisift.score(X - 1, Y),
        lambda X: chisift.score(X, Y, "chi2_docs", "forward"),
        lambda X: chisift.score(X, Y, "chi2_docs", "cover"),
        lambda X: chisift.score(X, None, "term_strength"),
        lambda X: chisift.score(X, Y, "chi2", given=_random.random(N)),
        lambda X: chisift.count(X, Y, given=_random.random(N)).top(),
        lambda X: chisift.score(X, Y, "chi2_tokens", given=_random.random(N)),
        lambda X: chisift.score(X, Y, "chi2_docs", given=Y[::-1], sample_weight=_random.random(N)),
        lambda X: chisift.pairs(X, Y),
        lambda X: chisift.compare(X, Y),
        lambda X: chisift.TableSelector().fit(X, Y),
    ],
)
def test_what_needs_the_rows_says_how_to_move_them(call):
    with pytest.raises(ValueError, match=r"needs its rows.*X\.cpu\(\) in PyTorch"):
        call(elsewhere(X))


@pytest.mark.parametrize(("value", "said"), [(-1, "has -1"), (np.nan, "NaN"), (np.inf, "infinity")])
def test_a_bad_value_is_placed(moved, value, said):
    values = X.copy()
    values[317, 5] = value
    with pytest.raises(ValueError, match=f"{said}.* at row 317, column 5"):
        chisift.chi2(moved(values), Y)


def test_infinity_among_measurements_is_placed():
    values = np.where((np.arange(N) == 9)[:, None], -np.inf, X)
    with pytest.raises(ValueError, match="infinity at row 9, column 0"):
        chisift.score(elsewhere(values), Y, "chi2_trend")


def test_a_device_without_float64_is_refused():
    with pytest.raises(ValueError, match=r"no float64.*main memory"):
        chisift.chi2(xp.asarray(X, device=xp.Device("no_float64")), Y)


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize(
    "form",
    [
        lambda t: t.bfloat16(),
        lambda t: t.half(),
        lambda t: t.requires_grad_() * 1,
        lambda t: t.to_sparse(),
        lambda t: t.bfloat16().to_sparse_csr(),
        lambda t: t.to_sparse_csc().requires_grad_(),
        lambda t: t.to_sparse_bsr((2, 2)),
        lambda t: t.T.contiguous().T,
    ],
)
def test_tensors_in_main_memory_are_simply_read(form):
    torch = framework("torch")
    tensor, weights = form(torch.tensor(X)), torch.ones(N, requires_grad=True)
    assert_same(chisift.score(tensor, torch.tensor(Y), sample_weight=weights), chisift.score(X, Y))
    selector = chisift.Selector(k=4)
    reduced = selector.fit_transform(tensor, Y)
    values = sparse.csr_array(devices.on_host(reduced)).toarray()
    np.testing.assert_array_equal(values, X[:, selector.get_support()])
    if tensor.layout == torch.strided:
        assert (reduced.dtype, reduced.requires_grad) == (tensor.dtype, tensor.requires_grad)


def test_bfloat16_in_jax():
    jnp = framework("jax.numpy")
    assert_same(chisift.score(jnp.asarray(X, jnp.bfloat16), jnp.asarray(Y)), chisift.score(X, Y))
