import io
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager
from matplotlib.text import Text
from scipy.stats import binomtest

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


def points(axes):
    """Return each point with the two ends of its interval."""
    ((line, _, (whiskers,)),) = axes.containers
    return np.column_stack([line.get_xdata(), np.array(whiskers.get_segments())[:, :, 0]]) / 1


def assert_legible(figure):
    """No two texts overlap, none is cut off, and none is in small print."""
    figure.draw_without_rendering()
    texts = [*figure.texts, *(text for legend in figure.legends for text in legend.get_texts())]
    for axes in figure.axes:
        texts += [*axes.get_yticklabels() * (axes.get_xscale() != "log"), *axes.texts]
        texts += [child for child in axes.get_children() if child is axes._left_title]
    texts = [text for text in texts if text.get_text()]
    boxes = [Text.get_window_extent(text).padded(-1) for text in texts]
    for text, box in zip(texts, boxes, strict=True):
        assert text.get_fontsize() >= 7
        assert figure.bbox.count_contains(box.corners()) == 4, text
        assert box.count_overlaps(boxes) == 1, text


@pytest.fixture(scope="module")
def telco(shared):
    return pd.read_csv(shared / "telco.csv")


@pytest.fixture(scope="module")
def speakers(shared):
    rows = pd.read_parquet(shared / "convention.parquet")
    return chisift.count_text(rows.text, rows.party, groups=rows.speaker)


def test_a_column_is_drawn_as_rates_against_the_overall_rate(telco):
    figure = chisift.count(telco, "Churn").lookup("tenure").plot()
    (axes,), left = figure.axes, telco.Churn == "Yes"
    by_bin = left.groupby(pd.qcut(telco.tenure, 10), observed=True)
    tests = map(binomtest, by_bin.sum(), by_bin.size())
    expected = [(test.statistic, *test.proportion_ci(method="wilsoncc")) for test in tests]
    np.testing.assert_allclose(points(axes).astype(float), expected)
    assert axes.lines[0].get_xdata()[0] == pytest.approx(left.mean())
    assert figure.get_figwidth() <= 3.5
    assert_legible(figure)


def test_the_overall_rate_is_that_of_the_rows_that_a_column_has():
    frame = pd.DataFrame({"plan": ["a", "b", None] * 20, "y": [0, 0, 1, 1, 0, 1] * 10})
    (axes,) = chisift.count(frame, "y", missing="drop").lookup("plan", classes=1).plot().axes
    assert axes.lines[0].get_xdata()[0] == pytest.approx(frame.dropna().y.mean())


def test_details_are_drawn_as_effects_on_one_scale(speakers):
    top = speakers.top(details=True)
    for figure in (top.plot(), speakers.top().plot("effect")):
        drawn = np.concatenate([points(axes) for axes in figure.axes]).astype(float)
        np.testing.assert_allclose(drawn.T, [top[f"log_ratio{e}"] for e in ("", "_low", "_high")])
        assert len({axes.get_xlim() for axes in figure.axes}) == 1
        assert_legible(figure)


def test_bars_by_group_are_the_tables_scores(speakers):
    top, scores = speakers.top(), speakers.score()
    assert [bar for axes in top.plot().axes for _, bar in bars(axes)] == top["score"].tolist()
    assert [bar for _, bar in bars(scores.plot().axes[0])] == scores.to_pandas().score[:20].tolist()


def test_frequency_against_effect_names_the_list(speakers):
    top = speakers.top(12, details=True)
    figure = top.plot("frequency")
    named = [(text.get_text(), *text.xy) for axes in figure.axes for text in axes.texts]
    assert named == [(r["feature"], r["in_class"] + r["outside"], r["log_ratio"]) for r in top]
    assert len(figure.axes[0].lines[0].get_xdata()) > 1000
    assert_legible(figure)


@pytest.mark.slow
def test_long_names_and_many_classes_are_legible(shared, telco):
    rows = pd.read_parquet(shared / "banking.parquet")
    counts = chisift.count_text(rows.text, rows.label, ngram_range=(1, 3))
    assert_legible(counts.top(5, details=True).plot())
    assert_legible(counts.lookup("card").plot())
    columns = chisift.count(telco, "Churn")
    for result in (columns.top(), columns.lookup("City"), columns.score()):
        assert_legible(result.plot())


def test_a_trend_shows_its_direction():
    texts, years = ["fax", "fax email", "email", "email"] * 30, [1990, 2000, 2010, 2020] * 30
    scores = chisift.count_text(texts, years).score(combine="trend")
    (axes,) = scores.plot().axes
    assert [bool(bar.get_hatch()) for bar in axes.patches] == [True, False]
    assert np.sign(points(scores.plot(kind="effect").axes[0])[:, 0]).tolist() == [-1, 1]


