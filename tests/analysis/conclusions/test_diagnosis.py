"""The cause of a change, and what limits a set-up. The calibration suite counts how often they are right."""

import shlex
import sys
from functools import partial

import pytest
from msgspec import structs

from benchproof.analysis.reduce.values import Value
from benchproof.record.types import ClientLoad
from tests.support.batching import Batching, batching_server
from tests.support.lab import summary
from tests.support.simulation import Experiment, answering, searched
from tests.support.traffic import traffic

WORKLOAD = {"requests": None, "input_tokens": 200, "output_tokens": 24, "ignore_eos": None}


def timed(queue=0, prefill=95, decode=100, speed=1, **counters):
    """For `Lab.run`. At speed 1 a request takes 100 ms to its first token, and 100 ms from there."""
    times = {"server_queue_ms": queue, "server_prefill_ms": prefill, "server_decode_ms": decode}
    figures = summary(**{name: value for name, value in times.items() if value is not None}, **counters)
    return {"speed": speed, "round": {"figures": figures}}


def bottleneck(report):
    [limit] = [conclusion for conclusion in report.conclusions if conclusion.kind == "bottleneck"]
    return limit


def later(ms, **keys):
    """Its first token comes so much later."""
    return timed(**keys) | {"request": {"ttft_us": (100 + ms) * 1000, "e2e_us": (200 + ms) * 1000}}


@pytest.fixture
def lab(lab):
    """Its variants have the same slots."""
    lab.spec = partial(lab.spec, variants={"a": {}, "b": {}}, varies=None)
    lab.spec()
    return lab


def found(lab, kind):
    return [conclusion for conclusion in lab.export()["conclusions"] if conclusion["kind"] == kind]


def test_misses_that_lengthen_a_queue_are_misses_in_the_export_and_the_gate(lab):
    lab.spec(claims=[{"metric": "ttft_p50_ms", "no_worse_than_pct": 5}])
    lab.run(a=timed(prefix_hit_rate=0.85), b=later(400, queue=250, prefill=245, prefix_hit_rate=0))
    [cause] = found(lab, "cause")
    assert (cause["variant"], cause["metric"], cause["cause"]) == ("b", "ttft_p50_ms", "cache-misses")
    sentence = "rose by 400 ms, with 250 ms in the queue and 150 ms in prefill. Prefix hits fell from 85% to 0%."
    assert sentence in cause["text"]
    assert sentence in lab.workspace.cli("gate", "r", expect=1).stdout


@pytest.mark.parametrize(
    ("before", "after", "cause"),
    [
        (timed(), later(100, queue=100), "queue"),
        (timed(), later(100), "outside-engine"),
        (timed(), later(100, prefill=195), "prefill"),
        # A few more misses can't make a prefill five times as slow.
        (timed(prefix_hit_rate=0.5), later(400, prefill=495, prefix_hit_rate=0.35), "prefill"),
        (timed(preemptions=0), later(100, queue=100, preemptions=4), "preemption"),
        # The queue is behind the prefill, so that has two thirds.
        (timed(), later(90, queue=30, prefill=125), "prefill"),
        # The engine tells of more time than the client saw.
        (timed(), later(100, queue=300), "unknown"),
        # An engine that does not time its queue may still count it.
        (timed(None, queue_depth=0), later(100, queue=None, queue_depth=2), "queue"),
        (timed(None, queue_depth=0), later(100, queue=None, queue_depth=0), "outside-engine"),
        (
            timed(None, None, None, preemptions=0),
            later(100, queue=None, prefill=None, decode=None, preemptions=4),
            "unknown",
        ),
    ],
)
def test_the_cause_is_the_part_that_moved_or_its_root(lab, before, after, cause):
    lab.run(a=before, b=after)
    assert [conclusion["cause"] for conclusion in found(lab, "cause")] == [cause]


