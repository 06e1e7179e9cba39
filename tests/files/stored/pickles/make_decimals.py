"""How ee24bda-decimals.pickle was made, with that commit on the path. The file never changes.

It has a selector that was fitted on decimals, beside the matrix that it gave for them.
"""

import pickle
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd

import chisift

CENTS = np.repeat([35, 57, 69, 81, 91], 40)
PRICES = pd.DataFrame({"price": [Decimal(int(each)) / 100 for each in CENTS]})

if __name__ == "__main__":
    selector = chisift.TableSelector("all").fit(PRICES, CENTS == 57)
    stored = selector, selector.transform(PRICES).toarray().tolist()
    Path(__file__).with_name("ee24bda-decimals.pickle").write_bytes(pickle.dumps(stored))
