"""Filling in a page's template. Everything that goes in is escaped."""

import base64
import gzip
import json
import os
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from urllib.parse import urlencode

import jinja2

from chisift import __version__, display
from chisift.arrays import Plain
from chisift.atomic import replacing
from chisift.errors import Option, spelt
from chisift.files.archive import FilePath
from chisift.report.names import check_page_name, without_folders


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


def write_page(
    path: FilePath, template: str, heading: Heading, content: Plain, data: Plain
) -> None:
    """Write a page, whole or not at all. Its template gets ``content``, its script ``data``."""
    check_page_name(path)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("chisift.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        name: getattr(display, name) for name in ("number", "pvalue", "printable")
    }
    environment.globals |= {"version": __version__, "address": _address}
    heading = _discreet(heading, [*heading.files, os.fspath(path)])
    page = environment.get_template(template).render(content, heading=heading, data=_packed(data))
    with replacing(path) as scratch:
        scratch.write_text(page, "utf-8", "replace")


def _discreet(heading: Heading, paths: list[str]) -> Heading:
    def cut(lines: Sequence[str]) -> list[str]:
        return [without_folders(line, paths) for line in lines]

    return replace(
        heading,
        summary=cut(heading.summary),
        notes=cut(heading.notes),
        warnings=list(dict.fromkeys(cut([spelt(w, heading.spell) for w in heading.warnings]))),
        command=shlex.join(cut(shlex.split(heading.command or ""))),
    )


def _address(fields: Plain) -> str:
    return "#" + urlencode({name: display.printable(value) for name, value in fields.items()})


def _packed(data: Plain) -> str:
    """Return JSON, compressed and in Base64, in which no text can end its script element."""
    text = json.dumps(data, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    return base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()