def test_every_plot_draws_in_the_users_axes(news, telco):
    counts = chisift.count_text(*news)
    results = [counts.top(2), counts.score(), counts.lookup("coach")]
    results += [chisift.pairs(telco, "Churn"), chisift.compare(*news, ["chi2"], k=[5], cv=2)]
    for result in results:
        figure, (left, right) = plt.subplots(1, 2)
        assert result.plot(ax=right) is figure
        assert (left.has_data(), right.has_data(), len(plt.get_fignums())) == (False, True, 1)
        assert right.get_xlabel()
        plt.close(figure)
    _, three = plt.subplots(3)
    counts.top(2).plot("frequency", ax=three)
    assert [axes.get_title("left") for axes in three] == ["business", "science", "sports"]
    with pytest.raises(ValueError, match="3 panels, and ax has 2"):
        counts.top(2).plot(ax=three[:2])


def test_an_empty_cell_of_a_heat_map_is_marked():
    random = np.random.default_rng(0)
    a, b = random.integers(0, 3, (2, 3000))
    X = pd.DataFrame({"a": a, "b": b})[(a > 0) | (b > 0)]
    y = random.random(len(X)) < np.where(X.a == X.b, 0.8, 0.1 * X.a)
    figure = chisift.pairs(X, y).plot(1)
    assert [each.get_xy() for each in figure.axes[0].patches if each.get_hatch()] == [(-0.5, -0.5)]
    assert "0%" in [text.get_text() for text in figure.axes[0].texts]


def test_a_kind_that_does_not_suit_says_what_would(news):
    counts = chisift.count_text(*news)
    with pytest.raises(ValueError, match="of a table's levels"):
        counts.top().plot("rate")
    with pytest.raises(ValueError, match="one ranking"):
        counts.score().plot(kind="frequency")
    with pytest.raises(ValueError, match="Did you mean 'effect'"):
        counts.top().plot("effects")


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
    figure = top.plot("score")
    hatched = [bool(bar.get_hatch()) for axes in figure.axes for bar in axes.patches]
    assert hatched == (top["direction"] == "absent").tolist()
    assert 0 < sum(hatched) < len(hatched)
    assert figure.legends[0].get_texts()[1].get_text() == "rarer"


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


def _mixed_table(n=400, width=3):
    rng = np.random.default_rng(2)
    y = rng.integers(0, 2, n)
    numbers = {f"x{j}": rng.normal(y) * 10**j for j in range(width)}
    return pd.DataFrame(numbers).assign(plan=np.array(["a", "b"])[y * (rng.random(n) < 0.7)]), y


def test_a_ranking_draws_the_columns_that_it_prints():
    assert len(bars(chisift.score(*_mixed_table(width=23)).plot().axes[0])) == 24


def test_slopes_in_different_units_share_no_axis():
    table, y = _mixed_table()
    with pytest.raises(ValueError, match="unit of its own"):
        chisift.score(table, y + table.x0, combine="trend").plot(kind="effect")
    figure = chisift.score(table, y, "chi2_trend").plot(kind="effect")
    assert "own unit" in figure.get_supxlabel()


@pytest.mark.parametrize("kind", ["score", "effect"])
def test_a_lookup_names_its_class(kind):
    figure = chisift.count(*_mixed_table()).lookup("plan", classes=1).plot(kind)
    assert figure.axes[0].get_title("left") == "plan: 1"
    assert_legible(figure)


def test_a_vast_interval_is_cut_and_crushes_no_other():
    y = np.repeat(list("abcd"), [3000, 3000, 3000, 1])
    has = (np.arange(len(y)) % 10 < np.repeat([1, 3, 5, 0], [3000, 3000, 3000, 1]))[:, None]
    found = chisift.count(has * 1, y).lookup(0, "chi2_docs")
    (axes,) = found.plot("effect").axes
    left, right = axes.get_xlim()
    assert found["log_ratio_low"][3] < left < found["log_ratio"].min()
    assert found["log_ratio_high"][:3].max() < right < found["log_ratio_high"][3]
    assert {"<", ">"} <= {line.get_marker() for line in axes.lines}


def test_heat_maps_share_one_scale():
    figure = chisift.pairs(*_mixed_table(2000)).plot()
    assert (
        len({image.get_clim() for axes in figure.axes for image in axes.images})
        == 1
        < len(figure.axes)
    )
