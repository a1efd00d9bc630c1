"""What the tests of local workers and of workers on Ray share."""

import os
import subprocess

from tests.support.scripted import healthy, plain


def answering(script=lambda _: healthy()):
    return lambda request: script(request) if request.body else plain(404)


def write_spec(workspace, server, keys=None, **workload):
    workspace.spec(
        engine={"driver": "openai", "url": server.url, "model": "m"},
        workloads={"w": {"dataset": workspace.dataset(), "warmup": 0} | workload},
        **{"rounds": 1} | (keys or {}),
    )


def workers_under(*ancestors):
    """The ids of the worker processes that descend from these."""
    listing = subprocess.check_output(["ps", "-A", "-ww", "-o", "pid=,ppid=,args="], text=True)
    rows = [channel.split(maxsplit=2) for channel in listing.splitlines()]
    parents = {int(row[0]): int(row[1]) for row in rows}

    def descends(pid):
        return pid in ancestors or (pid > 1 and descends(parents.get(pid, 0)))

    return sorted(
        int(row[0]) for row in rows if "benchproof.measure.workers.worker" in row[-1] and descends(int(row[0]))
    )


def own_workers():
    return workers_under(os.getpid())
