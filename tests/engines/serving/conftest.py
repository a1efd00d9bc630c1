"""The real engines on a CPU. `make test-serving` installs them, and runs these in a network that has only loopback."""

from contextlib import contextmanager

import msgspec
import pytest

from benchproof.engines import Engine
from benchproof.engines.gpus.pool import Pool
from benchproof.engines.hosts.machines import Machines
from benchproof.engines.registry import make_deployment


@pytest.fixture(autouse=True)
def without_stand_ins(gpus, monkeypatch):
    """An engine must not import the stand-ins for the GPUs' libraries."""
    monkeypatch.delenv("PYTHONPATH")


@pytest.fixture(scope="session")
def launch(tmp_path_factory):
    """Starts an engine as a run would, for several tests to attach to."""

    @contextmanager
    def launched(keys, checks=()):
        deployment = make_deployment(msgspec.convert(keys, Engine), tmp_path_factory.mktemp("engine"), checks)
        deployment.place(Machines(Pool()), print)
        try:
            deployment.start()
            yield deployment
        finally:
            deployment.stop()

    return launched
