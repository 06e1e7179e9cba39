"""Files to batches of labelled rows.

Importing this package loads no third-party library, and each format's own is loaded only when
that format is read.
"""

from chisift.files.readers.dataset import Batch, Dataset
from chisift.files.readers.formats import FORMATS, open_dataset
from chisift.files.readers.options import ReadOptions, Roles

__all__ = ["FORMATS", "Batch", "Dataset", "ReadOptions", "Roles", "open_dataset"]
