"""Checking the plain data of a file, since kernels trust their indices and check no bounds."""

import numpy as np

from chisift.arrays import Array, Floats, Plain
from chisift.counting.cells import VALUE_POWERS, WEIGHT_POWERS, Plane
from chisift.data.classes import DIGEST
from chisift.files.stored.format_3 import PLANES, UNITS
from chisift.options import WEIGHT_TYPES

#: Features are numbered in 32 bits, and the last number means "absent".
MOST_FEATURES = 2**32 - 2
#: A part may pass its whole by this factor, as weights are summed in different orders.
_SLACK = 1 + 1e-6
#: More than any rows can weigh, and little enough for a product of four counts.
_MOST_WEIGHT = 1e60
#: Dates, times and durations are microseconds that fit in 64 bits.
_MOST_MICROSECONDS = 2.0**63


def require(condition: object, what: str) -> None:
    """Raise if a part of the file is not as it was written."""
    if not condition:
        raise ValueError(f"{what} is not as it should be")


def check_number(value: object, what: str, least: int, most: int) -> None:
    """Require a whole number within bounds."""
    require(type(value) is int and least <= value <= most, what)


def check_array(array: Array, what: str, dtype: str, length: int | None = None) -> None:
    """Require a flat array of this type and, if one is given, this length."""
    require(isinstance(array, np.ndarray) and array.dtype == dtype and array.ndim == 1, what)
    require(length in (None, len(array)), f"the length of {what}")


def check_counts(array: Array, what: str, length: int) -> None:
    """Require finite, non-negative numbers."""
    check_array(array, what, "float64", length)
    require(((array >= 0) & (array < np.inf)).all(), what)


def check_codes(
    array: Array, what: str, limit: int, length: int | None = None, dtype: str = "uint32"
) -> None:
    """Require numbers from 0 to below a limit."""
    check_array(array, what, dtype, length)
    require(((array >= 0) & (array < limit)).all(), what)


def _check_offsets(offsets: Array, what: str, end: int, n_runs: int | None = None) -> None:
    """Require the bounds of runs that fill ``range(end)``."""
    check_array(offsets, what, "int64", None if n_runs is None else n_runs + 1)
    require(offsets[0] == 0 and offsets[-1] == end and (offsets[1:] >= offsets[:-1]).all(), what)


def check_strings(data: Array, offsets: Array) -> None:
    """Require strings that are each valid UTF-8."""
    check_array(data, "a list of strings", "uint8")
    _check_offsets(offsets, "a list of strings", len(data))
    str(data.data, "utf-8")
    require((data[offsets[offsets < len(data)]] >> 6 != 0b10).all(), "a list of strings")


def check_names(names: Plain, length: int, are_terms: bool = False) -> None:
    """Require so many strings. Terms must be distinct and in code-point order."""
    require(names.keys() == {"data", "offsets"}, "the list of names")
    require(len(names["offsets"]) == length + 1, "the number of names")
    if are_terms and length > 1:
        import pyarrow as pa
        import pyarrow.compute as pc

        buffers = [None, pa.py_buffer(names["offsets"]), pa.py_buffer(names["data"])]
        terms = pa.Array.from_buffers(pa.large_binary(), length, buffers)
        require(pc.all(pc.less(terms[:-1], terms[1:])).as_py(), "the list of terms")


def check_tables(tables: list[Plain]) -> None:
    """Require the plain form of counts that one pass over some rows could have given."""
    first, *texts = tables
    require(not texts or first["kind"] == "categories", "the list of tables")
    for text in texts:
        require(text["kind"] == "text" and type(text["settings"]["column"]) is str, "a text column")
        require(_have_same_classes(text, first), "a text column")
        require(all(map(np.array_equal, _unit_codes(text), _unit_codes(first))), "a text column")
    for table in tables:
        _check_units(table)
        _check_table(table)
        require(table["sizes"].max() <= _MOST_WEIGHT, "sizes")


