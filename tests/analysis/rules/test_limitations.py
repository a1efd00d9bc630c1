"""Every rule has a design that earns it, and a near miss that doesn't."""

import os
import shutil
from pathlib import Path
from unittest import mock

import pytest
from msgspec import structs

import benchproof
from benchproof.analysis.rules import RULES
from benchproof.record.types import (
    Case,
    Cell,
    Check,
    ClientLoad,
    Expected,
    Figure,
    Lengths,
    Source,
    Stopping,
    TraceShape,
)
from tests.support.lab import DESIGN, WORKLOAD, Lab, summary
from tests.support.models import LLAMA_8B, roofline
from tests.support.traffic import served, traffic

CLAIM = {"variant": "b", "metric": "output_tok_s", "no_worse_than_pct": 5}
SETTINGS = DESIGN["engine"] | DESIGN["variants"]["b"]
CASES = {}


def case(code, evidence):
    """Registers a function that makes the design: with `bad` one that earns the code, else the near miss."""
    return lambda make: CASES.setdefault(code, (make, evidence))


def b(**changes):
    return {"b": changes}


@case("simulated", "The timings of b are simulated")
def _(lab, bad):
    lab.run(**b(launch={"simulated": bad}))


@case("above-ceiling", "b / w / concurrency 4: its decoding would need 1.2 times the hardware's peak memory bandwidth")
def _(lab, bad):
    lab.run(**b(launch={"roofline": roofline(LLAMA_8B, bandwidth_gb_s=500 if bad else 560, tflops=989)}))


@case("ceiling-basis", "Good decoding reaches an MBU of 55 to 60%")
def _(lab, bad):
    lab.run(**b(launch={"roofline": roofline(LLAMA_8B) if bad else None}))


@case("no-ceiling", "b has no ceiling, as the architecture jamba is not among those that are understood")
def _(lab, bad):
    lab.run(**b(launch={"roofline": roofline(LLAMA_8B | {"model_type": "jamba" if bad else "llama"})}))


@case("truncated-prompts", "only part of 24 of 24 prompts, such as 100 tokens for 400 words")
def _(lab, bad):
    lab.run(**b(request={"prompt_words": 400 if bad else 100}))


@case("other-model", "3 of 24 replies name “m-mini”")
def _(lab, bad):
    lab.run(**b(request={"asked_model": "m", "model": "m"}, first={"model": "m-mini" if bad else "m-2025-01-31"}))


@case("degenerate-replies", "24 of 24 replies repeat a few words over and over, against 0 of 24 for a")
def _(lab, bad):
    lab.run(a={"request": {"repetition": 0.1}}, b={"request": {"repetition": 0.7 if bad else 0.6}})


@case("disputed-usage", "the usage of 3 requests contradicts the stream")
def _(lab, bad):
    lab.run(**b(first={"disputed_tokens": 2 if bad else None}))


@case("unrepresentative", "By the author's word: Its kernels were replaced.")
def _(lab, bad):
    key = "unrepresentative" if bad else "hardware"
    lab.spec(variants={"a": {}, "b": {key: "Its kernels were replaced"}}).run()


@case("failed-requests", "b / w / concurrency 4: 3 of 24 requests failed (3 timeout). The first error: no reply")
def _(lab, bad):
    lab.run(**b(first={"failure": "timeout", "error": "no reply"} if bad else {"retried": True}))


@case("no-answer", "b / w / concurrency 4: 3 of 24 replies reached no answer.")
def _(lab, bad):
    answered = {"answer_us": 150_000, "reasoning_events": 2}
    lab.run(**b(request=answered, first={"answer_us": None, "reasoning_events": 5} if bad else {}))


@case("no-tool-calls", "no reply of b called a tool")
def _(lab, bad):
    calls = {"request": {"tool_calls": 1}}
    lab.spec({"turns": 2, "tool_delay_s": 0.1}).run(a=calls, b={"first": {"tool_calls": int(not bad)}})


