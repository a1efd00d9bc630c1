"""The rules on which of a workload's keys go together. One that only describes an import need not pass them."""

from collections.abc import Iterator, Mapping

import msgspec

from benchproof.spec.fields import KeyPath, Problem
from benchproof.spec.slo import Slo
from benchproof.spec.workload import RANGES, WITH_TEMPLATE, WITHOUT_TOKENS, Workload

MAX_ROUND_GIGAPIXELS = 4
MAX_REQUESTS = 2_000_000
# Each row is a key, the keys that can't stand beside it, and why.
_CLASHES = (
    ("rate", ("concurrency", "requests_per_stream"), "an open loop has no streams"),
    ("search", ("rate", "concurrency"), "the search chooses the load"),
    ("dataset", ("input_tokens",), "each gives the prompts"),
    ("requests", ("requests_per_stream", "duration_s"), "each gives the size of a round"),
    ("duration_s", ("requests_per_stream",), "each gives the size of a round"),
    ("trace", ("dataset", "input_tokens", "prefix_tokens", "depth"), "the trace gives the lengths"),
    ("trace", ("concurrency", "requests_per_stream", "arrivals", "turns"), "the trace gives the arrivals"),
    ("trace", ("images", "batch_size"), "the trace gives the prompts"),
)
_NEEDS = (
    ("search", "slo"),
    ("prefixes", "prefix_tokens"),
    ("think_s", "turns"),
    ("tool_result_tokens", "turns"),
    ("tool_delay_s", "turns"),
    ("trace_map", "trace"),
    ("trace_block_tokens", "trace"),
    ("max_prompt_chars", "dataset"),
)
# Request fields that `extra_body` may not set, with the key that does.
_OWN_FIELDS = {
    "model": "the engine's `model`",
    "prompt": "`dataset`",
    "messages": "`dataset`",
    "max_tokens": "`output_tokens`",
    "max_completion_tokens": "`output_tokens`, and name the field with the engine's `max_tokens_field`",
    "ignore_eos": "`ignore_eos`",
    "temperature": "`temperature`",
    "top_p": "`top_p`",
    "top_k": "`top_k`",
}
_OWN_FIELDS_OF = {
    "responses": {"input": "`dataset`", "max_output_tokens": "`output_tokens`"},
    "embeddings": {"input": "`dataset`"},
    "rerank": {"query": "`dataset`", "documents": "`dataset`"},
}
_SAMPLING = ("output_tokens", "ignore_eos", "temperature", "top_p", "top_k")
_PROMPTS = ("dataset", "ignore_keys", "max_prompt_chars", "input_tokens", "prefix_tokens", "prefixes", "depth", "trace")
_CONVERSATIONS = ("turns", "think_s", "tool_result_tokens", "tool_delay_s")
_OF_A_PART = ("api", *_PROMPTS, "images", "batch_size", *_CONVERSATIONS, *_SAMPLING, "extra_body", "cancel")
_WITH_RANGES = ("input_tokens", "output_tokens", *_CONVERSATIONS)


def workload_problems(workload: Workload, others: Mapping[str, Workload]) -> list[Problem]:
    """What stops it from being measured. Paths start at its keys."""
    own = _mix_problems(workload, others) if workload.mix else (*_prompt_problems(workload), *_api_problems(workload))
    problems = [*_key_problems(workload), *own, *_load_problems(workload)]
    return problems or list(_round_problems(workload, [others[name] for name in workload.mix or ()] or [workload]))


def _given(workload: Workload) -> set[str]:
    """The keys that are not at their defaults."""
    return set(msgspec.to_builtins(workload))


def _key_problems(workload: Workload) -> Iterator[Problem]:
    given = _given(workload)
    for key, others, reason in _CLASHES:
        for other in others:
            if {key, other} <= given:
                yield Problem((other,), f"give `{key}` or `{other}`, not both: {reason}.", at_key=True)
    for key, needed in _NEEDS:
        if key in given and needed not in given:
            yield Problem((key,), f"it needs `{needed}`.", at_key=True)
    if workload.ignore_keys and not (workload.dataset or workload.trace):
        yield Problem(("ignore_keys",), "it needs `dataset`.", at_key=True)
    if (columns := workload.trace_map) and columns.body and columns.input_tokens:
        message = "give `body` or `input_tokens`, not both: each gives the prompts."
        yield Problem(("trace_map", "input_tokens"), message, at_key=True)
    if workload.max_concurrency and workload.load_kind != "open":
        message = "it caps an open loop, so it needs `rate`. For a closed loop, give `concurrency`."
        yield Problem(("max_concurrency",), message, at_key=True)
    yield from _body_problems(workload)


def _body_problems(workload: Workload) -> Iterator[Problem]:
    own = _OWN_FIELDS | _OWN_FIELDS_OF.get(workload.api, {})
    for field, value in workload.extra_body.items():
        if field in own:
            yield Problem(("extra_body", field), f"set this with {own[field]}.", at_key=True)
        elif field == "stream" or (field == "n" and value != 1):
            yield Problem(("extra_body", field), "each request is timed as one stream. Remove it.", at_key=True)


