"""This repository's own report, from its git address, on the real llama-server. `make test-engines` runs it."""

import subprocess
from pathlib import Path

import pytest

from tests.support.llama_cpp import MODELS, SERVER

pytestmark = pytest.mark.llama_cpp

REPOSITORY = Path(__file__).parents[2]
REPORT = "llama-cpp-layouts"


def test_a_committed_report_is_replicated_into_an_empty_folder(workspace):
    changes = [f"engine.executable={SERVER}", f"engine.model={MODELS['q8_0']}", "rounds=1"]
    short = ("output_tokens=4", "requests=2", "warmup=0")
    changes += [f"workloads.{name}.{change}" for name in ("chat", "proofread") for change in short]
    workspace.cli("replicate", REPOSITORY.as_uri(), REPORT, "--yes", *(f"--set={change}" for change in changes))

    found = workspace.export(REPORT)["headline"]
    commit = subprocess.run(["git", "rev-parse", "HEAD"], cwd=REPOSITORY, capture_output=True, text=True, check=True)
    assert (found["kind"], found["original"]["commit"]) == ("replication", commit.stdout.strip())
    change = found["retests"][0]
    assert change["finding"]["cases"][0]["cell"]["variant"] == "two"
    assert 60 < change["theirs"] < 90
    assert change["ours"] is not None
    assert found["replicated"] == "open"  # one round gives no interval
    differing = {difference["key"] for difference in found["differences"]}
    assert {"rounds", "output_tokens"} <= differing
    assert differing.isdisjoint({"dataset", "contents of specs/data/chat.jsonl", "args", "model"})
    workspace.cli("verify")
