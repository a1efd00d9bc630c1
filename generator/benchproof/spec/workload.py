"""The spec's keys for a workload, and the points that it sweeps."""

import math
from itertools import product
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta

from benchproof.metrics import OF_TOKENS
from benchproof.record.types import Cell, LoadName
from benchproof.spec.fields import (
    FIXED_IN_A_RUN,
    Count,
    Counts,
    Name,
    Positive,
    Role,
    Section,
    Whole,
    doc,
    keys_with,
)
from benchproof.spec.slo import CAPACITY_OF, SEARCHED, Rate, Search, Slo

T = TypeVar("T")

OPEN_LOOP_S = 30
REPLY_TIMES = 25  # an open loop's arrivals last at least so many times as long as a reply, unless the spec says
LONGEST_OPEN_LOOP_S = 40 * OPEN_LOOP_S

_SWEEP = Meta(min_length=1, extra_json_schema={"uniqueItems": True})
Workers = Annotated[int, Meta(ge=1, le=1024)] | Literal["auto"]
Seconds = Annotated[float, Meta(gt=0, le=86_400)]

ApiName = Literal["chat", "completions", "responses", "messages", "embeddings", "rerank"]
WITHOUT_TOKENS = ("embeddings", "rerank")  # the APIs whose replies are not generated
WITH_TEMPLATE = ("chat", "responses", "messages")  # those that take a conversation
DOCUMENTS = 8  # for each query of `rerank`
MAX_TURNS = 1000
TimeUnit = Literal["s", "ms", "us", "ns"]
Pixels = Annotated[int, Meta(ge=16, le=8192)]


class Range(Section, frozen=True, kw_only=True):
    min: Annotated[Count, doc("The fewest tokens. Lengths are drawn evenly from `min` to `max`.")]
    max: Annotated[Count, doc("The most tokens.")]


class TurnRange(Section, frozen=True, kw_only=True):
    min: Annotated[int, Meta(ge=1, le=MAX_TURNS), doc("The fewest turns. They are drawn evenly from `min` to `max`.")]
    max: Annotated[int, Meta(ge=2, le=MAX_TURNS), doc("The most turns.")]


class TimeRange(Section, frozen=True, kw_only=True):
    min: Annotated[float, Meta(ge=0, le=86_400), doc("In seconds. Times are drawn evenly from `min` to `max`.")]
    max: Annotated[Seconds, doc("In seconds.")]


RANGES = (Range, TurnRange, TimeRange)


class Cancel(Section, frozen=True, kw_only=True):
    share_pct: Annotated[
        float,
        Meta(ge=0.01, lt=100),
        doc("The share of the requests that are chosen. Every variant gets the same ones."),
    ]
    after_s: Annotated[
        Seconds | TimeRange, doc("A chosen request is abandoned if it is still open after so long. A range draws it.")
    ]


class TraceMap(Section, frozen=True, kw_only=True):
    time: Annotated[Name | None, doc("The column with each request's arrival. A dot leads into an object.")] = None
    time_unit: Annotated[
        TimeUnit | None, doc("The unit of that column's numbers. Dates and Unix times show their own.")
    ] = None
    input_tokens: Annotated[
        Name | None, doc("The column with the prompt's length. Random words are then sent, and no bodies.")
    ] = None
    output_tokens: Annotated[Name | None, doc("The column with the reply's length.")] = None
    body: Annotated[Name | None, doc("The column with the whole request, its messages or its prompt.")] = None
    blocks: Annotated[Name | None, doc("The column with the ids of the prompt's blocks, as in `hash_ids`.")] = None
    session: Annotated[
        Name | Literal[False] | None,
        doc("The column with a session's id. Each turn waits for the reply before it. `false` ignores sessions."),
    ] = None
    part: Annotated[
        Name | Literal[False] | None,
        doc("The column that splits the results, such as the tenant. `false` leaves them whole."),
    ] = None
    named_parts: Annotated[
        Annotated[list[Name], Meta(max_length=32, extra_json_schema={"uniqueItems": True})],
        doc("The values of that column that may be shown by name. The others are private, and get numbers."),
    ] = []


