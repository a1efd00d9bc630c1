"""What goes wrong in a run ends in a clear message, and leaves earlier data whole."""

import os
import resource
import shutil
import signal
import socket
import sys
import threading

import pytest

from tests.support import stand_in
from tests.support.scripted import HANG, healthy
from tests.support.workspace import is_running, wait_until

pytestmark = pytest.mark.slow

WORKLOAD = {"input_tokens": 4, "output_tokens": 2, "requests": 2, "warmup": 0}
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")


def finish(running, expect):
    _, errors = running.communicate(timeout=60)
    assert (running.returncode, "Traceback" in errors) == (expect, False), errors
    return errors


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP, signal.SIGKILL])
def test_a_signal_while_replicas_load_leaves_none_of_them(workspace, vllm, number):
    workspace.write("loading", "")
    workspace.spec(engine=vllm | {"replicas": 2, "gpus": 0}, workloads={"w": WORKLOAD})
    running = workspace.spawn("run", "r", preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL))
    wait_until(lambda: len(stand_in.starts(workspace)) == 2)
    running.send_signal(number)
    finish(running, -9 if number == signal.SIGKILL else 130)
    wait_until(lambda: not any(is_running(start["pid"]) for start in stand_in.starts(workspace)))
    workspace.cli("verify")


@on_linux
def test_a_worker_that_leaves_the_engines_group_is_ended_too(workspace, vllm):
    wrap = ["sh", "-c", 'setsid sleep 120 & echo $! > stray; exec "$@"', "sh"]
    workspace.spec(engine=vllm | {"wrap": wrap}, workloads={"w": WORKLOAD}, rounds=1)
    workspace.cli("run", "r")
    wait_until(lambda: not is_running(int((workspace.root / "stray").read_text())), seconds=20)


def test_an_engine_killed_in_a_round_costs_its_turn_which_is_redone_on_the_record(workspace, vllm):
    workloads = {"first": WORKLOAD, "hit": WORKLOAD | {"output_tokens": 400, "requests": 1}, "last": WORKLOAD}
    variants = {"a": vllm, "b": {"driver": "sim"}}
    workloads |= {"hit": workloads["hit"] | {"variants": ["a"]}}
    claims = [{"metric": "failed", "variant": "a", "workload": "hit", "at_most": 0}]
    workspace.spec(variants=variants, workloads=workloads, rounds=1, claims=claims)
    running = workspace.spawn("run", "r")
    wait_until(lambda: workspace.runs() and len(workspace.runs()[0].journal()) == 2)
    os.kill(stand_in.starts(workspace)[0]["pid"], signal.SIGKILL)
    assert "a: The engine was killed by signal 9. Its log ends:" in finish(running, 1)
    valid = [(row["variant"], row["workload"], row["completed"]) for row in workspace.export()["rounds"]]
    assert sorted(valid) == [("a", "first", 2), ("a", "hit", 0), ("b", "first", 2), ("b", "last", 2)]
    assert "It has 3 of 5 rounds. `benchproof run r --resume` finishes it." in str(workspace.export()["limitations"])
    workspace.cli("run", "r", "--resume")
    assert [round_.cell.workload for round_ in workspace.rounds()[4:]] == ["hit", "last"]
    report = workspace.export()
    texts = {found["code"]: found["text"] for found in report["limitations"]}
    assert not {"failed-requests", "incomplete-run"} & texts.keys()
    assert "was taken again, as the engine died. That try had 1 of 1 requests fail" in texts["abandoned-rounds"]
    assert "killed by signal 9" in texts["abandoned-rounds"]
    assert [row["completed"] for row in report["cells"] if row["workload"] == "hit"] == [1]
    assert report["claims"][0]["status"] == "not-shown"
    workspace.cli("build")


def test_a_variant_that_twice_fails_to_start_is_skipped(workspace, serve):
    broken = {"driver": "command", "command": "sh -c 'echo start >> tries; exit 1' {port}"}
    variants = {"broken": broken, "fine": {"driver": "openai", "url": serve(healthy()).url}}
    workspace.spec(engine={"tokenizer": "words"}, variants=variants, workloads={"w": WORKLOAD}, rounds=4)
    assert "broken has twice failed to start" in workspace.cli("run", "r", expect=1).stderr
    assert (workspace.root / "tries").read_text().count("start") == 2
    assert [(round_.cell.variant, round_.number) for round_ in workspace.rounds()] == [
        ("fine", n) for n in (1, 2, 3, 4)
    ]


