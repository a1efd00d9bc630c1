"""What the tests of local workers and of workers on Ray share."""

import os
from contextlib import suppress

import psutil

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
    found = set()
    for ancestor in filter(psutil.pid_exists, ancestors):
        for process in psutil.Process(ancestor).children(recursive=True):
            with suppress(psutil.Error):
                found |= {process.pid} if "benchproof.measure.workers.worker" in process.cmdline() else set()
    return sorted(found)


def own_workers():
    return workers_under(os.getpid())