@case("tool-calls-differ", "0% of replies called a tool, against 100% for a")
def _(lab, bad):
    changes = {"request": {"tool_calls": int(not bad)}, "first": {"tool_calls": 0}}
    lab.spec({"turns": 2}).run(a={"request": {"tool_calls": 1}}, b=changes)


@case("held-back-calls", "up to 50% of the tokens were held back in tool calls")
def _(lab, bad):
    lab.run(**b(request={"tool_calls": int(bad), "output_tokens": 10}))


@case("capped", "3 arrivals waited for one of 2 places. The mean wait of all arrivals is 10 ms")
def _(lab, bad):
    first = {"delay_us": 80_000, "wait_us": 80_000 * bad}
    lab.spec({"max_concurrency": 2}).run(
        **b(request={"delay_us": 0, "wait_us": 0}, first=first, round={"load_kind": "open"})
    )


@case("cancelled-requests", "3 of 24 requests were chosen to be given up, and 0 were still open")
def _(lab, bad):
    lab.run(**b(first={"cancel_after_us": 10**6 if bad else None}))


def replayed(lab, requests=20, logged=20, left_out=0, **changes):
    lab.workspace.write("log.csv", "time_s,isl,osl\n0,100,5\n1,100,5\n")
    lab.spec(workloads={"w": {"trace": "log.csv", "requests": requests}})
    prompts = Lengths(median=100, p99=100, most=100, unit="tokens")
    shape = TraceShape(requests=requests, logged=logged, left_out=left_out, prompts=prompts)
    rounds = {"requests": lambda number: sent_in_turns(requests, **changes), "round": {"load_kind": "open"}}
    lab.run(manifest={"traces": {"w": shape}}, a=rounds, b=rounds)


def sent_in_turns(count, held=0):
    requests = traffic(count, rate=2)
    return [structs.replace(request, held_us=30_000 * (index < held)) for index, request in enumerate(requests)]


@case("turns-held", "6 of 60 requests waited for the reply before them in their session, for 30 ms on average")
def _(lab, bad):
    replayed(lab, held=2 if bad else 1)


@case("part-of-a-log", "w replays the first 20 of 21 requests")
def _(lab, bad):
    replayed(lab, logged=21 if bad else 20)


@case("rows-left-out", "w leaves out 2 of the log's 22 rows")
def _(lab, bad):
    replayed(lab, left_out=2 if bad else 1)


@case("short-outputs", "3 valid requests ended below the forced length")
def _(lab, bad):
    lab.run(**b(first={"forced_tokens": 6 if bad else 5}))


@case("incomplete-run", "did not finish: it was interrupted. It has 5 of 6 rounds")
def _(lab, bad):
    lab.run(stop="it was interrupted" if bad else None, **b(skip=lambda _, number: bad and number == 3))


@case("cache-hits", "a prefix hit rate of 0.400 where the prompts share 0.250")
def _(lab, bad):
    lab.run(**b(round={"shared_prompt_share": 0.25, "figures": summary(prefix_hit_rate=0.4 if bad else 0.3)}))


@case("client-bound", "the client's own delay may be up to 30 ms")
def _(lab, bad):
    lag = {"lag_p50_ms": 30, "lag_p99_ms": 80} if bad else {"lag_p50_ms": 0.2, "lag_p99_ms": 2}
    lab.run(**b(round={"client": ClientLoad(**lag, lag_max_ms=90, cpu_share=1 if bad else 0.3)}))


@case("undeclared-difference", "b also differs from a in version (2.0 against 1.0)")
def _(lab, bad):
    lab.spec(varies=["max_num_seqs", "model" if bad else "version"])
    lab.run(a={"launch": {"engine_version": "1.0"}}, b={"launch": {"engine_version": "2.0"}})


@case("prompts-differ", "different fingerprints")
def _(lab, bad):
    lab.run(**b(round={"fingerprint": "f" * 64 if bad else None}))


