"""Formats that chisift does not read, and the line of Python that does."""

from typing import NamedTuple

from chisift.files.readers.dataset import plain_name
from chisift.files.readers.sources import InputFile


class _Format(NamedTuple):
    name: str
    extensions: tuple[str, ...]
    #: What its files start with, if that tells them from all others.
    signatures: tuple[bytes, ...]
    loader: str
    advice: str = "pass that to chisift.score"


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
        "pass its .X and a column of its .obs to chisift.score",
    ),
)


def refuse_foreign_format(file: InputFile) -> None:
    """Refuse a file whose extension or first bytes are those of another program's format."""
    extension = plain_name(file.name).suffix.lower()
    with file.open_bytes() as stream:
        start = stream.read(32)
    for each in _FORMATS:
        if extension in each.extensions or start.startswith(each.signatures):
            raise ValueError(
                f"{file.name} is {each.name}, which chisift does not read. In Python, load it with "
                f"{each.loader.format(repr(file.name))}, and {each.advice}."
            )
