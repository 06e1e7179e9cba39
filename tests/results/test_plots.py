import io
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager

import chisift
from chisift.results.plots.style import save_figure


@pytest.fixture(autouse=True)
def _no_windows():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def bars(axes):
    names = (label.get_text() for label in axes.get_yticklabels())
    return list(zip(names, (bar.get_width() for bar in axes.patches), strict=True))


def test_top_has_a_chart_for_each_class(news):
    top = chisift.count_text(*news).top(3)
    figure = top.plot()
    assert [axes.get_title("left") for axes in figure.axes] == ["business", "science", "sports"]
    drawn = [bar for axes in figure.axes for bar in bars(axes)]
    assert drawn == [(row["feature"], row["score"]) for row in top]
    assert all(axes.yaxis_inverted() for axes in figure.axes)


def test_scores_show_the_best(news):
    scores = chisift.count_text(*news).score()
    (axes,) = scores.plot(5).axes
    assert bars(axes) == [(scores.features[j], scores.score[j]) for j in scores.ranking[:5]]


def test_a_comparison_has_curves_and_a_baseline(news):
    result = chisift.compare(*news, methods=["chi2", "g2"], k=[5, 20], cv=2)
    for axes, metric in zip(result.plot().axes, ("macro_f1", "micro_f1"), strict=True):
        chi2, g2, level = axes.lines
        np.testing.assert_array_equal([*chi2.get_ydata(), *g2.get_ydata()], result[metric][1:])
        assert level.get_ydata()[0] == result.baseline[metric]
        assert [label.get_text() for label in axes.get_xticklabels()] == ["5", "20"]


def test_dollar_signs_are_not_formulas():
    name = r"$\nonsense{$"
    figure = chisift.count_text([[name], ["b"]] * 2, [name, "y"] * 2).top().plot()
    figure.savefig(io.BytesIO())
    assert figure.axes[0].get_title("left") == bars(figure.axes[0])[0][0] == name


def test_too_many_classes_for_one_figure():
    with pytest.raises(ValueError, match="Choose some with classes"):
        chisift.count(np.eye(200), [f"c{i}" for i in range(200)]).top().plot()


def test_bars_follow_the_order_where_that_is_by_p():
    y = np.arange(400) % 2
    few = np.where(np.arange(400) % 10 < 3, y, np.arange(400) // 2 % 2)
    many = np.where(np.arange(400) < 60, y, 2 + np.arange(400) // 2 % 40)
    scores = chisift.score(np.column_stack([many, few]), y, "chi2_categorical")
    assert scores.score[0] > scores.score[1]
    (axes,) = scores.plot().axes
    assert bars(axes) == [(str(j), pytest.approx(-scores.log10_pvalue[j])) for j in (1, 0)]


def test_absent_terms_are_hatched(news):
    top = chisift.count_text(*news).top(12, direction="both", details=True)
    figure = top.plot()
    hatched = [bool(bar.get_hatch()) for axes in figure.axes for bar in axes.patches]
    assert hatched == (top["direction"] == "absent").tolist()
    assert 0 < sum(hatched) < len(hatched)
    assert "absent" in figure.legends[0].get_texts()[0].get_text()


#: Unassigned in Unicode, so that no real font has them.
UNKNOWN = "\U00050000\U00050001"


def test_a_missing_script_gives_one_warning():
    with pytest.warns(UserWarning, match="Install the Noto font") as heard:
        chisift.count_text([[UNKNOWN], ["b"]] * 2, list("xyxy")).top().plot().savefig(io.BytesIO())
    assert sum("font" in str(each.message) for each in heard) == 1


def test_a_font_is_found_by_what_it_draws(tmp_path, monkeypatch, caplog):
    """It is newer than Matplotlib's list of fonts, and stands beside a damaged one."""
    builder, pen = FontBuilder(1000), TTGlyphPen(None)
    builder.setupGlyphOrder([".notdef", "sign"])
    builder.setupCharacterMap(dict.fromkeys(map(ord, UNKNOWN), "sign"))
    builder.setupGlyf({".notdef": pen.glyph(), "sign": pen.glyph()})
    builder.setupHorizontalMetrics({".notdef": (500, 0), "sign": (500, 0)})
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": "Unheard Of", "styleName": "Regular"})
    builder.setupOS2()
    builder.setupPost()
    builder.save(tmp_path / "new.ttf")
    (tmp_path / "damaged.ttf").write_bytes(b"no font")
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: map(str, tmp_path.iterdir()))
    monkeypatch.setattr(font_manager.fontManager, "ttflist", [*font_manager.fontManager.ttflist])
    top = chisift.count_text([[UNKNOWN], ["b"]] * 2, ["x", "y", "x", "y"]).top()
    with warnings.catch_warnings(action="error"):
        figure = top.plot()
        figure.savefig(io.BytesIO())
    (label,) = figure.axes[0].get_yticklabels()
    assert (label.get_text(), label.get_fontfamily()[-1]) == (UNKNOWN, "Unheard Of")
    assert caplog.records == []


@pytest.mark.parametrize(
    ("name", "start"), [("a.png", b"\x89PNG"), ("a.SVG", b"<?xml"), ("a.pdf", b"%PDF")]
)
def test_a_figure_is_saved_as_its_name_says(news, tmp_path, name, start):
    save_figure(chisift.count_text(*news).top(2).plot(), tmp_path / name)
    assert [path.read_bytes()[: len(start)] for path in tmp_path.iterdir()] == [start]
    assert plt.get_fignums() == []


def test_a_figure_is_not_saved_under_another_name(tmp_path):
    with pytest.raises(ValueError, match=r"\.png, \.svg, \.pdf"):
        save_figure(plt.figure(), tmp_path / "a.csv")
    assert list(tmp_path.iterdir()) == []
