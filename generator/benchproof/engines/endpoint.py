"""A running server's address, and ordinary HTTP calls to it. Measured requests never go through here."""

import ipaddress
import ssl
import time
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlsplit

if TYPE_CHECKING:
    import httpx2

MAX_REPLY_MB = 256
_URL_CHARACTERS = "/%:@!$&'()*+,;=?"


@dataclass(frozen=True)
class Endpoint:
    host: str
    port: int
    tls: bool = False
    prefix: str = ""  # the path before `/v1`
    query: str = field(default="", repr=False)
    headers: dict[str, str] = field(default_factory=dict, repr=False, hash=False)

    @classmethod
    def parse(cls, url: str, headers: dict[str, str]) -> "Endpoint":
        """Raises ValueError, with the reason, for a URL that can't name a server."""
        parts = urlsplit(url.strip())
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError("it must start with http:// or https:// and a host")
        if parts.username or parts.password:
            raise ValueError("it holds a user or password; use `api_key_env` or `headers`")
        if parts.path.rstrip("/").endswith("/completions"):
            raise ValueError("give the server's root, or the address up to `/v1`")
        tls = parts.scheme == "https"
        prefix = quote(parts.path.rstrip("/").removesuffix("/v1"), _URL_CHARACTERS)
        host = parts.hostname.encode("idna").decode()
        return cls(host, parts.port or (443 if tls else 80), tls, prefix, quote(parts.query, _URL_CHARACTERS), headers)

    @property
    def authority(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port == (443 if self.tls else 80) else f"{host}:{self.port}"

    @property
    def is_local(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    def target(self, path: str) -> str:
        """What follows the method in a request for `path`."""
        return (self.prefix + path or "/") + (f"?{self.query}" if self.query else "")

    def address(self, path: str) -> str:
        """For messages, so without the query, which may hold a key."""
        return f"{'https' if self.tls else 'http'}://{self.authority}{self.prefix}{path}"

    def call(self, path: str, body: Any = None, timeout_s: float = 10) -> "httpx2.Response":
        """GET, or POST with a JSON body. Raises ConnectionError if no whole reply comes in time."""
        import httpx2  # late: it is slow to import, and `plan` makes no call

        deadline, content = time.monotonic() + timeout_s, bytearray()
        try:
            # Proxies are bypassed, as they are by the load client.
            with httpx2.stream(
                "GET" if body is None else "POST",
                f"{'https' if self.tls else 'http'}://{self.authority}{self.target(path)}",
                json=body,
                headers=self.headers,
                timeout=timeout_s,
                verify=tls_context(),
                trust_env=False,
            ) as reply:
                # The library's timeout is for one read, which a reply that never ends would not meet.
                for piece in reply.iter_bytes():
                    content += piece
                    if time.monotonic() > deadline or len(content) > MAX_REPLY_MB * 2**20:
                        raise httpx2.ReadTimeout(f"the reply did not end within {timeout_s:g} s and {MAX_REPLY_MB} MB")
            headers = [pair for pair in reply.headers.raw if pair[0].lower() != b"content-encoding"]
            return httpx2.Response(reply.status_code, headers=headers, content=bytes(content), request=reply.request)
        except httpx2.HTTPError as error:
            raise ConnectionError(f"{self.prefix + path}: {str(error) or type(error).__name__}") from None

    def upload(self, path: str, file: Path, timeout_s: float) -> None:
        """Posts a file's bytes. Raises ConnectionError unless they are taken."""
        import httpx2

        try:
            with file.open("rb") as content:
                options: dict[str, Any] = {"timeout": timeout_s, "verify": tls_context(), "trust_env": False}
                httpx2.post(self.address(path), content=content, headers=self.headers, **options).raise_for_status()
        except httpx2.HTTPError as error:
            raise ConnectionError(f"{self.prefix + path}: {str(error) or type(error).__name__}") from None

    def read(self, path: str, timeout_s: float = 10) -> "httpx2.Response":
        """A GET that must succeed. Raises ConnectionError otherwise."""
        reply = self.call(path, timeout_s=timeout_s)
        if reply.status_code != 200:
            raise ConnectionError(f"{self.prefix + path} gave HTTP {reply.status_code}")
        return reply


@cache
def tls_context() -> ssl.SSLContext:
    """The system's trust store; SSL_CERT_FILE names another."""
    return ssl.create_default_context()