@case("not-paired", "a and b were measured one after the other")
def _(lab, bad):
    lab.run(manifest={"interleaved": not bad})


@case("inconsistent-source", "output_tok_s is given as 103.00, but its output_tokens and duration_s give 100")
def _(lab, bad):
    rounded = Figure(metric="duration_s", value=10, resolution=0.1 if bad else 1)
    lab.run("imported", **b(summary={}, round={"figures": [rounded, *summary(output_tok_s=103, output_tokens=1000)]}))


@case("estimated-tokens", "For b, a tokenizer counted")
def _(lab, bad):
    lab.run(**b(first={"tokens_from": "tokenizer" if bad else "usage"}))


@case("length-drift", "prompts of 100 tokens were asked for, and 103 were counted")
def _(lab, bad):
    lab.run(**b(request={"prompt_tokens": 103 if bad else 102}))


@case("queueing", "4 streams against 2 slots, so the 100 ms median TTFT includes waiting")
def _(lab, bad):
    lab.run(**b(launch={"settings": {"max_num_seqs": 2, "replicas": 1 if bad else 2}}))


@case("unequal-gpus", "b uses 8 GPUs, and a uses 4")
def _(lab, bad):
    lab.run(a={"launch": {"gpu_count": 4}}, b={"launch": {"gpu_count": 8 if bad else 4}})


@case("missing-cells", "b has no result for w / concurrency 2")
def _(lab, bad):
    lab.spec({"concurrency": [2, 4]}).run(**b(skip=lambda cell, number: cell.concurrency == 2 and (bad or number > 1)))


@case("mixed-curve", "a covers concurrency 1 to 2 and b covers concurrency 4")
def _(lab, bad):
    lab.spec({"concurrency": [1, 2, 4]})
    lab.run(a={"skip": lambda cell, _: cell.concurrency == 4}, b={"skip": lambda cell, _: cell.concurrency < 2 + bad})


@case("outputs-differ", "106 tokens a reply, against 100 for a")
def _(lab, bad):
    lab.spec({"ignore_eos": None})
    lab.run(a={"request": {"output_tokens": 100}}, b={"request": {"output_tokens": 106 if bad else 104}})


@case("prompts-reused", "6 prompts had been sent before")
def _(lab, bad):
    lab.run(**b(round={"prompts_repeated": 2}, launch={"settings": {} if bad else {"prefix_caching": False}}))


@case("few-rounds", "Every cell has only 2 rounds")
def _(lab, bad):
    lab.spec(rounds=2 if bad else 3).run()


@case("unstable", "a spread of 11%")
def _(lab, bad):
    lab.run(**b(speed=[1, 1, 1.11 if bad else 1.09]))


@case("shared-launch", "The rounds of b come from one launch")
def _(lab, bad):
    lab.run(**b(launch={"id": "only"} if bad else {}))


@case("few-samples", "p90 rests on 33 requests, and needs 36")
def _(lab, bad):
    lab.spec({"requests": 11 if bad else 12}, page={"metrics": ["ttft_p90_ms"]}).run()


@case("single-wave", "7 requests on 4 streams is one wave")
def _(lab, bad):
    lab.spec({"requests": 7 if bad else 8}).run()


@case("selected-runs", "of the same set-up gave throughput 80.00 tok/s (shown: 100.00)")
def _(lab, bad):
    lab.run(**b(speed=0.8 if bad else 0.99))
    lab.run()


@case("retracted", "The author retracted the report on")
def _(lab, bad):
    lab.run()
    for options in ([],) if bad else ([], ["--undo"]):
        lab.workspace.cli("retract", "r", "--reason", "A mistake.", *options)


@case("corrected", "for a, hardware was H10O, and is now H100")
def _(lab, bad):
    first = lab.run("imported", a={"launch": {"settings": {"hardware": "H10O" if bad else "H100"}}})
    lab.run("imported", manifest={"replaces": [first]}, a={"launch": {"settings": {"hardware": "H100"}}})


