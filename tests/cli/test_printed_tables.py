import numpy as np

from chisift.cli.screen import Screen
from chisift.cli.terminal import overall_table
from chisift.results.printed import Printed


def lines(screen, **columns):
    arrays = {name: np.array(values) for name, values in columns.items()}
    printed = Printed(arrays, arrays["score"], [], "term")
    return list(overall_table(screen, printed))[1:]


def test_unknown_columns_are_printed_in_the_order_given():
    assert lines(
        Screen(),
        first=["猫", "b"],
        second=["x", "\x1b"],
        score=[2.0, 1.0],
        mean_in=[1234.6, np.nan],
        log10_p=[-1.0, -2.0],
        strength=["weak", None],
        rows=[12000, 3],
    ) == [
        "  first  second  score  mean in     p  strength    rows",
        "  猫     x           2    1,235   0.1  weak      12,000",
        "  b      \\x1b        1           0.01                 3",
    ]


def test_wide_names_fold_on_a_narrow_terminal():
    narrow = Screen(width=15, is_terminal=True)
    assert lines(narrow, feature=["一二三四五", "ab"], score=[2.0, 1.0]) == [
        "  term    score",
        "  一二三      2",
        "  四五",
        "  ab          1",
    ]
