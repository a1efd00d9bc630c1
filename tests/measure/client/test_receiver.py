"""Replies take the kernel's times, so a client that is away when they come does not make them late."""

import asyncio
import socket
import threading
import time
from contextlib import closing

import pytest

from benchproof.engines.endpoint import Endpoint
from benchproof.measure.apis.completion_reply import CompletionReply
from benchproof.measure.client import receiver
from benchproof.measure.client.clock import LagMeter, run_quietly, with_delays
from benchproof.measure.client.exchange import Job
from benchproof.measure.client.session import Session
from tests.support.dialects import run
from tests.support.scripted import DONE, END, HEAD, chunk, delta, healthy, usage
from tests.support.tls import AUTHORITY, server_context, trusting

WORD = chunk(delta(content=" word"))
ONE = {"dataset": "builtin:chat", "output_tokens": 3, "concurrency": 2, "requests": 4}


def while_away(serve, first, meanwhile=lambda: None, is_tls=False):
    """The server sends `first` while the client's loop is held. Returns the exchange, the client's load, and the times
    at which the server had sent that and the client came back."""
    sent, back, times = threading.Event(), threading.Event(), []

    def script(_):
        yield from first
        times.append(time.perf_counter_ns())
        sent.set()
        back.wait(30)
        yield WORD + chunk(delta("stop") + usage(3) + DONE) + END

    async def load():
        server = serve(script, tls=server_context() if is_tls else None)
        with closing(Session([trusting(server.url)], 1, None, 30)) as session:
            await session.open_connections()
            meter, ended = LagMeter(), asyncio.Event()
            exchange = session.send(Job("/v1/chat/completions", b"{}", 9, CompletionReply), lambda _: ended.set())
            sent.wait(30)
            time.sleep(0.05)
            meanwhile()
            times.append(time.perf_counter_ns())
            while not exchange.read_ns:
                await asyncio.sleep(0.001)
            back.set()
            await ended.wait()
            exchange.parse()
            return exchange, with_delays(meter.stop(), session.receiver, [exchange])

    return *run_quietly(load), *times


def test_a_token_that_waits_unread_keeps_the_time_at_which_it_came(serve):
    exchange, load, sent_ns, _ = while_away(serve, [HEAD + WORD])
    assert exchange.start_ns < exchange.reply.times_ns[0] <= sent_ns + 100_000
    assert (load.clock, load.merged_segments, load.merged_first_share) == ("kernel", 0, 0)
    assert load.read_delay_max_ms >= 50


def test_so_does_one_under_tls(serve):
    exchange, load, sent_ns, _ = while_away(serve, [HEAD + WORD], is_tls=True)
    assert exchange.start_ns < exchange.reply.times_ns[0] <= sent_ns + 100_000
    assert (load.clock, load.merged_first_share) == ("kernel", 0)
    assert load.read_delay_max_ms >= 50


def test_tokens_that_merge_under_tls_are_counted(serve):
    _, load, *_ = while_away(serve, [HEAD + WORD, 0.01, WORD, 0.01, WORD], is_tls=True)
    assert (load.merged_share, load.merged_first_share) == (2 / 4, 1)


def test_tokens_that_merge_while_they_wait_are_counted(serve):
    exchange, load, *_ = while_away(serve, [HEAD + WORD, 0.01, WORD, 0.01, WORD])
    assert len(set(exchange.reply.times_ns)) == 2
    assert (load.merged_segments, load.merged_share, load.merged_first_share) == (2, 2 / 4, 1)


def test_tokens_that_the_server_sends_together_are_not(serve):
    _, load, *_ = while_away(serve, [HEAD + WORD + WORD])
    assert (load.merged_segments, load.merged_share, load.merged_first_share) == (0, 0, 0)


@pytest.mark.parametrize("step_s", [-3600, 0.02, 3600])
def test_a_stamp_from_before_the_wall_clock_was_set_is_not_used(serve, monkeypatch, step_s):
    wall = time.time_ns
    exchange, load, _, back_ns = while_away(
        serve, [HEAD + WORD], lambda: monkeypatch.setattr(time, "time_ns", lambda: wall() + int(step_s * 1e9))
    )
    assert back_ns <= exchange.reply.times_ns[0] <= time.perf_counter_ns()
    assert load.clock == "client"


@pytest.mark.parametrize("workers", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_the_record_says_that_the_kernel_kept_the_time(workspace, serve, workers):
    run(workspace, serve(healthy()), ONE, workers=workers)
    [row] = workspace.export()["rounds"]
    assert (row["clock"], row["completed"]) == ("kernel", 4)
    assert row["client_delay_p99_ms"] > 0


def test_it_does_so_over_tls_too(workspace, serve):
    workspace.write("ca.pem", AUTHORITY.cert_pem.bytes())
    run(workspace, serve(healthy(), tls=server_context()), ONE, {"ca_file": "ca.pem"})
    [row] = workspace.export()["rounds"]
    assert (row["clock"], row["completed"]) == ("kernel", 4)


@pytest.mark.parametrize("is_tls", [False, True])
def test_the_client_keeps_it_on_a_system_without_stamps(workspace, serve, monkeypatch, is_tls):
    monkeypatch.setattr(receiver, "_stamping", lambda: None)
    workspace.write("ca.pem", AUTHORITY.cert_pem.bytes())
    run(workspace, serve(healthy(), tls=server_context() if is_tls else None), ONE, {"ca_file": "ca.pem"})
    [row] = workspace.export()["rounds"]
    assert (row["clock"], row["completed"]) == ("client", 4)


def test_a_refusal_is_read_although_the_server_closed_before_the_request_was_written():
    def refuse():
        with listener.accept()[0] as peer:
            peer.recv(1)
            peer.sendall(b"HTTP/1.1 413 X\r\nContent-Length: 3\r\n\r\nbig")

    async def load():
        with closing(Session([Endpoint("127.0.0.1", listener.getsockname()[1])], 1, None, 30)) as session:
            await session.open_connections()
            ended = asyncio.Event()
            exchange = session.send(Job("/", bytes(2**25), 9, CompletionReply), lambda _: ended.set())
            server.join(30)
            await ended.wait()
            return exchange.record(0, False, False)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        (server := threading.Thread(target=refuse)).start()
        assert run_quietly(load).error == "HTTP 413: big"
