"""The public functions."""

import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from chisift import pipeline
from chisift.arrays import Floats
from chisift.checks import one_of, public, whole_number
from chisift.counting.plan import Columns, LevelOptions, Pass
from chisift.errors import Message, warn
from chisift.files.archive import FilePath, open_archive
from chisift.files.saved import read_choice, read_table
from chisift.inputs.rows import Rows
from chisift.listing.lists import Listing
from chisift.measures.combining import fit
from chisift.pipeline import METHODS, ORDERED, Options
from chisift.report.findings import Findings
from chisift.results.counts import Counts
from chisift.results.scores import Scores
from chisift.scoring.method import Method
from chisift.significance.chi_squared import pvalues
from chisift.text.analyzer import Analyzer, Tokenizer

if TYPE_CHECKING:
    from chisift.estimators.text_selector import TextSelector


@public
def chi2(
    X: object, y: object, *, sample_weight: object = None, n_threads: int | None = None
) -> tuple[Floats, Floats]:
    """Return scikit-learn's chi-squared statistic and p-value of each feature.

    A drop-in for ``sklearn.feature_selection.chi2``. Where that gives NaN, this gives 0 with
    p = 1: for a feature that never occurs and, with a warning, for a single class.

    Args:
        X: Non-negative counts, of shape ``(n_rows, n_features)``: an array, a sparse matrix, a
            data frame, nested lists, or an HDF5, Zarr or Dask array. It is never modified.
        y: A label for each row, or a 0/1 matrix with a column for each label.
        sample_weight: A non-negative weight for each row; whole weights equal repeated rows.
        n_threads: By default, all the cores that the process may use.

    Returns:
        Two float64 arrays of shape ``(n_features,)``.

    >>> statistic, pvalue = chi2([[3, 1], [2, 1], [0, 1], [0, 1]], ["a", "a", "b", "b"])
    >>> statistic, pvalue.round(4)
    (array([5., 0.]), array([0.0253, 1.    ]))
    """
    request = Method("chi2", n_threads=n_threads)
    counted = pipeline.count(Rows(X, y, sample_weight), Options(request, is_silent=True))
    crosstab = pipeline.evidence(counted, request).crosstab
    statistic = fit(crosstab)  # pooled over an indicator matrix's labels, as in scikit-learn
    return statistic, pvalues(statistic, max(len(crosstab.classes) - 1, 0), n_threads)


@public
def score(
    X: object,
    y: object = None,
    method: str = METHODS["matrix"],
    combine: str | None = None,
    *,
    sample_weight: object = None,
    given: object = None,
    yates: bool = False,
    exact: bool | None = None,
    min_df: float | None = None,
    max_df: float | None = None,
    bins: int | str = LevelOptions.bins,
    missing: str = LevelOptions.missing,
    numeric: Columns = None,
    nominal: Columns = None,
    label_bins: int | None = None,
    k: int = ORDERED,
    details: bool = False,
    related: float = Method.related,
    random_state: int = 0,
    feature_names: Sequence[str] | None = None,
    memory_limit: int | str | None = None,
    n_threads: int | None = None,
) -> Scores:
    """Score every feature by any method.

    Args:
        X: As for `chi2`; for a categorical method, columns of any type.
        y: As for `chi2`, or a list of labels for each row. ``doc_freq`` and ``term_strength``
            need none.
        method: The measure; docs/methods.md says which to use.
        combine: How classes make one ranking: ``"joint"``, ``"max"``, ``"avg"``,
            ``"round_robin"``, ``"cover"`` or ``"forward"``. Each method has its default.
        sample_weight: A non-negative weight for each row.
        given: Covariates, categorical or numeric, as a column or a table. Each feature is tested
            for what it adds to them, by ``chi2_docs``, ``chi2_categorical`` or ``chi2_trend``.
        exact: ``True`` gives Fisher's p-values, for ``chi2_docs`` and ``g2``. ``False`` makes
            ``alpha`` go by the textbook ones, which are too small for rare features.
        yates: Apply the continuity correction to ``chi2_docs`` or ``chi2_tokens``.
        min_df: Set aside features in fewer rows than this; a float is a share of the rows.
        max_df: Likewise, in more rows.
        bins: The number of quantile bins that a categorical method cuts measurements into; or
            ``"mdl"``, for Weka's bins, which are fitted to the labels.
        missing: What a categorical method does with missing values: ``"level"``, ``"drop"`` or
            ``"spread"``.
        numeric: Columns, by name or number, to read as measurements whatever their type.
        nominal: Likewise, to read as levels.
        label_bins: Cut a numeric ``y`` into this many classes, at its quantiles.
        k: How many features ``"cover"`` or ``"forward"`` chooses; the rest follow by their scores.
        details: Add to the table the class that each feature marks, its effect there, and its
            p-value adjusted for the false-discovery rate.
        related: The mean number of relatives of a document, for ``term_strength``.
        random_state: The seed of ``term_strength``'s sample of a large corpus.
        feature_names: A name for each column; a data frame brings its own.
        memory_limit: Bytes, or a size such as ``"2GB"``, for what ``"forward"`` and ``given`` hold.
        n_threads: By default, all the cores that the process may use.

    >>> scores = score([[0, 1, 1], [0, 1, 1], [0, 1, 0], [0, 1, 0]], [0, 0, 1, 1], "chi2_docs")
    >>> scores.score, scores.ranking
    (array([0., 0., 4.]), array([2, 0, 1]))
    """
    request = Method(
        method,
        combine,
        yates,
        min_df,
        max_df,
        missing,
        related,
        random_state,
        memory_limit,
        n_threads,
        exact,
        given is not None,
    )
    request = pipeline.settle(request, "matrix")
    rows = Rows(X, y, sample_weight, given, feature_names)
    counted = pipeline.count(
        rows,
        Options(request, None, LevelOptions(bins, missing, numeric, nominal), label_bins, details),
    )
    ranking = pipeline.score(counted, request, whole_number("k", k, least=0))
    kept = counted if request.tests_rows else Pass(counted.table, warnings=counted.warnings)
    return Scores(ranking, Findings(kept, request, Listing(details=details)))


