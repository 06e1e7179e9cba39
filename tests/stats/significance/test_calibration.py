"""The calibration study, with fewer shuffles."""

import pytest

from benchmarks.calibration import METHODS, SETTINGS, shuffles_that_keep_anything


def test_the_study_has_every_method_with_a_p_value():
    assert len(METHODS) == 7
    assert {method for _, methods in SETTINGS.values() for method in methods} == set(METHODS)


@pytest.mark.slow
@pytest.mark.parametrize("setting", SETTINGS)
def test_shuffled_labels_seldom_keep_anything(setting):
    # A test at exactly 5% keeps something in over 4 of 20 shuffles once in 400 runs.
    for method in SETTINGS[setting][1]:
        assert shuffles_that_keep_anything(setting, method, 20) <= 4, method
