import pytest

import chisift
from chisift.results.report.page import without_folders


@pytest.mark.parametrize("name", ["a.pdf", "a.PNG", "a.csv", "a.xlsx", "a.json", "a.html.gz"])
def test_a_report_named_as_another_format_is_refused(news, tmp_path, name):
    with pytest.raises(ValueError, match=r"is an HTML page.*End its name in \.html"):
        chisift.count_text(*news).top().report(tmp_path / name)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", ["a.htm", "a", "a.2025", "a.csv.html"])
def test_any_other_name_gets_a_page(news, tmp_path, name):
    chisift.count_text(*news).top().report(tmp_path / name)
    assert (tmp_path / name).read_text("utf-8").startswith("<!doctype html>")


@pytest.mark.parametrize(
    ("text", "path", "shown"),
    [
        ("Read /home/me/a b.csv: text.", "/home/me/a b.csv", "Read a b.csv: text."),
        ("--test=../x/a.csv", "../x/a.csv", "--test=a.csv"),
        ("-ox/a.csv", "x/a.csv", "-oa.csv"),
        ("x/posts/spam/1.txt is empty.", "./x//posts/", "posts/spam/1.txt is empty."),
        ("It is . or data/b.", ".", "It is . or data/b."),
        ("It is data/b.", "a/b", "It is data/b."),
    ],
)
def test_folders_are_cut_from_paths(text, path, shown):
    assert without_folders(text, [path]) == shown
