"""Runs that two clones begin in the same second make one report."""

import subprocess

from benchproof import api
from benchproof.record import writer
from tests.support.scripted import healthy


def git(folder, *words):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    subprocess.run(["git", *identity, *words], cwd=folder, check=True, capture_output=True)


def test_they_merge_in_git_and_either_can_be_resumed(workspace, serve, tmp_path, monkeypatch):
    here, there = workspace.root, tmp_path / "clone"
    variants = {name: {"url": serve(healthy()).url} for name in "ab"}
    workloads = {"w": {"dataset": workspace.dataset(), "requests": 1, "warmup": 0}}
    workspace.spec(engine={"driver": "openai"}, variants=variants, baseline="a", workloads=workloads, rounds=2)
    for words in (["init"], ["add", "."], ["commit", "-m", "spec"], ["clone", ".", str(there)]):
        git(here, *words)
    moments = iter(range(1000))
    monkeypatch.setattr(writer, "now", lambda: f"2026-01-02T03:04:05.{next(moments):03}Z")
    first = api.run("r", project=here, only="a", time_limit_s=0.001, quiet=True)
    second = api.run("r", project=there, only="b", quiet=True)
    for folder in (here, there):
        git(folder, "add", ".")
        git(folder, "commit", "-m", "run")
    git(here, "pull", "--no-rebase", str(there))
    assert (first.run[:16], second.run[:16]) == ("20260102-030405-", "20260102-030405-")
    assert api.run("r", project=here, resume=True, quiet=True).run == first.run
    workspace.cli("verify")
    assert [(cell["variant"], cell["rounds"]) for cell in workspace.export()["cells"]] == [("a", 2), ("b", 2)]
    assert {"not-paired", "selected-runs"} & set(workspace.codes()) == {"not-paired"}
