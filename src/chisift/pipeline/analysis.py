"""What a result is found in, and the lists and details that are read from that."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from chisift.arrays import Array
from chisift.counting.counts import ClassCounts
from chisift.counting.table import TermTable, shown_names, term_prefix
from chisift.errors import UsageError, noting_warnings, one_or_several
from chisift.options import Tokenizer
from chisift.pipeline.preparation import prepare
from chisift.pipeline.scoring import score
from chisift.pipeline.times import in_own_units
from chisift.stats.lists import (
    Listing,
    Lists,
    class_lists,
    find_features,
    has_top,
    in_every_class,
    marked_classes,
    telling_levels,
    term_numbers,
)
from chisift.stats.method import Method
from chisift.stats.ranking import Ranking
from chisift.stats.significance.tails import log10_adjusted
from chisift.stats.task import Task
from chisift.text.analyzer import Analyzer
from chisift.text.reading import term_of


@dataclass(frozen=True)
class Analysis:
    """What a result was found in, and how: all that its details and its report need."""

    counts: ClassCounts
    method: Method
    listing: Listing = field(default_factory=Listing)
    #: The user's own function for text, of which the counts have only the name.
    tokenizer: Tokenizer | None = None


def top(analysis: Analysis) -> Lists:
    """List the features that mark each class."""
    with noting_warnings() as heard:
        task = _in_full(prepare(analysis.counts, analysis.method))
        lists = _with_column_pvalues(class_lists(task, analysis.listing), task, analysis)
    return replace(_in_own_units(lists, analysis), warnings=heard)


def lookup(analysis: Analysis, wanted: object) -> Lists:
    """List one feature or several, by name or number, in every class."""
    named: Sequence[object] = list(dict.fromkeys(one_or_several(wanted)))
    if not named:
        raise UsageError("There is nothing to look up. Name at least one feature.")
    task = _in_full(prepare(analysis.counts, replace(analysis.method, merge=False)))
    table = task.table
    notes = list[str]()
    if isinstance(table, TermTable):
        named, notes = _as_terms(list(map(str, named)), table, analysis.tokenizer)
    for texts in analysis.counts.tables[1:]:
        assert isinstance(texts, TermTable)
        named, notes = _with_terms_of_column(named, notes, texts, analysis.tokenizer)
    features, names = find_features(table, named)
    if analysis.method.merge:
        from chisift.stats.measures.merged_levels import with_merged_levels

        task = replace(task, by_unit=with_merged_levels(table, features, task.missing))
    lists = in_every_class(task, analysis.listing, features, names)
    lists = replace(lists, notes=[*notes, *lists.notes])
    return _in_own_units(_with_column_pvalues(lists, task, analysis), analysis)


def _as_terms(
    typed: list[str], table: TermTable, tokenizer: Tokenizer | None
) -> tuple[list[str], list[str]]:
    """Read queries as the texts were read, or else as typed, with a note of each change."""
    analyzer = Analyzer.of_settings(table.settings, tokenizer)
    terms = [term_of(each, analyzer) for each in typed]
    occurs = term_numbers(table, terms) < table.n_features
    terms = np.where(occurs, terms, typed).tolist()
    notes = [
        f"{query!r} was looked up as the term {term!r}, which is how the texts were read."
        for query, term in zip(typed, terms, strict=True)
        if query.lower().split() != term.lower().split()
    ]
    return list(dict.fromkeys(terms)), notes


def _with_terms_of_column(
    named: Sequence[object], notes: list[str], table: TermTable, tokenizer: Tokenizer | None
) -> tuple[list[object], list[str]]:
    """Read the queries for a table's column of free text, such as ``body: Refunds``, as terms."""
    column, prefix, found = table.settings["column"], term_prefix(table), list(named)
    if column in named:
        raise UsageError(
            "{column!r} is free text, whose features are its terms. Name one, as in {example!r}.",
            column=column,
            example=f"{prefix}refund",
        )
    for i, each in enumerate(named):
        if isinstance(each, str) and each.startswith(prefix):
            (term,), said = _as_terms([each.removeprefix(prefix)], table, tokenizer)
            number = term_numbers(table, [term])
            if number[0] < table.n_features:
                found[i], notes = prefix + shown_names(table, number)[0], [*notes, *said]
    return list(dict.fromkeys(found)), notes


def _in_own_units(lists: Lists, analysis: Analysis) -> Lists:
    if not analysis.method.reads_values:
        return lists
    return replace(lists, columns=in_own_units(lists.columns, analysis.counts.table, lists.at))


def _in_full(task: Task) -> Task:
    return replace(task, is_full=True)


def _with_column_pvalues(lists: Lists, task: Task, analysis: Analysis) -> Lists:
    """Give merged levels their column's p-value, as their own would be flattered by the merging."""
    if not analysis.method.merge or task.table.levels is None:
        return lists
    ranking = score(analysis.counts, replace(analysis.method, name="chi2_categorical", merge=False))
    features = task.table.levels.feature_indices[lists.at]
    columns = lists.columns | {"log10_p": ranking.log10_p[features]}
    if "log10_q" in columns:
        columns["log10_q"] = _log10_q(ranking)[features]
    for limit in [name for name in columns if name.endswith(("_low", "_high"))]:  # flattered too
        columns[limit] = np.full(len(features), np.nan)
    note = "Each p-value is that of the level's column, before its levels were merged."
    return replace(lists, columns=columns, notes=[*lists.notes, note])


def feature_columns(analysis: Analysis, ranking: Ranking, features: Array) -> dict[str, Array]:
    """Return how some columns were read, or which class each of some features marks.

    With ``details``, their effects and q follow.
    """
    method, details = analysis.method, analysis.listing.details
    if ranking.describe is None or not method.categorical:
        columns = _marks(analysis, ranking, features, details)
    else:
        columns = {"read_as": np.array(ranking.describe(features), object)}
        if details and not ranking.effects:
            plain = replace(method, name="chi2_categorical", combine=None)
            columns |= telling_levels(prepare(analysis.counts, plain), features)
    if not details:
        return columns
    columns |= {name: each[features] for name, each in ranking.effects.items()}
    if method.reads_values or ranking.effects:
        columns = in_own_units(columns, analysis.counts.table, features)
    return columns | {"log10_q": _log10_q(ranking)[features]}


def _marks(
    analysis: Analysis, ranking: Ranking, features: Array, details: bool
) -> dict[str, Array]:
    method = analysis.method
    if method.categorical or method.is_trend or not has_top(ranking.method):
        return {}
    if method.is_adjusted and not method.measure.is_test:  # as in forward
        method = replace(method, name="chi2_docs")
    return marked_classes(prepare(analysis.counts, method), features, details)


def _log10_q(ranking: Ranking) -> Array:
    tested = ranking.eligible & (ranking.test is not None)
    return log10_adjusted(
        ranking.log10_p, tested if ranking.tested is None else tested & ranking.tested
    )
