"""Launches any command that serves OpenAI-style completions."""

from collections.abc import Iterator
from dataclasses import asdict

from benchproof.engines.driver import SPLITTING_KEYS, Driver, Place
from benchproof.engines.flags import as_words
from benchproof.engines.placeholders import Placeholders
from benchproof.spec.engine import Engine, applied_by
from benchproof.spec.fields import Problem


class CommandDriver(Driver):
    """`{port}`, `{host}`, `{options.NAME}` and any engine key in braces are filled in. No shell is involved."""

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        used = self._placeholders(0).used(engine.command)
        self.applies = frozenset({"command", *SPLITTING_KEYS, *(name.partition(".")[0] for name in used)})

    def command(self, port: int) -> list[str]:
        return [*map(self._placeholders(port).fill, as_words(self.engine.command))]

    def problems(self) -> Iterator[Problem]:
        if not (command := self.engine.command):
            yield Problem((), "the command driver needs `command`, with `{port}` in it.", at_key=True)
            return
        try:
            as_words(command)
        except ValueError as error:
            yield Problem(("command",), f"it can't be split into words: {str(error).lower()}.")
        placeholders = self._placeholders(0)
        if "port" not in placeholders.used(command):
            yield Problem(("command",), "it has no `{port}`. Put that where the server takes its port.")
        if "replicas" in placeholders.used(command):
            yield Problem(("command",), "it uses `{replicas}`, but benchproof runs it once for each replica.")
        for name in placeholders.unset(command):
            yield Problem(("command",), f"it uses `{{{name}}}`, which is not set.")

    def declared(self) -> set[str]:
        return self.engine.settings().keys() - applied_by("client", "launch", "place") - self.applies

    def _placeholders(self, port: int) -> Placeholders:
        """A server that is one process has no use for a `{role}`, and its chat template may well hold one."""
        engine, own = self.engine, {"port": port, "host": self.place.host}
        if engine.prefill or engine.nodes or self.place.role != Place().role:
            own |= asdict(self.place) | {"nodes": engine.nodes or 1}
        return Placeholders(engine, own)
