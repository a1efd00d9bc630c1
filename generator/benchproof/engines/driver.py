"""The driver interface."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar

from benchproof.engines.endpoint import Endpoint
from benchproof.spec.engine import Engine
from benchproof.spec.fields import Problem


@dataclass(frozen=True)
class EngineReport:
    """An engine's own word on itself."""

    version: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    model_revision: str | None = None


class Driver:
    """Knows one kind of engine. A subclass gives `command`, and overrides the rest where it differs.

    With `url` in the spec benchproof attaches to that server, and `command` is not called.
    """

    applies: frozenset[str] = frozenset()
    """The engine keys that `command` turns into arguments. Any other is refused, never dropped."""

    ready_path: ClassVar[str] = "/health"
    can_force_length: ClassVar[bool] = True
    default_tokenizer: ClassVar[str | None] = None
    install_hint: ClassVar[str] = "Install it, or give its path."

    def __init__(self, engine: Engine) -> None:
        self.engine = engine

    def command(self, port: int) -> list[str]:
        """The command that serves on 127.0.0.1 at `port`. The spec's `args` are added to it."""
        raise NotImplementedError

    def problems(self) -> Iterator[Problem]:
        """What else stops this engine from being launched. Paths start at the engine's keys."""
        return iter(())

    def describe(self, endpoint: Endpoint) -> EngineReport:
        """Called once the engine is ready. An OSError or ValueError leaves a note, and the run goes on."""
        return EngineReport()

    @property
    def served_model(self) -> str | None:
        """The `model` to name in requests."""
        return self.engine.model

    @property
    def simulated(self) -> bool:
        """Whether the timings are made up. Every page with such results says so."""
        return False

    def declared(self) -> set[str]:
        """Engine keys that this driver takes as the author's description of the server."""
        return set()