def test_an_engine_that_cannot_have_its_port_says_so(workspace, serve):
    command = [sys.executable, "-m", "benchproof.sim_server", "--port", "{port}", "--port", str(serve([]).port)]
    workspace.spec(engine={"driver": "command", "command": command, "tokenizer": "words"}, workloads={"w": WORKLOAD})
    assert "as a port that it needs is taken" in workspace.cli("run", "r", expect=1).stderr


@on_linux
def test_a_stranger_that_takes_the_port_while_the_engine_loads_is_not_measured(workspace, vllm):
    workspace.write("loading", "")
    workspace.spec(engine=vllm, workloads={"w": WORKLOAD}, rounds=1)
    running = workspace.spawn("run", "r")
    [start] = wait_until(lambda: stand_in.starts(workspace))
    port = int(start["args"][start["args"].index("--port") + 1])
    with socket.create_server(("127.0.0.1", port)) as stranger:
        stranger.settimeout(60)
        with stranger.accept()[0] as connection:
            connection.recv(4096)
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
        assert f"port {port}, but process {os.getpid()} has taken it" in finish(running, 1)
    assert workspace.rounds() == []


def test_a_second_run_is_turned_away_and_the_first_goes_on(workspace, serve):
    go_on = threading.Event()
    server = serve(lambda _: healthy() if go_on.wait(60) else [HANG])
    engine = {"driver": "openai", "url": server.url, "tokenizer": "words"}
    workspace.spec(engine=engine, workloads={"w": WORKLOAD}, rounds=1)
    first = workspace.spawn("run", "r")
    wait_until(lambda: server.received)
    for options in ([], ["--resume"]):
        assert "Another benchproof is writing to runs/" in workspace.cli("run", "r", *options, expect=2).stderr
    go_on.set()
    finish(first, 0)
    assert [run.finished for run in workspace.runs()] == [True]


@pytest.mark.parametrize(("limit", "some_rounds"), [(300, False), (4000, True)])
def test_a_full_disk_keeps_the_sealed_rounds_and_the_run_resumes(workspace, serve, limit, some_rounds):
    """The kernel refuses to let any file grow past the limit. SHA256SUMS gets there in the middle of a line."""
    engine = {"driver": "openai", "url": serve(healthy()).url, "tokenizer": "words"}
    workspace.spec(engine=engine, workloads={"w": WORKLOAD}, rounds=45)
    running = workspace.spawn(
        "run",
        "r",
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    assert "The disk is full" in finish(running, 1)
    workspace.cli("verify")
    if not some_rounds:
        assert list(workspace.project.runs.glob("r/*")) == []
        return
    [run] = workspace.runs()
    sealed = {name: run.sums[name] for name in run.files("rounds")}
    assert 0 < len(sealed) < 45
    assert "incomplete-run" in workspace.codes()
    workspace.cli("run", "r", "--resume")
    assert sealed.items() <= workspace.runs()[0].sums.items()
    assert [round_.number for round_ in workspace.rounds()] == list(range(1, 46))


def test_a_missing_extra_names_its_install_command(workspace, vllm, monkeypatch):
    monkeypatch.setitem(sys.modules, "pynvml", None)
    monkeypatch.setattr(shutil, "which", lambda *_, **__: None)
    variants = {"cpu": {"driver": "transformers", "model": "a/b"}, "gpu": vllm | {"tensor_parallel": 2}}
    workspace.spec(variants=variants, workloads={"w": WORKLOAD})
    errors = workspace.cli("run", "r", expect=2).stderr
    assert "pip install torch 'transformers[serving]'" in errors
    assert "pip install nvidia-ml-py" in errors


def test_names_with_spaces_and_accents_work_everywhere(workspace, vllm):
    workspace.write("mes modèles/模型/model.safetensors", "weights")
    engine = vllm | {"executable": stand_in.install(workspace, folder="mön venv"), "model": "./mes modèles/模型"}
    workloads = {
        "größe 1/2": {"dataset": workspace.dataset(name="les données.jsonl"), "output_tokens": 2, "requests": 1}
    }
    workspace.spec("mon résumé", engine=engine, variants={"快 one": {}}, workloads=workloads, rounds=1)
    finish(workspace.spawn("run", "specs/mon résumé.yml", env=os.environ | {"LC_ALL": "C"}), 0)
    assert stand_in.starts(workspace)[0]["args"][1] == "./mes modèles/模型"
    [row] = workspace.export("mon résumé")["rounds"]
    assert (row["variant"], row["workload"], row["completed"]) == ("快 one", "größe 1/2", 1)
    workspace.cli("verify")
