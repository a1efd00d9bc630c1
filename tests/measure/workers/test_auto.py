"""`workers: auto`: what a load needs, what the machine has free, and that the choice holds."""

import time

import pytest

from benchproof.engines.endpoint import Endpoint
from benchproof.measure.apis.completion_reply import CompletionReply
from benchproof.measure.client.exchange import Job
from benchproof.measure.loads import LOAD_KINDS
from benchproof.measure.loads.load import Load
from benchproof.measure.run.visits import Visits
from benchproof.measure.workers import cores, demand, executor
from benchproof.measure.workers.cores import CoreWatch, Share, quotas
from benchproof.measure.workers.demand import workers_needed
from benchproof.record.types import Request
from benchproof.spec.workload import Workload
from tests.support.workers import answering, own_workers


def load_of(streams, requests=None, tokens=90, arrivals_s=(), tls=False):
    """With 90 tokens, a request costs as much as 100 events."""
    count = len(arrivals_s) or requests or 4 * streams
    jobs, kind = [Job("/", b"", tokens, CompletionReply)] * count, LOAD_KINDS["open" if arrivals_s else "closed"]
    return Load(kind, Workload(), [Endpoint("127.0.0.1", 1, tls)], jobs, count, streams, arrivals_s)


def warmed(ttft_ms, gap_ms):
    return [Request(ttft_us=ttft_ms * 1000, e2e_us=(ttft_ms + 10 * gap_ms) * 1000, events=11)]


ONE_SECOND = warmed(110, 10)  # for a reply of 90 tokens
STEADY = [index / 500 for index in range(5000)]


@pytest.mark.parametrize(
    ("load", "warm_up", "needed"),
    [
        (load_of(390), ONE_SECOND, 1),  # 39,000 events a second
        (load_of(410), ONE_SECOND, 2),
        (load_of(4100), ONE_SECOND, 11),
        (load_of(390, tls=True), ONE_SECOND, 2),
        (load_of(4100), warmed(1100, 100), 2),  # a slow server
        (load_of(4100), warmed(19_110, 10), 1),  # or one at which most streams wait
        (load_of(2048), [], 3),  # with no warm-up, replies are taken to last 1.83 s
        (load_of(2048), [Request(failure="http")], 3),
        (load_of(127, requests=10**5), warmed(0, 0), 1),  # few streams, however fast
        (load_of(256, requests=500), warmed(0, 0), 1),  # too little work to start a worker for
        (load_of(1000, requests=10**5, tokens=0), [Request(e2e_us=100_000)], 3),  # 10,000 embeddings a second
        (load_of(5000, arrivals_s=STEADY), ONE_SECOND, 2),
        (load_of(200, arrivals_s=STEADY), ONE_SECOND, 1),  # under a cap
        (load_of(5000, arrivals_s=[*range(3500), *[3500.0] * 1500]), ONE_SECOND, 4),  # a burst counts, not the mean
    ],
)
def test_a_load_needs_a_worker_for_every_40_000_events_a_second(load, warm_up, needed):
    assert workers_needed(load, warm_up) == needed


@pytest.mark.parametrize(
    ("stated", "reserved", "free"),
    [
        ({"affinity": (16, 0)}, 0, 16),
        ({"affinity": (16, 0.2)}, 0, 16),
        ({"affinity": (16, 6)}, 3, 10),  # a CPU engine uses more than is kept for it
        ({"affinity": (16, 1)}, 10, 6),
        ({"affinity": (96, 50), "pod": (4, 0)}, 0, 4),  # the neighbours don't use up this one's quota
        ({"affinity": (96, 3), "pod": (8.5, 3)}, 2, 5),
        ({"affinity": (2, 2)}, 2, 1),
    ],
)
def test_free_cores_are_the_fewest_that_any_limit_leaves(monkeypatch, stated, reserved, free):
    """`stated` has each limit's cores, and those of them that others keep busy. This process keeps one busy."""
    now_s = [0]
    for clock in ("monotonic", "process_time"):
        monkeypatch.setattr(time, clock, lambda: now_s[0])
    monkeypatch.setattr(
        cores, "shares", lambda: {name: Share(limit, (busy + 1) * now_s[0]) for name, (limit, busy) in stated.items()}
    )
    watch, now_s[0] = CoreWatch(), 10
    assert watch.free_cores(reserved) == free


