"""A trend's label cut into a few ranges, in which a page can show each feature's rates."""

from dataclasses import replace

from chisift.counting.cells import Plane
from chisift.counting.counts import count_batches
from chisift.counting.merging import add_aligned
from chisift.counting.table import CountTable
from chisift.data.columns.ordered_labels import binned_labels, numbers_or_dates
from chisift.pipeline.analysis import Analysis
from chisift.stats.measures.pvalues import procedure

_N_RANGES = 10


def in_ranges(analysis: Analysis) -> Analysis:
    """Return the analysis whose classes are quantile ranges of a trend's label."""
    counts, method, data = analysis.counts, analysis.method, analysis.counts.data
    places = numbers_or_dates(counts.table.classes, method.notation(counts.table.settings))
    ranges = binned_labels(places, counts.table.class_sizes, _N_RANGES)

    def joined(table: CountTable) -> CountTable:
        classes = ranges.codes[table.units.classes]
        units = replace(table.units, labels=ranges.classes, classes=classes)
        return add_aligned([replace(table, units=units)])

    if data is not None:
        planes = method.planes | {*procedure(method, False).planes}
        planes |= set() if method.reads_values else {Plane.PRESENCE, Plane.MOMENTS}
        labels = replace(data.labels, classes=ranges.classes, codes=ranges.codes[data.labels.codes])
        data = replace(data, labels=labels, planes=data.planes or planes)
    if data is not None and not counts.table.cells.planes:
        tables = count_batches([data]).tables
    else:
        tables = tuple(map(joined, counts.tables))
    counts = replace(counts, tables=tables, data=data)
    return replace(analysis, counts=counts, method=replace(method, combine=None))
