"""`up` and `down` around a `url`, with a real server in the background that the commands start and end."""

import gzip
import hashlib
import os
import signal
import sys

import pytest

from benchproof.engines.deploy import deployed
from benchproof.engines.hosts.facts import free_ports
from tests.support.scripted import healthy, plain
from tests.support.workspace import is_running, wait_until

WORKLOADS = {"w": {"input_tokens": 4, "output_tokens": 2, "requests": 2, "warmup": 0}}
# Like a cluster's, this server is no child of the command that asked for it.
UP = """echo "up $1" >> events; echo applied
env -i setsid '{python}' -m benchproof.sim_server --port {port} --ttft-ms 1 --slots "$1" >/dev/null 2>&1 &
echo $! > pid
"""
DOWN = "echo down >> events; echo deleted; kill $(cat pid)"


@pytest.fixture
def engine(workspace):
    [port] = free_ports("127.0.0.1", 1)
    workspace.write("up.sh", UP.format(python=sys.executable, port=port))
    where = {"driver": "openai", "url": f"http://127.0.0.1:{port}", "ready_path": "/version", "tokenizer": "words"}
    yield where | {"up": "sh up.sh {max_num_seqs}", "down": DOWN, "max_num_seqs": 1}
    if (workspace.root / "pid").exists() and is_running(pid := server(workspace)):
        os.kill(pid, signal.SIGKILL)


def events(workspace):
    path = workspace.root / "events"
    return path.read_text().splitlines() if path.exists() else []


def server(workspace):
    return int((workspace.root / "pid").read_text())


@pytest.mark.slow
def test_variants_at_one_url_take_turns_with_a_launch_for_each_round(workspace, engine):
    design = {"variants": {"a": {}, "b": {"max_num_seqs": 2}}, "baseline": "a", "varies": ["max_num_seqs"]}
    workspace.spec(engine=engine, workloads=WORKLOADS, rounds=2, disclose=["commands", "command-output"], **design)
    assert "up: sh up.sh 2" in workspace.cli("plan", "r").stdout
    workspace.cli("run", "r")
    assert events(workspace) == ["up 1", "down", "up 2", "down", "up 2", "down", "up 1", "down"]
    [run] = workspace.runs()
    first = run.manifest.launches[0]
    assert [words[-1] for words in first.commands] == ["sh up.sh 1", DOWN]
    assert [gzip.decompress(run.read(log)) for log in first.logs] == [b"applied\n", b"deleted\n"]
    digest = hashlib.sha256((workspace.root / "up.sh").read_bytes()).hexdigest()
    assert (first.files, first.host, "max_num_seqs" in first.declared) == ({"up.sh": digest}, None, False)
    assert not {"shared-launch", "not-paired", "undeclared-difference"} & set(workspace.codes())
    workspace.cli("build")
    assert digest in (workspace.root / "site/reports/r/runs/index.html").read_text()


def test_down_runs_after_an_up_that_fails(workspace, engine):
    keys = {"up": "echo no quota; exit 3", "down": "echo down >> events"}
    workspace.spec(engine=engine | keys, workloads=WORKLOADS, rounds=1)
    assert "`up` exited with code 3. Its log ends:\n  no quota" in workspace.cli("run", "r", expect=1).stderr
    assert events(workspace) == ["down"]


@pytest.mark.slow
def test_an_up_that_stays_in_the_foreground_is_told_how_to_return(workspace, engine):
    keys = {"up": "sleep 60", "down": "echo down >> events", "startup_timeout_s": 0.2}
    workspace.spec(engine=engine | keys, workloads=WORKLOADS, rounds=1)
    assert "put `&` after a command that stays" in workspace.cli("run", "r", expect=1).stderr
    assert events(workspace) == ["down"]


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_down_runs_once_after_a_signal(workspace, engine, number):
    workspace.spec(engine=engine, workloads={"w": WORKLOADS["w"] | {"output_tokens": 5000}})
    with workspace.spawn("run", "r") as running:
        wait_until(lambda: workspace.runs() and workspace.runs()[0].journal())
        running.send_signal(number)
    wait_until(lambda: not is_running(server(workspace)))
    assert events(workspace) == ["up 1", "down"]


