"""What the pickles of selectors hold in place of their private attributes."""

from collections.abc import Callable
from typing import Any, NamedTuple

from chisift.arrays import Plain
from chisift.files.stored.archive import VERSION
from chisift.files.stored.formats_1_and_2 import migrated_counts, migrated_options
from chisift.files.stored.plain import counts_as_plain, counts_of_plain
from chisift.pipeline.analysis import Analysis
from chisift.results.pickling import (
    is_current,
    migrated_ranking,
    ranking_as_plain,
    ranking_of_plain,
    with_valid_pvalues,
)
from chisift.stats.method import Method
from chisift.text.matrix import Terms

#: The key of what chisift stores, beside the parameters and scikit-learn's own attributes.
_OURS = "chisift"


def _as_it_is(value: object) -> object:
    return value


class _Stored(NamedTuple):
    attribute: str
    as_plain: Callable[[Any], object] = _as_it_is
    of_plain: Callable[[Any], object] = _as_it_is


#: The keys are part of the format. The attributes' names may change.
_STORED = {
    "counts": _Stored("_counts", counts_as_plain, counts_of_plain),
    "ranking": _Stored("_ranking", ranking_as_plain, ranking_of_plain),
    "terms": _Stored("_recipe", Terms.as_plain, Terms.of_plain),
    "kept": _Stored("_kept"),
    "pvalues": _Stored("_pvalues"),
    "label_form": _Stored("_label_form"),
    "growing": _Stored("_is_growing"),
    "role_columns": _Stored("_role_columns"),
}


def selector_state(attributes: Plain) -> Plain:
    """Return a selector's attributes as its pickle holds them."""
    state, ours = dict(attributes), dict[str, object](version=VERSION)
    for key, stored in _STORED.items():
        if stored.attribute in state:
            ours[key] = stored.as_plain(state.pop(stored.attribute))
    return state | {_OURS: ours}


def restored_attributes(state: Plain) -> Plain:
    """Undo `selector_state`, or that of an earlier release."""
    attributes = dict(state)
    ours = attributes.pop(_OURS, {})
    if not is_current(ours):
        return _migrated(attributes)
    found = ((stored, ours[key]) for key, stored in _STORED.items() if key in ours)
    return attributes | {stored.attribute: stored.of_plain(value) for stored, value in found}


def _migrated(state: Plain) -> Plain:
    """Return today's attributes, given those of a release before 0.3."""
    state = migrated_options(state)
    ours = {key: state.pop(f"_{key}") for key in ("kept", "label_form") if f"_{key}" in state}
    if "_table" in state:
        ours["counts"] = migrated_counts(state.pop("_table"))
    if "_terms" in state:
        ours["terms"] = Terms.of_plain(state.pop("_terms"))
        ours["pvalues"], ours["growing"] = state.pop("pvalues_"), state.pop("_is_growing", False)
        state["families_"], state["notes_"] = {}, []
    if "_scores" in state:  # the first release kept a `Scores`, which has migrated itself
        ours["ranking"] = ranking_of_plain(state.pop("_scores").__getstate__()["ranking"])
    elif "_ranking" in state:
        ours["ranking"] = migrated_ranking(state.pop("_ranking"))
    if (ranking := ours.get("ranking")) is not None and ranking.test:
        options = {name: state[name] for name in ("combine", "yates", "exact", "min_df", "max_df")}
        analysis = Analysis(ours["counts"], Method(ranking.method, **options))
        ours["ranking"] = with_valid_pvalues(ranking, analysis)
    return state | {_STORED[key].attribute: value for key, value in ours.items()}
