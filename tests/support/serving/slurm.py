"""A real Slurm of three nodes on loopback. Each has its own address and host name, made-up GPUs and no cgroups."""

import os
import secrets
import socket
import subprocess
from contextlib import ExitStack, contextmanager

from tests.support.workspace import wait_until

NODES = {f"n{number}": f"127.0.0.{10 + number}" for number in (1, 2, 3)}
SETTINGS = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/controller.pid
SlurmdPidFile={folder}/%n.pid
SlurmctldLogFile={folder}/controller.log
SlurmdLogFile={folder}/%n.log
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0
ReturnToService=2
KillWait=5
GresTypes=gpu
{nodes}
PartitionName=all Nodes=ALL Default=YES State=UP
"""


def ask(*words):
    return subprocess.run(words, capture_output=True, text=True, timeout=60).stdout


@contextmanager
def cluster(folder):
    """Sets SLURM_CONF for as long as it lasts."""
    nodes = (
        f"NodeName={name} NodeHostname={name} NodeAddr={address} Port={7000 + index} CPUs=4 Gres=gpu:test:4"
        for index, (name, address) in enumerate(NODES.items())
    )
    host = socket.gethostname().partition(".")[0]
    (folder / "slurm.conf").write_text(SETTINGS.format(host=host, folder=folder, nodes="\n".join(nodes)))
    for index in range(4):
        (folder / f"gpu{index}").symlink_to(os.devnull)
    (folder / "gres.conf").write_text(f"Name=gpu Type=test File={folder}/gpu[0-3] Flags=nvidia_gpu_env\n")
    if int(ask("slurmd", "-V").split()[-1].partition(".")[0]) >= 24:
        (folder / "cgroup.conf").write_text("CgroupPlugin=disabled\n")
    (folder / "munge.key").write_bytes(secrets.token_bytes(128))
    (folder / "munge.key").chmod(0o600)
    files = (f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "log", "seed"))
    os.environ["SLURM_CONF"] = str(folder / "slurm.conf")
    with ExitStack() as stack:
        stack.callback(os.environ.pop, "SLURM_CONF")

        def daemon(*words):
            process = stack.enter_context(subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))
            stack.callback(process.terminate)

        daemon("munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files)
        wait_until((folder / "munge.socket").exists)
        daemon("slurmctld", "-D")
        for name in NODES:
            (folder / f"spool-{name}").mkdir()
            daemon("unshare", "--uts", "sh", "-c", f"hostname {name} && exec slurmd -D -N {name}")
        wait_until(lambda: ask("sinfo", "--noheader", "--Node", "--format=%t").split() == ["idle"] * len(NODES))
        try:
            yield
        finally:
            ask("scancel", "--partition=all")
            wait_until(lambda: not ask("squeue", "--noheader"))
