"""Which counts may be added: those by the release's rules, and those by tokenizer functions."""

import copy
import os
import pickle
import re
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

import chisift

RELEASED = Path(__file__).parent / "released"
TEXT = "İyi Ver\xadsicherung バス don't"
#: What release 0.1.0 made of it, with these options.
OPTIONS = {"strip_accents": "unicode", "stop_words": ["don't"]}
TERMS = ["don", "iyi", "sicherung", "ver", "ハス"]


def test_the_rules_have_changed():
    assert chisift.count_text([TEXT], **OPTIONS).features.tolist() == [
        "iyi",
        "versicherung",
        "バス",
    ]


@pytest.mark.parametrize("texts", [[TEXT], [TEXT] * 500])
def test_a_released_selector_keeps_its_rules(texts, tmp_path):
    chisift.load(RELEASED / "text.selector").save(tmp_path / "again")
    unpickled = pickle.loads((RELEASED / "growing.pickle").read_bytes())
    for selector in (chisift.load(tmp_path / "again"), pickle.loads(pickle.dumps(unpickled))):
        assert selector.get_feature_names_out().tolist() == TERMS
        assert (selector.transform(texts).toarray() == 1).all()


@pytest.mark.filterwarnings("error:Some of these counts")
def test_a_released_selector_goes_on_fitting_by_its_rules():
    selector = pickle.loads((RELEASED / "growing.pickle").read_bytes()).partial_fit([TEXT])
    assert selector.get_feature_names_out().tolist() == TERMS
    assert selector.scores_.tolist() == [2] * 5


def test_released_counts_add_with_a_warning():
    new = chisift.count_text([TEXT], tokenizer=str.split, **OPTIONS)
    with pytest.warns(UserWarning, match="made by chisift 0.1.0"):
        both = chisift.load(RELEASED / "split.counts") + new
    assert both.features.tolist() == ["iyi", "versicherung", "ver\xadsicherung", "ハス", "バス"]


def closure(held):
    def tokens(text):
        return [word for word in text.split() if word not in held]

    return tokens


def without(held, text):
    return closure(held)(text)


class Splitter:
    def __init__(self, held):
        self.held, self.cache, self.calls = held, {}, 0

    def __call__(self, text):
        self.calls += 1
        return self.cache.setdefault(text, without(self.held, text))


MAKERS = {
    "closure": lambda word: closure({word, "some", "other", "words"}),
    "partial": lambda word: partial(without, [word]),
    "keyword": lambda word: partial(str.split, sep=word),
    "default": lambda word: lambda text, held=word: without([held], text),
    "global": lambda word: eval("lambda text: text.split(WORD)", {"WORD": word}),
    "callable": lambda word: Splitter({word: 1}),
    "method": lambda word: Splitter({word}).__call__,
    "pattern": lambda word: re.compile(word).split,
}


def count(tokenizer):
    return chisift.count_text(["ant bee cow"], tokenizer=tokenizer)


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_only_the_same_function_adds(make):
    used = make("ant")
    assert (count(used) + count(used) + count(make("ant"))).n_rows == 3
    with pytest.raises(ValueError, match="tokenizer is not the same function"):
        count(used) + count(make("bee"))


def test_a_function_that_is_changed_in_place_does_not_add():
    splitter = Splitter(set())
    before = count(splitter)
    splitter.held, splitter.cache = {"it", "costs"}, {}
    with pytest.raises(ValueError, match="tokenizer is not the same function"):
        before + count(splitter)


@pytest.mark.slow
def test_the_same_function_adds_in_another_process(tmp_path):
    script = f"""{Path(__file__).read_text()}
for name, make in MAKERS.items():
    count(make("ant")).save(Path({str(tmp_path)!r}, name))
"""
    (tmp_path / "script.py").write_text(script)
    environment = os.environ | {"PYTHONHASHSEED": "7"}
    subprocess.run([sys.executable, tmp_path / "script.py"], env=environment, check=True)
    for name, make in MAKERS.items():
        assert (chisift.load(tmp_path / name) + count(make("ant"))).n_rows == 2


def test_a_pickled_selector_goes_on_with_a_function_that_has_a_memory():
    selector = chisift.TextSelector("doc_freq", tokenizer=Splitter({"ant"})).partial_fit(["a ant"])
    selector = copy.deepcopy(selector).partial_fit(["a b"])
    assert selector.scores_.tolist() == [2, 1]
    with pytest.raises(ValueError, match="tokenizer is not the same function"):
        selector.set_params(tokenizer=Splitter({"bee"})).partial_fit(["a"])
