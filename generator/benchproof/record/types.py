"""What a run stores. These types are the run format: a new field needs a default, and any other change
needs a new FORMAT_VERSION with an upgrade in the reader."""

from enum import Enum
from typing import Annotated, Any, Literal

from msgspec import Struct, structs

FORMAT_VERSION = 1
BUILTIN = "builtin:"  # starts the name of a source that comes with benchproof

Evidence = Literal["requests", "summary", "stated"]
FailureKind = Literal[
    "connect", "http", "rate-limited", "stream-error", "truncated", "timeout", "empty", "malformed", "client", "unknown"
]
LoadName = Literal["closed", "open", "sustained"]
Dropped = Literal["beaten", "slo", "flawed", "quality"]  # why a cell is out of a race
StopCause = Literal[Dropped, "settled", "stuck", "unasked", "limit"]
Settings = dict[str, Any]
# The kinds of text that are private unless a spec lists them under `disclose`.
TextKind = Literal["commands", "command-output", "variables", "errors", "questions", "imported-files"]
# A measured round with one of these as its status is kept, and a resumed run takes it again.
LOSSES = {"incomplete": "it lost a worker", "hung": "the server hung", "died": "the engine died"}


class Holds(Enum):
    """Marks a field that may hold a secret or a local path, and says how it is masked. No other field is touched."""

    TEXT = "free text, on which no result depends"
    LABEL = "text that must stay as distinct as it was"
    SETTINGS = "values under their names"
    REPORTED = "settings as an engine reports them, on which no comparison depends"
    WORKLOADS = "settings, by workload"
    COMMANDS = "lists of words"
    HASHES = "hashes under the paths of their files"
    RECORDS = "further records"


class Record(Struct, frozen=True, omit_defaults=True):
    """Fields at their default are left out of the file."""


class Cell(Record, frozen=True, kw_only=True):
    """Group x variant x workload x point. `length` and `depth` are set only where they are swept."""

    group: str | None = None
    variant: str
    workload: str
    concurrency: int | None = None
    rate: float | None = None
    length: int | None = None
    depth: int | None = None

    def of(self, variant: str) -> "Cell":
        """The same group, workload and point, for another variant."""
        return structs.replace(self, variant=variant)

    @property
    def context(self) -> int:
        """The swept tokens that a request has before it decodes."""
        return (self.depth or 0) + (self.length or 0)

    @property
    def key(self) -> str:
        """The cell as seeds, stored designs and anchors know it. It never changes: that would change the prompts."""
        forms = ("concurrency {}", "{:g} req/s", "length {}", "depth {}")
        values = (self.concurrency, self.rate, self.length, self.depth)
        point = ", ".join(form.format(value) for form, value in zip(forms, values, strict=True) if value is not None)
        return " / ".join(filter(None, (self.group, self.variant, self.workload, point)))

    @property
    def point(self) -> str:
        parts = (
            (self.concurrency, "concurrency {}"),
            (self.rate, "{:g} req/s"),
            (self.length, "length {}"),
            (self.depth, "depth {}"),
        )
        return ", ".join(form.format(value) for value, form in parts if value is not None)

    def __str__(self) -> str:
        return " / ".join(filter(None, (self.group, self.variant, self.workload, self.point)))