@case("undated-results", "with no date, and is left out")
def _(lab, bad):
    for day in ("2026-01-05", "2026-01-12", None if bad else "2026-01-19"):
        lab.run("imported", manifest={"measured_on": day})


@case("other-setups", "which differed in env.X, gave throughput 80.00 tok/s (shown: 100.00)")
def _(lab, bad):
    lab.run(**b(speed=0.8 if bad else 0.99, launch={"settings": SETTINGS | {"env": {"X": "1"}}}))
    lab.run()


@case("other-tag-key", "No history or comparison uses 1 earlier run, in which env.HOOK may have been different")
def _(lab, bad):
    lab.spec(engine=DESIGN["engine"] | {"env": {"HOOK": "a private value"}})
    for key in ("one machine's", "another's" if bad else "one machine's"):
        with mock.patch.dict(os.environ, BENCHPROOF_TAG_KEY=key * 16):
            lab.run()


@case("launches-unknown", "Imported rounds may all come from one launch")
def _(lab, bad):
    lab.run("imported" if bad else "measured")


@case("fidelity-estimate", "the full divergence is at least as large")
def _(lab, bad):
    lab.run(findings={"figures": [Figure(metric="kl", value=0.01 if bad else None, variant="b")]})


@case("abandoned-rounds", "was begun 2 times")
def _(lab, bad):
    lab.run(**b(redo=int(bad)))


@case("spec-changed-after-run", "no_worse_than_pct: 30")
def _(lab, bad):
    lab.spec(claims=[CLAIM]).run()
    lab.spec(claims=[CLAIM | {"no_worse_than_pct": 30 if bad else 5}], title="Another title")


@case("mixed-definitions", "the source's own definition applies: it leaves out the first second")
def _(lab, bad):
    figure = Figure(metric="output_tok_s", value=9, definition="it leaves out the first second" if bad else None)
    lab.run("imported", **b(summary={}, round={"figures": [figure]}))


@case("summary-only", "In 1 cell, speeds are as the source reported them")
def _(lab, bad):
    lab.run("imported", **b(summary={"output_tok_s": 100}) if bad else b(round={"figures": summary(power_w=300)}))


@case("not-measured", "of b, 0.0100 nats, is stated and not measured")
def _(lab, bad):
    figure = Figure(metric="kl", value=0.01, variant="b", evidence="stated" if bad else "summary")
    lab.run(findings={"figures": [figure]})


@case("multi-token-events", "ITL p50 is 2.0 times TPOT p50")
def _(lab, bad):
    lab.run(**b(request={"output_tokens": 9 if bad else 6}))


@case("streams-not-decoding", "streams decoded for 91% of the window")
def _(lab, bad):
    # Every stream decodes from 100 ms to 200 ms.
    window = {"round": {"window_us": (100_000, 210_000 if bad else 204_000)}}
    lab.spec({"requests": 4}).run(a=window, b=window, manifest={"workloads": {"w": WORKLOAD | {"duration_s": 0.1}}})


def search(lab, two_streams_pass):
    workload = {"slo": {"ttft_ms": 150}, "search": {"over": "concurrency", "min": 1, "max": 2}}
    speed = {"speed": lambda cell: 1 if cell.concurrency == 1 or two_streams_pass else 0.5}
    lab.spec({"concurrency": [1, 2]}).run(a=speed, b=speed, manifest={"workloads": {"w": workload}})


@case("capacity-not-bracketed", "in 3 rounds, even the search's highest load met the SLO")
def _(lab, bad):
    search(lab, two_streams_pass=bad)


@case("capacity-from-probes", "The next load tried was up to 100% higher")
def _(lab, bad):
    search(lab, two_streams_pass=not bad)