def _prompt_problems(workload: Workload) -> Iterator[Problem]:
    if not (workload.dataset or workload.input_tokens or workload.trace):
        message = "it has no prompts. Give `dataset` (`builtin:chat` is one), `input_tokens` or `trace`."
        yield Problem((), message, at_key=True)
    ranges: dict[KeyPath, object] = {(key,): getattr(workload, key) for key in _WITH_RANGES}
    ranges["cancel", "after_s"] = workload.cancel and workload.cancel.after_s
    for path, value in ranges.items():
        if isinstance(value, RANGES) and value.min > value.max:
            yield Problem((*path, "max"), f"must be at least `min`, which is {value.min:.10g}.")
    if workload.output_tokens == "dataset" and not workload.dataset:
        yield Problem(("output_tokens",), "it needs `dataset`.")


def _api_problems(workload: Workload) -> Iterator[Problem]:
    api, given = workload.api, _given(workload)
    for key in given.intersection(("turns", "images")) if api not in WITH_TEMPLATE else ():
        what = "conversations" if key == "turns" else "images"
        yield Problem((key,), f"{what} need `api: chat`, `responses` or `messages`.", at_key=True)
    if api == "messages" and workload.ignore_eos:
        yield Problem(("ignore_eos",), "Anthropic's API can't force a length. Remove this key.", at_key=True)
    if api not in WITHOUT_TOKENS:
        if workload.batch_size:
            yield Problem(("batch_size",), "it needs `api: embeddings` or `rerank`.", at_key=True)
        return
    for key in sorted(given.intersection(_SAMPLING)):
        yield Problem((key,), f"`{api}` generates no tokens. Remove it.", at_key=True)
    if workload.load_kind == "sustained":
        yield Problem(("duration_s",), f"`{api}` has no decode to sustain. Use `requests`.", at_key=True)


def _mix_problems(workload: Workload, others: Mapping[str, Workload]) -> Iterator[Problem]:
    for key in sorted(_given(workload).intersection(_OF_A_PART)):
        yield Problem((key,), "a mix gives only the load. Put this in the workloads that it mixes.", at_key=True)
    if workload.load_kind == "sustained":
        yield Problem(("duration_s",), "sustained decode can't be mixed. Use `requests`, or `rate`.", at_key=True)
    parts = {name: others[name] for name in workload.mix or ()}
    for name, part in parts.items():
        if part.mix or part.trace:
            yield Problem(("mix", name), f"a {'mix' if part.mix else 'trace'} can't be part of a mix.", at_key=True)
        elif isinstance(part.input_tokens, list) or isinstance(part.depth, list):
            yield Problem(("mix", name), "it sweeps a length. Mix a workload that has one, or a range.", at_key=True)
    if len({part.has_tokens for part in parts.values()}) > 1:
        yield Problem(("mix",), "`embeddings` and `rerank` can't be mixed with what generates tokens.", at_key=True)


def _load_problems(workload: Workload) -> Iterator[Problem]:
    if workload.arrivals and workload.load_kind != "open":
        yield Problem(("arrivals",), "it needs `rate`, or a search over it.", at_key=True)
    if (workload.arrivals == "gamma") != (workload.burstiness is not None):
        key = "arrivals" if workload.arrivals == "gamma" else "burstiness"
        yield Problem((key,), "`arrivals: gamma` and `burstiness` go together.", at_key=True)
    if workload.slo == Slo():
        yield Problem(("slo",), "give at least one of ttft_ms, first_answer_ms, tpot_ms and e2e_ms.", at_key=True)
    for key in ("slo", "turns", "cancel"):
        if workload.load_kind == "sustained" and getattr(workload, key):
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


def most_conversations(workload: Workload, parts: list[Workload]) -> int:
    """The largest round that is within the limits on requests and on images."""
    most = MAX_REQUESTS // _texts_in_each(parts) - workload.scripted_warmup
    pixels = _pixels_in_each(parts)
    return min(most, MAX_ROUND_GIGAPIXELS * 10**9 // pixels) if pixels else most


def _pixels_in_each(parts: list[Workload]) -> int:
    return max((one.count * one.width * one.height for part in parts if (one := part.images)), default=0)


def _texts_in_each(parts: list[Workload]) -> int:
    return max(part.most_turns * (1 + part.further_texts) for part in parts)


def _round_problems(workload: Workload, parts: list[Workload]) -> Iterator[Problem]:
    if workload.slo and not parts[0].has_tokens and workload.slo != Slo(e2e_ms=workload.slo.e2e_ms):
        yield Problem(("slo",), "these replies come whole, so only `e2e_ms` can be met.", at_key=True)
    pixels, each = _pixels_in_each(parts), _texts_in_each(parts)
    for cell in workload.possible_cells(""):
        requests, streams = workload.requests_at(cell), cell.concurrency or 1
        if requests < streams:
            yield Problem(("requests",), f"{requests} requests can't fill {streams} streams. Raise it.")
            return
        if requests < len(parts):
            yield Problem(("requests",), f"{requests} can't be shared among {len(parts)} workloads. Raise it.")
            return
        if requests * pixels > MAX_ROUND_GIGAPIXELS * 1e9:
            message = f"a round at {cell.point} is over the limit of {MAX_ROUND_GIGAPIXELS} gigapixels of images."
            yield Problem((), message, at_key=True)
            return
        if (requests + workload.scripted_warmup) * each > MAX_REQUESTS:
            yield Problem((), f"a round at {cell.point} is over the limit of {MAX_REQUESTS:,} requests.", True)
            return
