"""Released pickles open and answer as they did; new ones hold plain data and public names."""

import lzma
import pickle
import pickletools
import subprocess
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from stored import assert_same

import chisift

FOLDER = Path(__file__).parent / "pickles"
RELEASES = {
    "b158279": pickle.loads((FOLDER / "b158279.pickle").read_bytes()),
    "263ee94": pickle.loads(lzma.decompress((FOLDER / "263ee94.pickle.xz").read_bytes())),
}
FUNCTIONS = [entries.pop("functions") for entries in RELEASES.values()]
STORED = [(release, name) for release, entries in RELEASES.items() for name in entries]
#: The results whose stored counts give valid p-values, in place of the textbook ones that they had.
NOW_VALID = [
    *((release, "selector of a frame") for release in RELEASES),
    *(("263ee94", name) for name in ("scores", "scores of categories", "scores in detail")),
    ("263ee94", "wide selector"),
]
RATIO = ["log_ratio", "log_ratio_low", "log_ratio_high"]

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(scope="module")
def made(make):
    return {name: (thing, data) for name, thing, data in [*make.objects(), *make.later_objects()]}


class TextbookCounts:
    """Counts that are asked for the p-values and the order that were once the default."""

    def __init__(self, counts):
        self.counts, self.features = counts, counts.features
        self.score, self.top = partial(counts.score, exact=False), partial(counts.top, exact=False)

    def __add__(self, other):
        return TextbookCounts(self.counts + other.counts)


@pytest.mark.parametrize(("release", "name"), STORED)
@pytest.mark.parametrize("again", [False, True])
def test_a_released_pickle_answers_as_it_did(release, name, again, made, make):
    stored, expected = RELEASES[release][name]
    thing = pickle.loads(pickle.dumps(pickle.loads(stored)) if again else stored)
    assert repr(thing)
    if isinstance(thing, chisift.Counts):
        thing = TextbookCounts(thing)
    elif name.startswith(("growing", "unfitted")):
        thing.set_params(exact=False)
    found = make.answers(name, thing, made[name][1])
    if (release, name) in NOW_VALID and name != "wide selector":
        at = 3 if "selector" in name else 2
        found[at] = expected[at]
    changed = ["log10_p"] * ((release, name) in NOW_VALID)
    if name == "scores in detail":  # whose effects are now those of the sums that it tests
        anew = made[name][0].to_dicts()
        assert_same(
            [[row[key] for key in RATIO] for row in found[0]],
            [[row[key] for key in RATIO] for row in anew],
        )
        changed += RATIO
    assert_same(found, expected, changed)


@pytest.mark.parametrize(("release", "name"), NOW_VALID)
def test_stored_counts_give_a_result_valid_p_values(release, name, made, make):
    attribute = "pvalues_" if "selector" in name else "pvalue"
    old, new = pickle.loads(RELEASES[release][name][0]), made[name][0]
    if release == "b158279":  # which never cut whole numbers into bins
        new = chisift.Selector("chi2_categorical", 2, bins=4, nominal="age").fit(make.FRAME, make.Y)
    np.testing.assert_allclose(getattr(old, attribute), getattr(new, attribute), 1e-9)


@pytest.mark.parametrize(
    ("release", "name"), [("b158279", "scores"), ("b158279", "top"), ("263ee94", "scores of sums")]
)
def test_textbook_p_values_that_cannot_be_replaced_are_pointed_out(release, name):
    assert "chi-squared approximation" in repr(pickle.loads(RELEASES[release][name][0]))


def test_released_sums_have_no_variances_and_say_so(make):
    selector = pickle.loads(RELEASES["263ee94"]["selector"][0]).partial_fit(make.X, make.Y)
    np.testing.assert_allclose(selector.scores_, 2 * chisift.chi2(make.X, make.Y)[0])
    assert (selector.method, selector.pvalues_) == ("chi2", None)


@pytest.mark.parametrize(("stored", "names"), FUNCTIONS, ids=RELEASES)
def test_released_functions_and_classes_are_found(stored, names):
    assert pickle.loads(stored) == [getattr(chisift, name) for name in names]


