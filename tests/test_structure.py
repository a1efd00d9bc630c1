"""What keeps the source easy to find one's way in. import-linter holds its layers."""

import ast
from collections import defaultdict
from pathlib import Path

import benchproof

PACKAGE = Path(benchproof.__file__).parent
LISTS_OF_LIKE_THINGS = {"cli", "formats", "drivers"}


def test_no_folder_is_a_heap():
    sizes = {path.parent: len(list(path.parent.glob("[!_]*.py"))) for path in PACKAGE.rglob("__init__.py")}
    assert [folder for folder, size in sizes.items() if size > 13 and folder.name not in LISTS_OF_LIKE_THINGS] == []


def test_a_class_name_means_one_thing():
    homes = defaultdict(list)
    for path in PACKAGE.rglob("*.py"):
        for node in ast.parse(path.read_text(encoding="utf-8")).body:
            if isinstance(node, ast.ClassDef):
                homes[node.name.lstrip("_")].append(path.name)
    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}
