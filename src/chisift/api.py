"""The public functions."""

from collections.abc import Iterable, Sequence

from chisift import pipeline
from chisift.arrays import Floats
from chisift.checks import public, whole_number
from chisift.columns.options import ColumnOptions
from chisift.errors import UsageError
from chisift.inputs.rows import Rows
from chisift.inputs.types import (
    ColumnLike,
    CovariatesLike,
    LabelsLike,
    MatrixLike,
    TableLike,
    TextsLike,
    WeightsLike,
)
from chisift.listing.lists import Listing
from chisift.measures.combining import fit
from chisift.options import Bins, Columns, Options, Tokenizer, picked
from chisift.pipeline import Analysis
from chisift.plan import Plan, Purpose
from chisift.preparation import prepare, warn_of_labels, warn_of_one_class
from chisift.results.counts import Counts
from chisift.results.scores import Scores
from chisift.scoring.method import Method
from chisift.scoring.task import CHOSEN
from chisift.significance.chi_squared import pvalues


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
        Zarr or Dask array. It is never modified.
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
    options = Options(method="chi2", exact=False, n_threads=n_threads)
    plan = Plan.of(options, rows, Purpose.CHI2, "matrix")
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
        Anything that `chi2` takes, or columns of any types. A Polars ``LazyFrame``, a DuckDB
        relation, an Arrow dataset or any other Arrow stream is read a batch at a time.
    y : array-like or str, optional
        A label, or a list of labels, for each row; or a 0/1 matrix with a column for each label.
        Like ``sample_weight``, ``given`` and ``groups``, it may name a column of ``X``.
        ``doc_freq`` and ``term_strength`` need none.
    method : str, optional
        The measure. By default a table gets ``chi2_categorical``, and so does an array that cannot
        be counts; a matrix of counts gets ``chi2``.
    combine : {"joint", "max", "avg", "round_robin", "cover", "forward"}, optional
        How the classes make one ranking. Each method has its default.
    sample_weight : array-like or str, optional
        A non-negative weight for each row.
    weight_type : {"frequency", "sampling"}, optional
        Whether a weight stands for so many observed rows, or for one row of a sample. By default
        whole weights are frequencies. Scores are the same either way; p-values are not.
    given : array-like, table or column names, optional
        Covariates. Each feature is tested for what it adds to them, by ``chi2_docs``,
        ``chi2_categorical`` or ``chi2_trend``.
    groups : array-like or str, optional
        Which rows share a speaker, a patient or a customer. Rows are otherwise taken to be
        independent.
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
    rows = Rows(X, y, sample_weight, given, feature_names, groups=groups)
    plan = Plan.of(options, rows, Purpose.SHOW if details else Purpose.SCORE)
    if whole_number("k", k, least=0) != CHOSEN and combine not in ("cover", "forward"):
        raise UsageError(
            "{k} is for {combine:cover} and {combine:forward}. Use Scores.select to keep some."
        )
    counts = pipeline.count(rows, plan)
    warn_of_labels(counts, plan.method)
    analysis = Analysis(counts, plan.method, Listing(details=details))
    return Scores(pipeline.score(counts, plan.method, k), analysis)


@public
def count(
    X: TableLike,
    y: LabelsLike | str | None = None,
    *,
    sample_weight: WeightsLike | str | None = None,
    weight_type: str | None = None,
    given: CovariatesLike | str | None = None,
    groups: ColumnLike | str | None = None,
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
        As for `score`. Counts with a covariate that is a measurement, or with covariates and
        sampling weights, keep the rows, and are not added or saved.
    bins, missing, numeric, nominal, text, decimal, dayfirst, label_bins, feature_names, n_threads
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
    rows = Rows(X, y, sample_weight, given, feature_names, groups=groups)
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
