"""Turns `aiperf profile` into a workload. Flags and defaults are those of AIPerf 0.13."""

import json
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from benchproof.convert.benchmarks.benchmark import KEY_VARIABLE, ONLY_RESULTS, Benchmark
from benchproof.convert.commands.arguments import GivenFlags, json_object
from benchproof.convert.commands.programs import PastedTool
from benchproof.convert.commands.script import known, variable_named
from benchproof.convert.remarks import Remarks
from benchproof.engines.endpoint import ROUTES, api_named_by
from benchproof.errors import InputError

# A flag's names, the usual one first, and its default.
_FLAGS: dict[str, Any] = {
    "--model --model-names -m": None,
    "--url -u": "http://localhost:8000",
    "--endpoint-type": "chat",
    "--endpoint --custom-endpoint": None,
    "--header -H": None,
    "--config -f": None,
    "--isl --synthetic-input-tokens-mean --prompt-input-tokens-mean": 550,
    "--isl-stddev --synthetic-input-tokens-stddev --prompt-input-tokens-stddev": 0,
    "--osl --output-tokens-mean --prompt-output-tokens-mean": None,
    "--osl-stddev --output-tokens-stddev --prompt-output-tokens-stddev": 0,
    "--batch-size --batch-size-text --prompt-batch-size -b": 1,
    "--num-prefix-prompts --prefix-prompt-pool-size --prompt-prefix-pool-size": 0,
    "--prefix-prompt-length --prompt-prefix-length": 0,
    "--conversation-num --num-conversations --num-sessions": None,
    "--conversation-turn-mean --session-turns-mean": 1,
    "--conversation-turn-delay-mean --session-turn-delay-mean": 0,
    "--num-dataset-entries --num-prompts": 100,
    "--request-count --num-requests": None,
    "--warmup-request-count --num-warmup-requests": 0,
    "--arrival-pattern --request-rate-mode": "poisson",
    "--arrival-smoothness --vllm-burstiness": 1,
    "--random-seed": 0,
    "--num-profile-runs": 1,
    **dict.fromkeys(("--concurrency", "--request-rate", "--benchmark-duration", "--goodput", "--extra-inputs")),
    **dict.fromkeys(("--tokenizer", "--api-key", "--streaming", "--use-legacy-max-tokens", "--fixed-schedule")),
    **dict.fromkeys(("--input-file", "--custom-dataset-type", "--public-dataset", "--shared-system-prompt-length")),
}
_DEFAULTS = {names.split()[0]: default for names, default in _FLAGS.items()}
_ALIASES = {name: names.split()[0] for names in _FLAGS for name in names.split()}
_REPEATABLE = ("--url", "--header", "--extra-inputs", "--goodput")
_APIS = ("chat", "completions", "responses", "messages", "embeddings")
_SLO_KEYS = {"time_to_first_token": "ttft_ms", "inter_token_latency": "tpot_ms", "request_latency": "e2e_ms"}
_REASONS = {
    r"--(.*artifact-dir|profile-export-.*|export-.*|ui(-type)?|log-level|verbose|mlflow-.*|wandb-.*)|-v+": ONLY_RESULTS,
    "--use-server-token-count": "benchproof always takes the server's counts.",
    "--tokenizer-.*": "benchproof reads only a model's tokenizer.json.",
    "--num-dataset-entries": "benchproof sends no synthetic prompt twice.",
}
_DEFAULT_REQUESTS = 10


def convert_aiperf(call: PastedTool, remarks: Remarks) -> Benchmark:
    options = GivenFlags(call.arguments, _DEFAULTS, _ALIASES, _REPEATABLE)
    if options.has("--config"):
        raise InputError("AIPerf's `--config` file is not read. Give its settings as flags.")
    bench = Benchmark(options=options, remarks=remarks, name="synthetic", seed=options.integer("--random-seed", 0))
    bench.repeats = options.integer("--num-profile-runs")
    bench.workload["api"] = options.choice("--endpoint-type", _APIS)
    _aim(bench, call)
    _add_prompts(bench)
    _add_load(bench)
    bench.add_fields(dict(_pairs(options, "--extra-inputs", _coerced)))
    for name, limit in _goodput(options):
        if name in _SLO_KEYS:
            bench.workload.setdefault("slo", {})[_SLO_KEYS[name]] = limit
        else:
            remarks.leave_out(f"--goodput {name}", "an `slo` limits only TTFT, TPOT and the time for a reply.")
    bench.workload["warmup"] = options.integer("--warmup-request-count", 0)
    if not options.switch("--streaming") and bench.workload["api"] != "embeddings":
        remarks.mind("benchproof streams every reply. The original, without `--streaming`, does not.")
    options.name_the_rest(_REASONS, remarks)
    return bench


def _aim(bench: Benchmark, call: PastedTool) -> None:
    options, api = bench.options, bench.workload["api"]
    root, model, path = options.text("--url"), options.text("--model"), options.text("--endpoint")
    if "," in root or "," in (model or ""):
        raise InputError("A workload goes to one address and names one model. Give one `--url` and one `--model`.")
    path = f"/{path.lstrip('/')}" if path else f"/v1{ROUTES[api]}"
    if api_named_by(path) != api:
        raise InputError(f"`--endpoint-type {api}` needs an `--endpoint` that ends in {ROUTES[api]}.")
    bench.aim_at(root if "://" in root else f"http://{root}", "" if path == f"/v1{ROUTES[api]}" else path)
    bench.engine |= {"driver": "openai", "model": model, "tokenizer": options.text("--tokenizer")}
    if options.switch("--use-legacy-max-tokens"):
        bench.engine["max_tokens_field"] = "max_tokens"
    bench.add_environment(call)
    for key in options.words("--api-key"):
        bench.engine["api_key_env"] = variable_named(key) or KEY_VARIABLE
    for name, value in _pairs(options, "--header", str):
        bench.add_header(name, str(value))


