import os
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from hypothesis import settings

from chisift.data import documents

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of real data that lies beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop(f"the real data is not at {folder}")
    return folder


@pytest.fixture(scope="session")
def posts(shared):
    """Every tenth post of 20 Newsgroups, in ASCII, and its newsgroup."""
    table = pq.read_table(shared / "20news.parquet").to_pydict()
    texts = [text.encode("ascii", "ignore").decode() for text in table["text"][::10]]
    return texts, table["label"][::10]


@pytest.fixture
def tiny_pieces(monkeypatch):
    """Make a few short texts fill many pieces and batches, as a large corpus does."""
    monkeypatch.setattr(documents, "PIECE", 50)
    monkeypatch.setattr(documents, "_PIECES_A_BATCH", 3)
