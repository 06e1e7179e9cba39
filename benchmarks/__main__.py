"""``python -m benchmarks [SUITE ...]``, on a machine that is doing nothing else."""

import importlib
import subprocess
import sys

from benchmarks.tables import publish, publish_headlines

SPEED = [
    "scorer",
    "measures",
    "text",
    "threads",
    "categories",
    "conditional",
    "pvalues",
    "trend",
    "annotated",
    "mixed",
    "serving",
    "pairs",
    "command",
    "tall",
    "scale",
    "comparison",
]
#: Each study, and the page that has its table, if any.
STUDIES = {
    "calibration": "p-values",
    "designs": "p-values",
    "power": "p-values",
    "stand_ins": "pairs",
    "defaults": None,
    "stems": "text",
    "quality": "conditional",
    "forward_tables": "conditional",
    "discoveries": "conditional",
    "study": "choosing",
}
SUITES = [*SPEED, "sweep", *STUDIES]

names = {(): [*SPEED, "sweep"], ("studies",): list(STUDIES)}.get(tuple(sys.argv[1:]), sys.argv[1:])
if unknown := set(names) - set(SUITES):
    sys.exit(f"No suite is called {unknown.pop()}. Choose from: {', '.join(SUITES)}.")
if len(names) > 1:  # a process each, so that none inherits another's memory or threads
    for name in names:
        subprocess.run([sys.executable, "-m", "benchmarks", name], check=True)
else:
    rows = importlib.import_module(f"benchmarks.{names[0]}").rows()
    if STUDIES.get(names[0]):
        publish(STUDIES[names[0]], names[0], rows)
    else:
        publish_headlines(rows)
