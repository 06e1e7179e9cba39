"""The codes of tall columns of floats stand for the rows' own numbers, rounded."""

import numpy as np
import pytest

from chisift.data.columns.floats import code_floats
from chisift.data.columns.values import MOST_VALUES, bits_to_drop, rounded

_ROWS = MOST_VALUES + 1001
#: R marks a missing number by a NaN whose only other bits are among the lowest.
_R_MISSING = np.array([0x7FF00000000007A2], np.uint64).view(np.float64)[0]
SHAPES = {
    "normal": lambda rng: rng.normal(size=_ROWS),
    "negative": lambda rng: -rng.lognormal(size=_ROWS),
    "far from 0": lambda rng: rng.normal(1000, 1, _ROWS),
    "every size": lambda rng: rng.choice([-1, 1], _ROWS) * 10 ** rng.uniform(-320, 308, _ROWS),
    "half zeros": lambda rng: rng.random(_ROWS) * rng.integers(-1, 1, _ROWS),
    "few at first": lambda rng: np.where(np.arange(_ROWS) < 9000, 1.5, rng.random(_ROWS)),
    "few": lambda rng: rng.integers(50, size=_ROWS) / 4,
}


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("stray", [1, -0.0, np.nan, _R_MISSING, -np.inf, np.inf, 1e-200, -999])
def test_each_code_gives_back_its_rounded_number(stray, order):
    rng = np.random.default_rng(0)
    numbers = np.array([shape(rng) for shape in SHAPES.values()] * 2, order=order)
    numbers[:, 12_345] = stray  # where the sample does not look
    numbers[::3, 12_346] = stray  # and where it does
    given, may_round = numbers.copy(), np.arange(len(numbers)) != 1
    codes, dropped = np.empty(numbers.shape, np.uint32), np.zeros(len(numbers), np.uint8)
    values, starts = code_floats(numbers, may_round, codes, dropped)
    expected = np.where(np.isnan(given), np.nan, rounded(given, dropped[:, None]))
    np.testing.assert_array_equal(values[starts[:-1, None] + codes], expected)
    assert (codes < np.diff(starts)[:, None]).all()
    assert (dropped <= [bits_to_drop(np.sort(each)) for each in given] * may_round).all()
    assert dropped[0]
    np.testing.assert_array_equal(numbers, given)
