"""The examples in the manual's pages on importing work as they are printed."""

import re
from pathlib import Path

import pytest
from pytest import approx

from benchproof.importers import Importer, SourceFile
from benchproof.importers.maps.load import map_schema
from tests.importers.results import columns, imported

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language=r"\w+"):
    return re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.S | re.M)


@pytest.mark.parametrize(
    ("index", "metric", "values"),
    [(0, "output_tok_s", [218.3]), (1, "sustained_tok_s", [77.9, 166.9, 377.9]), (2, "output_tok_s", [220 / 4.1])],
)
def test_each_map_reads_the_data_above_it(workspace, index, metric, values):
    data, mapping = blocks("reference/maps.md")[2 * index : 2 * index + 2]
    workspace.write("data.txt", data)
    workspace.write("map.yml", mapping)
    assert columns(imported(workspace, "data.txt", "--map", "map.yml")["cells"], metric) == approx(values)


def test_every_key_of_a_map_is_explained():
    schema, page = map_schema(), (DOCS / "reference/maps.md").read_text()
    keys = {key for section in (schema, *schema["$defs"].values()) for key in section["properties"]}
    assert [key for key in keys if f"`{key}`" not in page] == []


def test_the_table_needs_no_map(workspace):
    workspace.write("a.csv", *blocks("reference/importing.md", "text"))
    assert columns(imported(workspace, "a.csv")["cells"], "rounds", "completed") == [(2, 63)]


def test_the_importer_reads_its_format():
    names = {}
    exec(*blocks("extending/importers.md", "python"), names)
    importer: Importer = names["MyImporter"]()
    file = SourceFile("a.json", b'{"my_tool_version": 1, "users": 4, "first_token": 0.25}')
    [row] = importer.read(file)
    assert (importer.recognises(file), row.facts, row.value("ttft_p50_ms")) == (True, {"concurrency": 4}, 250)
