"""Plug-ins in packages of their own, made of the manual's examples word for word."""

import os
import re
import tomllib
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def example(page, language):
    return re.search(rf"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)[1]


def install(workspace, page):
    """Lays the page's package out as pip would, and returns an environment that finds it."""
    project = tomllib.loads(example(page, "toml"))["project"]
    [(group, points)] = project["entry-points"].items()
    module = project["name"].replace("-", "_")
    info = f"packages/{module}-{project['version']}.dist-info"
    workspace.write(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {project['name']}\nVersion: 1\n")
    workspace.write(f"{info}/entry_points.txt", f"[{group}]\n" + "".join(f"{k} = {v}\n" for k, v in points.items()))
    workspace.write(f"packages/{module}.py", example(page, "python"))
    return os.environ | {"PYTHONPATH": str(workspace.root / "packages")}