@public
def count(
    X: object,
    y: object = None,
    *,
    sample_weight: object = None,
    given: object = None,
    categorical: bool = False,
    bins: int | str = LevelOptions.bins,
    missing: str = LevelOptions.missing,
    numeric: Columns = None,
    nominal: Columns = None,
    label_bins: int | None = None,
    feature_names: Sequence[str] | None = None,
    n_threads: int | None = None,
) -> Counts:
    """Read the data once into `Counts`: each feature's sum and presence in each class.

    With ``categorical=True`` it counts each feature's levels instead. The other arguments are
    those of `score`.

    >>> count([[2, 0], [1, 1], [0, 3]], ["a", "a", "b"], feature_names=["goal", "vote"])
    <Counts of matrix: 3 rows, 2 classes, 2 features>
    """
    request = Method(missing=missing, n_threads=n_threads, conditional=given is not None)
    request = pipeline.settle(request, "categories" if categorical else "matrix")
    rows = Rows(X, y, sample_weight, given, feature_names)
    options = Options(request, None, LevelOptions(bins, missing, numeric, nominal), label_bins)
    return Counts(pipeline.count(rows, options, everything=True))


@public
def count_text(
    texts: object,
    labels: object = None,
    *,
    sample_weight: object = None,
    given: object = None,
    ngram_range: tuple[int, int] = (1, 1),
    stop_words: str | Iterable[str] | None = None,
    lowercase: bool = True,
    strip_accents: str | None = None,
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

    Args:
        texts: Strings, or lists of ready-made tokens: in a list, a generator, or a NumPy, pandas,
            Polars, Arrow or Dask column. A missing text is a document without terms.
        labels: A label, or a list of labels, for each text; this too may be a generator.
        sample_weight: A non-negative weight for each text.
        given: Covariates, as for `score`. Such counts keep the rows, and are not added or saved.
        ngram_range: The fewest and the most words in a term, or characters for ``"char_wb"``.
        stop_words: A language or a list of words, dropped before n-grams are made.
        lowercase: Whether to put the text in lower case.
        strip_accents: ``"unicode"`` drops accents; ``"ascii"`` then drops all that is not ASCII.
        min_df: When scoring, set aside terms in fewer documents; a float is a share of them.
        max_df: Likewise, in more documents.
        binary: Count a term once in a document, however often it occurs.
        analyzer: ``"word"``, or ``"char_wb"`` for runs of characters within words.
        token_pattern: A regular expression for a token, in place of the rules in docs/text.md.
        tokenizer: A function from a text to its tokens, likewise; both are much slower. Or
            ``"jieba"``, which cuts Chinese into words and needs the extra ``chinese``.
        stem: A language, whose Snowball stemmer makes one term of a word's forms.
        emoji: Whether each emoji is a term.
        label_bins: Cut numeric labels into this many classes, at their quantiles.
        memory_limit: Bytes, or a size such as ``"2GB"``, past which a growing vocabulary raises
            `MemoryError`. By default, half of the memory.
        n_threads: By default, all the cores that the process may use.

    >>> counts = count_text(["Late goal!", "A late vote"], ["sport", "news"], ngram_range=(1, 2))
    >>> counts.features.tolist()
    ['goal', 'late', 'late goal', 'late vote', 'vote']
    """
    terms = Analyzer(
        ngram_range,
        stop_words,
        lowercase,
        strip_accents,
        binary,
        analyzer,
        token_pattern,
        tokenizer,
        stem,
        emoji,
    )
    request = Method(
        min_df=min_df,
        max_df=max_df,
        memory_limit=memory_limit,
        n_threads=n_threads,
        conditional=given is not None,
    )
    options = Options(pipeline.settle(request, "text"), terms, label_bins=label_bins)
    return Counts(
        pipeline.count(Rows(texts, labels, sample_weight, given), options, everything=True)
    )


@public
def read(
    paths: FilePath | Iterable[FilePath],
    *,
    text: str | Sequence[str] = (),
    label: str | None = None,
    weight: str | None = None,
    exclude: str | Sequence[str] = (),
    given: str | Sequence[str] = (),
    nominal: str | Sequence[str] = (),
    label_separator: str | None = None,
    label_from: str | None = None,
    lines: bool = False,
    skip_rows: int = 0,
    input_format: str | None = None,
    header: bool = True,
    encoding: str = "utf-8",
    delimiter: str | None = None,
    quote: str | None = None,
    sheet: str | None = None,
) -> Rows:
    """Read files as the commands do; each argument is the flag of that name in docs/files.md.

    Columns go by name, or by number from 1. The text and the label are chosen, with a note, if
    only one choice is plausible. Rows without a label are left out.

    >>> rows = read("examples/headlines.csv", text="headline", label="topic")
    >>> count_text(rows.X, rows.y)
    <Counts of text: 48 rows, 3 classes, 236 features>
    """
    from chisift.files.batches import whole
    from chisift.files.readers import ReadOptions, Roles, open_dataset

    files = [paths] if isinstance(paths, str | os.PathLike) else paths
    one = [None if name is None else str(name) for name in (label, weight, sheet)]
    layout = ReadOptions(
        input_format,
        header,
        encoding,
        delimiter,
        quote,
        one[2],
        label_from=label_from,
        lines=lines,
        skip_rows=skip_rows,
    )
    roles = Roles(
        _columns(text),
        one[0],
        one[1],
        _columns(exclude),
        label_separator,
        given=_columns(given),
        nominal=_columns(nominal),
    )
    dataset = open_dataset([os.fspath(file) for file in files], layout, roles)
    rows = whole(dataset)
    for warning in dataset.warnings:
        warn(Message.of([warning]))
    return rows


@public
def load(path: FilePath, *, memory_limit: int | str | None = None) -> "Counts | TextSelector":
    """Read what `Counts.save` or `TextSelector.save` wrote. No code in the file is ever run.

    A file that is damaged, of a newer format, or larger than ``memory_limit`` (by default, half of
    the memory) raises a ``ValueError``.

    >>> import chisift, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     chisift.count_text(["late goal", "late vote"], [1, 2]).save(f"{folder}/day.counts")
    ...     load(f"{folder}/day.counts")
    <Counts of text: 2 rows, 2 classes, 3 features>
    """
    with open_archive(path, memory_limit) as archive:
        one_of("content", archive.header["content"], ("counts", "text_selector"))
        if archive.header["content"] == "counts":
            return Counts(Pass(read_table(archive)))
        from chisift.estimators.text_selector import restored

        return restored(read_choice(archive))


def _columns(given: object) -> tuple[str, ...]:
    """Return the names or numbers of one column or several, as text."""
    several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return tuple(map(str, several))
