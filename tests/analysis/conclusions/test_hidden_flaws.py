"""Flaws that a round's totals hide win no claim."""

import pytest
from msgspec import structs

from benchproof.record.types import Check, Request
from tests.support.lab import DESIGN, WORKLOAD, summary
from tests.support.traffic import served, traffic

WINDOW = {"round": {"window_us": (50_000, 1_050_000)}}


def status(lab, workload, claim, **run):
    lab.spec(workload, claims=[claim]).run(**run)
    return lab.export()["claims"][0]["status"]


def test_a_queue_that_forms_late_in_the_round(lab):
    both = served(300, rate=10, slots=170, tokens=40, tpot=600)
    claim = {"metric": "ttft_p50_ms", "at_most": 200}
    assert status(lab, {"concurrency": None, "rate": [10]}, claim, a=both, b=both) == "not-shown"
    assert "rate-bound" not in lab.limitations()


def test_the_backlog_behind_a_stall(lab):
    run = {"a": served(600, rate=20, slots=7, stall=(15_000, 2500)), "b": served(600, rate=20, slots=7)}
    claim = {"metric": "ttft_p90_ms", "better_by_pct": 50}
    assert status(lab, {"concurrency": None, "rate": [20]}, claim, **run) == "not-shown"


@pytest.mark.parametrize(
    ("begins", "tpot", "metric", "expected"),
    [(300, 10, "tpot_p50_ms", "not-shown"), (1500, 7, "sustained_tok_s", "holds")],
)
def test_a_stall_counts_only_inside_a_sustained_window(lab, begins, tpot, metric, expected):
    a, b = (served(4, streams=4, tokens=200, **keys) | WINDOW for keys in ({"stall": (begins, 500)}, {"tpot": tpot}))
    workload = {"duration_s": 1, "requests": None}
    assert status(lab, workload, {"metric": metric, "better_by_pct": 10}, a=a, b=b) == expected


def test_a_round_that_was_mostly_cold(lab):
    lab.run(a=served(16, streams=4, cold=12), b=served(16, streams=4))
    assert "the first 12 requests" in lab.limitations()["cold-start"]["text"]
    assert (lab.comparison()["verdict"], lab.export()["conclusions"][0]["certainty"]) == ("inconclusive", "low")


def test_a_baseline_whose_stream_was_buffered(lab):
    buffered = {"request": {"events": 10, "output_tokens": 10, "chars": [4] * 10, "gaps_us": [5] * 9}}
    claim = {"metric": "ttft_p50_ms", "better_by_pct": 20}
    assert status(lab, {}, claim, a=buffered, b={"speed": 2}) == "not-shown"


def test_throughput_that_thinking_time_sets(lab):
    workload = {"api": "chat", "turns": 2, "think_s": 2}
    assert status(lab, workload, {"metric": "output_tok_s", "no_worse_than_pct": 8}) == "not-shown"
    assert "rate-bound" in lab.limitations()


@pytest.mark.parametrize("metric", ["ttft_p95_ms", "ttft_mean_ms"])
def test_dropping_the_slowest_requests_within_the_tolerance(lab, metric):
    def culled(number):
        requests = traffic(200, streams=4, noise=0.5, seed=number)
        slowest = sorted(requests, key=lambda request: request.ttft_us)[-9:]
        return [structs.replace(one, failure="timeout") if one in slowest else one for one in requests]

    lab.spec(rounds=5, tolerance_pct=5, claims=[{"metric": metric, "better_by_pct": 3}])
    lab.run(a=served(200, streams=4, noise=0.5), b={"requests": culled})
    [claim] = lab.export()["claims"]
    assert (claim["status"], claim["parts"][0]["cause"]) == ("not-shown", "withheld")


def test_short_replies_within_the_tolerance(lab):
    lab.spec(tolerance_pct=15, claims=[{"metric": "e2e_mean_ms", "better_by_pct": 3}])
    lab.run(b={"first": {"forced_tokens": 5, "output_tokens": 1, "e2e_us": 100_000}})
    assert lab.export()["claims"][0]["status"] == "not-shown"


def test_replayed_prompts_that_a_chat_template_could_have_shared(lab):
    def variant(speed, cached):
        launch = {"mode": "attached", "settings": {"url": "http://127.0.0.1:1"}}
        return {"launch": launch, "speed": speed, "request": {"prompt_sha256": "a" * 64, "cached_tokens": cached}}

    run = {"a": variant(1, 0), "b": variant(3, 70), "manifest": {"workloads": {"w": WORKLOAD | {"api": "chat"}}}}
    assert status(lab, {"api": "chat"}, {"metric": "ttft_p50_ms", "better_by_pct": 30}, **run) == "not-shown"


def test_a_check_of_a_bound_run_alone_passes_no_gate(lab):
    run = lab.run(findings={"checks": [Check(name="json", variant="b", passed=100, total=100)]})
    claims = [{"variant": "b", "metric": "pass_rate", "at_least": 0.9}]
    lab.spec(variants=DESIGN["variants"] | {"b": {"run": run}}, claims=claims).run()
    assert "come from other runs" in lab.workspace.cli("gate", "r", expect=1).stdout


@pytest.mark.parametrize(("passed", "code"), [(9, 0), (6, 3)])
def test_few_cases_are_forgiven_only_if_they_passed(lab, passed, code):
    lab.spec(claims=[{"variant": "b", "metric": "pass_rate", "at_least": 0.9}])
    lab.run(findings={"checks": [Check(name="json", variant="b", passed=passed, total=9)]})
    lab.workspace.cli("gate", "r", "--allow-not-shown", expect=code)


def test_energy_at_one_offered_rate_is_compared(lab):
    a, b = (served(40, rate=5) | {"round": {"figures": summary(power_w=watts)}} for watts in (600, 300))
    claim = {"metric": "joules_per_token", "better_by_pct": 30}
    assert status(lab, {"concurrency": None, "rate": [5]}, claim, a=a, b=b) == "holds"


def test_a_replica_that_is_frozen_for_a_whole_round(lab):
    frozen = [Request(start_us=s * 10**6, end_us=(s + 3) * 10**6, failure="timeout", replica=1) for s in (0, 3)]
    lab.run(b={"requests": lambda _: [*frozen, *traffic(80, streams=3)]})
    assert "for 6.0 s on replica 1 in round 1, 0.0 s after its start" in str(lab.limitations()["stall"])


def test_an_open_loops_cost_leaves_out_its_drain(lab):
    """Ten requests of 20 tokens a second are 720,000 tokens an hour. Replies take 4 s of the round's 24."""
    arrivals = [structs.replace(traffic(1, rate=1, tpot=208)[0], start_us=n * 10**5) for n in range(200)]
    requests = [structs.replace(one, end_us=one.start_us + one.e2e_us) for one in arrivals]
    priced = {"requests": lambda _: requests, "launch": {"settings": {"usd_per_hour": 0.72}}}
    lab.spec({"concurrency": None, "rate": [10]}).run(a=priced, b=priced)
    assert [cell["usd_per_mtok"] for cell in lab.export()["cells"]] == pytest.approx([1, 1], rel=0.01)


@pytest.mark.parametrize(("slots", "misses"), [(2, True), (100, False)])
def test_goodput_says_when_the_slo_is_missed(lab, slots, misses):
    workload = {"concurrency": None, "rate": [7], "slo": {"ttft_ms": 60}}
    lab.spec(workload, variants={"a": {}}, baseline=None, varies=None).run(a=served(100, rate=7, slots=slots))
    [finding] = lab.findings()
    assert ("That misses the SLO" in finding, "the rate that was offered" in finding) == (misses, not misses)
