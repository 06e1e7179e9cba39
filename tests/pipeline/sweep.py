"""One seeded data set, taken through every route under every method and design.

`python tests/pipeline/sweep.py` writes answers.json anew. Do that only for a change that is meant,
and read the difference.
"""

import contextlib
import io
import json
import tempfile
import warnings
from functools import partial, reduce
from operator import add
from pathlib import Path
from typing import NamedTuple

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import chisift
from chisift.cli import run
from chisift.data import streams

ANSWERS = Path(__file__).with_name("answers.json")
N = 240
BATCHES = [slice(0, 70), slice(70, 100), slice(100, N)]
_random = np.random.default_rng(27)
_speaker = np.arange(N) % 30
_code = _speaker % 3
_counts = _random.poisson(0.4 + 0.5 * _random.random((3, 6))[_code] * np.arange(6) / 2)
_counts[:, 0] += 1
_words = np.array(["alpha", "beta", "gamma", "delta", "kappa", "omega"])
_texts = [" ".join(np.repeat(_words, row)) for row in _counts]

TABLE = pd.DataFrame(
    {
        "dose": np.where(_random.random(N) < 0.1, np.nan, _random.normal(_code / 2).round(3)),
        "visits": _random.integers(0, 4, N) + (_code == 1),
        "smoker": np.where(_random.random(N) < 0.3 + 0.15 * _code, "yes", "no"),
    }
)
FEATURES = {
    "matrix": pd.DataFrame(_counts, columns=_words),
    "table": TABLE,
    "text": pd.DataFrame({"body": _texts}),
    "mixed": TABLE.assign(body=_texts),
}
METHODS = {
    "matrix": ["chi2", "chi2_docs", "chi2_tokens", "g2", "info_gain", "chi2_trend"],
    "table": ["chi2_categorical", "cramers_v", "chi2_trend"],
    "text": ["chi2", "chi2_docs", "chi2_tokens", "chi2_trend"],
    "mixed": ["chi2_categorical"],
}
ROLES = pd.DataFrame(
    {
        "y": np.array(["red", "green", "blue"])[_code],
        "times": _random.integers(0, 4, N),
        "share": (_random.random(N) * 2 + 0.2).round(3),
        "late": np.where(np.arange(N) < 150, _random.integers(1, 4, N), 1.5),
        "site": _random.choice(["north", "south", "east"], N),
        "ward": _random.integers(0, 4, N),
        "income": _random.integers(20_000, 90_000, N),
        "age": _random.normal(50, 10, N).round(2),
        "speaker": [f"speaker {each}" for each in _speaker],
        "clinic": [f"clinic {each}" for each in _random.integers(0, 20, N)],
    }
)
DESIGNS = {
    "plain": {},
    "frequencies": {"sample_weight": "times"},
    "sampling": {"sample_weight": "share"},
    "late fractions": {"sample_weight": "late"},
    "strata": {"given": "site"},
    "numbered strata": {"given": "ward"},
    "whole measurement": {"given": "income"},
    "measurement": {"given": "age"},
    "strata and frequencies": {"given": "site", "sample_weight": "times"},
    "strata and sampling": {"given": "site", "sample_weight": "share"},
    "groups of one class": {"groups": "speaker"},
    "groups of many classes": {"groups": "clinic"},
    "groups in strata": {"groups": "speaker", "given": "site"},
    "groups and sampling": {"groups": "speaker", "sample_weight": "share"},
}


class Case(NamedTuple):
    data: str
    method: str
    design: str

    def __str__(self):
        return ", ".join(self)

    @property
    def roles(self):
        return {"y": "y"} | DESIGNS[self.design]

    @property
    def frame(self):
        return FEATURES[self.data].join(ROLES[list(self.roles.values())])

    @property
    def options(self):
        return {"text": "body"} if self.data == "mixed" else {}

    def arguments(self, rows=slice(None), frame=None, container=None):
        """Return X, and the other arguments that have a value for each row."""
        frame = self.frame[rows] if frame is None else frame
        X = frame["body"] if self.data == "text" else frame[list(FEATURES[self.data])]
        others = {role: frame[name] for role, name in self.roles.items()}
        return (container(X.to_numpy()) if container else X), others


CASES = [Case(data, m, design) for data in METHODS for m in METHODS[data] for design in DESIGNS]


class Answer(NamedTuple):
    """Scores and log10 p, with the features in code-point order; and why there is no p."""

    score: np.ndarray
    log10_p: np.ndarray | None
    notes: str

    @classmethod
    def of(cls, names, score, log10_p, notes):
        names = [_words[name] if isinstance(name, int) else name for name in names]
        order = [j for j in np.argsort(names) if names[j] != "body"]
        log10_p = None if log10_p is None else np.asarray(log10_p)[order]
        return cls(np.asarray(score)[order], log10_p, " ".join(notes))

    @classmethod
    def of_scores(cls, scores):
        return cls.of(scores.features.tolist(), scores.score, scores.log10_pvalue, scores.notes)

    @classmethod
    def of_selector(cls, selector):
        logs = None if selector.pvalues_ is None else np.log10(selector.pvalues_)
        return cls.of(selector.get_feature_names_out(), selector.scores_, logs, selector.notes_)


