"""`--resume`, and runs that are killed at any of their writes."""

import shutil
import signal
import subprocess
import sys

import pytest

from tests.support.scripted import healthy

# Runs `benchproof run r` in a fork for each number that it reads, and signals the fork at that write to the disk.
KILLER = """
import os, signal, sys
import benchproof.cli.run, benchproof.cli.summary, benchproof.measure.run.runner, benchproof.report.load
from benchproof.cli import cli

def counted(call):
    def wrapper(*args):
        global left
        if (left := left - 1) == -1:
            signal.raise_signal(int(sys.argv[1]))
        return call(*args)
    return wrapper

for line in sys.stdin:
    if not (child := os.fork()):
        left = int(line)
        os.fsync, os.replace, os.rename = map(counted, (os.fsync, os.replace, os.rename))
        os.dup2(2, 1)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        cli(["run", "r"])
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


@pytest.fixture
def server(serve):
    return serve(healthy())


@pytest.fixture
def keys(workspace, server):
    workloads = {"w": {"dataset": workspace.dataset(), "requests": 2, "warmup": 0}}
    return {"engine": {"driver": "openai", "url": server.url}, "workloads": workloads, "rounds": 2}


@pytest.fixture
def stopped(workspace, keys):
    workspace.spec(**keys)
    workspace.cli("run", "r", "--time-limit", "0.001s", "--set", "seed=7")


@pytest.mark.slow
@pytest.mark.parametrize(("number", "status", "rounds"), [(signal.SIGKILL, -9, 2), (signal.SIGINT, 130, 1)])
def test_a_signal_at_any_write_loses_at_most_the_round_in_progress(workspace, keys, server, number, status, rounds):
    workspace.spec(**keys | {"rounds": rounds})
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    kept = []
    with subprocess.Popen([sys.executable, "-c", KILLER, str(number.value)], **pipes) as killer:
        for moment in range(100):
            server.received.clear()
            print(moment, file=killer.stdin, flush=True)
            if (code := int(killer.stdout.readline())) == 0:
                break
            assert code == status
            workspace.cli("verify")
            if not all(run.finished for run in workspace.runs()):
                kept.append(check_and_resume(workspace, server, rounds))
            shutil.rmtree(workspace.project.runs)
    assert code == 0
    assert set(kept) == set(range(rounds + 1))


def check_and_resume(workspace, server, rounds):
    """Returns how many rounds the kill left."""
    [run] = workspace.runs()
    sealed, served = {name: run.sums[name] for name in run.files("rounds")}, len(server.received) // 2
    assert served - len(sealed) in (0, 1)
    if len(sealed) < rounds:
        assert "incomplete-run" in workspace.codes()
    workspace.cli("run", "r", "--resume")
    [run] = workspace.runs()
    assert run.finished
    assert sealed.items() <= run.sums.items()
    assert [round_.number for round_ in workspace.rounds()] == list(range(1, rounds + 1))
    assert len(server.received) // 2 == served + rounds - len(sealed)
    workspace.cli("verify")
    return len(sealed)


def test_a_resumed_run_keeps_its_options_and_sends_the_prompts_of_a_whole_one(workspace, keys, stopped):
    workspace.spec(**keys, title="Reworded", limitations=["A second thought."])
    workspace.cli("run", "r", "--resume")
    resumed = [round_.fingerprint for round_ in workspace.rounds()]
    assert "Resumed at" in workspace.runs()[0].manifest.notes[0]
    assert "(each is one round of one cell)" in workspace.runs()[0].manifest.notes[0]
    assert "is finished" in workspace.cli("run", "r", "--resume", expect=2).stderr
    workspace.cli("run", "r", "--set", "seed=7")
    assert [round_.fingerprint for round_ in workspace.rounds()] == resumed


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda workspace, keys: workspace.spec(**keys | {"rounds": 3}), "rounds was 2, and is 3"),
        (lambda workspace, keys: workspace.dataset(count=100), "prompts.jsonl has other contents"),
        (lambda *_: ["--set", "seed=7", "--set", "engine.model=m"], "variants.default.model was not set"),
        (lambda *_: ["--only", "w"], "--only was not given"),
    ],
)
def test_a_changed_measurement_is_not_resumed(workspace, keys, stopped, change, message):
    before = workspace.stored_text()
    options = change(workspace, keys)
    refused = workspace.cli("run", "r", "--resume", *options if isinstance(options, list) else (), expect=2)
    assert message in refused.stderr
    assert workspace.stored_text() == before


def test_other_weights_under_the_same_name_are_not_resumed(workspace, vllm):
    workspace.spec(engine=vllm, workloads={"w": {"input_tokens": 4, "output_tokens": 2, "requests": 1}}, rounds=2)
    workspace.cli("run", "r", "--time-limit", "0.001s")
    workspace.write("weights/model.safetensors", "other weights")
    assert "the model revision of default was" in workspace.cli("run", "r", "--resume", expect=2).stderr


def test_there_must_be_a_run_to_resume(workspace, keys):
    workspace.spec(**keys)
    assert "has no measured run" in workspace.cli("run", "r", "--resume", expect=2).stderr


@pytest.mark.parametrize(("change", "advised"), [("none", True), ("title", True), ("seed", False), ("rerun", False)])
def test_the_page_advises_resuming_only_where_that_works(workspace, keys, change, advised):
    workspace.spec(**keys | {"workloads": keys["workloads"] | {"other": keys["workloads"]["w"]}})
    workspace.cli("run", "r", "--time-limit", "0.001s")
    if change == "rerun":
        workspace.cli("run", "r", "--only", "other")
    elif change != "none":
        path = workspace.root / "specs/r.yml"
        path.write_text(path.read_text().replace("A test", "Another") + "seed: 1\n" * (change == "seed"))
    [found] = (one for one in workspace.export()["limitations"] if one["code"] == "incomplete-run")
    assert ("--resume" in str(found)) == advised
    workspace.cli("run", "r", "--resume", expect=0 if advised else 2)
