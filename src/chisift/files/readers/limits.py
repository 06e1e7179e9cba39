"""How much is read at a time, and the sizes past which input is refused."""

from chisift.errors import UsageError

BATCH_BYTES = 8 << 20
MAX_ROW_BYTES = 64 << 20
MAX_CLASSES = 10_000
MAX_FEATURE_INDEX = 1 << 26


def row_too_long(where: str) -> ValueError:
    """The error for a row past the limit."""
    return UsageError(
        "{where} holds a row of more than {max_row_bytes} MB, which is the limit. "
        "Check {input_format}, or split that row into shorter documents.",
        where=where,
        max_row_bytes=MAX_ROW_BYTES >> 20,
    )