@case("small-probes", "the probes that passed had 28 requests, and it takes 29 to show that 90% meet the SLO")
def _(lab, bad):
    workload = {"slo": {"ttft_ms": 150}, "search": {"over": "rate", "min": 1, "max": 2, "attainment_pct": 90}}
    probes = served(28 if bad else 29, rate=1, tokens=2)
    lab.spec({"concurrency": None, "rate": [1, 2]}).run(a=probes, b=probes, manifest={"workloads": {"w": workload}})


@case("own-replies", "each variant's own replies go into its later prompts")
def _(lab, bad):
    lab.run(manifest={"workloads": {"w": WORKLOAD | ({"turns": 3} if bad else {})}})


@case("many-comparisons", "The tables give 21 verdicts")
def _(lab, bad):
    page = {"metrics": ["output_tok_s", "ttft_p50_ms", "tpot_p50_ms"]}
    lab.spec({"concurrency": list(range(1, 8 if bad else 7))}, page=page).run()


@case("smoke-check", "json has 99 cases")
def _(lab, bad):
    lab.run(findings={"checks": [Check(name="json", variant="b", passed=90, total=99 if bad else 100)]})


@case("imported-checks", "Which set-up answered json")
def _(lab, bad):
    lab.run(
        "imported" if bad else "measured", findings={"checks": [Check(name="json", variant="b", passed=9, total=9)]}
    )


@case("source-not-included", "The runs lack the bytes of 1 source: theirs.json")
def _(lab, bad):
    source = Source(name="theirs.json", kind="import", sha256="0" * 64, stored=None if bad else "spec.yml")
    lab.run("imported", manifest={"sources": [source]})


@case("gpu-power-only", "Power leaves out the host")
def _(lab, bad):
    lab.run(**b(round={"figures": summary(power_w=300 if bad else None)}))


@case("capacity-as-reported", "what the engine allocated at start-up")
def _(lab, bad):
    lab.run(findings={"figures": [Figure(metric="kv_cache_tokens", value=5000 if bad else None, variant="b")]})


@case("masked-settings", "b and a may differ in env.HF_TOKEN")
def _(lab, bad):
    """Where it is bad, the values came masked, as from a release that kept no tags."""
    lab.spec(engine=DESIGN["engine"] | {"env": {"HF_TOKEN": "REDACTED" if bad else "one token for both"}}).run()


@case("masked-names", "The name in REDACTED / w / concurrency 4 was masked")
def _(lab, bad):
    lab.spec(variants={"a": {}, "REDACTED" if bad else "b": {}}).run("imported")


OPEN = {"concurrency": None, "rate": [20]}


@case("stall", "for 1.5 s in round 1, 0.5 s after its start; for 1.5 s in round 2")
def _(lab, bad):
    lab.run(**b(**served(40, streams=4, stall=(500, 1500 if bad else 200))))


@case("cold-start", "the first 8 requests took 3.0 times as long")
def _(lab, bad):
    lab.run(**b(**served(24, streams=4, cold=8 * bad)))


@case("overload", "A longer round would be slower still")
def _(lab, bad):
    lab.spec(OPEN).run(a=served(60, rate=20), b=served(60, rate=20, slots=3 if bad else 12))


@case("short-window", "b / w / 20 req/s: arrivals lasted")
def _(lab, bad):
    lab.spec(OPEN).run(a=served(80, rate=20), b=served(30 if bad else 80, rate=20))


@case("uneven-speeds", "for a quarter of their time, users got 10.0 tokens/s or less")
def _(lab, bad):
    """Two users get 100 tokens a second, and finish most of the requests."""

    def requests(number):
        slow = traffic(4 if bad else 26, streams=2, tpot=100 if bad else 14)
        return sorted([*traffic(32, streams=2), *slow], key=lambda request: request.start_us)

    lab.run(**b(requests=requests))


