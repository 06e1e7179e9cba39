import numpy as np

from chisift.kernels.arithmetic import exp_of_negative, logarithm
from chisift.kernels.runtime.jit import kernel


@kernel
def _both(x, powers, logs):
    for i in range(len(x)):
        powers[i], logs[i] = exp_of_negative(-x[i]), logarithm(x[i])


def test_the_exponential_and_the_logarithm_agree_with_numpy():
    random = np.random.default_rng(0)
    x = np.concatenate([10 ** random.uniform(-300, 300, 5000), random.uniform(0, 720, 5000)])
    x = np.concatenate([x, 1 + random.normal(0, 1e-9, 100), [1, 0.5, 2**-0.5, 2**0.5]])
    powers, logs = np.empty((2, len(x)))
    _both(x, powers, logs)
    np.testing.assert_allclose(powers, np.exp(-np.minimum(x, 708)), 5e-14)
    np.testing.assert_allclose(logs, np.log(x), 1e-15)
