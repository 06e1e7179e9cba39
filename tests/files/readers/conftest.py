from types import SimpleNamespace

import pytest

from chisift.data.columns.options import ColumnOptions
from chisift.errors import UsageError, spelt
from chisift.files.batches import whole
from chisift.files.readers import ReadOptions, Roles, open_dataset
from chisift.files.readers.cells import stacked
from chisift.files.reading import _typed


def as_flag(option):
    flag = option.name.replace("_", "-")
    if isinstance(option.value, bool):
        return f"--{flag}" if option.value else f"--no-{flag}"
    return f"--{flag}" if option.value is None else f"--{flag} {option.value}"


@pytest.fixture
def save(tmp_path):
    """Write text or bytes exactly as given, and return the path."""

    def save(content, name="data.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read():
    """Read files to the end, taking the fields of ReadOptions and Roles as keywords."""

    def read(*paths, **flags):
        roles = {key: flags.pop(key) for key in Roles.__dataclass_fields__ if key in flags}
        try:
            dataset = open_dataset(list(map(str, paths)), ReadOptions(**flags), Roles(**roles))
            rows = whole(dataset)
        except UsageError as error:
            raise ValueError(spelt(error, as_flag)) from error
        return SimpleNamespace(
            dataset=dataset,
            X=_typed(rows.X, dataset, ColumnOptions()).table if dataset.kind == "table" else rows.X,
            raw=lambda: stacked(list(dataset.tables(dataset.columns))),
            weights=rows.sample_weight,
            texts=rows.X.to_pylist() if dataset.kind == "text" else [],
            labels=rows.y.to_pylist(),
            notes=" ".join(spelt(note, as_flag) for note in dataset.notes),
            warnings=" ".join(spelt(warning, as_flag) for warning in dataset.warnings),
        )

    return read
