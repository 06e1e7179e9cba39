"""AnnData objects, in memory and backed by a file."""

import pickle
from functools import partial

import anndata
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from measuring import peak_bytes
from scipy import sparse

import chisift
from chisift.counting import dense
from chisift.counting import matrices as blocks
from chisift.data import matrices

N = 360
_random = np.random.default_rng(30)
_kinds = _random.integers(0, 3, N)
COUNTS = _random.poisson(0.5 + np.outer(_kinds, np.arange(15) < 5) + 3 * (np.arange(15) == 9) * 9)
GENES = [f"G{j}" for j in range(15)]
OBS = pd.DataFrame(
    {
        "kind": pd.Categorical(np.array(["B", "NK", "T"])[_kinds], ["T", "B", "NK", "unused"]),
        "donor": pd.Categorical(np.arange(N) % 6),
        "sample": (np.arange(N) % 18).astype(str),
        "depth": COUNTS.sum(axis=1) + _random.random(N),
        "weight": np.arange(N) % 3 + 0.5,
    },
    index=[f"cell{i}" for i in range(N)],
)
FORMS = {"dense": np.asarray, "csr": sparse.csr_matrix, "csc": sparse.csc_matrix}
DESIGNS = [
    {},
    {"given": "donor"},
    {"given": ["donor", "depth"]},
    {"groups": "sample"},
    {"sample_weight": "weight"},
]


def cells(form=sparse.csr_matrix, X=COUNTS):
    layers = {"counts": form(X), "scaled": X - X.mean(axis=0)}
    return anndata.AnnData(form(np.log1p(X)), OBS.copy(), pd.DataFrame(index=GENES), layers=layers)


def backed(adata, folder):
    # AnnData 0.12 cannot write the strings of pandas 3.
    adata.obs_names, adata.var_names = (
        adata.obs_names.astype(object),
        adata.var_names.astype(object),
    )
    for name in adata.obs.select_dtypes(exclude="number"):
        codes, levels = pd.factorize(adata.obs[name].astype(object))
        adata.obs[name] = pd.Categorical.from_codes(codes, pd.Index(list(map(str, levels)), object))
    adata.write_h5ad(folder / "cells.h5ad")
    return anndata.read_h5ad(folder / "cells.h5ad", backed="r")


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(matrices, "_BLOCK", 700)
    monkeypatch.setattr(dense, "_DISK_BLOCK", 8000)


def of_arrays(X, method=None, **design):
    return chisift.score(X, OBS.kind, method, **{role: OBS[name] for role, name in design.items()})


def assert_same(got, want):
    np.testing.assert_allclose(got.score, want.score, 1e-8, 1e-10)
    np.testing.assert_allclose(got.log10_pvalue, want.log10_pvalue, 1e-5, 1e-8)


@pytest.mark.parametrize("design", DESIGNS, ids=str)
@pytest.mark.parametrize("form", FORMS)
def test_names_and_a_layer(form, design):
    scores = chisift.score(cells(FORMS[form]), "kind", layer="counts", **design)
    assert_same(scores, of_arrays(sparse.csr_array(COUNTS), **design))
    assert scores.features.tolist() == GENES
    assert not any("array was taken" in note for note in scores.notes)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("design", DESIGNS, ids=str)
@pytest.mark.parametrize("form", FORMS)
def test_a_backed_file(form, design, tmp_path):
    adata = backed(cells(FORMS[form]), tmp_path)
    for method in ("chi2", "chi2_docs", "chi2_tokens", "chi2_trend"):
        want = of_arrays(cells(FORMS[form]).X, method, **design)
        assert_same(chisift.score(adata, "kind", method, **design), want)
        if method != "chi2_trend" and "sample_weight" not in design:
            assert_same(chisift.count(adata, "kind", **design).score(method), want)


