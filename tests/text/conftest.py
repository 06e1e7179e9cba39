import pyarrow.parquet as pq
import pytest

from chisift.inputs import documents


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
