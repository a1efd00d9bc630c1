"""Planted secrets reach neither runs/, nor the site, nor the terminal."""

import sys

from tests.support.scripted import healthy, plain

WORKLOADS = {"w": {"input_tokens": 4, "output_tokens": 2, "requests": 2, "warmup": 0}}
JSON = ["--extra-config", '{"region": "eu", "accessKey": "planted-json"}']
FORMS = ["--seed", "1", "-hft", "planted-short", "--password", "-plantedX9q2", "--api-key=a", "planted-second"]
# Prints all that it was given, in several spellings and at the edge of a long line, and then dies.
TELLTALE = """
import json, os, sys, urllib.parse
given = [*sys.argv[1:], *(value for value in os.environ.values() if "planted" in value)]
print(given, json.dumps(given), urllib.parse.quote(" ".join(given)), *given, sep="\\n")
print("config(hf_token='planted-own-1') Authorization: Bearer planted-own-2")
print({'api_key': ['planted-own-3', 'planted-own-4']}, "and later, bare: planted-own-4.")
print("x" * 489, os.environ["HF_TOKEN"])
exit(1)
"""


def test_no_secret_is_stored_shown_or_published(workspace, serve, monkeypatch):
    monkeypatch.setenv("GATE", "planted-named")
    monkeypatch.setenv("OTHER_API_KEY", "planted-inherited")
    workspace.cli("init")
    (workspace.root / "specs/example.yml").unlink()
    workspace.write("telltale.py", TELLTALE)
    echo = serve(lambda request: plain(401, f"{request.path} {request.headers}".encode()))
    launched = {
        "driver": "command",
        "command": f"'{sys.executable}' telltale.py --port {{port}} --password 'p&ss planted-command'",
        "args": ["--api-key", "planted-arg-1", "planted-arg-2", '--hf-token=a,"planted-equals', *FORMS, *JSON],
        "env": {
            "HF_TOKEN": "planted-env",
            "AWS_SECRET_ACCESS_KEY": "it's/planted+quoted\\",
            "API_KEY_PROD": "planted-suffix",
            "OPENAI_KEY_PROD": "planted-stage",
            "DB_PWD": "planted-pwd",
            "JWTSECRET": "planted-joined",
            "VLLM_KEY": "planted2024",
            "CACHE": "redis://:planted-redis@127.0.0.1:1/0",
            "STORAGE": "DefaultEndpointsProtocol=https;AccountName=me;AccountKey=planted+account==;EndpointSuffix=x",
            "GITHUB_PAT": "planted-pat",
            "HTTPS_PROXY": "http://me:planted-proxy@127.0.0.1:1",
            "TLS_KEY": "planted-line-1\nplanted-line-2\n",
        },
    }
    attached = {
        "driver": "vllm",
        "url": f"{echo.url}/v1?key=planted-q&code=planted%2Fquery&api-version=2024-10-21-preview",
        "api_key_env": "GATE",
        "headers": {"X-Auth": "planted-h", "X-Gate": "planted-header", "X-Route": "canary"},
        "power_exporter": {"url": f"{echo.url}/metrics?token=planted-exporter"},
    }
    variants = {"launched": launched, "attached": attached, "reset": launched | {"args": ["--api-key", "planted-old"]}}
    workspace.spec(engine={"tokenizer": "words"}, variants=variants, workloads=WORKLOADS, rounds=1, store_text=True)
    options = ["--set", "variants.reset.args=[--api-key, planted-new]", "--set", "engine.env.X_TOKEN=planted-set"]
    shown = [workspace.cli("plan", "r", *options).output]
    workspace.cli("render")
    shown += [workspace.stored_text("docs"), workspace.cli("run", "r", *options, expect=1).output]
    shown += [workspace.cli("export", "r", "--format", form).output for form in ("json", "csv", "markdown")]
    workspace.cli("build")
    stored = workspace.stored_text()
    for text in (*shown, stored, workspace.stored_text("site")):
        assert [line for line in text.splitlines() if "planted" in line] == []
    assert "planted-header" in str(echo.received)
    assert all(kept in stored for kept in ("canary", "2024-10-21-preview", "config(hf_token='REDACTED')"))


def test_a_placeholder_key_does_not_rename_the_variant(workspace, serve, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "ollama")
    engine = {"driver": "openai", "url": serve(healthy()).url, "api_key_env": "OPENAI_API_KEY", "tokenizer": "words"}
    workspace.spec(variants={"ollama-q4": engine}, workloads=WORKLOADS, rounds=1)
    workspace.cli("run", "r")
    assert [row["variant"] for row in workspace.export()["rounds"]] == ["ollama-q4"]


def test_a_run_with_secrets_resumes(workspace, serve):
    engine = {"driver": "openai", "url": serve(healthy()).url, "tokenizer": "words"}
    workspace.spec(engine=engine | {"headers": {"X-Key": "it's planted"}}, workloads=WORKLOADS, rounds=2)
    secret = ["--set", "engine.headers.Cookie=planted-2"]
    workspace.cli("run", "r", "--time-limit", "0.001s", *secret)
    assert "Give every --set again" in workspace.cli("run", "r", "--resume", expect=2).stderr
    workspace.cli("run", "r", "--resume", *secret)
    assert len(workspace.rounds()) == 2
    assert "planted" not in workspace.stored_text()


def test_a_mistake_in_the_spec_does_not_print_its_secret(workspace):
    workspace.spec(engine={"driver": "sim", "env": "API_KEY=planted"}, workloads=WORKLOADS)
    assert "engine.env: expected keys with values, but found text." in workspace.cli("plan", "r", expect=2).stderr
