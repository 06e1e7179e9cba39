"""Readings of the data that no value can settle. A result says which it took."""

import numpy as np

from chisift.counting.table import CountTable
from chisift.errors import Message

#: Labels that are numbers may be a measurement if there are more of them than this.
_MANY_CLASSES = 20
#: Files store these names.
FREQUENCIES, COUNTS, CODES = "frequencies", "counts", "codes"

#: Whole numbers that seldom recur in a batch were taken for strata. The sum must bear that out.
STRATA = "strata"
NOTES = {
    FREQUENCIES: Message(
        "The weights are whole, so each was taken for that many observed rows. If they are a "
        "survey's weights, p-values need {weight_type:sampling}."
    ),
    COUNTS: Message(
        "The array was taken for counts. If it holds codes or measurements, use "
        "{method:chi2_categorical}, or count it with {categorical:True}."
    ),
    CODES: Message(
        "The array was taken for codes or measurements. If it holds counts, use {method:chi2}, or "
        "count it with {categorical:False}."
    ),
}


def may_be_measurement(table: CountTable) -> bool:
    """Return whether the classes are so many numbers that the label may be a measurement."""
    if len(table.classes) <= _MANY_CLASSES or table.multilabel:
        return False
    try:
        table.classes.astype(np.float64)
    except (TypeError, ValueError):
        return False
    return True