class Request(Record, frozen=True, kw_only=True, gc=False):
    """One request. Times are microseconds; `start_us` and `end_us` count from the round's start."""

    start_us: int | None = None  # where TTFT starts: the write, or in open loop the scheduled arrival
    end_us: int | None = None
    delay_us: int | None = None  # open loop: from the scheduled arrival to the write
    wait_us: int | None = None  # with `max_concurrency`: the part of that in which it waited for a place
    held_us: int | None = None  # in a trace's session: how far the reply before it put off its arrival
    part: str | None = None  # in a mix: the workload that it belongs to. In a trace: its label in `TraceShape.parts`
    turn: int | None = None  # in a conversation, from 1
    cancel_after_us: int | None = None  # it was chosen to be abandoned, if it was still open after so long
    cancelled: bool = False  # it was abandoned. It is then neither valid nor failed
    failure: FailureKind | None = None
    error: Annotated[str | None, Holds.TEXT] = None
    status: int | None = None
    finish_reason: str | None = None
    ttft_us: int | None = None
    answer_us: int | None = None  # as `ttft_us`, for the first text after any reasoning
    e2e_us: int | None = None
    events: int | None = None  # events with text, and later ones with a token that has none
    gaps_us: list[int] = []  # between those events; empty where their times were not kept
    chars: list[int] = []  # the length of each one's text
    event_tokens: list[int] = []  # each one's tokens, where the server counts them as it goes
    prompt_tokens: int | None = None
    output_tokens: int | None = None
    tokens_from: Literal["usage", "tokenizer"] | None = None
    cached_tokens: int | None = None
    reasoning_tokens: int | None = None  # among `output_tokens`, where the server tells
    reasoning_events: int = 0  # among `events`: those before the answer, or all of a reply that never reached one
    summary_events: int = 0  # all of those, if they only summarised the reasoning. They set no pace
    has_uncounted_reasoning: bool = False  # some reasoning was not streamed, and the server did not say how much
    tool_calls: int = 0
    unseen_tokens: int = 0  # among `output_tokens`: those known to have come early, and in no event of their own
    disputed_tokens: int | None = None  # a usage that the stream contradicts. `output_tokens` is then the stream's
    first_tokens: int | None = None  # those that came with the first text; only where the events were not kept
    text_chars: int | None = None  # likewise
    asked_prompt_tokens: int | None = None
    prompt_words: int | None = None  # in what the server was given to read, less a conversation's earlier replies
    forced_tokens: int | None = None
    asked_model: Annotated[str | None, Holds.LABEL] = None  # the name that the reply should give, if there is one
    model: Annotated[str | None, Holds.LABEL] = None  # the name that it gave
    repetition: float | None = None  # the share of the end of its text that repeats itself. None if it is too short
    # The engine's own account of this request's time, where its reply has one.
    server_queue_us: int | None = None
    server_prefill_us: int | None = None
    server_decode_us: int | None = None
    counters: dict[str, float] = {}  # the engine's own numbers for this reply
    replica: int = 0
    retried: bool = False
    prompt_sha256: str | None = None
    text_sha256: str | None = None
    prompt: Annotated[Any, Holds.TEXT] = None
    text: Annotated[str | None, Holds.TEXT] = None

    @property
    def is_valid(self) -> bool:
        return self.failure is None and not self.cancelled


# The label of a source's other count of the same tokens, which an importer gives only if the two disagree.
SECOND_COUNT = "second count"


class Figure(Record, frozen=True, kw_only=True):
    """A number that benchproof can't recompute from requests.

    Inside a round it belongs to that round. Elsewhere it belongs to `cell`, else to `variant`, else to
    the report. A cell's counts are totals over its rounds, and its other figures are medians.
    """

    metric: str
    value: float | None  # None: looked for and not found, with the reason in `note`
    evidence: Evidence = "summary"
    # the `name` of one of the run's sources, or the telemetry that read it
    source: Annotated[str | None, Holds.LABEL] = None
    cell: Cell | None = None
    variant: str | None = None
    group: str | None = None
    # tells apart figures of one metric and scope; for `failed`, the kind
    label: Annotated[str | None, Holds.LABEL] = None
    samples: int | None = None
    is_average: bool = False  # it was taken over rounds figure by figure, so it need not fit the others' formulas
    interval: tuple[float, float] | None = None  # at 95%
    unlisted: float | None = None  # of a measured KL: the probability of the tokens that the variant did not list
    resolution: float | None = None  # one unit of the last digit that the source printed
    definition: Annotated[str | None, Holds.LABEL] = None  # the source's own, where it is not the registry's
    title: Annotated[str | None, Holds.LABEL] = None  # with `unit`, describes a metric that is not in the registry
    unit: str | None = None
    note: Annotated[str | None, Holds.TEXT] = None
    reference_variant: str | None = None  # of a measured fidelity figure: whose scores it was set against
    reference_run: str | None = None  # and the run that has them, if that is another
    started: str | None = None  # of an imported cell's own figure: as a round's


