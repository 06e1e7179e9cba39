import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def news(shared):
    """The ends of 300 posts of four groups, so that the headers give nothing away."""
    posts = pd.read_parquet(shared / "20news.parquet")
    posts = posts[posts["label"].isin(sorted(set(posts["label"]))[::5])].sample(300, random_state=0)
    return posts["text"].str[-400:].tolist(), posts["label"].to_numpy(object)


@pytest.fixture(scope="session")
def stories(shared):
    """Reuters stories, each with some or none of five labels."""
    some = pd.read_parquet(shared / "reuters.parquet")[:400]
    common = {"earn", "acq", "grain", "wheat", "crude"}
    return some["text"].tolist(), [common.intersection(labels) for labels in some["labels"]]


@pytest.fixture
def counts():
    generator, y = np.random.default_rng(0), np.arange(90) % 3
    return generator.poisson(1.0 + (np.arange(12) % 6 == y[:, None])), y
