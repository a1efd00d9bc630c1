"""A real Slurm of three nodes on loopback. Its engines are stand-ins, so that the nodes can seem to have GPUs."""

import os
import re
import shutil
import signal
import subprocess
import sysconfig
from pathlib import Path

import pytest

from tests.support import stand_in
from tests.support.serving import FIRST_LANE
from tests.support.serving.slurm import NODES, ask, cluster
from tests.support.workspace import is_running, wait_until

pytestmark = [
    pytest.mark.serving,
    FIRST_LANE,
    pytest.mark.skipif(not shutil.which("slurmctld"), reason="SLURM IS NOT TESTED: it is not installed"),
]

WORKLOAD = {"input_tokens": 4, "output_tokens": 80, "concurrency": 2, "requests": 2, "warmup": 0}
SMALL = {"workloads": {"w": WORKLOAD}, "rounds": 1}
MANUAL = Path(__file__).parents[3] / "docs/guides/run-on-a-cluster.md"


@pytest.fixture(scope="module", autouse=True)
def slurm(tmp_path_factory):
    with cluster(tmp_path_factory.mktemp("slurm")):
        yield


@pytest.fixture(autouse=True)
def on_path(monkeypatch):
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)


def submit(*words):
    return subprocess.run(
        ["sbatch", "--parsable", "--output=job.log", *words], capture_output=True, text=True
    ).stdout.strip()


def finish(workspace, job):
    wait_until(lambda: not ask("squeue", "--noheader", f"--jobs={job}"), seconds=240)
    return (workspace.root / "job.log").read_text()


def in_a_job(workspace, *options, command="benchproof run r"):
    return finish(workspace, submit(*options, "--wrap", f"{command}; echo exit $?"))


def places(workspace):
    """The node, address and GPUs of each start."""
    starts = stand_in.starts(workspace)
    return sorted(
        (
            one["env"]["SLURMD_NODENAME"],
            one["args"][one["args"].index("--host") + 1],
            one["env"].get("CUDA_VISIBLE_DEVICES"),
        )
        for one in starts
    )


def test_replicas_run_once_each_on_the_other_nodes_with_their_gpus_and_power(workspace, vllm, gpus):
    gpus(nvidia=4)
    workspace.spec(engine=vllm | {"hosts": "slurm", "replicas": 4, "tensor_parallel": 2}, **SMALL)
    assert "exit 0" in in_a_job(workspace, "--nodes=3", "--ntasks=6")
    assert places(workspace) == [(node, NODES[node], share) for node in ("n2", "n3") for share in ("0,1", "2,3")]
    [run] = workspace.runs()
    [launch] = run.manifest.launches
    hosts = [process.host.id for process in launch.processes]
    assert (len(set(hosts)), run.manifest.client.host.id in hosts, launch.gpu_count, len(launch.gpus)) == (
        2,
        False,
        8,
        8,
    )
    [row] = workspace.export()["rounds"]
    assert (row["completed"], row["power_w"]) == (2, pytest.approx(2 * (100 + 200 + 300 + 400), rel=0.1))
    assert not any(is_running(start["pid"]) for start in stand_in.starts(workspace))


@pytest.mark.parametrize(
    "options",
    [
        "--ntasks-per-node=4 --gpus-per-task=1 --cpus-per-task=1",
        "--gpus=8 --exclusive",
        "--gpus=test:8 --cpus-per-gpu=1",
    ],
)
def test_an_engine_gets_all_of_its_nodes_cores_and_gpus_however_the_job_asked(workspace, vllm, gpus, options):
    gpus(nvidia=4)
    wrap = ["sh", "-c", 'scontrol show step "$SLURM_JOB_ID.$SLURM_STEP_ID" > step; exec "$@"', "sh"]
    workspace.spec(engine=vllm | {"hosts": [1], "tensor_parallel": 4, "wrap": wrap}, **SMALL)
    assert "exit 0" in in_a_job(workspace, "--nodelist=n1,n2", "--nodes=2", *options.split())
    [start] = stand_in.starts(workspace)
    assert start["env"]["SLURM_STEP_GPUS"] == start["env"]["CUDA_VISIBLE_DEVICES"] == "0,1,2,3"
    assert " CPUs=4 " in (workspace.root / "step").read_text()


