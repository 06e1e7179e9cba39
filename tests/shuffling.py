"""Tables of sums made with SciPy alone, and the check that p-values hold under shuffled labels."""

import numpy as np
from scipy import sparse, stats

from chisift.counting.cells import Sums


def sums_by(codes, X, weights=None):
    weights = np.ones(len(codes)) if weights is None else weights
    table = sparse.csr_array(sparse.csr_array((weights, (codes, np.arange(len(codes))))) @ X)
    return Sums(table.indptr.astype(np.int64), table.indices.astype(np.uint32), table.data)


def sizes_of(codes):
    return np.bincount(codes).astype(float)


def one_hot(codes):
    """Return a column for each level of each column of codes, and each one's feature."""
    blocks = [np.unique(column, return_inverse=True)[1] for column in codes.T]
    ones = [sparse.csr_array((np.ones(len(b)), (np.arange(len(b)), b))) for b in blocks]
    features = np.repeat(np.arange(len(ones)), [each.shape[1] for each in ones])
    return sparse.hstack(ones, format="csr"), features


def noise(kind, random, n_rows, n_columns):
    shape = n_rows, n_columns
    return {
        "rare": lambda: (random.random(shape) < np.geomspace(0.002, 0.3, n_columns)) * 1.0,
        "normal": lambda: random.normal(size=shape),
        "log-normal 1.5": lambda: random.lognormal(0, 1.5, shape),
        "log-normal 2": lambda: random.lognormal(0, 2, shape),
        "student": lambda: random.standard_t(2, shape),
        "bursts": lambda: random.negative_binomial(0.05, 0.2, shape) * 1.0,
        "levels": lambda: np.minimum(random.zipf(1.5, shape), np.geomspace(2, 300, n_columns) // 1),
    }[kind]()


def labels(kind, n_rows):
    rows = np.arange(n_rows)
    return {"even": rows % 2, "3%": (rows < 0.03 * n_rows) * 1, "40": rows % 40}[kind]


def n_kept(log10_p):
    return int((stats.false_discovery_control(10.0**log10_p) <= 0.05).sum())


def assert_calibrated(draw):
    """Require that 100 draws of log₁₀ p under the null keep anything at most 10 times."""
    logs = np.array([draw() for _ in range(100)])
    assert np.isfinite(logs).all()
    assert sum(n_kept(each) > 0 for each in logs) <= 10
    assert (logs < -2).mean() < 0.015
