"""What the reference reports conclude, with no help from their authors' prose."""

from pathlib import Path

import pytest

from tests.support.workspace import Workspace

ROOT = Path(__file__).parents[2]
EXPECTED = {
    "h200-layouts": [
        ("change", "low", "TP4 + DSpark is faster", "2.3× the throughput for one user, and 14% more", "as many GPUs"),
        ("change", "low", "TP4 × 2 is faster", "pay only under heavy load", "falls from 6.3 to 0.86 s"),
        ("ranking", "very-low", "TP8 FP8 + DSpark is slowest", "confounded"),
    ],
    "h20-032-vs-033": [
        ("change", "moderate", "level for one user", "16% more throughput at 8 users", "38% more at 32 users on 4k"),
        ("change", "low", "faster than vLLM 0.32 in 9 of 10 cases", "Requests failed in 7 cases", "1.0%", "1.1%"),
    ],
    "mi350p-sweep": [
        ("trade-off", "low", "One user: 95 to 120 tokens/s"),
        ("trade-off", "low", "16 users, but not 64, at a usable speed"),
        ("trade-off", "low", "1,108 tokens/s", "a kW gives 5,159", "gets 2.3 tokens/s", "takes 3.0 min"),
        ("quality", "low", "near its limit of 0.045", "projected", "over its limit"),
    ],
}


@pytest.mark.parametrize("report", EXPECTED)
def test_a_reference_report_concludes_as_an_expert_would(report, monkeypatch):
    monkeypatch.chdir(ROOT)
    conclusions = Workspace(ROOT).export(report)["conclusions"]
    for kind, certainty, *phrases in EXPECTED[report]:
        [found] = [one for one in conclusions if all(phrase in one["text"] for phrase in phrases)]
        assert (found["kind"], found["certainty"]) == (kind, certainty)
    assert max(len(one["reasons"]) for one in conclusions) == 3


@pytest.mark.parametrize(
    ("report", "certainty", "phrases"),
    [
        ("h200-layouts", "low", ["TP4 + DSpark is fastest per GPU", "2.3× the throughput of TP4", "14% more at 16"]),
        ("h20-032-vs-033", "moderate", ["vLLM 0.33 is faster", "16% more", "38% more", "level for one user"]),
        ("mi350p-sweep", "low", ["16 users, but not 64, at a usable speed", "95 to 120"]),
        ("deepseek-across-gpus", "very-low", ["can't be ranked", "269 tokens/s from 4 × H200"]),
    ],
)
def test_a_reference_report_opens_with_its_answer(report, certainty, phrases, monkeypatch):
    monkeypatch.chdir(ROOT)
    headline = Workspace(ROOT).export(report)["headline"]
    assert ([phrase for phrase in phrases if phrase not in headline["text"]], headline["certainty"]) == ([], certainty)


def test_each_fault_that_was_planted_in_vllm_is_named(monkeypatch):
    monkeypatch.chdir(ROOT)
    found = Workspace(ROOT).export("vllm-diagnosis")["conclusions"]
    assert {one["variant"]: one["cause"] for one in found if one["kind"] == "cause"} == {
        "one-slot": "queue",
        "no-cache": "cache-misses",
        "small-kv": "preemption",
        "slow-proxy": "outside-engine",
    }
    limits = {one["variant"]: one["bound_by"] for one in found if one["bound_by"] not in (None, "unknown")}
    assert limits == {"one-slot": "slots", "small-kv": "kv-cache"}
