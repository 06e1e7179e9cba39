from pathlib import Path

import pandas as pd
import pytest


@pytest.fixture
def headlines():
    return Path(__file__).parents[2] / "examples" / "headlines.csv"


@pytest.fixture
def news(headlines):
    data = pd.read_csv(headlines)
    return data.headline, data.topic
