"""docs/api.md names everything that is public."""

import inspect
import re

import pytest

import chisift


@pytest.mark.parametrize("name", chisift.__all__)
def test_every_public_name_is_documented(name, request):
    pages = (request.config.rootpath / "docs" / page for page in ("api.md", "choosing.md"))
    words = set(re.findall(r"\w+", " ".join(page.read_text("utf-8") for page in pages)))
    public = getattr(chisift, name)
    names = {name}
    if inspect.isfunction(public) or name.endswith("Selector"):
        names |= set(inspect.signature(public).parameters) - {"text_options"}
    if inspect.isclass(public):
        own = (vars(each) for each in public.__mro__ if each.__module__.startswith("chisift"))
        names |= {member for members in own for member in members if not member.startswith("_")}
    assert public.__doc__
    assert {each for each in names - words if not each.endswith("_request")} == set()
