"""The client decrypts for itself, so it must do all that a TLS transport would."""

import socket
import socketserver
import ssl
import threading
import time
from contextlib import closing, suppress
from datetime import UTC, datetime

import pytest

from benchproof.measure.apis.completion_reply import CompletionReply
from benchproof.measure.client import session as sessions
from benchproof.measure.client.clock import run_quietly
from benchproof.measure.client.exchange import Job
from benchproof.measure.client.session import Session
from benchproof.measure.loads.closed_loop import ClosedLoop
from benchproof.measure.loads.load import Cue, Load
from benchproof.spec.workload import Workload
from tests.support.scripted import DONE, END, HEAD, chunk, delta, healthy, stream, usage
from tests.support.tls import Peer, server_context, trusting

WORD = delta(content=" word")
VERSIONS = [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3]


def exchanges_with(url, count=1, body=b"{}"):
    async def load():
        with closing(Session([trusting(url)], 1, None, 30)) as session:
            await session.open_connections()
            jobs = [Job("/v1/chat/completions", body, 16, CompletionReply)] * count
            await ClosedLoop().send(Load(ClosedLoop(), Workload(), [], jobs, count), session, Cue(), 0)
            return session.exchanges

    return run_quietly(load)


def send(url, count=1, body=b"{}"):
    return [exchange.record(0, True, True) for exchange in exchanges_with(url, count, body)]


@pytest.fixture
def by_hand():
    """Starts a server that gives `play` a Peer for each connection, and returns its URL."""
    servers = []

    def start(play, context=None):
        def handle(connection, *_):
            with suppress(OSError):
                play(Peer(connection, context or server_context()))

        servers.append(server := socketserver.ThreadingTCPServer(("127.0.0.1", 0), handle))
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        return f"https://127.0.0.1:{server.server_address[1]}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.mark.parametrize("version", VERSIONS)
def test_a_connection_is_kept_alive_through_large_requests_and_replies(serve, version):
    text = "é" * 200_000
    server = serve(stream(delta("stop", content=text), usage(1), DONE), tls=server_context(version=version))
    requests = send(server.url, 3, b'"%s"' % (b"x" * 3_000_000))
    assert [(request.failure, request.retried, request.text) for request in requests] == [(None, False, text)] * 3
    assert (server.connections, [len(request.body) for request in server.received]) == (1, [3_000_000] * 3)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"name": "other.example"}, "IP address mismatch"),
        ({"not_after": datetime(2020, 1, 1, tzinfo=UTC)}, "certificate has expired"),
    ],
)
def test_nothing_is_sent_to_a_server_with_a_wrong_certificate(serve, keys, words):
    server = serve(healthy(), tls=server_context(**keys))
    [request] = send(server.url)
    assert (request.failure, server.received) == ("connect", [])
    assert words in request.error


def test_the_hosts_name_is_sent_and_checked(serve):
    names, context = [], server_context("localhost")
    context.sni_callback = lambda _, name, __: names.append(name)
    assert send(f"https://localhost:{serve(healthy(), tls=context).port}")[0].failure is None
    assert names == ["localhost"]
    assert "Hostname mismatch" in send(f"https://localhost:{serve(healthy(), tls=server_context()).port}")[0].error


@pytest.mark.parametrize(
    ("answer", "words"), [(b"", "hung up"), (b"HTTP/1.1 400 X\r\n\r\n", "SSL"), (None, "timed out")]
)
def test_a_server_that_does_not_shake_hands_fails_the_request(monkeypatch, answer, words):
    def answer_twice():
        for _ in range(2):  # the connection that is opened ahead, and the request's own
            with listener.accept()[0] as peer:
                peer.recv(65536)
                if answer is None:
                    peer.recv(1)
                else:
                    peer.sendall(answer)

    if answer is None:
        monkeypatch.setattr(sessions, "CONNECT_TIMEOUT_S", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=answer_twice, daemon=True).start()
        [request] = send(f"https://127.0.0.1:{listener.getsockname()[1]}")
    assert request.failure == "connect"
    assert words in request.error


def test_a_record_that_spans_reads_has_the_time_of_the_last(by_hand):
    completed_ns = []

    def play(peer):
        peer.read_request()
        wire = peer.tickets + peer.records(HEAD, chunk(WORD))
        peer.send(wire[:-1])
        time.sleep(0.02)
        completed_ns.append(time.perf_counter_ns())
        peer.send(wire[-1:] + peer.records(chunk(DONE), END))
        peer.wait_for_close()

    [exchange] = exchanges_with(by_hand(play))
    assert exchange.record(0, True, True).text == " word"
    assert exchange.reply.times_ns[0] >= completed_ns[0] - 100_000


def test_records_may_be_cut_at_any_byte(by_hand):
    def play(peer):
        peer.send(peer.tickets)
        for place in range(1, 200):
            peer.read_request()
            wire = peer.records(HEAD, chunk(WORD + DONE), END)
            peer.send(wire[:place])
            time.sleep(0.0005)
            peer.send(wire[place:])

    assert {(r.failure, r.retried, r.text) for r in send(by_hand(play), 199)} == {(None, False, " word")}


def test_tickets_are_no_reply(by_hand):
    def play(peer):
        peer.read_request()
        peer.send(peer.tickets)

    assert send(by_hand(play))[0].error == "the server closed the connection before any reply"


def test_a_request_is_sent_again_if_a_kept_connection_closes_under_it(by_hand):
    connections = []

    def play(peer):
        connections.append(peer)
        peer.read_request()
        peer.send(peer.tickets + peer.records(*healthy()))
        peer.read_request()

    assert [(r.failure, r.retried) for r in send(by_hand(play), 2)] == [(None, False), (None, True)]
    assert len(connections) == 2


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize(
    ("reply", "failure"),
    [
        (healthy(), None),
        ([b"HTTP/1.1 200 OK\r\n\r\n", WORD, DONE], None),
        ([HEAD, chunk(WORD)], "truncated"),
    ],
)
def test_close_notify_ends_a_connection_whose_socket_stays_open(by_hand, version, reply, failure):
    def play(peer):
        peer.read_request()
        tickets = peer.tickets if version == ssl.TLSVersion.TLSv1_3 else b""
        peer.send(tickets + peer.records(*reply) + peer.close_notify())
        peer.wait_for_close()

    requests = send(by_hand(play, server_context(version=version)), 2)
    assert [(request.failure, request.retried) for request in requests] == [(failure, False)] * 2


def test_a_spoilt_record_fails_the_reply_and_those_before_it_are_kept(by_hand):
    def play(peer):
        peer.read_request()
        good, bad = peer.records(HEAD, chunk(WORD)), peer.records(chunk(WORD + DONE) + END)
        peer.send(peer.tickets + good + bad[:-1] + bytes([bad[-1] ^ 1]))
        peer.wait_for_close()

    [request] = send(by_hand(play))
    assert (request.failure, request.text) == ("truncated", " word")
    assert "BAD_RECORD_MAC" in request.error


def test_a_server_that_wants_a_certificate_of_the_client_fails_the_request(serve):
    context = server_context()
    context.verify_mode = ssl.CERT_REQUIRED
    server = serve(healthy(), tls=context)
    [request] = send(server.url)
    assert (request.failure, server.received) == ("connect", [])
