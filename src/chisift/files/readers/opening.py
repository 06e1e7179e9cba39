"""Opening inputs: which reader takes each, or why none does."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from chisift.display import counted, listed
from chisift.errors import UsageError
from chisift.files.formats import FORMATS, format_of, plain_name
from chisift.files.readers.arff import ArffSource
from chisift.files.readers.dataset import Reader, ReadOptions, Roles
from chisift.files.readers.delimited import DelimitedSource
from chisift.files.readers.documents import (
    DocumentSource,
    FastTextSource,
    OneClassSource,
    class_named,
)
from chisift.files.readers.parquet import ParquetSource
from chisift.files.readers.records import JsonSource
from chisift.files.readers.rows import RowReader
from chisift.files.readers.sources import InputFile, Source

# Formats that chisift does not read, and the line of Python that does.


class _Format(NamedTuple):
    name: str
    #: How its names end or, for a folder, patterns of what it holds.
    extensions: tuple[str, ...]
    #: What its files start with, if that tells them from all others.
    signatures: tuple[bytes, ...]
    loader: str
    advice: str = "pass that to chisift.score"

    def refusal(self, name: str) -> ValueError:
        return ValueError(
            f"{name} is {self.name}, which chisift does not read. In Python, load it with "
            f"{self.loader.format(repr(name))}, and {self.advice}."
        )


_OF_CELLS = "pass it to chisift.score, with the name of a column of its obs"
_OF_BATCHES = "pass pyarrow.Table.from_batches of that to chisift.score"
_FORMATS = (
    _Format("a Stata file", (".dta",), (b"<stata_dta>",), "pandas.read_stata({})"),
    _Format("an SPSS file", (".sav", ".zsav"), (b"$FL2@", b"$FL3@"), "pandas.read_spss({})"),
    _Format("a SAS file", (".sas7bdat", ".xpt"), (), "pandas.read_sas({})"),
    _Format(
        "an R file",
        (".rds", ".rda", ".rdata"),
        (),
        "pyreadr.read_r({})",
        "pass a table of that to chisift.score",
    ),
    _Format("a Feather file", (".feather", ".arrow"), (b"ARROW1\0",), "pandas.read_feather({})"),
    _Format("a Matrix Market file", (".mtx",), (b"%%MatrixMarket",), "scipy.io.mmread({})"),
    _Format(
        "a MATLAB file",
        (".mat",),
        (b"MATLAB 5.0 MAT",),
        "scipy.io.loadmat({})",
        "pass a matrix of that to chisift.score",
    ),
    _Format("a NumPy array", (".npy",), (b"\x93NUMPY",), "numpy.load({})"),
    _Format(
        "a NumPy archive",
        (".npz",),
        (),
        "scipy.sparse.load_npz({0}), or numpy.load({0}) if it is dense",
    ),
    _Format(
        "an AnnData file",
        (".h5ad",),
        (),
        "anndata.read_h5ad({})",
        _OF_CELLS,
    ),
    _Format(
        "an HDF5 file",
        (".h5", ".hdf5"),
        (b"\x89HDF\r\n",),
        "scanpy.read_10x_h5({0}) if it is from 10x Genomics, or else pandas.read_hdf({0}) or h5py",
        "pass its matrix or table to chisift.score",
    ),
)
#: Folders, each with the patterns of files that tell it. A table's log says which of its parts are
#: live, so reading them all would count deleted rows.
_FOLDERS = (
    _Format("a Delta table", ("_delta_log",), (), "deltalake.DeltaTable({}).to_pyarrow_dataset()"),
    _Format(
        "an Iceberg table",
        ("metadata/*.metadata.json",),
        (),
        "duckdb.table_function('iceberg_scan', [{}])",
    ),
    _Format("a Hudi table", (".hoodie",), (), "hudi.HudiTable({}).read_snapshot()", _OF_BATCHES),
    _Format("a 10x Genomics matrix", ("*matrix.mtx*",), (), "scanpy.read_10x_mtx({})", _OF_CELLS),
)


def refuse_foreign_format(file: InputFile) -> None:
    """Refuse a file whose extension or first bytes are those of another program's format."""
    extension = plain_name(file.name).suffix.lower()
    with file.open_bytes() as stream:
        start = stream.read(32)
    by_name = (each for each in _FORMATS if extension in each.extensions)
    by_content = (each for each in _FORMATS if start.startswith(each.signatures))
    if found := next(by_name, None) or next(by_content, None):
        raise found.refusal(file.name)


def refuse_foreign_folder(folder: InputFile) -> None:
    """Refuse a folder that is one table or matrix in another program's format."""
    for each in _FOLDERS:
        if any(folder.path.glob(*each.extensions)):
            raise each.refusal(folder.name)


# Finding what each input holds, and choosing its reader.

