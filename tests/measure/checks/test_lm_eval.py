"""The lm_eval check. The tests marked lm_eval run the harness itself, on a task of their own."""

import json
import ssl
import subprocess
import sys

import pytest
import trustme
import yaml

from tests.support.llama_cpp import MODELS, SERVER
from tests.support.model_server import chat_model, reply
from tests.support.scripted import plain

CAPITALS = {"France": "Paris", "Italy": "Rome", "Spain": "Madrid", "Japan": "Tokyo"}
TASK = r"""
    task: capitals
    dataset_path: json
    dataset_kwargs: {data_files: {test: tasks/capitals.jsonl}}
    test_split: test
    output_type: generate_until
    doc_to_text: "What is the capital of {{country}}?"
    doc_to_target: city
    generation_kwargs: {until: ["."], max_gen_toks: 10, temperature: 0}
    filter_list:
      - name: named
        filter: [{function: regex, regex_pattern: 'is (\w+)'}, {function: take_first}]
    metric_list: [{metric: exact_match, aggregation: mean, higher_is_better: true}]
"""
KEYS = {"tasks": ["capitals"], "include_path": "tasks"}


@pytest.fixture
def task(workspace, monkeypatch, tmp_path):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_DATASETS_CACHE", str(tmp_path / "datasets"))
    workspace.write("tasks/capitals.yaml", TASK)
    lines = (json.dumps({"country": country, "city": city}) + "\n" for country, city in CAPITALS.items())
    workspace.write("tasks/capitals.jsonl", "".join(lines))


def with_program(workspace, url, body, **keys):
    """A program in the harness's place, for the ways in which it can go wrong."""
    workspace.write("harness", f"#!/bin/sh\n{body}\n").chmod(0o755)
    checks = {"lm_eval": {"tasks": ["t"], "executable": "./harness"} | keys}
    workspace.spec(engine={"driver": "openai", "model": "m", "url": url}, checks=checks)


def test_a_missing_extra_is_named_before_anything_starts(workspace, monkeypatch):
    monkeypatch.setitem(sys.modules, "lm_eval", None)
    workspace.spec(engine={"driver": "sim"}, checks={"lm_eval": {"tasks": ["gsm8k"]}})
    assert '".[lm-eval]"' in workspace.cli("run", "r", expect=2).stderr
    assert workspace.runs() == []


def test_a_task_that_it_does_not_know_is_named_before_anything_starts(workspace, serve):
    with_program(workspace, serve(chat_model(str)).url, 'echo "not found: $2"; exit 1')
    assert "not found: --tasks=t" in workspace.cli("run", "r", expect=2).stderr
    assert workspace.runs() == []


@pytest.mark.parametrize(
    ("ending", "words"), [("echo no data set; exit 1", "no data set"), ("", "without its results")]
)
def test_a_harness_that_fails_leaves_the_run_to_be_resumed(workspace, serve, ending, words):
    with_program(workspace, serve(chat_model(str)).url, f'[ "$1" = validate ] && exit 0\n{ending or "true"}')
    for more in ((), ("--resume",)):
        assert words in workspace.cli("run", "r", *more, expect=1).stderr
    (run,) = workspace.runs()
    assert (run.finished, list(run.findings()), len(run.files("logs"))) == (False, [], 2)


def test_a_server_that_ignores_echo_is_not_scored_by_likelihood(workspace, serve):
    one_token = {"choices": [{"text": "x", "logprobs": {"token_logprobs": [-1.0]}}]}
    with_program(workspace, serve(lambda one: reply(one_token) if one.body else plain(404)).url, "true", api="logprobs")
    workspace.cli("run", "r")
    assert "no log probabilities of a prompt" in workspace.export()["checks"][0]["unsupported"]


@pytest.mark.parametrize(("keys", "is_added"), [({}, True), ({"add_bos_token": False}, False)])
def test_prompts_that_it_tokenizes_itself_get_their_bos_token(workspace, serve, keys, is_added):
    echoed = {"choices": [{"logprobs": {"token_logprobs": [None, -1.0, -1.0]}}]}
    url = serve(lambda one: reply(echoed) if one.body else plain(404)).url
    with_program(workspace, url, '[ "$1" = validate ] || cp "$3" settings.yml', api="logprobs", **keys)
    workspace.cli("run", "r", expect=1)
    assert yaml.safe_load((workspace.root / "settings.yml").read_text())["model_args"]["add_bos_token"] is is_added


def test_a_server_that_wants_another_name_for_the_limit_is_not_asked(workspace, serve):
    with_program(workspace, serve(chat_model(str)).url, "true")
    workspace.cli("run", "r", "--set", "engine.max_tokens_field=max_completion_tokens")
    assert "wants `max_completion_tokens`" in workspace.export()["checks"][0]["unsupported"]


@pytest.mark.lm_eval
def test_it_runs_against_a_launched_llama_cpp_and_an_attached_server(workspace, serve, task, monkeypatch):
    monkeypatch.setenv("SERVER_KEY", key := "k3y-0f-th3-s3rv3r")
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    workspace.write("ca.pem", authority.cert_pem.bytes())
    server = serve(chat_model(lambda body: "It is Paris"), tls=context)
    hosted = {"driver": "openai", "model": "m", "url": server.url, "api_key_env": "SERVER_KEY", "ca_file": "ca.pem"}
    real = {"driver": "llama.cpp", "executable": str(SERVER), "model": str(MODELS["q8_0"]), "max_model_len": 256}
    workspace.spec(
        variants={
            "real": real | {"args": ["--threads", "1"]},
            "parrot": hosted,
        },
        baseline="real",
        disclose=["questions"],
        checks={"lm_eval": KEYS, "extra_body": {"top_k": 1}},
    )
    workspace.cli("run", "r")
    found = workspace.export()
    assert {one["variant"]: (one["name"], one["passed"]) for one in found["checks"]} == {
        "real": ("capitals", 4),
        "parrot": ("capitals", 1),
    }
    assert [one["case"] for one in found["flips"]] == ["capitals 1", "capitals 2", "capitals 3"]
    assert "Rome" in found["flips"][0]["baseline_reply"]
    assert "tasks/capitals.jsonl" in [source["name"] for source in found["sources"]]
    asked = [one for one in server.received if one.body]
    assert {(one.headers["authorization"], one.body["top_k"]) for one in asked} == {(f"Bearer {key}", 1)}
    assert key not in workspace.stored_text()


@pytest.mark.lm_eval
def test_the_files_that_it_writes_by_itself_are_imported(workspace, serve, task):
    server = serve(chat_model(lambda body: "It is Rome"))
    model = [
        "--model",
        "local-chat-completions",
        "--model_args",
        f"model=org/m,base_url={server.url}/v1/chat/completions",
    ]
    options = ["--tasks", "capitals", "--include_path", "tasks", "--apply_chat_template", "--log_samples"]
    subprocess.run([sys.executable, "-m", "lm_eval", "run", *model, *options, "--output_path", "out"], check=True)
    workspace.cli("import", "out", "--report", "r")
    (check,) = workspace.export()["checks"]
    assert (check["variant"], [case["passed"] for case in check["cases"]]) == ("m", [False, True, False, False])
