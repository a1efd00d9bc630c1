"""Hosted APIs: a full address, their name for the limit, a private authority, a proxy, and a quota."""

import socket
import ssl

import pytest
import trustme

from tests.support.dialects import run
from tests.support.model_server import chat_model
from tests.support.scripted import healthy, plain

ONE = {"dataset": "builtin:chat", "output_tokens": 3, "requests": 1}


@pytest.mark.parametrize(
    ("path", "keys", "asked"),
    [
        ("/openai/deployments/d/chat/completions?api-version=1", {}, None),
        ("/v1beta/openai/chat/completions", {}, None),
        ("/v1/chat/completions/", {}, "/v1/chat/completions"),
        ("/serving-endpoints/m/invocations/?a=b", {"exact_url": True}, None),
        ("/tenant", {}, "/tenant/v1/chat/completions"),
    ],
)
def test_a_url_may_be_the_endpoint_itself(workspace, serve, path, keys, asked):
    server = serve(healthy())
    run(workspace, server, ONE, {"url": server.url + path} | keys)
    assert [request.path for request in server.received] == [asked or path]


def test_an_endpoints_address_tells_where_the_other_apis_are(workspace, serve):
    server = serve(healthy())
    others = {"plain": ONE | {"api": "completions", "warmup": 0}}
    run(workspace, server, ONE, {"url": f"{server.url}/api/v4/chat/completions"}, others=others)
    assert [request.path for request in server.received] == ["/api/v4/chat/completions", "/api/v4/completions"]


def test_the_limit_goes_under_the_name_that_the_server_wants(workspace, serve):
    refusal = plain(400, b"Use 'max_completion_tokens' instead.")
    server = serve(lambda request: refusal if "max_tokens" in request.body else healthy())
    assert "set `max_tokens_field: max_completion_tokens`" in run(workspace, server, ONE, expect=1)
    run(workspace, server, ONE, {"max_tokens_field": "max_completion_tokens"})
    assert server.received[-1].body["max_completion_tokens"] == 3


def test_a_check_sends_the_limit_under_that_name_too(workspace, serve):
    server = serve(chat_model(lambda body: 400 if "max_tokens" in body else "4"))
    workspace.write("q.jsonl", '{"question": "2 + 2?", "answer": 4}')
    engine = {"driver": "openai", "model": "m", "url": server.url, "max_tokens_field": "max_completion_tokens"}
    workspace.spec(engine=engine, checks={"answers": {"file": "q.jsonl", "max_tokens": 9}})
    workspace.cli("run", "r")
    assert workspace.export()["checks"][0]["passed"] == 1
    assert [one.body["max_completion_tokens"] for one in server.received if one.body] == [9]


@pytest.mark.parametrize("workers", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_a_private_authority_is_trusted_only_where_it_is_named(workspace, serve, workers):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    pem = "# Our authority, for the café\r\n" + authority.cert_pem.bytes().decode().replace("\n", "\r\n")
    workspace.write("ca.pem", pem.encode("utf-8-sig"))
    server = serve(healthy(), tls=context)
    run(workspace, server, ONE, {"ca_file": "ca.pem"}, workers=workers)
    assert "give that authority's certificate as `ca_file`" in run(workspace, server, ONE, expect=1)
    assert len(server.received) == 1


@pytest.mark.parametrize("text", [None, "", "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----"])
def test_a_bad_file_of_authorities_is_refused_before_anything_is_sent(workspace, serve, text):
    if text is not None:
        workspace.write("ca.pem", text)
    server = serve(healthy())
    assert "ca.pem" in run(workspace, server, ONE, {"ca_file": "ca.pem"}, expect=2)
    assert server.received == []


@pytest.mark.parametrize(("no_proxy", "told"), [("", True), ("127.0.0.1", False)])
def test_a_failed_connection_says_that_the_proxy_was_not_used(workspace, serve, monkeypatch, no_proxy, told):
    proxy = serve(healthy())
    for name, value in {"http_proxy": proxy.url, "no_proxy": no_proxy}.items():
        monkeypatch.setenv(name, value)
        monkeypatch.setenv(name.upper(), value)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        said = run(workspace, proxy, ONE, {"url": f"http://127.0.0.1:{deaf.getsockname()[1]}"}, expect=1)
    assert ("HTTP_PROXY is set, but benchproof uses no proxy" in said, proxy.connections) == (told, 0)


def test_a_quota_is_a_failure_of_its_own_kind(workspace, serve):
    server = serve(lambda request: [healthy(), plain(429), plain(500)][request.index])
    run(workspace, server, ONE | {"requests": 3})
    workspace.cli("render")
    assert workspace.export()["rounds"][0]["failures"] == {"rate-limited": 1, "http": 1}
    assert "got HTTP 429" in (workspace.root / "docs/reports/r/index.md").read_text()


def test_an_older_runs_429_is_of_that_kind_too(lab):
    lab.run(b={"first": {"failure": "http", "status": 429}})
    assert "(3 rate-limited)" in lab.limitations()["failed-requests"]["text"]
