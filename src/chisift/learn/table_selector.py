"""The transformer for a raw table."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, replace
from importlib import import_module
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from chisift import pipeline
from chisift.arrays import Array, Plain
from chisift.data.annotations import (
    ColumnLike,
    CovariatesLike,
    LabelsLike,
    RecordsLike,
    TableLike,
    WeightsLike,
)
from chisift.data.columns.options import listed_columns
from chisift.data.frames import is_a
from chisift.data.matrices import Compressed
from chisift.data.rows import Rows, with_named_columns
from chisift.errors import UsageError, one_of, public
from chisift.files.formats import FilePath
from chisift.files.stored.archive import write_archive
from chisift.files.stored.saved import restored_options, storable_options
from chisift.files.stored.validation import check_array, check_codes, check_number, require
from chisift.learn.base import EncodingSelector
from chisift.options import Columns, LevelOptions, RuleOptions, TermOptions
from chisift.pipeline.choosing import Chosen, choose
from chisift.plan import Plan, Purpose
from chisift.selection.indicators import Indicators, as_table


@public
@dataclass(eq=False, repr=False)
class TableSelector(
    TermOptions, LevelOptions, RuleOptions, EncodingSelector, auto_wrap_output_keys=None
):  # type: ignore[call-arg]
    """Turn a table of text, categories, numbers and dates into a matrix of its best features.

    Each level of a column is a candidate, such as ``plan = basic``. So are thresholds such as
    ``tenure <= 6``, missing cells, and the terms of free text, such as ``body: refund``. Terms
    are counted, and the rest are 0 or 1. Identifiers offer nothing. Give one rule: ``k``,
    ``percentile``, ``threshold`` or ``alpha``. Without any, k is 200.

    Parameters
    ----------
    k, percentile, threshold, alpha, control
        As for `Selector`.
    method, combine : str, optional
        A measure of counts, and its way of combining classes. If both are left out, they are
        ``chi2_docs`` and ``"forward"``, which tests each feature given those before it. With
        ``threshold``, ``alpha`` or ``groups``, each feature is tested alone.
    text : column names or positions, optional
        The columns of free text. By default they are found.
    pairs : bool, default=False
        Also offer the segments of pairs that interact, such as ``plan = basic and tenure <= 6``:
        they come from the 20 best pairs that `chisift.pairs` finds, if their q is under 0.05.
    families : bool, default=False
        Also offer families of words, such as ``body: refund*``.
    dtype : type, default=numpy.int64
        The type of the output's values. LightGBM needs ``numpy.float32`` or ``numpy.float64``.
    sparse_output : bool, default=True
        ``False`` gives a dense array, as ``HistGradientBoostingClassifier`` needs. ``set_output``
        can then make it a frame.
    bins, numeric, nominal, decimal, dayfirst, label_bins, weight_type
        As for `chisift.score`. The edges of the bins are the thresholds.
    min_df, max_df : int or float, optional
        Set aside features in fewer, or more, rows than this. A float is a share of the rows.
    ngram_range, stop_words, lowercase, strip_accents, strip_markup, binary, analyzer
        As for `chisift.count_text`.
    token_pattern, tokenizer, stem, emoji, memory_limit, n_threads
        As for `chisift.count_text`.

    Attributes
    ----------
    scores_ : ndarray of shape (n_features_out,)
        Each chosen feature's score, in the order of the output's columns.
    ranking_ : ndarray of shape (n_features_out,)
        The output's column numbers, best first.
    families_ : dict
        Each chosen family's commonest members.
    notes_ : list of str
        Which columns were left out, and why.

    Examples
    --------
    >>> import pandas as pd
    >>> frame = pd.DataFrame({"plan": ["basic", "basic", "plus", "gold"], "left": [1, 1, 0, 0]})
    >>> selector = TableSelector(k=1).fit(frame, "left")
    >>> selector.get_feature_names_out().tolist()
    ['plan = basic']
    >>> selector.transform(pd.DataFrame({"plan": ["basic", "new", None]})).toarray().tolist()
    [[1], [0], [0]]
    """

    k: int | str | None = None
    _: KW_ONLY
    text: Columns = None
    pairs: bool = False
    families: bool = False
    sparse_output: bool = True

    def fit(
        self,
        X: TableLike,
        y: LabelsLike | str | None = None,
        sample_weight: WeightsLike | str | None = None,
        given: CovariatesLike | str | None = None,
        groups: ColumnLike | str | None = None,
    ) -> Self:
        """Choose among the features of the table ``X``. The others may name its columns."""
        self._fit(Rows(X, y, sample_weight, given, groups=groups))
        return self

    def fit_transform(
        self,
        X: TableLike,
        y: LabelsLike | str | None = None,
        sample_weight: WeightsLike | str | None = None,
        given: CovariatesLike | str | None = None,
        groups: ColumnLike | str | None = None,
    ) -> Any:
        """Fit, and return the matrix of the same rows without reading them again."""
        chosen = self._fit(Rows(X, y, sample_weight, given, groups=groups))
        return self._as_output(chosen.offer.matrix(chosen.kept), X)

    def transform(self, X: TableLike | RecordsLike) -> Any:
        """Return the features of a table, or of a dict, a list of dicts or a dict of lists.

        Columns are found by name, and only those that the features use are needed. A level that
        `fit` never saw meets no condition, and a new extreme is on its side of every threshold. A
        cell that cannot be read as training's were is missing, with a warning.
        """
        if not hasattr(self, "_recipe"):  # scikit-learn's check takes as long as a row
            check_is_fitted(self)
        return self._as_output(self._recipe.matrix(X, self.n_threads), X)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Make the output a ``"pandas"`` or ``"polars"`` frame, if ``sparse_output=False``."""
        if transform is not None:
            one_of("output", transform, ("default", "pandas", "polars"))
            self._sklearn_output_config = {"transform": transform}
        return self

    def _as_output(self, matrix: Compressed, X: Any) -> Any:
        if self.sparse_output:  # which scikit-learn's global setting leaves as it is
            if getattr(self, "_sklearn_output_config", {}).get("transform", "default") != "default":
                raise UsageError(
                    "set_output cannot make a frame of a sparse matrix. Use {sparse_output:False}."
                )
            return self._as_sparse(matrix)
        values, output = self._as_sparse(matrix).toarray(), self._output()
        if output == "default":
            return values
        names, library = self.get_feature_names_out().tolist(), import_module(output)
        if output == "polars":
            return library.DataFrame(values, names, orient="row")
        index = X.index if is_a(X, "pandas", "DataFrame") else None
        return library.DataFrame(values, index, names, copy=False)

    @property
    def rules_(self) -> list[Plain]:
        """How each feature is made, in the order of the output's columns, as JSON's values.

        A rule has its ``name``, its ``conditions``, which must all hold, and whether it is
        ``counted``, as a term by itself is. A condition has its ``column``, that column's ``type``,
        whether it is ``negated``, and either a ``term`` or a ``range`` and ``values``. The manual's
        page on serving describes each, and applies them without chisift.
        """
        check_is_fitted(self)
        return list(self._recipe.as_rules())

    def get_feature_names_out(self, input_features: Iterable[object] | None = None) -> Array:
        """Return the chosen features' names, one for each column of the output.

        ``input_features`` names the input's columns, which must agree with any that `fit` saw.
        """
        check_is_fitted(self)
        if input_features is None:
            return np.array(self._recipe.names, object)
        return np.array(self._recipe.names_for(list(map(str, input_features))), object)

    def save(self, path: FilePath) -> None:
        """Write the options and the chosen features, without pickle; `chisift.load` reads them."""
        state, options = self._fitted_state(), storable_options(self.get_params())
        for terms in self._recipe.texts.values():  # the parameter may have changed since
            storable_options({"tokenizer": terms.analyzer.tokenizer})
        for name in ("text", "numeric", "nominal"):
            if not isinstance(options[name], str | int | None):
                options[name] = listed_columns(options[name])
        output = getattr(self, "_sklearn_output_config", {}).get("transform")
        write_archive(path, "table_selector", {"options": options, "output": output} | state)

    def _fitted_state(self) -> Plain:
        """Return all that `fit` found, in built-in and NumPy types."""
        check_is_fitted(self)
        return {"indicators": self._recipe.as_plain()} | self._findings()

    def _restore_state(self, state: Plain) -> None:
        self._restore(Indicators.of_plain(state["indicators"]), state)._note_columns()

    def _note_columns(self) -> None:
        self.n_features_in_ = self._recipe.n_columns
        if self._recipe.columns is not None:
            self.feature_names_in_ = np.array(self._recipe.columns, object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_

    def _fit(self, rows: Rows) -> Chosen:
        for name in ("pairs", "sparse_output"):
            one_of(name, getattr(self, name), (True, False))
        plan = Plan.of(self._options(), rows, Purpose.INDICATORS, "categories")
        rows = with_named_columns(replace(rows, X=as_table(rows.X)))
        self._keep(chosen := choose(pipeline.count(rows, plan), plan))
        self._pvalues = self.pvalues_  # at once, so that the rows are let go
        self._note_columns()
        return chosen

    def __getstate__(self) -> Plain:
        state = dict(BaseEstimator.__getstate__(self))
        if state.pop("_recipe", None) is None:
            return state
        del state["_pvalues"]
        plain = {name: value for name, value in state.items() if not name.endswith("_")}
        return plain | {"fitted": self._fitted_state()}

    def __setstate__(self, state: Plain) -> None:
        parameters = {name: value for name, value in state.items() if name != "fitted"}
        BaseEstimator.__setstate__(self, parameters)
        if "fitted" in state:
            self._restore_state(state["fitted"])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        return tags


def restored(state: Plain) -> TableSelector:
    """Return the selector that `TableSelector.save` wrote, or raise if the file is damaged."""
    selector = TableSelector(**restored_options(state["options"]))
    selector.set_output(transform=state.get("output"))._restore_state(state)
    chosen, n_kept = selector._recipe, len(selector._recipe.features)
    check_array(selector.scores_, "scores", "float64", n_kept)
    check_codes(selector.ranking_, "ranking", n_kept, n_kept, "int64")
    for name in chosen.types.ARRAYS:
        require(getattr(chosen.types, name).shape == (chosen.n_columns,), "the columns' types")
    require(chosen.types.first_years.dtype == np.int64, "the columns' types")
    require(chosen.columns is None or len(chosen.columns) == chosen.n_columns, "the columns")
    for j in [*chosen.texts, *(each.column for feature in chosen.features for each in feature)]:
        check_number(j, "a feature's column", 0, chosen.n_columns - 1)
    require(all(chosen.factors), "the list of features")
    return selector