_SVMLIGHT_START = re.compile(
    rb"\s*+(#.*+\s*+)*+([-+\d.,]++|\d+:[-+\d.eE]+)([ \t]+qid:\d+)?( +\d+:[-+\d.eE]+)++ *(#|\r?\n|$)"
)
_FASTTEXT_START = re.compile(rb"\s*+(.*[ \t\v\f\r])?__label__[^\s,;]")
_README = re.compile(r"(read_?me|licen[cs]e|copying|citation)(\.\w+)?", re.IGNORECASE)
_DESCRIPTIONS = (".md", ".pdf", ".names")


def open_paths(
    paths: Sequence[str], options: ReadOptions, roles: Roles, need_label: bool
) -> Reader:
    """Do the work of `open_dataset`."""
    _check(paths, options)
    files = [InputFile.named(path, options.encoding) for path in paths]
    if options.label_from:
        found = list(_open_classes(files, options, roles))
    else:
        found = [_open(file, options, roles) for file in files]
    sources = [each for each in found if isinstance(each, Source)]
    if matrices := [each for each in found if isinstance(each, InputFile)]:
        from chisift.files.readers.svmlight import MatrixReader

        if sources:
            name = matrices[0].name
            raise ValueError(f"{name} is svmlight and other inputs are not. Read it separately.")
        return MatrixReader(matrices, roles)
    _agree(sources)
    if options.label_from and need_label and roles.label not in (None, sources[0].label_column):
        raise UsageError("{label} and {label_from} both say what the label is. Give one of them.")
    return RowReader(sources, roles, need_label, options.decimal)


def _check(paths: Sequence[str], options: ReadOptions) -> None:
    if options.format not in (None, *FORMATS):
        said = "{input_format} takes {known}, not {value!r}."
        raise UsageError(said, known=", ".join(FORMATS), value=options.format)
    if options.label_from not in (None, "file", "folder"):
        raise UsageError(
            "{label_from} takes file or folder, not {value!r}.", value=options.label_from
        )
    if not (isinstance(options.skip_rows, int) and 0 <= options.skip_rows < 2**31):
        raise UsageError("{skip_rows} takes a whole number from 0, not {n!r}.", n=options.skip_rows)
    if options.label_from and "-" in paths:
        raise UsageError("Standard input has no name for {label_from} to take. Name the files.")
    if not paths:
        raise ValueError("There is nothing to read. Name a file or folder, or - for a pipe.")


def _agree(sources: list[Source]) -> None:
    """Give every file lists of labels, or weights, if one of them has."""
    texts = [each for each in sources if isinstance(each, FastTextSource)]
    several = any(each.several for each in texts)
    for text in texts:
        text.several = several
    if any(each.style.weights for each in sources):
        for each in sources:
            if isinstance(each, ArffSource):
                each.add_weights()


def _holds_files(file: InputFile, options: ReadOptions) -> bool:
    is_archive = file.name.lower().endswith(".zip") and options.format != "excel"
    return is_archive or file.path.is_dir()


def _open(file: InputFile, options: ReadOptions, roles: Roles) -> Source | InputFile:
    """Return an input's source, or the file itself if it is svmlight."""
    if not _holds_files(file, options):
        return _open_file(file, options, roles)
    members = _contents(file)
    data = [each for each in members if not (_is_description(each) or _is_bookkeeping(each))]
    if data and all((options.format or format_of(each.name)) == "parquet" for each in data):
        _refuse_skipping(file, options)
        return ParquetSource(file.name, data)
    if not file.path.is_dir() and (only := _only_table(data)):
        table = _open_file(only, options, roles)
        if isinstance(table, Source) and data[1:]:
            table.note("only", "left out {n} beside it.", n=counted(len(data) - 1, "other file"))
        return table
    documents = [(each, each.parts[0]) for each in members if len(each.parts) > 1]
    if not documents:
        raise UsageError(
            "{name} has no folders in it, and {files}. Put each class's documents in a folder of "
            "its own, pass {label_from:file} if each file is a class or {label_from:folder} if "
            "this is one, or name the files to read{first}.",
            name=file.name,
            files=counted(len(members), "file"),
            first="" if file.path.is_dir() else " after unpacking them",
        )
    if not options.lines and _are_tables([each for each, _ in documents]):
        raise UsageError(
            "{name} has tables in its folders, such as {first}. Name the files to read{unpack}, "
            "or pass {label_from:folder} if each folder is a class.",
            name=file.name,
            first=documents[0][0].name,
            unpack="" if file.path.is_dir() else " after unpacking them",
        )
    source = _documents(file.name, documents, options)
    if loose := len(members) - len(documents):
        source.note("loose", "left out {n} outside the class folders.", n=counted(loose, "file"))
    return source


def _are_tables(files: list[InputFile]) -> bool:
    return all(format_of(each.name) for each in files)


def _only_table(members: list[InputFile]) -> InputFile | None:
    """The one table in an archive, unless it merely goes with a corpus in class folders."""
    tables = [each for each in members if format_of(each.name)] or members
    others = [each for each in members if each is not tables[0]]
    return tables[0] if len(tables) == 1 and _n_folders(others) < 2 else None


