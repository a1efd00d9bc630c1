"""The driver interface."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from benchproof.engines import weights
from benchproof.engines.endpoint import Endpoint
from benchproof.engines.hosts.facts import LOOPBACK
from benchproof.spec.engine import Engine
from benchproof.spec.fields import Problem

SPLITTING_KEYS = frozenset({"nodes", "prefill", "decode"})  # a driver that applies them goes by its `place`
CONTINUOUS_USAGE = {"stream_options": {"include_usage": True, "continuous_usage_stats": True}}
# Chat templates know the switch under one of these names, and ignore the other.
THINKING_OFF = {"chat_template_kwargs": {"thinking": False, "enable_thinking": False}}


@dataclass(frozen=True)
class EngineReport:
    """One server's own word on itself. A setting under one of the spec's names is checked against the spec."""

    version: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    model_revision: str | None = None
    kv_cache_tokens: int | None = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Place:
    """One process's part in its variant."""

    host: str = LOOPBACK  # the address to listen on
    role: Literal["server", "prefill", "decode"] = "server"
    rank: int = 0  # among the nodes of one server
    leader: str = LOOPBACK  # the address of rank 0
    leader_port: int = 0  # a free port there, at which the ranks can meet
    side_port: int = 0  # another, for the transfer of KV caches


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
    running: str | None = None  # a gauge of the requests being served
    kv_usage: str | None = None  # a gauge of the KV cache's share in use, from 0 to 1
    # The seconds that all requests have spent in the queue, in prefill and in decode, and how many have ended.
    waited_s: str | None = None
    prefill_s: str | None = None
    decode_s: str | None = None
    finished: str | None = None
    others: tuple[str, ...] = ()  # further samples, for the driver's `interpret`
    of_prompts: tuple[str, ...] = ()  # those among them that count prompts' tokens
    drafts_in_log: str | None = None  # a pattern for a running total, where only the log has one

    @property
    def names(self) -> list[str]:
        speculation = (self.drafts, self.drafted_tokens, self.accepted_tokens)
        prefixes = (self.prefix_hits, self.prefix_queries)
        times = (self.waited_s, self.prefill_s, self.decode_s, self.finished)
        return list(filter(None, (*speculation, *prefixes, self.preemptions, *self.gauges, *times, *self.others)))

    @property
    def gauges(self) -> tuple[str | None, ...]:
        return self.waiting, self.running, self.kv_usage

    def names_for(self, role: str) -> list[str]:
        """A decode worker counts each prompt again, with the cache that it was handed as hits or as misses."""
        again = (self.prefix_hits, self.prefix_queries, *self.of_prompts) if role == "decode" else ()
        return [name for name in self.names if name not in again]


class Driver:
    """Knows one kind of engine. A subclass gives `command`, and overrides the rest where it differs.

    With `url` in the spec benchproof attaches to that server, and `command` is not called.
    """

    applies: frozenset[str] = frozenset()
    """The engine keys that `command` turns into arguments. Any other is refused, never dropped."""

    key_flags: ClassVar[dict[str, str]] = {}
    """The flag of each key whose value goes to the engine as it is. `benchproof convert` reads it backwards."""

    aliases: ClassVar[dict[str, str]] = {}
    """Other spellings of the flags in `command`, so that `args` can't undo a recorded setting unnoticed."""

    takes_abbreviations: ClassVar[bool] = False
    """Whether the start of a long flag stands for the whole of it, as it does to Python's argparse."""

    counters: Counters | None = None
    uses_hardware: ClassVar[bool] = True  # False leaves GPUs, weights, `image` and `wrap` alone
    needs_gpu: bool = False  # whether it takes a GPU even where the spec speaks of none
    loads_from_hub: ClassVar[bool] = False  # whether `model` may be a Hugging Face repository of safetensors
    keeps_entrypoint: ClassVar[bool] = False  # whether its image's entrypoint runs the command that it is given
    image_prefix: ClassVar[tuple[str, ...]] = ()  # words to go before the command in a container
    takes_api_key: ClassVar[bool] = True  # False if the engine can't ask its clients for a key
    api_key_variable: ClassVar[str | None] = None  # where it reads that key; by default, the spec's `api_key_env`
    api_key_flag: ClassVar[str | None] = None  # for an engine that takes the key only on its command line
    ready_path: ClassVar[str] = "/health"
    can_force_length: ClassVar[bool] = True
    unforced_apis: ClassVar[frozenset[str]] = frozenset()  # those on which it ignores `ignore_eos` all the same
    running_count_fields: ClassVar[dict[str, Any]] = {}  # request fields that have each event count the tokens so far
    ignored_fields: ClassVar[frozenset[str]] = frozenset()  # request fields that it accepts and doesn't honour
    no_reasoning_fields: ClassVar[dict[str, Any]] = {}  # request fields that ask a model to answer at once
    default_tokenizer: ClassVar[str | None] = None
    model_owner: ClassVar[str | None] = None  # the `owned_by` of the models that it lists
    install_hint: ClassVar[str] = "Install it, or give its path."

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.place = Place()
        self.checks: frozenset[str] = frozenset()  # the spec's quality checks, by name

    def at(self, place: Place, engine: Engine) -> Self:
        """The driver of one process."""
        driver = type(self)(engine)
        driver.place, driver.checks = place, self.checks
        return driver

    @classmethod
    def recognises(cls, endpoint: Endpoint, owner: str | None) -> bool:
        """Whether a running server is of its engine. `owner` is that of the model, as `/v1/models` has it."""
        return owner is not None and owner == cls.model_owner

    def command(self, port: int) -> list[str]:
        """The command that serves on `place.host` at `port`. The spec's `args` are added to it."""
        raise NotImplementedError

    def key_values(self) -> dict[str, object]:
        """Each of `key_flags` with its key's value."""
        return {flag: getattr(self.engine, key) for key, flag in self.key_flags.items()}

    def environment(self, port: int) -> dict[str, str]:
        """Variables that go with `command`. The spec's `env` is laid over them."""
        return {}

    def problems(self) -> Iterator[Problem]:
        """What else stops this engine from being launched. Paths start at the engine's keys."""
        return iter(())

    def load(self, endpoint: Endpoint, root: Path) -> None:
        """For an engine that is ready before it has its model. Raises ConnectionError."""
        return

    def interpret(self, counts: dict[str, float], cut: bool) -> dict[str, float]:
        """A round's counts, under the names in `counters`. `cut` says that some replies did not reach their end."""
        return counts

    def why_unsupported(self, check: str, endpoint: Endpoint) -> str | None:
        """Why this server would fail a check whatever its model can do."""
        return None

    def describe(self, endpoint: Endpoint, log: str) -> EngineReport:
        """Called for each server once it is ready; an attached one has no log. An error here leaves a note."""
        return EngineReport()

    def is_path(self, model: str) -> bool:
        """Whether the name can only be that of local weights."""
        return weights.is_path(model)

    def prefers_consolidated(self, model: str) -> bool:
        """Whether it loads Mistral's `consolidated*.safetensors` from a repository that has the usual shards too."""
        return False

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
    def longest_prompt(self) -> tuple[int, Problem] | None:
        """A limit on a prompt's tokens besides `max_model_len`, and what to say of a workload that is over it."""
        return None

    @property
    def simulated(self) -> bool:
        """Whether the timings are made up. Every page with such results says so."""
        return False

    def declared(self) -> set[str]:
        """Engine keys that this driver takes as the author's description of the server."""
        return set()
