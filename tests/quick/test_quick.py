"""`benchproof quick`, against servers that each lack or want something."""

import base64
import json
import os
import socket
from dataclasses import replace

import pytest
import yaml

from benchproof.engines.hosts.listeners import server_name
from benchproof.engines.hosts.occupancy import Footprint, occupying
from tests.support.scripted import healthy, plain

BRIEF = ("-c", "1", "-n", "2", "--rounds", "1", "--output-tokens", "3")


def api_server(models=({"id": "org/m"},), answer=None, pages=()):
    """It lists the models, and gives each request as many tokens as it asks for, unless `answer` has a reply."""

    def script(request):
        if request.method == "GET":
            found = dict(pages) | ({"/v1/models": json.dumps({"data": models}).encode()} if models else {})
            return plain(200, found[request.path]) if request.path in found else plain(404)
        limit = request.body.get("max_tokens") or request.body.get("max_completion_tokens")
        return (answer and answer(request)) or healthy(limit)

    return script


def spec_of(workspace, name="quick"):
    return yaml.safe_load((workspace.root / f"specs/{name}.yml").read_text(encoding="utf-8"))


def test_it_leaves_a_spec_and_a_run_that_can_be_built_on(workspace, serve):
    server = serve(api_server())
    said = workspace.cli("quick", server.url.removeprefix("http://"), *BRIEF).output
    assert ("serves m, through the chat API" in said, "Throughput is" in said, "2/2" in said) == (True,) * 3
    assert spec_of(workspace)["engine"]["model"] == "org/m"
    workspace.cli("run", "quick")
    workspace.cli("verify")
    assert len(workspace.runs("quick")) == 2


def test_a_second_look_overwrites_nothing_and_repeats_no_prompt(workspace, serve):
    server = serve(api_server())
    for _ in range(2):
        workspace.cli("quick", server.url, *BRIEF)
    assert sorted(workspace.project.reports()) == ["quick", "quick-2"]
    prompts = [one.body["messages"][0]["content"] for one in server.received if one.body]
    assert [prompt for prompt in set(prompts) if prompts.count(prompt) > 1] == ["Answer in one word: 2 + 2 is?"]
    assert "already" in workspace.cli("quick", server.url, "--name", "quick", expect=2).output


@pytest.mark.parametrize(
    ("owner", "pages", "driver"),
    [
        ("vllm", {}, "vllm"),
        ("sglang", {}, "sglang"),
        ("llamacpp", {}, "llama.cpp"),
        ("library", {"/": b"Ollama is running"}, "ollama"),
        ("someone", {"/": b"Hello"}, "openai"),
    ],
)
def test_the_engine_is_found_and_an_adapter_is_not_taken_for_the_model(workspace, serve, owner, pages, driver):
    models = [{"id": "lora", "owned_by": owner, "parent": "m"}, {"id": "m", "owned_by": owner}]
    workspace.cli("quick", serve(api_server(models, pages=pages)).url, *BRIEF)
    spec = spec_of(workspace)
    assert (spec["engine"]["driver"], spec["engine"]["model"]) == (driver, "m")
    assert spec["workloads"]["chat"].get("ignore_eos", False) == (driver != "ollama")


@pytest.mark.parametrize("forcing", [plain(400, b"Unknown field"), healthy(2)], ids=["refused", "ignored"])
def test_a_hosted_api_gets_no_field_that_it_does_not_honour(workspace, serve, forcing):
    def answer(request):
        if request.path != "/m/invocations":
            return plain(404)
        if "max_tokens" in request.body:
            return plain(400, b"Use 'max_completion_tokens' instead.")
        return forcing if "ignore_eos" in request.body else None

    said = workspace.cli("quick", f"{serve(api_server((), answer)).url}/m/invocations", *BRIEF).output
    spec = spec_of(workspace)
    assert (spec["engine"]["exact_url"], spec["engine"]["max_tokens_field"]) == (True, "max_completion_tokens")
    assert ("ignore_eos" in spec["workloads"]["chat"], "can't force a reply's length" in said) == (False, True)


def test_a_server_of_embeddings_is_measured_as_one(workspace, serve):
    def answer(request):
        vectors = [{"embedding": [0.5, 0.5]}] * len(request.body.get("input", ()))
        return plain(200, json.dumps({"data": vectors}).encode()) if vectors else plain(404)

    said = workspace.cli("quick", serve(api_server(answer=answer)).url, *BRIEF[:-2], "--batch-size", "4").output
    assert "A chat request failed (HTTP 404" in said
    assert spec_of(workspace)["workloads"]["embeddings"]["batch_size"] == 4


@pytest.mark.slow
def test_two_servers_take_turns_and_are_compared(workspace, serve):
    slow = serve(api_server([{"id": "big"}], lambda request: [0.03, *healthy(request.body["max_tokens"])]))
    quick = serve(api_server([{"id": "small"}]))
    said = workspace.cli("quick", slow.url, quick.url, *BRIEF, "--rounds", "3").output
    assert [round_.cell.variant for round_ in workspace.rounds("quick")] == list("abbaab")
    found = workspace.export("quick")
    [change] = [row for row in found["comparisons"] if row["metric"] == "output_tok_s"]
    assert (change["method"], change["change_pct"] > 0, "small" in said and "big" in said) == ("paired", True, True)
    assert "undeclared-difference" not in workspace.codes("quick")