def _pairs(options: GivenFlags, flag: str, read: Callable[[str], object]) -> Iterator[tuple[str, object]]:
    """Each word is a JSON object, or `name:value` pairs with commas between them."""
    for word in options.words(flag):
        try:
            if word.startswith("{"):
                yield from json_object(known(word)).items()
                continue
            for item in word.split(","):
                name, value = item.split(":", 1)
                yield name.strip(), read(value.strip())
        except ValueError:
            raise InputError(f"`{flag}`: expected NAME:VALUE, or a JSON object in quotes.") from None


def _coerced(text: str) -> object:
    with suppress(ValueError):
        return (
            json_object(f'{{"value": {known(text).lower()}}}')["value"] if text[:1] not in '"[{' else json.loads(text)
        )
    return text


def _goodput(options: GivenFlags) -> Iterator[tuple[str, float]]:
    for pair in (pair for word in options.words("--goodput") for pair in known(word).split()):
        name, _, limit = pair.partition(":")
        if not isinstance(number := _coerced(limit), int | float):
            raise InputError("`--goodput`: expected a metric with its limit, as in `time_to_first_token:500`.")
        yield name, number


def _add_prompts(bench: Benchmark) -> None:
    options, workload = bench.options, bench.workload
    if options.has("--input-file") and options.text("--custom-dataset-type") == "mooncake_trace":
        bench.name, workload["trace"] = "trace", options.text("--input-file")
        options.switch("--fixed-schedule")
        return
    if flag := next(filter(options.has, ("--input-file", "--public-dataset")), None):
        bench.name = options.text("--public-dataset") or options.text("--custom-dataset-type") or "file"
        options.words(flag)
        bench.stand_in("benchproof can't read that dataset.", options.integer("--osl"), flag)
    else:
        _add_length(bench, "input_tokens", "--isl")
        _add_length(bench, "output_tokens", "--osl")
        _add_prefixes(bench)
    if workload["api"] == "embeddings":
        workload["batch_size"] = options.integer("--batch-size")
    elif not options.has("--osl"):
        bench.remarks.mind(
            "Replies end at 128 tokens. The original, without `--osl`, has no limit. Set `output_tokens`."
        )
    if (turns := options.integer("--conversation-turn-mean")) > 1:
        workload |= {"turns": turns, "think_s": options.number("--conversation-turn-delay-mean", 0) / 1000 or None}


def _add_length(bench: Benchmark, key: str, flag: str) -> None:
    """Even draws have a normal distribution's deviation if they reach √3 times as far."""
    if (mean := bench.options.integer(flag)) is None:
        return
    reach = round(min(math.sqrt(3) * bench.options.number(f"{flag}-stddev", 0), mean - 1))
    bench.add_lengths(key, mean - reach, mean + reach)
    if reach:
        bench.remarks.mind(
            "Lengths are drawn evenly, with about the mean and deviation of the original's normal draws."
        )


def _add_prefixes(bench: Benchmark) -> None:
    options = bench.options
    if shared := options.integer("--shared-system-prompt-length"):
        bench.workload["prefix_tokens"] = shared
        bench.remarks.mind("The shared prefix begins the user's message. In the original it is a system message.")
    elif (pool := options.integer("--num-prefix-prompts", 0)) and (
        length := options.integer("--prefix-prompt-length", 0)
    ):
        bench.workload |= {"prefix_tokens": length, "prefixes": pool}


def _add_load(bench: Benchmark) -> None:
    options, workload = bench.options, bench.workload
    streams, rates = _sweep(options, "--concurrency", int), _sweep(options, "--request-rate", float)
    if rates or "trace" in workload:
        if len(streams) > 1:
            raise InputError("With a rate or a trace, `--concurrency` is a limit, and a spec takes only one.")
        bench.add_cap(streams[0] if streams else None)
    if rates:
        workload["rate"] = rates if len(rates) > 1 else rates[0]
        if (arrivals := options.choice("--arrival-pattern", ("poisson", "constant", "gamma"))) != "poisson":
            workload["arrivals"] = arrivals
        if arrivals == "gamma":
            workload["burstiness"] = options.number("--arrival-smoothness", 0)
    elif "trace" not in workload:
        workload["concurrency"] = streams if len(streams) > 1 else next(iter(streams), 1)
    _add_size(bench, is_open=bool(rates))


def _add_size(bench: Benchmark, is_open: bool) -> None:
    """A spec's `requests` count conversations, where AIPerf's count their turns."""
    options, workload = bench.options, bench.workload
    if conversations := options.integer("--conversation-num"):
        workload["requests"] = conversations
    if requests := options.integer("--request-count"):
        workload["requests"] = math.ceil(requests / workload.get("turns", 1))
    if "requests" in workload or "trace" in workload:
        return
    if (seconds := options.number("--benchmark-duration", 0)) is None:
        workload["requests"] = _DEFAULT_REQUESTS
    elif is_open:
        workload["duration_s"] = seconds
    else:
        reason = "a closed loop sends a number of requests, four for each stream by default. Set `requests`."
        bench.remarks.leave_out("--benchmark-duration", reason)


def _sweep(options: GivenFlags, flag: str, read: Callable[[str], float]) -> list[Any]:
    def levels(text: str) -> list[float]:
        numbers = [read(part) for part in text.split(",")]
        if not all(0 < number < math.inf for number in numbers):
            raise ValueError(text)
        return [int(number) if number == int(number) else number for number in numbers]

    return list(options.parsed(flag, levels, "a number above 0, or several with commas between them") or [])
