"""The vocabulary is exact, and its sort is Python's."""

from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chisift.data.strings import Spans, Strings, Vocabulary, in_order, united
from chisift.kernels.strings import ABSENT

prefixes = st.sampled_from(["", "seven77", "a long shared prefix"])
strings = st.lists(st.builds(str.__add__, prefixes, st.text("\0ab\x7fé\uffff😀", max_size=10)))


@given(strings, strings)
def test_numbers_follow_first_appearance(known, others):
    vocabulary, expected = Vocabulary(), {text: i for i, text in enumerate(dict.fromkeys(known))}
    assert vocabulary.number(Strings.of(known).spans()).tolist() == [expected[t] for t in known]
    found = vocabulary.find(Strings.of(others).spans())
    assert found.tolist() == [expected.get(text, ABSENT) for text in others]


def test_strings_with_the_same_hash_stay_apart():
    def mixed(low, high):
        product = (low ^ 0x9E3779B97F4AFE15) * (high ^ 0xD6E8FEB866FE9D93)
        return (product ^ product >> 64) % 2**64

    words = np.array([[first, 7, mixed(first, 7) ^ 42, 7] for first in range(1, 100)], "<u8")
    text = np.append(words.view(np.uint8), np.zeros(16, np.uint8))
    starts, vocabulary = 32 * np.arange(len(words)), Vocabulary()
    numbers = vocabulary.number(Spans(text, np.column_stack([starts, starts + 32])))
    assert set(vocabulary._keys[2:200:2].tolist()) == {mixed(42, 7)}, "the hashes no longer collide"
    assert numbers.tolist() == list(range(len(words)))


@pytest.mark.parametrize("n_parts", [1, 2, 5, 16])
def test_united_vocabularies_keep_every_string_once(n_parts):
    generator, parts = np.random.default_rng(0), [Vocabulary() for _ in range(n_parts)]
    runs = [[f"{n:0{n % 40}}" for n in generator.integers(20_000, size=5000)] for _ in parts]
    numbers = [part.number(Strings.of(run).spans()) for part, run in zip(parts, runs, strict=True)]
    moves, names = united(parts), parts[0].strings().to_list()
    assert len(names) == len(set(names))
    assert [[names[n] for n in move[own]] for move, own in zip(moves, numbers, strict=True)] == runs


@pytest.mark.parametrize("worth_a_kernel", [0, 10**6])
@given(strings, st.integers(0, 2**32 - 1))
def test_order_is_by_code_point(worth_a_kernel, some, seed):
    endings = np.random.default_rng(seed).choice(list("\1abé"), (30, 3))
    texts = list(dict.fromkeys([*some, *(text + "".join(e) for text in some for e in endings)]))
    which = np.arange(0, len(texts), 1 + seed % 2)
    with patch("chisift.data.strings._WORTH_A_KERNEL", worth_a_kernel):
        ordered, places = in_order(Strings.of(texts), which, threads=2)
    assert ordered.to_list() == sorted(texts[i] for i in which)
    assert ordered.to_list(places[which]) == [texts[i] for i in which]
