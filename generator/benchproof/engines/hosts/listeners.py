"""What can be seen of a server that runs already."""

import os
import re
import socket
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchproof.engines.endpoint import Endpoint

# In the name of a program, or of a file that it has loaded. A container's proxy hides what is behind it.
_OF_AN_ENGINE = re.compile(r"ggml|llama|torch|cuda|amdhip|onnx|\.gguf$|\.safetensors$|docker|podman|rootless")


@dataclass(frozen=True)
class Listener:
    """The process behind an address on this machine."""

    cores: frozenset[int]  # those that it may run on
    may_compute: bool  # False for one that has loaded no model nor a library to run one, such as a tunnel or a gateway


def server_name(url: str) -> str:
    """The host and port. Two paths at one address may well lead to the same engine."""
    endpoint = Endpoint.parse(url, {})
    return f"the server at {socket.gethostname() if endpoint.is_local else endpoint.host.lower()}:{endpoint.port}"


def all_cores() -> frozenset[int]:
    return frozenset(range(os.cpu_count() or 1))


def listener_at(url: str) -> Listener | None:
    """None for another machine's. One that can't be seen, as another user's can't, may compute on any core."""
    endpoint = Endpoint.parse(url, {})
    if not endpoint.is_local:
        return None
    with suppress(psutil.Error):
        for one in psutil.net_connections("tcp") if sys.platform == "linux" else ():
            if one.status == psutil.CONN_LISTEN and one.laddr and one.laddr.port == endpoint.port and one.pid:
                process = psutil.Process(one.pid)
                loaded = (Path(mapped.path).name for mapped in process.memory_maps())
                return Listener(frozenset(process.cpu_affinity() or ()), any(map(_OF_AN_ENGINE.search, loaded)))
    return Listener(all_cores(), may_compute=True)
