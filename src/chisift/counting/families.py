"""The counts of a vocabulary, followed by those of the families that are offered with it."""

from dataclasses import dataclass, fields, replace

import numpy as np

from chisift.arrays import Array
from chisift.counting.cells import Plane
from chisift.counting.counts import ClassCounts, count_batches
from chisift.counting.matrices import MatrixBlock
from chisift.counting.table import CountTable, TermTable
from chisift.data.matrices import Matrix
from chisift.data.strings import in_order
from chisift.errors import UsageError
from chisift.text.analyzer import Analyzer
from chisift.text.families import Families, shortlist_families


@dataclass(frozen=True, kw_only=True)
class FamilyTable(TermTable):
    """The last features are the ``families``."""

    families: Families


def with_families(counts: ClassCounts, analyzer: Analyzer) -> ClassCounts:
    """Count the rows of one block of text once more, with a column for each shortlisted family."""
    table, data = counts.table, counts.data
    if data is None:
        raise UsageError(
            "{families} needs all the rows in memory. Give a sample of them, or leave it out."
        )
    assert table.names is not None
    by_class = table.by_class()
    families = shortlist_families(
        table.names, by_class.cells, by_class.sizes, analyzer, multilabel=table.multilabel
    )
    block = MatrixBlock(Matrix(families.appended_to(data.by_row)))
    of_sums = {Plane.MOMENTS, Plane.LENGTHS} if Plane.SUMS in data.planes else set()
    whole = count_batches([replace(data, blocks=(block,), planes=data.planes | of_sums)])
    plain = {each.name: getattr(whole.table, each.name) for each in fields(CountTable)}
    plain |= {"names": table.names + families.names, "settings": table.settings}
    plain["forms"] = table.forms
    offered = FamilyTable(**plain, families=families)
    return replace(whole, tables=(offered,), warnings=counts.warnings)


def family_members(table: CountTable, features: Array) -> dict[str, list[str]]:
    """Return the commonest members of each of some features that is a family."""
    if not isinstance(table, FamilyTable):
        return {}
    places = features - (table.n_features - len(table.families))
    places = places[places >= 0]
    members = map(table.families.members, places.tolist())
    return dict(zip(table.families.names.to_list(places), members, strict=True))


def in_name_order(table: CountTable, features: Array) -> Array:
    """Return some terms and families in code-point order."""
    if not isinstance(table, FamilyTable) or table.names is None or not len(features):
        return np.sort(features)
    return features[np.argsort(in_order(table.names, features)[1][features])]