class ClientLoad(Record, frozen=True, kw_only=True):
    """How late the client's loop ran a regular timer, and the share of a core that it used. With the kernel's
    clock, also how late it read what had arrived."""

    lag_p50_ms: float
    lag_p99_ms: float
    lag_max_ms: float
    cpu_share: float
    clock: Literal["kernel", "client"] | None = (
        None  # whose times the replies have. None, in earlier runs: the client's
    )
    read_delay_p50_ms: float = 0
    read_delay_p99_ms: float = 0
    read_delay_max_ms: float = 0
    end_delay_mean_ms: float = 0  # on a reply's last read, for which a closed loop's next request waits
    merged_segments: int = 0  # that waited unread until a later one came, and took its time
    merged_share: float = 0  # of the events with text, those that this made late
    merged_first_share: float = 0  # of the requests, those whose first text it made late


class Host(Record, frozen=True, kw_only=True):
    id: str  # a hash of the host's name, which is stored as a tag: it tells machines apart without naming them
    cpu: str | None = None
    cores: int | None = None
    memory_gib: float | None = None
    system: str | None = None


class Worker(Record, frozen=True, kw_only=True):
    """One of the processes that shared a round's load."""

    host: Annotated[Host, Holds.RECORDS]
    requests: int
    first_send_us: int | None = None  # from the workers' common start
    clock_offset_us: int | None = None  # its clock less benchproof's own, measured before the round
    clock_error_us: int | None = None  # the most that the offset can be wrong by
    client: ClientLoad | None = None
    # why its records are missing; its requests then stand as `client` failures
    lost: Annotated[str | None, Holds.TEXT] = None


class Round(Record, frozen=True, kw_only=True):
    """One measurement of a cell. A round that a tool only summarised has figures and no requests."""

    cell: Cell
    number: int
    launch: str | None = None
    load_kind: LoadName | None = None  # imports and older runs have none, and the analysis infers it
    started: str | None = None  # in ISO 8601; of an import, it may be only a day
    # of the prompts without their salt; where the replies' time lengthened the round, of its least length
    fingerprint: str | None = None
    salt: str | None = None  # went into the prompts' text, to keep them out of an attached server's cache
    source: Annotated[str | None, Holds.LABEL] = None
    # the source's own word on the round; if measured, one of LOSSES
    status: Annotated[str | None, Holds.LABEL] = None
    prompts: int | None = None  # of an import: how many the tool was told to send
    unsent: int = 0  # of a probe: the requests that were left out once its outcome was clear
    window_us: tuple[int, int] | None = None  # sustained decode: where tokens are counted
    prompts_repeated: int | None = None  # prompts that this launch had already been sent
    shared_prompt_share: float | None = None  # the share of prompt text that could hit a prefix cache
    client: ClientLoad | None = None  # with several workers, the worst of each figure
    workers: Annotated[list[Worker], Holds.RECORDS] = []
    notes: Annotated[list[str], Holds.TEXT] = []
    figures: Annotated[list[Figure], Holds.RECORDS] = []
    # the telemetry's `queue_depth` and `power_w`, each as microseconds from the round's start and a reading
    samples: dict[str, list[tuple[int, float]]] = {}
    requests: Annotated[list[Request], Holds.RECORDS] = []

    @property
    def is_lost(self) -> bool:
        return self.status in LOSSES

    @property
    def worker_count(self) -> int:
        """The processes that sent a measured round's load. `workers` is empty where benchproof's own process did."""
        return len(self.workers) or 1


