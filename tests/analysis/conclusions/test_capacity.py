"""A search finds a capacity only to within its step."""

import msgspec
import pytest
from msgspec import structs

from benchproof.analysis.reduce.capacity import Capacity, Probe, pooled_rate
from benchproof.record.types import Launch, Round
from benchproof.record.writer import RunWriter
from benchproof.spec.load import load_spec
from benchproof.spec.secrets import spec_masker
from tests.support.traffic import traffic

SEARCH = {"over": "rate", "min": 10, "max": 200, "precision_pct": 10}
WORKLOAD = {"concurrency": None, "requests": None, "duration_s": 1, "slo": {"ttft_ms": 100}, "search": SEARCH}


def searched(lab, claims=(), count=12, flaws=(), **capacities):
    """Stores searches of servers that meet the SLO up to exactly those rates."""
    file = load_spec(lab.spec(WORKLOAD, claims=list(claims)).workspace.project, "r")
    spec, masker = file.spec, spec_masker(file, lab.workspace.root)
    fields = {"interleaved": True, "workloads": msgspec.to_builtins(spec.workloads)}
    writer = RunWriter.create(lab.workspace.project.runs / "r", "measured", file.text, masker, None, **fields)
    search, flaws = spec.workloads["w"].search, dict(flaws)
    for number in (1, 2, 3):
        for name, capacity in capacities.items():
            passed = {}
            while load := search.next_load(passed):
                passed[load] = load <= capacity
                requests = traffic(count, rate=load, ttft=50 if passed[load] else 500, **flaws.get(name, {}))
                requests = [structs.replace(one, forced_tokens=20) for one in requests]
                writer.add_round(Round(cell=search.probe(spec.cells(name)[0], load), number=number, requests=requests))
    writer.update(launches=[Launch(id=name, variant=name, mode="launched") for name in capacities])
    writer.close(None)


def test_the_interval_of_a_change_covers_the_truth(lab):
    searched(lab, a=52, b=50)
    found = lab.comparison("capacity_req_s")
    assert found["change_pct"] == pytest.approx(-9, abs=0.5)
    assert found["low_pct"] < -3.8 < found["high_pct"]
    assert found["verdict"] == "inconclusive"


def test_a_search_that_fails_at_its_lowest_load_has_a_report(lab):
    searched(lab, a=5)
    assert "capacity-not-bracketed" in lab.limitations()


def test_probes_of_one_reply_time_support_no_capacity(lab):
    searched(lab, [{"variant": "b", "metric": "capacity_req_s", "at_least": 20}], a=52, b=50)
    [claim] = lab.export()["claims"]
    assert (claim["status"], "short-window" in claim["parts"][0]["evidence"]) == ("not-shown", True)


def test_a_bound_inside_the_step_is_not_shown(lab):
    bounds = [{"at_least": 45}, {"at_least": 49}, {"at_least": 55}, {"at_most": 49}, {"at_most": 55}]
    searched(lab, [{"variant": "b", "metric": "capacity_req_s"} | bound for bound in bounds], 200, a=52, b=50)
    assert [claim["status"] for claim in lab.export()["claims"]] == [
        "holds",
        "not-shown",
        "fails",
        "not-shown",
        "holds",
    ]


@pytest.mark.parametrize(
    ("flaws", "code"), [({"b": {"tokens": 5}}, "short-outputs"), ({"a": {"stall": (600, 3000)}}, "stall")]
)
def test_a_flaw_in_the_probes_leaves_a_gain_unshown(lab, flaws, code):
    searched(lab, [{"metric": "capacity_req_s", "better_by_pct": 50}], count=200, flaws=flaws, a=12, b=25)
    assert code in lab.limitations()
    assert lab.export()["claims"][0]["status"] == "not-shown"


def test_probes_of_a_few_requests_show_no_capacity(lab):
    searched(lab, [{"metric": "capacity_req_s", "at_least": 20}], count=4, a=50, b=50)
    assert lab.export()["claims"][0]["status"] == "not-shown"


def search_with(misses):
    """Of probes of 500 requests, which can afford five misses. `misses` has their number at each rate."""
    probes = [Probe(rate, 1 - count / 500, count <= 5, "", None, None, 500) for rate, count in misses.items()]
    best = max(probe.load for probe in probes if probe.passed)
    return Capacity(None, 1, "capacity_req_s", probes, best, None, finished=True, attainment=0.99)


@pytest.mark.parametrize(
    ("rounds", "rate"),
    [
        # The probes near the rounds' mean of 110 miss 6 of 2,000, so it stands.
        ([{100: 0, 105: 6}, {121: 0, 140: 50}, {110: 0, 130: 50}], 110),
        # With those at 120 they miss 1.5%. Without them, below 120 / 1.11, they miss 0.4%.
        ([{100: 0, 105: 6}, {121: 0, 140: 50}, {110: 0, 120: 31}], 107.8),
        # A sharp limit says nothing against the rate that every round passed.
        ([{100: 0, 105: 200}, {105: 0, 110: 200}], 100),
    ],
)
def test_the_rounds_mean_is_lowered_to_what_their_probes_bear_out(rounds, rate):
    assert pooled_rate([search_with(misses) for misses in rounds]) == pytest.approx(rate, abs=0.1)


def test_the_table_of_probes_imports_as_a_sweep(lab):
    searched(lab, a=52, b=30)
    workspace, keys = lab.workspace, ("variant", "rate", "round", "ttft_p50_ms")
    workspace.write("probes.csv", workspace.cli("export", "r", "--format=csv", "--table=probes").stdout)
    workspace.cli("import", "probes.csv", "--report", "again")
    before, after = workspace.export()["probes"], workspace.export("again")["rounds"]
    assert before
    assert sorted([row[key] for key in keys] for row in after) == sorted([row[key] for key in keys] for row in before)
