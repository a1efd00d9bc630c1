"""Real runs against a server with known timing and one flaw or another."""

import subprocess
import sys
from pathlib import Path

import pytest
from msgspec import structs

from tests.support.traffic import traffic

pytestmark = pytest.mark.slow
SERVER = Path(__file__).parents[1] / "support" / "awkward_server.py"
FORCED = {"input_tokens": 8, "output_tokens": 16, "ignore_eos": True, "concurrency": [4], "requests": 8}


@pytest.fixture
def measure(workspace):
    """Measures each model as a variant, on one server or with a launch for each round. The first is the baseline."""
    with subprocess.Popen([sys.executable, SERVER], stdout=subprocess.PIPE, text=True) as server:
        attached = {"driver": "openai", "url": f"http://127.0.0.1:{server.stdout.readline().strip()}"}

        def run(*models, workload=(), launched=False, rounds=1, **keys):
            engine = {"driver": "command", "command": [sys.executable, str(SERVER), "{port}"]} if launched else attached
            keys |= {"baseline": "a", "varies": ["model"]} if len(models) > 1 else {}
            workspace.spec(
                engine=engine | {"tokenizer": "words"},
                variants={name: {"model": model} for name, model in zip("ab", models, strict=False)},
                workloads={"w": {key: value for key, value in (FORCED | dict(workload)).items() if value is not None}},
                rounds=rounds,
                **keys,
            )
            workspace.cli("run", "r")
            found = workspace.export()
            return found | {"codes": {one["code"]: one["text"] for one in found["limitations"]}}

        yield run
        server.terminate()


def open_loop(rate, seconds, **keys):
    return {"concurrency": None, "requests": None, "rate": [rate], "duration_s": seconds} | keys


def change(found, metric="output_tok_s"):
    return next(one for one in found["comparisons"] if one["metric"] == metric)


def test_a_stall_in_one_round_is_named_and_counts_against_the_slo(measure):
    found = measure("stall_at=110", workload=open_loop(20, 3, slo={"ttft_ms": 200}), rounds=3)
    assert 0.75 < found["cells"][0]["slo_attainment"] < 0.95
    assert "in round 2, " in found["codes"]["stall"]
    assert "100%" not in found["headline"]["text"]


def test_no_latency_claim_holds_on_a_growing_queue(measure):
    claims = [{"metric": "ttft_p50_ms", "at_most": 2000}]
    found = measure("ttft=100 tpot=20 slots=2", workload=open_loop(15, 2, output_tokens=6), claims=claims)
    assert "overload" in found["codes"]
    assert found["claims"][0]["status"] == "not-shown"


def test_throughput_under_capacity_gets_no_verdict(measure, workspace):
    claims = [{"metric": "output_tok_s", "no_worse_than_pct": 3}]
    found = measure("m", "ttft=100 tpot=20", workload=open_loop(20, 1.5), claims=claims, rounds=3)
    assert "rate-bound" in found["codes"]
    assert (change(found)["verdict"], change(found, "ttft_p50_ms")["verdict"]) == ("withheld", "worse")
    workspace.cli("gate", "r", "--allow-not-shown", expect=3)


def test_steady_throughput_leaves_out_the_ramp_and_the_drain(measure):
    found = measure("m", workload={"output_tokens": {"min": 1, "max": 100}, "concurrency": [16], "requests": 64})
    assert found["cells"][0]["steady_tok_s"] == pytest.approx(1483, rel=0.03)
    assert "ramp-and-drain" in found["codes"]


def test_a_cold_baseline_shows_no_gain(measure):
    workload = {"requests": 16, "output_tokens": 32, "warmup": 1}
    claims = [{"metric": "output_tok_s", "better_by_pct": 10}]
    found = measure("cold=8", "m", workload=workload, launched=True, rounds=3, claims=claims)
    assert "cold-start" in found["codes"]
    assert (change(found)["verdict"], found["claims"][0]["status"]) == ("inconclusive", "not-shown")