@pytest.mark.slow
def test_a_process_that_has_not_imported_chisift_opens_one():
    script = "import pickle, sys; print(pickle.load(sys.stdin.buffer))"
    stored = RELEASES["b158279"]["text counts"][0]
    shown = subprocess.check_output([sys.executable, "-c", script], input=stored)
    assert shown.startswith(b"<Counts of text: 60 rows")


def internal_names(stored):
    """Return the modules and private attributes in a pickle, apart from scikit-learn's own."""
    words = {word for _, word, _ in pickletools.genops(stored) if isinstance(word, str)}
    assert "chisift" in words
    theirs = {"_sklearn_version", "_reconstruct", "_frombuffer"}
    return [word for word in words - theirs if word.startswith(("chisift.", "pyarrow", "_"))]


@pytest.mark.parametrize("name", RELEASES["263ee94"])
def test_a_new_pickle_names_nothing_internal_and_answers_alike(name, made, make):
    thing, data = made[name]
    stored = pickle.dumps(thing)
    assert internal_names(stored) == []
    assert_same(make.answers(name, pickle.loads(stored), data), make.answers(name, thing, data))


@pytest.fixture(scope="module")
def rows(make):
    frame = make.FRAME.assign(customer_id=[f"c{i}" for i in range(60)], note=make.TEXTS)
    return SimpleNamespace(X=make.X, y=make.Y, frame=frame, groups=np.arange(60) % 12)


NEW = {
    "identifier": lambda r: chisift.score(r.frame, r.y, text=["note"], details=True),
    "strength": lambda r: chisift.score(r.frame, r.y, "information_value", text=["note"]),
    "mdl": lambda r: chisift.score(r.frame.iloc[:, :3], r.y, bins="mdl"),
    "groups": lambda r: chisift.score(r.X, r.y, "chi2_docs", groups=r.groups, details=True),
    "sums in groups": lambda r: chisift.score(r.X, r.y, "chi2", groups=r.groups, details=True),
    "sampling": lambda r: chisift.score(r.X, r.y, "chi2", sample_weight=r.y + 0.5, details=True),
    "trend": lambda r: chisift.score(r.X, r.y, "chi2_trend", details=True),
    "covariate": lambda r: chisift.score(r.X, r.y, "chi2_docs", given=r.frame.dose, details=True),
    "merged": lambda r: chisift.count(r.frame.iloc[:, :3], r.y).lookup("age", merge=True),
    "pairs": lambda r: chisift.pairs(r.frame.iloc[:, :3], r.y),
}


@pytest.mark.parametrize("name", NEW)
def test_a_result_keeps_its_whole_table_and_its_notes(name, rows):
    result = NEW[name](rows)
    stored = pickle.dumps(result)
    assert internal_names(stored) == []
    assert_same(pickle.loads(stored).to_dicts(), result.to_dicts())
    again = pickle.loads(pickle.dumps(pickle.loads(stored)))
    assert_same(again.to_dicts(), result.to_dicts())
    assert all(note in " ".join(repr(again).split()) for note in result.notes)


def test_a_table_selector_names_nothing_internal(rows):
    selector = chisift.TableSelector(k=4, text=["note"]).fit(rows.frame, rows.y)
    assert internal_names(pickle.dumps(selector)) == []


def test_rows_from_a_file_name_only_arrow(tmp_path):
    (tmp_path / "a.csv").write_text("size,label\n1,a\n2,\n3,b\n")
    rows = chisift.read(tmp_path / "a.csv", label="label")
    assert rows.notes
    assert not [name for name in internal_names(pickle.dumps(rows)) if "chisift" in name]


def test_a_newer_pickle_asks_for_an_upgrade(samples):
    state = samples["matrix"].__getstate__() | {"version": 5}
    with pytest.raises(ValueError, match=r"format version 5, newer than the 4 .* Upgrade"):
        chisift.Counts.__new__(chisift.Counts).__setstate__(state)
