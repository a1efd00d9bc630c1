import socket

import pytest

from tests.support.scripted import healthy, plain


def attach(workspace, url, **engine):
    workload = {"dataset": workspace.dataset(), "requests": 2, "warmup": 0, "output_tokens": 2}
    workspace.spec(engine={"driver": "openai", "url": url, **engine}, workloads={"w": workload}, rounds=1)


def test_a_dry_run_sends_nothing_to_the_real_servers(workspace, serve):
    server = serve(healthy())
    attach(workspace, server.url, api_key_env="UNSET_KEY", power_exporter={"url": f"{server.url}/metrics"})
    assert server.url not in workspace.cli("plan", "r", "--set", "engine.driver=sim").stdout
    workspace.cli("run", "r", "--set", "engine.driver=Sim")
    assert server.connections == 0
    assert [(launch.mode, launch.simulated) for launch in workspace.runs()[0].manifest.launches] == [("launched", True)]
    assert [request.failure for request in workspace.rounds()[0].requests] == [None, None]


def test_a_failure_shows_the_address_without_its_query(workspace, serve):
    server = serve(plain(404))
    attach(workspace, f"{server.url}/api?k=hush")
    said = workspace.cli("run", "r", expect=1).output
    assert server.received[-1].path == "/api/v1/chat/completions?k=hush"
    assert f"sent to {server.url}/api/v1/chat/completions; if `url` is the whole address, set `exact_url" in said
    assert "hush" not in said
    assert "api_key_env" not in said


def test_a_refused_connection_shows_the_address(workspace):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        attach(workspace, url)
        assert f"sent to {url}/v1/" in workspace.cli("run", "r", expect=1).stderr
        workspace.spec(engine={"driver": "openai", "url": url}, checks={"json": {}})
        assert f"The check was sent to {url}." in workspace.cli("run", "r", expect=1).stderr


@pytest.mark.parametrize(("engine", "advice"), [({}, "set `api_key_env`"), ({"api_key_env": "KEY"}, "check the key")])
def test_a_401_points_to_the_key(workspace, serve, monkeypatch, engine, advice):
    monkeypatch.setenv("KEY", "not-the-right-key")
    attach(workspace, serve(plain(401)).url, **engine)
    assert advice in workspace.cli("run", "r", expect=1).stderr
