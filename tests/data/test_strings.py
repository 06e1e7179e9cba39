"""The vocabulary is exact, and its sort is Python's."""

from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chisift.data.strings import Spans, Strings, Vocabulary, in_order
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
    def mixed(word):
        product = word * 0x9E3779B97F4A7C15
        return (product ^ product >> 64) % 2**64

    words = np.array([[first, mixed(first) ^ 42] for first in range(1, 100)], "<u8")
    text = np.append(words.view(np.uint8), np.zeros(8, np.uint8))
    starts, vocabulary = 16 * np.arange(len(words)), Vocabulary()
    numbers = vocabulary.number(Spans(text, np.column_stack([starts, starts + 16])))
    assert set(vocabulary._state.slots[:, 0].tolist()) == {0, 42}, "the hashes no longer collide"
    assert numbers.tolist() == list(range(len(words)))


def test_threads_that_insert_at_once_agree():
    generator, vocabulary = np.random.default_rng(0), Vocabulary()
    runs = [[f"{n:0{n % 20}}" for n in generator.integers(60_000, size=5000)] for _ in range(60)]
    with ThreadPoolExecutor(8) as pool:
        numbers = list(pool.map(vocabulary.number, [Strings.of(run).spans() for run in runs]))
    names = vocabulary.strings().to_list()
    assert len(names) == len(set(names))
    assert [[names[n] for n in run] for run in numbers] == runs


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
