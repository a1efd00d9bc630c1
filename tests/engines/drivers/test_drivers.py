import pytest

from benchproof.engines.endpoint import Endpoint

WORKLOADS = {"w": {"dataset": "builtin:chat"}}


def test_placeholders_are_filled_in_and_json_braces_are_left(workspace):
    command = """serve {model} --port={port} -n {max_num_seqs} --x {options.x} '{"a": 1}'"""
    engine = {"driver": "command", "command": command, "model": "my model", "max_num_seqs": 4, "options": {"x": True}}
    workspace.spec(engine=engine | {"env": {"A": "1"}}, workloads=WORKLOADS)
    assert """A=1 serve 'my model' --port=PORT -n 4 --x true '{"a": 1}'""" in workspace.cli("plan", "r").stdout


def test_the_transformers_command(workspace):
    engine = {
        "driver": "transformers",
        "model": "a/b",
        "revision": "v1",
        "dtype": "float32",
        "continuous_batching": True,
    }
    workspace.spec(engine=engine, workloads=WORKLOADS)
    expected = "transformers serve a/b@v1 --host 127.0.0.1 --port PORT --dtype float32 --continuous-batching"
    assert expected in workspace.cli("plan", "r").stdout


@pytest.mark.parametrize(
    ("engine", "message"),
    [
        ({"model": "m"}, "`driver` is missing"),
        ({"driver": "opnai"}, "Did you mean 'openai'?"),
        ({"driver": "openai"}, "Give its `url`"),
        ({"driver": "openai", "url": "localhost:8000"}, "must start with http"),
        ({"driver": "openai", "url": "http://127.0.0.1/v1/messages"}, "Give one `api: messages`"),
        ({"driver": "openai", "url": "http://127.0.0.1", "headers": {"A": "b\r\nC: d"}}, "on one line"),
        ({"driver": "command"}, "needs `command`"),
        ({"driver": "command", "command": "serve"}, "no `{port}`"),
        ({"driver": "command", "command": "serve {port} {model}"}, "`{model}`, which is not set"),
        ({"driver": "command", "command": "serve '{port}"}, "no closing quotation"),
        ({"driver": "transformers"}, "needs `model`"),
        ({"driver": "transformers", "model": "m", "prefix_caching": False}, "can't apply this setting"),
    ],
)
def test_plan_refuses_what_a_driver_cannot_do(workspace, engine, message):
    workspace.spec(engine=engine, workloads=WORKLOADS)
    errors = workspace.cli("plan", "r", expect=2).stderr
    assert errors.startswith("specs/r.yml:")
    assert message in errors


def test_plan_refuses_a_forced_length_that_the_engine_would_reject(workspace):
    workspace.spec(
        engine={"driver": "transformers", "model": "m"}, workloads={"w": {"input_tokens": 4, "ignore_eos": True}}
    )
    assert "can't force a length" in workspace.cli("plan", "r", expect=2).stderr


@pytest.mark.parametrize(
    ("url", "authority", "target"),
    [
        ("http://localhost:8000", "localhost:8000", "/v1/completions"),
        ("http://[::1]:8000/v1/", "[::1]:8000", "/v1/completions"),
        ("https://example.test/my proxy/v1?tenant=7", "example.test", "/my%20proxy/v1/completions?tenant=7"),
    ],
)
def test_a_url_is_the_root_or_ends_in_v1(url, authority, target):
    endpoint = Endpoint.parse(url, {})
    assert (endpoint.authority, endpoint.target("/v1/completions")) == (authority, target)
