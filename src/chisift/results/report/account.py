"""What a ranking's page says in plain words: what was counted, how it was scored, and cautions."""

import re
from collections.abc import Iterable

import numpy as np

from chisift import display
from chisift.arrays import Plain
from chisift.counting.levels import Levels
from chisift.counting.table import CountTable, TermTable, names_at
from chisift.errors import Message, Option
from chisift.pipeline.analysis import Analysis
from chisift.results.report.holdings import Holdings
from chisift.stats.ranking import Ranking
from chisift.stats.registry import Counted
from chisift.text.analyzer import Analyzer

#: A class with fewer rows is tiny, and a feature in fewer is rare.
_TINY, _RARE = 20, 5
_READS = {
    Counted.SUMS: "each class's sum of a {noun}'s values with that class's share of the rows",
    Counted.DOC_FREQ: "how many rows have a {noun}, in a class and outside it",
    Counted.DOC_AND_TERM_FREQ: "how many rows have a {noun}, and how often, by class",
    Counted.TOKENS: "a {noun}'s share of all the tokens, in a class and outside it",
    Counted.LEVELS: "how the classes are spread over a column's levels",
    Counted.VALUES: "a {noun}'s values in a class and outside it, for a trend",
    Counted.TOTALS: "how many rows have each {noun}, whatever their class",
    Counted.ROWS: "how often related rows share each {noun}, whatever their class",
}
_COMBINED = {
    "joint": "All the classes are scored at once.",
    "max": "A {noun} is ranked by the class that it sets apart best.",
    "avg": "A {noun} is ranked by its mean over the classes, weighted by their sizes.",
    "round_robin": "The classes take turns to add their best {noun}.",
    "cover": "The classes take turns to add a {noun}, favouring rows that have none yet.",
    "forward": "Each {noun} was the best of the rest, given those taken before it.",
    "trend": "Below the ranking, each range of the label is compared with the rest.",
}
_MISSING = {
    "level": "A missing value is a level of its own.",
    "drop": "A row is left out of the score of a column where it has no value.",
    "spread": "For the score, missing values are shared among the levels.",
}


def facts(analysis: Analysis, ranking: Ranking | None, held: Holdings) -> dict[str, str]:
    """Return the lines at the top of the page, by their titles."""
    entries, found = held.entries, {"Counted": _counted(held, class_noun(ranking))}
    if entries.levels is not None:
        found["Columns"] = _columns(entries.table, entries.levels, entries.task.missing, analysis)
    if texts := [table for table in analysis.counts.tables if isinstance(table, TermTable)]:
        found["Terms"] = _terms(texts[0].settings)
    found["Method"] = _method(analysis, ranking, entries.table.noun)
    return found | {"Privacy": held.disclosure.statement()}


def class_noun(ranking: Ranking | None) -> str:
    """Return what a page calls a class. Those of a trend are ranges of its label."""
    return "range" if ranking is not None and ranking.combine == "trend" else "class"


def allowance(analysis: Analysis) -> str:
    """Return what the scores allow for, if anything, by name where the covariates have one."""
    method = analysis.method
    given = display.printable(_some(analysis.counts.covariate_names)) or "the covariates"
    groups = f"the {group_noun(analysis)}s"
    return " and ".join([given] * method.conditional + [groups] * method.grouped)


def group_noun(analysis: Analysis) -> str:
    """Return what one group is called: by its column, if that is a plain word such as speaker."""
    name = (analysis.counts.group_name or "").lower()
    return name if re.fullmatch("[a-z]+", name) and name[-1] not in "hsxyz" else "group"


def bars(ranking: Ranking, noun: str) -> str:
    """Say what decided a ranking's order, and what its bars show."""
    if ranking.order is not None and ranking.merit is not None:
        return (
            f"Each turn went to the {noun} with the smallest p, given those before it. "
            "A bar shows −log₁₀ p, which allows for the degrees of freedom."
        )
    if ranking.order is not None:
        return f"A bar is the score that a {noun} had at its turn, so a later one may be longer."
    if ranking.merit is not None:
        return "The order and the bars allow for what chance gives to a column of so many levels."
    if not ranking.has_bars_of_scores:
        return "The tests differ in size, so the order goes by p, and a bar shows −log₁₀ p."
    if ranking.is_by_p:
        return "The order goes by p. A bar is the score, so a later one may be longer."
    return "A bar is the score."


def coverage(held: Holdings) -> str:
    """Say what a search reaches."""
    entries = held.entries
    left, is_limited = np.setdiff1d(entries.candidates, held.at), _n_passing(held) is not None
    every = display.counted(len(entries.candidates), entries.noun)
    every += " that pass the limits on frequency" * is_limited
    if not len(left):
        return f"Search covers all {every}."
    said = [f"Search covers {len(entries.candidates) - len(left):,} of the {every}."]
    if len(roomless := left[held.disclosure.allowed[left]]) < len(left):
        said.append("Rare ones are withheld.")
    if len(roomless) and held.entries.crosstab is not None:
        most = display.number(held.entries.crosstab.totals[roomless].max())
        said.append(f"Some are left out for size, and none has a count above {most}.")
    return " ".join(said)


