import dask
import dask.array as da
import dask.bag as db
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask.dataframe.io.parquet.arrow import ArrowDatasetEngine
from numpy.testing import assert_allclose, assert_array_equal

import chisift
from chisift.pipeline.distributed.blocks import aligned, block_rows, pruned

COLUMNS = list("abcdefg")


def partitioned(frame, cuts=(0, 0, 10, 20, 20, 25, 50, 60, 60), reads=None):
    """Return a Dask frame that has empty partitions, and that notes each read."""

    def read(i):
        if reads is not None:
            reads.append(i)
        return frame.iloc[cuts[i] : cuts[i + 1]]

    return dd.from_map(read, range(len(cuts) - 1), meta=frame.iloc[:0])


def listed(counts):
    return counts.n_rows, counts.features.tolist(), counts.top(100).to_dicts()


@pytest.fixture
def table(data):
    X, y, weights = data
    return pd.DataFrame(X, columns=COLUMNS).assign(y=y, weight=weights)


def test_a_frame_is_read_once_and_transformed_lazily(table):
    frame = partitioned(table, reads=(reads := []))
    selector, plain = chisift.Selector(k=3), chisift.Selector(k=3)
    found = selector.fit_transform(frame[COLUMNS], frame["y"], frame["weight"])
    assert sorted(reads) == list(range(8))
    expected = plain.fit_transform(table[COLUMNS], table["y"], table["weight"])
    pd.testing.assert_frame_equal(found.compute(), expected)
    pd.testing.assert_frame_equal(selector.transform(frame[COLUMNS]).compute(), expected)
    assert_allclose(selector.scores_, plain.scores_)
    assert selector.get_feature_names_out().tolist() == list(expected.columns)


def test_a_frame_of_categories(table):
    table["a"] = table["a"].map({0: "none", 1: "one"})
    table["b"] = table["b"].astype("category")
    table["c"] = table["c"].where(table["c"] > 0)
    frame, options = partitioned(table), {"categorical": True, "missing": "spread"}
    found = chisift.count(frame[COLUMNS], frame["y"], **options).score()
    assert_allclose(found.score, chisift.count(table[COLUMNS], table["y"], **options).score().score)
    assert found.features.tolist() == COLUMNS


def test_frames_arrays_and_memory_mix(table):
    frame, X, y = partitioned(table), table[COLUMNS], table["y"]
    for pair in (
        (frame[COLUMNS].values, frame["y"]),
        (frame[COLUMNS], frame["y"].values),
        (frame[COLUMNS], frame[["y"]]),
        (frame[COLUMNS].repartition(npartitions=1), y),
        (X, frame["y"]),
    ):
        assert_allclose(chisift.chi2(*pair), chisift.chi2(X, y))


def test_labels_that_do_not_line_up_are_refused(table):
    X = partitioned(table, (0, 0, 60))[COLUMNS]
    with pytest.raises(ValueError, match="lengths are unknown"):
        chisift.chi2(X, table["y"])
    with pytest.raises(ValueError, match="2 partitions and the labels in 8"):
        chisift.chi2(X, partitioned(table)["y"])
    with pytest.raises(ValueError, match="Dask scalar"):
        chisift.chi2(X, X["a"], sample_weight=X["a"].mean())
    with pytest.raises(ValueError, match="0 rows but 5 labels"):
        chisift.chi2(X, partitioned(pd.concat([table, table], ignore_index=True), (0, 5, 65))["y"])


def test_a_bad_value_is_placed_by_row_and_name(table):
    table["e"] = table["e"].where(table.index != 52)
    frame = partitioned(table)
    with pytest.raises(ValueError, match=r"NaN.* at row 52, column 'e'\."):
        chisift.chi2(frame[COLUMNS], frame["y"])


@pytest.mark.parametrize("options", [{}, {"ngram_range": (1, 2), "binary": True, "min_df": 2}])
def test_texts_in_any_collection_equal_memory(options, posts):
    expected = listed(chisift.count_text(posts["text"], posts["label"], **options))
    frame, (texts, labels) = partitioned(posts), posts[["text", "label"]].to_numpy().T
    for pair in (
        (frame["text"], frame["label"]),
        (frame[["text"]], frame["label"].astype("category")),
        (da.from_array(texts, 7), labels),
        (db.from_sequence(texts, 7), db.from_sequence(labels, 7)),
    ):
        assert listed(chisift.count_text(*pair, **options)) == expected


