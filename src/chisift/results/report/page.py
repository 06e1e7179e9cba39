"""Writing a page that gives away no folder and runs no text."""

import base64
import gzip
import json
import os
import re
import shlex
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import urlencode

import jinja2

from chisift import __version__, display
from chisift.arrays import Plain
from chisift.atomic import replacing
from chisift.errors import Option, spelt
from chisift.files.formats import FilePath, check_page_name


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


#: A value that a message quotes, perhaps cut short, and what is before it if it is no cell.
_QUOTED = re.compile(
    r"""(?P<no_cell>(?:[Cc]olumn|sheet|attribute,|Not ranked:) |\w=)?"""
    r"""(?<!\w)(?P<mark>['"])(?P<value>(?:\\.|[^\\])*?)(?:(?P=mark)(?!\w)|$)"""
)
_FILTERS = ("number", "percentage", "pvalue", "printable", "counted", "plural")
#: Flags whose values are cells of the data, or the address of a machine.
_PRIVATE_FLAGS = ("--lookup", "--scheduler")


@dataclass(frozen=True)
class Heading:
    """What the front end has to say of how a page came about."""

    summary: Sequence[str] = ()
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    command: str | None = None
    #: Every path that was typed. The page shows their last names alone.
    files: Sequence[str] = ()
    #: How the front end writes an option.
    spell: Callable[[Option], str] = str
    #: The names that the page shows anyway. Any other value that a message quotes is withheld.
    public: Collection[str] = ()

    def discreet(self, message: str) -> str:
        """Spell a message without folders, and without the cells that it gives as examples."""

        def withheld(found: re.Match[str]) -> str:
            return found[0] if found["no_cell"] or found["value"] in self.public else "…"

        return _QUOTED.sub(withheld, without_folders(spelt(message, self.spell), self.files))


def write_page(
    path: FilePath, template: str, heading: Heading, content: Plain, data: Plain
) -> None:
    """Write a page, whole or not at all. Its template gets ``content``, its script ``data``."""
    check_page_name(path)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("chisift.results.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {name: getattr(display, name) for name in _FILTERS}
    environment.globals |= {"version": __version__, "address": _address}
    heading = _discreet(heading, [*heading.files, os.fspath(path)])
    page = environment.get_template(template).render(content, heading=heading, data=_packed(data))
    with replacing(path) as scratch:
        scratch.write_text(page, "utf-8", "replace")


def _discreet(heading: Heading, paths: list[str]) -> Heading:
    heading = replace(heading, files=paths)

    def cut(messages: Sequence[str]) -> list[str]:
        return list(dict.fromkeys(map(heading.discreet, messages)))

    words = shlex.split(heading.command or "")
    return replace(
        heading,
        summary=[without_folders(line, paths) for line in heading.summary],
        notes=cut(heading.notes),
        warnings=cut(heading.warnings),
        command=shlex.join(
            without_folders(_without_value(word, before), paths)
            for before, word in zip(["", *words], words, strict=False)
        ),
    )


def _without_value(word: str, before: str) -> str:
    flag, is_joined, _ = word.partition("=")
    if before in _PRIVATE_FLAGS:
        return "..."
    return f"{flag}=..." if is_joined and flag in _PRIVATE_FLAGS else word


def _address(fields: Plain) -> str:
    return "#" + urlencode({name: display.printable(value) for name, value in fields.items()})


def _packed(data: Plain) -> str:
    """Return JSON, compressed and in Base64, in which no text can end its script element."""
    text = json.dumps(data, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    return base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()
