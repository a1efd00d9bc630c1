"""`benchproof run`, against scripted servers and the simulated one."""

import hashlib
import json
import ssl
import subprocess

import pytest
import trustme

from tests.support.scripted import DONE, delta, healthy, plain, stream, usage


def attach(workspace, server, engine=None, rounds=1, keys=None, **workload):
    workspace.spec(
        engine={"driver": "openai", "url": server.url, "model": "m"} | (engine or {}),
        workloads={"w": {"dataset": workspace.dataset(), "requests": 4, "warmup": 0} | workload},
        rounds=rounds,
        **keys or {},
    )


def prompts(server):
    return [request.body["messages"][0]["content"] for request in server.received]


@pytest.mark.slow
def test_a_launched_engine_restarts_each_round_and_variants_rotate(workspace):
    workspace.spec(
        engine={"driver": "sim", "ttft_ms": 20, "tpot_ms": 2},
        variants={"a": {}, "b": {}},
        workloads={"w": {"api": "completions", "input_tokens": 10, "output_tokens": 5, "requests": 2}},
        rounds=2,
    )
    result = workspace.cli("run", "r")
    [run] = workspace.runs()
    assert [(r.cell.variant, r.number, r.launch) for r in workspace.rounds()] == [
        ("a", 1, "001-a"),
        ("b", 1, "002-b"),
        ("b", 2, "003-b"),
        ("a", 2, "004-a"),
    ]
    assert run.finished
    assert "left" in result.stderr
    assert "simulated" in result.stdout
    subprocess.run(["shasum", "-a", "256", "-c", "SHA256SUMS"], cwd=run.folder, check=True, capture_output=True)
    for row in workspace.export()["rounds"]:
        assert (row["input_tokens"], row["output_tokens"], row["simulated"]) == (20, 10, True)
        assert row["ttft_p50_ms"] >= 18  # the server's timers are good to a millisecond


def test_variants_get_the_same_prompts_and_nothing_else_does(workspace, serve):
    a, b = serve(healthy()), serve(healthy())
    variants = {"a": {}, "b": {"url": b.url + "/v1/"}}
    attach(workspace, a, rounds=2, keys={"variants": variants}, concurrency=[1, 2], warmup=1)
    workspace.cli("run", "r")
    assert sorted(prompts(a)) == sorted(prompts(b))
    assert len(set(prompts(a))) == len(prompts(a)) == 2 * 2 * (4 + 1)
    rows = workspace.export()["rounds"]
    assert (
        len({row["fingerprint"] for row in rows})
        == len({(r["concurrency"], r["round"], r["fingerprint"]) for r in rows})
        == 4
    )
    assert {row["requests"] for row in rows} == {4}
    assert {request.path for request in a.received + b.received} == {"/v1/chat/completions"}


def test_a_dataset_that_runs_out_repeats_and_the_page_says_so(workspace, serve):
    server = serve(healthy())
    attach(workspace, server, dataset=workspace.dataset(3, "few.jsonl"), requests=5)
    assert "prompts-reused" in workspace.cli("plan", "r").stdout
    workspace.cli("run", "r")
    assert prompts(server)[3:] == prompts(server)[:2]
    assert workspace.rounds()[0].prompts_repeated == 2
    assert "prompts-reused" in workspace.codes()


def test_the_request_is_what_the_spec_asks_for(workspace, serve):
    server = serve(healthy(3))
    attach(workspace, server, api="completions", output_tokens=4, ignore_eos=True, temperature=0, requests=1)
    workspace.cli("run", "r")
    [request] = server.received
    assert request.path == "/v1/completions"
    assert request.body.pop("prompt").endswith("is the question")
    assert request.body == {
        "model": "m",
        "max_tokens": 4,
        "temperature": 0,
        "ignore_eos": True,
        "skip_special_tokens": False,
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    assert workspace.export()["rounds"][0]["short"] == 1


def test_a_round_in_which_every_request_fails_is_kept_and_has_no_latency(workspace, serve):
    attach(workspace, serve(plain(500, b"no memory")))
    assert "HTTP 500: no memory" in workspace.cli("run", "r", expect=1).stderr
    [row] = workspace.export()["rounds"]
    assert (row["requests"], row["completed"], row["failures"]) == (4, 0, {"http": 4})
    assert (row["output_tok_s"], row["ttft_p50_ms"], row["user_tok_s"]) == (0, None, None)


def test_failed_requests_earn_no_tokens_and_stay_in_the_duration(workspace, serve):
    empty = stream(0.3, delta("length"), usage(100), DONE)
    attach(workspace, serve(lambda request: empty if request.index == 3 else healthy(3)))
    workspace.cli("run", "r")
    [row] = workspace.export()["rounds"]
    assert (row["completed"], row["failures"], row["output_tokens"]) == (3, {"empty": 1}, 9)
    assert row["duration_s"] >= 0.3
    assert row["output_tok_s"] == pytest.approx(9 / row["duration_s"])


@pytest.mark.parametrize(("engine", "tokens"), [({"tokenizer": "words"}, 12), ({}, None)])
def test_without_usage_a_tokenizer_counts_or_nothing_does(workspace, serve, engine, tokens):
    attach(workspace, serve(stream(delta(content="one two"), delta(content=" three"), DONE)), engine)
    workspace.cli("run", "r")
    [row] = workspace.export()["rounds"]
    assert (row["completed"], row["output_tokens"]) == (4, tokens)
    assert (row["output_tok_s"] is None) == (tokens is None)
    assert "estimated-tokens" in workspace.codes()


def test_text_is_stored_as_hashes_unless_the_spec_asks(workspace, serve):
    server = serve(healthy(2))
    attach(workspace, server)
    workspace.cli("run", "r")
    assert "the question" not in workspace.stored_text()
    assert workspace.rounds()[0].requests[0].text_sha256 == hashlib.sha256(b" word word").hexdigest()
    attach(workspace, server := serve(healthy(2)), keys={"store_text": True, "store_events": False})
    workspace.cli("run", "r")
    request = workspace.rounds()[0].requests[0]
    assert (request.prompt, request.text, request.events, request.gaps_us) == (prompts(server)[0], " word word", 2, [])


def test_the_api_key_is_sent_and_never_stored(workspace, serve, monkeypatch):
    monkeypatch.setenv("MY_VARIABLE", "planted-0451")
    server = serve(lambda request: plain(401, json.dumps(request.headers["authorization"][7:]).encode()))
    attach(workspace, server, {"api_key_env": "MY_VARIABLE", "headers": {"X-Api-Key": "planted-0452"}})
    result = workspace.cli("run", "r", expect=1)
    assert server.received[0].headers["authorization"] == "Bearer planted-0451"
    assert server.received[0].headers["x-api-key"] == "planted-0452"
    assert "planted" not in workspace.stored_text() + result.output


def test_a_missing_api_key_stops_the_run_before_it_starts(workspace, serve):
    attach(workspace, serve(healthy()), {"api_key_env": "NOT_SET_ANYWHERE"})
    assert "NOT_SET_ANYWHERE" in workspace.cli("run", "r", expect=2).stderr
    assert workspace.runs() == []


@pytest.mark.parametrize("trusted", [True, False])
def test_https_checks_the_certificate(workspace, serve, monkeypatch, tmp_path, trusted):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    (authority if trusted else trustme.CA()).cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    attach(workspace, serve(healthy(), tls=context))
    _, errors = workspace.spawn("run", "r").communicate(timeout=60)
    assert workspace.export()["rounds"][0]["failures"] == ({} if trusted else {"connect": 4})
    assert ("certificate verify failed" in errors) != trusted
