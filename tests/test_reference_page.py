"""The docstrings, from which the reference is built, explain everything that is public."""

import inspect
import pydoc
import re

import pytest

import chisift


@pytest.mark.parametrize("name", chisift.__all__)
def test_every_public_name_and_argument_is_documented(name, request):
    public = getattr(chisift, name)
    assert f"`{name}" in (request.config.rootpath / "docs" / "api.md").read_text("utf-8")
    if inspect.isfunction(public) or name.endswith("Selector"):
        arguments = set(inspect.signature(public).parameters)
        assert arguments - set(re.findall(r"\w+", public.__doc__)) == set()
    if inspect.isclass(public):
        own = (vars(each) for each in public.__mro__ if each.__module__.startswith("chisift"))
        members = {each for members in own for each in members if not each.startswith("_")}
        members -= set(re.findall(r"\w+", public.__doc__))
        assert {each for each in members if not inspect.getdoc(getattr(public, each))} == set()


@pytest.mark.parametrize("name", chisift.__all__)
def test_help_names_no_private_type(name):
    page = pydoc.render_doc(getattr(chisift, name), renderer=pydoc.plaintext)
    page = re.sub(r"__annotations__ = .*", "", page)
    assert not re.search(r"annotations\.\w|collections\.abc|numpy\.ndarray\[", page)
