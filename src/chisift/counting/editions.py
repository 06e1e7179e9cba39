"""Whether counts of text were made by the same rules, beyond what their options say."""

from collections.abc import Sequence

from chisift.arrays import Plain
from chisift.errors import UsageError


def same_rules(one: Plain, other: Plain) -> bool:
    """Return whether two settings have one edition of the rules and one release of the stemmer."""
    return all(one.get(name) == other.get(name) for name in ("edition", "stemmer"))


def joint_rules(settings: Sequence[Plain]) -> Plain:
    """Return the tokenizer's digest for a sum of counts with these settings, or raise.

    Counts by other rules must first go through `chisift.text.upgrading.under_common_rules`.
    """
    first = settings[0]
    # Where the languages differ, the caller's comparison of the options says so more clearly.
    if not all(same_rules(first, each) or each["stem"] != first["stem"] for each in settings):
        raise UsageError(
            "These counts cannot be added: they were made by different releases of chisift or "
            "PyStemmer. Count the older texts again."
        )
    digests = {each["digest"] for each in settings} - {None}
    # A digest without a scheme was made in another way, so it compares only with its like.
    schemes = {digest.rpartition(":")[0] for digest in digests}
    if len(digests) > len(schemes):
        raise UsageError(
            "These counts cannot be added: {tokenizer} is not the same function in both. "
            "Count both in the same way."
        )
    digest = max(digests, key=lambda each: ":" in each, default=None)
    return {"edition": first["edition"], "stemmer": first["stemmer"], "digest": digest}
