"""What is saved or pickled holds no value of a column that is not ranked, and no group's name."""

import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
from references import assert_close

import chisift

N = 120
RNG = np.random.default_rng(0)
ROWS, Y = np.arange(N), RNG.integers(0, 2, N)
NUMBERS = 7_000_000 + 977 * RNG.permutation(N)
FRAME = pd.DataFrame(
    {
        "plan": RNG.choice(["basic", "gold"], N),
        "dose": RNG.random(N),
        "name": [f"secret{i}" for i in ROWS],
        "code": pd.Categorical([f"secret-{i}" for i in ROWS], ordered=True),
        "customer_id": NUMBERS,
        "born": [f"{1 + i % 12}/{1 + i // 12}/1961" for i in ROWS],
    }
)
UNRANKED = ["name", "code", "customer_id", "born"]
GROUPS = [f"secret group {i % 24}" for i in ROWS]
DESIGNS = [
    {},
    {"sample_weight": 1 + ROWS % 3},
    {"sample_weight": 0.5 + ROWS % 3},
    {"groups": GROUPS},
    {"given": [f"secret site {i % 3}" for i in ROWS]},
]


def gives_away(stored):
    return b"secret" in stored or b"/1961" in stored or (NUMBERS[7] / 1).tobytes() in stored


@pytest.mark.parametrize("design", DESIGNS, ids=lambda design: "".join(design))
def test_nothing_that_is_stored_holds_a_record(design, tmp_path):
    counts = chisift.count(FRAME, Y, **design)
    selectors = [
        each(k=2).fit(FRAME, Y, **design) for each in (chisift.Selector, chisift.TableSelector)
    ]
    for thing in (counts, counts.score(), counts.top(), counts.lookup("plan"), *selectors):
        assert not gives_away(pickle.dumps(thing))
    for thing in (counts, selectors[1]):
        thing.save(tmp_path / "saved")
        with zipfile.ZipFile(tmp_path / "saved") as file:
            assert not gives_away(b"".join(map(file.read, file.namelist())))
    assert gives_away(pickle.dumps(chisift.count(FRAME, Y, nominal="name")))


def test_pairs_and_growing_selectors_hold_no_record():
    growing = chisift.TextSelector(k=1).partial_fit(FRAME.plan, Y, groups=GROUPS)
    for thing in (chisift.pairs(FRAME, Y), growing, chisift.Selector(k=1).partial_fit(FRAME, Y)):
        assert not gives_away(pickle.dumps(thing))


@pytest.mark.parametrize("options", [{}, {"nominal": UNRANKED}, {"bins": {"customer_id": [7e6]}}])
def test_a_withheld_column_stays_unranked_in_a_sum_and_says_what_to_do(reloaded, options):
    stored, new = reloaded(chisift.count(FRAME, Y)), chisift.count(FRAME, Y, **options)
    whole = chisift.score(pd.concat([FRAME] * 13), np.tile(Y, 13))
    for total in (sum([stored, *[new] * 12]), reloaded(sum([*[new] * 12, stored]))):
        found = total.score()
        assert list(found.not_ranked) == UNRANKED
        assert all("count all the rows again" in why for why in found.not_ranked.values())
        assert "dayfirst" in found.not_ranked["born"]
        assert_close(found.score[:2], whole.score[:2])


def test_a_column_of_a_matrix_that_one_part_did_not_count_is_not_ranked_in_the_sum():
    frame = pd.DataFrame({"n": ROWS % 5, "row": ROWS})
    parts = [chisift.count(each, Y, categorical=False) for each in (frame[::-1], frame)]
    assert list(sum(parts).score().not_ranked) == ["row"]


def test_groups_still_match_when_stored_counts_add(reloaded):
    X, y = RNG.poisson(1, (N, 6)), ROWS % 2
    halves = [chisift.count(X[at], y[at], groups=GROUPS[at]) for at in (slice(50), slice(50, None))]
    found = (reloaded(halves[0]) + halves[1]).score("chi2_docs")
    assert_close(found.pvalue, chisift.score(X, y, "chi2_docs", groups=GROUPS).pvalue)