def test_three_faults_with_a_third_each_leave_the_cause_unknown(lab):
    lab.spec(variants={"a": {"max_num_seqs": 4}, "b": {"max_num_seqs": 2}}, varies=["max_num_seqs"])
    lab.run(a=timed(), b=later(90, queue=30, prefill=125))
    [cause] = found(lab, "cause")
    assert (cause["cause"], cause["certainty"]) == ("unknown", "low")
    assert [round(part["after_ms"] - part["before_ms"]) for part in cause["time_split"]] == [30, 30, 30]


def test_an_engine_that_tells_nothing_gets_no_cause_and_nor_does_an_equal_one(lab):
    lab.run(b={"speed": 0.5})
    assert found(lab, "cause") == []
    lab.run(a=timed(), b=timed())
    assert found(lab, "cause") == []


@pytest.mark.parametrize(
    ("users", "faults", "causes"),
    [
        (1, {"gateway_ms": 150, "step_ms": 25}, ["decode", "outside-engine"]),
        (8, {"slots": 2, "step_ms": 25}, ["queue", "decode"]),
        # A few preemptions can't make every step five times as slow.
        (4, {"kv_tokens": 870, "step_ms": 50}, ["decode"]),
    ],
)
def test_of_two_faults_each_is_named_that_matters(users, faults, causes):
    engines = {"a": Batching(), "b": Batching(**faults)}
    report = Experiment("ab", WORKLOAD | {"concurrency": [users]}, baseline="a").anew(batching_server(engines, 0))
    assert [c.cause for c in report.conclusions if c.kind == "cause"] == causes


def flat(**past):
    """One user gets as much as four do, and those have these figures."""

    def requests(cell, number):
        return traffic(16, streams=cell.concurrency, ttft=10, tpot=10 * cell.concurrency, tokens=5)

    def serve(cell, number, launch, workload):
        [reduced] = answering(requests)(cell, number, launch, workload)
        return [structs.replace(reduced, values=reduced.values | {name: Value(value) for name, value in past.items()})]

    return Experiment("a", {"concurrency": [1, 4]}).anew(serve)


@pytest.mark.parametrize(
    ("figures", "bound_by"),
    [({"power_capped_share": 0.9, "mbu": 0.6}, "power"), ({"mbu": 0.6}, "bandwidth"), ({"mbu": 0.2}, "unknown")],
)
def test_a_batch_that_slows_down_is_limited_by_the_hardware_if_that_is_seen(figures, bound_by):
    assert bottleneck(flat(**figures)).bound_by == bound_by


def test_a_client_with_a_full_core_is_the_limit(lab):
    late = ClientLoad(lag_p50_ms=40, lag_p99_ms=80, lag_max_ms=90, cpu_share=0.99)
    lab.spec({"concurrency": [1, 4]}, variants={"a": {}}, baseline=None, varies=None)
    lab.run(a={"speed": lambda cell: 1 / cell.concurrency, "round": {"client": late}})
    assert [conclusion["bound_by"] for conclusion in found(lab, "bottleneck")] == ["client"]


def test_a_prefill_that_is_mostly_a_steps_fixed_cost_is_no_limit():
    engine = Batching(sequence_ms=1, prefill_ms_a_token=0.02, tokens=8)
    report = Experiment("a", WORKLOAD | {"concurrency": [1, 32]}).anew(batching_server({"a": engine}, 0))
    assert bottleneck(report).bound_by == "unknown"
    assert report.limits == []  # the page has nothing to say of it


def test_the_experiment_on_prefill_halves_all_of_the_prompt():
    design = Experiment("a", WORKLOAD | {"concurrency": [1, 16], "prefix_tokens": 400})
    [(_, trial)] = design.anew(batching_server({"a": Batching(hit_rate=0, prefill_ms_a_token=1)}, 0)).limits
    assert trial.command.split()[3:] == [
        "--set",
        "workloads.w.input_tokens=100",
        "--set",
        "workloads.w.prefix_tokens=200",
    ]


