"""The one table of a result: its columns for programs, and how they are written for people.

Exports hold the columns. The terminal and a notebook show them as `Printed.written_out` has them.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from chisift import display, pipeline
from chisift.arrays import Array, Floats
from chisift.display import PrintedColumn
from chisift.pipeline.analysis import Analysis
from chisift.pipeline.times import has_times, step_of_label
from chisift.stats.contrast import CLASS_RATE
from chisift.stats.lists import Lists
from chisift.stats.measures.one_class import DIFFERENCE, MEANS, ODDS_RATIO, RATIO, SLOPE
from chisift.stats.ranking import Ranking
from chisift.stats.registry import MEASURES, Counted

#: How many features one ranking shows by default, beside all of a table's columns.
SHOWN = 20
#: How many of a family's words are shown.
_MEMBERS = 3
#: What an analyst reads first of a level, and what those say better.
_SEGMENT = ("rows", *CLASS_RATE, "rest_rate", "lift")
_OF_TERMS = ("in_class", "outside", "in_rate", "out_rate")
_GROUPS = ("groups", "groups_in", "groups_out")

#: The headings of columns, and how their numbers are written. Any other is headed by its name.
_COLUMNS: dict[str, tuple[str, Callable[[float], str]]] = {
    "log10_p": ("p", display.pvalue),
    "log10_q": ("q", display.pvalue),
    "corrected_v": ("corrected V", "{:.3f}".format),
    "class_rate": ("% in class", display.percentage),
    "rest_rate": ("% elsewhere", display.percentage),
    "expected_rate": ("% expected", display.percentage),
    "lift": ("lift", "{:z.2f}".format),
    "woe": ("WoE", "{:z.2f}".format),
    "in_rate": ("rate in", display.percentage),
    "out_rate": ("rate out", display.percentage),
    "in_share": ("cells in", display.percentage),
    "out_share": ("cells out", display.percentage),
    "log_ratio": ("log2 ratio", "{:z.2f}".format),
    "log_odds_ratio": ("log2 odds ratio", "{:z.3g}".format),
}


@dataclass(frozen=True)
class Printed:
    """Columns, the lengths of the rows' bars, and sentences to go below."""

    columns: dict[str, Array]
    bars: Floats
    remarks: list[str]
    #: What the features are: terms, columns or levels.
    noun: str = "feature"

    def written_out(
        self, write_name: Callable[[object], str] = display.printable
    ) -> dict[str, PrintedColumn]:
        """Write out the columns that have something to say."""
        shown: dict[str, PrintedColumn] = {}
        for key, values in self.columns.items():
            if key.endswith(("_high", "_all")) or (key == "df" and (values == 1).all()):
                continue
            column = self._written(key, write_name)
            if key.endswith("_low"):
                high = self._written(key.removesuffix("low") + "high", write_name)
                column = column.joined(" to ", high, "95% interval")
            elif f"{key}_all" in self.columns:
                whole = self._written(f"{key}_all", write_name)
                column = column.joined(" of ", whole, column.texts[0])
            if key in ("class", "rank", "feature", "score") or any(column.texts[1:]):
                shown[key] = column
        return shown

    def _written(self, key: str, write_name: Callable[[object], str]) -> PrintedColumn:
        estimate, values = key.removesuffix("_low").removesuffix("_high"), self.columns[key]
        heading, write = _COLUMNS.get(estimate, (key.replace("_", " "), display.number))
        if has_times(key, values):
            return PrintedColumn([heading, *map(display.quantity, values)], is_numeric=True)
        if key in ("feature", "class", "marks"):  # names, even if they are numbers
            heading, values = self.noun if key == "feature" else heading, values.astype(object)
        return PrintedColumn.of(heading, values, write, write_name)


def n_shown(analysis: Analysis | None) -> int:
    """Return how many features of a ranking are shown unless the user says."""
    if analysis is None or not analysis.method.categorical:
        return SHOWN
    table, *texts = analysis.counts.tables
    return table.n_features + SHOWN * bool(texts)


def ranking_columns(ranking: Ranking, analysis: Analysis | None, n: int | None) -> dict[str, Array]:
    """Return the best ``n`` features, each with the class that it marks or with how it was read."""
    columns, best = ranking.columns(n), ranking.best(n)
    if ranking.corrected is not None and MEASURES[ranking.method].is_test:
        columns["corrected_v"] = ranking.corrected()[best]
    if ranking.stored_columns is not None:
        columns |= {name: column[:n] for name, column in ranking.stored_columns.items()}
    elif analysis is not None:
        columns |= pipeline.feature_columns(analysis, ranking, best)
    elif ranking.describe is not None:
        columns["read_as"] = np.array(ranking.describe(best), object)
    return _with_members(columns, analysis, best)


def lists_columns(lists: Lists, analysis: Analysis | None) -> dict[str, Array]:
    """Return the lists, with each line's direction unless all mark their class by being present."""
    columns = dict(lists.columns)
    is_mixed = lists.absent.any() or (analysis and analysis.listing.direction != "present")
    if is_mixed and "direction" not in columns:
        columns["direction"] = np.where(lists.absent, "absent", "present").astype(object)
    return _with_members(columns, analysis, lists.at)


