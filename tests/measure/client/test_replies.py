"""What the client makes of each kind of reply, through real sockets."""

import itertools
import json
import threading
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

from benchproof.engines.endpoint import Endpoint
from benchproof.engines.hosts.facts import free_ports
from benchproof.measure.apis.completion_reply import CompletionReply
from benchproof.measure.apis.sse import MAX_EVENT_MB
from benchproof.measure.client import backlog, connection, receiver, session
from benchproof.measure.client.clock import run_quietly
from benchproof.measure.client.exchange import Job
from benchproof.measure.client.session import Session
from benchproof.measure.loads.closed_loop import ClosedLoop
from benchproof.measure.loads.load import Cue, Load
from benchproof.spec.workload import Workload
from tests.support.scripted import CLOSE, DONE, END, HANG, HEAD, chunk, delta, event, healthy, plain, stream, usage

CAPTURES = Path(__file__).parents[4] / "shared/samples/captures"
HELLO, STOP = delta(content="hello"), delta("stop")


def send(*urls, count=1, streams=1, timeout_s=None, stall_s=30, max_tokens=16):
    async def load():
        with closing(Session([Endpoint.parse(url, {}) for url in urls], streams, timeout_s, stall_s)) as session:
            await session.open_connections()
            jobs = [Job("/v1/chat/completions", b"{}", max_tokens, CompletionReply)] * count
            await ClosedLoop().send(Load(ClosedLoop(), Workload(), [], jobs, count, streams), session, Cue(), 0)
            return session.exchanges

    exchanges = run_quietly(load)
    return [exchange.record(exchanges[0].start_ns, True, True) for exchange in exchanges]


@pytest.fixture
def reply(serve):
    return lambda script, **options: send(serve(script).url, **options)[0]


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
def test_an_event_may_be_split_anywhere_even_inside_a_character(serve, line_end):
    body = (delta(content="né🦜\u2028") + delta("stop", content="!") + usage(4) + DONE).replace(b"\n", line_end)
    server = serve(lambda request: stream(body[: request.index + 1], 0.001, body[request.index + 1 :]))
    requests = send(server.url, count=len(body) - 1)
    assert {(r.failure, r.text, tuple(r.chars), r.output_tokens) for r in requests} == {
        (None, "né🦜\u2028!", (4, 1), 4)
    }


def test_the_http_framing_may_be_split_anywhere(serve):
    wire = b"".join(stream(delta(content="é"), usage(1), DONE))
    server = serve(lambda request: [wire[: request.index + 1], 0.001, wire[request.index + 1 :]])
    assert {(r.failure, r.text) for r in send(server.url, count=len(wire) - 1)} == {(None, "é")}
    assert server.connections == 1


@pytest.mark.parametrize(
    "parts",
    [
        pytest.param([HELLO.replace(b"data: ", b"data:"), b"data:[DONE]\n\n"], id="no space after data"),
        pytest.param([b": keep-alive\n\n", b":\n" + HELLO, b": ping\n", DONE], id="comment lines"),
        pytest.param([b"event: message\nid: 1\nretry: 5\n" + HELLO, DONE], id="other fields"),
        pytest.param([HELLO.replace(b"[{", b"[\ndata: {"), DONE], id="data over two lines"),
        pytest.param([b"\xef\xbb\xbf" + HELLO, DONE], id="byte order mark"),
        pytest.param([HELLO, STOP], id="no DONE"),
        pytest.param([HELLO, DONE], id="no finish reason"),
        pytest.param([HELLO, STOP.rstrip()], id="no blank line after the last event"),
        pytest.param([HELLO, DONE, b"data: junk\n\n"], id="junk after DONE"),
        pytest.param([event(choices=[{"text": "hello", "finish_reason": "length"}], error=None)], id="completions"),
        pytest.param([delta(reasoning="hello"), STOP], id="reasoning only"),
        pytest.param([delta(reasoning_content="hello", content=None), STOP], id="reasoning_content only"),
        pytest.param([delta(reasoning="hello", reasoning_content="hello"), STOP], id="reasoning under both names"),
        pytest.param([delta(tool_calls=[{"function": {"name": "he", "arguments": "llo"}}]), STOP], id="tool call"),
    ],
)
def test_a_valid_reply_in_each_dialect(reply, parts):
    request = reply(stream(*parts))
    assert (request.failure, request.text, request.events) == (None, "hello", 1)


