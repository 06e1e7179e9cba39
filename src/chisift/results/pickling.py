"""The pickles of results, in this release and in the earlier ones."""

from dataclasses import replace
from functools import partial

import numpy as np

from chisift import pipeline
from chisift.arrays import Array, Floats, Plain
from chisift.counting.counts import ClassCounts
from chisift.data.strings import Strings
from chisift.errors import ChangedError, Message
from chisift.files.stored.archive import VERSION
from chisift.files.stored.formats_1_and_2 import migrated_counts
from chisift.files.stored.plain import counts_as_plain, counts_of_plain
from chisift.pipeline.analysis import Analysis, feature_columns
from chisift.stats.lists import Listing, Lists
from chisift.stats.measures.pvalues import procedure
from chisift.stats.method import Method
from chisift.stats.ranking import Ranking, Test, by_p
from chisift.stats.significance.tails import log10_pvalues
from chisift.text.forms import Forms

# The results that the releases before 0.3 pickled. They keep their scores and their order.

_TEXTBOOK = (
    "An earlier release worked out these p-values by the chi-squared approximation, which makes "
    "some too small. For valid ones, score the data again."
)
#: The first release's attributes, and the keys that the second gave them.
_RENAMED = {"_names": "names", "_occurs": "tested", "_test": "test", "_turns": "order"}


def migrated_scores(state: Plain) -> tuple[Ranking, Analysis | None]:
    """Return what `Scores` holds now, given its state in either release."""
    plain = state.get("plain") or {_RENAMED.get(key, key): each for key, each in state.items()}
    ranking, analysis = migrated_ranking(plain), _analysis(state)
    return ranking if analysis is None else with_valid_pvalues(ranking, analysis), analysis


def migrated_ranking(plain: Plain) -> Ranking:
    """Return a ranking with the p-values that were stored."""
    test, merit, readings = plain["test"], plain.get("taken_by"), plain.get("readings")
    if test:
        valid = test.get("log10_p")
        merit = _merit(plain["score"], test) if plain["order"] is None else merit
        exact = None if valid is None else valid.copy
        test = Test(test["df"], test["least_expected"], test["tries"], exact)
    return Ranking(
        method=plain["method"],
        combine=plain["combine"],
        score=plain["score"],
        test=test,
        order=plain["order"],
        alone=plain.get("alone"),
        tested=plain["tested"],
        merit=merit,
        names=plain["names"] and Strings.of_plain(plain["names"]),
        forms=Forms.of_plain(plain["forms"]) if plain.get("forms") else None,
        passing=plain["eligible"],
        describe=(lambda features: [readings[j] for j in features]) if readings else None,
        notes=[_TEXTBOOK] if test and test.exact is None else [],
        warnings=plain.get("warnings", ()),
    )


def _merit(score: Floats, test: Plain) -> Floats | None:
    """Return what the order followed, if that was not the score."""
    tests_differ, valid = np.ptp(test["df"]) or np.ptp(test["tries"]), test.get("log10_p")
    if valid is not None and (tests_differ or test["sets_order"]):
        return by_p(valid, score)
    return -log10_pvalues(score, test["df"]) - np.log10(test["tries"]) if tests_differ else None


def with_valid_pvalues(ranking: Ranking, analysis: Analysis) -> Ranking:
    """Replace textbook p-values with valid ones, if the stored counts can give those."""
    test, method = ranking.test, analysis.method
    if test is None or test.exact or not method.exact or method.reads_rows or method.reads_values:
        return ranking
    now = pipeline.score(analysis.counts, method)
    if now.test is None or not np.allclose(now.score, ranking.score):
        return ranking
    return replace(ranking, test=replace(test, exact=lambda: now.log10_p), notes=())


def migrated_lists(state: Plain) -> tuple[Lists, Analysis | None]:
    """Return what `TopFeatures` holds now, given its state in either release."""
    if plain := state.get("plain"):
        marks = plain["absent"], plain["at"], [_TEXTBOOK] * bool(plain["rough"].any())
        lists = Lists(plain["method"], plain["columns"], plain["margins"], *marks)
        lists = replace(lists, warnings=plain["warnings"], is_by_p=plain["is_given"])
        return lists, _analysis(state)
    columns, margins = state["_data"], state["_margins"]
    sizes, rests = np.reshape([margins[label] for label in columns["class"].tolist()], (-1, 2)).T
    absent = columns["in_class"] * rests < columns["outside"] * sizes
    notes = [_TEXTBOOK] * bool(np.isfinite(columns["log10_p"]).any())
    return Lists(state["method"], columns, margins, absent, columns["rank"] * 0, notes), None


def _analysis(state: Plain) -> Analysis | None:
    if not (findings := state.get("findings")):
        return None
    options = dict(findings["request"])
    method = Method(options.pop("method"), **options)
    return Analysis(migrated_counts(findings["table"]), method, Listing(**findings["listing"]))


# What the pickles of results hold: built-in values and arrays under explicit keys.

#: The keys of a method and of a listing, which are the names of public arguments.
_METHOD = (
    *("combine", "yates", "exact", "min_df", "max_df", "missing", "merge", "families"),
    *("weight_type", "related", "random_state", "memory_limit", "n_threads"),
)
_LISTING = ("n", "classes", "against", "direction", "details", "distinct")
#: The fields that are stored as they are, and the keys of those that are not stored by name.
_LISTS = ("method", "columns", "margins", "absent", "at", "notes", "warnings", "is_by_p")
_RANKING = (
    *("method", "combine", "score", "order", "alone", "tested", "merit", "passing", "excluded"),
    *("why_no_pvalues", "notes", "warnings"),
)
_TEST = ("df", "least_expected", "n_tests", "sets_order")
_KEYS = {"at": "positions", "is_by_p": "by_p", "passing": "eligible"}


