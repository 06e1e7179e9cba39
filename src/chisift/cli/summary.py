"""The lines that say what was read."""

from chisift.cli.inputs import Inputs
from chisift.counting.table import Table
from chisift.display import counted


def summary(inputs: Inputs, table: Table, method: str | None = None) -> list[str]:
    """Say what was read, how much it came to, and how it was scored."""
    sizes = ((table.n_rows, "row"), (len(table.classes), "class"), (table.n_features, inputs.noun))
    scored = f" Method: {method}." if method else ""
    return [source(inputs), f"{', '.join(counted(*size) for size in sizes)}.{scored}"]


def source(inputs: Inputs) -> str:
    """Say which files and columns were read."""
    files = ["standard input" if name == "-" else name for name in inputs.flags["files"]]
    read = "Read " + (", ".join(files) if len(files) <= 3 else counted(len(files), "file"))
    if inputs.saved or inputs.kind == "matrix" or inputs.dataset.style.format == "folders":
        return f"{read}."
    roles = inputs.dataset.roles
    used = {"text": roles.text, "labels": [roles.label], "weights": [roles.weight]}
    parts = (
        f"{role} from {', '.join(map(repr, names))}" for role, names in used.items() if any(names)
    )
    return f"{read}: {'; '.join(parts)}."
