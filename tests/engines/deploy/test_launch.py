"""Launched engines, as real processes."""

import signal
import sys

import pytest

from benchproof.engines.deploy import process
from tests.support.workspace import is_running, wait_until

pytestmark = pytest.mark.slow

# An engine with a child that ignores SIGTERM. Both leave their ids in a file.
FAMILY = """
import os, runpy, subprocess
child = subprocess.Popen(["sh", "-c", "trap '' TERM; exec sleep 120"])
with open("pids", "a") as file:
    print(os.getpid(), child.pid, file=file)
print("in", os.getcwd(), "with", os.environ.get("HF_TOKEN"))
runpy.run_module("benchproof.sim_server", run_name="__main__")
"""
WORKLOAD = {"input_tokens": 4, "output_tokens": 2, "requests": 2, "warmup": 0}


def script(code, **keys):
    return {
        "driver": "command",
        "command": [sys.executable, "-c", code, "--port", "{port}"],
        "tokenizer": "words",
    } | keys


def pids(workspace):
    path = workspace.root / "pids"
    return path.read_text().split() if path.exists() else []


def test_the_whole_group_is_stopped_and_the_log_is_kept_clean(workspace):
    engine = script(FAMILY, env={"HF_TOKEN": "planted-0451"}, args=["--api-key", "planted-0452"])
    workspace.spec(engine=engine, workloads={"w": WORKLOAD}, rounds=1)
    assert "planted" not in workspace.cli("plan", "r").output
    workspace.cli("run", "r")
    assert len(pids(workspace)) == 2
    wait_until(lambda: not any(map(is_running, pids(workspace))))
    stored = workspace.stored_text()
    assert "in . with REDACTED" in stored
    assert "planted" not in stored
    assert str(workspace.root) not in stored


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_no_engine_and_keeps_the_sealed_rounds(workspace, number):
    workloads = {"quick": WORKLOAD, "endless": WORKLOAD | {"output_tokens": 10_000}}
    workspace.spec(engine=script(FAMILY), workloads=workloads, rounds=1)
    running = workspace.spawn("run", "r")
    wait_until(lambda: workspace.runs() and len(workspace.runs()[0].journal()) == 2)
    running.send_signal(number)
    _, errors = running.communicate(timeout=60)
    wait_until(lambda: not any(map(is_running, pids(workspace))))
    assert running.returncode == (-9 if number == signal.SIGKILL else 130)
    assert "Traceback" not in errors
    assert [row["workload"] for row in workspace.export()["rounds"]] == ["quick"]
    assert "incomplete-run" in workspace.codes()


def test_an_engine_that_exits_shows_its_log_and_the_others_go_on(workspace):
    variants = {"broken": script("print('out of memory'); exit(3)"), "fine": {"driver": "sim"}}
    workspace.spec(variants=variants, workloads={"w": WORKLOAD}, rounds=1)
    errors = workspace.cli("run", "r", expect=1).stderr
    assert "exited with code 3" in errors
    assert "out of memory" in errors
    assert [row["variant"] for row in workspace.export()["rounds"]] == ["fine"]
    assert {"incomplete-run", "missing-cells"} <= set(workspace.codes())


def test_an_engine_that_is_never_ready_is_killed_even_if_it_ignores_sigterm(workspace, monkeypatch):
    monkeypatch.setattr(process, "GRACE_S", 0.2)
    engine = {"driver": "command", "command": "sh -c 'trap \"\" TERM; echo $$ > pids; sleep 120' {port}"}
    workspace.spec(engine=engine | {"startup_timeout_s": 1, "tokenizer": "words"}, workloads={"w": WORKLOAD}, rounds=1)
    assert "not ready after 1 s" in workspace.cli("run", "r", expect=1).stderr
    [pid] = pids(workspace)
    assert not is_running(pid)


def test_an_engine_that_dies_in_a_round_leaves_that_round_with_its_failures(workspace):
    dying = """
import asyncio, os
from benchproof import sim_server
sim_server.SimServer.stream = lambda *_: os._exit(9)
asyncio.run(sim_server.main())
"""
    workspace.spec(engine=script(dying), workloads={"w": WORKLOAD}, rounds=1)
    assert "exited with code 9" in workspace.cli("run", "r", expect=1).stderr
    assert workspace.export()["rounds"][0]["failures"] == {"connect": 2}


def test_a_missing_program_is_found_out_before_the_run(workspace):
    engine = {"driver": "transformers", "model": "a/b", "executable": "./nowhere"}
    workspace.spec(engine=engine, workloads={"w": WORKLOAD})
    assert "`./nowhere` was not found" in workspace.cli("run", "r", expect=2).stderr
    assert workspace.runs() == []
