"""The public functions."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from chisift import pipeline
from chisift.arrays import Floats
from chisift.data.annotated import unpacked
from chisift.data.annotations import (
    ColumnLike,
    CovariatesLike,
    LabelsLike,
    MatrixLike,
    TableLike,
    TextsLike,
    WeightsLike,
)
from chisift.data.columns.options import ColumnOptions
from chisift.data.frames import is_dask
from chisift.data.matrices import as_container
from chisift.data.rows import Rows, with_named_columns
from chisift.errors import Option, UsageError, one_of, public, whole_number
from chisift.files.formats import FilePath
from chisift.options import SHORTLIST, Bins, Columns, Options, Tokenizer, picked
from chisift.pipeline.analysis import Analysis
from chisift.pipeline.preparation import prepare, warn_of_labels, warn_of_one_class
from chisift.plan import Plan, Purpose, kind_for_pairs
from chisift.results.counts import Counts
from chisift.results.scores import Scores
from chisift.stats.lists import Listing
from chisift.stats.measures.combining import fit
from chisift.stats.method import Method
from chisift.stats.significance.tails import pvalues
from chisift.stats.task import CHOSEN

if TYPE_CHECKING:
    from chisift.learn.table_selector import TableSelector
    from chisift.learn.text_selector import TextSelector
    from chisift.results.pairs import Pairs


@public
def chi2(
    X: MatrixLike,
    y: LabelsLike,
    *,
    sample_weight: WeightsLike | None = None,
    n_threads: int | None = None,
) -> tuple[Floats, Floats]:
    """Return scikit-learn's chi-squared statistic and p-value of each feature.

    This is a drop-in for ``sklearn.feature_selection.chi2``. Where that gives NaN, this gives 0
    with p = 1: for a feature that never occurs and, with a warning, for a single class.

    Parameters
    ----------
    X : array-like of shape (n_rows, n_features)
        Non-negative counts: an array, a sparse matrix, a data frame, nested lists, or an HDF5,
        Zarr or Dask array. A dense array of PyTorch, CuPy or JAX on a GPU is counted there. It is
        never modified.
    y : array-like
        A label for each row, or a 0/1 matrix with a column for each label.
    sample_weight : array-like of shape (n_rows,), optional
        Non-negative weights; whole weights equal repeated rows.
    n_threads : int, optional
        By default, all the cores that the process may use.

    Returns
    -------
    statistic, pvalue : ndarray of shape (n_features,)

    Notes
    -----
    The p-values are scikit-learn's, which take every occurrence to be independent. They are far
    too small for rare features and for words that come in bursts. `score` gives valid ones.

    Examples
    --------
    >>> statistic, pvalue = chi2([[3, 1], [2, 1], [0, 1], [0, 1]], ["a", "a", "b", "b"])
    >>> statistic, pvalue.round(4)
    (array([5., 0.]), array([0.0253, 1.    ]))
    """
    rows = Rows(X, y, sample_weight)
    plan = Plan.of_chi2(rows, n_threads)
    counts = pipeline.count(rows, plan)
    warn_of_one_class(counts.table)
    crosstab = prepare(counts, plan.method).crosstab
    statistic = fit(crosstab)  # pooled over an indicator matrix's labels, as in scikit-learn
    return statistic, pvalues(statistic, max(len(crosstab.classes) - 1, 0), n_threads)


@public
def score(
    X: TableLike,
    y: LabelsLike | str | None = None,
    method: str | None = None,
    combine: str | None = None,
    *,
    sample_weight: WeightsLike | str | None = None,
    weight_type: str | None = None,
    given: CovariatesLike | str | None = None,
    groups: ColumnLike | str | None = None,
    layer: str | None = None,
    yates: bool = False,
    exact: bool = True,
    min_df: float | None = None,
    max_df: float | None = None,
    bins: Bins = ColumnOptions.bins,
    missing: str = ColumnOptions.missing,
    numeric: Columns = None,
    nominal: Columns = None,
    text: Columns = None,
    decimal: str | None = None,
    dayfirst: bool | None = None,
    merge: bool = False,
    label_bins: int | None = None,
    k: int = CHOSEN,
    details: bool = False,
    related: float = Method.related,
    random_state: int = 0,
    feature_names: Sequence[str] | None = None,
    memory_limit: int | str | None = None,
    n_threads: int | None = None,
) -> Scores:
    """Score every feature of a matrix or a table.

    Parameters
    ----------
    X : array-like or table of shape (n_rows, n_features)
        Anything that `chi2` takes, an AnnData object, or columns of any types. A Polars
        ``LazyFrame``, a DuckDB relation, an Arrow dataset or any other Arrow stream is read a batch
        at a time, and so is a backed AnnData file.
    y : array-like or str, optional
        A label, or a list of labels, for each row; or a 0/1 matrix with a column for each label.
        Like ``sample_weight``, ``given`` and ``groups``, it may name a column of ``X``, or of an
        AnnData object's ``obs``. ``doc_freq`` and ``term_strength`` need none.
    method : str, optional
        The measure. By default a table gets ``chi2_categorical``, and so does an array that cannot
        be counts; a matrix of counts gets ``chi2``.
    combine : {"joint", "max", "avg", "round_robin", "cover", "forward", "trend"}, optional
        How the classes make one ranking. Each method has its default. ``"trend"`` tests for a
        steady rise or fall over a label that is a number, a date or an ordered categorical.
    sample_weight : array-like or str, optional
        A non-negative weight for each row.
    weight_type : {"frequency", "sampling"}, optional
        Whether a weight stands for so many observed rows, or for one row of a sample. By default
        whole weights are frequencies. Scores are the same either way; p-values are not.
    given : array-like, table or column names, optional
        Covariates. Each feature is tested for what it adds to them, by any method that has
        p-values. Several are crossed into strata or, where those would be too small, enter a
        logistic model side by side.
    groups : array-like or str, optional
        Which rows share a speaker, a patient or a customer. These are then the replicates, whether
        each has one class or several. Rows are otherwise taken to be independent.
    layer : str, optional
        The layer of an AnnData object to read in place of its ``X``.
    yates : bool, default=False
        Apply the continuity correction to ``chi2_docs`` or ``chi2_tokens``.
    exact : bool, default=True
        Give p-values that hold when the labels are shuffled. ``False`` gives the textbook
        chi-squared approximation and order, to match other tools.
    min_df, max_df : int or float, optional
        Set aside features in fewer, or more, rows than this. A float is a share of the rows.
    bins : int, "mdl" or dict, default=10
        The number of quantile bins for a table's measurements; ``"mdl"``, for Weka's bins, which
        are fitted to the labels; or some columns' inner edges, as in ``{"tenure": [12, 24]}``.
    missing : {"level", "drop", "spread"}, default="level"
        Whether a table's missing values are a level, are left out, or are shared among the levels.
    numeric, nominal : column names or positions, optional
        Columns to read as measurements, and to read as levels exactly as they are typed. Either
        has an identifier ranked.
    text : column names or positions, optional
        A table's columns of free text, whose words are ranked beside the other columns. With no
        ``method`` named, they are found.
    decimal : {".", ","}, optional
        The decimal mark, for text such as ``1.402`` where the table does not show it.
    dayfirst : bool, optional
        Whether ``5/6/2023`` is in June, where the table does not show it.
    merge : bool, default=False
        Join the levels of a column that do not differ [Kass1980]_. P-values are those from
        before.
    label_bins : int, optional
        Cut a numeric ``y`` into this many classes, at its quantiles.
    k : int, default=1000
        How many features ``"cover"`` or ``"forward"`` chooses; the rest follow by their scores.
    details : bool, default=False
        Add to the table what each feature marks, its effect there, and its p-value adjusted for
        the false-discovery rate [Benjamini1995]_.
    related : float, default=10
        The mean number of relatives of a document, for ``term_strength``.
    random_state : int, default=0
        The seed of any sample of the rows.
    feature_names : list of str, optional
        A name for each column; a data frame brings its own.
    memory_limit : int or str, optional
        Bytes, or a size such as ``"2GB"``, for a vocabulary and for what ``"forward"`` holds.
    n_threads : int, optional
        By default, all the cores that the process may use.

    Returns
    -------
    Scores

    Notes
    -----
    Counts of rows get Fisher's exact test, sums a permutation distribution that is matched by its
    moments, strata the test of [Mantel1959]_, and sampling weights the correction of [Rao1981]_.
    The p-values of sums need a second pass over ``X``, which is made when they are first read. If
    ``X`` was changed in between, that is an error.

    References
    ----------
    .. [Mantel1959] Mantel and Haenszel, Journal of the National Cancer Institute 22, 719-748.
    .. [Rao1981] Rao and Scott, Journal of the American Statistical Association 76, 221-230.
    .. [Benjamini1995] Benjamini and Hochberg, J. of the Royal Statistical Society B 57, 289-300.
    .. [Kass1980] Kass, Applied Statistics 29, 119-127.

    Examples
    --------
    >>> scores = score([[0, 1, 1], [0, 1, 1], [0, 1, 0], [0, 1, 0]], [0, 0, 1, 1], "chi2_docs")
    >>> scores.score, scores.ranking
    (array([0., 0., 4.]), array([2, 0, 1]))
    """
    options = picked(Options, locals())
    rows = unpacked(Rows(X, y, sample_weight, given, feature_names, groups=groups), layer)
    plan = Plan.of(options, rows, Purpose.SHOW if details else Purpose.SCORE)
    if whole_number("k", k, least=0) != CHOSEN and combine not in ("cover", "forward"):
        raise UsageError(
            "{k} is for {combine:cover} and {combine:forward}. Use Scores.select to keep some."
        )
    counts = pipeline.count(rows, plan)
    warn_of_labels(counts, plan.method)
    analysis = Analysis(counts, plan.method, Listing(details=details))
    ranking = pipeline.score(counts, plan.method, k)
    return Scores(ranking if k == CHOSEN else replace(ranking, n_taken=k), analysis)


@public
def count(
    X: TableLike,
    y: LabelsLike | str | None = None,
    *,
    sample_weight: WeightsLike | str | None = None,
    weight_type: str | None = None,
    given: CovariatesLike | str | None = None,
    groups: ColumnLike | str | None = None,
    layer: str | None = None,
    categorical: bool | None = None,
    bins: Bins = ColumnOptions.bins,
    missing: str = ColumnOptions.missing,
    numeric: Columns = None,
    nominal: Columns = None,
    text: Columns = None,
    decimal: str | None = None,
    dayfirst: bool | None = None,
    label_bins: int | None = None,
    feature_names: Sequence[str] | None = None,
    n_threads: int | None = None,
) -> Counts:
    """Read a matrix or a table once into `Counts`, which can be scored, listed, added and saved.

    Parameters
    ----------
    categorical : bool, optional
        Whether to count each column's values, as for a table, or each feature's sum and document
        frequency, as for a matrix of counts. By default this is decided as `score` decides it.
    X, y, sample_weight, weight_type, given, groups
        As for `score`. Counts with a covariate that is a measurement, with covariates too fine to
        cross, or with covariates and sampling weights, keep the rows, and are not added or saved.
    layer, bins, missing, numeric, nominal, text, decimal, dayfirst, label_bins
        As for `score`.
    feature_names, n_threads
        As for `score`.

    Returns
    -------
    Counts

    Examples
    --------
    >>> count([[2, 0], [1, 1], [0, 3]], ["a", "a", "b"], feature_names=["goal", "vote"])
    <Counts of matrix: 3 rows, 2 classes, 2 features>
    """
    options = picked(Options, locals())
    rows = unpacked(Rows(X, y, sample_weight, given, feature_names, groups=groups), layer)
    counts = pipeline.count(rows, Plan.of(options, rows, Purpose.COUNT))
    return Counts(counts if counts.data else counts.detached())


@public
def count_text(
    texts: TextsLike,
    labels: LabelsLike | None = None,
    *,
    sample_weight: WeightsLike | None = None,
    weight_type: str | None = None,
    given: CovariatesLike | None = None,
    groups: ColumnLike | None = None,
    ngram_range: tuple[int, int] = (1, 1),
    stop_words: str | Iterable[str] | None = None,
    lowercase: bool = True,
    strip_accents: str | None = None,
    strip_markup: bool = False,
    min_df: float | None = None,
    max_df: float | None = None,
    binary: bool = False,
    analyzer: str = "word",
    token_pattern: str | None = None,
    tokenizer: Tokenizer | None = None,
    stem: str | None = None,
    emoji: bool = False,
    label_bins: int | None = None,
    memory_limit: int | str | None = None,
    n_threads: int | None = None,
) -> Counts:
    """Read texts once into `Counts`: each term's occurrences and documents in each class.

    No document-term matrix is built, so memory follows the vocabulary and not the corpus.

    Parameters
    ----------
    texts : iterable of str
        Strings, or lists of ready-made tokens: in a list, a generator, or a NumPy, pandas, Polars,
        Arrow or Dask column. A missing text is a document without terms.
    labels : iterable, optional
        A label, or a list of labels, for each text; this too may be a generator.
    sample_weight, weight_type, given, groups
        As for `count`.
    ngram_range : (int, int), default=(1, 1)
        The fewest and the most words in a term, or characters for ``"char_wb"``.
    stop_words : str or list of str, optional
        A language or a list of words, dropped before n-grams are made.
    lowercase : bool, default=True
        Whether to put the text in lower case.
    strip_accents : {"unicode", "ascii"}, optional
        ``"unicode"`` drops accents; ``"ascii"`` then drops all that is not ASCII.
    strip_markup : bool, default=False
        Drop HTML tags, decode entities, and make each link the one term ``_link_``.
    min_df, max_df : int or float, optional
        When scoring, set aside terms in fewer, or more, documents. A float is a share of them.
    binary : bool, default=False
        Count a term once in a document, however often it occurs.
    analyzer : {"word", "char_wb"}, default="word"
        Whether terms are made of words, or of characters within words.
    token_pattern : str, optional
        A regular expression for a token, in place of chisift's own rules.
    tokenizer : callable or "jieba", optional
        A function from a text to its tokens, which like a pattern is much slower. ``"jieba"`` cuts
        Chinese into words, and needs the extra ``chinese``.
    stem : str, optional
        A language, whose Snowball stemmer makes one term of a word's forms.
    emoji : bool, default=False
        Whether each emoji is a term.
    label_bins : int, optional
        Cut numeric labels into this many classes, at their quantiles.
    memory_limit : int or str, optional
        Bytes, or a size such as ``"2GB"``, past which a growing vocabulary raises `MemoryError`.
        By default, half of the memory.
    n_threads : int, optional
        By default, all the cores that the process may use.

    Returns
    -------
    Counts

    Examples
    --------
    >>> counts = count_text(["Late goal!", "A late vote"], ["sport", "news"], ngram_range=(1, 2))
    >>> counts.features.tolist()
    ['goal', 'late', 'late goal', 'late vote', 'vote']
    """
    options = picked(Options, locals())
    rows = Rows(texts, labels, sample_weight, given, groups=groups)
    return Counts(pipeline.count(rows, Plan.of(options, rows, Purpose.COUNT, "text")), tokenizer)


@public
def pairs(
    X: TableLike | TextsLike,
    y: LabelsLike | str,
    n: int = 20,
    *,
    sample_weight: WeightsLike | str | None = None,
    bins: Bins = ColumnOptions.bins,
    numeric: Columns = None,
    nominal: Columns = None,
    text: Columns = None,
    decimal: str | None = None,
    dayfirst: bool | None = None,
    label_bins: int | None = None,
    shortlist: int = SHORTLIST,
    stop_words: str | Sequence[str] | None = None,
    stem: str | None = None,
    strip_markup: bool = False,
    feature_names: Sequence[str] | None = None,
    n_threads: int | None = None,
) -> "Pairs":
    """Find the pairs of columns that matter together, beyond all the columns' separate effects.

    Parameters
    ----------
    X : table, array, sparse matrix or list of texts
        A table of any columns, or a dense array such as genotypes, of at most 100,000 columns.
        A missing value is a level. The terms of texts are each present or absent. So are the
        columns of a sparse matrix that has more than ``shortlist``.
    y : array-like or str
        One label for each row. Like ``sample_weight``, it may name a column of ``X``.
    n : int, default=20
        How many pairs to keep.
    sample_weight : array-like or str, optional
        How many rows each row stands for, as whole numbers.
    bins, numeric, nominal, text, decimal, dayfirst, label_bins, feature_names, n_threads
        As for `score`, but that ``bins="mdl"`` is refused.
    shortlist : int, default=1000
        How many of the commonest terms of each column of text are searched.
    stop_words, stem, strip_markup
        As for `count_text`.

    Returns
    -------
    Pairs

    Notes
    -----
    The score is G² of the levels × levels × classes table against the log-linear model with all
    three two-way margins [1]_, which is the likelihood-ratio test of the interaction in a logistic
    regression. Rare levels and neighbouring bins are first pooled, without looking at the labels.
    Pairs are screened by a bound, as in BOOST [2]_. The leaders are tested again, with an additive
    logistic model of the columns that matter as an offset, and p is the larger of the two tests'.
    q is Benjamini and Hochberg's over all the pairs, with those that are not kept counted as p = 1.

    A long search shows its progress in a terminal or a notebook.

    References
    ----------
    .. [1] Bishop, Fienberg and Holland (1975). Discrete Multivariate Analysis, chapters 3 and 5.
    .. [2] Wan and others (2010), American Journal of Human Genetics 87, 325-340.

    Examples
    --------
    >>> X = [[0, 0, 0], [0, 1, 0], [1, 0, 0], [1, 1, 0], [0, 0, 1], [0, 1, 1], [1, 0, 1], [1, 1, 1]]
    >>> y = [a ^ b for a, b, _ in X]
    >>> best = pairs(X * 20, y * 20, n=1, feature_names=["a", "b", "c"]).to_dicts()[0]
    >>> best["segment"], best["rows"], best["class_rate"], best["expected_rate"]
    ('a = 0 and b = 1', 40, 1.0, 0.5)
    """
    options = picked(Options, locals())
    from chisift.results.pairs import Pairs
    from chisift.selection.pairs.search import check_width
    from chisift.selection.pairs.tables import search_pairs

    n = whole_number("n", n, least=1)
    if is_dask(X):
        raise ValueError("X is a Dask collection, and all its rows are needed. Pass X.compute().")
    if y is None:
        raise ValueError("Testing pairs needs labels. Give one for each row as y.")
    kind = kind_for_pairs(X, whole_number("shortlist", shortlist, least=2))
    rows = Rows(X, y, sample_weight, feature_names=feature_names)
    plan = Plan.of(options, rows, Purpose.ROWS, kind)
    if kind == "categories":
        X = X if np.ma.isMaskedArray(X) and np.ndim(X) == 2 else as_container(X, objects=True)
        rows = with_named_columns(replace(rows, X=X))
        check_width(rows.X.shape[1])
    elif idle := [*plan.columns.changed, *["text"] * (text is not None)]:
        raise UsageError("{it} is for a table's columns. Leave it out.", it=Option(idle[0]))
    return Pairs(search_pairs(pipeline.count(rows, plan), n, shortlist, n_threads))


@public
def load(
    path: FilePath, *, memory_limit: int | str | None = None
) -> "Counts | TextSelector | TableSelector":
    """Read counts or a selector that any release saved. No code in the file is ever run.

    Parameters
    ----------
    path : str or path-like
        A file written by `Counts.save`, `TextSelector.save` or `TableSelector.save`.
    memory_limit : int or str, optional
        The most that it may take once unpacked, such as ``"2GB"``; by default, half of the memory.

    Returns
    -------
    Counts, TextSelector or TableSelector
        Whichever was saved.

    Raises
    ------
    ValueError
        If the file is damaged, of a newer format, or too large.

    Examples
    --------
    >>> import chisift, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     chisift.count_text(["late goal", "late vote"], [1, 2]).save(f"{folder}/day.counts")
    ...     chisift.load(f"{folder}/day.counts")
    <Counts of text: 2 rows, 2 classes, 3 features>
    """
    from chisift.files.stored.archive import open_archive
    from chisift.files.stored.saved import read_counts

    with open_archive(path, memory_limit) as archive:
        content = archive.header["content"]
        one_of("content", content, ("counts", "text_selector", "table_selector"))
        if content == "counts":
            return Counts(read_counts(archive))
        # Only the selectors wait for scikit-learn to be imported.
        if content == "text_selector":
            from chisift.learn import text_selector

            return text_selector.restored(archive)
        from chisift.learn import table_selector

        return table_selector.restored(archive.state())
