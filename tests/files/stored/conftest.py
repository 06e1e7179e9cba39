import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import chisift


def _table_contents(table):
    names = list(range(table.n_features)) if table.names is None else table.names.to_list()
    table, columns = table.by_class().in_full(), names
    if table.kind == "categories":
        owners = [names[j] for j in table.values.features]
        columns = list(zip(owners, table.values.spelt().to_pylist(), strict=True))
    groups = [*table.classes.tolist(), *["(all)"] * table.multilabel]
    cells, rows = table.cells, np.repeat(np.arange(len(groups)), np.diff(table.cells.starts))
    sums = [None] * len(rows) if cells.sums is None else cells.sums.tolist()
    return {
        "kind": table.kind,
        "n_rows": table.n_rows,
        "sizes": list(zip(groups, table.sizes.tolist(), strict=True)),
        "features": names,
        "cells": {
            (groups[row], columns[column]): (total, present)
            for row, column, total, present in zip(
                rows, cells.columns, sums, cells.doc_freq.tolist(), strict=True
            )
            if total or present
        },
        "settings": table.settings,
        "edges": table.declared.edges if table.kind == "categories" else None,
    }


@pytest.fixture(scope="session")
def contents():
    """What the first table of some counts holds, in a form free of the order of its cells."""
    return lambda counts: _table_contents(counts._counts.table)


def _script(name):
    return SimpleNamespace(**runpy.run_path(Path(__file__).parent / "pickles" / name))


@pytest.fixture(scope="session")
def make():
    """The script that made the released pickles, with its data."""
    return _script("make.py")


@pytest.fixture(scope="session")
def make_0_3():
    """The script that made the files and pickles of release 0.3.0, with its data."""
    return _script("make_ee24bda.py")


@pytest.fixture(scope="session")
def awkward():
    """The script that made the released counts of awkward columns, with its data."""
    return _script("make_awkward.py")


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
        "mixed": chisift.count(
            table.append_column("note", pa.array([*texts, "vote"])),
            [1, 1, 2, 2],
            text=["note"],
            bins={"heat": [2, 4]},
            given=list("abab"),
        ),
        "text": chisift.count_text(texts, [["sport"], ["food", "sport"], []], min_df=1),
        "selector": chisift.TextSelector("chi2_docs", k=2, stop_words=["late"]).fit(texts, labels),
    }
