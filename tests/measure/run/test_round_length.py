"""Open rounds that last long enough for a steady state, and probes that end once they can't pass."""

from itertools import count

import numpy as np
import pytest
from msgspec import convert

from benchproof.measure.prompts.script import Script, Scripts
from benchproof.measure.prompts.tokenizer import WordTokenizer
from benchproof.measure.prompts.writer import ScriptedRequest
from benchproof.measure.run.reply_times import ReplyTimes
from benchproof.measure.step import Step
from benchproof.record.types import Cell, Request
from benchproof.spec import workload as workload_keys
from benchproof.spec.model import Spec
from benchproof.spec.slo import Search
from benchproof.spec.workload import Workload, open_loop_s
from tests.support.scripted import DONE, delta, healthy, plain, stream, usage
from tests.support.workers import answering, write_spec

REPLY_S = 0.02


def at(rate):
    return Cell(variant="v", workload="w", rate=rate)


def reply(seconds, tokens=10):
    """Its first token comes at once."""
    return Request(ttft_us=0, e2e_us=round(seconds * 1e6), output_tokens=tokens)


def slow_reply(_):
    return stream(REPLY_S, delta(content="a"), delta("stop"), usage(1), DONE)


@pytest.fixture
def short_steps(monkeypatch):
    """A default round lasts from 0.1 s to 0.6 s, so that no test takes half a minute."""
    monkeypatch.setattr(workload_keys, "OPEN_LOOP_S", 0.1)
    monkeypatch.setattr(workload_keys, "LONGEST_OPEN_LOOP_S", 0.6)


@pytest.mark.parametrize(("reply_s", "seconds"), [(None, 30), (0, 30), (1.2, 30), (2, 60), (12, 300), (600, 1200)])
def test_arrivals_last_25_replies_in_steps_of_30_seconds(reply_s, seconds):
    assert open_loop_s(reply_s) == seconds
    assert Workload(rate=2).requests_at(at(2), reply_s) == 2 * seconds
    assert Workload(rate=2, duration_s=10).requests_at(at(2), reply_s) == 20


@pytest.mark.slow
def test_a_slow_variant_gets_a_longer_round_with_the_same_fingerprint(workspace, serve, short_steps):
    """25 replies of at least 20 ms take at least 0.5 s, which is 80 arrivals. With no warm-up, the first round can't
    know that."""
    servers = {"quick": serve(answering()), "slow": serve(answering(slow_reply))}
    load = {"input_tokens": 8, "rate": 160}
    workspace.spec(
        engine={"driver": "openai", "model": "m", "tokenizer": "words"},
        variants={name: {"url": server.url} for name, server in servers.items()},
        baseline="quick",
        workloads={
            "warmed": load,
            "unwarmed": load | {"warmup": 0, "variants": ["slow"]},
            "set": load | {"requests": 16},
        },
        rounds=2,
    )
    plan = workspace.cli("plan", "r").stdout
    assert "at least 16 requests a round" in plan
    assert "The rounds of 3 cells can be longer" in plan
    workspace.cli("run", "r")
    rounds = {(one.cell.variant, one.cell.workload, one.number): one for one in workspace.rounds()}
    sizes = {key[1:]: len(one.requests) for key, one in rounds.items() if key[0] == "slow"}
    assert min(sizes["warmed", 1], sizes["warmed", 2], sizes["unwarmed", 2]) >= 80
    assert sizes["unwarmed", 1] == sizes["set", 1] == sizes["set", 2] == 16
    assert rounds["quick", "warmed", 1].fingerprint == rounds["slow", "warmed", 1].fingerprint
    assert "prompts-differ" not in workspace.codes()


@pytest.mark.parametrize(
    "keys",
    [
        {"input_tokens": {"min": 4, "max": 30}, "output_tokens": {"min": 2, "max": 9}},
        {"dataset": "prompts.jsonl", "arrivals": "gamma", "burstiness": 0.5},
        {"mix": {"words": 1, "lines": 2}},
    ],
)
def test_a_longer_round_starts_as_the_usual_one_and_repeats_no_prompt(workspace, keys):
    workspace.dataset(400)
    parts = {"words": {"input_tokens": 8}, "lines": {"dataset": "prompts.jsonl", "requests": 1}}
    spec = {"version": 1, "title": "t", "rounds": 2, "workloads": {"w": keys | {"rate": 1}} | parts}
    scripts = Scripts(convert(spec, Spec), workspace.root)
    prompts = []
    for number in (1, 2):
        usual, longer = (scripts.write(Step(at(1), number), WordTokenizer, lengthened_to=n) for n in (None, 100))
        assert (longer.warmup, longer.timed[:30], longer.arrivals_s[:30]) == (
            usual.warmup,
            usual.timed,
            usual.arrivals_s,
        )
        assert (len(longer.timed), len(longer.arrivals_s), longer.arrivals_s[-1]) == (100, 100, 99)
        assert min(np.diff(longer.arrivals_s)) >= 0
        prompts += [conversation[0].prompt for conversation in longer.timed]
    assert len(set(prompts)) == 200


