"""``chisift compile``: put small inputs of the usual kinds through the library and the command."""

from __future__ import annotations

import io
import tempfile
import warnings
from contextlib import redirect_stderr
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import chisift
from chisift.cli import messages, run

if TYPE_CHECKING:
    from chisift.arrays import Array, Plain

_ROWS = 60


@click.command(short_help="Fill the cache of compiled code ahead of time.")
def compile() -> None:
    """Fill the cache of compiled code, so that no later run of a usual kind waits for it.

    Run it when a container image is built. On x86-64, the code serves any processor that has
    AVX2. NUMBA_CACHE_DIR moves the cache. It covers text, tables, and matrices of float64,
    float32 and int64; a rarer type, or mix of type and options, compiles when it is first met.
    """
    import numpy as np

    from chisift.kernels.runtime.jit import cache_folder, compile_portably

    compile_portably()
    if (folder := cache_folder()) is None:
        raise ValueError("No folder for the cache can be written. Name one in NUMBA_CACHE_DIR.")
    random = np.random.default_rng(0)
    y, counts = np.arange(_ROWS) % 3, random.poisson(1, (_ROWS, 600))
    floats, words = random.random(_ROWS), ["goal", "goals", "café", "unconstitutional", "足球"]
    texts = [" ".join(random.choice(words, 4)) for _ in y]
    with warnings.catch_warnings(action="ignore"), tempfile.TemporaryDirectory() as scratch:
        _use_text(texts, y, floats, Path(scratch, "page.html"))
        _use_matrices(counts, y, floats)
        _use_tables(texts, counts[:, :8], y, floats)
        _use_files(texts, y, floats, Path(scratch))
    messages.note(f"The compiled code is in {folder}.")


