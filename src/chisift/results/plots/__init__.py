"""Matplotlib figures that fit a journal's column and can be read in grey."""

from importlib.util import find_spec

if find_spec("matplotlib") is None:
    raise ModuleNotFoundError("Plots need Matplotlib. Install it with: pip install matplotlib")
