"""The methods that are compared: those that the user names, or else the usual rivals."""

from collections.abc import Iterable
from dataclasses import replace

from chisift.errors import UsageError
from chisift.plan import FOR_CHOOSING_TERMS, METHODS
from chisift.scoring.method import Method
from chisift.text.analyzer import Analyzer
from chisift.text.families import check_families

#: What follows a method's name to offer it families of words.
WITH_FAMILIES = "+families"

RIVALS = (
    "chi2",
    "chi2_docs",
    "chi2_docs:cover",
    "chi2_tf",
    "info_gain",
    ":".join(FOR_CHOOSING_TERMS),
    "chi2_docs:forward",
)
RIVALS_FOR_CATEGORIES = (
    "chi2_categorical",
    "info_gain_categorical",
    "cramers_v",
    "chi2_categorical:forward",
)


def rivals(are_levels: bool, analyzer: Analyzer | None, shared: Method) -> list[str]:
    """Return the default methods. ``analyzer`` is ``None`` unless there is text."""
    names = list(RIVALS_FOR_CATEGORIES if are_levels else RIVALS)
    if shared.conditional:  # only these allow for covariates
        name = METHODS["categories" if are_levels else "text"]
        names = [name, f"{name}:forward"]
    if analyzer is None or shared.families:
        return names
    try:
        check_families(analyzer)
    except UsageError:
        return names
    return [*names, names[-1] + WITH_FAMILIES]


def named_methods(names: Iterable[str], shared: Method) -> dict[str, Method]:
    """Return the method that each name stands for, with the options that they all share."""
    methods = {}
    for name in names if isinstance(names, Iterable) and not isinstance(names, str) else [names]:
        plain = str(name).removesuffix(WITH_FAMILIES)
        measure, _, combine = plain.partition(":")
        families = shared.families or plain != str(name)
        method = replace(
            shared, name=measure, combine=combine or None, families=families, grouped=False
        )
        if families and (method.categorical or method.is_trend):
            template = "{families} has no meaning for {it!r}. Use {method:chi2_docs}."
            raise UsageError(template, it=measure)
        methods[plain + WITH_FAMILIES * families] = (
            _with_groups(method) if shared.grouped else method
        )
    if not methods:
        raise ValueError("methods is empty. Give at least one method.")
    return methods


def _with_groups(method: Method) -> Method:
    """Give a method the groups if it can allow for them. The folds judge it fairly either way."""
    try:
        return replace(method, grouped=True)
    except UsageError:
        return method
