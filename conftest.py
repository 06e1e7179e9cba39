"""Examples in the docs run in a folder of their own, beside a copy of examples/.

No test leaves a record of the files that it wrote in the user's cache.
"""

import shutil

import pytest


@pytest.fixture(autouse=True, scope="session")
def _cache_of_their_own(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def _folder_for_examples(request, tmp_path_factory, monkeypatch):
    if isinstance(request.node, pytest.DoctestItem):
        folder = tmp_path_factory.mktemp("docs")
        shutil.copytree(request.config.rootpath / "examples", folder / "examples")
        monkeypatch.chdir(folder)
        monkeypatch.setenv("MPLBACKEND", "agg")
