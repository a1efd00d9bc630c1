"""`executor: ray`, on a real cluster of two nodes with one CPU each."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support.ray_cluster import ENVIRONMENT
from tests.support.scripted import DONE, delta, healthy, stream, usage
from tests.support.workers import answering, workers_under, write_spec
from tests.support.workspace import is_running, wait_until

ON_RAY = {"executor": "ray", "workers": 2}


@pytest.fixture
def environment():
    # A short path, since Ray keeps its sockets there.
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder:
        yield os.environ | ENVIRONMENT | {"RAY_TMPDIR": folder, "RAY_ADDRESS": ""}


@pytest.fixture
def cluster(environment):
    command = [sys.executable, "-m", "tests.support.ray_cluster"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen(command, cwd=Path(__file__).parents[3], env=environment, **pipes) as process:
        environment["RAY_ADDRESS"] = process.stdout.readline().strip()
        assert environment["RAY_ADDRESS"].startswith("127.0.0.1:")
        yield process


def run(workspace, environment, expect):
    process = workspace.spawn("run", "r", env=environment)
    errors = process.communicate()[1]
    assert process.returncode == expect, errors
    assert "Traceback" not in errors
    return errors


@pytest.mark.ray
def test_two_nodes_give_the_round_that_one_process_gives(workspace, serve, cluster, environment):
    workers = set()
    server = serve(answering(lambda _: workers.update(workers_under(cluster.pid)) or healthy()))
    write_spec(workspace, server, concurrency=4, requests=12)
    workspace.cli("run", "r")
    (alone,) = workspace.rounds()
    shutil.rmtree(workspace.project.runs)  # or the second run would salt its prompts
    write_spec(workspace, server, ON_RAY, concurrency=4, requests=12)
    run(workspace, environment, expect=0)
    (shared,) = workspace.rounds()
    assert shared.fingerprint == alone.fingerprint
    assert sorted(r.prompt_sha256 for r in shared.requests) == sorted(r.prompt_sha256 for r in alone.requests)
    assert [request.output_tokens for request in shared.requests] == [3] * 12
    assert [worker.requests for worker in shared.workers] == [6, 6]
    assert all(abs(worker.clock_offset_us) <= worker.clock_error_us for worker in shared.workers)
    assert len(workers) == 2
    wait_until(lambda: not any(map(is_running, workers)))

    write_spec(workspace, server, ON_RAY | {"workers": 3}, concurrency=4)
    assert "the Ray cluster has 2" in run(workspace, environment, expect=2)


# Every stream calls for a worker, and with FAR the server passes for one that any node can reach.
EAGER = """
import os, sys
if sys.orig_argv[-2:] == ["run", "r"]:
    from benchproof.engines.deploy.attached import Attached
    from benchproof.measure.workers import demand
    demand.EVENTS_A_SECOND, demand.FEWEST_STREAMS = 0.001, 1
    Attached.on_loopback = not os.environ["FAR"]
"""


@pytest.mark.ray
def test_auto_takes_the_clusters_free_cpus_if_they_can_reach_the_server(workspace, serve, cluster, environment):
    paths = [str(workspace.write("eager/sitecustomize.py", EAGER).parent), *sys.path]
    write_spec(workspace, serve(answering()), {"executor": "ray"}, concurrency=4, warmup=1)
    for far, workers in (("yes", 2), ("", 1)):
        run(workspace, environment | {"PYTHONPATH": os.pathsep.join(paths), "FAR": far}, expect=0)
        assert len(workspace.rounds()[0].workers) == workers


@pytest.mark.ray
def test_a_lost_node_marks_the_round_incomplete(workspace, serve, cluster, environment):
    orders = iter(["lose a node\n"])

    def script(_):
        cluster.stdin.write(next(orders, ""))
        return stream(1, delta(content="a"), delta("stop"), usage(1), DONE)

    write_spec(workspace, serve(answering(script)), ON_RAY, concurrency=2, requests=16)
    run(workspace, environment, expect=1)
    (round_,) = workspace.rounds()
    assert round_.status == "incomplete"
    assert sorted(bool(worker.lost) for worker in round_.workers) == [False, True]
    assert workspace.export()["rounds"][0]["failures"] == {"client": 8}


@pytest.mark.ray
def test_no_cluster_is_started_when_there_is_none(workspace, serve, environment):
    write_spec(workspace, serve(answering()), ON_RAY)
    assert "ray start --head" in run(workspace, environment, expect=2)


def test_without_ray_the_message_names_the_extra(workspace, serve, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    write_spec(workspace, serve(answering()), ON_RAY)
    assert '".[ray]"' in workspace.cli("run", "r", expect=2).stderr
