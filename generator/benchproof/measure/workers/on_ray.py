"""Places workers on a Ray cluster. Each actor starts an ordinary worker on its node and relays its messages,
so that none of Ray's threads runs in the process that takes the times."""

import logging
import os
from typing import Any

from benchproof.errors import InputError
from benchproof.measure.workers.process import WorkerProcess


class RayCluster:
    """The cluster that RAY_ADDRESS names, or the one that this machine is a node of. None is ever started."""

    def __init__(self) -> None:
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        try:
            import ray
        except ImportError:
            raise InputError('`executor: ray` needs Ray: `pip install ".[ray]"` in a clone of benchproof.') from None
        try:
            ray.init(os.environ.get("RAY_ADDRESS") or "auto", logging_level=logging.ERROR, log_to_driver=False)
        except (OSError, ValueError, RuntimeError) as error:
            raise InputError(
                f"`executor: ray` could not join a cluster ({str(error).partition('. ')[0]}). "
                "Start one with `ray start --head`, or set RAY_ADDRESS."
            ) from None
        self._ray: Any = ray
        self._cpus = self._ray.cluster_resources().get("CPU", 0)
        # One call waits for the worker's next message while another sends to it.
        options = {"num_cpus": 1, "max_concurrency": 2, "scheduling_strategy": "SPREAD"}
        self._actor = self._ray.remote(**options)(WorkerProcess)

    def require_cpus(self, workers: int) -> None:
        if self._cpus < workers:
            raise InputError(
                f"{workers} workers need a CPU each, and the Ray cluster has {self._cpus:g}. Lower `workers`."
            )

    def most_workers(self, running: int) -> int:
        """Those that run, and one for each free CPU. Ray's count of those lags, so the total bounds it."""
        return int(min(self._cpus, running + self._ray.available_resources().get("CPU", 0)))

    def start_worker(self) -> "_Relay":
        return _Relay(self._ray, self._actor.remote())

    def close(self) -> None:
        self._ray.shutdown()


class _Relay:
    def __init__(self, ray: Any, actor: Any) -> None:
        self._ray = ray
        self._actor = actor

    def send(self, data: bytes) -> None:
        self._result(self._actor.send.remote(data))

    def receive(self) -> bytes:
        return bytes(self._result(self._actor.receive.remote()))

    def close(self) -> None:
        self._ray.kill(self._actor)

    def _result(self, reference: Any) -> Any:
        """Ray's own messages name nodes and paths, which don't belong in a run."""
        try:
            return self._ray.get(reference)
        except self._ray.exceptions.RayError as error:
            if isinstance(cause := getattr(error, "cause", None), ConnectionError):
                raise cause from None
            missing = "ModuleNotFoundError" in str(error)  # Ray gives an actor's failure to start only as a traceback
            reason = "benchproof is not installed on its node" if missing else f"Ray gave {type(error).__name__}"
            raise ConnectionError(reason) from None