def _with_members(
    columns: dict[str, Array], analysis: Analysis | None, features: Array
) -> dict[str, Array]:
    """Add the commonest words of each feature that is a family."""
    if analysis is None or not analysis.method.families:
        return columns
    from chisift.counting.families import family_members

    table = analysis.counts.table
    members = family_members(table, features[features < table.n_features])
    words = [", ".join(members.get(name, ())[:_MEMBERS]) for name in columns["feature"]]
    return columns | {"members": np.array(words, object)}


def printed_ranking(
    ranking: Ranking, analysis: Analysis | None, columns: dict[str, Array]
) -> Printed:
    """Show the `ranking_columns` of the best features."""
    lead = ("rank", "feature", "score", "log10_p", "corrected_v")
    columns, remarks = _arranged(columns, lead, ["low_expected"]), []
    if ranking.order is not None:
        is_cut = (ranking.n_taken or len(ranking)) < len(columns["rank"])
        remarks.append(
            f"The order is that of selection, which stops at rank {ranking.n_taken}. Each score is "
            "the one at its turn."
            if is_cut
            else "The order is that of selection, and each score is the one it was taken with."
        )
    elif ranking.is_by_p:
        remarks.append("The order is by p-value.")
    elif "corrected" in columns:
        remarks.append(
            "The order is by the corrected value, less what chance gives to so many levels."
        )
    if "level" in ranking.effects:
        remarks.append("A column without an order has the direction of its most telling level.")
    remarks += [*_remarks(ranking.method, analysis, columns), *ranking.notes]
    best = ranking.best(len(columns["rank"]))
    return Printed(columns, ranking.bars[best], remarks, _noun(analysis))


def printed_lists(lists: Lists, analysis: Analysis | None) -> Printed:
    """Show lists by class, or the features that were looked up."""
    columns, hidden = lists_columns(lists, analysis), list[str]()
    has_levels, is_lookup = "rows" in columns, "rank" not in columns
    has_details = analysis.listing.details if analysis else "log10_q" in columns
    if has_levels:
        hidden += [*_OF_TERMS, *["direction"] * ("lift" in columns)]
    elif np.isnan(columns["in_class"]).all() and len(lists.absent):
        hidden += ["in_class", "outside"]
    if not has_details:  # the command looks features up in detail, but prints the gist
        hidden += ["log10_q", "woe", *CLASS_RATE[1:] * (not is_lookup)]
        hidden += [*RATIO, *ODDS_RATIO, *_GROUPS] if has_levels else ["class_rate"]
    columns = _arranged(columns, ("class", "rank", "feature", *_SEGMENT * has_levels), hidden)
    remarks = ["The order is by p-value."] * (lists.is_by_p and not is_lookup)
    remarks += ["There is nothing to list, as no feature marks a class."] * (not len(lists.absent))
    remarks += _remarks(lists.method, analysis, columns)
    if analysis is not None and analysis.method.is_adjusted and _has_counts_against(lists):
        plain = "The counts" + " and % in class" * ("class_rate" in columns)
        remarks.append(f"{plain} are not adjusted, so some point against the test's direction.")
    if "log10_q" in columns and len(lists.margins) > 2:
        remarks.append("Each class's q allows for its own tests, and not for the other classes'.")
    noun = "level" if has_levels else _noun(analysis)
    return Printed(columns, np.abs(columns["score"]), [*remarks, *lists.notes], noun)


def _has_counts_against(lists: Lists) -> bool:
    margins = [lists.margins[label] for label in lists.columns["class"].tolist()]
    size, rest = np.reshape(margins, (-1, 2)).T
    gaps = lists.columns["in_class"] * rest - lists.columns["outside"] * size
    return bool((np.where(lists.absent, gaps, -gaps) > 0).any())


def _arranged(
    columns: dict[str, Array], first: tuple[str, ...], hidden: list[str]
) -> dict[str, Array]:
    """Put some columns first. Leave out others, and those that another says better."""
    hidden = [*hidden, *["groups"] * ("groups_in" in columns), *DIFFERENCE * (RATIO[0] in columns)]
    order = list(columns)
    if RATIO[0] in columns:  # which follows any means that it is the ratio of
        at = order.index(RATIO[0])
        order[at:at] = MEANS
    names = (name for name in [*first, *order] if name in columns and name not in hidden)
    return {name: columns[name] for name in names}


def _noun(analysis: Analysis | None) -> str:
    if analysis is None or len(analysis.counts.tables) > 1:
        return "feature"
    return analysis.counts.table.noun


def _remarks(method: str, analysis: Analysis | None, columns: dict[str, Array]) -> list[str]:
    if analysis is None:
        return []
    design, remarks = analysis.method, []
    reads_values = MEASURES[method].counts is Counted.VALUES and not design.is_trend
    if reads_values:
        remarks.append("A feature marks a class, or is present, if its values are higher there.")
    if design.grouped:
        remarks.append("Each group counts once, however many rows it has.")
    if design.conditional:
        remarks.append("Scores, p-values, directions and effects allow for the covariates.")
    if reads_values and ODDS_RATIO[0] in columns:
        remarks.append("An odds ratio is for one unit: a year of dates, or a second of times.")
    if SLOPE[0] in columns:
        remarks.append(f"A slope is the change for {step_of_label(analysis.counts.table, design)}.")
    if analysis.listing.distinct:
        remarks.append("Overlapping terms with nearly the same counts are shown by their longest.")
    return remarks
