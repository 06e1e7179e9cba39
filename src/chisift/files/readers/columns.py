"""Finding the columns that the user names, for the label, the text or another role."""

import difflib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from chisift.display import listed
from chisift.errors import Message, Option, UsageError
from chisift.files.readers.dataset import Roles
from chisift.files.readers.sources import Source, folded


def find_column(source: Source, wanted: str) -> str | None:
    """The column with that name, or else that number; None if there is none."""
    key = folded(wanted)
    alike = source.spellings.get(key, [])
    if wanted in alike:
        return wanted
    if len(alike) > 1:
        raise column_error(
            source, "{name!r} fits several columns. Give the number of one", name=wanted
        )
    if alike:
        return alike[0]
    if key.isdecimal() and len(key) < 10 and 1 <= int(key) <= len(source.columns):
        return source.columns[int(key) - 1]
    return None


def require_column(source: Source, wanted: str, purpose: str | Option) -> str:
    """Like ``find_column``, with an error that lists the columns."""
    if (name := find_column(source, wanted)) is None:
        near = "".join(
            f" (is it {each!r}?)"
            for each in difflib.get_close_matches(wanted, source.columns[:1000], 1)
        )
        raise column_error(
            source, "there is no column {name!r} for {it}{near}", name=wanted, it=purpose, near=near
        )
    return name


def resolve_roles(source: Source, roles: Roles, need_label: bool) -> Roles:
    """Put real column names in place of what the user typed."""

    def resolve(wanted: Iterable[str | None], option: str, needed: bool) -> tuple[str, ...]:
        names = (
            require_column(source, name, Option(option)) if needed else find_column(source, name)
            for name in wanted
            if name is not None
        )
        return tuple(dict.fromkeys(name for name in names if name is not None))

    roles = replace(
        roles,
        text=resolve(roles.text, "text", True),
        label=next(iter(resolve([roles.label], "label", need_label)), None),
        weight=next(iter(resolve([roles.weight], "weight", need_label)), source.style.weights),
        given=resolve(roles.given, "given", need_label),
        groups=next(iter(resolve([roles.groups], "groups", need_label)), None),
        exclude=resolve(roles.exclude, "exclude", need_label),
        nominal=resolve(roles.nominal, "nominal", False),
        numeric=resolve(roles.numeric, "numeric", False),
    )
    if roles.weight == source.style.weights and roles.weight in roles.exclude:
        roles = replace(roles, weight=None)
    if twice := [name for name, n in Counter(roles.assigned).items() if n > 1]:
        raise UsageError(
            "{name}: column {column!r} has two roles. "
            "Give it to only one of {text}, {label}, {weight}, {given}, {groups} and {exclude}.",
            name=source.name,
            column=twice[0],
        )
    return roles


def unassigned(source: Source, roles: Roles) -> list[str]:
    """The columns that have no role."""
    taken = {*roles.assigned, *source.aside}
    return [name for name in source.columns if name not in taken]


def settle_aside(sources: Sequence[Source]) -> None:
    """Leave a column of the first file aside only if all the rows of all the files allow it."""
    first, *others = sources
    for source in sources if first.aside else ():
        source.settle()
    kept = {name for source in others for name in source.columns if name not in source.aside}
    first.aside = tuple(name for name in first.aside if name not in kept)


def column_error(source: Source, template: str, /, **values: object) -> ValueError:
    """Return an error that lists the columns."""
    names = (f"{number} {name[:40]!r}" for number, name in enumerate(source.columns, 1))
    return UsageError(
        "{name}: {problem}. The columns are {names}.{advice}",
        name=source.name,
        problem=Message(template, **values),
        names=listed(names, 50),
        advice=source.advice and Message.of([" ", source.advice]),
    )
