from types import SimpleNamespace

import pytest

from chisift.errors import UsageError, spelt
from chisift.files.readers import ReadOptions, Roles, open_dataset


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
            batches = list(dataset.batches())
        except UsageError as error:
            raise ValueError(spelt(error, as_flag)) from error
        texts = [batch.data.to_pylist() for batch in batches if dataset.kind == "text"]
        return SimpleNamespace(
            dataset=dataset,
            batches=batches,
            texts=[text for part in texts for text in part],
            labels=[label for batch in batches for label in batch.labels.to_pylist()],
            notes=" ".join(spelt(note, as_flag) for note in dataset.notes),
            warnings=" ".join(spelt(warning, as_flag) for warning in dataset.warnings),
        )

    return read
