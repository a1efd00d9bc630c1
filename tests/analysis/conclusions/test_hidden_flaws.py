"""Flaws that a round's totals hide win no claim."""

import pytest

from tests.support.traffic import served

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
