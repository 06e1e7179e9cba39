"""The names of files: those that a page may have, and how it shows others. Light to import."""

import os
import re
from collections.abc import Iterable
from pathlib import Path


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