def test_quotas_are_read_from_either_version_of_cgroups_and_from_every_level(workspace):
    files = {
        "v2": "0::/pod/job\n",
        "fs/pod/job/cpu.max": "max 100000\n",
        "fs/pod/cpu.max": "250000 100000\n",
        "fs/pod/cpu.stat": "usage_usec 7000000\nuser_usec 1\n",
        "v1": "3:cpuset:/other\n2:cpu,cpuacct:/docker/unseen\n",
        "fs/cpu/cpu.cfs_quota_us": "400000\n",
        "fs/cpu/cpu.cfs_period_us": "100000\n",
        "fs/cpuacct/cpuacct.usage": "3000000000\n",
    }
    for name, text in files.items():
        workspace.write(name, text)
    root = workspace.root
    assert dict(quotas(root / "v2", root / "fs")) == {"pod": Share(2.5, 7)}
    assert dict(quotas(root / "v1", root / "fs")) == {".": Share(4, 3)}
    workspace.write("fs/cpu/cpu.cfs_quota_us", "-1\n")
    assert dict(quotas(root / "v1", root / "fs")) == dict(quotas(root / "none", root / "fs")) == {}


@pytest.fixture
def state_cores(monkeypatch):
    """States the machine's cores. Every stream then calls for a worker, whatever the machine's speed."""
    monkeypatch.setattr(demand, "EVENTS_A_SECOND", 0.001)
    monkeypatch.setattr(demand, "FEWEST_STREAMS", 1)
    return lambda count: monkeypatch.setattr(cores, "shares", lambda: {"affinity": Share(count, 0)})


def write_spec(workspace, serve, **keys):
    workspace.spec(
        engine={"driver": "openai", "model": "m", "prefix_caching": False},
        variants={name: {"url": serve(answering()).url} for name in "ab"},
        workloads={"w": {"dataset": workspace.dataset(), "concurrency": [1, 4], "requests": 4}},
        **{"rounds": 1} | keys,
    )


def counts(workspace):
    """The numbers of workers that the rounds of all runs had, by concurrency."""
    rounds = [round_ for run in workspace.runs() for _, round_ in run.rounds()]
    return {streams: [r.worker_count for r in rounds if r.cell.concurrency == streams] for streams in (1, 4)}


def test_a_small_run_starts_no_worker_and_does_not_wait_to_look_at_the_cores(workspace, serve, monkeypatch):
    monkeypatch.setattr(cores, "shares", lambda: {"affinity": Share(64, 0)})
    monkeypatch.delattr(CoreWatch, "free_cores")
    monkeypatch.delattr(executor, "Coordinator")
    write_spec(workspace, serve)
    workspace.cli("run", "r")
    assert counts(workspace) == {1: [1, 1], 4: [1, 1]}


@pytest.mark.slow
def test_the_first_choice_holds_for_every_variant_and_when_a_run_is_resumed_or_extended(
    workspace, serve, state_cores, monkeypatch
):
    def announce_and_free_cores(self, round_, *rest):
        announce(self, round_, *rest)
        if round_.cell.concurrency == 4:
            state_cores(64)
        if round_.number == 2 and stops:
            raise stops.pop()

    announce, stops = Visits._announce, [KeyboardInterrupt()]
    monkeypatch.setattr(Visits, "_announce", announce_and_free_cores)
    state_cores(4)  # of which two are kept for the server
    write_spec(workspace, serve, rounds=2)
    errors = workspace.cli("run", "r", expect=130).stderr
    assert "w / concurrency 4 needed 4 workers, but the free cores allowed 2" in errors
    assert "4/4 valid from 2 workers" in errors
    workspace.cli("run", "r", "--resume")
    workspace.cli("run", "r", "--extend", "1")
    assert counts(workspace) == {1: [1] * 6, 4: [2] * 6}
    assert own_workers() == []
    workspace.cli("build")
    page = (workspace.root / "docs/reports/r/index.md").read_text()
    assert (
        "The load of w / concurrency 4 came from 2 worker processes.\nEvery other load came from one process." in page
    )


@pytest.mark.slow
def test_a_run_of_one_process_stays_so_and_the_choice_changes_no_prompt(workspace, serve, state_cores):
    write_spec(workspace, serve)
    state_cores(2)
    workspace.cli("run", "r")
    alone = workspace.rounds()
    state_cores(5)
    workspace.cli("run", "r", "--extend", "1")
    assert counts(workspace)[4] == [1] * 4
    workspace.cli("run", "r")
    assert counts(workspace)[4][4:] == [3, 3]
    for before, after in zip(alone, workspace.rounds(), strict=True):
        assert before.fingerprint == after.fingerprint
        assert {r.prompt_sha256 for r in before.requests} == {r.prompt_sha256 for r in after.requests}