def _n_folders(members: list[InputFile]) -> int:
    return len({each.parts[0] for each in members if len(each.parts) > 1})


def _contents(file: InputFile) -> list[InputFile]:
    """A folder's files; or an archive's, from within any folder that merely wraps them."""
    if file.path.is_dir():
        refuse_foreign_folder(file)
    members = file.members()
    while not file.path.is_dir():
        data = [each for each in members if not _is_description(each)]
        if len({each.parts[0] for each in data}) != 1 or any(len(each.parts) == 1 for each in data):
            break
        levels = zip(*(each.parts[:-1] for each in data), strict=False)
        depth = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
        members = [replace(each, parts=each.parts[depth:]) for each in data]
    return members


def _is_readme(file: InputFile) -> bool:
    return len(file.parts) == 1 and bool(_README.fullmatch(file.parts[0]))


def _is_description(file: InputFile) -> bool:
    return _is_readme(file) or (len(file.parts) == 1 and file.name.lower().endswith(_DESCRIPTIONS))


def _is_bookkeeping(file: InputFile) -> bool:
    """Whether it is such as Spark's ``_SUCCESS``."""
    return any(part.startswith("_") and "=" not in part for part in file.parts)


def _open_classes(
    files: list[InputFile], options: ReadOptions, roles: Roles
) -> Iterator[Source | InputFile]:
    """Open inputs whose names are their classes: each table apart, and all documents as one."""
    documents = []
    for file in files:
        members = _contents(file) if _holds_files(file, options) else [file]
        if options.label_from == "file":
            members = [each for each in members if not _is_readme(each)]
            labels = [plain_name(each.name).stem for each in members]
        elif len(files) == 1 and not options.among_others and _n_folders(members) > 1:
            members = [each for each in members if len(each.parts) > 1]
            if not _are_tables(members):
                yield _open(file, options, roles)
                return
            labels = [each.parts[0] for each in members]
        else:
            path = Path(os.path.normpath(file.path.absolute()))
            own = path.name if path.is_dir() else path.stem
            labels = [own if _holds_files(file, options) else path.parent.name] * len(members)
        if not members:
            raise ValueError(f"{file.name} has no files in it. Leave it out.")
        for member, label in zip(members, map(class_named, labels), strict=True):
            if options.lines or not (options.format or format_of(member.name)):
                documents.append((member, label))
                continue
            table = _open_file(member, options, roles)
            if isinstance(table, InputFile) or table.text_columns:
                said = "{name} has labels of its own. Leave out {label_from}."
                raise UsageError(said, name=member.name)
            yield OneClassSource(table, str(options.label_from), label)
    if documents:
        source = _documents(listed((file.name for file in files), 3), documents, options)
        label, n = Counter(label for _, label in documents).most_common(1)[0]
        if options.label_from == "file" and n > 1:
            said = (
                "files of one name, such as {name!r}, make one class. See also {label_from:folder}."
            )
            source.note("pooled", said, name=label)
        yield source


def _documents(name: str, files: list[tuple[InputFile, str]], options: ReadOptions) -> Source:
    if not options.lines:
        _refuse_skipping(files[0][0], options)
    return DocumentSource(name, files, options)


def _open_file(file: InputFile, options: ReadOptions, roles: Roles) -> Source | InputFile:
    if not (options.format or format_of(file.name)):
        refuse_foreign_format(file)
    format = options.format or format_of(file.name) or _format_by_content(file, options)
    if options.lines and format != "fasttext":
        return DocumentSource(file.name, [(file, class_named(plain_name(file.name).stem))], options)
    if format in ("csv", "tsv"):
        return DelimitedSource(file, options, roles, usual="\t" if format == "tsv" else ",")
    if format == "excel":
        from chisift.files.readers.excel import ExcelSource  # Calamine is slow to load

        return ExcelSource(file, options, roles)
    _refuse_skipping(file, options)
    if format == "parquet":
        return ParquetSource(file.name, [file])
    if format == "svmlight":
        return file
    if format == "arff":
        return ArffSource(file)
    return JsonSource(file, roles) if format == "jsonl" else FastTextSource(file)


def _format_by_content(file: InputFile, options: ReadOptions) -> str:
    with file.open_utf8() as stream:
        start = stream.read(1 << 20)
    if b"\0\0\0" in start[:512]:
        raise file.not_text()
    if _SVMLIGHT_START.match(start):
        return "svmlight"
    laid_out = options.delimiter is not None or not options.header
    return "fasttext" if _FASTTEXT_START.match(start) and not laid_out else "csv"


def _refuse_skipping(file: InputFile, options: ReadOptions) -> None:
    if options.skip_rows:
        raise UsageError(
            "{skip_rows} has no meaning for {name}. It is for CSV, workbooks and {lines:True}.",
            name=file.name,
        )
