"""Conversations whose turns, pauses and tools' results are drawn, and requests that their users give up on."""

import json
import socketserver
import threading
from collections import Counter
from itertools import islice

import pytest

from benchproof.analysis.reduce.rounds import reduce_round
from benchproof.measure.prompts.draws import cancel_times
from benchproof.measure.prompts.script import Scripts
from benchproof.measure.prompts.tokenizer import WordTokenizer
from benchproof.measure.step import Step
from benchproof.record.types import Cell, Request, Round
from benchproof.spec.load import load_spec
from benchproof.spec.workload import Cancel
from tests.support.scripted import HANG, HEAD, chunk, delta, healthy, plain
from tests.support.workspace import wait_until

TOOL = {"type": "function", "function": {"name": "search", "parameters": {"type": "object"}}}


def script_of(workspace, variant="a", salt=None, **workload):
    workspace.spec(engine={"driver": "sim"}, workloads={"w": {"input_tokens": 4, "requests": 200} | workload})
    scripts = Scripts(load_spec(workspace.project, "r").spec, workspace.root)
    return scripts.write(Step(Cell(variant=variant, workload="w", concurrency=1), 1), WordTokenizer, salt=salt)


def test_ranges_are_drawn_evenly_and_alike_for_every_variant(workspace):
    keys = {"turns": {"min": 1, "max": 4}, "think_s": {"min": 1, "max": 3}, "tool_result_tokens": {"min": 5, "max": 7}}
    keys |= {"extra_body": {"tools": [TOOL]}}
    script = script_of(workspace, **keys)
    lengths, later = Counter(map(len, script.timed)), [turn for turns in script.timed for turn in turns[1:]]
    assert sorted(lengths) == [1, 2, 3, 4]
    assert min(lengths.values()) > 30
    assert {len(turn.tool_result.split()) for turn in later} == {5, 6, 7}
    pauses = sorted(turn.think_s for turn in later)
    assert (pauses[0], pauses[len(pauses) // 2], pauses[-1]) == pytest.approx((1, 2, 3), abs=0.2)
    assert script_of(workspace, "b", **keys) == script
    assert sorted(t.think_s for turns in script_of(workspace, salt="1", **keys).timed for t in turns[1:]) == pauses


def test_only_pauses_that_are_drawn_change_a_fingerprint(workspace):
    """Stored rounds with fixed pauses have fingerprints that leave those out."""

    def fingerprint(first, second):
        parts = {
            name: {"input_tokens": 4, "turns": 2, "think_s": pause} for name, pause in (("a", first), ("b", second))
        }
        workspace.spec(engine={"driver": "sim"}, workloads=parts | {"w": {"mix": {"a": 1, "b": 1}}})
        scripts = Scripts(load_spec(workspace.project, "r").spec, workspace.root)
        return scripts.write(Step(Cell(variant="v", workload="w", concurrency=1), 1), WordTokenizer).fingerprint()

    assert fingerprint(None, None) == fingerprint(1, 2) != fingerprint(1, {"min": 1, "max": 2})


def test_a_datasets_conversations_are_cut_to_the_turns_that_are_drawn(workspace):
    script = script_of(workspace, input_tokens=None, dataset=workspace.dataset(), turns={"min": 2, "max": 3})
    assert set(map(len, script.timed)) == {2, 3}


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"turns": {"min": 5, "max": 3}}, "turns.max: must be at least `min`, which is 5."),
        ({"cancel": {"share_pct": 5, "after_s": {"min": 2, "max": 1}}}, "after_s.max: must be at least `min`"),
        ({"cancel": {"share_pct": 100, "after_s": 1}}, "share_pct"),
        ({"cancel": {"share_pct": 5, "after_s": 1}, "duration_s": 5}, "sustained decode cuts requests off"),
    ],
)
def test_a_range_or_a_cancel_that_makes_no_sense_is_refused(workspace, keys, words):
    workspace.spec(engine={"driver": "sim"}, workloads={"w": {"input_tokens": 4} | keys})
    assert words in workspace.cli("plan", "r", expect=2).stderr


@pytest.mark.parametrize("share_pct", [0.5, 10, 33, 75, 99])
def test_the_share_that_is_chosen_holds_in_a_round_of_any_length(share_pct):
    chosen = [time is not None for time in islice(cancel_times(Cancel(share_pct=share_pct, after_s=1), "key"), 1000)]
    assert all(abs(sum(chosen[:count]) - count * share_pct / 100) < 2 for count in (16, 100, 1000))
    assert not all(chosen[:2])


def test_requests_that_were_chosen_bias_neither_the_latencies_nor_the_slo():
    """Half of all replies take 1 s and half take 3 s. Of the four that were chosen, only the quick two finish."""

    def request(seconds, **fields):
        times = {"start_us": 0, "end_us": seconds * 10**6, "ttft_us": 1000, "e2e_us": seconds * 10**6}
        return Request(**times, **fields)

    patient = [request(1, output_tokens=10), request(3, output_tokens=10)] * 3
    chosen = [
        request(1, output_tokens=10, cancel_after_us=2 * 10**6),
        request(2, cancel_after_us=2 * 10**6, cancelled=True),
    ]
    round_ = Round(cell=Cell(variant="v", workload="w", concurrency=10), number=1, requests=patient + chosen * 2)
    reduced = reduce_round(round_, None, {"slo": {"e2e_ms": 2500}})
    values = {name: value.value for name, value in reduced.values.items()}
    assert [values[name] for name in ("requests", "completed", "failed", "cancelled")] == [8, 8, 0, 2]
    assert (values["e2e_mean_ms"], values["slo_attainment"], reduced.judged) == (2000, 0.5, 6)
    assert values["output_tok_s"] == pytest.approx(80 / 3)


