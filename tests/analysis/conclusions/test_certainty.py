"""A weakness has a size, the size decides the claim, and each conclusion gets a grade."""

import pytest

from tests.support.lab import WORKLOAD
from tests.support.traffic import served

GAIN = {"variant": "b", "metric": "output_tok_s", "better_by_pct": 20}
PLAIN, FAST = served(24, streams=4), served(24, streams=4, ttft=25, tpot=5)


def first(lab, kind):
    return next(one for one in lab.export()["conclusions"] if one["kind"] == kind)


@pytest.mark.parametrize(
    ("spec", "run", "certainty", "code"),
    [
        ({}, {}, "high", None),
        ({}, {"manifest": {"interleaved": False}}, "moderate", "not-paired"),
        ({"limitations": [{"text": "Hot day.", "variants": ["b"]}]}, {}, "moderate", "author"),
        ({"limitations": [{"text": "Hot day.", "metrics": ["power_w"]}]}, {}, "high", None),
        ({"varies": []}, {}, "very-low", "undeclared-difference"),
        ({}, {"a": {"launch": {"simulated": True}}}, "very-low", "simulated"),
    ],
)
def test_what_only_lowers_certainty_stops_the_gate_only_if_asked(lab, spec, run, certainty, code):
    lab.spec(claims=[GAIN], **spec).run(b={"speed": 1.25}, **run)
    for kind in ("claim", "change"):
        found = first(lab, kind)
        assert (found["certainty"], [one["code"] for one in found["reasons"]]) == (certainty, [code] if code else [])
    lab.workspace.cli("gate", "r")
    lab.workspace.cli("gate", "r", "--certainty", certainty)
    lab.workspace.cli("gate", "r", "--certainty", "high", "--allow-not-shown", expect=0 if certainty == "high" else 3)


@pytest.mark.parametrize(("candidate", "status"), [(PLAIN, "not-shown"), (FAST, "holds")])
def test_a_cold_baseline_takes_from_a_gain_only_what_it_could_have_given(lab, candidate, status):
    lab.spec(claims=[GAIN]).run(a=served(24, streams=4, cold=8), b=candidate)
    [reason] = first(lab, "claim")["reasons"]
    assert (reason["code"], reason["favours"], reason["could_overturn"]) == ("cold-start", "b", status != "holds")
    assert reason["size_pct"] == pytest.approx(40, abs=1)
    assert lab.export()["claims"][0]["status"] == status
    assert lab.comparison()["verdict"] == ("better" if status == "holds" else "inconclusive")
    lab.workspace.cli("gate", "r", "--allow-not-shown", expect=0 if status == "holds" else 3)


def test_a_stall_does_not_excuse_the_variant_that_stalled(lab):
    claims = [{"metric": "output_tok_s", "no_worse_than_pct": 5}, {"metric": "output_tok_s", "at_least": 300}]
    lab.spec(claims=claims).run(a=PLAIN, b=served(24, streams=4, stall=(500, 1500)))
    assert [claim["status"] for claim in lab.export()["claims"]] == ["fails", "fails"]


@pytest.mark.parametrize(("slow", "status"), [("a", "holds"), ("b", "fails")])
def test_one_overloaded_side_still_loses(lab, slow, status):
    lab.spec({"concurrency": None, "rate": [20]}, claims=[{"metric": "ttft_p50_ms", "no_worse_than_pct": 5}])
    lab.run(**{name: served(100, rate=20, slots=2 if name == slow else 99) for name in "ab"})
    assert lab.export()["claims"][0]["status"] == status


@pytest.mark.parametrize(
    ("speeds", "words"),
    [
        ({1: 1.1, 2: 1.3, 4: 1.6}, "faster than a, and the gap grows as the load rises"),
        ({1: 1, 2: 1, 4: 1.6}, "faster than a under load: 60% more throughput at 4 users."),
        ({1: 1.2, 2: 0.8, 4: 0.7}, "slower than a under load, but faster at light load"),
        ({1: 0.5, 2: 0.7, 4: 0.9}, "slower than a, and the gap shrinks as the load rises"),
    ],
)
def test_a_change_gives_its_pattern_over_the_loads(lab, speeds, words):
    lab.spec({"concurrency": list(speeds)}).run(b={"speed": lambda cell: speeds[cell.concurrency]})
    assert words in first(lab, "change")["text"]


def test_a_ranking_has_ties_and_says_where_its_order_changes(lab):
    variants = {name: {"max_num_seqs": slots} for name, slots in zip("abc", (8, 16, 32), strict=True)}
    lab.spec(variants=variants, workloads={"w": WORKLOAD | {"concurrency": [1, 4]}})
    lab.run(b={"speed": 1.5}, c={"speed": lambda cell: 1.5 if cell.concurrency == 1 else 2})
    assert first(lab, "ranking")["text"] == (
        "c is fastest at 4 users: 2.0× the throughput of a. For one user, no single variant is clearly ahead."
    )


def test_a_tolerated_failure_does_not_buy_a_better_tail(lab):
    claims = [{"metric": f"ttft_{rank}_ms", "better_by_pct": 10} for rank in ("p50", "p90")]
    lab.spec({"requests": 8}, rounds=5, tolerance_pct=15, claims=claims)
    lab.run(b={"speed": 2, "first": {"failure": "timeout"}})
    assert [claim["status"] for claim in lab.export()["claims"]] == ["holds", "not-shown"]


@pytest.mark.parametrize(("speeds", "code"), [([0.7, 0.9, 1.2], 3), ([0.8, 1, 1.2], 0)])
def test_noise_is_not_forgiven_where_the_best_estimate_is_beyond_the_margin(lab, speeds, code):
    lab.spec(claims=[{"metric": "output_tok_s", "no_worse_than_pct": 5}]).run(b={"speed": speeds})
    lab.workspace.cli("gate", "r", "--allow-not-shown", expect=code)
    assert lab.export()["claims"][0]["status"] == "not-shown"


@pytest.mark.parametrize(
    ("bound", "outcome"), [(0.88, ("holds", "high")), (0.89, ("not-shown", "low")), (1, ("holds", "low"))]
)
def test_a_share_within_the_slo_is_as_certain_as_its_interval(lab, bound, outcome):
    """With 24 of 24, the share is at least 0.05 ** (1 / 24), which is 0.883."""
    lab.spec({"slo": {"ttft_ms": 200}}, claims=[{"metric": "slo_attainment", "at_least": bound}]).run()
    [claim] = lab.export()["claims"]
    assert (claim["status"], claim["certainty"]) == outcome


def test_a_load_that_was_left_out_is_named(lab):
    lab.spec({"concurrency": [1, 4]}, claims=[GAIN])
    lab.run("imported", b={"speed": 1.5, "skip": lambda cell, _: cell.concurrency == 4})
    assert "It has no result at 4 users." in first(lab, "change")["text"]
    assert "missing-cells" in [reason["code"] for reason in first(lab, "claim")["reasons"]]


@pytest.mark.parametrize(("speed", "pays"), [(2, True), ([1.7, 1.82, 1.95], False)])
def test_more_gpus_are_said_to_pay_only_if_the_interval_shows_it(lab, speed, pays):
    lab.run(a={"launch": {"gpu_count": 1}}, b={"launch": {"gpu_count": 2}, "speed": speed})
    assert ("extra GPUs" in first(lab, "change")["text"]) == pays
