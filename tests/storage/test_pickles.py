"""Pickles of the release open and answer as they did; new ones hold plain data and public names."""

import importlib.util
import pickle
import pickletools
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import chisift

FOLDER = Path(__file__).parent / "pickles"
RELEASED = pickle.loads((FOLDER / "b158279.pickle").read_bytes())
FUNCTIONS = RELEASED.pop("functions")
spec = importlib.util.spec_from_file_location("make", FOLDER / "make.py")
make = importlib.util.module_from_spec(spec)
spec.loader.exec_module(make)

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(scope="module")
def made():
    return {name: (thing, data) for name, thing, data in make.objects()}


def assert_same(found, expected):
    if isinstance(expected, dict):
        assert list(found) == list(expected)
        assert_same(list(found.values()), list(expected.values()))
    elif isinstance(expected, list):
        for one, other in zip(found, expected, strict=True):
            assert_same(one, other)
    elif isinstance(expected, float):
        np.testing.assert_allclose(found, expected, 1e-12, 1e-14)
    else:
        assert found == expected


@pytest.mark.parametrize("name", RELEASED)
@pytest.mark.parametrize("again", [False, True])
def test_a_released_pickle_answers_as_it_did(name, again, made):
    stored, expected = RELEASED[name]
    thing = pickle.loads(pickle.dumps(pickle.loads(stored)) if again else stored)
    assert_same(make.answers(name, thing, made[name][1]), expected)
    assert repr(thing)


def test_released_functions_and_classes_are_found():
    assert pickle.loads(FUNCTIONS[0]) == [getattr(chisift, name) for name in FUNCTIONS[1]]


@pytest.mark.slow
def test_a_process_that_has_not_imported_chisift_opens_one():
    script = "import pickle, sys; print(pickle.load(sys.stdin.buffer))"
    shown = subprocess.check_output(
        [sys.executable, "-c", script], input=RELEASED["text counts"][0]
    )
    assert shown.startswith(b"<Counts of text: 60 rows")


@pytest.mark.parametrize("name", RELEASED)
def test_a_new_pickle_names_nothing_internal_and_answers_alike(name, made):
    thing, data = made[name]
    stored = pickle.dumps(thing)
    words = {word for _, word, _ in pickletools.genops(stored) if isinstance(word, str)}
    assert "chisift" in words
    assert not [word for word in words if word.startswith(("chisift.", "pyarrow"))]
    assert_same(make.answers(name, pickle.loads(stored), data), make.answers(name, thing, data))
