"""Launches any command that serves OpenAI-style completions."""

import json
import re
import shlex
from collections.abc import Iterator

from benchproof.engines.driver import Driver
from benchproof.spec.engine import Engine, applied_by
from benchproof.spec.fields import Problem

# Only known names are replaced, so braces in JSON arguments need no escaping.
_PLACEHOLDER = re.compile(r"\{(" + "|".join(("port", "host", r"options\.\w+", *Engine.__struct_fields__)) + r")\}")


class CommandDriver(Driver):
    """`{port}`, `{host}`, `{options.NAME}` and any engine key in braces are filled in. No shell is involved."""

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self.applies = frozenset({"command", *(name.partition(".")[0] for name in self._used())})

    def command(self, port: int) -> list[str]:
        values = self._values(port)
        return [_PLACEHOLDER.sub(lambda match: values[match[1]], word) for word in self._words()]

    def problems(self) -> Iterator[Problem]:
        if not self.engine.command:
            yield Problem((), "the command driver needs `command`, with `{port}` in it.", at_key=True)
            return
        try:
            self._words()
        except ValueError as error:
            yield Problem(("command",), f"it can't be split into words: {str(error).lower()}.")
        if "port" not in self._used():
            yield Problem(("command",), "it has no `{port}`. Put that where the server takes its port.")
        if "replicas" in self._used():
            yield Problem(("command",), "it uses `{replicas}`, but benchproof runs it once for each replica.")
        for name in self._used() - self._values(0).keys():
            yield Problem(("command",), f"it uses `{{{name}}}`, which is not set.")

    def declared(self) -> set[str]:
        return self.engine.settings().keys() - applied_by("client", "launch", "place") - self.applies

    def _words(self) -> list[str]:
        command = self.engine.command or []
        return shlex.split(command) if isinstance(command, str) else command

    def _used(self) -> set[str]:
        return set(_PLACEHOLDER.findall(str(self.engine.command)))

    def _values(self, port: int) -> dict[str, str]:
        options = {f"options.{name}": value for name, value in self.engine.options.items()}
        values = self.engine.settings() | options | {"port": port, "host": "127.0.0.1"}
        return {name: value if isinstance(value, str) else json.dumps(value) for name, value in values.items()}
