"""``python -m benchmarks [SUITE ...]``, on a machine that is doing nothing else."""

import importlib
import subprocess
import sys

from benchmarks.tables import publish

#: Each suite, and the page that has its table.
SPEED = dict.fromkeys(
    ["scorer", "measures", "text", "command", "scale", "comparison"], "performance"
)
PAGES = SPEED | {"defaults": "text", "quality": "text", "study": "choosing"}

names = sys.argv[1:] or list(SPEED)
if unknown := set(names) - set(PAGES):
    sys.exit(f"No suite is called {unknown.pop()}. Choose from: {', '.join(PAGES)}.")
if len(names) > 1:  # a process each, so that none inherits another's memory or threads
    for name in names:
        subprocess.run([sys.executable, "-m", "benchmarks", name], check=True)
else:
    rows = importlib.import_module(f"benchmarks.{names[0]}").rows()
    publish(PAGES[names[0]], names[0], rows)