def cautions(held: Holdings, first: dict[object, list[Plain]], class_noun: str) -> list[str]:
    """Return what may make each class's first rows mislead."""
    table, said, noun = held.entries.table, list[str](), held.entries.noun
    if tiny := [label for label in first if table.sizes[held.classes[label]] < _TINY]:
        said.append(
            f"Tiny {display.plural(class_noun)}, with fewer than {_TINY} rows: {_some(tiny)}. "
            "What seems to mark them may be chance."
        )
    if held.entries.crosstab is None:
        return said
    rows = [row for rows in first.values() for row in rows]
    rare = [row["feature"] for row in rows if row["in_class"] + row["outside"] < _RARE]
    if rare:
        remedy = Message(" {it} leaves them out.", it=Option("min_df", _RARE))
        said.append(
            Message(
                "Rare {noun}s, seen fewer than {n} times: {some}. "
                "Their scores and effects rest on little.{remedy}",
                noun=noun,
                n=_RARE,
                some=_some(rare),
                remedy=remedy if table.levels is None else "",
            )
        )
    return said


def _n_passing(held: Holdings) -> int | None:
    """Return how many features pass the limits on frequency, if those leave any out."""
    task = held.entries.task
    if task.eligible is None or task.table.excluded or task.eligible.all():
        return None
    return int(np.count_nonzero(task.eligible))


def _counted(held: Holdings, class_noun: str) -> str:
    table, levels = held.entries.table, held.entries.levels
    n_terms = levels.n_terms if levels else 0
    sizes = [
        (table.n_rows, "row"),
        (len(table.classes) * table.labelled, class_noun),
        (table.n_features - n_terms, table.noun),
        (n_terms, "term"),
    ]
    said = [", ".join(display.counted(*size) for size in sizes if size[0]) + "."]
    if table.multilabel:
        said.append("A row may be in several classes; each is set against the rows without it.")
    if held.entries.has_classes and len(held.classes) < np.count_nonzero(held.disclosure.classes):
        said.append(f"The page has room for {len(held.classes):,} of the classes.")
    if table.weight != table.n_rows:
        said.append(f"Rows count by their weights, which add up to {display.number(table.weight)}.")
    if (n_passing := _n_passing(held)) is not None:
        said.append(f"{n_passing:,} pass the limits on frequency.")
    return " ".join(said)


def _terms(settings: Plain) -> str:
    options = Analyzer().settings | settings
    (low, high), stop_words = options["ngram_range"], options["stop_words"]
    length, is_word = f"{low}" if low == high else f"{low} to {high}", options["analyzer"] == "word"
    runs = f"Runs of {length} " + ("words" if is_word else "characters within words")
    parts = [
        "Single words" if is_word and high == 1 else runs,
        options["tokenizer"] and f"split by {options['tokenizer']}",
        options["token_pattern"] and f"that match {options['token_pattern']}",
        "in lower case" if options["lowercase"] else "with their case kept",
        options["strip_accents"] and "without accents",
        options["stem"] and f"cut to {options['stem']} stems and shown by their commonest forms",
        options["emoji"] and "with emoji",
        stop_words and f"leaving out {display.counted(len(stop_words), 'stop word')}",
    ]
    return ", ".join(filter(None, parts)) + "."


def _columns(table: CountTable, levels: Levels, missing: str, analysis: Analysis) -> str:
    features = np.setdiff1d(np.arange(table.n_features - levels.n_terms), list(table.excluded))
    binned = names_at(table.names, features[levels.is_binned[features]]).tolist()
    texts = [text.settings["column"] for text in analysis.counts.tables[1:]]
    n_left = len(features) - len(binned)
    said = [
        binned and f"{len(binned):,} cut into bins: {_some(binned, 8)}.",
        n_left and f"{n_left:,} taken as categories, a level for each value.",
        texts
        and f"{len(texts):,} read as text, with terms ranked beside the columns: {_some(texts)}.",
        levels.is_missing[np.isin(levels.feature_indices, features)].any() and _MISSING[missing],
    ]
    return " ".join(sentence for sentence in said if isinstance(sentence, str))


def _method(analysis: Analysis, ranking: Ranking | None, noun: str) -> str:
    method, listing, measure = analysis.method, analysis.listing, analysis.method.measure
    kind = "a chi-squared test that compares" if measure.is_test else "a score that compares"
    reads = _READS[measure.counts].format(noun=noun)
    if class_noun(ranking) != "class":
        kind, reads = "a chi-squared test of", f"each {noun}'s correlation with the label"
    said = [
        f"{measure.name}, {kind} {reads}.",
        ranking is not None and _COMBINED.get(ranking.combine or "", "").format(noun=noun),
        listing.against is not None and f"Each class is compared with {listing.against} alone.",
        method.is_adjusted and f"Scores allow for {allowance(analysis)}.",
        method.grouped and f"Each {group_noun(analysis)} counts once, whatever its number of rows.",
        method.merge and "Levels that do not differ are merged, and joined by | in their name.",
        method.yates and "Yates' correction is applied.",
        measure.is_test and not method.exact and "P-values are the textbook approximation.",
        listing.direction == "absent" and "The lists show what each class lacks.",
        listing.direction == "both" and "The lists show what each class has, and what it lacks.",
    ]
    return " ".join(each for each in said if each)


def _some(values: Iterable[object], most: int = 5) -> str:
    return display.listed((display.shortened(str(v), 40) for v in dict.fromkeys(values)), most)