@pytest.mark.slow
def test_prefills_that_run_side_by_side_at_full_speed_are_no_limit(workspace):
    command = f"{sys.executable} -m benchproof.sim_server --port {{port}} --ttft-ms 30 --tpot-ms 4 --slots 3"
    workload = {"api": "completions", "input_tokens": 64, "output_tokens": 12, "concurrency": [1, 8], "requests": 16}
    engine = {"driver": "command", "model": "m", "tokenizer": "common-words", "command": command}
    workspace.spec(engine=engine, workloads={"w": workload}, rounds=1)
    workspace.cli("run", "r")
    assert [one["bound_by"] for one in workspace.export()["conclusions"] if one["kind"] == "bottleneck"] == ["slots"]


def test_a_throughput_that_has_levelled_off_is_not_said_to_grow(lab):
    lab.spec({"concurrency": [1, 2, 4]}, variants={"a": {}}, baseline=None, varies=None)
    lab.run(a={"speed": lambda cell: 0.51 if cell.concurrency == 4 else 1})
    assert any("peaks at" in finding for finding in lab.findings())
    assert not any("grows with the load" in finding for finding in lab.findings())


def test_slots_that_are_full_are_no_limit_if_a_batch_gains_nothing():
    engine = Batching(slots=4, step_ms=0.1, sequence_ms=10, prefill_ms_a_token=0.001)
    limit = bottleneck(Experiment("a", WORKLOAD | {"concurrency": [1, 16]}).anew(batching_server({"a": engine}, 0)))
    assert (limit.bound_by, limit.knee.cell.concurrency) == ("unknown", 1)


@pytest.mark.parametrize(
    ("slo", "ended_by"), [({"ttft_ms": 200, "e2e_ms": 9000}, "ttft_ms"), ({"ttft_ms": 9000, "e2e_ms": 400}, "e2e_ms")]
)
def test_a_search_says_which_limit_ended_it(slo, ended_by):
    search = {"over": "rate", "min": 1, "max": 64, "precision_pct": 50}
    experiment = Experiment("a", {"concurrency": None, "slo": slo, "search": search}, rounds=1)
    server = answering(lambda cell, _: traffic(60, rate=cell.rate, slots=4, tokens=20))
    [(finding, _)] = experiment.anew(searched(experiment.workload.search, server)).limits
    assert finding.conclusion.ended_by == ended_by


@pytest.mark.slow
def test_no_experiment_is_offered_that_another_variant_has_made(workspace):
    workload = {"input_tokens": 8, "output_tokens": 8, "concurrency": [1, 2, 8]}
    variants = {"two": {"max_num_seqs": 2}, "four": {"max_num_seqs": 4}}
    workspace.spec(engine={"driver": "sim"}, variants=variants, workloads={"w": workload}, rounds=1)
    said = workspace.cli("run", "r").stdout
    assert "compare it with four, which has twice the slots" in said
    assert "variants.two.max_num_seqs" not in said


@pytest.mark.slow
def test_the_experiment_that_is_offered_for_too_few_slots_bears_it_out(workspace):
    workload = {"input_tokens": 8, "output_tokens": 8, "concurrency": [1, 2, 8]}
    workspace.spec(engine={"driver": "sim", "max_num_seqs": 2}, workloads={"w": workload}, rounds=1)
    *_, said, _, command = workspace.cli("run", "r", "--set", "engine.ttft_ms=25").stdout.splitlines()
    assert "levels off at 2 users" in said
    assert "for its 2 slots" in said
    before = workspace.export()["cells"][-1]["output_tok_s"]
    assert command.strip() == "benchproof run r --set engine.ttft_ms=25 --set engine.max_num_seqs=4"
    workspace.cli(*shlex.split(command)[1:])
    assert workspace.export()["cells"][-1]["output_tok_s"] > 1.5 * before
