import numpy as np
import pytest

import chisift


def _contents(counts):
    """Return all that a table holds, in a form that does not depend on the order of its cells."""
    table = counts._table
    columns = counts.features.tolist()
    if table.levels is not None:
        owners = counts.features[table.levels.feature_indices].tolist()
        columns = list(zip(owners, table.levels.values.to_pylist(), strict=True))
    groups = [*counts.classes.tolist(), *["(all)"] * table.multilabel]
    cells, rows = table.cells, np.repeat(np.arange(len(groups)), np.diff(table.cells.starts))
    sums = [None] * len(rows) if cells.sums is None else cells.sums.tolist()
    return {
        "kind": counts.kind,
        "n_rows": counts.n_rows,
        "sizes": list(zip(groups, table.sizes.tolist(), strict=True)),
        "features": counts.features.tolist(),
        "cells": {
            (groups[row], columns[column]): (total, present)
            for row, column, total, present in zip(
                rows, cells.columns, sums, cells.doc_freq.tolist(), strict=True
            )
            if total or present
        },
        "settings": table.settings,
        "edges": table.levels and table.levels.edges,
    }


@pytest.fixture(scope="session")
def contents():
    return _contents


@pytest.fixture(scope="session")
def reloaded(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "saved"

    def save_and_load(thing):
        thing.save(path)
        return chisift.load(path)

    return save_and_load


@pytest.fixture(scope="session")
def samples():
    """One small thing of each kind that can be saved."""
    import pyarrow as pa

    texts, labels = ["late goal goal", "café goal", "late vote"], ["sport", "sport", "news"]
    table = pa.table({"sky": ["sun", None, "sun", "rain"], "heat": [1.5, 2.5, 3.5, 4.5]})
    return {
        "matrix": chisift.count([[2, 0], [1, 1], [0, 3]], [7, 7, 9], sample_weight=[1, 0.5, 2]),
        "categories": chisift.count(table, [True, True, False, False], categorical=True, bins=2),
        "text": chisift.count_text(texts, [["sport"], ["food", "sport"], []], min_df=1),
        "selector": chisift.TextSelector("chi2_docs", k=2, stop_words=["late"]).fit(texts, labels),
    }
