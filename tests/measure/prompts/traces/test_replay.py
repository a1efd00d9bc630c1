"""A request log, as the server that it is replayed on sees it, and as the run keeps it."""

import json
import time
from itertools import pairwise
from pathlib import Path

import pytest

from benchproof.measure.loads import LOAD_KINDS
from benchproof.measure.loads.load import Load
from benchproof.record.hashes import sha256
from benchproof.spec.workload import Workload
from tests.support.scripted import DONE, delta, healthy, plain, stream, usage


def run(workspace, server, lines, spec=None, **workload):
    """Returns the bodies that the server got."""
    workspace.write("log.jsonl", "".join(json.dumps(line) + "\n" for line in lines))
    engine = {"driver": "openai", "url": server.url, "model": "m", "tokenizer": "words"}
    workloads = {"w": {"trace": "log.jsonl", "warmup": 0} | workload}
    workspace.spec(**{"engine": engine, "workloads": workloads, "rounds": 1} | (spec or {}))
    workspace.cli("run", "r")
    return [request.body for request in server.received if request.body]


def text(body):
    return body["messages"][0]["content"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["log.csv", "unix.jsonl", "gateway.jsonl", "bodies.jsonl"])
def test_the_server_sees_the_logs_own_pace(workspace, serve, name):
    """A busy machine can only make a request late, so the server must see none before its time."""
    times, seen = [0, 0.3, 0.4, 1.2], {}
    logs = {
        "log.csv": ["TIMESTAMP,ContextTokens,GeneratedTokens"]
        + [f"2026-12-01 09:00:0{at:.3f},20,{n + 1}" for n, at in enumerate(times)],
        "unix.jsonl": [{"ts": 1796000001 + at, "isl": 20, "osl": n + 1} for n, at in enumerate(times)],
        "gateway.jsonl": [
            {"timestamp": f"2026-12-01T09:00:0{at:.3f}Z", "prompt_tokens": 20, "completion_tokens": n + 1}
            for n, at in enumerate(times)
        ],
        "bodies.jsonl": [{"timestamp": 1000 * at, "prompt": "p", "max_tokens": n + 1} for n, at in enumerate(times)],
    }
    workspace.write(name, "\n".join(line if isinstance(line, str) else json.dumps(line) for line in logs[name]))

    def note(request):
        seen[(request.body or {}).get("max_tokens")] = time.monotonic()
        return healthy(1)

    run(workspace, serve(note), [], trace=name)
    sent = workspace.rounds()[0].requests
    assert [request.start_us / 1e6 for request in sent] == pytest.approx(times, abs=1e-3)
    # The first request, which the others are counted from, was at most as late as its reply.
    earliest = seen[1] - sent[0].end_us / 1e6
    assert all(seen[n + 1] - earliest >= at - 1e-3 for n, at in enumerate(times))
    assert all(seen[n + 1] - seen[1] <= request.end_us / 1e6 for n, request in enumerate(sent))


def test_a_sessions_turn_waits_for_the_reply_before_it_and_starts_with_its_prompt(workspace, serve):
    def slow_at_first(request):
        is_first = request.body and request.body["max_tokens"] == 1
        return stream(0.2 if is_first else 0, delta(content="a"), delta("stop"), usage(1), DONE)

    rows = [(0, 20, 1, "a"), (1, 20, 2, None), (2, 30, 3, "a"), (3, 45, 4, "a"), (4, 25, 5, "a")]
    lines = [dict(zip(("time_ms", "isl", "osl", "session_id"), row, strict=True)) for row in rows]
    bodies = run(workspace, serve(slow_at_first), lines)
    first, alone, second, third, shorter = (
        text(body).split() for body in sorted(bodies, key=lambda b: b["max_tokens"])
    )
    assert (second[:20], third[:30], len(third)) == (first, second, 45)
    assert first[:5] not in (alone[:5], shorter[:5])
    requests = workspace.rounds()[0].requests
    turns = [request for request in requests if request.turn]
    assert [request.turn for request in turns] == [1, 2, 3, 4]
    assert all(later.start_us >= earlier.end_us for earlier, later in pairwise(turns))
    assert turns[1].start_us - turns[1].held_us == pytest.approx(2000, abs=2)
    assert [(request.start_us, request.held_us) for request in requests if not request.turn] == [(1000, None)]
    assert "turns-held" in workspace.codes()


def test_the_plan_gives_the_logs_shape_and_says_what_a_round_leaves_out(workspace):
    workspace.write("log.csv", "Timestamp,Request tokens,Response tokens\n0,10,5\n2,30,7\n3,20,0\n4,20,9\n60,9,9\n")
    workspace.spec(engine={"driver": "sim"}, workloads={"w": {"trace": "log.csv", "duration_s": 10}})
    said = workspace.cli("plan", "r").stdout
    for line in (
        "log.csv: the first 3 of 4 requests over 4.0 s",
        "rate: 0.500 req/s on average, and 1.00 in the busiest 1 s",
        "prompts: median 20 tokens, p99 30, longest 30",
        "w leaves out 1 of the log's 5 rows",
        "part-of-a-log",
    ):
        assert line in said


