"""The driver interface."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar

from benchproof.engines.endpoint import Endpoint
from benchproof.spec.engine import Engine
from benchproof.spec.fields import Problem

CONTINUOUS_USAGE = {"stream_options": {"include_usage": True, "continuous_usage_stats": True}}


@dataclass(frozen=True)
class EngineReport:
    """One server's own word on itself. A setting under one of the spec's names is checked against the spec."""

    version: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    model_revision: str | None = None
    kv_cache_tokens: int | None = None


@dataclass(frozen=True, kw_only=True)
class Counters:
    """What the engine calls its counts: each is a Prometheus sample's name, or a count in its replies."""

    path: str = "/metrics"
    drafts: str | None = None
    drafted_tokens: str | None = None
    accepted_tokens: str | None = None
    prefix_hits: str | None = None
    prefix_queries: str | None = None
    preemptions: str | None = None
    waiting: str | None = None  # a gauge
    drafts_in_log: str | None = None  # a pattern for a running total, where only the log has one

    @property
    def names(self) -> list[str]:
        speculation = (self.drafts, self.drafted_tokens, self.accepted_tokens)
        return list(filter(None, (*speculation, self.prefix_hits, self.prefix_queries, self.preemptions, self.waiting)))


class Driver:
    """Knows one kind of engine. A subclass gives `command`, and overrides the rest where it differs.

    With `url` in the spec benchproof attaches to that server, and `command` is not called.
    """

    applies: frozenset[str] = frozenset()
    """The engine keys that `command` turns into arguments. Any other is refused, never dropped."""

    aliases: ClassVar[dict[str, str]] = {}
    """Other spellings of the flags in `command`, so that `args` can't undo a recorded setting unnoticed."""

    counters: Counters | None = None
    uses_hardware: ClassVar[bool] = True  # False leaves GPUs, weights, `image` and `wrap` alone
    needs_gpu: ClassVar[bool] = False  # whether it takes a GPU even where the spec speaks of none
    loads_from_hub: ClassVar[bool] = False  # whether `model` may be a Hugging Face repository of safetensors
    keeps_entrypoint: ClassVar[bool] = False  # whether its image's entrypoint runs the command that it is given
    ready_path: ClassVar[str] = "/health"
    can_force_length: ClassVar[bool] = True
    running_count_fields: ClassVar[dict[str, Any]] = {}  # request fields that have each event count the tokens so far
    ignored_fields: ClassVar[frozenset[str]] = frozenset()  # request fields that it accepts and doesn't honour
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

    def describe(self, endpoint: Endpoint, log: str) -> EngineReport:
        """Called for each server once it is ready; an attached one has no log. An error here leaves a note."""
        return EngineReport()

    def files(self) -> dict[str, str]:
        """The text of each file that `command` names, by its path in the project."""
        return {}

    @property
    def request_fields(self) -> dict[str, Any]:
        """Further fields for every measured request."""
        return {}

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
