"""Which spellings are one level: ``Yes``, ``yes`` and `` yes.``, but not ``AA`` and ``Aa``."""

import string
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chisift.arrays import Flags
from chisift.columns.cells import Kind, matches, narrowed, read_cells, spell

#: Genotypes; letters that are no abbreviation of yes, no, true, false, male or female; and short
#: codes, such as ``aB3``, that nobody would type by a slip.
_CASE_MATTERS = r"^((?i:({})+|[^yntfm\PL])|[a-z][A-Z]\w?|\w[a-z][A-Z])$".format(
    "|".join(f"{letter}/?{letter}" for letter in string.ascii_lowercase)
)


def case_matters(texts: pa.Array) -> Flags:
    """Return which texts show that capitals tell their column's levels apart."""
    return matches(pc.utf8_trim_whitespace(texts), _CASE_MATTERS)


def level_keys(texts: pa.Array, keep_case: bool) -> pa.Array:
    """Return texts without what seldom tells levels apart: spacing, case and a final stop."""
    keys = pc.utf8_trim_whitespace(pc.utf8_normalize(narrowed(texts), "NFC"))
    keys = pc.replace_substring_regex(keys, r"[\s\pZ]+", " ")
    keys = pc.replace_substring_regex(keys, r"(\pL)[.,;]$", r"\1")
    return keys if keep_case else pc.utf8_lower(keys)


def respelt_labels(counts: Mapping[str, int]) -> dict[str, str | None]:
    """Return the labels of a file that stand for another label, or among numbers for none.

    >>> respelt_labels({"0": 9, "1": 9, "1.0": 2, "NA": 1})
    {'1.0': '1', 'NA': None}
    >>> respelt_labels({"yes": 2, "Yes": 9, "NA": 5})
    {'yes': 'Yes'}
    """
    labels = sorted(counts, key=lambda label: (-counts[label], len(label), label))
    texts = pa.array(labels, pa.large_string())
    cells = read_cells(texts)
    is_number = np.isin(cells.kinds, [Kind.NUMBER, Kind.DECIMAL_POINT]) & (cells.units == 0)
    keys: list[str | None] = level_keys(texts, bool(case_matters(texts).any())).to_pylist()
    if is_number.any() and (is_number | (cells.kinds == Kind.PLACEHOLDER)).all():
        # Only whole numbers are joined, since 1.1 and 1.10 may be different sections.
        keys = [
            None if not is_known else spell(Kind.NUMBER, number) if number % 1 == 0 else key
            for key, number, is_known in zip(keys, cells.numbers.tolist(), is_number, strict=True)
        ]
    chosen: dict[str | None, str | None] = {None: None}
    for label, key in zip(labels, keys, strict=True):
        if key not in chosen or (label == key and label.lstrip("-").isdecimal()):
            chosen[key] = label
    pairs = zip(labels, keys, strict=True)
    return {label: chosen[key] for label, key in pairs if chosen[key] != label}
