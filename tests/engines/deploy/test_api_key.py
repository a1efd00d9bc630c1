"""The key that `api_key_env` names reaches each server that benchproof starts, and no record."""

import pytest

from benchproof.engines.hosts.facts import free_ports
from tests.support import stand_in

SMALL = {"workloads": {"w": {"input_tokens": 4, "output_tokens": 2, "requests": 2, "warmup": 0}}, "rounds": 1}
KEY = "-planted $1 'key'"
OPEN = "answers without the API key"


@pytest.fixture
def engine(vllm, monkeypatch):
    monkeypatch.setenv("MINE", f"{KEY}\n")
    return vllm | {"api_key_env": "MINE", "gpus": 0}


def measure(workspace, engine):
    """What was said, once every request has succeeded and the key is known to be in no record."""
    workspace.spec(engine=engine, **SMALL)
    said = workspace.cli("plan", "r").output + workspace.cli("run", "r").output
    assert [request.failure for request in workspace.rounds()[0].requests] == [None, None]
    assert "planted" not in said + workspace.stored_text()
    return said


@pytest.mark.slow
def test_every_replica_gets_it_in_its_environment(workspace, engine):
    said = measure(workspace, engine | {"replicas": 2})
    assert [start["env"]["VLLM_API_KEY"] for start in stand_in.starts(workspace)] == [KEY, KEY]
    assert ("VLLM_API_KEY=$MINE" in said, OPEN in said) == (True, False)


@pytest.mark.slow
@pytest.mark.parametrize("wrap", [None, "nice"])
def test_sglang_gets_it_as_a_flag(workspace, engine, wrap):
    said = measure(
        workspace, engine | {"driver": "sglang", "executable": stand_in.install(workspace, "sglang"), "wrap": wrap}
    )
    assert (stand_in.starts(workspace)[0]["args"][-1], OPEN in said) == (f"--api-key={KEY}", False)


@pytest.mark.slow
@pytest.mark.parametrize("prefix", ["", "env -u VLLM_API_KEY"])
def test_up_gets_it_and_a_server_that_did_not_is_told_of(workspace, engine, prefix):
    [port] = free_ports("127.0.0.1", 1)
    up = f"{prefix} {engine.pop('executable')} --host 127.0.0.1 --port {port} & echo $! > pid"
    said = measure(workspace, engine | {"url": f"http://127.0.0.1:{port}", "up": up, "down": "kill $(cat pid)"})
    assert (OPEN in said) == bool(prefix)


@pytest.mark.slow
def test_a_wrap_that_drops_it_is_told_of(workspace, engine):
    assert OPEN in measure(workspace, engine | {"wrap": "env -u VLLM_API_KEY"})
    assert OPEN in workspace.runs()[0].manifest.launches[0].notes[-1]


@pytest.mark.slow
def test_an_engine_that_takes_no_key_is_told_of(workspace, engine):
    keys = {"driver": "trtllm", "executable": stand_in.install(workspace, "trtllm-serve")}
    assert "trtllm can't ask for an API key" in measure(workspace, engine | keys)


@pytest.mark.parametrize("driver", ["trtllm", "ollama", "transformers"])
def test_an_engine_that_takes_no_key_is_refused_on_a_clusters_network(workspace, driver):
    workspace.spec(engine={"driver": driver, "model": "a/b", "hosts": "slurm", "api_key_env": "MINE"}, **SMALL)
    assert f"engine.api_key_env: {driver} can't ask for an API key" in workspace.cli("plan", "r", expect=2).stderr
