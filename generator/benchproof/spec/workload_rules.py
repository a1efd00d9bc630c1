"""What stops a workload from being measured. A workload that only describes an import need not pass."""

from collections.abc import Iterator

from benchproof.spec.fields import Problem
from benchproof.spec.slo import Slo
from benchproof.spec.workload import Range, Workload

MAX_REQUESTS = 2_000_000

# Each row is a key, the keys that can't stand beside it, and why.
_CLASHES = (
    ("rate", ("concurrency", "requests_per_stream"), "an open loop has no streams"),
    ("search", ("rate", "concurrency"), "the search chooses the load"),
    ("dataset", ("input_tokens",), "each gives the prompts"),
    ("requests", ("requests_per_stream", "duration_s"), "each gives the size of a round"),
    ("duration_s", ("requests_per_stream",), "each gives the size of a round"),
    ("trace", ("dataset", "input_tokens", "output_tokens", "prefix_tokens", "depth"), "the trace gives the lengths"),
    ("trace", ("concurrency", "requests_per_stream", "arrivals", "turns"), "the trace gives the arrivals"),
)
_NEEDS = (
    ("search", "slo"),
    ("prefixes", "prefix_tokens"),
    ("think_s", "turns"),
    ("trace_block_tokens", "trace"),
    ("max_prompt_chars", "dataset"),
)
# Request fields that `extra_body` may not set, with the key that does.
_OWN_FIELDS = {
    "model": "the engine's `model`",
    "prompt": "`dataset`",
    "messages": "`dataset`",
    "max_tokens": "`output_tokens`",
    "max_completion_tokens": "`output_tokens`",
    "ignore_eos": "`ignore_eos`",
    "temperature": "`temperature`",
    "top_p": "`top_p`",
    "top_k": "`top_k`",
}


def workload_problems(workload: Workload) -> list[Problem]:
    """Paths start at the workload."""
    problems = [*_key_problems(workload), *_prompt_problems(workload), *_load_problems(workload)]
    return problems or list(_size_problems(workload))


def _key_problems(workload: Workload) -> Iterator[Problem]:
    given = {key for key in workload.__struct_fields__ if getattr(workload, key) is not None}
    for key, others, reason in _CLASHES:
        for other in others:
            if {key, other} <= given:
                yield Problem((other,), f"give `{key}` or `{other}`, not both: {reason}.", at_key=True)
    for key, needed in _NEEDS:
        if key in given and needed not in given:
            yield Problem((key,), f"it needs `{needed}`.", at_key=True)
    for field, value in workload.extra_body.items():
        if field in _OWN_FIELDS:
            yield Problem(("extra_body", field), f"set this with {_OWN_FIELDS[field]}.", at_key=True)
        elif field == "stream" or (field == "n" and value != 1):
            yield Problem(("extra_body", field), "each request is timed as one stream. Remove it.", at_key=True)


def _prompt_problems(workload: Workload) -> Iterator[Problem]:
    if not (workload.dataset or workload.input_tokens or workload.trace):
        message = "it has no prompts. Give `dataset` (`builtin:chat` is one), `input_tokens` or `trace`."
        yield Problem((), message, at_key=True)
    for key, value in (("input_tokens", workload.input_tokens), ("output_tokens", workload.output_tokens)):
        if isinstance(value, Range) and value.min > value.max:
            yield Problem((key, "max"), f"must be at least `min`, which is {value.min}.")
    if workload.output_tokens == "dataset" and not workload.dataset:
        yield Problem(("output_tokens",), "it needs `dataset`.")
    if workload.turns and workload.api != "chat":
        yield Problem(("turns",), "conversations need `api: chat`.", at_key=True)


def _load_problems(workload: Workload) -> Iterator[Problem]:
    if workload.arrivals and not workload.open_loop:
        yield Problem(("arrivals",), "it needs `rate`, or a search over it.", at_key=True)
    if (workload.arrivals == "gamma") != (workload.burstiness is not None):
        key = "arrivals" if workload.arrivals == "gamma" else "burstiness"
        yield Problem((key,), "`arrivals: gamma` and `burstiness` go together.", at_key=True)
    if workload.slo == Slo():
        yield Problem(("slo",), "give at least one of ttft_ms, tpot_ms and e2e_ms.", at_key=True)
    for key in ("slo", "turns"):
        if workload.sustained and getattr(workload, key):
            yield Problem((key,), "sustained decode cuts requests off. Use `requests`, not `duration_s`.", True)
    if workload.search:
        yield from workload.search.problems()
        if workload.trace and workload.search.over != "rate":
            yield Problem(("search", "over"), "a trace can be searched over `rate` only.")
        if workload.requests_per_stream and workload.search.over == "rate":
            yield Problem(("requests_per_stream",), "an open loop has no streams. Use `duration_s`.", at_key=True)
    levels = len(workload.loads)
    if isinstance(workload.requests, list) and (workload.search or len(workload.requests) != levels):
        wanted = "a search takes one number" if workload.search else f"give one for each load, {levels} in all"
        yield Problem(("requests",), f"it lists {len(workload.requests)}: {wanted}.")


def _size_problems(workload: Workload) -> Iterator[Problem]:
    for cell in workload.possible_cells(""):
        requests, streams = workload.requests_at(cell), cell.concurrency or 1
        if requests < streams:
            yield Problem(("requests",), f"{requests} requests can't fill {streams} streams. Raise it.")
            return
        if (requests + workload.warmup) * (workload.turns or 1) > MAX_REQUESTS:
            yield Problem((), f"a round at {cell.point} is over the limit of {MAX_REQUESTS:,} requests.", True)
            return