class Expected(Record, frozen=True, kw_only=True):
    """What a reply is judged against: a rule of `scoring.rules` with its parameters, or another program's name."""

    rule: str
    values: Annotated[dict[str, Any], Holds.TEXT] = {}


MOST_QUESTION_CHARS = 2000


class Case(Record, frozen=True, kw_only=True):
    name: Annotated[str, Holds.TEXT]
    passed: bool
    reason: Annotated[str, Holds.TEXT]
    reply: Annotated[str | None, Holds.TEXT] = None  # None: the request got an error, or lm-eval no text
    calls: Annotated[list[dict[str, Any]], Holds.TEXT] = []  # to tools; `reply` ends with them too
    cut_off: bool = False  # the reply reached max_tokens
    unmarked: bool = False  # the reply did not mark its answer, and failed. An earlier release searched its prose
    expected: Annotated[Expected | None, Holds.RECORDS] = None
    fingerprint: str | None = None  # a hash of what was asked and expected, by which two variants' cases are paired
    question: Annotated[str | None, Holds.TEXT] = None  # of a task's case, cut short if it is long


class Check(Record, frozen=True, kw_only=True):
    """A quality check of one variant: `passed` of `total`, or the reason that it could not be done."""

    name: str
    variant: str
    group: str | None = None
    passed: int | None = None
    total: int | None = None
    unsupported: Annotated[str | None, Holds.TEXT] = None
    evidence: Evidence = "requests"
    source: Annotated[str | None, Holds.LABEL] = None
    note: Annotated[str | None, Holds.TEXT] = None
    cases: Annotated[list[Case], Holds.RECORDS] = []
    suite: str | None = None  # the spec's name for a check that gives several results, such as `lm_eval`

    @property
    def unmarked(self) -> int:
        """The replies that marked no answer."""
        return sum(case.unmarked for case in self.cases)

    @property
    def labels(self) -> set[str]:
        """Those by which a claim can mean it: `gsm8k/strict-match` goes by `gsm8k` and `lm_eval` too."""
        return {self.name, self.suite, self.name.partition("/")[0]} if self.suite else {self.name}


class Findings(Record, frozen=True, kw_only=True):
    """The figures and checks that belong to no round."""

    figures: Annotated[list[Figure], Holds.RECORDS] = []
    checks: Annotated[list[Check], Holds.RECORDS] = []


class Gpu(Record, frozen=True, kw_only=True):
    name: str
    uuid: str | None = None
    driver_version: str | None = None
    power_limit_w: float | None = None


class Placed(Record, frozen=True, kw_only=True):
    """One of a launch's commands, and where it ran."""

    name: str  # such as `Replica 1`, `The router` or `up`
    host: Annotated[Host | None, Holds.RECORDS] = None  # None: where benchproof ran
    devices: list[str] = []
    env: Annotated[Settings, Holds.SETTINGS] = {}  # what it got beside benchproof's own


class ModelShape(Record, frozen=True, kw_only=True):
    """What a model's work follows from. Parameters are those of matrices, over all layers."""

    architecture: str
    layers: int
    dense_parameters: int  # those that every token uses: attention, dense layers and shared experts
    head_parameters: int
    expert_parameters: int = 0  # of one routed expert
    experts: int = 0
    experts_per_token: int = 0
    kv_heads: int
    kv_elements: int  # for a token, in one layer
    pair_flops: int  # for a query and a key, in one layer
    windowed_layers: int = 0
    window: int = 0

    @property
    def active_parameters(self) -> int:
        """Those that one token uses, without the output head."""
        return self.dense_parameters + self.experts_per_token * self.expert_parameters


class Roofline(Record, frozen=True, kw_only=True):
    """What a launch's ceiling rests on, or why it has none."""

    why_none: str | None = None
    why_no_mbu: str | None = None
    shape: ModelShape | None = None
    weight_bytes: float = 0  # that every step reads, with the output head and without the routed experts
    expert_bytes: float = 0  # of one routed expert, over all layers
    kv_element_bytes: float = 0  # with the copies that tensor parallelism makes
    speculates: bool = False
    replicas: int = 1
    devices: int = 1  # over all replicas
    bandwidth_gb_s: float | None = None  # this and the next are of one device
    tflops: float | None = None
    peak_source: str | None = None


