"""What ``given`` does for false discoveries."""

import numpy as np

import chisift
from benchmarks import data
from benchmarks.tables import judged

_N_REAL, _RATE, _SIMULATIONS = 10, 0.05, 300


def rows():
    """The rule aims at exactly its rate, so the estimate is allowed two standard errors."""
    X, diseases, population = data.two_populations(_N_REAL, _SIMULATIONS)

    def kept(y, given):
        support = chisift.Selector("chi2_trend", alpha=_RATE).fit(X, y, given=given).get_support()
        return support[:_N_REAL].sum(), support[_N_REAL:].sum()

    real, false = np.transpose([kept(y, population) for y in diseases])
    shares = false / np.maximum(real + false, 1)
    rate, error = shares.mean(), shares.std() / _SIMULATIONS**0.5
    yield judged(
        f"False features kept, mean of {_SIMULATIONS} diseases",
        f"{false.mean():.2f}, with {real.mean():.1f} real",
        f"no `given`: {np.mean([kept(y, None)[1] for y in diseases[:10]]):,.0f} (mean of 10)",
        f"false-discovery rate {rate:.3f} ± {error:.3f}",
        str(_RATE),
        rate <= _RATE + 2 * error,
    )
