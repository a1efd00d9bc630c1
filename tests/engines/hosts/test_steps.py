"""The `srun` that starts one process, against a stand-in for `scontrol`. test_slurm.py has the real one."""

import os

import pytest

from benchproof.engines.hosts import slurm

DETAILS = """
   JOB_GRES=gpu:11
     Nodes=n1 CPU_IDs=0-7 Mem=0 GRES=gpu:h100:2(IDX:0-1),nic:1(IDX:0),gpu:a100:1(IDX:4)
     Nodes=n2 CPU_IDs=0-63 Mem=0 GRES=gpu:8(IDX:0-7)
   {request}
"""


@pytest.fixture
def job(workspace, monkeypatch, request):
    def start(asked):
        workspace.write("details", DETAILS.format(request=asked))

    workspace.write("bin/scontrol", '#!/bin/sh\nif [ "$2" = job ]; then cat details; else echo "$3"; fi\n').chmod(0o755)
    monkeypatch.setenv("PATH", str(workspace.root / "bin"), prepend=os.pathsep)
    monkeypatch.setenv("SLURM_JOB_ID", request.node.name)
    return start


@pytest.mark.parametrize("asked", ["TresPerJob=gres:gpu:11", "TresPerTask=cpu=2,gres/gpu=1"])
def test_a_step_asks_for_the_gpus_that_the_job_has_on_its_node(job, asked):
    job(asked)
    assert [slurm.one_task(node, "x")[-1] for node in ("n1", "n2")] == ["--gres=gpu:3", "--gres=gpu:8"]
    assert "--gres=gpu:8" not in slurm.one_task("n2", "x", ["srun", "--gpus=4"])


def test_a_step_does_not_take_the_size_of_the_jobs_tasks(job, monkeypatch):
    job("TresPerNode=gres/gpu:8")
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "2")
    monkeypatch.setenv("SLURM_TRES_PER_TASK", "cpu=2")
    words = slurm.one_task("n2", "x")
    assert words[:6] == ["env", "-u", "SLURM_CPUS_PER_TASK", "-u", "SLURM_TRES_PER_TASK", "srun"]
    assert words[-1] == "--job-name=x"