@case("claim-out-of-reach", "a p99 needs 368 requests, and 3 rounds have 366")
def _(lab, bad):
    claim = {"variant": "b", "metric": "ttft_p99_ms", "at_most": 500}
    lab.spec({"requests": 122 if bad else 123}, claims=[claim]).run()


@case("few-runs", "The baseline has under 3 runs")
def _(lab, bad):
    lab.spec(variants={"before": {"run": "previous", "run_count": 3}, "b": {}}, baseline="before")
    for _ in range(3 if bad else 4):
        lab.run()


@case("rate-bound", "a and b kept up with the arrivals")
def _(lab, bad):
    both = served(60, rate=20, slots=100 if bad else 2)
    lab.spec(OPEN).run(a=both, b=both)


@case("ramp-and-drain", "while every stream was busy")
def _(lab, bad):
    lab.run(**b(**served(10 if bad else 200, streams=4, tokens=(1, 100))))


@case("bad-round", "round 2 had TTFT p50 250.0 ms, and the median 100.0")
def _(lab, bad):
    lab.run(**b(speed=[1, 0.4 if bad else 0.6, 1]))


@case("long-outputs", "3 valid requests ran past the forced length")
def _(lab, bad):
    lab.run(**b(first={"forced_tokens": 3 if bad else 4}))


@case("brief-replies", "replies had 5 tokens on average, of 500")
def _(lab, bad):
    lab.spec({"ignore_eos": None, "output_tokens": 500 if bad else 16}).run()


@case("stated-prices", "Costs take a GPU-hour to be $2.5 for b")
def _(lab, bad):
    lab.run(**b(launch={"gpu_count": 1, "settings": SETTINGS | ({"usd_per_gpu_hour": 2.5} if bad else {})}))


@case("no-cost", "b has a price for each GPU, but is not known to use any.")
def _(lab, bad):
    lab.run(**b(launch={"gpu_count": 0, "settings": SETTINGS | {"usd_per_gpu_hour" if bad else "usd_per_hour": 2.5}}))


@case("stopped-early", "could stop after 3 and 5 rounds, so its intervals are at 97.5%")
def _(lab, bad):
    lab.run(manifest={"stopping": Stopping(rule="sequential", looks=[3, 5], confidence=0.975) if bad else None})


@case("linear-scaling", "Each further replica is taken to serve as much")
def _(lab, bad):
    lab.spec(goal={"metric": "output_tok_s", "rate": 5 if bad else None}).run()


@case("shared-checks", "The checks of a stand for b")
def _(lab, bad):
    lab.run(manifest={"checked_as": {"b": "a"} if bad else {}})


@case("unpaired-history", "A shift may come from the machine")
def _(lab, bad):
    for _ in range(3 + bad):
        lab.run()


@case("unseen-tokens", "the usage of 24 requests has tokens that never arrived. There is no TPOT.")
def _(lab, bad):
    lab.run(**b(request={"output_tokens": 50} if bad else {"output_tokens": 10, "chars": [8] * 5}))


@case("buffered-stream", "in 3 rounds, events arrived in batches")
def _(lab, bad):
    gaps = [5] * 8 + [100_000] if bad else [11_000] * 9
    lab.run(**b(request={"events": 10, "output_tokens": 10, "chars": [4] * 10, "gaps_us": gaps}))


@case("claim-changed", "had the claim that b is no more than 5% worse than a in throughput, which failed")
def _(lab, bad):
    lab.spec(claims=[CLAIM]).run(**b(speed=0.8 if bad else 1))
    lab.spec(claims=[{"metric": "e2e_p50_ms", "at_most": 900}]).run()


@case("other-reports", "c comes from “A test”, where it ran w (tokens in: 100; out: 5, forced).")
def _(lab, bad):
    Lab(lab.workspace, "other").run()
    third = {"from": {"report": "other", "variant": "b"}} if bad else {}
    lab.spec(variants=DESIGN["variants"] | {"c": third}).run()


