import pytest

from benchproof.record.types import Check, Figure
from tests.support.lab import WORKLOAD

NOISY = [0.9, 1, 1.1]
SPEED = {"variant": "b", "metric": "output_tok_s"}
TTFT = {"variant": "b", "metric": "ttft_p50_ms"}


def judged(lab, claim, **run):
    lab.spec(claims=[claim]).run(**run)
    return lab.export()["claims"][0]


@pytest.mark.parametrize(
    ("claim", "speed", "status"),
    [
        (SPEED | {"better_by_pct": 20}, 1.25, "holds"),
        (SPEED | {"better_by_pct": 30}, 1.25, "fails"),
        (SPEED | {"better_by_pct": 20}, [1.15, 1.25, 1.35], "not-shown"),
        (SPEED | {"no_worse_than_pct": 25}, 0.8, "holds"),
        (SPEED | {"no_worse_than_pct": 15}, 0.8, "fails"),
        (TTFT | {"better_by_pct": 15}, 1.25, "holds"),
        (TTFT | {"better_by_pct": 22}, 1.25, "fails"),
        (TTFT | {"no_worse_than_pct": 22}, 0.8, "fails"),
        # The logs of 0.9, 1 and 1.1 have a standard error of 0.058, and t is 2.92: from 84.1 to 118.0.
        (SPEED | {"at_least": 84}, [0.9, 1, 1.1], "holds"),
        (SPEED | {"at_least": 85}, [0.9, 1, 1.1], "not-shown"),
        (SPEED | {"at_least": 117}, [0.9, 1, 1.1], "not-shown"),
        (SPEED | {"at_least": 119}, [0.9, 1, 1.1], "fails"),
        (TTFT | {"at_most": 120}, [0.9, 1, 1.1], "holds"),
        (TTFT | {"at_most": 105}, [0.9, 1, 1.1], "not-shown"),
        (TTFT | {"at_most": 84}, [0.9, 1, 1.1], "fails"),
    ],
)
def test_a_claim_needs_its_whole_interval(lab, claim, speed, status):
    assert judged(lab, claim, b={"speed": speed})["status"] == status


@pytest.mark.parametrize("claim", [SPEED | {"better_by_pct": 20}, SPEED | {"variant": "a", "at_most": 60}])
def test_a_baseline_that_lost_a_replica_with_no_failed_request_proves_nothing(lab, claim):
    found = judged(lab, claim, stop="an engine failed", a={"speed": 0.5, "round": {"status": "died"}})
    assert (found["status"], lab.comparison()["verdict"]) == ("not-shown", "withheld")
    assert "faster" not in lab.export()["headline"]["text"]


def test_a_fast_survivor_cannot_make_a_claim_hold(lab):
    found = judged(lab, TTFT | {"at_most": 500}, b={"first": {"failure": "timeout"}})
    assert (found["status"], found["parts"][0]["cause"]) == ("not-shown", "withheld")


@pytest.mark.parametrize(("evidence", "status"), [("summary", "holds"), ("stated", "not-shown")])
def test_a_stated_figure_cannot_make_a_claim_hold(lab, evidence, status):
    figure = Figure(metric="kl", value=0.01, variant="b", evidence=evidence)
    claim = {"metric": "kl", "at_most": 0.02}
    assert judged(lab, claim, kind="imported", findings={"figures": [figure]})["status"] == status


@pytest.mark.parametrize(
    ("interval", "unlisted", "status"),
    [
        ((0.005, 0.015), 0.001, "holds"),
        ((0.005, 0.025), 0, "not-shown"),
        ((0.005, 0.015), 0.02, "not-shown"),
        (None, None, "not-shown"),
    ],
)
def test_a_measured_kl_needs_its_whole_interval_and_few_unlisted_tokens(lab, interval, unlisted, status):
    figure = Figure(metric="kl", value=0.01, variant="b", interval=interval, unlisted=unlisted)
    assert judged(lab, {"metric": "kl", "at_most": 0.02}, findings={"figures": [figure]})["status"] == status


@pytest.mark.parametrize(
    ("metric", "status"), [("ttft_p50_ms", "holds"), ("ttft_p99_ms", "not-shown"), ("itl_p99_ms", "not-shown")]
)
def test_a_percentile_needs_enough_requests(lab, metric, status):
    assert judged(lab, {"metric": metric, "at_most": 500})["status"] == status


@pytest.mark.parametrize(("passed", "bound", "status"), [(9, 0.66, "holds"), (9, 0.67, "not-shown"), (1, 0.6, "fails")])
def test_nine_of_nine_shows_only_two_thirds(lab, passed, bound, status):
    check = Check(name="retrieval", variant="b", passed=passed, total=9)
    assert (
        judged(lab, {"variant": "b", "metric": "pass_rate", "at_least": bound}, findings={"checks": [check]})["status"]
        == status
    )


def test_a_claim_over_several_cells_fails_with_any_of_them(lab):
    lab.spec({"concurrency": [1, 4]}, claims=[SPEED | {"better_by_pct": 10}])
    lab.run(b={"speed": lambda cell: 2 if cell.concurrency == 1 else 1})
    found = lab.export()["claims"][0]
    assert (found["status"], [part["status"] for part in found["parts"]]) == ("fails", ["holds", "fails"])


def test_a_claim_passes_over_workloads_that_cannot_have_its_metric(lab):
    workloads = {"plain": dict(WORKLOAD), "bounded": WORKLOAD | {"slo": {"ttft_ms": 500}}}
    lab.spec(workloads=workloads, claims=[{"variant": "b", "metric": "slo_attainment", "at_least": 0.8}]).run()
    found = lab.export()["claims"][0]
    assert (found["status"], [part["subject"] for part in found["parts"]]) == ("holds", ["b / bounded / concurrency 4"])