@pytest.mark.slow
@pytest.mark.parametrize("twice", [False, True])
def test_ctrl_c_lets_down_finish_and_a_second_one_warns(workspace, engine, twice):
    once = "mkdir begun && echo deleting && until [ -e go ]; do sleep 0.05; done && kill $(cat pid)"
    workspace.spec(engine=engine | {"down": once}, workloads=WORKLOADS, rounds=1, disclose=["command-output"])
    with workspace.spawn("run", "r") as running:
        wait_until((workspace.root / "begun").exists)
        running.send_signal(signal.SIGINT)
        assert any("Waiting for `down` to end" in line for line in running.stderr)
        running.send_signal(signal.SIGINT) if twice else workspace.write("go", "")
        assert ("may still be running" in running.stderr.read()) == twice
    wait_until(lambda: is_running(server(workspace)) == twice)
    [run] = workspace.runs()
    [launch] = run.manifest.launches
    assert [gzip.decompress(run.read(log)) for log in launch.logs] == [b"applied\n", b"deleting\n"]
    assert any("cut short" in note for note in launch.notes) == twice


@pytest.mark.parametrize("key", ["up", "down"])
def test_a_missing_script_is_found_before_anything_is_brought_up(workspace, engine, key):
    workspace.spec(engine=engine | {key: "./dwn.sh now"}, workloads=WORKLOADS)
    assert f"`./dwn.sh` in `{key}` was not found" in workspace.cli("run", "r", expect=2).stderr
    assert events(workspace) == []


@pytest.mark.slow
def test_a_worker_that_ends_behind_a_gateway_costs_the_round(workspace, engine, serve):
    gateway = serve(healthy())

    def worker(lives):
        return serve(lambda _: plain(200 if events(workspace) == ["up"] and lives() else 503, b"{}")).url

    workers = [worker(lambda: True), worker(lambda: not any(one.body for one in gateway.received))]
    keys = {"url": gateway.url, "metrics_urls": workers, "up": "echo up >> events", "down": "echo down >> events"}
    workspace.spec(engine=engine | keys | {"ready_path": "/health"}, workloads=WORKLOADS, rounds=1)
    assert "has stopped answering" in workspace.cli("run", "r", expect=1).stderr
    [round_] = workspace.rounds()
    assert (round_.status, [request.failure for request in round_.requests]) == ("died", [None, None])


@pytest.mark.slow
def test_what_up_leaves_in_the_background_outlasts_down_and_no_more(workspace, engine):
    keys = {"up": "sh up.sh 1; sleep 120 & echo $! > forward", "down": f"kill -0 $(cat forward) && {{ {DOWN}; }}"}
    workspace.spec(engine=engine | keys, workloads=WORKLOADS, rounds=1)
    workspace.cli("run", "r")
    wait_until(lambda: not is_running((workspace.root / "forward").read_text()))


@pytest.mark.slow
@pytest.mark.parametrize(("down", "words"), [("exit 1", "may still be running"), ("true", "still answers 0.3 s after")])
def test_a_server_that_outlives_down_is_told_of_and_never_measured_again(workspace, engine, monkeypatch, down, words):
    monkeypatch.setattr(deployed, "GONE_S", 0.3)
    workspace.spec(engine=engine | {"down": down}, workloads=WORKLOADS, rounds=2)
    errors = workspace.cli("run", "r", expect=1).stderr
    assert words in errors
    assert "answers before `up` has run" in errors
    first, second = workspace.runs()[0].manifest.launches
    assert (words in first.notes[-1], second.commands, events(workspace)) == (True, [], ["up 1"])
    assert [round_.number for round_ in workspace.rounds()] == [1]


@pytest.mark.slow
def test_a_manifest_that_changes_in_a_run_ends_that_variant(workspace, engine):
    workspace.spec(engine=engine | {"down": f"{DOWN}; echo >> up.sh"}, workloads=WORKLOADS, rounds=2)
    assert "the file up.sh of default was" in workspace.cli("run", "r", expect=1).stderr
    assert (len(workspace.rounds()), events(workspace)) == (1, ["up 1", "down"] * 2)