def test_the_default_warm_up_reaches_the_rounds_concurrency(measure):
    found = measure("compile=2", workload={"concurrency": [8], "requests": 16, "output_tokens": 32})
    assert found["cells"][0]["output_tok_s"] == pytest.approx(8 * 32 / 0.36, rel=0.15)


def test_blank_tokens_are_timed(measure):
    assert measure("blank=0.8", workload={"output_tokens": 50})["cells"][0]["tpot_p50_ms"] == pytest.approx(10, rel=0.1)


@pytest.mark.parametrize("apart", [0, 1])
def test_hidden_reasoning_gives_no_speed(measure, apart):
    found = measure(f"hidden=0.8 apart={apart}", workload={"output_tokens": 50, "api": "chat"})
    [cell] = found["cells"]
    assert "unseen-tokens" in found["codes"]
    assert (cell["output_tokens"], cell["short"]) == (400, 0)
    assert cell["tpot_p50_ms"] == pytest.approx(10, rel=0.2)


def test_a_buffered_stream_has_no_tpot(measure):
    found = measure("buffer=65", workload={"output_tokens": 100, "requests": 4})
    assert "buffered-stream" in found["codes"]
    assert (found["cells"][0]["tpot_p50_ms"], found["cells"][0]["itl_p50_ms"]) == (None, None)


def test_long_replies_withhold_a_change(measure):
    found = measure("m", "length=3")
    assert "long-outputs" in found["codes"]
    assert change(found)["verdict"] == "withheld"


def test_shorter_replies_win_no_claim_on_a_whole_reply(measure, workspace):
    claims = [{"metric": "e2e_p50_ms", "better_by_pct": 20}]
    found = measure("m", "length=0.25", workload={"output_tokens": 40, "ignore_eos": None}, rounds=3, claims=claims)
    assert found["claims"][0]["status"] == "not-shown"
    workspace.cli("gate", "r", "--allow-not-shown", expect=3)


def test_a_second_run_does_not_meet_the_first_ones_cache(measure):
    keys = {"claims": [{"metric": "ttft_p50_ms", "at_most": 100}]}
    for found in (measure("cache=1 ttft=200", **keys), measure("cache=1 ttft=200", **keys)):
        assert ("prompts-reused" in found["codes"], found["claims"][0]["status"]) == (False, "fails")


def test_replies_that_only_reason_are_not_passed_off_as_within_the_slo(measure):
    found = measure("think=1", workload={"slo": {"ttft_ms": 500}})
    assert (found["cells"][0]["unanswered"], found["cells"][0]["reasoning_share"]) == (8, 1)
    assert found["headline"]["text"].endswith("No reply reached an answer.")
    assert "no-answer" in [reason["code"] for reason in found["headline"]["reasons"]]


def test_a_model_that_reasons_is_set_against_one_that_does_not(measure):
    claims = [{"metric": "first_answer_p50_ms", "no_worse_than_pct": 50}]
    found = measure("think=0", "think=0.5", claims=claims, rounds=3)
    assert [cell["first_answer_p50_ms"] for cell in found["cells"]] == pytest.approx([50, 50 + 8 * 10], rel=0.15)
    assert [cell["reasoning_share"] for cell in found["cells"]] == [0, 0.5]
    assert found["claims"][0]["status"] == "fails"
    assert found["headline"]["text"].startswith("b fails the author's claim on first answer p50: it rose from")


def test_no_gain_in_the_time_to_an_answer_comes_from_replies_that_have_none(lab):
    """Of b's eight replies five never answer, so its median is not among the three that do."""
    slow, quick = {"answer_us": 190_000, "reasoning_events": 4}, {"answer_us": 100_000, "reasoning_events": 1}

    def requests(_):
        return [structs.replace(r, **quick if n < 3 else {"reasoning_events": 5}) for n, r in enumerate(traffic(8, 4))]

    lab.run(a={"request": slow}, b={"requests": requests})
    assert lab.comparison("first_answer_p50_ms")["verdict"] == "withheld"
