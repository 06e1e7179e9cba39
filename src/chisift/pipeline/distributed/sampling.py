"""``cover`` and ``forward`` on a cluster: the client gets a seeded sample of a shortlist."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from chisift.arrays import Array
from chisift.counting.counts import count_batches
from chisift.counting.table import names_at
from chisift.data.columns.conversion import numeric_matrix
from chisift.data.columns.covariates import named_columns
from chisift.data.columns.encoding import arrow_table, as_arrow
from chisift.data.columns.options import ColumnOptions
from chisift.data.frames import is_frame, is_sparse
from chisift.data.labels import encode_labels, stacked
from chisift.data.matrices import Compressed, as_container, as_matrix, take_rows
from chisift.data.rows import Rows
from chisift.errors import Option, warn
from chisift.kernels.runtime.resources import budget
from chisift.pipeline.preparation import prepare
from chisift.pipeline.sources import encode
from chisift.plan import Plan, Purpose
from chisift.stats.crosstab import Crosstab
from chisift.stats.method import Method
from chisift.stats.rank import rank
from chisift.stats.ranking import Ranking
from chisift.stats.registry import Counted
from chisift.stats.task import Task
from chisift.text.matrix import Terms

# Choosing among a shortlist, for a combiner that needs rows where they do not all fit.

#: Features on the shortlist for each that is to be chosen, and the fewest.
_CANDIDATES, _FEWEST = 10, 2000
#: Bytes at the peak of gathering and choosing: for an entry, and for a row in a class.
_ENTRY_COST, _CLASS_COST = 100, 80


def shortlist(task: Task) -> tuple[Ranking, Array, float]:
    """Return a ranking from the counts alone, its best features, and the share of rows that fit."""
    table, method = task.table, task.method
    is_table = table.kind == "categories"
    way = "max" if is_table or method.is_adjusted else "round_robin"
    name = method.name
    if method.is_adjusted and not method.measure.is_test:  # only its combiner allows for them
        name = "chi2_categorical" if is_table else "chi2_docs"
    alone = rank(replace(task, method=replace(method, name=name, combine=way), n_ranked=None))
    features = np.sort(alone.best(max(_CANDIDATES * task.k, _FEWEST)))
    entries = float(len(features))
    if not is_table:
        entries = Crosstab.of(table, Counted.DOC_FREQ).totals[features].sum() / table.weight
    n_bytes = table.n_rows * (_ENTRY_COST * entries + _CLASS_COST * len(table.classes))
    return alone, features, min(budget(method.memory_limit) / n_bytes, 1.0)


def spread(chosen: Ranking, features: Array, alone: Ranking) -> Ranking:
    """Return a ranking of a shortlist as one of all the features; the others follow, at 0."""
    score, first = np.zeros(len(alone.score)), features[chosen.best()]
    score[features] = chosen.score
    rest = alone.best()
    order = np.concatenate([first, rest[~np.isin(rest, first)]])
    return replace(
        alone,
        method=chosen.method,
        combine=chosen.combine,
        score=score,
        order=order,
        test=None,
        merit=None,
        corrected=None,
        why_no_pvalues=None,
    )


@dataclass(frozen=True)
class Sampler:
    """Which features to bring, in rising order, and what share of the rows."""

    features: Array
    names: list[str]
    share: float
    seed: int
    #: For texts, the terms that the features are. A table's cells are brought as they are.
    terms: Terms | None
    is_table: bool
    #: The options for these columns alone, which they are given by position.
    columns: ColumnOptions

    def draw(self, rows: Rows, *place: int) -> Rows:
        """Return the sample of one block, whose columns are those wanted unless it holds texts."""
        X = self._matrix(rows.X)
        is_drawn = np.random.default_rng([self.seed, *place]).random(X.shape[0]) < self.share
        labels = encode_labels(rows.y, X.shape[0], rows.sample_weight).keeping(is_drawn)
        drawn, given = np.flatnonzero(is_drawn), None
        if rows.given is not None:
            columns = named_columns(rows.given)
            given = pa.table(list(map(as_arrow, columns.values())), list(map(str, columns)))
            given = given.take(drawn)
        return Rows(take_rows(X, drawn), labels, given=given)

    def _matrix(self, X: Any) -> Any:
        if self.terms is not None:
            return self.terms.matrix(X, n_threads=1).to_scipy()
        if self.is_table:
            X = as_container(X, objects=True)
            return arrow_table(X) if is_frame(X) else X
        if is_frame(X):
            # No column of a shortlist is an identifier, whatever it looks like in this block.
            options = replace(self.columns, numeric=range(X.shape[1]))
            values = numeric_matrix(X, None, options, any_order=False)[0].values
        else:
            values = as_matrix(X).values
        return (
            values.to_scipy() if isinstance(values, Compressed) else sparse.csr_array(values[:, :])
        )


def require_counts_or_sample(method: Method) -> None:
    """Refuse, before any work, a method that a sample of a shortlist cannot serve either."""
    if method.families or method.measure.counts is Counted.ROWS:
        method.refuse_without_rows("a Dask worker")


def rank_on_sample(
    task: Task, plan: Plan, gather: Callable[[Sampler], Iterable[Rows | None]]
) -> Ranking:
    """Shortlist features by their counts, and choose among them on the rows that are gathered."""
    table, method = task.table, task.method
    alone, chosen, share = shortlist(task)
    names = None if table.names is None else table.names.to_list()
    terms, columns, is_table = None, ColumnOptions(), plan.kind == "categories"
    if table.names is not None and plan.kind == "text":
        terms = Terms.of(table.names.take(chosen), plan.analyzer)
    else:
        own = plan.columns.without(set(plan.columns.named) - set(names or ()))
        columns = own.for_part(names, table.n_features, chosen)
    wanted = names_at(table.names, chosen).tolist()
    rows = _joined(
        gather(Sampler(chosen, wanted, share, method.random_state, terms, is_table, columns))
    )
    if share < 1:
        warn(
            "{how} chose among the best {features:,} features on a sample of {n:,} of the {all:,} "
            "rows ({seed}), which {memory_limit} sets.",
            how=Option("combine", method.combine),
            features=len(chosen),
            n=rows.y.n_rows,
            all=table.n_rows,
            seed=Option("random_state", method.random_state),
        )
    method = replace(method, min_df=None, max_df=None, weight_type=None)
    sampled = Plan(Purpose.SCORE, "categories" if is_table else "matrix", method, columns)
    counts = count_batches(encode(rows, sampled))
    k = min(task.k, len(chosen))
    among_them = replace(prepare(counts, method), k=k, n_ranked=task.n_ranked and k)
    return spread(rank(among_them), chosen, alone)


def _joined(samples: Iterable[Rows | None]) -> Rows:
    """Put the samples of blocks one after another."""
    parts = [part for part in samples if part is not None]
    blocks, labels = [part.X for part in parts], stacked([part.y for part in parts])
    given = None if parts[0].given is None else _stacked_tables([part.given for part in parts])
    if is_frame(blocks[0]):
        names = [f"x{j}" for j in range(blocks[0].shape[1])]
        X = _stacked_tables([block.rename_columns(names) for block in blocks])
    else:
        X = sparse.vstack(blocks, "csr") if is_sparse(blocks[0]) else np.concatenate(blocks)
    return Rows(X, labels, given=given)


def _stacked_tables(tables: list[pa.Table]) -> pa.Table:
    """Join tables. A column whose types cannot be joined becomes text, which is read as before."""
    for j, name in enumerate(tables[0].column_names):
        try:
            schemas = [pa.schema([table.field(j)]) for table in tables]
            pa.unify_schemas(schemas, promote_options="permissive")
        except (pa.ArrowTypeError, pa.ArrowInvalid):
            tables = [t.set_column(j, name, t.column(j).cast(pa.large_string())) for t in tables]
    return pa.concat_tables(tables, promote_options="permissive")
