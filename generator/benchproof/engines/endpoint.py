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
# Each API's path after `/v1`. The first that a URL ends in is the one that it names.
ROUTES = {
    "chat": "/chat/completions",
    "completions": "/completions",
    "responses": "/responses",
    "messages": "/messages",
    "embeddings": "/embeddings",
    "rerank": "/rerank",
}
_URL_CHARACTERS = "/%:@!$&'()*+,;=?"


@dataclass(frozen=True)
class Endpoint:
    host: str
    port: int
    tls: bool = False
    prefix: str = ""  # the path before `/v1`
    query: str = field(default="", repr=False)
    headers: dict[str, str] = field(default_factory=dict, repr=False, hash=False)
    base: str | None = None  # what stands for `prefix` and `/v1`, where the URL was an endpoint's
    exact: str | None = None  # the one path for every API
    authorities: str | None = field(default=None, repr=False)  # PEM text; workers on other machines lack its file

    @classmethod
    def parse(
        cls, url: str, headers: dict[str, str], exact: bool = False, authorities: str | None = None
    ) -> "Endpoint":
        """Raises ValueError, with the reason, for a URL that can't name a server."""
        parts = urlsplit(url.strip())
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError("it must start with http:// or https:// and a host")
        if parts.username or parts.password:
            raise ValueError("it holds a user or password; use `basic_auth_env`, `api_key_env` or `headers`")
        tls, path, api = parts.scheme == "https", quote(parts.path, _URL_CHARACTERS), api_named_by(url)
        base = path.rstrip("/").removesuffix(ROUTES[api] if api else "")
        return cls(
            host=parts.hostname.encode("idna").decode(),
            port=parts.port or (443 if tls else 80),
            tls=tls,
            prefix="" if exact and not api else base.removesuffix("/v1"),
            query=quote(parts.query, _URL_CHARACTERS),
            headers=headers,
            base=base if api else None,
            exact=path if exact else None,
            authorities=authorities,
        )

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
        return (self._full(path) or "/") + (f"?{self.query}" if self.query else "")

    def address(self, path: str) -> str:
        """For messages, so without the query, which may hold a key."""
        return f"{'https' if self.tls else 'http'}://{self.authority}{self._full(path)}"

    def _full(self, path: str) -> str:
        route = path.removeprefix("/v1")
        if self.exact is not None and route != path and route in ROUTES.values():
            return self.exact
        return self.base + route if self.base is not None and path.startswith("/v1/") else self.prefix + path

    @property
    def unused_proxy(self) -> str | None:
        """A sentence on the proxy that other programs would reach it through."""
        from urllib.request import getproxies_environment, proxy_bypass

        proxies = getproxies_environment()
        scheme = next((name for name in ("https" if self.tls else "http", "all") if name in proxies), None)
        if scheme is None or proxy_bypass(self.authority):
            return None
        return (
            f"{scheme.upper()}_PROXY is set, but benchproof uses no proxy, as its delay would be timed as the server's"
        )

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
                verify=tls_context(self.authorities),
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
            raise ConnectionError(f"{self._full(path)}: {str(error) or type(error).__name__}") from None

    def upload(self, path: str, file: Path, timeout_s: float) -> None:
        """Posts a file's bytes. Raises ConnectionError unless they are taken."""
        import httpx2

        try:
            with file.open("rb") as content:
                trust = tls_context(self.authorities)
                options: dict[str, Any] = {"timeout": timeout_s, "verify": trust, "trust_env": False}
                httpx2.post(self.address(path), content=content, headers=self.headers, **options).raise_for_status()
        except httpx2.HTTPError as error:
            raise ConnectionError(f"{self._full(path)}: {str(error) or type(error).__name__}") from None

    def read(self, path: str, timeout_s: float = 10) -> "httpx2.Response":
        """A GET that must succeed. Raises ConnectionError otherwise."""
        reply = self.call(path, timeout_s=timeout_s)
        if reply.status_code != 200:
            raise ConnectionError(f"{self._full(path)} gave HTTP {reply.status_code}")
        return reply


def api_named_by(url: str) -> str | None:
    """The API whose endpoint the URL is. None for a server's root."""
    path = urlsplit(url.strip()).path.rstrip("/")
    return next((api for api, route in ROUTES.items() if path.endswith(route)), None)


@cache
def tls_context(authorities: str | None = None) -> ssl.SSLContext:
    """The system's trust store, or the one that SSL_CERT_FILE names, and any further authorities."""
    context = ssl.create_default_context()
    if authorities:
        context.load_verify_locations(cadata=authorities)
    return context