@pytest.mark.slow
def test_a_server_that_dies_in_a_round_leaves_that_round_to_be_resumed(workspace, engine):
    workspace.spec(
        engine=engine | {"down": f"{DOWN} || true"}, workloads={"w": WORKLOADS["w"] | {"output_tokens": 300}}, rounds=1
    )
    with workspace.spawn("run", "r") as running:
        wait_until(lambda: workspace.runs() and workspace.runs()[0].journal())
        os.kill(server(workspace), signal.SIGKILL)
        assert "has stopped answering" in running.communicate(timeout=60)[1]
    assert [round_.status for round_ in workspace.rounds()] == ["died"]


def test_a_gateway_gives_its_workers_telemetry(workspace, serve):
    gateway = serve(healthy())

    def worker(each):
        def script(request):
            count = each * sum(bool(one.body) for one in gateway.received)
            page = f"vllm:prefix_cache_queries_total {100 * count}\nvllm:prefix_cache_hits_total {10 * each * count}\n"
            return plain(200, page.encode() if request.path == "/metrics" else b'{"version": "0.35.0", "data": [{}]}')

        return serve(script).url

    keys = {"url": gateway.url, "metrics_urls": [worker(1), f"{worker(3)}/metrics"], "max_num_seqs": 1}
    workloads = {"w": WORKLOADS["w"] | {"concurrency": 2}}
    workspace.spec(engine={"driver": "vllm", "tokenizer": "words"} | keys, workloads=workloads, rounds=1)
    workspace.cli("run", "r")
    assert workspace.export()["rounds"][0]["prefix_hit_rate"] == (10 + 90) / (100 + 300)
    assert {request.path for request in gateway.received} == {"/v1/chat/completions"}
    assert workspace.runs()[0].manifest.launches[0].settings["replicas"] == 2
    assert "queueing" not in workspace.codes()


def test_secrets_in_the_commands_and_their_output_are_masked(workspace, engine):
    keys = {"up": "echo $PASSWORD --token planted-1a2b; exit 1", "down": ["true", "--api-key", "planted-3c4d"]}
    workspace.spec(engine=engine | keys | {"env": {"PASSWORD": "planted-5e6f"}}, workloads=WORKLOADS, rounds=1)
    said = workspace.cli("plan", "r").output + workspace.cli("run", "r", expect=1).output
    assert "planted" not in said + workspace.stored_text()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"down": None}, "engine.up: give both `up` and `down`"),
        ({"up": None}, "engine.down: give both `up` and `down`"),
        ({"up": "apply {dtype}"}, "it uses `{dtype}`, which is not set"),
        ({"up": "apply {max_num_seq}"}, "`{max_num_seq}` is no engine key. Did you mean `{max_num_seqs}`?"),
        ({"up": "apply {model}", "model": "a; rm b"}, "a shell would act on the value of `{model}`"),
        ({"url": None, "driver": "vllm", "model": "a/b"}, "engine.up: it needs `url`"),
        ({"metrics_urls": ["node7:8000"]}, "metrics_urls[0]: not a usable URL"),
    ],
    ids=str,
)
def test_a_deployment_that_could_not_work_is_refused(workspace, engine, keys, message):
    workspace.spec(engine=engine | keys, workloads=WORKLOADS)
    assert message in workspace.cli("plan", "r", expect=2).stderr


def test_a_shell_keeps_its_own_variables_and_a_list_takes_any_value(workspace, engine):
    keys = {"up": ["apply", "--model={model}"], "down": "delete ${model}", "model": "a; b"}
    workspace.spec(engine=engine | keys, workloads=WORKLOADS)
    plan = workspace.cli("plan", "r").stdout
    assert "up: apply '--model=a; b'" in plan
    assert "down: delete ${model}" in plan
    assert "The program `apply` in `up` was not found" in plan
