"""Filling in a page's template. Everything that goes in is escaped."""

import os
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import jinja2

from chisift import __version__, display
from chisift.arrays import Plain
from chisift.atomic import replacing
from chisift.errors import Option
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


def write_page(path: FilePath, template: str, heading: Heading, content: Plain) -> None:
    """Write a page, whole or not at all."""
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
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    heading = _discreet(heading, [*heading.files, os.fspath(path)])
    page = environment.get_template(template).render(content, heading=heading, version=__version__)
    with replacing(path) as scratch:
        scratch.write_text(page, "utf-8", "replace")


def _discreet(heading: Heading, paths: list[str]) -> Heading:
    def cut(lines: Sequence[str]) -> list[str]:
        return [without_folders(line, paths) for line in lines]

    return replace(
        heading,
        summary=cut(heading.summary),
        notes=cut(heading.notes),
        warnings=list(dict.fromkeys(cut(heading.warnings))),
        command=shlex.join(cut(shlex.split(heading.command or ""))),
    )
