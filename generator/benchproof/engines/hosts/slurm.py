"""The Slurm allocation that benchproof runs in, as Slurm's own commands tell it."""

import os
import re
import socket
import subprocess
from collections.abc import Sequence
from pathlib import Path

from benchproof.engines.flags import flag_names
from benchproof.errors import InputError

ASK_S = 60
# Steps have no id until they run, so this finds one by its name.
_CANCEL = """squeue --steps --noheader --jobs "$SLURM_JOB_ID" --format "%j %i" |
while read name id; do [ "$name" != "$1" ] || scancel "$id"; done"""
_TASK_FLAGS = re.compile(r"-[nNwr].*|--(ntasks|nodes|nodelist|relative)")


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

    Left alone, `srun` starts its command once for each task of the job, and on any of its nodes.
    """
    where = [f"--nodelist={node}"] if node else []
    own = ["--overlap", "--nodes=1", "--ntasks=1", *where, "--cpu-bind=none", "--export=ALL", f"--job-name={name}"]
    return [wrap[0], *own, *wrap[1:]] if is_srun(wrap) else ["srun", *own, *wrap]


def cancel(name: str) -> list[str]:
    """What ends a step whose `srun` was killed."""
    return ["/bin/sh", "-c", _CANCEL, "cancel", name]


def _scontrol(*words: str) -> str:
    try:
        done = subprocess.run(["scontrol", *words], capture_output=True, text=True, timeout=ASK_S, check=False)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InputError(f"Slurm's `scontrol` could not be asked about the allocation: {error}.") from None
    if done.returncode:
        raise InputError(f"`scontrol {' '.join(words)}` failed: {(done.stderr or done.stdout).strip()}")
    return done.stdout