@pytest.mark.parametrize("form", FORMS)
def test_the_memory_for_a_backed_file_does_not_follow_its_cells(form, tmp_path, monkeypatch):
    monkeypatch.setattr(matrices, "_BLOCK", 1 << 17)
    monkeypatch.setattr(blocks, "_BLOCK", 1 << 14)
    monkeypatch.setattr(dense, "_DISK_BLOCK", 1 << 20)
    X = (_random.random((30_000, 800), np.float32) < 0.5).astype(np.float32)
    obs = pd.DataFrame({"kind": np.arange(len(X)) % 4}, index=np.arange(len(X)).astype(str))
    adata = backed(anndata.AnnData(FORMS[form](X), obs), tmp_path)
    peak = peak_bytes(lambda: chisift.count(adata, "kind").top(method="chi2_tokens"))
    assert peak < X.nbytes / 5
    time, depth = _random.random((2, len(X)))
    for options in (
        {},
        {"method": "chi2_docs", "min_df": 3},
        {"method": "chi2_tokens", "given": depth},
    ):
        call = partial(chisift.score, y=time, combine="trend", **options)
        np.testing.assert_allclose(call(adata).pvalue, call(FORMS[form](X)).pvalue, 1e-6)
        assert peak_bytes(partial(call, adata)) < X.nbytes / 5


