"""Print the lowest version of each requirement but torch, as pip takes it."""

import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
extras = project["optional-dependencies"]
for requirement in project["dependencies"] + extras["web"] + extras["dask"]:
    if not requirement.startswith("torch"):
        print(requirement.replace(">=", "=="))
