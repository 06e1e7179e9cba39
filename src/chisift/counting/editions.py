"""Whether counts of text were made by the same rules, beyond what their options say."""

from collections.abc import Sequence

from chisift.arrays import Plain
from chisift.errors import UsageError, warn


def joint_rules(settings: Sequence[Plain], warned: bool = False) -> Plain:
    """Return the edition and the tokenizer's digest for a sum of counts with these settings."""
    digests = {each["digest"] for each in settings} - {None}
    if len(digests) > 1:
        raise UsageError(
            "These counts cannot be added: {tokenizer} is not the same function in both, or holds "
            "other values. Count both in the same way."
        )
    editions = {each["edition"] for each in settings}
    if len(editions) > 1 and not warned:
        warn(
            "Some of these counts were made by chisift 0.1.0, whose terms differ where a text has "
            "İ or invisible characters, and with {strip_accents} or {stop_words}. Such a word may "
            "be counted under two terms. To be sure, count those texts again."
        )
    return {"edition": min(editions), "digest": digests.pop() if digests else None}