def test_an_engine_on_a_node_asks_for_the_key_or_is_not_left_running(workspace, vllm, monkeypatch):
    monkeypatch.setenv("MINE", "planted-1")
    variants = {"closed": {}, "open": {"wrap": "env -u VLLM_API_KEY"}}
    workspace.spec(engine=vllm | {"hosts": "slurm", "gpus": 0, "api_key_env": "MINE"}, variants=variants, **SMALL)
    assert "open: The engine answers on the cluster's network without the API key" in in_a_job(workspace, "--nodes=2")
    assert [(row["variant"], row["completed"]) for row in workspace.export()["rounds"]] == [("closed", 2)]
    assert "planted" not in workspace.stored_text()


def test_the_clients_node_takes_what_the_others_have_no_room_for(workspace, vllm, gpus):
    gpus(nvidia=2)
    workspace.spec(engine=vllm | {"tensor_parallel": 4, "nodes": 2, "node_args": [["--seed", "1"], []]}, **SMALL)
    assert "exit 0" in in_a_job(workspace, "--nodes=2")
    assert places(workspace) == [("n1", NODES["n1"], "0,1"), ("n2", NODES["n2"], "0,1")]
    leader, follower = (" ".join(words) for words in workspace.runs()[0].manifest.launches[0].commands)
    meeting = re.search(rf"--master-addr {NODES['n2']} --master-port \d+", leader)[0]
    assert leader.endswith(f"--nnodes 2 --node-rank 0 {meeting} --seed 1")
    assert follower.endswith(f"--nnodes 2 --node-rank 1 {meeting} --headless")


def test_too_few_gpus_or_a_node_outside_the_job_start_nothing(workspace, vllm, gpus):
    gpus(nvidia=2)
    variants = {"wide": {"hosts": "slurm", "tensor_parallel": 4}, "far": {"hosts": ["n3"]}}
    workspace.spec(engine=vllm, variants=variants, **SMALL)
    log = in_a_job(workspace, "--nodelist=n1,n2", command="benchproof run r; benchproof run r --only wide")
    assert "far: the allocation has no node 'n3'" in log
    assert "wide: it takes 4 GPUs, 4 for each process, and its hosts have too few (n1 2, n2 2)" in log
    assert (stand_in.starts(workspace), workspace.runs()) == ([], [])


def test_a_bare_srun_wrap_starts_one_engine_in_a_job_of_several_tasks(workspace, vllm):
    workspace.spec(engine=vllm | {"wrap": "srun --overlap"}, **SMALL)
    assert "exit 0" in in_a_job(workspace, "--nodes=2", "--ntasks=4")
    assert places(workspace) == [("n1", "127.0.0.1", None)]


@pytest.mark.parametrize("how", ["scancel", "SIGKILL"])
def test_an_engine_ends_with_the_job_or_with_benchproof(workspace, vllm, how):
    workspace.write("loading", "")
    workspace.spec(engine=vllm | {"hosts": [1]}, **SMALL)
    job = submit("--nodes=2", "--wrap", "benchproof run r & echo $! > pid; sleep 200")
    [start] = wait_until(lambda: stand_in.starts(workspace))
    if how == "scancel":
        ask("scancel", job)
    else:
        os.kill(int((workspace.root / "pid").read_text()), signal.SIGKILL)
    wait_until(lambda: not is_running(start["pid"]))
    ask("scancel", job)
    finish(workspace, job)
    workspace.cli("verify")


def test_the_manuals_script_stops_in_time_and_the_next_job_goes_on(workspace, vllm):
    workspace.write("job.sh", re.search(r"\n(#!/bin/bash\n#SBATCH.*?)```", MANUAL.read_text(), re.DOTALL)[1].encode())
    workspace.spec("layouts", engine=vllm | {"hosts": "slurm"}, workloads={"w": WORKLOAD}, rounds=200)
    # These nodes have no GPU, and the margin leaves a job of one minute five seconds.
    script = (workspace.root / "job.sh").read_text()
    workspace.write("job.sh", re.sub(r"#SBATCH --gpus.*\n", "", script).replace("MARGIN_S=300", "MARGIN_S=55").encode())
    log = finish(workspace, submit("--time=1", "job.sh"))
    assert "its time limit ended it after round" in log
    first = len(workspace.rounds("layouts"))
    finish(workspace, submit("--time=1", "job.sh", "--resume"))
    assert (len(workspace.runs("layouts")), len(workspace.rounds("layouts")) > first) == (1, True)