def test_a_reply_that_ends_by_closing_the_connection_is_valid(reply):
    assert reply([b"HTTP/1.0 200 OK\r\n\r\n", HELLO, STOP.rstrip(), CLOSE]).failure is None


def test_an_interim_status_is_passed_over(reply):
    assert reply([b"HTTP/1.1 100 Continue\r\n\r\n", *healthy()]).failure is None


def test_a_role_only_event_does_not_stop_the_ttft_clock(reply):
    request = reply(stream(delta(role="assistant", content=""), 0.1, HELLO, STOP))
    assert request.ttft_us >= 100_000
    assert request.events == 1


def test_a_usage_only_last_event_counts_tokens_and_does_not_extend_the_latency(reply):
    request = reply(stream(HELLO, STOP, 0.3, usage(7, prompt=11), DONE))
    assert (request.output_tokens, request.prompt_tokens, request.tokens_from) == (7, 11, "usage")
    assert request.e2e_us == request.ttft_us
    assert request.end_us >= 300_000


def test_tokens_come_from_usage_when_an_event_holds_several(reply):
    request = reply(stream(delta(content="a b c"), 0.02, delta(content=" d e f"), STOP, usage(6)))
    assert (request.events, request.output_tokens, request.chars) == (2, 6, [5, 6])
    assert request.gaps_us == [request.e2e_us - request.ttft_us]


def test_running_usage_gives_each_event_its_tokens(reply):
    events = (event(choices=[{"text": "x"}], usage={"completion_tokens": count}) for count in (1, 4, 6))
    assert reply(stream(*events, DONE)).event_tokens == [1, 3, 2]


@pytest.mark.parametrize("ending", [[], [usage(0)]])
def test_tokens_are_unknown_without_usage(reply, ending):
    request = reply(stream(HELLO, HELLO, STOP, *ending, DONE))
    assert (request.failure, request.output_tokens, request.tokens_from) == (None, None, None)


def test_a_megabyte_event(reply):
    request = reply(stream(delta(content="é" * 2**20), STOP))
    assert (request.failure, request.chars) == (None, [2**20])


