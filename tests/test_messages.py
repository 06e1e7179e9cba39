import ast
import doctest
import pickle
import shutil

import pytest

import chisift
from chisift.errors import DataError, Message, Option, UsageError, spelt


def test_an_error_carries_its_options_through_a_pickle():
    with pytest.raises(ValueError, match="Lower min_df or raise max_df") as caught:
        chisift.count_text(["aa", "bb"], [0, 1]).score(min_df=5)
    error = pickle.loads(pickle.dumps(caught.value))
    assert spelt(error, lambda option: option.name.upper()).endswith("MIN_DF or raise MAX_DF.")


def test_users_text_is_never_taken_for_an_option():
    error = UsageError("{file}: lower {min_df}.", file="{min_df} min_df.csv")
    assert spelt(error, lambda option: "--flag") == "{min_df} min_df.csv: lower --flag."
    fault = DataError("holds {x}", Message("Use {bins:mdl}."), None, 0).shifted(5, 1).named("ab")
    assert str(pickle.loads(pickle.dumps(fault))) == "Column 'b' holds {x}. Use bins='mdl'."
    assert Option("bins", "mdl") in fault.args[0].parts


def test_no_template_is_an_f_string(request):
    """One would let a brace in a user's text be read as a field."""
    templates = [
        (path.name, call.lineno, call.args[0])
        for path in (request.config.rootpath / "src").rglob("*.py")
        for call in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(call, ast.Call)
        and getattr(call.func, "id", "") in ("Message", "UsageError", "warn")
    ]
    assert len(templates) > 20
    assert [each[:2] for each in templates if isinstance(each[2], ast.JoinedStr)] == []


def test_the_examples_of_the_public_names(request, tmp_path, monkeypatch):
    """Their public address hides them from pytest's own search."""
    shutil.copytree(request.config.rootpath / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names = {name: getattr(chisift, name) for name in chisift.__all__}
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS)
    for name, public in names.items():
        for example in doctest.DocTestFinder().find(public, name, False, dict(names)):
            runner.run(example)
    assert runner.tries > 15
    assert runner.failures == 0
