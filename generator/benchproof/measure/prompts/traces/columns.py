"""Finds which of a log's columns holds what: as `trace_map` says, or else by their names."""

from dataclasses import dataclass

from benchproof.errors import InputError, suggest
from benchproof.measure.prompts.traces.rows import Batch, as_json, plain
from benchproof.spec.workload import TimeUnit, TraceMap
from benchproof.text import wording
from benchproof.text.column_names import stated_units, words_of

WHOLE_ROW = ""  # as the column of the body: the row itself is the request
PROMPT_KEYS = ("messages", "prompt", "input", "text_input")

# The names that each key of `trace_map` goes by. One of an earlier group is preferred: in a log that has both a start
# and a timestamp, the timestamp is when the line was written.
_NAMES = {
    "time": (
        "arrival arrival_time arrived_at received_at start start_time started_at request_start request_start_time",
        "timestamp time ts datetime date_time created_at created time_local offset",
    ),
    "input_tokens": (
        "input_length input_tokens prompt_tokens context_tokens request_tokens prompt_length prompt_len input_len isl "
        "num_prefill_tokens",
    ),
    "output_tokens": (
        "output_length output_tokens completion_tokens generated_tokens response_tokens output_len osl "
        "num_decode_tokens",
    ),
    "blocks": ("hash_ids",),
    "session": ("session_id session conversation_id",),
    "part": ("tenant", "tenant_name", "tenant_id"),
}
_BODIES = ("body", "request", "request_body", "payload", "request.body")
_COLUMNS_NAMED = 12


@dataclass(frozen=True)
class Format:
    """A published trace. It is known by its columns, and its times count from its start in a unit of its own."""

    name: str
    columns: tuple[str, ...]
    time_unit: TimeUnit


MOONCAKE = Format("Mooncake", ("timestamp", "input_length", "output_length"), "ms")
BURST_GPT = Format("BurstGPT", ("Timestamp", "Request tokens", "Response tokens"), "s")


@dataclass(frozen=True, kw_only=True)
class Columns:
    format: Format | None
    time: str
    input_tokens: str | None  # None where bodies are sent
    output_tokens: str | None
    body: str | None
    blocks: str | None
    session: str | None
    part: str | None
    unused_session: str | None  # a column that looks like a session's id, and is not taken for one


def find_columns(first: Batch, given: TraceMap) -> Columns:
    names = _Names(first, given)
    known = next((one for one in (MOONCAKE, BURST_GPT) if names.has_all(one.columns)), None)
    if known and given.time and plain(given.time) != plain(known.columns[0]):
        known = None
    time, inputs, outputs = known.columns if known else (None, None, None)
    if (time := names.of("time", time)) is None:
        raise names.lacking("no column for the time of a request", "time: NAME")
    # Mooncake's format gives each prompt by its length and its blocks, and each arrival by its time alone.
    is_mooncake = known is MOONCAKE
    body = names.given("body") or (None if is_mooncake or given.input_tokens else names.body())
    inputs = names.of("input_tokens", inputs) if body is None else None
    if body is None and inputs is None:
        raise names.lacking("neither the prompts nor their lengths", "input_tokens: NAME", "body: NAME")
    session = names.given("session") if is_mooncake else names.of("session")
    return Columns(
        format=known,
        time=time,
        input_tokens=inputs,
        output_tokens=names.of("output_tokens", outputs),
        body=body,
        # The first rows need not have any blocks.
        blocks=(names.of("blocks") or "hash_ids") if body is None else None,
        session=session,
        part=names.of("part"),
        unused_session=next(iter(names.matches("session")), None) if not session and given.session is None else None,
    )


class _Names:
    def __init__(self, first: Batch, given: TraceMap) -> None:
        self._batch = first
        self._given = given
        self._paths = [path for path in first.paths() if path]
        self._by_plain = {plain(path): path for path in reversed(self._paths)}

    def has_all(self, columns: tuple[str, ...]) -> bool:
        return all(plain(column) in self._by_plain for column in columns)

    def given(self, key: str) -> str | None:
        if not (name := getattr(self._given, key)):
            return None
        if plain(name) not in self._by_plain and not any(self._batch.column(name)):
            raise InputError(
                f"{self._batch.name}: it has no column '{name}', which `trace_map` gives for `{key}`. "
                + suggest(name, self._paths)
            )
        return str(name)

    def of(self, key: str, of_format: str | None = None) -> str | None:
        if getattr(self._given, key) is not None:
            return self.given(key)
        if of_format:
            return self._by_plain[plain(of_format)]
        found = self.matches(key)
        if len(found) > 1 and any(self._batch.column(other) != self._batch.column(found[0]) for other in found):
            raise InputError(
                f"{self._batch.name}: {wording.listing(f'`{path}`' for path in found)} could each be the `{key}`. "
                f"Say which in the workload, as in `trace_map: {{{key}: {found[0]}}}`."
            )
        return found[0] if found else None

    def matches(self, key: str) -> list[str]:
        """The outermost columns with the best of its names."""
        for depth in sorted({path.count(".") for path in self._paths}):
            level = [path for path in self._paths if path.count(".") == depth]
            for group in _NAMES[key]:
                wanted = {plain(name) for name in group.split()}
                if found := [path for path in level if _bare(path, key) in wanted]:
                    return found
        return []

    def body(self) -> str | None:
        """A column counts only if it holds a prompt: a log may blank its prompts out, or have a request's URL."""
        for path in _BODIES:
            bodies = (as_json(value) for value in self._batch.column(path))
            if any(isinstance(body, dict) and any(map(body.get, PROMPT_KEYS)) for body in bodies):
                return self._by_plain[plain(path)]
        for key in PROMPT_KEYS:
            values = (value for value in self._batch.column(key) if value)
            if any(isinstance(value, list) or (isinstance(value, str) and not value.isdigit()) for value in values):
                return WHOLE_ROW
        return None

    def lacking(self, what: str, *remedies: str) -> InputError:
        columns = wording.listing((f"`{path[:40]}`" for path in self._paths), _COLUMNS_NAMED)
        maps = " or ".join(f"`trace_map: {{{remedy}}}`" for remedy in remedies)
        return InputError(f"{self._batch.name}: found {what} among {columns or 'its keys'}. Give the workload {maps}.")


def unit_in_name(column: str) -> TimeUnit | None:
    units: dict[str, TimeUnit] = {"s": "s", "ms": "ms", "us": "us", "ns": "ns"}
    return next((units[unit] for unit in stated_units(column) if unit in units), None)


def _bare(path: str, key: str) -> str:
    """A column's own name. That of a time may also give its unit or its zone."""
    name = path.rpartition(".")[2]
    if key == "time":
        name = "".join(word for word in words_of(name) if word not in ("unix", "epoch", "utc", "iso"))
    return plain(name)
