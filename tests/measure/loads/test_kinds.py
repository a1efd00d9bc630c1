"""The registers of load kinds and APIs agree with the spec and with the analysis."""

from typing import get_args

import pytest

from benchproof.analysis.reduce.loads import REDUCTIONS, load_kind
from benchproof.measure.apis import APIS
from benchproof.measure.loads import LOAD_KINDS
from benchproof.record.types import Cell, LoadName, Round
from benchproof.spec.schema import spec_schema
from tests.support.scripted import healthy


def test_every_kind_of_load_can_be_applied_and_reduced():
    assert set(LOAD_KINDS) == set(REDUCTIONS) == set(get_args(LoadName))


def test_every_api_that_a_spec_can_name_is_registered():
    assert set(spec_schema()["$defs"]["Workload"]["properties"]["api"]["enum"]) == set(APIS)


def test_a_round_stores_its_kind_of_load(workspace, serve):
    loads = {"closed": {"requests": 2}, "open": {"rate": 500, "requests": 2}, "sustained": {"duration_s": 0.02}}
    workspace.spec(
        engine={"driver": "openai", "url": serve(healthy()).url},
        workloads={name: {"dataset": "builtin:chat"} | keys for name, keys in loads.items()},
        rounds=1,
    )
    workspace.cli("run", "r")
    assert [round_.load_kind for round_ in workspace.rounds()] == list(loads)


@pytest.mark.parametrize(
    ("point", "workload", "fields", "kind"),
    [
        ({"concurrency": 4}, {}, {}, "closed"),
        ({"rate": 4}, {"duration_s": 60}, {}, "open"),
        ({}, {"trace": "t.jsonl"}, {}, "open"),
        ({"concurrency": 4}, {"duration_s": 60}, {"window_us": (0, 1)}, "sustained"),
        ({"concurrency": 4}, {"duration_s": 60}, {}, "sustained"),  # its window never opened
    ],
)
def test_the_kind_of_an_older_round_is_inferred(point, workload, fields, kind):
    round_ = Round(cell=Cell(variant="a", workload="w", **point), number=1, **fields)
    assert load_kind(round_, workload, imported=False) == kind
