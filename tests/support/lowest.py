"""Prints a requirement for the lowest version that pyproject.toml allows of each library that the tests use."""

import re
import tomllib
from pathlib import Path

if __name__ == "__main__":
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    for requirement in (*project["dependencies"], *extras["pandas"], *extras["nvidia"]):
        print("{}=={}".format(*re.match(r"(.+?)>=([\d.]+)", requirement).groups()))
