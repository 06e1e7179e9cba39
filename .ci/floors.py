"""Print the oldest release of each dependency that pyproject.toml allows, for pip to install."""

import re
import tomllib
from pathlib import Path

declared = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))
extras = declared["project"]["optional-dependencies"].values()
for requirement in [
    *declared["project"]["dependencies"],
    *(each for extra in extras for each in extra),
    *declared["dependency-groups"]["floors"],
]:
    print(re.sub(r">=([\d.]+)(,<[\d.]+)?", r"==\1", requirement))
