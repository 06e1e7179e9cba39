import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import chisift


@pytest.fixture(autouse=True)
def _no_windows():
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.fixture
def news(headlines):
    data = pd.read_csv(headlines)
    return data.headline, data.topic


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
    figure = chisift.count_text([[name], ["b"]], [name, "y"]).top().plot()
    figure.savefig(io.BytesIO())
    assert figure.axes[0].get_title("left") == bars(figure.axes[0])[0][0] == name


def test_too_many_classes_for_one_figure():
    with pytest.raises(ValueError, match="Choose some with classes"):
        chisift.count(np.eye(200), np.arange(200)).top().plot()
