"""What the pickles of results hold: built-in values and arrays under explicit keys."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from chisift.arrays import Array, Plain
from chisift.counting.counts import ClassCounts
from chisift.counting.forms import Forms
from chisift.files.archive import VERSION
from chisift.files.migration import migrated_counts
from chisift.files.plain import counts_as_plain, counts_of_plain
from chisift.listing.lists import Listing, Lists
from chisift.pipeline import Analysis, detail_columns
from chisift.results.migration import migrated_lists, migrated_scores
from chisift.scoring.method import Method
from chisift.scoring.ranking import Ranking, Test
from chisift.scoring.registry import Counted
from chisift.strings import Strings

#: The keys of a method and of a listing, which are the names of public arguments.
_METHOD = (
    *("combine", "yates", "exact", "min_df", "max_df", "missing", "merge", "families"),
    *("weight_type", "related", "random_state", "memory_limit", "n_threads"),
)
_LISTING = ("n", "classes", "against", "direction", "details", "distinct")


@dataclass(frozen=True, kw_only=True)
class _WithDetails(Ranking):
    """A ranking whose details were worked out, best first, while its rows were still at hand."""

    details: dict[str, Array]

    def columns(self, n_rows: int | None = None) -> dict[str, Array]:
        details = {name: column[:n_rows] for name, column in self.details.items()}
        return super().columns(n_rows) | details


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
    details = ranking.details if isinstance(ranking, _WithDetails) else None
    if analysis and analysis.listing.details and _rests_on_rows(analysis):
        analysis.counts.check_rows()
        details = detail_columns(analysis, ranking, ranking.best())
    return _with_analysis({"ranking": ranking_as_plain(ranking), "details": details}, analysis)


def restored_scores(state: Plain) -> tuple[Ranking, Analysis | None]:
    """Undo `scores_state`, or that of an earlier release."""
    if not is_current(state):
        return migrated_scores(state)
    ranking = ranking_of_plain(state["ranking"])
    if state["details"] is not None:
        ranking = _WithDetails(**vars(ranking), details=state["details"])
    return ranking, _analysis_in(state)


def lists_state(lists: Lists, analysis: Analysis | None) -> Plain:
    """Return the state of `TopFeatures`."""
    state = {
        "method": lists.method,
        "columns": lists.columns,
        "margins": lists.margins,
        "absent": lists.absent,
        "positions": lists.at,
        "notes": list(map(str, lists.notes)),
        "warnings": list(map(str, lists.warnings)),
        "by_p": lists.is_by_p,
    }
    return _with_analysis(state, analysis)


def restored_lists(state: Plain) -> tuple[Lists, Analysis | None]:
    """Undo `lists_state`, or that of an earlier release."""
    if not is_current(state):
        return migrated_lists(state)
    lists = Lists(
        method=state["method"],
        columns=state["columns"],
        margins=state["margins"],
        absent=state["absent"],
        at=state["positions"],
        notes=state["notes"],
        warnings=state["warnings"],
        is_by_p=state["by_p"],
    )
    return lists, _analysis_in(state)


def ranking_as_plain(ranking: Ranking) -> Plain:
    """Return a ranking, with all that it would have worked out later from counts or rows."""
    ranking = ranking.settled()
    test, describe = ranking.test, ranking.describe
    return {
        "method": ranking.method,
        "combine": ranking.combine,
        "score": ranking.score,
        "test": test
        and {
            "df": test.df,
            "least_expected": test.least_expected,
            "n_tests": test.n_tests,
            "log10_p": None if test.exact is None else ranking.log10_p,
            "sets_order": test.sets_order,
        },
        "order": ranking.order,
        "alone": ranking.alone,
        "tested": ranking.tested,
        "merit": ranking.merit,
        "corrected": ranking.corrected and ranking.corrected(),
        "names": None if ranking.names is None else ranking.names.as_plain(),
        "forms": ranking.forms and ranking.forms.as_plain(),
        "eligible": ranking.passing,
        "excluded": {int(j): str(reason) for j, reason in ranking.excluded.items()},
        "readings": describe and describe(np.arange(len(ranking.score))),
        "why_no_pvalues": ranking.why_no_pvalues and str(ranking.why_no_pvalues),
        "notes": list(map(str, ranking.notes)),
        "warnings": list(map(str, ranking.warnings)),
    }


def ranking_of_plain(plain: Plain) -> Ranking:
    """Undo `ranking_as_plain`."""
    if test := plain["test"]:
        exact = None if test["log10_p"] is None else test["log10_p"].copy
        test = Test(test["df"], test["least_expected"], test["n_tests"], exact, test["sets_order"])
    return Ranking(
        method=plain["method"],
        combine=plain["combine"],
        score=plain["score"],
        test=test,
        order=plain["order"],
        alone=plain["alone"],
        tested=plain["tested"],
        merit=plain["merit"],
        corrected=None if plain["corrected"] is None else plain["corrected"].copy,
        names=plain["names"] and Strings.of_plain(plain["names"]),
        forms=plain["forms"] and Forms.of_plain(plain["forms"]),
        passing=plain["eligible"],
        excluded=plain["excluded"],
        describe=plain["readings"] and partial(_readings_at, plain["readings"]),
        why_no_pvalues=plain["why_no_pvalues"],
        notes=plain["notes"],
        warnings=plain["warnings"],
    )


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
        "method": design | {name: getattr(method, name) for name in _METHOD},
        "listing": {name: getattr(analysis.listing, name) for name in _LISTING},
    }
    return state


def _rests_on_rows(analysis: Analysis) -> bool:
    counts, method = analysis.counts, analysis.method
    if counts.why_rows_are_needed:
        return True
    is_of_values = method.measure.counts in (Counted.SUMS, Counted.TOKENS, Counted.VALUES)
    is_tested_by_row = method.is_trend or method.grouped or counts.has_sampling_weights
    return (
        counts.table.kind != "categories"
        and is_of_values
        and is_tested_by_row
        and bool(counts.data)
    )


def _analysis_in(state: Plain) -> Analysis | None:
    if (plain := state["analysis"]) is None:
        return None
    asked = plain["method"]
    options = {name: asked[name] for name in _METHOD}
    method = Method(asked["method"], conditional=asked["given"], grouped=asked["groups"], **options)
    return Analysis(counts_of_plain(plain["counts"]), method, Listing(**plain["listing"]))
