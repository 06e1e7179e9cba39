"""Comparing what a stored object answers with what it answered before."""

import numpy as np


def assert_same(found, expected, ignoring=()):
    """Compare answers. A table may have gained columns."""
    if isinstance(expected, dict):
        keys = [key for key in expected if key not in ignoring]
        assert_same([found[key] for key in keys], [expected[key] for key in keys])
    elif isinstance(expected, list):
        for one, other in zip(found, expected, strict=True):
            assert_same(one, other, ignoring)
    elif isinstance(expected, float):
        np.testing.assert_allclose(found, expected, 1e-10, 1e-12)
    else:
        assert found == expected
