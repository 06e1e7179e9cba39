"""What a ranking's page says in plain words: what was counted, how it was scored, and cautions."""

from collections.abc import Iterable

import numpy as np

from chisift import display
from chisift.arrays import Plain
from chisift.counting.table import Table, names_at
from chisift.errors import Message, Option
from chisift.report.findings import Findings
from chisift.report.holdings import Holdings
from chisift.scoring.ranking import Ranking
from chisift.scoring.registry import Counted
from chisift.text.analyzer import Analyzer

NOUNS = {"text": "term", "matrix": "feature", "categories": "column"}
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
}
_MISSING = {
    "level": "A missing value is a level of its own.",
    "drop": "A row is left out of the score of a column where it has no value.",
    "spread": "For the score, missing values are shared among the levels.",
}


def facts(findings: Findings, ranking: Ranking | None, held: Holdings) -> dict[str, str]:
    """Return the lines at the top of the page, by their titles."""
    table, found = held.table, {"Counted": _counted(held)}
    if table.kind == "text":
        found["Terms"] = _terms(table.settings)
    if table.levels is not None:
        found["Columns"] = _columns(table, held.task.missing)
    found["Method"] = _method(findings, ranking, held)
    return found | {"Privacy": held.disclosure.statement(held.candidates, noun_of(table))}


def noun_of(table: Table) -> str:
    """Return what the classes' lists are lists of."""
    return "level" if table.levels else NOUNS[table.kind]


def coverage(held: Holdings) -> str:
    """Say what a search reaches."""
    left, noun = np.setdiff1d(held.candidates, held.columns), noun_of(held.table)
    limits = "" if held.task.eligible is None else " that pass the limits on frequency"
    every = display.counted(len(held.candidates), noun) + limits
    if not len(left):
        return f"Search covers all {every}."
    said = [f"Search covers {len(held.candidates) - len(left):,} of the {every}."]
    if len(roomless := left[held.disclosure.columns[left]]) < len(left):
        said.append("Rare ones are withheld.")
    if len(roomless) and held.crosstab is not None:
        most = display.number(held.crosstab.totals[roomless].max())
        said.append(f"Some are left out for size, and none has a count above {most}.")
    return " ".join(said)


def cautions(held: Holdings, bars: dict[object, list[Plain]]) -> list[str]:
    """Return what may make each class's first rows mislead."""
    table, said, noun = held.table, list[str](), noun_of(held.table)
    if tiny := [label for label in bars if table.sizes[held.classes[label]] < _TINY]:
        said.append(
            f"Tiny classes, with fewer than {_TINY} rows: {_some(tiny)}. "
            "What seems to mark them may be chance."
        )
    if held.crosstab is None:
        return said
    rows = [row for rows in bars.values() for row in rows]
    rare = [row["feature"] for row in rows if row["in_class"] + row["outside"] < _RARE]
    if rare:
        remedy = Message(" {it} leaves them out.", it=Option("min_df", _RARE))
        said.append(
            Message(
                "Rare {noun}s, seen fewer than {n} times: {some}. "
                "Chi-squared flatters rare {noun}s.{remedy}",
                noun=noun,
                n=_RARE,
                some=_some(rare),
                remedy=remedy if table.levels is None else "",
            )
        )
    return said


def _counted(held: Holdings) -> str:
    table, noun = held.table, NOUNS[held.table.kind]
    sizes = [
        (table.n_rows, "row"),
        (len(table.classes) * table.labelled, "class"),
        (table.n_features, noun),
    ]
    said = [", ".join(display.counted(*size) for size in sizes if size[0]) + "."]
    if table.multilabel:
        said.append("A row may be in several classes; each is set against the rows without it.")
    if held.by_class and len(held.classes) < np.count_nonzero(held.disclosure.classes):
        said.append(f"The page has room for {len(held.classes):,} of the classes.")
    if table.weight != table.n_rows:
        said.append(f"Rows count by their weights, which add up to {display.number(table.weight)}.")
    if (eligible := held.task.eligible) is not None and not eligible.all():
        said.append(f"{np.count_nonzero(eligible):,} pass the limits on frequency.")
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


def _columns(table: Table, missing: str) -> str:
    assert table.levels is not None
    binned = names_at(table.names, np.array(table.levels.binned, np.int64)).tolist()
    n_left = table.n_features - len(binned)
    said = [f"{len(binned):,} cut into bins: {_some(binned, 8)}."] if binned else []
    said += [f"{n_left:,} taken as categories, a level for each value."] if n_left else []
    return " ".join([*said, *[_MISSING[missing]] * bool(table.levels.values.null_count)])


def _method(findings: Findings, ranking: Ranking | None, held: Holdings) -> str:
    request, listing, noun = findings.request, findings.listing, NOUNS[held.table.kind]
    measure = request.measure
    kind = "a chi-squared test that compares" if measure.is_test else "a score that compares"
    said = [
        f"{measure.name}, {kind} {_READS[measure.counts].format(noun=noun)}.",
        ranking is not None and _COMBINED.get(ranking.combine or "", "").format(noun=noun),
        listing.against is not None and f"Each class is compared with {listing.against} alone.",
        request.conditional and f"Scores allow for {covariates(findings)}.",
        request.yates and "Yates' correction is applied.",
        request.exact and "P-values are Fisher's exact ones.",
        listing.direction == "absent" and "The lists show what each class lacks.",
        listing.direction == "both" and "The lists show what each class has, and what it lacks.",
    ]
    return " ".join(each for each in said if each)


def covariates(findings: Findings) -> str:
    """Return what the scores allow for, by name if it has one."""
    given = findings.counted.rows and findings.counted.rows.given
    names = getattr(given, "column_names", getattr(given, "columns", None))
    return "the covariates" if names is None else display.printable(_some(names))


def _some(values: Iterable[object], most: int = 5) -> str:
    distinct = [display.shortened(str(value), 40) for value in dict.fromkeys(values)]
    more = f" and {len(distinct) - most:,} more" if len(distinct) > most else ""
    return ", ".join(distinct[:most]) + more
