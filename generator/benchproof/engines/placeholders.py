"""Fills a user's command with an engine's keys. Only known names are replaced, so JSON needs no escaping."""

import json
import re
from collections.abc import Mapping
from difflib import get_close_matches

from benchproof.spec.engine import Engine

# These keys are not filled in: a command that was written before they existed may have such words in braces.
_NOT_FILLED = {
    "nodes",
    "up",
    "down",
    "router",
    "hosts",
    "prefill",
    "decode",
    "node_args",
    "metrics_urls",
    "unrepresentative",
}


class Placeholders:
    """`{KEY}`, `{options.NAME}`, and the names in `own`. A shell keeps its `${NAME}`."""

    def __init__(self, engine: Engine, own: Mapping[str, object] | None = None, for_shell: bool = False) -> None:
        options = {f"options.{name}": value for name, value in engine.options.items()}
        values = engine.settings() | options | dict(own or {})
        self.values = {name: value if isinstance(value, str) else json.dumps(value) for name, value in values.items()}
        keys = (key for key in Engine.__struct_fields__ if key not in _NOT_FILLED)
        self._pattern = re.compile(
            (r"(?<!\$)" if for_shell else "") + r"\{(" + "|".join((*(own or ()), r"options\.\w+", *keys)) + r")\}"
        )

    def used(self, command: object) -> set[str]:
        return set(self._pattern.findall(str(command)))

    def unset(self, command: object) -> list[str]:
        return sorted(self.used(command) - self.values.keys())

    def mistyped(self, command: object) -> dict[str, str]:
        """Each word in braces that is nearly a key with a value, and that key."""
        words = re.findall(r"(?<!\$)\{([\w.-]+)\}", self._pattern.sub("", str(command)))
        keys = [name for name in self.values if self._pattern.fullmatch(f"{{{name}}}")]
        return {word: near for word in words for near in get_close_matches(word.lower(), keys, n=1, cutoff=0.85)}

    def fill(self, text: str) -> str:
        return self._pattern.sub(lambda match: self.values[match[1]], text)