def check_format_3(tables: list[Plain]) -> None:
    """Check as much of the tables of format 3 as their migration relies on."""
    for table in tables:
        require(table["auxiliary"].keys() <= {UNITS, *PLANES}, "the list of auxiliary tables")
        _check_table(table)
        for name, other in table["auxiliary"].items():
            _check_table(other)
            require(all(other[key] == table[key] for key in ("kind", "n_features")), name)
            require(name == UNITS or _have_same_classes(other, table), name)


def _have_same_classes(one: Plain, other: Plain) -> bool:
    same_labels: bool = one["classes"].tolist() == other["classes"].tolist()
    return same_labels and one["multilabel"] == other["multilabel"]


def _unit_codes(table: Plain) -> list[Array]:
    """Return each unit's class, stratum and group."""
    units, none = table["units"], np.zeros(len(table["sizes"]), np.int64)
    factors = (units[name] for name in ("strata", "groups"))
    return [units["classes"], *(none if each is None else each["codes"] for each in factors)]


def _check_units(table: Plain) -> None:
    """Check the units, and the planes that only format 4 has."""
    units, n_units, cells = table["units"], len(table["sizes"]), table["cells"]
    n_classes = len(table["classes"]) + table["multilabel"]
    check_codes(units["classes"], "the units' classes", n_classes, n_units, "int64")
    factors = [units[name] for name in ("strata", "groups") if units[name] is not None]
    require(factors or n_units == n_classes, "the list of units")
    for factor in factors:
        check_array(factor["digests"], "the units' names", "uint8")
        names = factor["digests"].view(DIGEST)
        require((names[1:] > names[:-1]).all(), "the units' names")
        check_codes(factor["codes"], "the units' codes", len(names), n_units, "int64")
    codes = np.column_stack(_unit_codes(table))
    require(np.array_equal(np.unique(codes, axis=0), codes), "the order of the units")
    require(table["weight_type"] in (None, *WEIGHT_TYPES), "weight_type")
    for plane in (each.value for each in WEIGHT_POWERS if each is not Plane.PRESENCE):
        if plane in units or plane in cells:
            check_counts(units[plane], plane, n_units)
        if plane in cells:
            check_counts(cells[plane], plane, len(cells["columns"]))
    weights, values = ({each.value for each in some} for some in (WEIGHT_POWERS, VALUE_POWERS))
    known = {"starts", "columns", "sums", "by_length", *weights, *values}
    require(cells.keys() <= known, "the list of planes")
    if "by_length" in cells:
        check_counts(cells["by_length"], "by_length", len(cells["columns"]))
    require("weights_2" not in cells or weights <= cells.keys(), "the list of planes")
    for plane in values if values & cells.keys() else ():
        check_array(cells[plane], plane, "float64", len(cells["columns"]))
    if table["origins"] is not None:
        require(values <= cells.keys() and np.isfinite(table["origins"]).all(), "origins")
        check_array(table["origins"], "origins", "float64", table["n_features"])


def _check_table(table: Plain) -> None:
    kind, n_features = table["kind"], table["n_features"]
    require(kind in ("matrix", "text", "categories"), "kind")
    has_values = kind == "categories"
    check_cells(table, len(table["values"]["features"]) if has_values else n_features)
    for j, reason in table["excluded"].items():
        check_number(j, "an excluded column", 0, n_features - 1)
        require(type(reason) is str, "an excluded column")
    require((table["forms"] is None) == (table["settings"].get("stem") is None), "forms")
    if forms := table["forms"]:
        check_codes(forms["owners"], "forms", n_features)
        check_counts(forms["counts"], "forms", len(forms["owners"]))
        check_names(forms["names"], len(forms["owners"]), are_terms=True)
    if (dispersion := table["dispersion"]) is not None:
        _check_moments(dispersion["moments"], n_features)
        if dispersion["lengths"] is not None:
            _check_moments(dispersion["lengths"], 1)
            check_counts(dispersion["products"], "products", n_features)
    if has_values:
        _check_values(table)