class Images(Section, frozen=True, kw_only=True):
    count: Annotated[int, Meta(ge=1, le=100), doc("Images in each prompt.")] = 1
    width: Annotated[Pixels, doc("In pixels.")] = 512
    height: Annotated[Pixels, doc("In pixels.")] = 512


class Workload(Section, frozen=True, kw_only=True):
    title: Annotated[Name | None, doc("Its name on the page. Default: its key.", Role.DESCRIPTIVE)] = None
    description: Annotated[str | None, doc("What the workload stands for.", Role.DESCRIPTIVE)] = None
    group: Annotated[Name | None, doc("The group that its cells belong to.", Role.PROCEDURE)] = None
    variants: Annotated[list[Name] | None, doc("The variants to measure with it. Default: all.", Role.PROCEDURE)] = None
    api: Annotated[ApiName, doc("Which endpoint is called. `messages` is Anthropic's.")] = "chat"
    mix: Annotated[
        Annotated[dict[Name, Annotated[float, Meta(gt=0, le=1e9)]], Meta(min_length=2, max_length=32)] | None,
        doc("Other workloads, each with a weight. Their requests share this one's load, and each is reported."),
    ] = None

    dataset: Annotated[
        str | None, doc("A JSONL or ShareGPT file of prompts, relative to the project; or `builtin:chat`.")
    ] = None
    ignore_keys: Annotated[
        list[Name], doc("Keys of a dataset's lines, or of a trace's bodies, that are not to be sent.", Role.PROCEDURE)
    ] = []
    max_prompt_chars: Annotated[Count | None, doc("Leave out the dataset's entries that are longer than this.")] = None
    input_tokens: Annotated[
        Count | Counts | Range | None, doc("Random prompts of exactly this length. A list sweeps it; a range draws it.")
    ] = None
    prefix_tokens: Annotated[Count | None, doc("Tokens put before each prompt, and shared between prompts.")] = None
    prefixes: Annotated[Count | None, doc("How many different shared prefixes take turns. Default: 1.")] = None
    depth: Annotated[
        Whole | Annotated[list[Whole], _SWEEP] | None,
        doc("Tokens of context put before each prompt, and shared with no other. A list sweeps it."),
    ] = None
    images: Annotated[Images | None, doc("Generated images, put after each first prompt. No two are alike.")] = None
    batch_size: Annotated[
        Annotated[int, Meta(ge=1, le=10_000)] | None,
        doc(
            f"For `embeddings`, the texts in a request (default: 1). For `rerank`, the documents for each query "
            f"(default: {DOCUMENTS})."
        ),
    ] = None
    turns: Annotated[
        Annotated[int, Meta(ge=2, le=MAX_TURNS)] | TurnRange | None,
        doc(
            "Hold conversations of up to this many turns. A range draws it for each. `requests`, `warmup` and `rate` "
            "then count conversations."
        ),
    ] = None
    think_s: Annotated[
        Seconds | TimeRange | None, doc("The pause between a reply and the next turn. A range draws it. Default: none.")
    ] = None
    tool_result_tokens: Annotated[
        Count | Range | None,
        doc("The length of the result that each tool call gets. A range draws it. Default: one word."),
    ] = None
    tool_delay_s: Annotated[
        Seconds | TimeRange | None,
        doc("The time from a reply that calls tools to their results. A range draws it. Default: none."),
    ] = None
    cancel: Annotated[
        Cancel | None,
        doc("Abandon some requests, as users do. They are counted apart, and give no latency and no share of the SLO."),
    ] = None
    trace: Annotated[
        str | None, doc("A request log to replay, in CSV or JSON Lines: at its own pace, or scaled to `rate`.")
    ] = None
    trace_map: Annotated[TraceMap | None, doc("What the log's columns hold, where their names don't tell.")] = None
    trace_block_tokens: Annotated[
        Count | None, doc("The tokens that one id in `hash_ids` stands for. Default: 512.")
    ] = None

    output_tokens: Annotated[
        Count | Range | Literal["dataset"] | None,
        doc(
            "The most tokens in a reply. A range draws it, and `dataset` takes the length of the recorded reply. "
            "By default a trace or a dataset's line gives it. Where neither does, it is 128, or 1024 in sustained "
            "decode."
        ),
    ] = None
    ignore_eos: Annotated[bool, doc("Force every reply to `output_tokens`.")] = False
    temperature: Annotated[
        Annotated[float, Meta(ge=0, le=100)] | None, doc("The sampling temperature. Default: the server's.")
    ] = None
    top_p: Annotated[Annotated[float, Meta(gt=0, le=1)] | None, doc("Nucleus sampling. Default: the server's.")] = None
    top_k: Annotated[Annotated[int, Meta(ge=-1)] | None, doc("Top-k sampling. Default: the server's.")] = None
    extra_body: Annotated[dict[str, Any], doc("Further fields for every request. A null removes a field.")] = {}

    concurrency: Annotated[
        Count | Counts | None,
        doc("Closed loop: how many streams send at once. A list sweeps it. Default: 1.", Role.PROCEDURE),
    ] = None
    rate: Annotated[
        Rate | Annotated[list[Rate], _SWEEP] | None,
        doc("Open loop: arrivals a second. A list sweeps it.", Role.PROCEDURE),
    ] = None
    max_concurrency: Annotated[
        Count | None, doc("Open loop: the most requests open at once. Later arrivals wait, and the wait is timed.")
    ] = None
    arrivals: Annotated[
        Literal["constant", "poisson", "gamma"] | None, doc("Open loop: how arrivals are spaced. Default: `poisson`.")
    ] = None
    burstiness: Annotated[
        Annotated[float, Meta(ge=0.01, le=1000)] | None,
        doc("The shape of gamma arrivals: below 1 is burstier than Poisson, and above 1 is steadier."),
    ] = None
    duration_s: Annotated[
        Seconds | None,
        doc("With streams: sustained decode, counted over a window this long. In open loop: how long arrivals last."),
    ] = None
    requests: Annotated[
        Count | Annotated[list[Count], Meta(min_length=1)] | None,
        doc(
            "The requests in a round, or a list with a number for each concurrency or rate. By default a closed loop "
            f"sends four for each stream. An open loop's arrivals last {REPLY_TIMES} times as long as a reply, and at "
            f"least {OPEN_LOOP_S} seconds. Both send at least 16, and a search's probes may send more. A trace is "
            "replayed whole.",
            Role.PROCEDURE,
        ),
    ] = None
    requests_per_stream: Annotated[Count | None, doc("Requests in a round, for each stream.", Role.PROCEDURE)] = None
    tolerance_pct: Annotated[
        Annotated[float, Meta(ge=0, le=100)] | None,
        doc(
            "A higher `tolerance_pct` than the spec's, for this workload. It holds for new runs, and not for stored "
            "runs or imports.",
            Role.PROCEDURE,
        ),
    ] = None
    slo: Annotated[Slo | None, doc("Limits that each request should meet. They give goodput.", Role.YARDSTICK)] = None
    search: Annotated[Search | None, doc("Find the highest load that meets `slo`, in each round.")] = None

    warmup: Annotated[
        Whole | None,
        doc(
            "Requests sent before each round, and not recorded. Default: enough to reach its concurrency.",
            Role.PROCEDURE,
        ),
    ] = None
    timeout_s: Annotated[
        Positive | None, doc("The longest that a request may take. Default: no limit.", Role.PROCEDURE)
    ] = None
    stall_s: Annotated[
        Positive, doc("Open requests time out once none has got text for this long.", Role.PROCEDURE)
    ] = 600
    workers: Annotated[
        Workers | None, doc("Processes that share this load. Default: the spec's `workers`.", Role.PROCEDURE)
    ] = None
    assumed: Annotated[list[Name], doc("Keys whose values are guesses about an imported run.", Role.DESCRIPTIVE)] = []

    @property
    def load_kind(self) -> LoadName:
        if self.rate or self.trace or (self.search and self.search.over == "rate"):
            return "open"
        return "closed" if self.duration_s is None else "sustained"

    @property
    def has_tokens(self) -> bool:
        return self.api not in WITHOUT_TOKENS

    @property
    def further_texts(self) -> int:
        """Those that go into a request beside its prompt: the rest of a batch, or a query's documents."""
        return (self.batch_size or DOCUMENTS) if self.api == "rerank" else (self.batch_size or 1) - 1

    @property
    def most_turns(self) -> int:
        return _most(self.turns) or 1

    @property
    def mean_turns(self) -> float:
        return (self.turns.min + self.turns.max) / 2 if isinstance(self.turns, TurnRange) else self.most_turns

    @property
    def most_tool_result_tokens(self) -> int:
        return _most(self.tool_result_tokens) or 0

    @property
    def most_reply_tokens(self) -> int | None:
        return _most(self.reply_tokens)

    def may_have_part(self, name: str) -> bool:
        """Only its log tells which parts a trace has."""
        return bool(self.trace) or name in (self.mix or ())

    def streams(self, cell: Cell) -> int | None:
        """The most requests that may be open at once. None where only the server decides."""
        return cell.concurrency or self.max_concurrency

    def shares(self, total: int) -> dict[str, int]:
        """A mix's requests, as near to its weights as whole numbers go, and at least one for each part."""
        weights = self.mix or {}
        exact = {name: total * weight / sum(weights.values()) for name, weight in weights.items()}
        counts = {name: max(1, int(share)) for name, share in exact.items()}
        while over := sum(counts.values()) - max(total, len(counts)):
            movable = (name for name in counts if over < 0 or counts[name] > 1)
            counts[max(movable, key=lambda name: (counts[name] - exact[name]) * over)] -= 1 if over > 0 else -1
        return counts

    @property
    def reply_tokens(self) -> int | Range | Literal["dataset"]:
        if not self.has_tokens:
            return 0
        return self.output_tokens or (1024 if self.load_kind == "sustained" else 128)

    @property
    def scripted_warmup(self) -> int:
        """The warm-up requests that come before the timed ones in a round's script, and so decide which those are."""
        return 1 if self.warmup is None else self.warmup

    def cells(self, name: str, variant: str) -> list[Cell]:
        """A search, and a trace at its own pace, have a cell with no load."""
        streams = self.concurrency or (None if self.load_kind == "open" or self.search else 1)
        points = product(_swept(self.input_tokens), _swept(self.depth), _levels(self.rate), _levels(streams))
        return [
            Cell(group=self.group, variant=variant, workload=name, concurrency=n, rate=rate, length=length, depth=depth)
            for length, depth, rate, n in points
        ]

    @property
    def loads(self) -> list[float | None]:
        """The rates, or the concurrencies."""
        return [*_levels(self.rate)] if self.rate else [*_levels(self.concurrency or 1)]

    def can_have(self, metric: str) -> bool:
        """Whether its kind allows the metric. A search gives only a capacity and its cost."""
        if self.search:
            return metric in (CAPACITY_OF[self.search.over], "usd_per_mtok")
        if metric in ("goodput_req_s", "slo_attainment"):
            return self.slo is not None
        if metric == "cancelled":
            return bool(self.cancel or self.mix)
        if metric.startswith("cap_wait_"):
            return self.max_concurrency is not None
        if not self.has_tokens and metric in OF_TOKENS:
            return False
        return metric not in SEARCHED and (metric != "sustained_tok_s" or self.load_kind == "sustained")

    def loaded_cells(self, cell: Cell) -> list[Cell]:
        """The cells in which one of `cells` may be measured: itself, or a search's probes."""
        return [self.search.probe(cell, load) for load in self.search.loads()] if self.search else [cell]

    def possible_cells(self, name: str) -> list[Cell]:
        """Every cell that may be measured, with no variant."""
        return [loaded for cell in self.cells(name, "") for loaded in self.loaded_cells(cell)]

    def context_tokens(self, cell: Cell) -> int:
        """What goes before each prompt."""
        return (self.prefix_tokens or 0) + (self.depth if isinstance(self.depth, int) else cell.depth or 0)

    def longest_tokens(self, cell: Cell) -> int | None:
        """The most tokens of prompt and output in a request, where the spec alone tells."""
        prompt, reply = cell.length or _most(self.input_tokens), self.most_reply_tokens
        if prompt is None or reply is None:
            return None
        later_turn = max(prompt, self.most_tool_result_tokens) + reply
        return self.context_tokens(cell) + prompt + reply + (self.most_turns - 1) * later_turn

    def longest_prompt(self, cell: Cell) -> int | None:
        whole = self.longest_tokens(cell)
        return whole and whole - (self.most_reply_tokens or 0)

    def requests_given(self, cell: Cell) -> int | None:
        if isinstance(self.requests, list):
            return self.requests[self.loads.index(cell.rate or cell.concurrency)]
        if self.requests_per_stream:
            return self.requests_per_stream * (cell.concurrency or 1)
        if self.duration_s and cell.rate:
            return max(2, round(self.duration_s * cell.rate))
        return self.requests

    @property
    def is_sized_by_replies(self) -> bool:
        """Whether its rounds are open loops whose length the spec leaves to `open_loop_s`."""
        return self.load_kind == "open" and not (self.requests or self.duration_s or self.trace)

    def requests_at(self, cell: Cell, reply_s: float | None = None) -> int:
        """In sustained decode, the prompts that are made ready. A trace has a default of its own. Without `reply_s`,
        the time that a reply takes, an open loop's default is the least that it can be."""
        if reply_s is not None and self.search and self.slo and self.slo.ttft_ms:
            reply_s += self.slo.ttft_ms / 1000  # near the capacity, a reply waits about as long as it may
        usual = math.ceil(open_loop_s(reply_s) * cell.rate) if cell.rate else 4 * (cell.concurrency or 1)
        return self.requests_given(cell) or max(16, usual)

    def requests_in_full(self, cell: Cell, reply_s: float | None) -> int:
        """Of an open loop whose length the spec leaves open. A probe must also tell how rare its misses are."""
        steady = self.requests_at(cell, reply_s)
        if not self.search or not cell.rate:
            return steady
        return max(steady, min(self.search.least_requests, math.ceil(LONGEST_OPEN_LOOP_S * cell.rate)))

    def summary(self, cell: Cell) -> str:
        """What a round of the cell is, for the plan."""
        if search := self.search:
            text = f"a search over {search.over} from {search.min:g} to {search.max:g} in each round"
            if self.is_sized_by_replies:
                text += f", with probes of {search.least_requests:,} requests or more near the capacity"
            return text
        if self.load_kind == "sustained":
            return f"{self.duration_s:g} s of sustained decode a round"
        if self.trace and not self.requests_given(cell):
            return f"{f'{self.duration_s:g} s' if self.duration_s else 'all'} of {self.trace} a round"
        count = self.requests_at(cell)
        noun = "conversation" if self.turns else "request"
        parts = ", ".join(f"{share:,} of {name}" for name, share in self.shares(count).items()) if self.mix else ""
        cap = f", at most {self.max_concurrency:,} at once" if self.max_concurrency else ""
        least = "at least " if self.is_sized_by_replies else ""
        return f"{least}{count:,} {noun}{'s' if count != 1 else ''} a round{f' ({parts})' if parts else ''}{cap}"

    def settings(self) -> dict[str, Any]:
        """What was asked of the server, as plain data, with the defaults that decide a result."""
        settings: dict[str, Any] = {"api": self.api, "output_tokens": self.reply_tokens}
        if self.trace or self.mix or not self.has_tokens:
            del settings["output_tokens"]
        if self.load_kind == "open" and not self.trace:
            settings["arrivals"] = "poisson"
        settings |= msgspec.to_builtins(self)
        if self.search:
            settings["search"] = msgspec.structs.asdict(self.search)
        if self.images:
            settings["images"] = msgspec.structs.asdict(self.images)
        in_cells = ("group", "variants")
        return {k: v for k, v in settings.items() if k in keys_with(Workload, *FIXED_IN_A_RUN) and k not in in_cells}


def open_loop_s(reply_s: float | None) -> int:
    """How long arrivals last by default, where a reply takes `reply_s`. A queue needs many reply times to form in an
    empty server. The length goes up in whole steps, so that variants of about the same speed get the same round."""
    steps = 1 if reply_s is None else max(1, math.ceil(REPLY_TIMES * reply_s / OPEN_LOOP_S))
    return min(steps * OPEN_LOOP_S, LONGEST_OPEN_LOOP_S)


def _levels(value: T | list[T] | None) -> list[T | None]:
    return list(value) if isinstance(value, list) else [value]


def _most(count: object) -> int | None:
    return count.max if isinstance(count, Range | TurnRange) else count if isinstance(count, int) else None


def _swept(value: object) -> list[int | None]:
    return list(value) if isinstance(value, list) else [None]
