"""Keeping output from harming the input, or whoever opens it."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

_FORMULA = re.compile(r"\s*[-+=@＝＋－＠].|[\t\r]", re.DOTALL)
_NUMBER = re.compile(r" *[-+](\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)? *")


def check_output(path: str | os.PathLike[str], inputs: Sequence[str]) -> None:
    """Refuse a path that is an input under any name, or lies inside an input folder."""
    target = Path(path).resolve()
    for name in inputs:
        source = Path("/dev/stdin" if name == "-" else name)  # the shell may have opened a file
        if not source.exists():
            continue
        if target.exists() and target.samefile(source):
            raise ValueError(f"Writing {path} would replace the input. Choose another name.")
        if source.is_dir() and target.is_relative_to(source.resolve()):
            raise ValueError(f"{path} is inside the input folder {name}. Write it elsewhere.")


def spreadsheet_text(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula.

    >>> [spreadsheet_text(text) for text in ("=1+1", "@user", "-1", "plain")]
    ["'=1+1", "'@user", '-1', 'plain']
    """
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
