"""Every route gives the answer of one pass, as answers.json has it."""

import json

import pytest
from routes.sweep import ANSWERS, CASES, sweep

RECORDED = json.loads(ANSWERS.read_text())

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("case", CASES, ids=str)
def test_a_case_answers_as_recorded(case):
    found, expected = sweep(case)[0], dict(RECORDED[str(case)])
    assert found.pop("one pass") == pytest.approx(expected.pop("one pass"), rel=1e-7)
    assert found == expected
