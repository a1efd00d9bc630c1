"""A request, ready to be sent."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from benchproof import __version__
from benchproof.engines.endpoint import Endpoint


@dataclass(frozen=True, slots=True)
class Job:
    path: str
    body: bytes
    max_tokens: int
    sent_for: Any = None  # the caller's own record of what this is
    follow_up: Callable[[str], "Job"] | None = None  # a conversation's next turn, given this one's reply


def request_head(endpoint: Endpoint, path: str) -> bytes:
    """The request up to the value of Content-Length."""
    defaults = {
        "Host": endpoint.authority,
        "User-Agent": f"benchproof/{__version__}",
        "Accept": "text/event-stream",
        "Accept-Encoding": "identity",
        "Content-Type": "application/json",
    }
    headers = {name.lower(): f"{name}: {value}\r\n" for name, value in (*defaults.items(), *endpoint.headers.items())}
    headers.pop("content-length", None)
    return f"POST {endpoint.target(path)} HTTP/1.1\r\n{''.join(headers.values())}Content-Length: ".encode()
