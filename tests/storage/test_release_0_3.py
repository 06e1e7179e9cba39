"""What release 0.3.0 saved and pickled, for every public type, answers as it did."""

import lzma
import pickle
from pathlib import Path

import pytest
from stored import assert_same

import chisift

ENTRIES = pickle.loads(
    lzma.decompress((Path(__file__).parent / "pickles" / "ee24bda.pickle.xz").read_bytes())
)
FUNCTIONS, _, NAMES = ENTRIES.pop("functions")

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(scope="module")
def inputs(make_0_3):
    return {name: data for name, _, data in make_0_3.objects()}


def test_every_public_type_is_among_the_fixtures():
    public = pickle.loads(FUNCTIONS)
    assert public == [getattr(chisift, name) for name in NAMES]
    stored = {type(pickle.loads(pickled)) for pickled, _, _ in ENTRIES.values()}
    assert stored >= {each for each in public if isinstance(each, type)}


@pytest.mark.parametrize("name", ENTRIES)
def test_a_pickle_answers_as_it_did(name, inputs, make):
    pickled, _, expected = ENTRIES[name]
    assert_same(make.answers(name, pickle.loads(pickled), inputs[name]), expected)


@pytest.mark.parametrize("name", [n for n in ENTRIES if ENTRIES[n][1] and "growing" not in n])
def test_a_file_answers_as_it_did(name, inputs, make, tmp_path):
    _, saved, expected = ENTRIES[name]
    (tmp_path / "saved").write_bytes(saved)
    assert_same(make.answers(name, chisift.load(tmp_path / "saved"), inputs[name]), expected)
