"""The results that the releases before 0.3 pickled. They keep their scores and their order."""

from dataclasses import replace

import numpy as np

from chisift import pipeline
from chisift.arrays import Floats, Plain
from chisift.counting.forms import Forms
from chisift.files.migration import migrated_counts
from chisift.listing.lists import Listing, Lists
from chisift.pipeline import Analysis
from chisift.scoring.method import Method
from chisift.scoring.ranking import Ranking, Test, by_p
from chisift.significance.chi_squared import log10_pvalues
from chisift.strings import Strings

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
    if test is None or test.exact or not method.exact or method.reads_rows or method.is_trend:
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
