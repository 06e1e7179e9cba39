"""Finding the columns that the user named, and choosing those that were left out."""

import re
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from chisift.files.readers.cells import as_strings, trimmed
from chisift.files.readers.options import Roles
from chisift.files.readers.source import Source

# Thai to Myanmar, Khmer, kana and Han: scripts without spaces, where two letters count as a word.
_WORD = re.compile(r"[\u0e00-\u109f\u1780-\u17ff\u3040-\u9fff]{2}|(?<!\S)\W?[^\W\d_]")


def find_column(source: Source, wanted: str) -> str | None:
    """The column with that name, or else that number; None if there is none."""
    if wanted in source.columns:
        return wanted
    key = wanted.strip().casefold()
    alike = [name for name in source.columns if name.strip().casefold() == key]
    if len(alike) > 1:
        raise _refusal(source, f"{wanted!r} fits several columns. Give the number of one")
    if alike:
        return alike[0]
    if key.isdecimal() and 1 <= int(key) <= len(source.columns):
        return source.columns[int(key) - 1]
    return None


def require_column(source: Source, wanted: str, flag: str) -> str:
    """Like ``find_column``, with an error that lists the columns."""
    if (name := find_column(source, wanted)) is None:
        raise _refusal(source, f"there is no column {wanted!r} for {flag}")
    return name


def resolve_roles(source: Source, roles: Roles, need_label: bool) -> Roles:
    """Put real column names in place of what the user typed."""

    def resolve(wanted: str | None, flag: str) -> str | None:
        if wanted is None:
            return None
        return require_column(source, wanted, flag) if need_label else find_column(source, wanted)

    roles = replace(
        roles,
        text=tuple(dict.fromkeys(require_column(source, name, "--text") for name in roles.text)),
        label=resolve(roles.label, "--label"),
        weight=resolve(roles.weight, "--weight"),
        exclude=tuple(filter(None, (resolve(name, "--exclude") for name in roles.exclude))),
    )
    used = [name for name in (*roles.text, roles.label, roles.weight) if name is not None]
    for name in used:
        if used.count(name) > 1 or name in roles.exclude:
            raise ValueError(
                f"{source.name}: column {name!r} has two roles. "
                "Give it to only one of --text, --label, --weight and --exclude."
            )
    return roles


def unassigned(source: Source, roles: Roles) -> list[str]:
    """The columns that have no role."""
    taken = {*roles.text, roles.label, roles.weight, *roles.exclude}
    return [name for name in source.columns if name not in taken]


def complete_roles(source: Source, roles: Roles) -> Roles:
    """Choose the text and the label where they were left out and only one choice is plausible."""
    if source.text_columns:
        return replace(roles, text=source.text_columns, label=source.label_column)
    if roles.label is None and source.label_column in unassigned(source, roles):
        roles = replace(roles, label=source.label_column)
        source.note("label", f"took the last attribute, {roles.label!r}, as the label (--label).")
    if roles.text and roles.label is not None:
        return roles
    free = unassigned(source, roles)
    tables = (table for table in source.tables(source.columns) if len(table))
    sample = next(tables, None)
    if sample is None:
        raise ValueError(f"{source.name} has no rows. Give a file with rows in it.")
    declared = source.style.declared
    prose = [
        name
        for name in free
        if declared.get(name, "STRING") == "STRING" and _is_prose(sample[name], len(free) <= 2)
    ]
    if not roles.text and len(prose) > 1:
        raise _refusal(source, "several columns hold text. Choose with --text, or --exclude them")
    if not roles.text and prose:
        roles = replace(roles, text=tuple(prose))
        source.note("text", f"took column {prose[0]!r} as the text (--text).")
    if roles.label is None:
        labels = [name for name in free if name not in prose]
        if len(labels) > 1:
            labels = [name for name in labels if _has_repeats(sample[name])]
        if len(labels) > 1 and next(tables, None) is None:  # a sorted file starts with one class
            labels = [name for name in labels if _n_distinct(sample[name]) > 1]
        if len(labels) != 1:
            raise _refusal(source, "cannot tell which column is the label. Choose with --label")
        roles = replace(roles, label=labels[0])
        source.note("label", f"took column {labels[0]!r} as the label (--label).")
    return roles


def _is_prose(column: pa.ChunkedArray, few_columns: bool) -> bool:
    """Whether cells are long, or else several words that seldom recur, unlike categories."""
    if column.type not in (pa.string(), pa.large_string(), pa.string_view()):
        return False
    cells = [cell[:200] for cell in column[:500].to_pylist() if cell and not cell.isspace()]
    if not cells:
        return False
    words = sum(len(_WORD.findall(cell)) for cell in cells[:100]) / len(cells[:100])
    varied = len(set(cells)) * 2 > len(cells)
    if few_columns:
        return words >= (1.5 if varied else 4)
    return words >= (2.5 if varied else 6)


def _has_repeats(column: pa.ChunkedArray) -> bool:
    return 0 < _n_distinct(column) <= 0.75 * len(column)


def _n_distinct(column: pa.ChunkedArray) -> int:
    try:
        return int(pc.count_distinct(trimmed(as_strings(column).cast(pa.string()))).as_py())
    except pa.ArrowException:  # binary data
        return 0


def _refusal(source: Source, problem: str) -> ValueError:
    names = [f"{number} {name[:40]!r}" for number, name in enumerate(source.columns[:50], 1)]
    more = f" and {len(source.columns) - 50:,} more" if len(source.columns) > 50 else ""
    hint = ""
    if source.style.delimiter and len(source.columns) == 1:
        hint = " If there should be more, pass --delimiter."
    elif source.style.header and not source.style.typed:
        hint = " If those are data, pass --no-header."
    return ValueError(f"{source.name}: {problem}. The columns are {', '.join(names)}{more}.{hint}")
