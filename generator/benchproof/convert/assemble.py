"""Joins converted servers and benchmarks into one spec: servers become variants, and benchmarks workloads."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from itertools import count
from urllib.parse import urlsplit

from benchproof.convert.benchmarks.benchmark import Benchmark
from benchproof.convert.remarks import Remarks
from benchproof.convert.servers.server import ConvertedServer
from benchproof.engines.flags import flag_value
from benchproof.engines.weights import is_path
from benchproof.errors import InputError
from benchproof.spec.engine import Engine
from benchproof.spec.parsing.variants import Data
from benchproof.spec.workload import Workload

_LOADS = ("concurrency", "rate")
_STAGE = re.compile(r"--disaggregation.mode[ =](prefill|decode)|kv_(producer|consumer)")


@dataclass
class _Use:
    """A workload, and how often each variant was given it."""

    name: str
    keys: Data
    variants: Counter[int]


def assemble(steps: list[ConvertedServer | Benchmark], remarks: Remarks) -> Data:
    servers = [step for step in steps if isinstance(step, ConvertedServer)]
    benchmarks = [step for step in steps if isinstance(step, Benchmark)]
    _refuse_stages(servers)
    engines: list[Data] = []
    uses: list[_Use] = []
    idle = list(servers)
    # The tools name a chat's limit so. A server that benchproof launches takes either name.
    chats = any(bench.workload["api"] == "chat" for bench in benchmarks)
    limit = {"max_tokens_field": "max_completion_tokens"} if chats else {}
    for position, bench in enumerate(steps):
        if isinstance(bench, Benchmark):
            server = _server_of(bench, [step for step in steps[:position] if step in servers] or servers)
            idle = [one for one in idle if one != server]
            engine = _launched(server, bench, remarks) if server else limit | _attached(bench, remarks)
            _add(uses, bench.name, bench.workload, _index(engines, engine), bench.repeats)
    for server in idle:
        _add(uses, "short", server.usual_workload(), _index(engines, server.keys))
        remarks.mind("No benchmark was given for the server, so the workload is a short one. Replace it with yours.")
    spec: Data = {"version": 1, "title": _title(engines)} | _procedure(benchmarks, uses, remarks)
    names = _unique([str(engine["driver"]) for engine in engines])
    return spec | _variants(engines, names) | {"workloads": _workloads(_sweeps(uses), names)}


def _refuse_stages(servers: list[ConvertedServer]) -> None:
    """A prefill worker and a decode worker are no rivals."""
    stages = {match[0] for server in servers if (match := _STAGE.search(" ".join(server.keys.get("args", []))))}
    if len(stages) > 1:
        raise InputError(
            "These are the prefill and decode workers of one server. Convert one of them without the flags that say "
            "so, and add `prefill` and `decode` to its spec."
        )


def _server_of(bench: Benchmark, earlier: Collection[object]) -> ConvertedServer | None:
    """The latest that listens where the benchmark aims, or else the latest of all."""
    servers = [one for one in earlier if isinstance(one, ConvertedServer)][::-1]
    return next((server for server in servers if server.port == _port(bench)), next(iter(servers), None))


def _port(bench: Benchmark) -> str:
    url = urlsplit(bench.engine["url"])
    return str(url.port or {"https": 443}.get(url.scheme, 80))


def _launched(server: ConvertedServer, bench: Benchmark, remarks: Remarks) -> Data:
    keys, own = dict(server.keys), bench.engine
    url = urlsplit(own["url"])
    if server.port != _port(bench) or url.hostname not in ("127.0.0.1", "localhost", "::1") or url.path or url.query:
        remarks.leave_out("The benchmark's address", "it is not the server's. The load goes to the server anyway.")
    served = flag_value(keys.get("args", []), "--served-model-name")
    if own["model"] not in (None, keys["model"], served) and keys["driver"] != "llama.cpp":
        remarks.leave_out("The benchmark's model", "requests name the server's.")
    if own.get("api_key_env") and "api_key_env" not in keys:
        remarks.leave_out("The benchmark's API key", "the server asks for none.")
    keys |= {"headers": own.get("headers")}
    if keys["driver"] == "llama.cpp":  # a GGUF file has no tokenizer.json
        return keys | _tokenizer(own["tokenizer"] or own["model"], bench, remarks)
    # The benchmark's `--model` is where it finds a tokenizer, and the server's is as good.
    chosen = own["tokenizer"] if bench.options.has("--tokenizer") else None
    of_server = flag_value(keys.get("args", []), "--tokenizer") or flag_value(keys.get("args", []), "--tokenizer-path")
    return keys | {"tokenizer": chosen or of_server}


def _attached(bench: Benchmark, remarks: Remarks) -> Data:
    keys = bench.engine
    if keys["driver"] == "openai":
        remarks.mind("If the server is vLLM or SGLang, set `driver` to `vllm` or `sglang`, to record its counters.")
    if not keys["model"]:
        remarks.mind("Requests name no model, where the original asks the server for its first. Set `model`.")
    if variable := keys.get("api_key_env"):
        remarks.mind(f"Export the API key as {variable}.")
    elif keys["url"].startswith("https:"):
        remarks.mind("The original sends OPENAI_API_KEY if it is set. For that, add `api_key_env: OPENAI_API_KEY`.")
    if keys["tokenizer"] or "/" in (keys["model"] or ""):
        return keys
    return keys | _tokenizer(None, bench, remarks)


def _tokenizer(name: str | None, bench: Benchmark, remarks: Remarks) -> Data:
    workload = bench.workload
    if name and ("/" in name or is_path(name)) and not name.lower().endswith(".gguf"):
        return {"tokenizer": name}
    if workload.get("dataset") and workload.get("output_tokens") != "dataset":
        return {}
    remarks.mind(
        "No tokenizer is known, so lengths count common words, one token each to most models. Set `tokenizer`."
    )
    return {"tokenizer": "common-words"}


def _index(engines: list[Data], engine: Data) -> int:
    keys = _in_order(engine, Engine.__struct_fields__)
    if keys not in engines:
        engines.append(keys)
    return engines.index(keys)


def _in_order(keys: Data, order: tuple[str, ...]) -> Data:
    """As the reference lists them, without those that are not set."""
    return {key: keys[key] for key in sorted(keys, key=order.index) if keys[key] is not None}


def _add(uses: list[_Use], name: str, workload: Data, variant: int, times: int = 1) -> None:
    keys = _in_order(workload | {"ignore_eos": workload.get("ignore_eos") or None}, Workload.__struct_fields__)
    if not (same := next((use for use in uses if use.keys == keys), None)):
        uses.append(same := _Use(name, keys, Counter()))
    same.variants[variant] += times


def _procedure(benchmarks: list[Benchmark], uses: list[_Use], remarks: Remarks) -> Data:
    if not benchmarks:
        return {"rounds": 3}
    if len({bench.seed for bench in benchmarks}) > 1:
        remarks.leave_out("--seed", "a spec has one seed, and takes the first. Each load has its own prompts.")
    rounds = max(max(use.variants.values()) for use in uses)
    if rounds == 1:
        remarks.mind("`rounds: 1` is one pass, as in the original. An interval takes 3 rounds or more.")
    return {"rounds": rounds, "seed": benchmarks[0].seed}


def _sweeps(uses: list[_Use]) -> list[_Use]:
    """Benchmarks that differ only in their load become one workload."""

    def apart_from_load(use: _Use) -> object:
        rest = {key: None if key in (*_LOADS, "requests") else value for key, value in use.keys.items()}
        return rest, set(use.variants)

    groups: list[list[_Use]] = []
    for use in uses:
        alike = (group for group in groups if apart_from_load(group[0]) == apart_from_load(use))
        fitting = (group for group in alike if all(_level(use) and _level(use) != _level(one) for one in group))
        if (group := next((one for one in fitting if _level(one[0])), None)) is None:
            groups.append(group := [])
        group.append(use)
    return [group[0] if len(group) == 1 else _swept(group) for group in groups]


def _level(use: _Use) -> float | None:
    """Its rate or concurrency, if it has just one."""
    return next((use.keys[key] for key in _LOADS if isinstance(use.keys.get(key), int | float)), None)


def _swept(group: list[_Use]) -> _Use:
    first, requests = group[0], [use.keys["requests"] for use in group]
    levels = {key: [*map(_level, group)] for key in _LOADS if key in first.keys}
    keys = first.keys | levels | {"requests": requests if len(set(requests)) > 1 else requests[0]}
    return _Use(first.name, keys, first.variants)


def _variants(engines: list[Data], names: list[str]) -> Data:
    shared = {key: value for key, value in engines[0].items() if all(engine.get(key) == value for engine in engines)}
    if len(engines) == 1:
        return {"engine": shared}
    own = [{key: value for key, value in engine.items() if key not in shared} for engine in engines]
    varies = list(dict.fromkeys(key for keys in own for key in keys))
    compared = {"variants": dict(zip(names, own, strict=True)), "baseline": names[0], "varies": varies}
    return ({"engine": shared} if shared else {}) | compared


def _workloads(uses: list[_Use], variants: list[str]) -> Data:
    def chosen(use: _Use) -> Data:
        return {} if len(use.variants) == len(variants) else {"variants": [variants[index] for index in use.variants]}

    names = _unique([use.name for use in uses])
    return {name: chosen(use) | use.keys for name, use in zip(names, uses, strict=True)}


def _unique(names: list[str]) -> list[str]:
    numbers = {name: count(1) for name in names}
    return [name if names.count(name) == 1 else f"{name}-{next(numbers[name])}" for name in names]


def _title(engines: list[Data]) -> str:
    models = {str(engine.get("model") or "").rstrip("/").rpartition("/")[2] for engine in engines}
    return f"Serving {model[:100]}" if len(models) == 1 and (model := models.pop()) else "A serving benchmark"
