"""Finding a few places where terms occur, in a class and outside it."""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chisift.arrays import Array, Flags, Plain
from chisift.counting.families import family_members
from chisift.counting.table import names_at
from chisift.data.documents import as_documents
from chisift.data.frames import arrow_column
from chisift.data.labels import read_labels
from chisift.data.rows import Rows
from chisift.data.strings import Strings
from chisift.display import printable, shortened
from chisift.errors import warn
from chisift.results.report.holdings import Holdings
from chisift.stats.lists import Listing
from chisift.text.analyzer import Analyzer
from chisift.text.matrix import Terms
from chisift.text.reading import TermReader

if TYPE_CHECKING:
    from scipy.sparse import csc_array

#: The characters shown on each side of a term.
_CONTEXT = 70
#: About how many bytes all the passages may take before they are packed, and each beside its text.
_BUDGET, _OVERHEAD = 1_700_000, 30
#: Texts of more bytes are quoted last, as a term is slow to find in them.
_LONG = 4000
#: The passages in a class and outside it: for a term that has a bar, and for any other.
_FOR_BARS, _FOR_OTHERS = (3, 2), (2, 1)
#: So many terms of the one ranking count as having a bar.
_OVERALL = 200


class Passage(NamedTuple):
    """A stretch of a text, and that text's classes."""

    #: Every second piece is the term as it was written, and the others stand around it.
    pieces: tuple[str, ...]
    classes: tuple[int, ...]


@dataclass
class PassageQuery:
    """For ``n`` passages of a term: from a class or from ``outside`` it, or from anywhere."""

    term: str
    n: int
    place: int | None = None
    outside: bool = False
    found: list[Passage] = field(default_factory=list)


def passages_of(
    held: Holdings,
    listed: Mapping[object, list[Plain]],
    best: Array,
    texts: Iterable[Rows],
) -> Plain | None:
    """Return the passages of as many terms as there is room for, by their places in the page.

    ``listed`` has the rows of each class's list, and ``best`` the start of the one ranking.
    """
    table, analysis = held.entries.table, held.entries.analysis
    places = {label: c for c, label in enumerate(held.classes)}
    names = dict(zip(held.needed.tolist(), names_at(table.names, held.needed), strict=True))
    queries = list(_queries(held, listed, best[:_OVERALL], analysis.listing, names))
    analyzer = Analyzer.of_settings(table.settings, analysis.tokenizer)
    prefixes = tuple(name.removesuffix("*") for name in family_members(table, held.needed))
    analyzer = replace(analyzer, prefixes=prefixes)
    found = _find(texts, queries, places, analyzer, analysis.method.n_threads)
    terms = zip(names.values(), held.terms(np.array(list(names), np.int64)), strict=True)
    return {str(term): found[name] for name, term in terms if name in found} or None


def _queries(
    held: Holdings,
    listed: Mapping[object, list[Plain]],
    best: Array,
    listing: Listing,
    names: dict[int, str],
) -> Iterator[PassageQuery]:
    """Yield what passages are wanted: first for what has a bar, and then down the lists."""
    places = {label: c for c, label in enumerate(held.classes)}

    def both_sides(column: int, place: int, n: tuple[int, int]) -> Iterator[PassageQuery]:
        yield PassageQuery(names[column], n[0], place if place >= 0 else None)
        if listing.against is not None:
            yield PassageQuery(names[column], n[1], places[listing.against])
        elif place >= 0:
            yield PassageQuery(names[column], n[1], place, outside=True)

    # A term of the one ranking opens in the class that it marks most.
    opens_in = held.best_classes[held.terms(best)].tolist()
    for column, place in zip(best.tolist(), opens_in, strict=True):
        yield from both_sides(column, place, _FOR_BARS)
    rows = [row for rows in listed.values() for row in rows]
    for row in sorted(rows, key=lambda row: row["rank"]):
        n = _FOR_BARS if row["rank"] <= max(listing.n, Listing.n) else _FOR_OTHERS
        # Texts are read until every query is met, so none asks for more than there are.
        inside, outside = (math.ceil(row[side]) for side in ("in_class", "outside"))
        yield from both_sides(
            row["at"], places[row["class"]], (min(n[0], inside), min(n[1], outside))
        )


