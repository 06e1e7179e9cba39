"""Fitting a multinomial logistic regression on columns of levels.

`stats.measures.logistic` has dense terms and sets one class against the rest. Here a column may
have thousands of levels, and the classes' chances must add up to 1.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from chisift.arrays import Array, Floats, Offsets, offsets_of, one_of_each, ranks_of
from chisift.kernels.additive import log_loss
from chisift.kernels.runtime.resources import run, steps, thread_count

#: The ridge penalty. It keeps effects finite where classes are separated, and is otherwise slight.
_RIDGE = 0.1
#: A measurement's normal score is rounded to so many steps in each standard deviation.
_STEPS = 16
#: The rows of a task. Their sums are added in order, so the number of threads changes nothing.
_TASK_ROWS = 1 << 16
#: Fitting ends when the log likelihood rises by less than this in a step.
_TOLERANCE = 1e-3
_MOST_ITERATIONS, _REMEMBERED = 1000, 20


@dataclass(frozen=True)
class Term:
    """A column in the model."""

    #: Each row's level.
    codes: Array
    #: A row for each level, whose product with the term's coefficients is the level's effect.
    basis: "sparse.csr_array[np.float64]"

    @classmethod
    def of(cls, levels: Array, weights: Floats, ranks: Array | None) -> "Term":
        """Give every level but the commonest an effect.

        Where the levels are bins, ``ranks`` has the order of the rows' values. Each bin then has a
        slope as well, in their normal scores, or other columns would tell where in it a row lies.
        """
        levels = ranks_of(levels.astype(np.int64))
        sizes = np.bincount(levels, weights)
        indicators = sparse.eye_array(len(sizes), format="csr")
        contrasts = indicators[:, np.delete(np.arange(len(sizes)), sizes.argmax())]
        if ranks is None:
            return cls(levels.astype(np.min_scalar_type(len(sizes))), contrasts)
        shares = np.bincount(ranks, weights) / weights.sum()
        middles = np.clip(np.cumsum(shares) - shares / 2, 1e-9, 1 - 1e-9)
        scores = np.rint(_STEPS * ndtri(middles)).astype(np.int64)[ranks]
        codes = ranks_of((scores - scores.min()) * len(sizes) + levels)
        means = np.bincount(levels, weights * scores) / sizes
        examples = one_of_each(codes)
        bins = levels[examples]
        slopes = sparse.diags_array((scores[examples] - means[bins]) / _STEPS) @ indicators[bins]
        basis = sparse.hstack([contrasts[bins], slopes], format="csr")
        return cls(codes.astype(np.min_scalar_type(len(examples))), basis)


def fitted_chances(
    terms: Sequence[Term], labels: Offsets, weights: Floats, n_threads: int | None
) -> Floats:
    """Return each row's chance of each class. Every class must have a row."""
    # Like rows are joined, so that weights and repeated rows give the very same answer.
    patterns = _patterns([labels, *(term.codes for term in terms)])
    rows, weights = one_of_each(patterns), np.bincount(patterns, weights) / 1
    constant = Term(np.zeros(len(labels), np.uint8), sparse.csr_array([[1.0]]))
    terms, labels = [constant, *terms], labels[rows]
    basis = sparse.block_diag([term.basis for term in terms], "csr")
    starts, levels = _levels_of_rows(terms, rows, np.diff(basis.indptr) > 0)
    shares = np.bincount(labels, weights) / weights.sum()
    chances = np.empty((len(rows), len(shares)))
    threads = thread_count(n_threads, len(levels) * len(shares))

    # Centring the terms, and scaling by the Hessian's diagonal, shortens the search manyfold.
    sizes = np.concatenate([np.bincount(term.codes[rows], weights) for term in terms])
    means = np.append(0.0, (basis.T @ sizes)[1:] / sizes[0])
    squares = np.maximum(basis.power(2).T @ sizes - sizes[0] * means**2, 0)
    centring = sparse.csr_array((means, np.arange(len(means)), [0, *[len(means)] * len(sizes)]))
    basis = basis - centring
    transposed = basis.T.tocsr()
    ridge = _RIDGE * (np.arange(len(means)) > 0)[:, None]

    def objective(coefficients: Floats) -> tuple[float, Floats]:
        effects = np.ascontiguousarray(basis @ coefficients)

        def of_rows(part: slice) -> tuple[float, Floats]:
            gradient, scratch = np.zeros_like(effects), np.empty(len(shares))
            own = starts[part.start : part.stop + 1], levels, labels[part], weights[part]
            return log_loss(*own, effects, chances[part], gradient, scratch), gradient

        losses, gradients = zip(*run(of_rows, steps(len(rows), _TASK_ROWS), threads), strict=True)
        pull = ridge * coefficients
        return sum(losses) + (pull * coefficients).sum() / 2, transposed @ sum(gradients) + pull

    start = np.zeros((len(means), len(shares)))
    start[0] = np.log(shares)
    objective(_minimum(objective, start, np.outer(squares, shares) + ridge))
    return chances[patterns]


def _patterns(columns: Sequence[Array]) -> Array:
    """Return a number from 0 for each row, which it shares with the rows that are just like it."""
    keys = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        n_levels = int(column.max()) + 1
        if int(keys.max()) * n_levels >= 2**62:
            keys = ranks_of(keys)
        keys = keys * n_levels + column
    return ranks_of(keys)


def _levels_of_rows(terms: Sequence[Term], rows: Array, has_effect: Array) -> tuple[Offsets, Array]:
    """Return where each row starts, and its levels that have an effect, numbered across terms."""
    firsts = offsets_of(np.array([term.basis.shape[0] for term in terms]))[:-1].astype(np.uint32)
    counts, levels = [], []
    for part in steps(len(rows), _TASK_ROWS):
        every = np.column_stack([term.codes[rows[part]] for term in terms]) + firsts
        is_kept = has_effect[every]
        counts.append(is_kept.sum(axis=1))
        levels.append(every[is_kept])
    return offsets_of(np.concatenate(counts)), np.concatenate(levels)


def _minimum(
    objective: Callable[[Floats], tuple[float, Floats]], start: Floats, curvature: Floats
) -> Floats:
    """Minimise a strictly convex function by L-BFGS, given a guess at its Hessian's diagonal."""
    from scipy.optimize import minimize

    scale = curvature**-0.5

    def scaled(point: Floats) -> tuple[float, Floats]:
        value, gradient = objective(point.reshape(scale.shape) * scale)
        return value, (gradient * scale).ravel()

    # SciPy's tolerance is a share of the value.
    share = max(_TOLERANCE / max(objective(start)[0], 1), 1e-14)
    found = minimize(
        scaled,
        (start / scale).ravel(),
        method="L-BFGS-B",
        jac=True,
        options={"ftol": share, "gtol": 0, "maxiter": _MOST_ITERATIONS, "maxcor": _REMEMBERED},
    )
    return np.asarray(found.x.reshape(scale.shape) * scale)