def test_flags_give_an_open_loop_with_its_lengths_and_its_slo(workspace, serve):
    server = serve(api_server())
    flags = "--rate 200,400 --max-concurrency 2 -n 3 --input-tokens 9 --output-tokens 2 --slo-ttft-ms 5000 --rounds 1"
    workspace.cli("quick", server.url, *flags.split())
    assert {len(one.body["messages"][0]["content"].split()) for one in server.received[-3:]} == {9}
    cells = workspace.export("quick")["cells"]
    assert [(cell["rate"], cell["output_tokens"], cell["slo_attainment"]) for cell in cells] == [
        (200, 6, 1),
        (400, 6, 1),
    ]


@pytest.mark.parametrize(
    ("script", "flags", "code", "words"),
    [
        (api_server([{"id": "a"}, {"id": "b"}]), [], 2, "Choose with --model: a and b."),
        (api_server(answer=lambda _: plain(404)), ["--model", "x"], 1, "The server lists org/m."),
        (api_server((), lambda _: plain(401)), [], 1, "set --api-key-env to"),
        (api_server((), lambda _: plain(400)), [], 1, "name one with --model"),
        (api_server(), ["--api-key-env", "NOT_SET"], 2, "NOT_SET"),
        (api_server(), ["--rate", "2", "-c", "2"], 2, "--concurrency: give"),
        (api_server(), ["--max-concurrency", "2"], 2, "--max-concurrency: it caps an open loop"),
        (api_server(), ["-c", "8", "-n", "2"], 2, "--requests: 2 requests can't fill 8"),
        (api_server(), ["--input-tokens", "1,024"], 2, "no separator in a thousand"),
        (api_server(), ["--rate", "1e9"], 2, "--rate"),
        (api_server(), ["--dataset", "gone.jsonl"], 2, "gone.jsonl"),
        (api_server(), ["--name", "../up"], 2, "--name"),
    ],
)
def test_what_is_wrong_is_said_and_nothing_is_written(workspace, serve, script, flags, code, words):
    server = serve(script)
    assert words in workspace.cli("quick", server.url, *flags, expect=code).output
    assert list(workspace.root.iterdir()) == []
    assert code == 1 or not any(request.body for request in server.received)


def test_a_server_that_is_not_there_is_named(workspace):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        assert f"Connection refused; sent to {url}/v1/chat" in workspace.cli("quick", url, expect=1).output


def test_a_reply_that_happens_to_be_empty_does_not_condemn_the_server(workspace, serve):
    empty = [healthy(0), healthy(0)]
    server = serve(api_server(answer=lambda _: empty and empty.pop()))
    assert "2/2" in workspace.cli("quick", server.url, *BRIEF).output


def test_a_server_whose_replies_are_all_empty_is_refused(workspace, serve):
    server = serve(api_server(answer=lambda _: healthy(0)))
    assert "No request succeeded: the reply ended with no text" in workspace.cli("quick", server.url, expect=1).output


def test_the_secrets_of_an_address_are_sent_and_written_nowhere(workspace, serve, monkeypatch):
    login, query = (
        base64.b64encode(b"planted:p@ss word").decode(),
        "api-version=2026-01-01&key=planted+%2F1&code=planted",
    )

    def script(request):
        if (request.path.partition("?")[2], request.headers.get("authorization")) != (query, f"Basic {login}"):
            return plain(401)
        return api_server()(replace(request, path=request.path.partition("?")[0]))

    url = serve(script).url.replace("//", "//planted:p%40ss%20word@")
    said = workspace.cli("quick", f"{url}?{query}", *BRIEF).output
    assert ("2/2" in said, "URL_KEY_SECRET, URL_CODE_SECRET, URL_LOGIN_SECRET" in said) == (True, True)
    assert "api-version=2026-01-01&key=${URL_KEY_SECRET}" in spec_of(workspace)["engine"]["url"]
    assert "URL_KEY_SECRET" not in os.environ
    assert "URL_KEY_SECRET that `url` names is not set" in workspace.cli("run", "quick", expect=2).output
    for name, value in {"KEY": "planted+%2F1", "CODE": "planted", "LOGIN": "planted:p@ss word"}.items():
        monkeypatch.setenv(f"URL_{name}_SECRET", value)
    said += workspace.cli("run", "quick").output
    assert [word for word in ("planted", "REDACTED", login) if word in said + workspace.stored_text(".")] == []


@pytest.mark.slow
def test_nothing_is_sent_while_another_command_measures(workspace, serve):
    server = serve(api_server())
    with occupying(Footprint(who="a test", servers=frozenset([server_name(server.url)])), print):
        look = workspace.spawn("quick", server.url, *BRIEF)
        said = look.stderr.readline()
        look.kill()
        look.communicate()
    assert said.startswith("Waiting for a test")
    assert (server.connections, workspace.project.specs.exists()) == (0, False)


@pytest.mark.parametrize("routes", [("/a", "/b"), ("?route=a", "?route=b"), ("", "")])
def test_two_routes_of_one_gateway_give_a_valid_spec(workspace, serve, routes):
    server = serve(api_server(models=()))
    workspace.cli("quick", *(server.url + route for route in routes), *BRIEF, "--model", "m")
    assert [cell["completed"] for cell in workspace.export("quick")["cells"]] == [2, 2]


def test_no_invalid_spec_is_left_behind(workspace, serve):
    url = serve(api_server(models=())).url
    said = workspace.cli("quick", f"{url}/v1/chat/completions", f"{url}/v1/completions", *BRIEF, expect=2).output
    assert ("no valid spec" in said, list(workspace.root.iterdir())) == (True, [])
