"""Formats that chisift does not read, and the line of Python that does."""

from typing import NamedTuple

from chisift.files.formats import plain_name
from chisift.files.readers.sources import InputFile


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


_OF_CELLS = "pass its .X and a column of its .obs to chisift.score"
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
