"""Examples in the docs run in a folder of their own, beside a copy of examples/."""

import shutil

import pytest


@pytest.fixture(autouse=True)
def _folder_for_examples(request, tmp_path_factory, monkeypatch):
    if isinstance(request.node, pytest.DoctestItem):
        folder = tmp_path_factory.mktemp("docs")
        shutil.copytree(request.config.rootpath / "examples", folder / "examples")
        monkeypatch.chdir(folder)
        monkeypatch.setenv("MPLBACKEND", "agg")
