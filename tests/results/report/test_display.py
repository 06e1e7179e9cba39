import math

import pytest

from chisift import display


@pytest.mark.parametrize(
    ("log10_p", "shown"),
    [(0, "1"), (-2, "0.01"), (-900, "1.0e-900"), (-900.001, "1.0e-900"), (math.nan, "")],
)
def test_p_values(log10_p, shown):
    assert display.pvalue(log10_p) == shown


@pytest.mark.parametrize(
    ("value", "shown"), [(0, "0"), (15.3846, "15.38"), (-12345.6, "-12,346"), (1e-7, "1e-07")]
)
def test_numbers(value, shown):
    assert display.number(value) == shown
