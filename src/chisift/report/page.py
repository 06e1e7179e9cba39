"""Filling in a page's template. Everything that goes in is escaped."""

from collections.abc import Sequence
from dataclasses import dataclass

import jinja2

from chisift import __version__, display
from chisift.arrays import Plain
from chisift.atomic import replacing
from chisift.files.archive import FilePath


@dataclass(frozen=True)
class Heading:
    """What every page says of how it came about."""

    summary: list[str]
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    command: str | None = None


def write_page(path: FilePath, template: str, heading: Heading, content: Plain) -> None:
    """Write a page, whole or not at all."""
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
    page = environment.get_template(template).render(content, heading=heading, version=__version__)
    with replacing(path) as scratch:
        scratch.write_text(page, "utf-8", "replace")