def check_cells(table: Plain, n_columns: int) -> None:
    """Check a table's classes, names and cells, which all versions of the format have."""
    kind, classes, sizes, cells = (table[key] for key in ("kind", "classes", "sizes", "cells"))
    check_number(table["n_rows"], "n_rows", 1, 2**63 - 1)
    check_number(table["n_features"], "n_features", int(kind != "text"), MOST_FEATURES)
    if kind == "text" or table["names"] is not None:
        check_names(table["names"], table["n_features"], are_terms=kind == "text")
    labels = classes.tolist()
    require(len(set(labels)) == len(labels) and all(a == a for a in labels), "the list of classes")
    require(isinstance(table["multilabel"], bool), "multilabel")
    n_classes = len(classes) + table["multilabel"]
    owners = table["units"]["classes"] if "units" in table else np.arange(n_classes)
    check_counts(sizes, "sizes", len(owners))
    require(len(sizes), "sizes")
    require(
        not table["multilabel"] or (sizes <= sizes[owners == len(classes)].sum() * _SLACK).all(),
        "sizes",
    )

    columns = cells["columns"]
    check_codes(columns, "columns", n_columns)
    _check_offsets(cells["starts"], "starts", len(columns), len(sizes))
    rows = np.repeat(np.arange(len(sizes), dtype=np.uint32), np.diff(cells["starts"]))
    places = np.sort(rows * np.uint64(n_columns) + columns)
    require((places[1:] != places[:-1]).all(), "columns")
    check_counts(cells["presence"], "presence", len(columns))
    require((cells["presence"] <= (sizes * _SLACK)[rows]).all(), "presence")
    if kind == "categories":
        require(cells["sums"] is None, "sums")
    else:
        check_counts(cells["sums"], "sums", len(columns))


def _check_moments(moments: Floats, n_features: int) -> None:
    require(moments.dtype == np.float64 and moments.shape == (7, n_features), "the moments")


def _check_values(table: Plain) -> None:
    from chisift.data.columns.cells import Kind
    from chisift.data.columns.options import Declared
    from chisift.data.columns.unranked import Unranked

    n_features, values, declared = table["n_features"], table["values"], table["declared"]
    features, kinds, numbers = values["features"], values["kinds"], values["numbers"]
    check_codes(features, "the values' features", n_features)
    check_codes(kinds, "the values' kinds", len(Kind), len(features), "uint8")
    check_array(numbers, "the values' numbers", "float64", len(features))
    check_names(values["texts"], n_texts := len(values["texts"]["offsets"]) - 1)
    positions = np.unique(numbers[kinds == Kind.TEXT])
    require(np.array_equal(positions, np.arange(n_texts)), "the list of texts")
    is_time = (kinds >= Kind.DATE) & (kinds <= Kind.DURATION)
    require((np.abs(numbers[is_time]) <= _MOST_MICROSECONDS).all(), "the values' dates")
    steps = np.diff(features.astype(np.int64) * len(Kind) + kinds)
    is_in_order = (steps > 0) | ((steps == 0) & (numbers[1:] > numbers[:-1]))
    require(is_in_order.all() and not np.isnan(numbers).any(), "the order of the values")
    require(not table["sizes"].any() or len(np.unique(features)) == n_features, "the values")
    require(np.isin(numbers[kinds == Kind.WITHHELD], list(Unranked)).all(), "a withheld column")
    if "steps" in table:
        check_codes(table["steps"], "steps", table["n_rows"] + 1, n_features, "int64")
    check_codes(table["dropped_bits"], "dropped_bits", 64, n_features, "uint8")
    check_codes(declared["types"], "the declared types", len(Declared), n_features, "uint8")
    for name, kind in (("categories", str), ("edges", float)):
        for j, listed in declared[name].items():
            check_number(j, name, 0, n_features - 1)
            require(type(listed) is list and all(type(each) is kind for each in listed), name)
    for edges in declared["edges"].values():
        require(not np.isnan(edges).any() and edges == sorted(edges), "edges")
    if (implied := table["implied"]) is not None:
        check_implied(implied, features, table["cells"])


def check_implied(implied: Array, features: Array, cells: Plain) -> None:
    """Require that implied values have no cells, and that no feature has two."""
    check_array(implied, "implied", "bool", len(features))
    require(np.bincount(features[implied]).max(initial=0) == 1, "implied")
    require(not implied[cells["columns"]].any(), "implied")