@pytest.mark.parametrize(
    ("script", "kind", "words"),
    [
        (stream(HELLO, event(error={"message": "out of memory"}), DONE), "stream-error", "out of memory"),
        (stream(HELLO, event(error="overloaded")), "stream-error", "overloaded"),
        (stream(HELLO, STOP, event(error={})), "stream-error", "error"),
        (stream(HELLO, b'event: error\ndata: {"message": "no"}\n\n'), "stream-error", "message"),
        (stream(HELLO, b'error: {"code": 400}\n\n', DONE), "stream-error", "400"),
        (stream(HELLO, delta("abort"), DONE), "stream-error", "abort"),
        ([HEAD, chunk(HELLO), CLOSE], "truncated", "connection was lost"),
        ([HEAD, chunk(HELLO), chunk(STOP)[:30], CLOSE], "truncated", "connection was lost"),
        (stream(HELLO, usage(1)), "truncated", "no finish_reason"),
        (stream(HELLO, STOP[:30]), "truncated", "inside an event"),
        (stream(delta("length", content=""), usage(128), DONE), "empty", "no text"),
        (stream(), "empty", "no events"),
        (stream(HELLO, b"data: {oops\n\n", DONE), "malformed", "oops"),
        (stream(b'data: {"choices": [{"text": "\xff"}]}\n\n', DONE), "malformed", "choices"),
        (stream(HELLO, usage(-1), DONE), "malformed", "-1"),
        (stream(b"data: " + b"x" * (MAX_EVENT_MB * 2**20)), "malformed", "limit"),
        (plain(200, b'{"choices": []}'), "malformed", "not an event stream"),
        ([b"SSH-2.0\r\n"], "malformed", "not valid HTTP"),
        (plain(429, b"slow down"), "rate-limited", "HTTP 429: slow down"),
        (plain(301), "http", "HTTP 301"),
        ([CLOSE], "connect", "closed"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_failure_has_its_kind_and_is_not_retried(serve, script, kind, words):
    server = serve(script)
    [request] = send(server.url)
    assert request.failure == kind
    assert words in request.error
    assert len(server.received) == 1


def test_a_refused_connection():
    requests = send(f"http://127.0.0.1:{free_ports('127.0.0.1', 1)[0]}", count=5, streams=2)
    assert [request.failure for request in requests] == ["connect"] * 5


def test_a_kept_alive_connection_that_the_server_closes_after_each_reply(serve):
    server = serve([*healthy(), CLOSE])
    assert [request.failure for request in send(server.url, count=20, streams=2)] == [None] * 20
    assert len(server.received) == 20


def test_a_reused_connection_that_closes_before_any_byte_is_retried_once(serve):
    server = serve(lambda request: [CLOSE] if request.on_connection else healthy())
    assert [(r.failure, r.retried) for r in send(server.url, count=2)] == [(None, False), (None, True)]

    server = serve(lambda request: [CLOSE] if request.index else healthy())
    assert [r.failure for r in send(server.url, count=2)] == [None, "connect"]
    assert len(server.received) == 3


def test_a_reused_connection_that_closes_after_a_byte_is_not_retried(serve):
    server = serve(lambda request: [b"H", CLOSE] if request.index else healthy())
    assert [r.failure for r in send(server.url, count=2)] == [None, "truncated"]


@pytest.mark.slow
def test_a_request_times_out_and_the_next_one_goes_on(serve):
    server = serve(lambda request: healthy() if request.index else [HEAD, chunk(HELLO), HANG])
    assert [r.failure for r in send(server.url, count=2, timeout_s=1)] == ["timeout", None]


def test_keep_alives_do_not_hide_a_stall(reply):
    forever = itertools.cycle([chunk(b": ping\n\n"), 0.02])
    assert reply(itertools.chain([HEAD], forever), stall_s=0.3).failure == "timeout"


@pytest.mark.slow
def test_a_request_may_wait_long_while_another_gets_text(serve):
    busy = stream(*[HELLO, 0.05] * 50, STOP)
    server = serve(lambda request: [2, *healthy()] if request.index else busy)
    assert [r.failure for r in send(server.url, count=2, streams=2, stall_s=1)] == [None, None]


@pytest.mark.slow
def test_a_reply_that_is_held_open_after_done_is_valid(reply):
    assert reply([HEAD, chunk(HELLO + DONE), HANG]).failure is None


def test_a_stream_that_never_ends_is_cut_off(reply):
    request = reply(itertools.chain([HEAD], itertools.cycle([chunk(HELLO) * 100, 0.005])))
    assert (request.failure, request.error) == ("malformed", "the stream ran on far past max_tokens")


def test_no_event_is_lost_when_the_backlog_is_full(serve, monkeypatch):
    monkeypatch.setattr(backlog, "OPEN_BYTES", 100)
    monkeypatch.setattr(backlog, "ENDED_BYTES", 100)
    words = [f" {n}" for n in range(3000)]
    server = serve([HEAD, b"".join(chunk(delta(content=word)) for word in words), chunk(DONE), END])
    requests = send(server.url, count=8, streams=4, max_tokens=3000)
    assert {request.text for request in requests} == {"".join(words)}


def test_each_stream_keeps_one_connection_and_one_open_request(serve):
    server = serve([0.01, *healthy()])
    requests = send(server.url, count=20, streams=4)
    open_at_start = [sum(r.start_us <= s.start_us < r.end_us for r in requests) for s in requests]
    assert (server.connections, max(open_at_start)) == (4, 4)


@pytest.mark.slow
def test_the_replica_with_fewest_open_requests_is_chosen(serve):
    slow, quick = serve([1.5, *healthy()]), serve(healthy())
    send(slow.url, quick.url, count=6, streams=2)
    assert (len(slow.received), len(quick.received)) == (1, 5)


@pytest.mark.skipif(not CAPTURES.is_dir(), reason="the captures of real servers are not here")
def test_real_servers_streams(reply):
    paths = sorted(CAPTURES.glob("*/*stream.sse"))
    for path in paths:
        data = path.read_bytes()
        events = [json.loads(line[5:]) for line in data.split(b"\n") if line.startswith(b"data: {")]
        request = reply(stream(data))
        if any("error" in found for found in events):
            assert request.failure == "stream-error", path
        else:
            counts = [found["usage"]["completion_tokens"] for found in events if found.get("usage")]
            assert (request.failure, request.output_tokens) == (None, counts[-1] if counts else None), path
    assert len(paths) >= 8


def endless(start, piece):
    return itertools.chain([start], itertools.repeat(piece))


@pytest.mark.parametrize(
    ("script", "kind", "words"),
    [
        (endless(HEAD + chunk(b"data: "), chunk(b"x" * 2**16)), "malformed", "an event is larger"),
        (endless(HEAD, chunk(delta(content="x" * 2**20))), "malformed", "text is larger"),
        (endless(b"HTTP/1.1 200 OK\r\nX: ", b"x" * 2**16), "malformed", "headers are larger"),
        (endless(HEAD.replace(b"200", b"500"), chunk(b"bad " * 2**12)), "http", "HTTP 500: bad bad"),
    ],
)
def test_a_flood_of_any_kind_is_cut_off(reply, script, kind, words):
    request = reply(script)
    assert (request.failure, words in request.error) == (kind, True)


@pytest.mark.slow
def test_a_flood_of_events_with_no_text_is_a_stall(reply):
    assert reply(endless(HEAD, chunk(delta(role="assistant")) * 100), stall_s=0.3).failure == "timeout"


def test_a_reply_that_takes_over_an_hour_is_not_timed_out_by_default(reply, monkeypatch):
    """The client's clock jumps nine minutes whenever it has read a token."""
    skipped_ns, was_read = [0], threading.Event()

    def clock(on_call=lambda: None):
        now = time.perf_counter_ns() + skipped_ns[0]
        on_call()
        return now

    def script():
        for part in [HEAD, *[chunk(HELLO)] * 8]:
            was_read.clear()
            yield part
            was_read.wait(30)
            skipped_ns[0] += 9 * 60 * 10**9 * (part != HEAD)
            yield 0.03
        yield from (chunk(DONE), END)

    monkeypatch.setattr(receiver, "_stamping", lambda: None)  # the kernel's clock can't be made to skip
    monkeypatch.setattr(connection, "perf_counter_ns", lambda: clock(was_read.set))
    monkeypatch.setattr(session, "perf_counter_ns", clock)
    monkeypatch.setattr(session, "SWEEP_S", 0.01)
    request = reply(script(), timeout_s=Workload().timeout_s, stall_s=Workload().stall_s)
    assert request.failure is None
    assert request.e2e_us > 3600 * 10**6


def test_after_two_stalls_the_rest_is_not_sent(serve):
    server = serve([HANG])
    requests = send(server.url, count=3000, stall_s=0.1)
    assert len(server.received) == 2
    assert Counter(request.error.partition(":")[0] for request in requests)["not sent"] == 2998


def test_the_time_that_a_server_held_a_request_before_it_closed_counts_in_the_retry(serve):
    server = serve(lambda request: [0.2, CLOSE] if request.on_connection else healthy())
    _, second = send(server.url, count=2)
    assert (second.failure, second.retried) == (None, True)
    assert second.ttft_us >= 200_000