class Launch(Record, frozen=True, kw_only=True):
    """One start of a variant's engine, one attachment to it, or a set-up as an imported source gives it."""

    id: str
    variant: str
    group: str | None = None
    mode: Literal["launched", "attached", "imported"]
    settings: Annotated[Settings, Holds.SETTINGS] = {}  # under the spec's names for engine keys
    declared: list[str] = []  # settings that are the author's word: benchproof did not apply them
    masked: dict[str, str] = {}  # a tag for each setting that is hidden; see `record.tags`
    simulated: bool = False
    started: str | None = None
    startup_s: float | None = None
    host: Annotated[Host | None, Holds.RECORDS] = None  # where the engine ran; None behind a `url`, or if imported
    gpus: list[Gpu] = []
    gpu_count: int | None = None
    roofline: Roofline | None = None
    commands: Annotated[list[list[str]], Holds.COMMANDS] = []
    processes: Annotated[list[Placed], Holds.RECORDS] = []  # one for each command; older runs have none
    # the SHA-256 of each input that its keys name, by path; of a private one, a tag under a tag
    files: Annotated[dict[str, str], Holds.HASHES] = {}
    named_by: Annotated[dict[str, str], Holds.HASHES] = {}  # the key that names each of those; in older runs, `up`
    outputs: Annotated[list[str], Holds.LABEL] = []  # the files that its keys name, and that it made or removed
    engine_version: Annotated[str | None, Holds.LABEL] = None
    engine_settings: Annotated[Settings, Holds.REPORTED] = {}  # the engine's own word
    model_revision: Annotated[str | None, Holds.LABEL] = None
    draft_revision: Annotated[str | None, Holds.LABEL] = None
    image_digest: Annotated[str | None, Holds.LABEL] = None
    logs: list[str] = []
    error: Annotated[str | None, Holds.TEXT] = None
    # the error without the end of the engine's log; older runs have none
    cause: Annotated[str | None, Holds.TEXT] = None
    notes: Annotated[list[str], Holds.TEXT] = []

    @property
    def is_brought_up(self) -> bool:
        """Whether its commands and logs are those of the user's own `up` and `down`."""
        return "up" in self.settings


class Source(Record, frozen=True, kw_only=True):
    """A file that the run depends on. `stored` is its place in the run; `withheld` says why it has none."""

    name: Annotated[str, Holds.LABEL]
    kind: Literal["dataset", "tokenizer", "import", "map", "outside"]
    sha256: str | None = None
    url: Annotated[str | None, Holds.LABEL] = None
    stored: str | None = None
    withheld: str | None = None
    format: str | None = None


class Lengths(Record, frozen=True, kw_only=True):
    median: int
    p99: int
    most: int
    unit: Literal["tokens", "characters"] = "tokens"


class TraceShape(Record, frozen=True, kw_only=True):
    """All that a run keeps of a request log, beside its hash. It describes the stretch that is replayed."""

    requests: int
    logged: int  # the requests of the whole log that can be replayed
    left_out: int = 0  # those that can't, having no prompt or no reply
    span_s: float | None = None  # None if the unit of its times is not known. It then has no rates either
    mean_req_s: float | None = None
    peak_req_s: float | None = None
    peak_window_s: int | None = None  # over which the peak is counted
    prompts: Lengths
    replies: Lengths | None = None
    sessions: int = 0
    parts: dict[str, int] = {}  # the requests of each, under a label that is no name from the log


class Client(Record, frozen=True, kw_only=True):
    version: str
    source_sha256: str
    python: str
    host: Annotated[Host | None, Holds.RECORDS] = None


