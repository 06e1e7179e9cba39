"""Folding the pieces of one repeated phrase into its longest."""

from collections import defaultdict
from collections.abc import Sequence

#: Two tables are nearly the same if they differ by at most this share of the larger's rows.
_NEARLY = 0.15


def longest_of_each(
    terms: Sequence[Sequence[str]], inside: Sequence[float], outside: Sequence[float]
) -> list[int]:
    """Return, for each group of terms in the order of its first, the position of its longest.

    A term is its words or its characters. Two are of one group if they overlap and have nearly the
    same counts, or if a chain of such terms joins them.

    >>> terms = [term.split() for term in ("new", "new york", "york city", "new car")]
    >>> longest_of_each(terms, [9, 9, 9, 2], [1, 1, 0, 0])
    [1, 3]
    """
    beginning, group = defaultdict(list), list(range(len(terms)))
    for i, term in enumerate(terms):
        beginning[term[0]].append(i)

    def first(i: int) -> int:
        while group[i] != i:
            group[i] = group[group[i]]
            i = group[i]
        return i

    for i, term in enumerate(terms):
        for start, unit in enumerate(term):
            for j in beginning[unit]:
                apart = abs(inside[i] - inside[j]) + abs(outside[i] - outside[j])
                larger = max(inside[i] + outside[i], inside[j] + outside[j])
                shared = min(len(term) - start, len(terms[j]))
                if apart <= _NEARLY * larger and term[start : start + shared] == terms[j][:shared]:
                    earlier, later = sorted((first(i), first(j)))
                    group[later] = earlier
    longest: dict[int, int] = {}
    for i, term in enumerate(terms):
        if len(term) > len(terms[longest.setdefault(first(i), i)]):
            longest[first(i)] = i
    return list(longest.values())