@pytest.fixture
def hanging_server():
    """It never ends the replies whose numbers are in `hang_on`, and counts the clients that then close the socket."""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            while self.rfile.readline():
                head = b"".join(iter(self.rfile.readline, b"\r\n")).lower()
                length = int(head.partition(b"content-length:")[2].split()[0]) if b"content-length" in head else 0
                body = json.loads(self.rfile.read(length) or "null")
                if body and body["messages"][0]["content"] in server.hang_on:
                    self.wfile.write(HEAD + chunk(delta(content="a")))
                    self.wait_for_the_end()
                    return
                self.wfile.write(b"".join(healthy() if body else plain(404)))

        def wait_for_the_end(self):
            try:
                server.closed.append(self.connection.recv(1) == b"")
            except ConnectionResetError:
                server.closed.append(True)

    server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)
    server.daemon_threads, server.closed = True, []
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def test_a_cancelled_request_closes_its_connection_and_is_no_failure(workspace, hanging_server):
    workload = {
        "input_tokens": 4,
        "requests": 8,
        "cancel": {"share_pct": 25, "after_s": 0.05},
        "slo": {"e2e_ms": 60_000},
    }
    timed = script_of(workspace, **workload).timed
    hanging_server.hang_on = [turns[0].prompt for turns in timed if turns[0].cancel_s]
    url = f"http://127.0.0.1:{hanging_server.server_address[1]}"
    engine = {"driver": "openai", "url": url, "model": "m", "tokenizer": "words"}
    workspace.spec(engine=engine, workloads={"w": workload}, rounds=1)
    workspace.cli("run", "r")
    assert wait_until(lambda: len(hanging_server.closed) == 2 and all(hanging_server.closed))
    (cell,) = (export := workspace.export())["cells"]
    assert [cell[name] for name in ("requests", "completed", "failed", "cancelled", "slo_attainment")] == [
        6,
        6,
        0,
        2,
        1,
    ]
    codes = [limitation["code"] for limitation in export["limitations"]]
    assert "failed-requests" not in codes
    assert "cancelled-requests" in codes


def test_a_conversation_goes_on_after_a_cancelled_turn(workspace, serve):
    workload = {"input_tokens": 4, "requests": 2, "turns": 3, "cancel": {"share_pct": 34, "after_s": 0.05}, "warmup": 0}
    chosen = [turn.cancel_s is not None for turns in script_of(workspace, **workload).timed for turn in turns]
    prompts = [t.prompt for turns in script_of(workspace, **workload).timed for t in turns if t.cancel_s]
    server = serve(lambda r: [HEAD, HANG] if r.body and r.body["messages"][-1]["content"] in prompts else healthy())
    engine = {"driver": "openai", "url": server.url, "model": "m", "tokenizer": "words"}
    workspace.spec(engine=engine, workloads={"w": workload}, rounds=1)
    workspace.cli("run", "r")
    requests = workspace.rounds()[0].requests
    assert [(one.turn, one.cancelled, one.failure) for one in requests] == [
        (turn, is_chosen, None) for turn, is_chosen in zip([1, 2, 3] * 2, chosen, strict=True)
    ]
    assert sum(chosen) == 2


@pytest.mark.slow
def test_the_simulated_server_calls_a_tool_in_every_api(workspace):
    own_forms = {
        "chat": TOOL,
        "responses": {"type": "function", "name": "search"},
        "messages": {"name": "search", "input_schema": {"type": "object"}},
    }
    agent = {"input_tokens": 10, "output_tokens": 6, "turns": 3, "tool_result_tokens": 50, "requests": 1, "warmup": 0}
    workloads = {api: agent | {"api": api, "extra_body": {"tools": [tool]}} for api, tool in own_forms.items()}
    workloads["forced"] = agent | {"extra_body": {"tools": [TOOL], "tool_choice": "required"}}
    workspace.spec(engine={"driver": "sim", "ttft_ms": 1, "tpot_ms": 1}, workloads=workloads, rounds=1)
    workspace.cli("run", "r")
    found = {round_.cell.workload: round_.requests for round_ in workspace.rounds()}
    assert [(one.tool_calls, one.prompt_tokens) for one in found.pop("forced")] == [(1, 10), (1, 60), (1, 110)]
    for requests in found.values():  # left to choose, it answers a result in words, and then the user speaks
        assert [(one.tool_calls, one.prompt_tokens, one.events) for one in requests] == [
            (1, 10, 6),
            (0, 60, 6),
            (1, 76, 6),
        ]
    assert not {"no-tool-calls", "held-back-calls"} & set(workspace.codes())
