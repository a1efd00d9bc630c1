from benchproof.measure.run.plan import make_plan
from benchproof.record.types import Batch
from benchproof.spec.load import parse_spec

SPEC = """
version: 1
title: T
engine: {driver: sim}
variants: {a: {}, b: {}, c: {}}
workloads:
  w: {input_tokens: [8, 16], concurrency: [1, 4]}
  only: {input_tokens: 8, variants: [b]}
rounds: 3
"""


def test_each_variant_goes_first_in_turn():
    plan = make_plan(parse_spec(SPEC), "abc")
    visits = plan.visits(Batch(first=1, last=3, cells=plan.cells))
    assert "".join(visit.variant for visit in visits) == "abc" + "bca" + "cab"
    numbers = [step.number for visit in visits for step in visit.steps]
    assert numbers == sorted(numbers)
    assert (len(plan.cells), plan.interleaved) == (3 * 4 + 1, True)


def test_an_engine_that_starts_once_takes_all_its_rounds_then():
    plan = make_plan(parse_spec(SPEC + "restart: once"), "abc")
    visits = plan.visits(Batch(first=1, last=3, cells=plan.cells))
    assert [(visit.variant, len(visit.steps)) for visit in visits] == [("a", 12), ("b", 15), ("c", 12)]
    assert not plan.interleaved


def test_plan_prints_the_cells_the_order_and_the_launches_and_stores_nothing(workspace):
    workspace.write("specs/r.yml", SPEC)
    text = workspace.cli("plan", "r").stdout
    assert "13 cells, 3 rounds, 9 launches" in text
    assert "a / w / concurrency 4, length 16" in text
    assert "round 2: b, c, a" in text
    assert not workspace.project.runs.exists()


def test_plan_lists_everything_that_stops_a_measurement(workspace):
    workloads = {"none": {}, "thin": {"input_tokens": 4, "concurrency": 8, "requests": 4}}
    workspace.spec(engine={"driver": "openai"}, workloads=workloads)
    lines = workspace.cli("plan", "r", expect=2).stderr.splitlines()
    assert [line.split(": ")[1] for line in lines] == ["engine", "workloads.none", "workloads.thin.requests"]
