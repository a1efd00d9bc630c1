"""import-linter holds the packages in their layers. This holds the modules inside them."""

from graphlib import TopologicalSorter

import pytest


def test_no_import_runs_in_a_circle():
    graph = pytest.importorskip("grimp").build_graph("benchproof", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len([*TopologicalSorter(imports).static_order()]) == len(imports) > 300