def _count(case, rows=slice(None)):
    X, others = case.arguments(rows)
    if case.data == "text":
        return chisift.count_text(X, others.pop("y"), **others)
    return chisift.count(X, categorical=case.data != "matrix", **others, **case.options)


def _selector(case):
    return (chisift.TextSelector if case.data == "text" else chisift.Selector)(case.method, "all")


def _scored(case, **how):
    X, others = case.arguments(**how)
    if case.data == "text":
        return Answer.of_selector(_selector(case).fit(X, **others))
    return Answer.of_scores(chisift.score(X, method=case.method, **others, **case.options))


def _by_selector(case):
    X, others = case.arguments()
    return Answer.of_selector(_selector(case).fit(X, **others))


def _by_counts(case):
    return Answer.of_scores(_count(case).score(case.method))


def _by_saved_counts(case):
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{i}.counts") for i in range(len(BATCHES))]
        for rows, path in zip(BATCHES, paths, strict=True):
            _count(case, rows).save(path)
        return Answer.of_scores(reduce(add, map(chisift.load, paths)).score(case.method))


def _by_partial_fit(case):
    selector = _selector(case)
    for X, others in map(case.arguments, BATCHES):
        selector.partial_fit(X, **others)
    return Answer.of_selector(selector)


def _by_generator(case):
    texts, others = case.arguments()
    return Answer.of_selector(_selector(case).fit(iter(texts), **others))


def _by_lazy_table(case):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(streams, "_BATCH_BYTES", 3000)
        lazy = pl.from_pandas(case.frame).lazy()
        return Answer.of_scores(
            chisift.score(lazy, method=case.method, **case.roles, **case.options)
        )


def _on_dask(case):
    with dask.config.set(scheduler="sync"):
        return _scored(case, frame=dd.from_pandas(case.frame, npartitions=3))


def _on_dask_array(case):
    with dask.config.set(scheduler="sync"):
        return _scored(case, container=partial(da.from_array, chunks=(100, 4)))


def _by_files(case):
    flags = {"y": "--label", "sample_weight": "--weight", "given": "--given", "groups": "--groups"}
    words = [word for role, name in case.roles.items() for word in (flags[role], name)]
    words += ["--text", "body"] * (case.data in ("text", "mixed"))
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stderr(io.StringIO()) as said:
        paths = [f"{folder}/{i}.csv" for i in range(len(BATCHES))]
        for rows, path in zip(BATCHES, paths, strict=True):
            case.frame[rows].to_csv(path, index=False)
        words += ["--method", case.method, "--overall", "-o", f"{folder}/out.json"]
        if run(["rank", *paths, *words]):
            raise ValueError(said.getvalue())
        found = pd.read_json(f"{folder}/out.json", precise_float=True)
    logs = None if found["log10_p"].isna().all() else found["log10_p"]
    return Answer.of(found["feature"].tolist(), found["score"], logs, [said.getvalue()])


#: Each route, with the kinds of data that it takes.
ROUTES = {
    "array": (partial(_scored, container=np.asarray), ["matrix"]),
    "sparse": (partial(_scored, container=sparse.csr_array), ["matrix"]),
    "selector": (_by_selector, ["matrix", "table"]),
    "counts": (_by_counts, FEATURES),
    "saved counts": (_by_saved_counts, FEATURES),
    "partial_fit": (_by_partial_fit, ["matrix", "table", "text"]),
    "generator": (_by_generator, ["text"]),
    "files": (_by_files, FEATURES),
    "lazy table": (_by_lazy_table, ["matrix", "table", "mixed"]),
    "Dask frame": (_on_dask, FEATURES),
    "Dask array": (_on_dask_array, ["matrix"]),
}


def _tried(route, case):
    """Return an answer, or the message of a refusal."""
    with warnings.catch_warnings(action="ignore"):
        try:
            return route(case)
        except ValueError as error:
            return str(error)


def _outcome(found, expected):
    def agree(ours, theirs):
        return theirs is not None and np.allclose(ours, theirs, rtol=1e-7, atol=1e-9)

    if isinstance(found, str):
        return "same" if isinstance(expected, str) else "refused"
    if isinstance(expected, str) or not agree(found.score, expected.score):
        return "differs"
    if found.log10_p is None:
        return "same" if expected.log10_p is None else "no p-values"
    return "same" if agree(found.log10_p, expected.log10_p) else "differs"


def sweep(case):
    """Return what answers.json holds of a case, and what each route that fell short said."""
    expected, record, said = _tried(_scored, case), {"one pass": "refused"}, {}
    if not isinstance(expected, str):
        # A weighted sum moves if any value does, or if two change places.
        parts = [part for part in expected[:2] if part is not None]
        record["one pass"] = [float(f"{part @ np.arange(1, len(part) + 1):.9g}") for part in parts]
    for name, (route, kinds) in ROUTES.items():
        if case.data in kinds:
            found = _tried(route, case)
            if (outcome := _outcome(found, expected)) != "same":
                record[name], said[name] = outcome, getattr(found, "notes", found)
    return record, said


if __name__ == "__main__":
    lines = (f"{json.dumps(str(case))}: {json.dumps(sweep(case)[0])}" for case in CASES)
    ANSWERS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
