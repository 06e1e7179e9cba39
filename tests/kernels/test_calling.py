"""A kernel finds its code by the kinds of its arguments."""

import sys

import numpy as np
import pytest

from chisift.arrays import read_only
from chisift.kernels.runtime.jit import kernel


@kernel
def _corner_and_total(pair, extra):
    values, scale = pair
    total = 0.0
    for i in range(values.shape[0]):
        for j in range(values.shape[1]):
            total += values[i, j] * (i + 1) * scale
    if extra is not None:
        total += extra
    return values[0, -1], total


@kernel
def _checked(n):
    if n < 0:
        raise ValueError("negative")
    return n + 1000


def test_no_call_gets_the_code_of_other_types():
    whole = np.arange(24).reshape(4, 6) - 3
    layouts = [whole, whole.T, whole[::2, ::3], whole[:1], read_only(whole), whole / 4]
    cases = [(each, 2, None) for each in (*layouts, whole.astype(np.int8))]
    for values, scale, extra in 2 * [*cases, (whole, 0.5, None), (whole, 2, 3), (whole, 2, 0.25)]:
        total = values.sum(axis=1) @ np.arange(1, len(values) + 1) * scale + (extra or 0)
        assert _corner_and_total((values, scale), extra) == (values[0, -1], total)


def test_errors_are_raised_and_no_reference_is_kept():
    with pytest.raises(ValueError, match="negative"):
        _checked(-1)
    with pytest.raises(OverflowError):
        _checked(2**70)
    result, unshared = _checked(1), int("1001")
    assert (result, sys.getrefcount(result)) == (unshared, sys.getrefcount(unshared))
