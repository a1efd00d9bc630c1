"""A trace's times are milliseconds. Unix times in another unit would be sent at the wrong pace."""

import json

import pytest

from benchproof.measure.prompts.trace import load_trace
from benchproof.record.types import Cell
from benchproof.spec.workload import Workload

UNIX_S = 1_796_000_001


def write_trace(workspace, first, per_second):
    """Three requests, which arrive after 0, 2 and 6 seconds."""
    times = [(first + seconds) * per_second for seconds in (0, 2, 6)]
    lines = (json.dumps({"timestamp": time, "input_length": 4, "output_length": 2}) for time in times)
    workspace.write("t.jsonl", "\n".join(lines))


def arrivals_s(workspace, rate=None):
    cell = Cell(variant="v", workload="w", rate=rate)
    return load_trace(workspace.root, "t.jsonl").replay(Workload(trace="t.jsonl"), cell)[1]


@pytest.mark.parametrize(
    ("per_second", "unit", "remedy"),
    [
        (1, "seconds", "Multiply it by 1,000, "),
        (10**6, "microseconds", "Divide it by 1,000, "),
        (10**9, "nanoseconds", "Divide it by 1,000,000, "),
    ],
)
def test_unix_time_in_another_unit_is_refused_unless_a_rate_sets_the_pace(workspace, per_second, unit, remedy):
    write_trace(workspace, UNIX_S, per_second)
    workspace.spec(engine={"driver": "sim"}, workloads={"w": {"trace": "t.jsonl"}})
    said = workspace.cli("run", "r", expect=2).stderr
    assert f"t.jsonl: `timestamp` is Unix time in {unit}" in said
    assert remedy in said
    _, second, third = arrivals_s(workspace, rate=1)
    assert third == pytest.approx(3 * second, rel=1e-3)


@pytest.mark.parametrize("first_s", [0, 86_400, UNIX_S])
def test_relative_and_unix_milliseconds_keep_their_pace(workspace, first_s):
    write_trace(workspace, first_s, 1000)
    assert arrivals_s(workspace) == pytest.approx([0, 2, 6])