class Batch(Record, frozen=True, kw_only=True):
    """Rounds that some cells take in turns. A number means one turn, so a cell that sat a batch out skips its own."""

    first: int
    last: int
    cells: list[Cell]


class Stopping(Record, frozen=True, kw_only=True):
    """The rule of a run whose length depends on results. It is fixed before they are known."""

    rule: Literal["sequential", "extension"]
    looks: list[int]  # the rounds after which the results may be looked at
    confidence: float  # of each interval, so that all the looks together stay honest
    extends: list[str] = []  # the runs whose rounds it pools with, oldest first


class Stop(Record, frozen=True, kw_only=True):
    cell: Cell
    cause: StopCause
    text: Annotated[str, Holds.TEXT]


class Look(Record, frozen=True, kw_only=True):
    """What a stopping rule decided after a round."""

    after: int
    stops: Annotated[list[Stop], Holds.RECORDS] = []
    next: Batch | None = None


class Manifest(Record, frozen=True, kw_only=True):
    format_version: int
    report: str
    run: str
    kind: Literal["measured", "imported"]
    status: Literal["running", "stopped", "finished"]
    started: str
    ended: str | None = None
    stop_reason: Annotated[str | None, Holds.TEXT] = None
    client: Annotated[Client, Holds.RECORDS]
    earlier_runs: dict[str, str | None] = {}  # id -> digest; None for one that could still change
    earlier_count: int = 0  # all the runs before it, of which it may list only the latest
    overrides: Annotated[list[str], Holds.TEXT] = []
    only: list[str] = []
    design: Settings = {}  # what the spec declared before the results were known
    planned: list[Cell] = []
    planned_rounds: int | None = None  # before any look
    first_round: int = 1
    stopping: Stopping | None = None  # None: the planned rounds, and one look at the end
    looks: Annotated[list[Look], Holds.RECORDS] = []
    checked_as: dict[str, str] = {}  # a variant -> the one that took the checks for it
    interleaved: bool | None = None  # variants took turns on one host; None if unknown
    workloads: Annotated[dict[str, Settings], Holds.WORKLOADS] = {}  # under the spec's names for workload keys
    traces: dict[str, TraceShape] = {}  # by workload
    launches: Annotated[list[Launch], Holds.RECORDS] = []
    sources: Annotated[list[Source], Holds.RECORDS] = []
    # by dataset: the start of each image file's hash, in the dataset's order and without the files' names
    image_marks: Annotated[dict[str, str], Holds.HASHES] = {}
    masked: dict[str, str] = {}  # a tag for each key of the spec that is hidden
    disclosed: list[TextKind] | None = None  # the private text that it keeps; None for an older run, which keeps all
    replaces: list[str] = []  # earlier imports that this one corrects
    credit: Annotated[str | None, Holds.TEXT] = None  # whose measurements these are
    measured_on: str | None = None  # an import's date of measurement, where the source gives it; of several, the last
    notes: Annotated[list[str], Holds.TEXT] = []
    measured_from: str | None = None  # and the first

    @property
    def extends(self) -> list[str]:
        return self.stopping.extends if self.stopping else []

    @property
    def batches(self) -> list[Batch]:
        """All that the run has set out to measure."""
        last = self.first_round - 1 + (self.planned_rounds or 0)
        opening = Batch(first=self.first_round, last=last, cells=self.planned)
        return [opening, *(look.next for look in self.looks if look.next)]

    @property
    def stops(self) -> dict[Cell, tuple[int, Stop]]:
        """The decision that ended each cell, with the round that it followed."""
        found: dict[Cell, tuple[int, Stop]] = {}
        for look in self.looks:
            found |= {stop.cell: (look.after, stop) for stop in look.stops}
            for cell in look.next.cells if look.next else ():
                found.pop(cell, None)
        return found


class Begun(Record, frozen=True, kw_only=True):
    """A line of the journal: a round was begun."""

    cell: Cell
    number: int
    time: str
