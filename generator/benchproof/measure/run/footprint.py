"""What a run uses of this machine, and which servers. Whatever an engine is not known to leave alone, it may use."""

import os
from collections.abc import Collection
from pathlib import Path

from benchproof.engines.deploy.deployment import Deployment
from benchproof.engines.gpus.pool import Pool
from benchproof.engines.gpus.vendor import Device
from benchproof.engines.hosts.listeners import Listener, all_cores, listener_at, server_name
from benchproof.engines.hosts.occupancy import Footprint, allowed_cores
from benchproof.measure.workers.cores import busy_cores


def run_footprint(folder: Path, deployments: Collection[Deployment], pool: Pool, clients: int) -> Footprint:
    """`folder` is the report's in runs/, and `clients` are the processes that send its load."""
    urls = {url for one in deployments for url in one.engine.urls}
    servers = {*map(server_name, urls)}
    if any(one.engine.hosts or (one.engine.nodes or 1) > 1 for one in deployments if one.driver.uses_hardware):
        servers.add(f"the nodes of Slurm job {os.environ.get('SLURM_JOB_ID', '')}".strip())
    listeners = {one: [*filter(None, map(listener_at, one.engine.urls))] for one in deployments if one.on_loopback}
    local = [one for one in listeners if not _is_relay(one, listeners[one])]
    real = [one for one in local if one.driver.uses_hardware]
    cores = allowed_cores().union(*(listener.cores for one in real for listener in listeners[one]))
    if any(one.engine.image for one in real):  # a container is not held to benchproof's own cores
        cores |= all_cores()
    engines = [*map(busy_cores, local)]
    return Footprint(
        who=f"the run of {folder.name} in {folder.parent.parent}",
        is_timed=any(one.driver.uses_hardware for one in deployments),
        servers=frozenset(servers),
        gpus={_lasting_id(device): device.id for one in real for device in _gpus(one, pool)},
        cores=cores,
        busy=None if None in engines else clients + max(filter(None, engines), default=0),  # they take turns
    )


def _is_relay(deployment: Deployment, listeners: list[Listener]) -> bool:
    """A server that runs already, and in which neither the spec nor its process shows an engine."""
    engine = deployment.engine
    is_unknown = engine.driver == "openai" and not (deployment.restarts or engine.devices)
    return is_unknown and not any(listener.may_compute for listener in listeners)


def _gpus(deployment: Deployment, pool: Pool) -> list[Device]:
    named = deployment.engine.devices
    chosen = [device for device in pool.devices if device.id in named or {*device.uuids} & {*map(str.lower, named)}]
    if deployment.devices or chosen or deployment.gpu_count == 0:
        return deployment.devices or chosen
    return pool.devices or [*map(Device, named)]


def _lasting_id(device: Device) -> str:
    return next(iter(device.uuids), device.outer_id or device.id)