def test_texts_with_several_labels_or_none(posts):
    posts["label"] = [[label, "more"][: 2 - row // 25] for row, label in enumerate(posts["label"])]
    frame = partitioned(posts)
    found, expected = (chisift.count_text(each["text"], each["label"]) for each in (frame, posts))
    assert listed(found) == listed(expected)
    found, expected = (chisift.count_text(each["text"]) for each in (frame, posts))
    assert_array_equal(found.score("doc_freq").score, expected.score("doc_freq").score)


def test_the_text_selector_reads_once_and_transforms_lazily(posts):
    frame = partitioned(posts, reads=(reads := []))
    selector = chisift.TextSelector(k=6, combine="round_robin")
    found = selector.fit_transform(frame["text"], frame["label"], frame["weight"])
    assert sorted(reads) == list(range(8))
    plain = chisift.TextSelector(k=6, combine="round_robin")
    expected = plain.fit_transform(posts["text"], posts["label"], posts["weight"])
    assert selector.vocabulary_ == plain.vocabulary_
    reads.clear()
    assert_allclose(chisift.chi2(found, frame["label"]), chisift.chi2(expected, posts["label"]))
    assert sorted(reads) == list(range(8))
    assert_array_equal(found.compute().toarray(), expected.toarray())
    assert selector.transform(da.from_array(posts["text"].to_numpy(), 7)).shape == (60, 6)
    with pytest.raises(ValueError, match="needs all the rows at once"):
        chisift.TextSelector("term_strength").fit(frame["text"], frame["label"])


def test_a_bad_text_is_placed(posts):
    selector = chisift.TextSelector(k=2).fit(posts["text"], posts["label"])
    posts["text"] = posts["text"].astype(object).where(posts.index != 52, 7)
    frame = partitioned(posts)
    with pytest.raises(ValueError, match=r"not text, at row 52\."):
        chisift.count_text(frame["text"], frame["label"])
    with pytest.raises(ValueError, match=r"not text, at row 52\."):
        selector.transform(da.from_array(posts["text"].to_numpy(), 7)).compute()
    with pytest.raises(ValueError, match=r"not text, in partition 6 at row 2\."):
        selector.transform(frame["text"]).compute()


def test_the_merged_vocabulary_keeps_to_the_budget():
    texts = da.from_array(np.array([f"term{i}" for i in range(1000)], object), 100)
    with pytest.raises(MemoryError, match="Raise memory_limit"):
        chisift.count_text(texts, memory_limit="100kB")
    with pytest.raises(ValueError, match="Empty vocabulary"):
        chisift.count_text(texts, token_pattern="nothing")


@pytest.mark.parametrize(
    ("rows", "needed"),
    [
        (lambda frame: frame, {"text", "label"}),
        (lambda frame: frame[frame["weight"] > 1], {"text", "label", "weight"}),
        (lambda frame: frame[frame["label"] != "news"], {"text", "label"}),
        (lambda frame: frame.assign(label=frame["label"].str.upper()), {"text", "label"}),
        (lambda frame: frame.dropna(subset=["text"]), {"text", "label"}),
    ],
)
def test_parquet_is_read_once_and_only_where_needed(rows, needed, posts, tmp_path, monkeypatch):
    reads, read_partition = [], ArrowDatasetEngine.read_partition

    def spy(*arguments, **options):
        partition = read_partition(*arguments, **options)
        reads.append(set(partition.columns))
        return partition

    for i in range(3):
        posts.assign(unused=1)[20 * i : 20 * i + 20].to_parquet(tmp_path / f"{i}.parquet")
    monkeypatch.setattr(ArrowDatasetEngine, "read_partition", spy)
    with dask.config.set({"dataframe.convert-string": True}):
        frame, plain = rows(dd.read_parquet(tmp_path)), rows(posts)
        found = chisift.count_text(frame["text"], frame["label"])
        assert listed(found) == listed(chisift.count_text(plain["text"], plain["label"]))
        assert reads == [needed] * 3
        selector = chisift.TextSelector(k=2).fit(plain["text"], plain["label"])
        assert (
            selector.transform(frame["text"]).compute() != selector.transform(plain["text"])
        ).nnz == 0
        assert all(columns <= needed for columns in reads)


REORDERINGS = {
    "shuffle": lambda frame: frame.shuffle("weight"),
    "shuffle by tasks": lambda frame: frame.shuffle("weight", shuffle_method="tasks"),
    "set_index": lambda frame: frame.set_index("weight"),
    "sort_values": lambda frame: frame.sort_values("weight"),
    "merge": lambda frame: frame.merge(three_weights(), on="weight", broadcast=False),
    "broadcast merge": lambda frame: frame.merge(three_weights(), on="weight", broadcast=True),
}


def three_weights():
    return dd.from_pandas(pd.DataFrame({"weight": [1, 2, 3], "other": 0}), npartitions=2)


@pytest.fixture
def both(posts, data):
    return posts.join(pd.DataFrame(data[0], columns=COLUMNS))


@pytest.fixture(params=REORDERINGS)
def reordered(request, both, tmp_path):
    dd.from_pandas(both, npartitions=4).to_parquet(tmp_path)
    return REORDERINGS[request.param](dd.read_parquet(tmp_path))


@pytest.mark.slow
def test_reordered_columns_of_one_frame_are_paired(reordered, both):
    found, expected = (
        chisift.chi2(d[COLUMNS], d["label"], sample_weight=d["a"]) for d in (reordered, both)
    )
    assert_allclose(found, expected)
    found, expected = (chisift.count_text(d["text"], d["label"]) for d in (reordered, both))
    assert listed(found) == listed(expected)
    selector = chisift.Selector("chi2", 3).fit(both[COLUMNS], both["label"])
    kept, expected = (
        selector.transform(reordered[COLUMNS]),
        selector.scores_[selector.get_support()],
    )
    assert_allclose(chisift.chi2(kept, reordered["label"])[0], expected)
    assert_allclose(chisift.chi2(*dask.compute(kept, reordered["label"]))[0], expected)


@pytest.mark.slow
def test_rows_reordered_apart_are_refused_until_persisted(reordered, both):
    for pair in (
        lambda d: (d[COLUMNS].values, d["label"]),
        lambda d: (d[COLUMNS].optimize(), d["label"].optimize()),
        lambda d: (d[COLUMNS].compute(), d["label"]),
        lambda d: (d[COLUMNS].values.compute_chunk_sizes(), d["label"].compute()),
    ):
        with pytest.raises(ValueError, match=r"cannot be paired.*persist"):
            chisift.chi2(*pair(reordered))
        found = chisift.chi2(*pair(reordered.persist()))
        assert_allclose(found, chisift.chi2(both[COLUMNS], both["label"]))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Computing mixed collections")
def test_reordered_texts_are_transformed_only_once_persisted(reordered, both):
    selector = chisift.TextSelector(k=6).fit(both["text"], both["label"])
    with pytest.raises(ValueError, match=r"cannot be paired.*persist"):
        selector.transform(reordered["text"])
    frame = reordered.persist()
    pair = selector.transform(frame["text"]), frame["label"]
    expected = chisift.chi2(selector.transform(both["text"]), both["label"])
    assert_allclose(chisift.chi2(*pair), expected)
    assert_allclose(chisift.chi2(*dask.compute(*pair)), expected)


@pytest.mark.slow
@pytest.mark.parametrize("how", ["shuffle", "merge"])
def test_a_cluster_s_own_shuffles_are_recognised(how, both, client):
    frame = REORDERINGS[how](dd.from_pandas(both, npartitions=4))
    with pytest.raises(ValueError, match="cannot be paired"):
        chisift.chi2(frame[COLUMNS].values, frame["label"])
    found, expected = (chisift.chi2(d[COLUMNS], d["label"]) for d in (frame, both))
    assert_allclose(found, expected)


def test_partitions_with_one_index_in_two_orders_are_refused(table):
    X, y = partitioned(table, (0, 60))[COLUMNS], partitioned(table[::-1], (0, 60))["y"]
    with pytest.raises(ValueError, match="same index in different orders"):
        chisift.chi2(X.persist(), y.persist())


def test_a_bag_of_generators(posts):
    def lazily(values):
        return db.from_sequence(values, 20).map_partitions(lambda part: (each for each in part))

    found = chisift.count_text(lazily(posts["text"]), lazily(posts["label"]))
    assert listed(found) == listed(chisift.count_text(posts["text"], posts["label"]))


def test_covariates_and_groups_follow_the_partitions(both, tmp_path):
    dd.from_pandas(both, npartitions=3).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path)
    X, table, mapping, groups = pruned(
        frame[COLUMNS], frame[["weight", "a"]], {"site": frame["label"]}, frame["weight"]
    )
    blocks, tables, mappings, runs = dask.compute(
        block_rows(X),
        aligned(table, X, 3, "covariates"),
        aligned(mapping, X, 3, "covariates"),
        aligned(groups, X, 3, "groups"),
    )
    for (block,), table, mapping, run in zip(blocks, tables, mappings, runs, strict=True):
        expected = both.loc[block.index]
        assert_array_equal(table, expected[["weight", "a"]])
        assert mapping["site"].tolist() == expected["label"].tolist()
        assert run.tolist() == expected["weight"].tolist()


@pytest.mark.parametrize("method", ["chi2", "chi2_tokens", "chi2_docs"])
@pytest.mark.parametrize("step", [1, -1])
def test_all_the_partitions_say_which_counts_are_identifiers(method, step):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "line": np.arange(900),
            "visits": np.concatenate([np.arange(300), rng.poisson(2, 600)][::step]),
            "store_id": rng.integers(0, 60, 900),
            "calls": rng.poisson(1, 900),
            "y": rng.integers(0, 2, 900),
        }
    )
    whole, parts = (chisift.score(X, "y", method) for X in (frame, dd.from_pandas(frame, 3)))
    assert list(whole.not_ranked) == list(parts.not_ranked) == ["line"]
    np.testing.assert_allclose(parts.score, whole.score)
    np.testing.assert_allclose(parts.pvalue, whole.pvalue)


def test_no_partition_takes_recurring_text_for_an_identifier():
    rows = np.arange(1200)
    stores = [f"s{i % 60}" for i in rows]
    frame = pd.DataFrame({"store_id": stores, "calls": rows % 3, "y": rows % 2})
    for X in (frame, dd.from_pandas(frame, 4)):
        with pytest.raises(ValueError, match=r"store_id.* text"):
            chisift.score(X, "y", "chi2")
