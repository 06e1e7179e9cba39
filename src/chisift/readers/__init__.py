"""Files to batches of labelled rows.

Importing this package loads no third-party library, and each format's own is loaded only when
that format is read.
"""

from chisift.readers.dataset import Batch, Dataset
from chisift.readers.formats import FORMATS, open_dataset
from chisift.readers.options import ReadOptions, Roles

__all__ = ["FORMATS", "Batch", "Dataset", "ReadOptions", "Roles", "open_dataset"]