def answered(lab, **keys):
    """A run whose one case is stored as a pass, with a reply that bears that out, unless `keys` say otherwise."""
    right = {"passed": True, "reply": "18", "expected": Expected(rule="marked-number", values={"answer": "18"})}
    one = Case(name="c", reason="stored", **right | keys)
    lab.spec(disclose=["questions"])
    lab.run(findings={"checks": [Check(name="answers", variant="b", passed=one.passed + 0, total=1, cases=[one])]})


@case("unanswered-cases", "b failed 1 of 1 cases for want of a whole reply: 1 cut off at max_tokens")
def _(lab, bad):
    answered(lab, passed=False, reply="1", cut_off=bad)


@case("unmarked-answers", "1 of b's 1 replies did not mark their answer")
def _(lab, bad):
    answered(lab, reply="That makes 18." if bad else "Final answer: 18")


@case("recount-differs", "For answers of b the run stored 1/1")
def _(lab, bad):
    answered(lab, reply="17" if bad else "#### 18")


@case("not-recomputed", "each verdict is lm-eval's own")
def _(lab, bad):
    answered(lab, **{"expected": Expected(rule="lm-eval")} if bad else {})


@pytest.mark.parametrize("code", CASES)
def test_a_rule_fires_and_gives_its_evidence(lab, code):
    make, evidence = CASES[code]
    make(lab, True)
    assert evidence in lab.limitations()[code]["text"]


@pytest.mark.parametrize("code", CASES)
def test_a_rule_is_silent_on_a_near_miss(lab, code):
    CASES[code][0](lab, False)
    assert code not in lab.limitations()


def test_every_rule_has_its_cases():
    assert CASES.keys() == RULES.keys()


def test_a_clean_experiment_earns_only_notes(lab):
    lab.spec({"requests": 368}, rounds=5)
    power = {"figures": summary(power_w=300)}
    lab.run(a={"speed": [1, 1.01, 0.99, 1.02, 1], "round": power}, b={"speed": 1.25, "round": power})
    assert {code: found["severity"] for code, found in lab.limitations().items()} == {"gpu-power-only": "note"}


def test_any_hit_with_caching_off_is_grave(lab):
    lab.run(**b(launch={"settings": {"prefix_caching": False}}, round={"figures": summary(prefix_hit_rate=0.02)}))
    assert "0.020 with caching off" in lab.limitations()["cache-hits"]["text"]


def test_entries_are_one_a_code_gravest_first_with_the_authors_last(lab):
    lab.spec({"concurrency": [2, 4]}, rounds=2, limitations=["Only English."], replies={"few-rounds": "Time ran out."})
    lab.run(**b(first={"failure": "http"}, round={"figures": summary(power_w=300)}))
    found = lab.export()["limitations"]
    assert [(entry["code"], entry["severity"]) for entry in found] == [
        ("failed-requests", "grave"),
        ("few-rounds", "caution"),
        ("gpu-power-only", "note"),
        ("author", "author"),
    ]
    assert [(cell["variant"], cell["concurrency"]) for cell in found[0]["cells"]] == [("b", 2), ("b", 4)]
    assert found[1]["reply"] == "Time ran out."


def test_a_claim_is_not_out_of_reach_at_a_load_that_the_spec_no_longer_has(lab):
    claims = [{"metric": "ttft_p99_ms", "at_most": 500}]
    lab.spec(claims=claims).run()
    lab.spec({"concurrency": [1, 2], "requests": [200, 200]}, claims=claims)
    assert "claim-out-of-reach" not in lab.limitations()


def test_a_reply_to_no_code_is_refused(lab):
    lab.spec(replies={"few-round": "."}).run()
    assert "few-rounds" in lab.workspace.cli("export", "r", expect=2).stderr


