import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chisift.selection.pairs.search import level_limits, pool_levels


def pooled(sizes, least=50, most=4, ordered=False, missing_last=False):
    sizes = np.array(sizes)
    return pool_levels(sizes, least, most, ordered=ordered, missing_last=missing_last).tolist()


@pytest.mark.parametrize(
    ("sizes", "options", "expected"),
    [
        ([100, 0, 60], {}, [0, -1, 1]),
        ([30, 100, 30, 200], {}, [2, 0, 2, 1]),
        ([3, 100, 300, 200], {}, [2, 2, 0, 1]),
        ([60, 70, 80, 90, 100], {}, [3, 3, 0, 1, 2]),
        ([990, 10], {}, [0, 1]),
        ([998, 2], {}, [0, 0]),
        ([1] * 200, {}, [0] * 200),
        ([30, 100, 30, 200], {"ordered": True}, [0, 0, 0, 1]),
        ([100] * 8, {"ordered": True}, [0, 0, 1, 1, 2, 2, 3, 3]),
        ([100] * 4 + [60], {"ordered": True, "missing_last": True}, [0, 0, 1, 2, 3]),
        ([200, 100, 100, 2], {"ordered": True, "missing_last": True}, [0, 1, 2, 0]),
        ([200, 20], {"ordered": True, "missing_last": True}, [0, 1]),
    ],
)
def test_examples(sizes, options, expected):
    assert pooled(sizes, **options) == expected


@given(st.lists(st.integers(0, 300), min_size=1).filter(any), st.booleans(), st.booleans())
def test_pooled_levels_are_few_and_large(sizes, ordered, missing_last):
    groups, sizes = np.array(pooled(sizes, 50, 4, ordered, missing_last)), np.array(sizes)
    np.testing.assert_array_equal(groups < 0, sizes == 0)
    totals = np.bincount(groups[sizes > 0], sizes[sizes > 0])
    assert len(totals) <= 4
    assert totals.min() > 0
    assert len(totals) <= 2 + missing_last or totals.min() >= 50
    if ordered:
        bins = groups[: len(groups) - missing_last]
        assert (np.diff(bins[bins >= 0]) >= 0).all()


def test_a_rare_class_allows_fewer_levels_but_a_stray_label_does_not():
    assert level_limits(np.array([1000, 1000])) == (10, 14)
    assert level_limits(np.array([1000, 1000, 1]))[1] == 14
    assert level_limits(np.array([1940, 60])) == (pytest.approx(166.67, abs=0.01), 3)
