"""A row whose sampling weight is 0 changes nothing."""

import numpy as np
import pandas as pd
import pytest

import chisift

_random = np.random.default_rng(4)
N = 1200
Y, SITE = _random.integers(0, 2, N), _random.integers(0, 3, N)
TABLE = pd.DataFrame(
    {name: _random.integers(0, 9, N) + Y * (_random.random(N) < 0.5) for name in "ab"}
).map("level {}".format)
WEIGHTS = _random.uniform(0.5, 3, N) * (np.arange(N) < 400)


def answers(rows, ask):
    weighted = {"sample_weight": WEIGHTS[rows], "weight_type": "sampling"}
    return ask(TABLE[rows], Y[rows], SITE[rows], weighted).to_pandas()


@pytest.mark.parametrize(
    "ask",
    [
        lambda X, y, site, w: chisift.score(X, y, **w),
        lambda X, y, site, w: chisift.score(X, y, "cramers_v", **w),
        lambda X, y, site, w: chisift.score(X, y, given=site, **w),
        lambda X, y, site, w: chisift.score(X, y + site, combine="trend", **w),
        lambda X, y, site, w: chisift.count(X, y, **w).lookup("a", merge=True),
    ],
)
def test_the_result_is_that_without_them(ask):
    pd.testing.assert_frame_equal(answers(WEIGHTS >= 0, ask), answers(WEIGHTS > 0, ask))
