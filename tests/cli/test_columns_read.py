"""A table ranks rightly with no option, and alike from any file, frame or split into batches."""

import json
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.stats import chi2_contingency

import chisift as library
from chisift.files.readers import limits

N = 120
STEPS = np.random.default_rng(0).permutation(N)
LABELS = np.where((STEPS * 7 % 10 < 2) ^ (STEPS >= N // 2), "yes", "no")
DAYS = [date(2023, 1, 1) + timedelta(3 * step) for step in STEPS.tolist()]


def statistic(levels, labels=LABELS):
    return chi2_contingency(pd.crosstab(np.asarray(levels), labels), correction=False).statistic


def spelt(template, values=STEPS):
    return [template.format(value) for value in values]


def ending_in(cell, values):
    """Spell values out, but for the last row's, which thus comes in the last batch."""
    return [*map(str, values[:-1]), cell]


def european(text):
    return text.translate(str.maketrans(",.", ".,"))


DECILES = pd.qcut(STEPS, 10).codes
BUT_LAST = [*pd.qcut(STEPS[:-1], 10).codes, -1]
ANSWERS = ["I do not agree at all", "I agree in some ways", "I agree with all of it"]
#: Each column's cells, and the levels that they must come to.
COLUMNS = {
    "dollars": (spelt("${:,}", 900 + 37 * STEPS), DECILES),
    "percent": (spelt("{:.2f}%", STEPS / 4), DECILES),
    "european": (list(map(european, spelt("{:,.2f}", 900.06 + 37 * STEPS))), DECILES),
    "kilograms": (spelt("{} kg", 3 * STEPS), DECILES),
    "brackets": ([f"({180 - 3 * s})" if s < 60 else str(3 * s) for s in STEPS], DECILES),
    "infinite": (["inf" if s == N - 1 else str(s + 0.5) for s in STEPS], DECILES),
    **{
        f"stray {cell!r}": (ending_in(cell, STEPS + 0.5), BUT_LAST)
        for cell in ("#DIV/0!", "-", ".", "None", " ")
    },
    "us": ([f"{day.month}/{day.day}/{day.year}" for day in DAYS], DECILES),
    "excel": (spelt("{:%d-%b-%y}", DAYS), DECILES),
    "zoned": (spelt("{:%Y-%m-%d} 10:30:00 -0800", DAYS), DECILES),
    "clock": ([f"{s // 12:02}:{s % 12 * 5:02}" for s in STEPS], DECILES),
    "codes": (spelt("{:02}", STEPS // 8), STEPS // 8),
    "late code": (ending_in("07", STEPS // 8), [*(STEPS // 8)[:-1], -1]),
    "spellings": ([["No", "Yes", "yes", " yes", "yes."][s // 24] for s in STEPS], STEPS < 24),
    "genotype": ([["AA", "Aa", "aa"][s // 40] for s in STEPS], STEPS // 40),
    "answer": ([ANSWERS[s // 40] for s in STEPS], STEPS // 40),
}
NOT_RANKED = {
    "row": spelt("{}", range(1, N + 1)),
    "firm": spelt("Oak{} Mill Trading Company Ltd"),
    "customer_id": spelt("{}", 1000 + 7 * (STEPS // 3)),
}
TABLE = pd.DataFrame({name: cells for name, (cells, _) in COLUMNS.items()} | NOT_RANKED)
WRITERS = {
    "csv": lambda frame, name: frame.to_csv(name, index=False),
    "jsonl": lambda frame, name: frame.to_json(name, orient="records", lines=True),
    "parquet": lambda frame, name: frame.to_parquet(name, row_group_size=50),
    "xlsx": lambda frame, name: frame.to_excel(name, index=False),
}


def ranked(records):
    """The scores of the features that have a rank."""
    return {row["feature"]: row["score"] for row in records if row["rank"] and row["score"]}


@pytest.fixture
def rank(chisift):
    return lambda line: ranked(chisift(f"rank {line} --label y --format json -n 500").records)


@pytest.fixture(params=[limits.BATCH_BYTES, 3000], ids=["one batch", "many"])
def batches(request, monkeypatch):
    monkeypatch.setattr(limits, "BATCH_BYTES", request.param)


@pytest.fixture(scope="module")
def expected():
    return pytest.approx({name: statistic(levels) for name, (_, levels) in COLUMNS.items()})


@pytest.mark.parametrize("format", WRITERS)
def test_every_kind_of_column_in_a_file(rank, batches, expected, format):
    WRITERS[format](TABLE.assign(y=LABELS), f"a.{format}")
    assert rank(f"a.{format}") == expected


@pytest.mark.parametrize("load", [pd.read_csv, pl.read_csv, pl.scan_csv, library.read])
def test_every_kind_of_column_in_a_frame(expected, load):
    TABLE.assign(y=LABELS).to_csv("a.csv", index=False)
    if load is library.read:
        rows = load("a.csv", label="y")
        scores = library.score(rows.X, rows.y)
    else:
        scores = library.score(
            load("a.csv", dtype=str) if load is pd.read_csv else load("a.csv", infer_schema=False),
            "y",
        )
    assert ranked(scores.to_dicts()) == expected


@pytest.mark.parametrize(
    ("name", "label", "scores"),
    [
        ("formatted-numbers.csv", "renewed", {"income": 46.6667, "rate": 46.6667}),
        ("one-stray-cell.csv", "renewed", {"ratio": 46.8}),
        ("infinity.csv", "renewed", {"ratio": 46.6667}),
        ("numbers-as-strings.json", "renewed", {"size": 46.6667}),
        ("dates-and-times.csv", "renewed", {"us": 46.6667, "excel": 46.6667}),
        ("dot-thousands.csv", "Zusage", {"Miete": 46.6667}),
        ("codes-with-point.csv", "readmitted", {"ward": 200}),
        ("sorted-id.csv", "renewed", {"id": None}),
        ("table-taken-as-text.csv", "renewed", {"size": 46.6667, "firm": None}),
        ("label-spellings.csv", "renewed", {"region": 17.0667}),
    ],
)
def test_a_reported_case(chisift, shared, name, label, scores):
    path = shared.parent / "cases" / name
    found = ranked(chisift(f"rank --label {label} --format json", path).records)
    assert {column: found.get(column) for column in scores} == pytest.approx(scores, abs=1e-4)
    if path.suffix == ".json":
        frames = [pd.read_json(path), pl.read_json(path)]
    else:
        gap = ";" if label == "Zusage" else ","
        texts = {"Miete": str} if label == "Zusage" else {}
        frames = [
            pd.read_csv(path, sep=gap, dtype=texts),
            pl.read_csv(path, separator=gap, schema_overrides=texts, infer_schema_length=None),
        ]
    for frame in frames:
        assert ranked(library.score(frame, label).to_dicts()) == pytest.approx(found)


def test_options_settle_what_the_file_does_not(chisift, rank):
    days = [date(2020 + s // 30, s % 30 // 3 + 1, s % 3 + 1) for s in STEPS.tolist()]
    rent = list(map(european, spelt("{:,}", 900 + 37 * STEPS)))
    frame = pd.DataFrame({"day": spelt("{:%d/%m/%Y}", days), "rent": rent, "x": STEPS % 2})
    frame.assign(y=LABELS).to_csv("a.csv", index=False)
    assert {"day", "rent"}.isdisjoint(rank("a.csv"))
    said = chisift("rank a.csv --label y")
    assert all(flag in said.out + said.err for flag in ("--dayfirst", "--decimal"))
    found = rank("a.csv --dayfirst --decimal ,")
    assert [found["day"], found["rent"]] == pytest.approx([statistic(DECILES)] * 2)
    found = rank("a.csv --decimal , --bins RENT=1500,3000")
    assert found["rent"] == pytest.approx(statistic(np.digitize(900 + 37 * STEPS, [1500, 3000])))


def test_a_json_key_whose_type_changes_late(rank, batches):
    sizes = (3 * STEPS).tolist()
    cells = [*sizes[:50], *map(float, sizes[50:90]), *map(str, sizes[90:-1]), "n/a"]
    rows = ({"x": x, "y": y} for x, y in zip(cells, LABELS, strict=True))
    Path("a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert rank("a.jsonl") == pytest.approx({"x": statistic(BUT_LAST)})


def test_a_categorical_in_parquet_stays_levels(rank, batches):
    codes = spelt("{}", STEPS // 8 * 0.5)
    pd.DataFrame({"levels": pd.Categorical(codes), "numbers": codes, "y": LABELS}).to_parquet(
        "a.pq"
    )
    found = rank("a.pq")
    assert found["levels"] == pytest.approx(statistic(codes))
    assert found["numbers"] == pytest.approx(statistic(pd.qcut(STEPS // 8, 10).codes))


def test_labels_that_are_spelt_otherwise_late(chisift, rank, batches):
    typed = [*LABELS[:-5], *np.char.upper(LABELS[-5:])]
    pd.DataFrame({"x": STEPS // 40, "y": typed}).to_csv("a.csv", index=False)
    assert rank("a.csv") == pytest.approx({"x": statistic(STEPS // 40)})
    assert "--nominal y" in chisift("rank a.csv --label y").err
    assert rank("a.csv --nominal y") == pytest.approx(
        {"x": statistic(STEPS // 40, np.array(typed))}
    )


def test_weights_that_become_fractions_late(chisift, batches):
    frame = pd.DataFrame({"x": STEPS // 40, "w": [*(1 + STEPS[:-1] % 3), 0.5], "y": LABELS})
    pd.concat([frame[:-1]] * 3 + [frame]).to_csv("a.csv", index=False)
    (found,) = chisift("rank a.csv --label y --weight w --format json").records
    (whole,) = library.score(pd.read_csv("a.csv"), "y", sample_weight="w").to_dicts()
    assert (found["score"], found["log10_p"]) == pytest.approx((whole["score"], whole["log10_p"]))


def test_free_text_that_begins_late(rank, batches, tickets):
    tickets.loc[:170, "body"] = ""
    tickets.rename(columns={"escalated": "y"}).to_csv("a.csv", index=False)
    whole = ranked(library.score(tickets, "escalated").to_dicts())
    assert "body: refund" in whole
    assert rank("a.csv") == pytest.approx(whole)


def test_text_alone_or_beside_the_columns(rank, tickets):
    tickets.rename(columns={"escalated": "y"}).to_csv("a.csv", index=False)
    assert {"plan", "body: refund"} <= set(rank("a.csv"))
    assert {"plan", "body: refund"} <= set(rank("a.csv --text BODY --method chi2_categorical"))
    for flags in ("--text body", "--method chi2_docs"):
        assert {"plan", "refund"} & set(rank(f"a.csv {flags} --overall")) == {"refund"}


def test_groups_in_any_batches(chisift, batches):
    frame = pd.DataFrame({"x": STEPS // 40, "who": spelt("p{}", STEPS // 3), "y": LABELS})
    pd.concat([frame] * 3).to_csv("a.csv", index=False)
    (found,) = chisift("rank a.csv --label y --groups who --format json").records
    (whole,) = library.score(pd.read_csv("a.csv"), "y", groups="who").to_dicts()
    assert found["log10_p"] == pytest.approx(whole["log10_p"])


def test_several_texts_need_a_choice_for_a_method_of_terms(chisift, tickets):
    tickets.assign(reply=tickets.body).to_csv("a.csv", index=False)
    said = chisift("rank a.csv --label escalated --method chi2_docs", status=2).err
    assert "several columns hold text: 'body', 'reply'. Choose with --text" in said