def test_the_warm_up_tells_the_time_of_a_typical_reply_and_not_of_a_filler():
    """The scripted reply took 0.1 s for each token after its first, and the round's replies have 100 such tokens."""
    script = Script([], [[ScriptedRequest("p", 101)]], None)
    filler = (ScriptedRequest("p", 32, is_filler=True), reply(0.5, 32))
    cut_off, ended = ReplyTimes(), ReplyTimes()
    cut_off.add_warm_up(at(1), script, [(ScriptedRequest("p", 11), reply(1, 11)), filler, filler])
    ended.add_warm_up(at(1), script, [(ScriptedRequest("p", 50), reply(1, 11)), filler, filler])
    assert (cut_off.expected_s(at(8)), ended.expected_s(at(8))) == (10, 1)


def test_earlier_rounds_lengthen_those_at_higher_rates_up_to_four_times():
    times = ReplyTimes()
    assert times.expected_s(at(1)) is None
    for rate, seconds in ((1, 2), (2, 3), (4, 50)):
        times.add_round(at(rate), [reply(seconds), Request(failure="http")])
    assert [times.expected_s(at(rate)) for rate in (1, 2, 3, 4)] == [2, 3, 3, 8]
    assert times.expected_s(at(4).of("another")) is None


@pytest.mark.parametrize(("percent", "requests", "misses"), [(99, 99, 0), (99, 100, 1), (99, 700, 7), (100, 700, 0)])
def test_the_misses_that_a_probe_can_afford(percent, requests, misses):
    assert Search(over="rate", max=2, attainment_pct=percent).allowed_misses(requests) == misses


@pytest.mark.parametrize(
    "keys",
    [{}, *(pytest.param(keys, marks=pytest.mark.slow) for keys in ({"max_concurrency": 1}, {"workers": 2}))],
)
def test_a_hopeless_probe_ends_early_as_a_failed_probe_of_valid_requests(workspace, serve, keys):
    """After the first probe, replies only reason. They are valid, and miss the SLO however quickly they come."""
    numbers, unanswered = count(), stream(delta(reasoning_content="hm"), delta("length"), usage(1), DONE)
    server = serve(answering(lambda _: healthy() if next(numbers) < 150 else unanswered))
    search = {"over": "rate", "min": 150, "max": 151}
    write_spec(workspace, server, search=search, slo={"first_answer_ms": 60_000}, requests=150, **keys)
    assert "ended early" in workspace.cli("run", "r").stderr
    passed, hopeless = workspace.rounds()
    assert (len(passed.requests), passed.unsent) == (150, 0)
    assert 1 < len(hopeless.requests) == 150 - hopeless.unsent < 150
    assert not any(request.failure for request in hopeless.requests)
    assert [cell["capacity_req_s"] for cell in workspace.export()["cells"] if cell["rate"] is None] == [150]


def test_a_probe_that_can_still_pass_is_sent_whole(workspace, serve):
    """It can afford the two of its 20 requests that are refused."""
    numbers = count()
    server = serve(answering(lambda _: plain(500) if next(numbers) < 2 else healthy()))
    search = {"over": "rate", "min": 100, "max": 101, "attainment_pct": 90}
    write_spec(workspace, server, search=search, slo={"e2e_ms": 60_000}, requests=20)
    workspace.cli("run", "r")
    assert [(one.cell.rate, len(one.requests), one.unsent) for one in workspace.rounds()] == [
        (100, 20, 0),
        (101, 20, 0),
    ]


@pytest.mark.parametrize(
    ("percent", "rate", "requests"), [(99, 4, 500), (99.9, 10, 5000), (100, 4, 500), (99, 40, 1200), (99, 0.1, 120)]
)
def test_a_probe_can_afford_five_misses_unless_that_takes_over_20_minutes(percent, rate, requests):
    workload = Workload(search=Search(over="rate", max=50, attainment_pct=percent))
    assert workload.requests_in_full(at(rate), reply_s=0.1) == requests


@pytest.mark.slow
@pytest.mark.parametrize(("refused", "is_short"), [(None, True), (3, False)])
def test_a_probe_on_the_way_up_is_short_unless_it_has_a_miss(workspace, serve, short_steps, refused, is_short):
    """90% takes 50 requests. The highest load has no probe after it, so it is sent in full."""
    numbers = count()
    server = serve(answering(lambda _: plain(500) if next(numbers) == refused else healthy()))
    search = {"over": "rate", "min": 90, "max": 91, "attainment_pct": 90}
    write_spec(workspace, server, search=search, slo={"e2e_ms": 60_000})
    assert "with probes of 50 requests or more near the capacity" in " ".join(workspace.cli("plan", "r").stdout.split())
    workspace.cli("run", "r")
    rounds = workspace.rounds()
    assert [len(one.requests) + one.unsent for one in rounds] == [50, 50]
    assert (len(rounds[0].requests) < 50, len(rounds[1].requests)) == (is_short, 50)