def _designs(floats: Array) -> list[Plain]:
    """Return the arguments that each lead to a test of its own."""
    import numpy as np

    rows = np.arange(_ROWS)
    return [
        {},
        {"sample_weight": rows % 2 + 1.0},
        {"sample_weight": floats},
        {"given": rows // 15},
        {"given": floats},
        {"given": np.column_stack([rows // 5, floats])},
        {"groups": rows % 12},
        {"groups": rows // 4},
    ]


def _use_text(texts: list[str], y: Array, floats: Array, page: Path) -> None:
    import numpy as np
    import pyarrow as pa

    for labels, weights in ((y, None), (y, floats), (np.eye(3)[y], None)):
        for column in (texts, pa.array(texts)):
            found = chisift.count_text(column, labels, sample_weight=weights, ngram_range=(1, 2))
            (found + chisift.count_text(["more"], labels[:1], ngram_range=(1, 2))).top(details=True)
        for combine in (None, "round_robin", "forward"):
            chisift.TextSelector(k=2, combine=combine).fit_transform(texts, labels, weights)
    for design in _designs(floats):
        found = chisift.count_text(texts, y, **design)
        found.top(details=True)
        found.score(details=True).to_dicts()
    for method in ("chi2", "chi2_docs", "chi2_tokens"):
        chisift.TextSelector(method, alpha=0.5).fit(texts, y).transform(iter(texts))
    related = [f"{text} refund{'s' * (i % 2)}" if i % 3 else text for i, text in enumerate(texts)]
    chisift.TextSelector(k=2, families=True).fit(related, y).transform(iter(related))
    many = [f"{text} the word{i}" for i, text in enumerate(texts * 500)]
    chisift.count_text(many, np.resize(y, len(many)), stop_words=["the"], stem="english").top()
    # A small vocabulary that a large one joins must grow, in whatever order the threads run.
    (chisift.count_text(texts, y) + chisift.count_text(many, np.resize(y, len(many)))).top()
    chisift.count_text(texts, y, analyzer="char_wb", ngram_range=(2, 3)).score().to_dicts()
    chisift.count_text(texts, y).top().report(page, texts, y)


def _use_matrices(counts: Array, y: Array, floats: Array) -> None:
    import numpy as np
    from scipy import sparse

    X: Any
    for X in (counts.astype(dtype) for dtype in (np.float64, np.float32, np.int64)):
        dense = (X, X[:, :8].copy(), np.asfortranarray(X))
        for each in (*dense, sparse.csr_array(X), sparse.csc_array(X)):
            chisift.chi2(each, y)
            chisift.count(each, y, categorical=False).top()
            for method in ("chi2", "chi2_docs", "chi2_trend"):
                chisift.score(each, y, method).to_dicts(1)  # which works out the p-values
            chisift.score(each, y, "chi2_docs", given=floats).to_dicts(1)
    for each in (counts / 1, sparse.csr_array(counts), sparse.csr_array(counts / 1)):
        for design in _designs(floats):
            for method in ("chi2_docs", "chi2_trend", *["chi2"] * ("given" not in design)):
                chisift.score(each, y, method, **design).to_dicts(1)
                chisift.score(each, np.roll(floats, 1), method, "trend", **design).to_dicts(1)
        for combine in ("cover", "forward"):
            for method in ("chi2", "chi2_docs"):
                chisift.score(each, y, method, combine, k=3)
        chisift.score(each, y, "chi2_trend", "forward", k=3)
    for method in ("chi2", "chi2_docs"):  # mostly zeros, and long enough to choose in rounds
        chisift.score(sparse.csr_array(counts * (counts > 3)), y, method, "forward", k=30)
    chisift.score(sparse.csr_array(counts / 1), y, "chi2_categorical")
    chisift.score(counts, y)  # whose values choose the method


def _use_tables(texts: list[str], codes: Array, y: Array, floats: Array) -> None:
    import numpy as np
    import pyarrow as pa

    table = pa.table({"dose": floats, "age": codes.sum(axis=1), "town": [t[:4] for t in texts]})
    heavy = np.full(_ROWS, 100)  # under which some columns have an effect, for pairs to allow for
    for X in (table, codes, codes.copy(), np.asfortranarray(codes), np.ma.masked_equal(codes, 0)):
        for design in _designs(floats):
            chisift.score(X, y, "chi2_categorical", details=True, **design).to_dicts()
        chisift.score(X, y, "chi2_categorical", "forward", k=2)
        chisift.pairs(X, y, sample_weight=heavy).to_dicts()
    chisift.score(table, y, bins="mdl").to_dicts()
    chisift.score(table, y, merge=True).to_dicts()
    chisift.pairs(texts, y, sample_weight=heavy)
    with_text = table.append_column("note", [texts])
    chisift.TableSelector(k=3, text="note", pairs=True).fit(with_text, y).transform(with_text)
    many = np.arange(6000)  # the levels of so large a column need two bytes
    chisift.pairs(pa.table({"town": many % 300, "ward": many % 7}), many % 7 % 2, nominal="town")
    tall = np.random.default_rng(0).random(150_000)  # so many distinct values are rounded
    chisift.score(pa.table({"dose": tall}), np.resize(y, len(tall))).to_dicts()
    tall[::2] = 0.5 + tall[::2] / 1e6  # and those of a tight cluster are read again
    chisift.count(pa.table({"dose": tall}), np.resize(y, len(tall)))


def _use_files(texts: list[str], y: Array, floats: Array, folder: Path) -> None:
    """Run the commands, since the readers of files hand the kernels types of their own."""
    table, matrix = folder / "table.csv", folder / "matrix.svm"
    rows = (
        f"{text},{x},{i % 7},{y[i]}" for i, (text, x) in enumerate(zip(texts, floats, strict=True))
    )
    table.write_text("\n".join(["note,dose,ward,y", *rows]), "utf-8")
    (tall := folder / "tall.csv").write_text("ward,y\n" + "east,a\nwest,b\n" * 100_000, "utf-8")
    matrix.write_text("".join(f"{c} {1 + i % 4}:2 9:0.5\n" for i, c in enumerate(y)), "utf-8")
    for command, source, flags, output in (
        ("rank", table, "--label y --text note --details", "out.txt"),
        ("rank", table, "--label y --details", "out.txt"),
        ("pairs", table, "--label y --exclude note", "out.txt"),
        ("select", table, "--label y -k 3", "out.npz"),
        ("rank", tall, "--label y", "out.txt"),
        ("rank", matrix, "", "out.txt"),
    ):
        with redirect_stderr(io.StringIO()) as said:
            status = run([command, str(source), *flags.split(), "-o", str(folder / output)])
        if status:
            raise ValueError(said.getvalue().strip().removeprefix("Error: "))
