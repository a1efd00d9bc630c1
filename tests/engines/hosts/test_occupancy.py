"""Commands that run side by side, as processes of their own."""

import mmap
import os
import sys
import threading

import pytest

from benchproof.engines.hosts import listeners
from benchproof.engines.hosts.occupancy import Footprint, clashes, spare_cores
from tests.importers.results import save, vllm
from tests.support.scripted import HANG, healthy, plain
from tests.support.workspace import Workspace, wait_until

WORKLOAD = {"input_tokens": 4, "output_tokens": 2, "requests": 1, "warmup": 0}
pytestmark = pytest.mark.skipif(sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2, reason="needs two cores")


class HeldRun:
    """A run whose requests get no reply until it is let go."""

    def __init__(self, workspace, serve, report="held", cores=None, **engine):
        self._going = threading.Event()
        self.server = serve(self._reply)
        declare(workspace, report, self.server, rounds=2, **engine)
        self.process = start(workspace, "run", report, cores=cores)
        wait_until(lambda: posts(self.server))

    def _reply(self, request):
        if request.method != "POST":
            return plain(404)
        return healthy(2) if self._going.wait(120) else [HANG]

    def let_go(self):
        self._going.set()


@pytest.fixture
def hold(workspace, serve, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    held = []
    yield lambda **keys: held.append(HeldRun(workspace, serve, **keys)) or held[-1]
    for run in held:
        run.let_go()
        run.process.kill()
        run.process.communicate()


def declare(workspace, report, server, rounds=1, **engine):
    keys = {"driver": "openai", "url": server.url, "model": "m", "tokenizer": "words"} | engine
    workspace.spec(report, engine=keys, workloads={"w": WORKLOAD}, rounds=rounds)


def start(workspace, *args, cores=None):
    return workspace.spawn(*args, preexec_fn=cores and (lambda: os.sched_setaffinity(0, cores)))


def posts(server):
    return [request for request in server.received if request.method == "POST"]


def finish(process):
    _, errors = process.communicate(timeout=120)
    assert process.returncode == 0, errors
    return errors


def waiting_line(process):
    return next(line for line in process.stderr if line.startswith("Waiting"))


@pytest.mark.slow
def test_an_import_and_another_report_go_on_beside_a_run(workspace, serve, hold):
    first = hold()
    workspace.cli("import", save(workspace, "a.json", vllm()), "--report", "held")
    declare(workspace, "other", serve(healthy(2)))
    workspace.cli("run", "other")
    assert first.process.poll() is None
    first.let_go()
    finish(first.process)
    measured, _ = workspace.runs("held")
    assert all("used this machine meanwhile" in run.manifest.notes[-1] for run in (measured, *workspace.runs("other")))
    workspace.cli("verify")


@pytest.mark.slow
def test_a_run_of_any_project_waits_for_its_server_and_a_kill_frees_it(workspace, hold, tmp_path):
    first, elsewhere = hold(), Workspace(tmp_path / "elsewhere")
    declare(elsewhere, "r", first.server, url=first.server.url.replace("127.0.0.1", "localhost"))
    second = start(elsewhere, "run", "r")
    said = waiting_line(second)
    assert (
        f"the run of held in {workspace.root} (process {first.process.pid})" in said and "share the server at" in said
    )
    assert len(posts(first.server)) == 1
    first.process.kill()
    first.let_go()
    finish(second)
    assert [path.name for path in (tmp_path / "state/benchproof/running").iterdir()] == ["lock"]


@pytest.mark.slow
def test_a_run_waits_for_its_gpu_until_its_time_is_up(workspace, serve, hold, gpus):
    gpus(nvidia=2)
    hold(devices=["1"])
    declare(workspace, "other", server := serve(healthy(2)), devices=["1"])
    message = workspace.cli("run", "other", "--time-limit", "0.1s", expect=2).stderr
    assert "The time limit passed" in message and "would share GPU 1" in message
    assert not server.received and not (workspace.project.runs / "other").exists()


@pytest.mark.slow
def test_an_import_takes_its_turn_between_the_rounds_of_an_engine_on_the_cpu(workspace, hold):
    first = hold(driver="llama.cpp")
    assert spare_cores() == 0
    second = start(workspace, "import", save(workspace, "a.json", vllm()), "--report", "r")
    assert "this round of the run of held" in (said := waiting_line(second)) and "would share cores" in said
    assert not workspace.runs("r")
    first.let_go()
    finish(second)
    assert "Pausing between rounds for an import into r" in finish(first.process)
    assert workspace.runs("r")[0].manifest.ended < workspace.runs("held")[0].journal()[1].time


@pytest.mark.slow
def test_an_import_keeps_to_the_cores_that_a_pinned_run_leaves(workspace, hold):
    cores = os.sched_getaffinity(0)
    hold(cores={min(cores)})
    assert "Waiting" not in workspace.cli("import", save(workspace, "a.json", vllm()), "--report", "r").stderr
    assert os.sched_getaffinity(0) == cores


def footprint(cores, busy, **keys):
    return Footprint(who="", cores=frozenset(cores), busy=busy, **keys)


@pytest.mark.parametrize(
    ("ours", "others", "shared"),
    [
        (footprint(range(8), None), [footprint(range(8), 1)], ["cores 0-7"]),
        (footprint(range(4), None), [footprint(range(4, 8), None)], []),
        (footprint(range(8), 4, gpus={"a": "0"}), [footprint(range(8), 4, gpus={"b": "0"})], []),
        (footprint(range(8), 3), [footprint(range(8), 3), footprint([0, 1, 5], 3)], ["cores 0-7", "cores 0-1,5"]),
        (footprint([0], 2, is_timed=False), [footprint([0], 2, is_timed=False)], []),
        (footprint([0], None, gpus={"a": "0"}), [footprint([0], None, gpus={"a": "0"}, host="another")], []),
    ],
)
def test_cores_are_shared_where_there_are_too_few_for_all(ours, others, shared):
    assert [what for _, what in clashes(ours, others)] == shared


def test_a_local_server_is_an_engine_if_it_has_loaded_a_model(serve, tmp_path):
    url = serve(healthy()).url
    assert not listeners.listener_at(url).may_compute
    (weights := tmp_path / "tiny.gguf").write_bytes(b"GGUF")
    with weights.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ):
        assert listeners.listener_at(url).may_compute
