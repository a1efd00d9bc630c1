"""The gateway that a variant's `router` puts in front of its servers. It runs where benchproof does."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from benchproof.engines.deploy.api_key import FLAG_VARIABLE, with_key_flag
from benchproof.engines.deploy.invocation import Invocation
from benchproof.engines.endpoint import Endpoint
from benchproof.engines.flags import as_words, flag_names, flags, unless_given
from benchproof.engines.hosts.facts import LOOPBACK
from benchproof.engines.programs import at_home, find_program
from benchproof.spec.engine import SGLANG_ROUTER, Engine, Router
from benchproof.spec.fields import Problem

_PLACEHOLDER = re.compile(r"\{(host|port|side_port|model|urls|prefill_urls|decode_urls)\}")
_OWN_FLAGS = frozenset({"--host", "--port", "--worker-urls", "--prefill", "--decode"})


@dataclass(frozen=True)
class Backend:
    role: str
    url: str
    side_port: int


class Gateway:
    """The user's own command."""

    default_ready_path = "/health"
    install_hint = "Install it, or give its path."

    def __init__(self, engine: Engine, router: Router) -> None:
        self.engine, self.router = engine, router

    def problems(self) -> Iterator[Problem]:
        try:
            used = set(_PLACEHOLDER.findall(str([*as_words(self.router.command), *self.router.args])))
        except ValueError as error:
            yield Problem(("router",), f"it can't be split into words: {str(error).lower()}.")
            return
        needed = ("port", "prefill_urls", "decode_urls") if self.engine.prefill else ("port", "urls")
        if missing := [f"`{{{name}}}`" for name in needed if name not in used]:
            yield Problem(("router",), f"give `{SGLANG_ROUTER}`, or a command with {' and '.join(missing)} in it.")
        if self.router.executable:
            yield Problem(("router", "executable"), "your own command names its program. Remove this.", at_key=True)

    def invocation(self, port: int, side_port: int, backends: list[Backend]) -> Invocation:
        """A word that is only a list of URLs becomes a word for each. Within a word they are joined by commas."""
        values = {"host": [LOOPBACK], "port": [str(port)], "side_port": [str(side_port)]}
        values |= {"model": [str(self.engine.model)], "urls": [backend.url for backend in backends]}
        values |= {f"{role}_urls": [b.url for b in backends if b.role == role] for role in ("prefill", "decode")}

        def fill(text: str) -> str:
            return at_home(_PLACEHOLDER.sub(lambda match: ",".join(values[match[1]]), text))

        words = [*self._command(backends), *self.router.args]
        parts = (values[word[1:-1]] if _PLACEHOLDER.fullmatch(word) else [fill(word)] for word in words)
        env = {name: fill(value) for name, value in self.router.env.items()}
        return Invocation([word for part in parts for word in part], env)

    @property
    def program(self) -> str:
        return at_home(self._command([])[0])

    def has_backends(self, endpoint: Endpoint, count: int) -> bool:
        return True

    def _command(self, backends: list[Backend]) -> list[str]:
        return as_words(self.router.command)


class SglangRouter(Gateway):
    default_ready_path = "/readiness"
    install_hint = "Install it with `pip install sglang-router`, or set the router's `executable`."

    def problems(self) -> Iterator[Problem]:
        for index, name in enumerate(flag_names(self.router.args)):
            if name in _OWN_FLAGS:
                yield Problem(("router", "args", index), "benchproof sets this flag. Remove it here.")
        if self.engine.prefill and self.engine.driver != "sglang":
            message = f"{SGLANG_ROUTER} joins prefill and decode only for SGLang. Give your gateway's command."
            yield Problem(("router",), message)

    def invocation(self, port: int, side_port: int, backends: list[Backend]) -> Invocation:
        """With the key, it asks its clients for that, and gives it to its workers."""
        bare = super().invocation(port, side_port, backends)
        if self.engine.api_key_env is None:
            return bare
        program = find_program(self.program, bare.env) or self.program
        command = with_key_flag([program, *bare.command[1:]], "--api-key")
        return Invocation(command, bare.env, secrets={FLAG_VARIABLE: self.engine.api_key_env})

    def has_backends(self, endpoint: Endpoint, count: int) -> bool:
        """It calls itself ready with its first worker, and would send that one all of the load."""
        with suppress(ConnectionError, ValueError, LookupError, TypeError):
            return sum(bool(worker["is_healthy"]) for worker in endpoint.read("/workers").json()["workers"]) >= count
        return False

    def _command(self, backends: list[Backend]) -> list[str]:
        # Left alone, it serves its metrics on every interface, at a port that a second router would want too.
        metrics = unless_given({"--prometheus-host": "{host}", "--prometheus-port": "{side_port}"}, self.router.args)
        words = [self.router.executable or SGLANG_ROUTER, "launch", "--host", "{host}", "--port", "{port}"]
        if not self.engine.prefill:
            return [*words, *flags(metrics), "--worker-urls", "{urls}"]
        pairs = ([f"--{b.role}", b.url, *([str(b.side_port)] if b.role == "prefill" else [])] for b in backends)
        return [*words, *flags(metrics), "--pd-disaggregation", *(word for pair in pairs for word in pair)]


def gateway_of(engine: Engine) -> Gateway | None:
    if (router := engine.gateway) is None:
        return None
    return (SglangRouter if router.command in (SGLANG_ROUTER, [SGLANG_ROUTER]) else Gateway)(engine, router)