def test_a_session_stays_with_one_worker():
    kind, sessions = LOAD_KINDS["open"], [7, None, 7, 7, 8, 7]
    load = Load(kind, Workload(), ["endpoint"], list("abcdef"), 6, 6, arrivals_s=range(6), sessions=sessions)
    parts = kind.split(load, 4)
    assert [("".join(part.jobs), part.streams) for part in parts] == [("acdf", 4), ("b", 1), ("e", 1)]


@pytest.mark.slow
def test_a_run_keeps_the_logs_hash_and_shape_and_none_of_its_words(workspace, serve):
    def quoting(request):
        is_refused = request.body and "three" in text(request.body)
        return plain(400, b"cannot answer " + text(request.body).encode()) if is_refused else healthy()

    tenants = {"one": "umbrella", "two": "umbrella", "three": "initech", "four": "search"}
    lines = [
        {"time_ms": n, "prompt": f"the zanzibar merger, memo {memo}", "tenant": tenant, "session_id": f"sess-{memo}"}
        for n, (memo, tenant) in enumerate(tenants.items())
    ]
    claim = {"metric": "ttft_p50_ms", "part": "search", "at_most": 60_000}
    run(workspace, serve(quoting), lines, {"claims": [claim]}, trace_map={"named_parts": ["search"]}, warmup=1)
    workspace.cli("render")
    stored = workspace.stored_text("runs") + workspace.stored_text("docs")
    assert [word for word in ("zanzibar", "umbrella", "initech", "sess-") if word in stored] == []
    manifest = workspace.runs()[0].manifest
    assert manifest.sources[0].sha256 == sha256(Path("log.jsonl").read_bytes())
    assert manifest.traces["w"].parts == {"tenant 1": 2, "tenant 2": 1, "search": 1}
    export = workspace.export()
    assert [(row["part"], row["requests"], row["failed"]) for row in export["parts"]] == [
        ("tenant 1", 2, 0),
        ("tenant 2", 1, 1),
        ("search", 1, 0),
    ]
    assert "umbrella as tenant 1 (2)" in workspace.cli("plan", "r").stdout


def test_bodies_go_as_they_are_until_the_server_has_had_them(workspace, serve):
    lines = [{"time_ms": n, "prompt": f"question {n}", "model": "theirs", "seed": n, "top_p": 0.5} for n in range(2)]
    bodies = run(workspace, serve(healthy()), lines, {"rounds": 3}, warmup=1, top_p=0.9, max_concurrency=1)
    assert [text(body) for body in bodies[:3]] == ["(warm-up)\n\nquestion 0", "question 0", "question 1"]
    assert {(body["model"], body["top_p"]) for body in bodies} == {("m", 0.9)}
    assert [body["seed"] for body in bodies[1:3]] == [0, 1]
    assert len({text(body) for body in bodies}) == 9
    assert len({round_.fingerprint for round_ in workspace.rounds()}) == 1


def test_a_search_keeps_the_bursts_and_gives_a_multiple_of_the_logs_pace(workspace, serve):
    """The log has 50 requests a second. The server fails from its fourth probe on, so 200 is the last to pass."""
    lines = [{"time_ms": at, "isl": 5, "osl": 3} for at in (0, 2, 4, 6, 80)]
    probed = []

    def failing_later(request):
        probed.extend([request] if request.body else [])
        return healthy() if len(probed) <= 15 else plain(503)

    search = {"over": "rate", "min": 50, "max": 400, "precision_pct": 100}
    workspace.write("log.jsonl", "".join(json.dumps(line) + "\n" for line in lines))
    engine = {"driver": "openai", "url": serve(failing_later).url, "model": "m", "tokenizer": "words"}
    workload = {"trace": "log.jsonl", "warmup": 0, "search": search, "slo": {"ttft_ms": 60_000}}
    workspace.spec(engine=engine, workloads={"w": workload}, rounds=1)
    assert "search: from 1.0 to 8.0 times this pace" in workspace.cli("plan", "r").stdout
    workspace.cli("run", "r", expect=1)
    twice = workspace.rounds()[1]
    assert [request.start_us / 1e3 for request in twice.requests] == pytest.approx([0, 1, 2, 3, 40], abs=0.01)
    (headroom,) = (found for found in workspace.export()["conclusions"] if found["kind"] == "headroom")
    assert (headroom["multiple"], headroom["logged_req_s"]) == (4, 50)


@pytest.mark.parametrize(
    ("ttft_ms", "facts", "subject"),
    [
        (1e-6, (None, "no", False), "The server can't take the logged traffic"),
        (60_000, (1.5, "open", True), "The server can take at least 1.5 times the logged traffic"),
    ],
)
def test_a_search_that_finds_no_capacity_claims_only_what_it_tried(workspace, serve, ttft_ms, facts, subject):
    lines = [{"time_ms": at, "isl": 5, "osl": 3} for at in (0, 5, 20)]
    search = {"over": "rate", "min": 100, "max": 150, "precision_pct": 100}
    run(workspace, serve(healthy()), lines, search=search, slo={"ttft_ms": ttft_ms})
    headline = workspace.export()["headline"]
    assert (headline["multiple"], headline["takes_twice"], headline["sweep_ended"]) == facts
    assert headline["text"].startswith(subject)