def _find(
    batches: Iterable[Rows],
    queries: Sequence[PassageQuery],
    places: Mapping[object, int],
    analyzer: Analyzer,
    n_threads: int | None,
) -> dict[str, list[Passage]]:
    """Read texts until as many queries as fit are met. ``places`` numbers the classes."""
    reader, pending, n_known = TermReader(analyzer), None, 0
    for batch in batches:
        texts = documents = arrow_column(as_documents(batch.X))
        if pa.types.is_nested(documents.type):  # ready-made tokens
            texts = pc.binary_join(documents, pa.scalar(" ", documents.type.value_type))
        lengths = pc.binary_length(texts).fill_null(0).to_numpy()
        if pending is None:
            cost = _OVERHEAD + np.minimum(lengths, 2.5 * _CONTEXT).sum() / max(len(lengths), 1)
            spent = itertools.accumulate(cost * query.n for query in queries)
            pending = list(itertools.compress(queries, (each <= _BUDGET for each in spent)))
        names = list(dict.fromkeys(query.term for query in pending))
        terms = Terms.of(Strings.of(names), analyzer, [f"{each}*" for each in analyzer.prefixes])
        matrix = terms.matrix(documents, n_threads).to_scipy()
        classes = _classes_of_rows(batch.y, places, len(texts))
        order = np.argsort(lengths > _LONG, kind="stable")
        order = order[np.array([each is not None for each in classes], bool)[order]]
        n_known += len(order)
        holders = _holders(matrix[order].tocsc(), names, pending, [classes[i] or () for i in order])
        for i, wanting in sorted(holders.items()):
            if wanting := [query for query in wanting if len(query.found) < query.n]:
                _quote(texts[order[i]].as_py(), classes[order[i]] or (), wanting, reader)
        if not (pending := [query for query in pending if len(query.found) < query.n]):
            break
    if places and not n_known:
        warn(
            "No text's label is a class of these counts, so the report has no passages. "
            "Label each text with its class, such as {example!r}.",
            example=next(iter(places)),
        )
    found: dict[str, dict[Passage, None]] = defaultdict(dict)
    for query in queries:
        for passage in query.found:
            found[query.term][passage] = None
    return {term: list(passages) for term, passages in found.items()}


def _classes_of_rows(
    labels: object, places: Mapping[object, int], n_rows: int
) -> list[tuple[int, ...] | None]:
    """Return each row's classes; ``None`` for a row with a label that was not counted."""
    if not places:
        return [()] * n_rows
    labelling = read_labels(labels)
    if labelling.n_rows != n_rows:
        raise ValueError(
            f"There are {n_rows:,} texts and {labelling.n_rows:,} labels. Give a label for each."
        )
    known = np.array([places.get(label, -1) for label in labelling.classes.tolist()], np.int64)
    codes = known[labelling.codes].tolist()
    starts = range(n_rows + 1) if labelling.indptr is None else labelling.indptr.tolist()
    runs = (tuple(codes[start:stop]) for start, stop in itertools.pairwise(starts))
    return [None if -1 in run else run for run in runs]


def _holders(
    matrix: "csc_array",
    names: list[str],
    queries: list[PassageQuery],
    classes: list[tuple[int, ...]],
) -> dict[int, list[PassageQuery]]:
    """Return some rows, each with the queries that it could meet."""
    column_of, members = {name: j for j, name in enumerate(names)}, defaultdict(list)
    for row, each in enumerate(classes):
        for place in (None, *each):
            members[place].append(row)
    groups, holders = defaultdict(list), defaultdict(list)
    for query in queries:
        groups[query.place, query.outside].append(query)
    for (place, outside), group in groups.items():
        allowed = np.full(len(classes), outside)
        allowed[members[place]] = not outside
        # Some to spare, as texts repeat each other.
        most = np.array([4 * query.n for query in group])
        for i, row in _first(matrix[:, [column_of[query.term] for query in group]], allowed, most):
            holders[row].append(group[i])
    return holders


def _first(matrix: "csc_array", allowed: Flags, most: Array) -> Iterator[tuple[int, int]]:
    """Yield each column with each of its first few allowed rows."""
    columns = np.repeat(np.arange(len(most)), np.diff(matrix.indptr))[allowed[matrix.indices]]
    rows = matrix.indices[allowed[matrix.indices]]
    is_early = np.arange(len(rows)) - np.searchsorted(columns, columns) < most[columns]
    return zip(columns[is_early].tolist(), rows[is_early].tolist(), strict=True)


def _quote(
    text: str, classes: tuple[int, ...], queries: list[PassageQuery], reader: TermReader
) -> None:
    """Give each query its term's first place in a text or, if it is respelt there, the start."""
    spans = reader.spans(text, {query.term for query in queries})
    for query in queries:
        passage = Passage(_pieces(text, list(spans[query.term]) or [(0, 0)]), classes)
        if passage not in query.found:
            query.found.append(passage)


def _pieces(text: str, spans: list[tuple[int, int]]) -> tuple[str, ...]:
    """Cut what surrounds a term's first place at each of its places.

    >>> _pieces("A cat  and a CAT.", [(2, 5), (13, 16)])
    ('A ', 'cat', ' and a ', 'CAT', '.')
    """
    start, end = spans[0]
    pieces = [_first_words(text[max(0, start - 3 * _CONTEXT) : start][::-1])[::-1]]
    pieces.append(_first_words(text[start:end]))
    room = _CONTEXT
    for start, stop in spans[1:]:
        if start < end:  # n-grams may overlap
            continue
        between, match = _one_line(text[end:start]), _one_line(text[start:stop])
        if len(between) >= room:
            break
        pieces += [between, match]
        end, room = stop, room - len(between) - len(match)
    pieces.append(_first_words(text[end : end + 3 * _CONTEXT], max(room, 1)))
    return tuple(map(printable, pieces))


def _one_line(text: str) -> str:
    return re.sub(r"\s+", " ", text)


def _first_words(text: str, most: int = _CONTEXT) -> str:
    """Return the start of a text on one line, cut between words where there are spaces."""
    return re.sub(r" \S{0,20}…$", "…", shortened(_one_line(text), most))
