"""Comparing what a stored object answers with what it answered before."""

import re

import numpy as np

#: A decimal in the name of a bin or a threshold.
EDGE = re.compile(r"(?:(?<=[(\[])|(?<=, )|(?<=[<>] )|(?<=[<>]= ))(-?\d+\.\d+)")


def assert_same(found, expected, ignoring=()):
    """Compare answers. A table may have gained columns, and an edge may have more digits."""
    if isinstance(expected, dict):
        keys = [key for key in expected if key not in ignoring]
        assert_same([found[key] for key in keys], [expected[key] for key in keys])
    elif isinstance(expected, list):
        for one, other in zip(found, expected, strict=True):
            assert_same(one, other, ignoring)
    elif isinstance(expected, float):
        np.testing.assert_allclose(found, expected, 1e-10, 1e-12)
    elif isinstance(expected, str) and EDGE.search(expected):
        one, other = EDGE.split(found), EDGE.split(expected)
        assert one[::2] == other[::2]
        np.testing.assert_allclose(np.float64(one[1::2]), np.float64(other[1::2]), 1e-3)
    else:
        assert found == expected
