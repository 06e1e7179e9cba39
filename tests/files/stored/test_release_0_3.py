"""What release 0.3.0 saved and pickled, for every public type, answers as it did."""

import lzma
import pickle
import runpy
from pathlib import Path

import pytest
from stored import assert_same

import chisift

PICKLES = Path(__file__).parent / "pickles"
ENTRIES = pickle.loads(lzma.decompress((PICKLES / "ee24bda.pickle.xz").read_bytes()))
FUNCTIONS, _, NAMES = ENTRIES.pop("functions")

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(scope="module")
def inputs(make_0_3):
    return {name: data for name, _, data in make_0_3.objects()}


@pytest.fixture(scope="module")
def expected(make, make_0_3):
    """What each answered; or, where a test or an effect was mended, what the same rows give now."""
    anew = {name: made for name, made, _ in make_0_3.objects()}
    mended = "counts by group", "counts by both", "scores in detail"
    now = {name: make.answers(name, anew[name], None) for name in mended}
    return {name: found for name, (_, _, found) in ENTRIES.items()} | now


def answers(make, name, stored, data):
    found = make.answers(name, stored, data)
    if name in ("counts of people", "counts with weights"):
        # Added to itself, "row" no longer numbers the rows, and its name alone now hides nothing.
        kept = (row for row in found[1] if row["feature"] != "row")
        found[1] = [row | {"rank": rank} for rank, row in enumerate(kept, 1)]
    return found


def test_every_public_type_is_among_the_fixtures():
    public = pickle.loads(FUNCTIONS)
    assert public == [getattr(chisift, name) for name in NAMES]
    stored = {type(pickle.loads(pickled)) for pickled, _, _ in ENTRIES.values()}
    assert stored >= {each for each in public if isinstance(each, type)}


@pytest.mark.parametrize("name", ENTRIES)
def test_a_pickle_answers_as_it_did(name, inputs, expected, make):
    assert_same(answers(make, name, pickle.loads(ENTRIES[name][0]), inputs[name]), expected[name])


@pytest.mark.parametrize("name", [n for n in ENTRIES if ENTRIES[n][1] and "growing" not in n])
def test_a_file_answers_as_it_did(name, inputs, expected, make, tmp_path):
    (tmp_path / "saved").write_bytes(ENTRIES[name][1])
    assert_same(answers(make, name, chisift.load(tmp_path / "saved"), inputs[name]), expected[name])


@pytest.mark.parametrize("name", ["scores of people", "top of people", "pairs with weights"])
def test_a_pickled_result_still_writes_its_page(name, tmp_path):
    pickle.loads(ENTRIES[name][0]).report(tmp_path / "page.html")
    assert "60 rows, 3 classes" in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize("step", [1, 40])
def test_a_selector_that_was_fitted_on_decimals_answers_as_it_did(step, reloaded):
    prices = runpy.run_path(PICKLES / "make_decimals.py")["PRICES"][::step]
    selector, want = pickle.loads((PICKLES / "ee24bda-decimals.pickle").read_bytes())
    for each in (selector, reloaded(selector)):
        for X in (prices, prices.to_numpy(), prices.to_dict("records")):
            assert each.transform(X).toarray().tolist() == want[::step]


def test_stored_groups_and_strata_are_the_same_as_new_ones(make_0_3):
    new = chisift.count_text(
        make_0_3.TEXTS, make_0_3.Y, given=make_0_3.SITE, groups=make_0_3.PATIENT
    )
    old = pickle.loads(ENTRIES["counts by both"][0])
    assert_same((old + new).score().to_dicts(), (new + new).score().to_dicts())
    assert b"patient-1" in ENTRIES["counts by both"][0]
    assert b"patient-1" not in pickle.dumps(old)


def test_stored_counts_of_a_table_with_free_text_add_to_new_ones(make_0_3):
    new = chisift.count(make_0_3.PEOPLE, make_0_3.Y, text=["note"])
    old = pickle.loads(ENTRIES["counts of people"][0])
    found, expected = (
        {r["feature"]: r["score"] for r in (c + new).score().to_dicts()} for c in (old, new)
    )
    assert any(name.startswith("note") for name in expected)
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_stored_values_of_an_unranked_column_still_add():
    few = pickle.loads(ENTRIES["counts of a few people"][0])
    assert (list(few.score().not_ranked), (few + few + few).score().not_ranked) == (["name"], {})


def test_counts_that_took_escaped_tags_for_words_do_not_add_to_new_ones(make_0_3):
    new = chisift.count_text(make_0_3.FEED, make_0_3.Y, strip_markup=True)
    with pytest.raises(ValueError, match=r"'href', which is now read differently"):
        pickle.loads(ENTRIES["counts of markup"][0]) + new
