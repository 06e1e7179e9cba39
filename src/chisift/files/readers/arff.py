"""ARFF, dense or sparse, as Weka reads it."""

import re
from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import count

import numpy as np
import pyarrow as pa

from chisift.arrays import Array, Floats
from chisift.errors import UsageError
from chisift.files.readers import limits
from chisift.files.readers.dataset import Style
from chisift.files.readers.sources import InputFile, Source

NUMERIC = ("NUMERIC", "REAL", "INTEGER")

# Commas are white space to Weka, and a quotation ends with its line.
_QUOTED = r"""'(?:[^'\\]++|\\.)*+'?|"(?:[^"\\]++|\\.)*+"?|[{}]|%.*"""
_TOKEN = re.compile(_QUOTED + r"""|[^\0- ,'"{}%]+""")
_TOKEN_WITH_PERCENT = re.compile(_QUOTED + r"""|[^\0- ,'"{}]+""")
_NOT_PLAIN = re.compile(r"""[\0- '"{}%]""")
_ESCAPE = re.compile(r"\\([0-3][0-7]{2}|[0-7]{1,2}|u(?![dD][89a-fA-F])[0-9a-fA-F]{4}|.)|['\"]$")
_CONTROLS = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))
_JAVA_FIELD = re.compile(r"'([^']*)'|([A-Za-z])\2*|%")
_FIELDS = {"yy": "%y", "MMM": "%b", "MMMM": "%B", "EEEE": "%A"}
_FIELDS |= {java: f"%{c}" for java, c in zip("yMdDHhmsSaEZXz", "YmdjHIMSfpazzz", strict=True)}
#: The zones that Java knows by their letters, in hours from UTC.
_ZONES: dict[str, float] = {"UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2}
_ZONES |= {"EET": 2, "EEST": 3, "MSK": 3, "IST": 5.5, "HKT": 8, "SGT": 8, "JST": 9, "KST": 9}
_ZONES |= {"AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13, "HST": -10, "AKST": -9, "AKDT": -8}
_ZONES |= {"PST": -8, "PDT": -7, "MST": -7, "MDT": -6, "CST": -6, "CDT": -5, "EST": -5, "EDT": -4}
_ZONE = re.compile(rf"(?<![A-Z])({'|'.join(_ZONES)})(?![A-Z])([-+]\d\d:?\d\d)?")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
#: The codes of a missing value, and of one that a sparse row leaves out.
_MISSING, _OMITTED = 0, 1


class ArffSource(Source):
    """An ARFF file, whose last attribute is the label by convention.

    Each distinct token gets a code as it is read, and is turned into a value once.
    """

    def __init__(self, file: InputFile) -> None:
        super().__init__(file.name)
        self._pattern = _TOKEN
        self._declared: dict[str, str | list[str]] = {}
        self._date_formats: dict[str, str] = {}
        self._lines, self._weights = array("q"), dict[int, float]()
        lines = ((number, line.strip()) for number, line in enumerate(file.lines(), 1))
        relation = self._read_header(lines)
        self.columns = list(self._declared)
        tokens, codes, sparse = self._read_rows(lines)
        self._words = [_text(token) for token in tokens]
        self._strings = pa.array(self._words, pa.string())
        self._numbers = np.array([_number(word) for word in self._words])
        self._numbers[_OMITTED] = 0
        self._table = pa.table(list(map(self._column, self.columns, codes)), self.columns)
        self.style = Style("arff", declared=self._declared, relation=relation, sparse=sparse)
        self.label_column = self.columns[-1]
        nominal = [name for name, kind in self._declared.items() if isinstance(kind, list)]
        if sparse and len(nominal) == 1 and self._declared[self.label_column] in NUMERIC:
            self.label_column = nominal[0]
        if self._weights:
            self.add_weights()

    def add_weights(self) -> None:
        """Add the rows' weights as a column, if they are not one yet."""
        if self.style.weights is None:
            name, weights = self.spare_name("row weight"), np.ones(len(self._table))
            weights[list(self._weights)] = list(self._weights.values())
            self._table = self._table.append_column(name, pa.array(weights))
            self.columns, self.aside = [*self.columns, name], (name,)
            self.style = replace(self.style, weights=name)

    def tables(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        yield self._table.select(columns)

    def where(self, row: int) -> str:
        return f"line {self._lines[row]}"

    def _error(self, line: int, problem: str) -> ValueError:
        return UsageError(
            "{name}, line {line}: {problem}. Mend the file, or check {input_format}.",
            name=self.name,
            line=line,
            problem=problem,
        )

    def _tokens(self, line: str) -> list[str]:
        tokens = self._pattern.findall(line)
        return tokens[:-1] if tokens and tokens[-1][0] == "%" else tokens

    def _read_header(self, lines: Iterator[tuple[int, str]]) -> str:
        relation, number = "data", 1
        for number, line in lines:
            tokens = self._tokens(line)
            if "{" in tokens and "}" not in tokens:  # other programs write levels such as 10% bare
                self._pattern = _TOKEN_WITH_PERCENT
                tokens = self._tokens(line)
            keyword = tokens[0].lower() if tokens else None
            if keyword == "@data" and self._declared:
                return relation
            if keyword == "@relation":
                relation = " ".join(map(_text, tokens[1:])) or relation
            elif keyword == "@attribute" and len(tokens) > 2:
                self._declare(_text(tokens[1]), tokens[2:], number)
            elif keyword:
                break
        raise self._error(number, "this is not laid out as ARFF, with @attribute lines and @data")

    def _declare(self, name: str, tokens: list[str], line: int) -> None:
        if name in self._declared:
            raise self._error(line, f"two attributes are named {name!r}")
        kind = _text(tokens[0]).upper().partition("[")[0]
        if kind == "{" and "}" in tokens:
            self._declared[name] = [_text(token) for token in tokens[1 : tokens.index("}")]]
        elif kind in (*NUMERIC, "STRING", "DATE"):
            self._declared[name] = kind
            if kind == "DATE":
                named = tokens[1:] and tokens[1] != "{"
                self._date_formats[name] = _text(tokens[1]) if named else "yyyy-MM-dd'T'HH:mm:ss"
        else:
            raise self._error(line, f"{name!r} is not of a numeric, nominal, string or date type")

    def _read_rows(self, lines: Iterator[tuple[int, str]]) -> tuple[list[str], Array, bool]:
        """Return the distinct tokens, each attribute's codes, and whether any row is sparse."""
        width = len(self.columns)
        code_of = defaultdict(count(2).__next__, {"?": _MISSING, "": _OMITTED})
        dense, dense_rows, entries, places = array("i"), array("q"), array("i"), array("q")
        for number, line in lines:
            values = [] if _NOT_PLAIN.search(line) else line.split(",")
            if len(values) != width or not line:
                values = self._tokens(line)
            elif "" in values:  # other programs leave a missing value empty
                values = [value or "?" for value in values]
            if not values:
                continue
            row = len(self._lines)
            self._lines.append(number)
            if len(values) > 3 and values[-3] == "{" and values[-1] == "}":
                self._weights[row] = _number(values[-2])
                values = values[:-3]
            if values[0] == "{" and values[-1] == "}":
                places.extend(
                    [place * 2**32 + row for place in self._indices(values[1:-1], number)]
                )
                entries.extend(map(code_of.__getitem__, values[2:-1:2]))
            elif len(values) == width:
                dense_rows.append(row)
                dense.extend(map(code_of.__getitem__, values))
            else:
                raise self._error(number, f"{len(values)} values for {width} attributes")
        n_rows = len(self._lines)
        if len(dense_rows) < n_rows and n_rows * width > limits.MAX_ARFF_CELLS:
            raise ValueError(
                f"{self.name} has more than {limits.MAX_ARFF_CELLS:,} cells with its zeros, which "
                "is the limit. Save it as svmlight, which stays sparse."
            )
        codes = np.full((width, n_rows), _OMITTED, np.int32)
        codes[:, np.array(dense_rows)] = np.asarray(dense).reshape(-1, width).T
        codes[np.divmod(np.array(places), 2**32)] = entries
        return list(code_of), codes, len(dense_rows) < n_rows

    def _indices(self, pairs: list[str], line: int) -> list[int]:
        indices = [int(each) if each.isdecimal() and len(each) < 10 else -1 for each in pairs[::2]]
        known = not indices or 0 <= min(indices) <= max(indices) < len(self.columns)
        if not known or len(set(indices)) * 2 != len(pairs):
            raise self._error(
                line, "a sparse row needs distinct attributes' numbers, each with a value"
            )
        return indices

    def _column(self, name: str, codes: Array) -> pa.Array:
        kind = self._declared[name]
        if kind in NUMERIC:
            values = self._numbers[codes]
            for code in np.unique(codes[np.isnan(values) & (codes != _MISSING)]):
                if self._words[code].lower() not in ("nan", ""):
                    raise self._bad_value(name, codes, code, "a number")
            return _numbers(values)
        if kind == "STRING":
            return self._strings.take(pa.array(codes, mask=codes <= _OMITTED))
        used, places = np.unique(codes, return_inverse=True)
        words, missing = [self._words[code] for code in used], codes == _MISSING
        if isinstance(kind, list):
            levels = set(kind)
            for code, word in zip(used, words, strict=True):
                if code > _OMITTED and word not in levels:
                    raise self._bad_value(name, codes, code, "among its declared levels")
            words = [
                w if c != _OMITTED else "".join(kind[:1]) for c, w in zip(used, words, strict=True)
            ]
            return pa.array(words, pa.string()).take(pa.array(places, mask=missing))
        times, pattern = np.zeros(len(used), np.int64), _strptime_pattern(self._date_formats[name])
        for place in np.flatnonzero(used > _OMITTED):
            try:
                time = _time(words[place], pattern)
            except (ValueError, re.error):
                expected = f"a date like {self._date_formats[name]!r}"
                raise self._bad_value(name, codes, used[place], expected) from None
            time = time.replace(tzinfo=time.tzinfo or UTC)
            times[place] = (time - _EPOCH) // timedelta(microseconds=1)
        return pa.array(times[places], pa.timestamp("us"), mask=missing)

    def _bad_value(self, name: str, codes: Array, code: int, expected: str) -> ValueError:
        line = self._lines[int(np.argmax(codes == code))]
        return self._error(
            line, f"{name!r} has {self._words[code][:40]!r}, which is not {expected}"
        )


def _text(token: str) -> str:
    """A token without its quote marks and escapes."""

    def character(found: re.Match[str]) -> str:
        if (code := found[1]) is None:
            return "" if found[0] == token[0] else found[0]
        if code[0] in "01234567":
            return chr(int(code, 8))
        return chr(int(code[1:], 16)) if len(code) == 5 else _CONTROLS.get(code, code)

    return _ESCAPE.sub(character, token[1:]) if token.startswith(("'", '"')) else token


def _number(word: str) -> float:
    try:
        return float(word)
    except ValueError:
        return np.nan


def _numbers(values: Floats) -> pa.Array:
    """As int64 if all are whole, and with null for NaN."""
    known = ~np.isnan(values)
    filled = np.where(known, values, 0)
    whole = (np.abs(filled) < 2**63).all() and (filled == np.trunc(filled)).all()
    return pa.array(filled.astype(np.int64) if whole else filled, mask=~known)


def _time(word: str, pattern: str) -> datetime:
    """Read a date. As in Weka, a fraction of a second or a zone may follow what the format has."""

    def offset(zone: re.Match[str]) -> str:
        hours, minutes = divmod(round(60 * abs(_ZONES[zone[1]])), 60)
        return zone[2] or f"{'-' if _ZONES[zone[1]] < 0 else '+'}{hours:02}{minutes:02}"

    with suppress(ValueError):
        return datetime.strptime(word, pattern)
    word = _ZONE.sub(offset, re.sub(r"(?<=[.,]\d{6})\d+", "", word))
    for ending in ("", ".%f", "%z", " %z", ".%f%z", ".%f %z"):
        with suppress(ValueError, re.error):
            return datetime.strptime(word, pattern + ending)
    raise ValueError(word)


def _strptime_pattern(java: str) -> str:
    """Translate the format of a date.

    >>> _strptime_pattern("d MMM yyyy 'at' HH:mm")
    '%d %b %Y at %H:%M'
    """

    def field(found: re.Match[str]) -> str:
        if found[2]:
            return _FIELDS.get(found[0]) or _FIELDS.get(found[2], found[0])
        return (found[0] if found[1] is None else found[1] or "'").replace("%", "%%")

    return _JAVA_FIELD.sub(field, java)