def test_remedies_for_a_view_of_a_backed_file_and_for_raw(tmp_path):
    adata = backed(cells(), tmp_path)
    selector, mask = chisift.Selector(k=3).fit(adata, "kind"), np.arange(N) % 2 == 0
    with pytest.raises(ValueError, match=r"cells\[mask, selector.get_support"):
        selector.transform(adata[mask])
    kept = cells()[mask, selector.get_support()].copy()
    assert adata[mask, selector.get_support()].shape == kept.shape
    assert selector.inverse_transform(kept).shape == (N // 2, len(GENES))
    kept.raw = kept
    with pytest.raises(ValueError, match="to_adata"):
        chisift.score(kept.raw, OBS["kind"][mask])


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("form", FORMS)
def test_a_bad_value_in_a_backed_file_is_placed(form, tmp_path):
    adata = cells(FORMS[form])
    adata.X[300, 9] = np.nan
    with pytest.raises(ValueError, match=r"NaN.* at row 300, column 'G9'"):
        chisift.count(backed(adata, tmp_path), "kind")


@pytest.mark.parametrize("design", DESIGNS[:4], ids=str)
@pytest.mark.parametrize("method", [None, "chi2", "chi2_tokens", "chi2_trend"])
def test_lists_give_the_share_of_cells_that_express_a_gene(method, design):
    counts = chisift.count(cells(), "kind", layer="counts", **design)
    lists = counts.top(4, method, direction="both")
    assert len(lists) == 12
    for row in lists:
        is_expressed, is_inside = (
            COUNTS[:, GENES.index(row["feature"])] > 0,
            OBS.kind == row["class"],
        )
        want = is_expressed[is_inside].mean(), is_expressed[~is_inside].mean()
        assert (row["in_share"], row["out_share"]) == pytest.approx(want)


def test_shares_against_one_class_in_details_and_after_saving(tmp_path):
    chisift.count(cells(), "kind", given="donor").save(tmp_path / "cells.counts")
    row = chisift.load(tmp_path / "cells.counts").top(1, classes="T", against="B").to_dicts()[0]
    assert row["out_share"] == (COUNTS[OBS.kind == "B", GENES.index(row["feature"])] > 0).mean()
    row = chisift.score(cells(), "kind", "chi2_tokens", details=True).to_dicts(1)[0]
    want = (COUNTS[OBS.kind == row["marks"], GENES.index(row["feature"])] > 0).mean()
    assert row["in_share"] == pytest.approx(want)


@pytest.mark.parametrize("is_backed", [False, True])
@pytest.mark.parametrize("form", FORMS)
def test_a_selector_gives_an_anndata_object(form, is_backed, tmp_path):
    adata = backed(cells(FORMS[form]), tmp_path) if is_backed else cells(FORMS[form])
    selector = chisift.Selector(k=5, layer="counts").fit(adata, "kind", given="donor")
    reduced = pickle.loads(pickle.dumps(selector)).transform(adata)
    assert list(reduced.var_names) == selector.get_feature_names_out().tolist() == GENES[:5]
    assert (sparse.csr_array(reduced.layers["counts"]).toarray() == COUNTS[:, :5]).all()
    frame = chisift.Selector(k=5).set_output(transform="pandas").fit_transform(adata, "kind")
    pd.testing.assert_frame_equal(frame, pd.DataFrame(np.log1p(COUNTS[:, :5]), columns=GENES[:5]))


def test_views_batches_and_other_genes():
    adata, selector = cells(), chisift.Selector(k=5)
    for rows in (slice(0, 100), slice(100, N)):
        selector.partial_fit(adata[rows], "kind")
    np.testing.assert_allclose(selector.pvalues_, chisift.score(adata, "kind").pvalue)
    with pytest.raises(ValueError, match="other var_names"):
        selector.transform(adata[:, ::-1])


def test_a_dask_array_as_x():
    adata = cells(np.asarray)
    adata.X = da.from_array(adata.X, (100, 15))
    assert_same(chisift.score(adata, "kind", given="donor"), of_arrays(cells().X, given="donor"))
    assert "in_share" in chisift.count(adata, "kind").top().to_dicts()[0]


def test_a_trend_over_a_column_of_obs():
    want = chisift.score(COUNTS, OBS.depth, combine="trend")
    assert_same(chisift.score(cells(), "depth", combine="trend", layer="counts"), want)


@pytest.mark.parametrize("is_backed", [False, True])
def test_compare(is_backed, tmp_path):
    adata = backed(cells(), tmp_path) if is_backed else cells()
    got = chisift.compare(adata, "kind", ["chi2"], [2, 5], groups="sample", cv=3)
    want = chisift.compare(cells().X, OBS.kind, ["chi2"], [2, 5], groups=OBS["sample"], cv=3)
    assert got.to_dicts() == want.to_dicts()


def test_compare_with_a_test_set():
    train, test = cells()[:250], cells()[250:]
    options = {"methods": ["chi2"], "k": 5, "layer": "counts"}
    assert (
        chisift.compare(train, "kind", test=(test, "kind"), **options).recommended["macro_f1"] > 0.6
    )
    with pytest.raises(ValueError, match="different var_names"):
        chisift.compare(train, "kind", test=(test[:, ::-1], "kind"), **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y": "knd"}, "Unknown column of obs for y 'knd'. Did you mean 'kind'"),
        ({"given": ["donor", "dept"]}, "for given 'dept'. Did you mean 'depth'"),
        ({"layer": "count"}, "Unknown layer 'count'. Did you mean 'counts'"),
        ({"layer": "scaled"}, "Negative values.*name its counts in layer, from 'counts'"),
        ({"X": COUNTS, "y": _kinds, "layer": "counts"}, "layer names a layer of an AnnData"),
        ({"y": OBS.kind[::-1]}, "same index in different orders"),
        (
            {"X": anndata.AnnData(obs=OBS, layers={"counts": COUNTS}, shape=COUNTS.shape)},
            "X.X is empty",
        ),
    ],
)
def test_mistakes(options, message):
    with pytest.raises(ValueError, match=message):
        chisift.score(**{"X": cells(), "y": "kind"} | options)


def test_real_cells_give_their_markers(shared):
    frame = pd.read_parquet(shared / "cells.parquet").rename(index=str)
    genes = pd.DataFrame(index=frame.columns[2:])
    adata = anndata.AnnData(sparse.csr_matrix(frame.iloc[:, 2:]), frame.iloc[:, :2], genes)
    markers = chisift.count(adata, "cell_type", given="donor").top(10, classes="B cells")
    assert "MS4A1" in markers["feature"].tolist()
    assert (markers["in_share"] > markers["out_share"]).all()
