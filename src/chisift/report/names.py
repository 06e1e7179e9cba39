"""The names of files: those that a page may have, and how it shows others. Light to import."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from chisift.files.readers import compression_of, format_of

PICTURES = (".png", ".svg", ".pdf")
#: Beside those and the formats that are read.
_OTHER_FORMATS = (
    *(".jpg", ".jpeg", ".gif", ".webp", ".tif", ".tiff", ".eps"),
    *(".txt", ".md", ".tex", ".rtf", ".doc", ".docx", ".odt", ".pptx", ".ipynb"),
    *(".zip", ".npz", ".counts", ".selector"),
)


def check_page_name(path: str | os.PathLike[str]) -> None:
    """Refuse a report whose name promises another format."""
    name, suffix = os.fspath(path), Path(path).suffix.lower()
    if suffix in PICTURES + _OTHER_FORMATS or format_of(name) or compression_of(name):
        remedy = ", and print the page from a browser" if suffix == ".pdf" else ""
        raise ValueError(
            f"A report is an HTML page, and {name} is named as {suffix}. "
            f"End its name in .html{remedy}."
        )


def without_folders(text: str, paths: Iterable[str]) -> str:
    """Return a text in which each path, as typed or in full, is cut down to its last name.

    >>> without_folders("Read ../me/a.csv and /srv/mail/x/1.txt.", ["../me/a.csv", "/srv/mail/"])
    'Read a.csv and mail/x/1.txt.'
    """
    names = {
        spelling: Path(os.path.abspath(path)).name  # noqa: PTH100 - a link keeps its own name
        for path in paths
        for form in (path.rstrip("/\\"), str(Path(path)), os.path.realpath(path))
        for spelling in (form, repr(form)[1:-1])
        if len(Path(spelling).parts) > 1
    }
    if not names:
        return text
    known = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    start = r"(?:(?<![\w./\\])|(?<=^-\w))"  # not inside another name, but perhaps after -o
    return re.sub(f"{start}(?:{known})", lambda found: names[found[0]], text)
