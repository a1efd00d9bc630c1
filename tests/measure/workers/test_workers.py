"""`workers: N`, with real worker processes."""

import os
import resource
import signal
import threading
from collections import Counter

import pytest

from benchproof.engines.endpoint import Endpoint
from benchproof.measure.apis.completion_reply import CompletionReply
from benchproof.measure.client.exchange import Job
from benchproof.measure.loads import LOAD_KINDS
from benchproof.measure.loads.load import Load
from benchproof.measure.workers import coordinator, executor
from benchproof.record.types import Host
from benchproof.spec.workload import Workload
from tests.support.scripted import DONE, HANG, delta, healthy, stream, usage
from tests.support.workers import answering, own_workers, workers_under, write_spec
from tests.support.workspace import is_running, wait_until

pytestmark = pytest.mark.slow

# Puts each worker's clock out by as many seconds as its process id.
SKEW = """
import os, time
true = time.perf_counter_ns
time.perf_counter_ns = lambda: true() + os.getpid() * 10**9
"""


def test_every_kind_of_load_merges_into_the_round_that_one_process_gives(workspace, serve, monkeypatch):
    slow = stream(*[delta(content=" a"), 0.02] * 20, delta("stop"), usage(20), DONE)
    server = serve(answering(lambda request: slow if request.body["max_tokens"] == 20 else healthy()))
    common = {"dataset": workspace.dataset(), "warmup": 1}
    workloads = {
        "closed": common | {"concurrency": 3, "requests": 7, "turns": 2},
        "open": common | {"rate": 100, "requests": 9},
        "held": common | {"concurrency": 3, "duration_s": 0.2, "output_tokens": 20},
    }
    engine = {"driver": "openai", "url": server.url, "model": "m", "prefix_caching": False}  # so no run gets a salt
    workspace.spec(engine=engine, workloads=workloads, rounds=1)
    workspace.cli("run", "r")
    alone = workspace.rounds()
    monkeypatch.setenv("PYTHONPATH", str(workspace.write("skew/sitecustomize.py", SKEW).parent))
    workspace.cli("run", "r", "--set", "workers=2")
    closed, opened, held = shared = workspace.rounds()

    assert [round_.fingerprint for round_ in shared] == [round_.fingerprint for round_ in alone]
    assert sorted(r.prompt_sha256 for r in closed.requests) == sorted(r.prompt_sha256 for r in alone[0].requests)
    assert [worker.requests for worker in closed.workers] == [10, 4]
    assert [r.prompt_sha256 for r in opened.requests] == [r.prompt_sha256 for r in alone[1].requests]
    assert [r.start_us for r in opened.requests] == pytest.approx([r.start_us for r in alone[1].requests], abs=1)
    first_tokens_us = sorted(r.start_us + r.ttft_us for r in held.requests)
    assert first_tokens_us[2] <= held.window_us[0] + max(worker.clock_error_us for worker in held.workers)
    assert held.window_us[1] - held.window_us[0] == 200_000
    assert not any(request.failure or request.text for round_ in shared for request in round_.requests)
    for worker in closed.workers:
        assert worker.clock_offset_us > 10**6
        assert abs(worker.clock_offset_us - round(worker.clock_offset_us, -6)) <= worker.clock_error_us + 1
        assert 0 <= worker.first_send_us < 5 * 10**6
    assert own_workers() == []


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGSTOP])
def test_a_lost_worker_marks_its_round_incomplete_and_is_replaced(workspace, serve, monkeypatch, ending):
    once = threading.Lock()

    def script(_):
        if once.acquire(blocking=False):
            os.kill(own_workers()[0], ending)
            monkeypatch.setattr(coordinator, "SILENCE_S", 3)
        return stream(0.2, delta(content="a"), delta("stop"), usage(1), DONE)

    rounds = 2 if ending == signal.SIGKILL else 1
    real = coordinator.Coordinator.start_workers
    monkeypatch.setattr(
        coordinator.Coordinator,
        "start_workers",
        lambda self, count: monkeypatch.setattr(coordinator, "SILENCE_S", 120) or real(self, count),
    )
    write_spec(workspace, serve(answering(script)), {"rounds": rounds}, concurrency=2, requests=6, workers=2)
    assert "was lost" in workspace.cli("run", "r", expect=1).stderr
    first, *later = workspace.rounds()
    assert first.status == "incomplete"
    assert Counter(request.failure for request in first.requests) == {None: 3, "client": 3}
    assert all(round_.status is None and len(round_.workers) == 2 for round_ in later)
    assert {"incomplete-run", "failed-requests"} <= set(workspace.codes())
    assert workspace.runs()[0].manifest.stop_reason == "a worker was lost"
    workspace.cli("run", "r", "--resume")
    assert [row["completed"] for row in workspace.export()["rounds"]] == [6] * rounds
    assert {"incomplete-run", "failed-requests", "abandoned-rounds"} & set(workspace.codes()) == {"abandoned-rounds"}
    assert own_workers() == []


def test_workers_end_when_benchproof_is_killed(workspace, serve):
    server = serve(answering(lambda _: [HANG]))
    write_spec(workspace, server, concurrency=2, workers=2)
    with workspace.spawn("run", "r") as process:
        wait_until(lambda: sum(bool(request.body) for request in server.received) == 2)
        workers = workers_under(process.pid)
        process.kill()
    assert len(workers) == 2
    wait_until(lambda: not any(map(is_running, workers)))


def test_workers_on_other_machines_are_not_sent_to_a_loopback_address(workspace, serve, monkeypatch):
    monkeypatch.setattr(executor, "this_host", lambda: Host(id="elsewhere"))
    write_spec(workspace, serve(answering()), concurrency=2, workers=2)
    assert "can't reach" in workspace.cli("run", "r", expect=2).stderr
    assert (workspace.runs(), own_workers()) == ([], [])


def test_workers_together_load_replicas_evenly():
    kind, endpoints = LOAD_KINDS["closed"], [Endpoint("127.0.0.1", port) for port in (1, 2, 3)]
    shares = kind.split(Load(kind, Workload(), endpoints, [Job("/", b"", 1, CompletionReply)] * 12, 12, streams=6), 4)
    ports = [share.endpoints[index % 3].port for share in shares for index in range(share.streams)]
    assert Counter(ports) == {1: 2, 2: 2, 3: 2}
    assert [len(share.jobs) for share in shares] == [4, 4, 2, 2]


@pytest.mark.parametrize(("hard", "code"), [(1024, 0), (150, 2)])
def test_the_open_file_limit_is_raised_or_the_run_is_refused(workspace, serve, hard, code):
    write_spec(workspace, serve(answering()), concurrency=100, requests=100)
    process = workspace.spawn("run", "r", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, hard)))
    errors = process.communicate()[1]
    assert process.returncode == code, errors
    assert ("100/100 valid" in errors, "ulimit -Hn" in errors) == (code == 0, code == 2)
    assert len(workspace.runs()) == (code == 0)
