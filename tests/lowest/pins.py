"""Prints each dependency of pyproject.toml, pinned to its lower bound."""

import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
extras = [names for extra, names in project["optional-dependencies"].items() if extra != "dev"]
for requirements in (project["dependencies"], *extras):
    for requirement in requirements:
        print(requirement.partition(",<")[0].replace(">=", "==").removesuffix(".*"))
