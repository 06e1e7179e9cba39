"""Covariates that are too fine to cross enter a logistic model side by side."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from statsmodels.stats.contingency_tables import StratifiedTable

import chisift

N = 1200
NUMBERS, CATEGORIES = ["age", "systolic"], ["region", "job", "diet", "plan"]


def patients(n=N, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"age": rng.integers(20, 80, n), "systolic": rng.integers(90, 180, n)})
    frame["bmi"] = rng.normal(size=n)
    risk = (frame.age - 50) / 30 + (frame.systolic - 135) / 60 + frame.bmi / 3
    for name, n_levels in zip(CATEGORIES, (7, 6, 5, 4), strict=True):
        codes = rng.integers(0, n_levels, n)
        frame[name], risk = np.array(list("pqrstuv"))[codes], risk + codes % 2 / 2 - 0.2
    frame["x"] = rng.logistic(size=n) < risk
    frame["y"] = rng.logistic(size=n) < risk + frame.x - 0.5
    return frame


def scored(frame, given, **options):
    return chisift.score(frame[["x"]], frame.y, given=frame[given], **options)


def score_test(x, y, known):
    known = sm.add_constant(pd.get_dummies(known, drop_first=True).astype(float))
    model = sm.GLM(np.asarray(y, float), known, sm.families.Binomial()).fit(tol=1e-12)
    return float(np.ravel(model.score_test(exog_extra=np.asarray(x, float)[:, None])[0])[0])


def mantel_haenszel(frame, given):
    strata = (part for _, part in frame.groupby(given) if len(part) > 1)
    tables = [np.bincount(2 * part.x + part.y, minlength=4).reshape(2, 2) for part in strata]
    return StratifiedTable(tables).test_null_odds().statistic


@pytest.mark.parametrize(
    "given", [NUMBERS, [*NUMBERS, "bmi"], CATEGORIES, [*NUMBERS, "bmi", *CATEGORIES]]
)
def test_the_score_is_that_of_an_additive_logistic_model(given):
    frame = patients()
    scores = scored(frame, given)
    # Conditioning on strata of m rows moves the statistic by about 1 / m.
    tolerance = 0.01 if "region" in given else 1e-6
    assert scores.score[0] == pytest.approx(score_test(frame.x, frame.y, frame[given]), tolerance)
    assert all(f"{name!r} as" in scores.notes[0] for name in given)


def test_each_of_several_classes_has_its_model():
    frame = patients()
    frame["y"] = frame.y * np.random.default_rng(1).integers(1, 4, N)
    best = max(score_test(frame.x, frame.y == c, frame[CATEGORIES]) for c in range(4))
    assert scored(frame, CATEGORIES).score[0] == pytest.approx(best, 0.01)


def test_a_missing_number_is_a_level_of_its_own():
    frame = patients()
    frame["age"] = frame.age.mask(np.arange(N) % 9 == 0)
    known = frame[NUMBERS].fillna(0).assign(lacks_age=frame.age.isna())
    assert scored(frame, NUMBERS).score[0] == pytest.approx(score_test(frame.x, frame.y, known))


@pytest.mark.parametrize("times", [2, 30])
def test_frequency_weights_stand_for_rows(times):
    frame = patients()
    weights = np.random.default_rng(1).integers(0, times + 1, N)
    weighted = scored(frame, NUMBERS, sample_weight=weights)
    repeated = scored(frame.loc[frame.index.repeat(weights)], NUMBERS)
    assert weighted.score == pytest.approx(repeated.score)


def following(frame, risk):
    rng = np.random.default_rng(1)
    return frame.assign(x=rng.logistic(size=N) < risk, y=rng.logistic(size=N) < risk)


def test_a_risk_that_falls_and_rises_gets_a_curve():
    frame = patients()
    frame = following(frame, ((frame.age - 50) / 15) ** 2 - 1)
    quartiles = np.quantile(frame.age, [0.25, 0.5, 0.75], method="inverted_cdf")
    bends = {f"over {knot}": np.maximum(frame.age - knot, 0) for knot in quartiles}
    scores = scored(frame, NUMBERS)
    assert "'age' as a curve" in scores.notes[0]
    expected = score_test(frame.x, frame.y, frame[NUMBERS].assign(**bends))
    assert scores.score[0] == pytest.approx(expected)
    assert expected < 4 < 30 < score_test(frame.x, frame.y, frame[NUMBERS])


@pytest.mark.parametrize(("first", "spread"), [(1, 0), (101, 1.5)])
def test_codes_are_told_by_their_values_or_by_the_classes(first, spread):
    rng = np.random.default_rng(2)
    clinic = rng.integers(0, 30, N)
    frame = following(patients(), rng.normal(0, spread, 30)[clinic]).assign(clinic=clinic + first)
    scores = scored(frame, ["age", "clinic"])
    assert "'clinic' as strata" in scores.notes[0]
    known = frame[["age", "clinic"]].astype({"clinic": str})
    assert scores.score[0] == pytest.approx(score_test(frame.x, frame.y, known), 0.05, 0.01)


def test_nominal_keeps_numbers_as_levels():
    assert "'age' as strata" in scored(patients(), NUMBERS, nominal="age").notes[0]


def test_matched_pairs_stay_strata_beside_other_covariates():
    frame = patients().assign(pair=1000 + np.arange(N) // 2, y=np.arange(N) % 2)
    known = pd.get_dummies(frame[["age", "plan", "x"]], drop_first=True).astype(float)
    model = sm.ConditionalLogit(frame.y, known, groups=frame.pair)
    null = sm.ConditionalLogit(frame.y, known.drop(columns="x"), groups=frame.pair)
    slopes = null.fit(method="newton", disp=False).params.reindex(known.columns, fill_value=0)
    score, information = model.score(slopes.to_numpy()), -model.hessian(slopes.to_numpy())
    expected = score @ np.linalg.solve(information, score)
    assert scored(frame, ["pair", "age", "plan"]).score[0] == pytest.approx(expected, 1e-4)


@pytest.mark.parametrize(
    ("given", "n_rows"),
    [
        (["region", "job"], N),
        (["diet", "plan"], 40),
        (["age"], 200),
        (["pair"], N),
        (["ward", "pair in ward"], N),
        (["family", "half"], N),
    ],
)
def test_coarse_matched_and_nested_covariates_are_crossed(given, n_rows):
    frame, pair = patients(n_rows), np.arange(n_rows) // 2
    family = np.random.default_rng(1).integers(0, n_rows // 3, n_rows)
    frame = frame.assign(pair=pair, ward=pair // 20, family=family, half=family % 2)
    frame["pair in ward"] = pair % 20
    assert scored(frame, given).score[0] == pytest.approx(mantel_haenszel(frame, given))


def test_too_many_levels_for_a_model_are_crossed_with_a_note():
    rng = np.random.default_rng(1)
    frame = patients().assign(
        **{name: np.char.add(name, rng.geometric(0.02, N).astype(str)) for name in ("shop", "item")}
    )
    scores = scored(frame, ["shop", "item"])
    assert scores.score[0] == pytest.approx(mantel_haenszel(frame, ["shop", "item"]))
    assert "few rows to compare" in scores.notes[0]


def test_every_front_end_has_the_model_and_its_note(tmp_path):
    frame = patients()
    X, y, given = frame[["x"]], frame.y, frame[NUMBERS]
    texts = np.where(frame.x, "smokes daily", "daily")
    expected = pytest.approx(score_test(frame.x, y, given))
    scores = chisift.score(pl.from_pandas(frame[["x", "y", *NUMBERS]]).lazy(), "y", given=NUMBERS)
    top = chisift.count_text(texts, y, given=given).top(1)
    selector = chisift.Selector(k=1).fit(X, y, given=given)
    assert scores.score[0] == expected
    assert pickle.loads(pickle.dumps(scores)).score[0] == expected
    assert top["score"][0] == expected
    assert selector.scores_[0] == expected
    scores.report(page := tmp_path / "report.html")
    notes = (
        *(scores.notes, top.notes, selector.notes_, [page.read_text()]),
        chisift.TableSelector(k=1).fit(X, y, given=given).notes_,
        chisift.TextSelector(k=1).fit(texts, y, given=given).notes_,
        chisift.compare(X, y, ["chi2_docs"], 1, cv=2, given=given).notes,
    )
    assert all("side by side" in " ".join(each) for each in notes)


def in_tiny_parts(frame, given):
    parts = (frame[start : start + 30] for start in range(0, 300, 30))
    return sum(chisift.count(part[["x"]], part.y, given=part[given]) for part in parts).score()


def on_dask(frame, given):
    return chisift.score(dd.from_pandas(frame[["x", "y", *given]], npartitions=3), "y", given=given)


def fit_and_add(frame, given):
    selector = chisift.Selector(k=1).fit(frame[["x"]], frame.y, given=frame[given])
    return selector.partial_fit(frame[["x"]], frame.y, given=frame[given])


def counted(frame, given):
    return chisift.count(frame[["x"]], frame.y, given=frame[given])


@pytest.mark.parametrize(
    "route",
    [
        on_dask,
        in_tiny_parts,
        fit_and_add,
        lambda f, given: chisift.Selector(k=1).partial_fit(f[["x"]], f.y, given=f[given]),
        lambda f, given: counted(f, given) + counted(f, given),
        lambda f, given: pickle.dumps(counted(f, given)),
    ],
)
def test_a_route_without_all_the_rows_refuses_only_what_is_too_fine(route):
    frame = patients()
    route(frame, CATEGORIES[:2])
    with pytest.raises(ValueError, match="all the rows together"):
        route(frame, CATEGORIES)


def test_joined_covariates_are_strata_on_any_route():
    frame = patients().assign(joined=lambda frame: frame[CATEGORIES].sum(axis=1))
    expected = mantel_haenszel(frame, CATEGORIES)
    assert on_dask(frame, ["joined"]).score[0] == pytest.approx(expected)


def test_groups_that_are_alone_in_their_strata_are_refused():
    visits = patients(100).loc[np.arange(100).repeat(10)]
    scored(visits, CATEGORIES[:1], groups=visits.index)
    with pytest.raises(ValueError, match="With groups they cannot"):
        scored(visits, NUMBERS, groups=visits.index)


@pytest.mark.parametrize("n_lost", [1, 12])
def test_pairs_that_have_lost_a_member_stay_strata(n_lost):
    frame = patients(80).assign(pair=np.arange(80) // 2).drop(index=range(0, 2 * n_lost, 2))
    assert scored(frame, ["pair"]).score[0] == pytest.approx(mantel_haenszel(frame, ["pair"]))
