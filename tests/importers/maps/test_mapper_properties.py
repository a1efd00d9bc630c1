"""Seeded: every run tries the same cases."""

import csv
import io
import json
from contextlib import suppress

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from benchproof.errors import InputError
from benchproof.importers import SourceFile
from benchproof.importers.grouping.cells import place
from benchproof.importers.maps.load import parse_map
from benchproof.importers.maps.mapper import MapImporter
from benchproof.importers.maps.starter import unknown_format

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)

results = st.lists(
    st.tuples(st.sampled_from(["a", "b b", "ç,;"]), st.integers(1, 4), st.integers(1, 10**8)), min_size=1, max_size=8
)
FIGURES = {"ttft_p50_ms": {"from": "first", "unit": "s"}}


def read(text, part):
    mapping = parse_map(yaml.safe_dump({"version": 1, "read": [part]}).encode(), "map.yml")
    return list(MapImporter(mapping).read(SourceFile("data", text.encode())))


def shapes(rows):
    """The same results in each shape that a map can read."""
    facts = {"model": "model", "concurrency": "n"}
    flat = [{"model": model, "n": streams, "first": ms / 1000} for model, streams, ms in rows]
    yield json.dumps(flat), {"facts": facts, "figures": FIGURES}
    yield "\n".join(map(json.dumps, flat)), {"facts": facts, "figures": FIGURES}
    nested = [{"model": row["model"], "by": {row["n"]: [{"first": str(row["first"])}]}} for row in flat]
    yield json.dumps(nested), {"each": "by.*[]", "facts": facts | {"concurrency": "$key"}, "figures": FIGURES}
    parallel = {key: [row[key] for row in flat] for key in flat[0]}
    figures = {"ttft_p50_ms": {"from": "first[]", "unit": "s"}}
    yield (
        json.dumps(parallel),
        {"each": "n[]", "facts": {"model": "model[]", "concurrency": "$value"}, "figures": figures},
    )
    for delimiter, mark in ((",", "."), (";", ","), ("\t", ".")):
        table = io.StringIO()
        lines = [(model, streams, f"{ms / 1000:.4f}".replace(".", mark)) for model, streams, ms in rows]
        csv.writer(table, delimiter=delimiter).writerows([("Model", "N", "First"), *lines])
        yield table.getvalue(), {"facts": facts, "figures": FIGURES}


@pytest.mark.slow
@seeded
@given(results)
def test_every_shape_gives_the_same_results(rows):
    for text, part in shapes(rows):
        assert [(r.facts["model"], r.facts["concurrency"], r.value("ttft_p50_ms")) for r in read(text, part)] == rows


@seeded
@given(results, st.integers(0, 8), st.booleans())
def test_rows_share_a_cell_exactly_if_their_facts_are_equal_however_they_are_split(rows, cut, named):
    text, part = next(shapes(rows))
    found = read(text, part | {"set": {"variant": "v"} if named else {}})
    first = place(found[:cut], [], ["f"] * len(found[:cut]), mapped=True).placements
    placed = first + place(found[cut:], first, ["f"] * len(found), mapped=True).placements
    pairs = {(row[:2], one.cell) for row, one in zip(rows, placed, strict=True)}
    assert len(pairs) == len({facts for facts, _ in pairs}) == len({cell for _, cell in pairs})
    assert len({(one.cell, one.number) for one in placed}) == len(rows)


keys = st.sampled_from(["a", "b", "A b", "a.b", "", "$key"])
anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text("1,.e%-/ x", max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=12,
)
paths = st.lists(st.sampled_from(["a", "b", ".a", ".b", "[]", "[0]", ".*", "../", "/", "$key", "$value"]), max_size=3)
paths = paths.map("".join).filter(bool)


@pytest.mark.slow
@settings(seeded, max_examples=200)
@given(st.dictionaries(keys, anything, min_size=1), st.none() | paths, paths, st.integers(0, 4))
def test_any_data_and_any_paths_give_rows_or_a_message(data, each, path, use):
    uses = (
        {"figures": {"output_tok_s": path}},
        {"figures": {"kl": {"value": "1"}}, "facts": {"concurrency": path, "setting": path}},
        {"scope": "variant", "checks": {"json": path}},
        {"requests": {"each": each, "ttft": path, "gaps": path}},
        {"where": {path: "1"}, "cites": {"name": path}},
    )
    assert unknown_format(SourceFile("data", json.dumps(data).encode())).startswith("data: ")
    with suppress(InputError):
        for row in read(json.dumps(data), {"each": each} | uses[use]):
            assert all(0 <= figure.value < float("inf") for figure in row.figures)
