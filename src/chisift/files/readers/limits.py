"""How much is read at a time, and the sizes past which input is refused."""

from chisift.errors import UsageError

BATCH_BYTES = 8 << 20
#: Counting a table costs something for each column of each batch, so its batches are larger.
TABLE_BATCHES = 4
MAX_ROW_BYTES = 64 << 20
MAX_CLASSES = 10_000
MAX_JSON_KEYS = 100_000
#: Rows × keys may pass a JSON file's bytes by this much, as where few rows have each key.
MAX_JSON_GAPS = 100_000_000
MAX_ARCHIVE_BYTES = 16 << 30
MAX_WORKBOOK_BYTES = 1 << 30
#: Of the rectangle that holds a sheet's values, and of a sparse ARFF file written out in full.
MAX_SHEET_CELLS = 40_000_000
MAX_ARFF_CELLS = 250_000_000


def row_too_long(name: str) -> ValueError:
    """The error for a row past the limit."""
    return UsageError(
        "{name} holds a row of more than {most} MB, which is the limit. "
        "Check {input_format}, or split that row into shorter documents.",
        name=name,
        most=MAX_ROW_BYTES >> 20,
    )
