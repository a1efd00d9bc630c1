"""The Slurm allocation that benchproof runs in, as Slurm's own commands tell it."""

import os
import re
import socket
import subprocess
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from benchproof.engines.flags import flag_names
from benchproof.errors import InputError

ASK_S = 60
# Steps have no id until they run, so this finds one by its name.
_CANCEL = """squeue --steps --noheader --jobs "$SLURM_JOB_ID" --format "%j %i" |
while read name id; do [ "$name" != "$1" ] || scancel "$id"; done"""
_TASK_FLAGS = re.compile(r"-[nNwr].*|--(ntasks|nodes|nodelist|relative)")
_GPU_FLAGS = re.compile(r"-G.*|--(gpus.*|gres|tres-per-task)")
# sbatch and salloc set these for the job's usual tasks, and srun reads them as its own options.
_SHARES_OF_A_TASK = (
    *("SLURM_CPUS_PER_TASK", "SRUN_CPUS_PER_TASK", "SLURM_CPUS_PER_GPU", "SLURM_TRES_PER_TASK", "SLURM_TRES_BIND"),
    *("SLURM_GPUS", "SLURM_GPUS_PER_TASK", "SLURM_GPUS_PER_SOCKET", "SLURM_GPU_BIND"),
    *("SLURM_NTASKS_PER_NODE", "SLURM_NTASKS_PER_GPU", "SLURM_NTASKS_PER_SOCKET"),
)


def nodes() -> list[str]:
    """Empty outside an allocation."""
    listed = os.environ.get("SLURM_JOB_NODELIST")
    return _scontrol("show", "hostnames", listed).split() if listed else []


def own_node() -> str | None:
    """None on a login node, as under `salloc`."""
    return os.environ.get("SLURMD_NODENAME")


def address(node: str) -> str:
    found = re.search(r"\bNodeAddr=(\S+)", _scontrol("show", "node", node))
    name = found[1] if found else node
    try:
        return socket.gethostbyname(name)
    except OSError:
        raise InputError(f"The address of the node {node}, {name}, can't be resolved here.") from None


def is_srun(wrap: Sequence[str]) -> bool:
    return bool(wrap) and Path(wrap[0]).name == "srun"


def places_tasks(wrap: Sequence[str]) -> bool:
    """Whether it is an `srun` that says itself where or how often to run."""
    return is_srun(wrap) and any(map(_TASK_FLAGS.fullmatch, flag_names(wrap)))


def one_task(node: str | None, name: str, wrap: Sequence[str] = ()) -> list[str]:
    """What runs a command once, on that node, beside the job's other steps. A user's own `srun` keeps its options.

    Left alone, `srun` starts its command once for each task of the job, and on any of its nodes. It also gives
    each only one task's share of the cores and GPUs, where an engine needs all that the job has on the node.
    """
    where = [f"--nodelist={node}"] if node else []
    own = ["--overlap", "--nodes=1", "--ntasks=1", *where, "--cpu-bind=none", "--export=ALL", f"--job-name={name}"]
    picks_gpus = is_srun(wrap) and any(map(_GPU_FLAGS.fullmatch, flag_names(wrap)))
    if not picks_gpus and (gpus := _gpus_to_ask_for(node)):
        own.append(f"--gres=gpu:{gpus}")
    command = [wrap[0], *own, *wrap[1:]] if is_srun(wrap) else ["srun", *own, *wrap]
    unset = [word for variable in _SHARES_OF_A_TASK if variable in os.environ for word in ("-u", variable)]
    return ["env", *unset, *command] if unset else command


def cancel(name: str) -> list[str]:
    """What ends a step whose `srun` was killed."""
    return ["/bin/sh", "-c", _CANCEL, "cancel", name]


def _gpus_to_ask_for(node: str | None) -> int:
    """If the node is left to Slurm, as many as any node has."""
    job = os.environ.get("SLURM_JOB_ID")
    counts = _gpus_by_node(job) if job else {}
    return counts.get(node, 0) if node else min(counts.values(), default=0)


@cache
def _gpus_by_node(job: str) -> dict[str, int]:
    """Empty unless the job asked for its GPUs in all, by task or by socket.

    A step that names no GPUs takes the job's request, whatever its environment says. So it gets one task's GPUs, or is
    refused for wanting the whole job's on one node.
    """
    details = _scontrol("show", "job", "--details", job)
    if not re.search(r"\bTresPer(Job|Task|Socket)=\S*gpu", details):
        return {}
    counts: dict[str, int] = {}
    for listed, resources in re.findall(r"^\s*Nodes=(\S+) .*\bGRES=(\S*)", details, re.MULTILINE):
        count = sum(map(int, re.findall(r"\bgpu(?::[^:(,]+)?:(\d+)\(", resources)))  # gpu:4(IDX:0-3), gpu:h100:4(...)
        counts |= dict.fromkeys(_scontrol("show", "hostnames", listed).split(), count)
    return counts


def _scontrol(*words: str) -> str:
    try:
        done = subprocess.run(["scontrol", *words], capture_output=True, text=True, timeout=ASK_S, check=False)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InputError(f"Slurm's `scontrol` could not be asked about the allocation: {error}.") from None
    if done.returncode:
        raise InputError(f"`scontrol {' '.join(words)}` failed: {(done.stderr or done.stdout).strip()}")
    return done.stdout