def test_plan_names_a_weak_design_before_anything_is_measured(workspace):
    workspace.spec(
        engine={"driver": "sim", "max_num_seqs": 2},
        variants={"a": {}, "b": {"tpot_ms": 1}},
        workloads={"w": WORKLOAD | {"requests": 4}},
        rounds=2,
        restart="once",
    )
    said = workspace.cli("plan", "r").stdout
    codes = "simulated undeclared-difference not-paired queueing few-rounds shared-launch single-wave"
    assert [code for code in RULES if f"{code} (" in said] == sorted(codes.split(), key=list(RULES).index)
    assert not workspace.runs()


@pytest.mark.parametrize(
    ("metric", "value", "text"),
    [
        ("output_tok_s", 100, None),
        ("output_tok_s", 125, "output_tok_s is given as 125.00, but its rounds have a median of 100.00"),
        ("completed", 24, None),
        ("completed", 25, "completed is given as 25, but its rounds add up to 24"),
    ],
)
def test_a_sources_figure_for_a_cell_is_set_against_its_rounds(lab, metric, value, text):
    whole = Figure(metric=metric, value=value, cell=Cell(variant="b", workload="w", concurrency=4))
    lab.run("imported", findings={"figures": [whole]}, **b(speed=[1, 1, 1.25]))
    found = lab.limitations().get("inconsistent-source")
    assert (found and found["text"]) == (text and f"b / w / concurrency 4: {text}.")


@pytest.mark.slow
def test_a_rule_in_a_new_module_is_loaded(lab, tmp_path):
    package = shutil.copytree(Path(benchproof.__file__).parent, tmp_path / "source/benchproof")
    (package / "analysis/rules/added.py").write_text(
        "from benchproof.analysis.issues import Issue\nfrom benchproof.analysis.rules.rule import rule\n"
        "rule('added', 'note', 'Added', 'Nothing.')(lambda report: [Issue('It fired.')])\n"
    )
    lab.run()
    exported, _ = lab.workspace.spawn("export", "r", env=os.environ | {"PYTHONPATH": str(package.parent)}).communicate()
    assert "It fired." in exported


def test_a_fifth_of_the_replies_in_bursts_cannot_win_a_claim_on_tpot(lab):
    def bursts(number):
        requests = traffic(50, streams=4, seed=number)
        late = {"ttft_us": 240_000 - 19, "gaps_us": [1] * 19}
        return [structs.replace(one, **late) if index % 5 == 4 else one for index, one in enumerate(requests)]

    claim = {"variant": "b", "metric": "tpot_mean_ms", "better_by_pct": 15}
    lab.spec({"requests": 50, "output_tokens": 20}, claims=[claim]).run(a=served(50, streams=4), b={"requests": bursts})
    assert "30 of 150 requests arrived in batches" in lab.limitations()["buffered-stream"]["text"]
    assert lab.export()["claims"][0]["status"] == "not-shown"


@pytest.mark.parametrize(
    ("code", "change", "text"),
    [
        ("unseen-tokens", {"output_tokens": 200}, "There is no TPOT for 1 of its 3 rounds."),
        ("buffered-stream", {"gaps_us": [1] * 19}, "There is no TPOT or ITL for 1 of its 3 rounds,"),
    ],
)
def test_a_round_without_tpot_is_not_told_as_the_whole_cell(lab, code, change, text):
    def requests(number):
        return [structs.replace(one, **change) if number == 1 else one for one in traffic(20, streams=4, seed=number)]

    lab.spec({"requests": 20, "output_tokens": 20}).run(a=served(20, streams=4), b={"requests": requests})
    assert text in lab.limitations()[code]["text"]


def test_a_figure_that_the_records_lack_does_not_make_summaries_of_the_rest(lab):
    lab.run(b={"speed": 2, "request": {"gaps_us": [], "chars": []}, "round": {"figures": summary(itl_p99_ms=30)}})
    assert "In 1 cell, some figures (ITL p99) are as the source" in lab.limitations()["summary-only"]["text"]
    assert "summary-only" not in [one["code"] for one in lab.export()["headline"]["reasons"]]
