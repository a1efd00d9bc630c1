"""Measures a real engine, and gets its own account of the same requests."""

import gzip
import os
import signal
from dataclasses import dataclass
from pathlib import Path

import psutil
from prometheus_client.parser import text_string_to_metric_families

from tests.support.workspace import is_running, wait_until

TOOL_TEMPLATE = str(Path(__file__).parents[3] / "specs/data/chatml-tools.jinja")
FORCED = {"api": "completions", "input_tokens": 16, "output_tokens": 8, "ignore_eos": True, "warmup": 0}
RHYME = f'{{"prompt": "{"one two three four five six seven. " * 5}one two"}}\n'
COPYING = {"api": "completions", "dataset": "rhyme.jsonl", "output_tokens": 12, "temperature": 0, "warmup": 0}
CHECKS = {
    "json": {"cases": 1, "max_tokens": 8},
    "tools": {"cases": 1, "required": True, "max_tokens": 8},
    "retrieval": {"lengths": [128], "depths_pct": [50], "max_tokens": 8},
    "fidelity": {"positions": 32},
}


@dataclass
class Outcome:
    row: dict
    requests: list
    counted: dict  # by how much each of the engine's samples grew
    notes: list


def totals(deployment):
    found = {}
    for _, endpoint in deployment.servers:
        for family in text_string_to_metric_families(endpoint.read("/metrics").text):
            for sample in family.samples:
                found[sample.name] = found.get(sample.name, 0) + sample.value
    return found


def attached(deployment):
    """The keys that attach to its first server."""
    engine = deployment.engine
    kept = {
        key: value for key, value in engine.settings().items() if key not in ("executable", "env", "router", "replicas")
    }
    return kept | {"url": deployment.servers[0][1].address("")}


def measure(workspace, deployment, workload):
    workspace.write("rhyme.jsonl", RHYME)
    workspace.spec(engine=attached(deployment), workloads={"w": workload}, rounds=1)
    before = totals(deployment)
    workspace.cli("run", "r")
    counted = {name: value - before.get(name, 0) for name, value in totals(deployment).items()}
    [round_] = workspace.rounds()
    return Outcome(workspace.export()["rounds"][-1], round_.requests, counted, round_.notes)


def scores(workspace, deployment):
    """Each check's row of the export, and the KL of the server against itself."""
    workspace.spec(engine=attached(deployment), baseline="default", checks=CHECKS)
    workspace.cli("run", "r")
    report = workspace.export()
    [kl] = [figure["value"] for figure in report["figures"] if figure["metric"] == "kl"]
    return {row["name"]: row for row in report["checks"]}, kl


def logs(workspace, launch, report="r"):
    return [gzip.decompress(workspace.runs(report)[-1].read(name)).decode() for name in launch.logs]


def measure_and_interrupt(workspace, engine):
    """Has the rhyme continued twice, and presses Ctrl-C in the next round. A start takes a minute, so it serves both.

    The servers must ask for an API key. Returns how many processes the run had, and those that are left.
    """
    workspace.write("rhyme.jsonl", RHYME)
    first, long = COPYING | {"output_tokens": 5, "requests": 2}, FORCED | {"output_tokens": 400, "requests": 50}
    engine = engine | {"api_key_env": "MINE"}
    workspace.spec(engine=engine, workloads={"first": first, "long": long}, rounds=1, store_text=True)
    with workspace.spawn("run", "r", env=os.environ | {"MINE": "planted-1"}) as running:
        try:
            wait_until(lambda: running.poll() or (workspace.runs() and len(workspace.runs()[0].journal()) == 2), 600)
            assert running.poll() is None, running.stderr.read()
            started = psutil.Process(running.pid).children(recursive=True)
        finally:
            running.send_signal(signal.SIGINT)
        _, errors = running.communicate(timeout=120)
    assert (running.returncode, "Traceback" in errors) == (130, False), errors
    assert ("without the API key" in errors, "planted" in workspace.stored_text()) == (False, False)
    workspace.cli("verify")
    return len(started), [process for process in started if is_running(process.pid)]