def is_current(state: Plain) -> bool:
    """Return whether a pickle needs no migration. Raise if a later release made it."""
    if state.get("version", 0) > VERSION:
        raise ValueError(
            f"This pickle is in format version {state['version']}, newer than the {VERSION} that "
            "this chisift reads. Upgrade chisift."
        )
    return "version" in state


def counts_state(counts: ClassCounts) -> Plain:
    """Return the state of `Counts`."""
    return {"version": VERSION} | counts_as_plain(counts)


def restored_counts(state: Plain) -> ClassCounts:
    """Undo `counts_state`, or that of an earlier release."""
    return counts_of_plain(state) if is_current(state) else migrated_counts(state["_table"])


def scores_state(ranking: Ranking, analysis: Analysis | None) -> Plain:
    """Return the state of `Scores`."""
    details = ranking.stored_columns
    if details is None and analysis and (_rests_on_rows(analysis) or analysis.counts.table.times):
        try:
            analysis.counts.check_rows()
            details = feature_columns(analysis, ranking, ranking.best())
        except ChangedError:  # which only details cannot do without
            if analysis.listing.details:
                raise
    return _with_analysis({"ranking": ranking_as_plain(ranking), "details": details}, analysis)


def restored_scores(state: Plain) -> tuple[Ranking, Analysis | None]:
    """Undo `scores_state`, or that of an earlier release."""
    if not is_current(state):
        return migrated_scores(state)
    ranking = replace(ranking_of_plain(state["ranking"]), stored_columns=state["details"])
    return ranking, _analysis_in(state)


def lists_state(lists: Lists, analysis: Analysis | None) -> Plain:
    """Return the state of `TopFeatures`."""
    return _with_analysis(_as_plain(lists, _LISTS), analysis)


def restored_lists(state: Plain) -> tuple[Lists, Analysis | None]:
    """Undo `lists_state`, or that of an earlier release."""
    if not is_current(state):
        return migrated_lists(state)
    return Lists(**_fields_in(state, _LISTS)), _analysis_in(state)


def ranking_as_plain(ranking: Ranking) -> Plain:
    """Return a ranking, with all that it would have worked out later from counts or rows."""
    ranking = ranking.settled()
    test, describe = ranking.test, ranking.describe
    log10_p = ranking.log10_p if test and test.exact else None
    return _as_plain(ranking, _RANKING) | {
        "test": test and _as_plain(test, _TEST) | {"log10_p": log10_p, "least": test.least_log10_p},
        "effects": dict(ranking.effects),
        "corrected": ranking.corrected and ranking.corrected(),
        "names": None if ranking.names is None else ranking.names.as_plain(),
        "forms": ranking.forms and ranking.forms.as_plain(),
        "readings": describe and describe(np.arange(len(ranking.score))),
    }


def ranking_of_plain(plain: Plain) -> Ranking:
    """Undo `ranking_as_plain`."""
    if test := plain["test"]:
        exact = None if test["log10_p"] is None else test["log10_p"].copy
        test = Test(
            **_fields_in(test, _TEST), exact=exact, least_log10_p=test.get("least", -np.inf)
        )
    return Ranking(
        **_fields_in(plain, _RANKING),
        test=test,
        effects=plain.get("effects", {}),
        corrected=None if plain["corrected"] is None else plain["corrected"].copy,
        names=plain["names"] and Strings.of_plain(plain["names"]),
        forms=plain["forms"] and Forms.of_plain(plain["forms"]),
        describe=plain["readings"] and partial(_readings_at, plain["readings"]),
    )


def _as_plain(record: object, names: tuple[str, ...]) -> Plain:
    """Return some fields under their keys. A `Message` is stored as the text that it reads."""

    def plain(value: object) -> object:
        if isinstance(value, dict):
            return {key: plain(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(plain, value))
        return str(value) if isinstance(value, Message) else value

    return {_KEYS.get(name, name): plain(getattr(record, name)) for name in names}


def _fields_in(plain: Plain, names: tuple[str, ...]) -> Plain:
    return {name: plain[_KEYS.get(name, name)] for name in names}


def _readings_at(readings: list[str], features: Array) -> list[str]:
    return [readings[j] for j in features.tolist()]


def _with_analysis(state: Plain, analysis: Analysis | None) -> Plain:
    """Add what details and reports are made from, unless that would take the rows themselves."""
    state = {"version": VERSION, "analysis": None} | state
    if analysis is None or _rests_on_rows(analysis):
        return state
    method = analysis.method
    design = {"method": method.name, "given": method.conditional, "groups": method.grouped}
    state["analysis"] = {
        "counts": counts_as_plain(analysis.counts),
        "method": design | _as_plain(method, _METHOD),
        "listing": _as_plain(analysis.listing, _LISTING),
    }
    return state


def _rests_on_rows(analysis: Analysis) -> bool:
    counts = analysis.counts
    if counts.why_rows_are_needed or counts.data is None or not counts.data.planes:
        return counts.data is not None
    is_tested_by_row = procedure(analysis.method, counts.has_sampling_weights).reads_rows
    return is_tested_by_row and counts.table.kind != "categories"


def _analysis_in(state: Plain) -> Analysis | None:
    if (plain := state["analysis"]) is None:
        return None
    asked = plain["method"]
    options = _fields_in(asked, _METHOD)
    method = Method(asked["method"], conditional=asked["given"], grouped=asked["groups"], **options)
    return Analysis(counts_of_plain(plain["counts"]), method, Listing(**plain["listing"]))
