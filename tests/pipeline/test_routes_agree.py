"""Every route gives the answer of one pass, or a refusal that the manual states."""

import json

import pytest
from pipeline.sweep import ANSWERS, CASES, sweep

RECORDED = json.loads(ANSWERS.read_text())

#: What a route may say in place of an answer, and the words of docs/scale.md that foretell it.
LIMITS = {
    "is a measurement": "A covariate that is a measurement",
    "they are a measurement": "A covariate that is a measurement",
    "given is allowed for under sampling weights": "`given` under sampling weights",
    "Under sampling weights, given needs": "`given` under sampling weights",
    "with sampling weights this test needs the rows": "P-values of sums under sampling weights",
}


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES, ids=str)
def test_a_case_answers_as_recorded(case):
    (found, said), expected = sweep(case), dict(RECORDED[str(case)])
    if expected["one pass"] != "refused":
        expected["one pass"] = pytest.approx(expected["one pass"], rel=1e-7)
    assert found == expected
    assert [text for text in said.values() if not any(words in text for words in LIMITS)] == []


def test_no_route_is_recorded_with_another_answer():
    assert [case for case, record in RECORDED.items() if "differs" in record.values()] == []
    assert list(RECORDED) == list(map(str, CASES))


def test_the_manual_states_each_limit(request):
    manual = (request.config.rootpath / "docs" / "scale.md").read_text("utf-8")
    assert [words for words in LIMITS.values() if f"| {words} |" not in manual] == []
