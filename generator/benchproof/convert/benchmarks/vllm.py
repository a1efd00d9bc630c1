"""Turns `vllm bench serve` into a workload. Defaults and formulas are those of vLLM 0.35.

It grew out of the script `benchmark_serving.py`, which has most of its flags, and some other defaults.
"""

import ast
import math
import re
from collections.abc import Callable

from benchproof.convert.benchmarks.benchmark import SHARED_REASONS, Benchmark
from benchproof.convert.commands.arguments import GivenFlags, json_object
from benchproof.convert.commands.programs import PastedTool, Tool
from benchproof.convert.commands.script import Words
from benchproof.convert.remarks import Remarks
from benchproof.engines.endpoint import ROUTES, api_named_by
from benchproof.errors import InputError
from benchproof.measure.prompts.writer import QUERY_TOKENS

_SAMPLING = ("temperature", "top-p", "min-p", "frequency-penalty", "presence-penalty", "repetition-penalty")
# Each key of `trace_map`, with its column in Mooncake's format.
_TRACE_COLUMNS = {
    "time": "timestamp",
    "input_tokens": "input_length",
    "output_tokens": "output_length",
    "blocks": "hash_ids",
}
_TRACE_LABELS = {f"--timed-trace-label-{name.replace('_', '-')}": name for name in _TRACE_COLUMNS.values()}
_TIME_UNITS = {1: "s", 1e-3: "ms", 1e-6: "us", 1e-9: "ns"}
DEFAULTS = {
    "--backend": "openai",
    "--host": "127.0.0.1",
    "--port": 8000,
    "--endpoint": "/v1/completions",
    "--dataset-name": "random",
    "--num-prompts": 1000,
    "--request-rate": math.inf,
    "--burstiness": 1.0,
    "--num-warmups": 0,
    "--seed": 0,
    "--random-input-len": 1024,
    "--random-output-len": 128,
    "--random-range-ratio": "0.0",
    "--random-prefix-len": 0,
    "--random-batch-size": 1,
    "--random-mm-base-items-per-request": 1,
    "--random-mm-bucket-config": {(256, 256, 1): 0.5, (720, 1280, 1): 0.5, (720, 1280, 16): 0.0},
    "--prefix-repetition-prefix-len": 256,
    "--prefix-repetition-suffix-len": 256,
    "--prefix-repetition-num-prefixes": 10,
    "--prefix-repetition-output-len": 128,
    "--custom-output-len": 256,
    "--spec-bench-output-len": 256,
    "--speed-bench-output-len": 4096,
    "--timed-trace-chunk-hash-size": 16,
    "--timed-trace-sec-multiplier": 1,
    **_TRACE_LABELS,
    **dict.fromkeys(("--ignore-eos", "--skip-chat-template"), False),
    **dict.fromkeys(("--base-url", "--header", "--model", "--served-model-name", "--tokenizer", "--dataset-path")),
    **dict.fromkeys(("--input-len", "--output-len", "--sharegpt-output-len", "--hf-output-len", "--self-timed")),
    **dict.fromkeys(("--max-concurrency", "--goodput", "--extra-body", "--chat-template-kwargs", "--logprobs")),
    **dict.fromkeys(("--ramp-up-strategy", "--ramp-up-start-rps", "--ramp-up-end-rps", "--top-k")),
    **dict.fromkeys(f"--{name}" for name in _SAMPLING),
}
_BACKENDS = {
    "openai": "completions",
    "vllm": "completions",
    "openai-chat": "chat",
    "openai-responses": "responses",
    "openai-embeddings": "embeddings",
    "vllm-rerank": "rerank",
}
_OF_THE_SCRIPT = {"--dataset-name": "sharegpt", "--num-warmups": 1, "--dataset": None}
_BACKENDS_OF_THE_SCRIPT = _BACKENDS | dict.fromkeys(("sglang", "lmdeploy", "scalellm"), "completions")
_POOLING = ("embeddings", "rerank")
_REASONS = SHARED_REASONS | {
    "--trust-remote-code|--tokenizer-mode|--skip-tokenizer-init": "benchproof reads only a model's tokenizer.json.",
    "--insecure": "benchproof always checks a certificate. Give its authority's in the engine's `ca_file`.",
    "--disable-shuffle|--no-oversample": "benchproof shuffles a dataset, and starts it again if it runs out.",
    "--no-self-timed": "benchproof keeps a trace's own gaps. `rate` scales them.",
    "--random-mm-.*": "benchproof sends the same number of images in each request, and no video.",
}
_CHARACTERS_IN_A_TOKEN = 4


def convert_vllm_bench(call: PastedTool, remarks: Remarks) -> Benchmark:
    is_script = call.tool is Tool.VLLM_SCRIPT
    options = _flags_of_the_script(call.arguments, remarks) if is_script else GivenFlags(call.arguments, DEFAULTS)
    backends = _BACKENDS_OF_THE_SCRIPT if is_script else _BACKENDS
    backend, dataset = options.choice("--backend", backends), options.choice("--dataset-name", _PROMPTS)
    bench = Benchmark(options=options, remarks=remarks, name=dataset, seed=options.integer("--seed", 0))
    bench.engine["driver"] = "vllm" if backend.startswith("vllm") else "openai"
    bench.workload["api"] = api = backends[backend]
    bench.aim(8000, _path(options, backend, api))
    bench.name_model()
    bench.add_headers(call)
    if (api == "rerank") != (dataset == "random-rerank"):
        raise InputError("`--backend vllm-rerank` and `--dataset-name random-rerank` go together.")
    requests = _PROMPTS[dataset](bench, options.integer("--num-prompts"))
    if api in _POOLING:
        bench.workload.pop("output_tokens", None)
        bench.add_fields({"truncate_prompt_tokens": -1} | (options.json("--extra-body") if api != "rerank" else {}))
    else:
        bench.add_fields({"temperature": 0} if is_script else {})
        _add_sampling(bench, forced=not is_script and dataset in ("random", "random-mm", "timed_trace"))
    _add_load(bench, requests)
    bench.add_slo()
    bench.workload["warmup"] = options.integer("--num-warmups", 0)
    options.name_the_rest(_REASONS, remarks)
    return bench


def _flags_of_the_script(words: Words, remarks: Remarks) -> GivenFlags:
    """Its last versions read the range ratio as `vllm bench serve` does. In earlier ones, 1 meant fixed lengths."""
    defaults = DEFAULTS | _OF_THE_SCRIPT
    given = GivenFlags(words, defaults)
    ratio = given.number("--random-range-ratio", 0) if given.has("--random-range-ratio") else 0
    if 0 < ratio < 1:
        remarks.mind(
            f"`--random-range-ratio` gave lengths from {1 - ratio:g} to {1 + ratio:g} times the stated one, as in the "
            f"script's last versions. Earlier ones, and forks such as InferenceX's, draw from {ratio:g} to 1 times "
            "it. If yours does, change `min` and `max`."
        )
    words = [re.sub(r"^--dataset(?==|$)", "--dataset-path", word) for word in words]
    return GivenFlags([*words, "--random-range-ratio=0"] if ratio == 1 else words, defaults)


def _path(options: GivenFlags, backend: str, api: str) -> str:
    """What the address needs after the server's root."""
    if not options.has("--endpoint"):
        return ""
    path: str = options.text("--endpoint")
    if api_named_by(path) != api:
        raise InputError(f"`--backend {backend}` needs an `--endpoint` that ends in {ROUTES[api]}. Change one of them.")
    return "" if path == f"/v1{ROUTES[api]}" else path


def _add_sampling(bench: Benchmark, forced: bool) -> None:
    options, api = bench.options, bench.workload["api"]
    # This overrules the penalty in the model's own generation config.
    fields = {"repetition_penalty": 1.0, "logprobs": options.integer("--logprobs", 0)} if api == "completions" else {}
    fields |= {"ignore_eos": options.switch("--ignore-eos") or forced, "top_k": options.integer("--top-k", -1)}
    fields |= {name.replace("-", "_"): options.number(f"--{name}") for name in _SAMPLING if options.has(f"--{name}")}
    bench.add_fields(fields | options.json("--extra-body"))


def _add_load(bench: Benchmark, requests: int) -> None:
    options = bench.options
    if "trace" in bench.workload:
        bench.workload["requests"] = requests
        bench.add_cap(options.integer("--max-concurrency"))
    elif options.text("--ramp-up-strategy"):
        ends = [options.integer(f"--ramp-up-{end}-rps", 0) for end in ("start", "end")]
        if not ends[1] or ends[0] is None:
            raise InputError("`--ramp-up-strategy` needs `--ramp-up-start-rps`, and `--ramp-up-end-rps` above 0.")
        bench.workload |= {"rate": sorted(set(ends) - {0}), "requests": requests}
        bench.add_cap(options.integer("--max-concurrency"))
        reason = "benchproof holds each rate steady, so the spec measures the ramp's two ends. See `search` too."
        bench.remarks.leave_out("--ramp-up-strategy", reason)
    else:
        is_open = math.isfinite(options.number("--request-rate", 0))
        bench.add_load(requests, options.number("--burstiness", 0) if is_open else 1)


def _length(options: GivenFlags, general: str, own: str, least: int = 1) -> int:
    """`--input-len` and `--output-len` overrule a dataset's own flag."""
    length: int = options.integer(general if options.has(general) else own, least)
    return length


def _add_range(bench: Benchmark, side: str, mean: int) -> None:
    def ratios(text: str) -> float:
        try:
            ratio = float(json_object(text)[side] if text.lstrip().startswith("{") else text)
        except (KeyError, TypeError):
            raise ValueError(text) from None
        if not 0 <= ratio < 1:
            raise ValueError(text)
        return ratio

    expected = "a number from 0 (fixed lengths) to below 1, or JSON with one for `input` and one for `output`"
    ratio = float(bench.options.parsed("--random-range-ratio", ratios, expected))
    bench.add_lengths(f"{side}_tokens", math.floor(mean * (1 - ratio)), math.ceil(mean * (1 + ratio)))


def _random(bench: Benchmark, prompts: int) -> int:
    options = bench.options
    _add_range(bench, "input", _length(options, "--input-len", "--random-input-len"))
    bench.workload["prefix_tokens"] = options.integer("--random-prefix-len", 0) or None
    if bench.workload["api"] == "embeddings":
        return _batches(bench, prompts)
    _add_range(bench, "output", _length(options, "--output-len", "--random-output-len"))
    return prompts


def _batches(bench: Benchmark, texts: int) -> int:
    bench.workload["batch_size"] = size = min(bench.options.integer("--random-batch-size"), texts)
    if texts % size:
        bench.remarks.mind(f"The last request has {size} texts like the others. The original's has {texts % size}.")
    return math.ceil(texts / int(size))


def _rerank(bench: Benchmark, prompts: int) -> int:
    pair = _length(bench.options, "--input-len", "--random-input-len", QUERY_TOKENS + 2)
    _add_range(bench, "input", pair - QUERY_TOKENS - 1)  # a separator stands between the two
    bench.remarks.mind(
        f"Each request has its own query, of {QUERY_TOKENS} tokens, and a document has the rest of a pair's length. "
        "The original repeats one query, which takes half of it."
    )
    return _batches(bench, prompts)


def _images(bench: Benchmark, prompts: int) -> int:
    def sizes(text: str) -> dict[tuple[int, int, int], float]:
        try:
            buckets = ast.literal_eval(text).items()
            keys = [(ast.literal_eval(key) if isinstance(key, str) else key, share) for key, share in buckets]
            return {(int(height), int(width), int(frames)): float(share) for (height, width, frames), share in keys}
        except (SyntaxError, TypeError, AttributeError, RecursionError, OverflowError):
            raise ValueError(text) from None

    options = bench.options
    buckets = options.parsed("--random-mm-bucket-config", sizes, "sizes with shares, such as '{(720, 1280, 1): 1.0}'")
    drawn = [size for size, share in buckets.items() if share > 0]
    if not (stills := [size for size in drawn if size[2] == 1]):
        raise InputError("`--random-mm-bucket-config` has no image, and benchproof sends no video.")
    height, width, _ = max(stills, key=lambda size: (buckets[size], size))
    if len(drawn) > 1:
        bench.remarks.mind(f"Every image is {width} by {height}. The original draws from {len(drawn)} sizes.")
    if images := options.integer("--random-mm-base-items-per-request", 0):
        bench.workload["images"] = {"count": images, "width": width, "height": height}
    return _random(bench, prompts)


def _prefix_repetition(bench: Benchmark, prompts: int) -> int:
    options = bench.options
    prefixes: int = options.integer("--prefix-repetition-num-prefixes")
    if prompts < prefixes:
        raise InputError(f"`--num-prompts` must be at least the number of prefixes, which is {prefixes}.")
    bench.workload |= {
        "input_tokens": options.integer("--prefix-repetition-suffix-len"),
        "prefix_tokens": options.integer("--prefix-repetition-prefix-len"),
        "prefixes": prefixes,
        "output_tokens": _length(options, "--output-len", "--prefix-repetition-output-len"),
    }
    bench.remarks.mind("The prefixes take turns. The original sends them in a random order.")
    return prompts // prefixes * prefixes


def _require_file(bench: Benchmark) -> None:
    if not bench.options.has("--dataset-path"):
        raise InputError(f"`--dataset-name {bench.name}` needs `--dataset-path`.")


def _sharegpt(bench: Benchmark, prompts: int) -> int:
    _require_file(bench)
    bench.add_dataset(_length(bench.options, "--output-len", "--sharegpt-output-len"))
    bench.workload["max_prompt_chars"] = 1024 * _CHARACTERS_IN_A_TOKEN
    bench.remarks.mind(
        "vLLM keeps the entries with 4 to 1,024 tokens of prompt, and at most 2,048 with the reply. "
        "`max_prompt_chars` only comes near that, so the lengths differ."
    )
    return prompts


def _custom(bench: Benchmark, prompts: int) -> int:
    _require_file(bench)
    options = bench.options
    bench.add_dataset(max(0, _length(options, "--output-len", "--custom-output-len", -1)))
    if bench.workload["api"] == "completions" and not options.switch("--skip-chat-template"):
        bench.workload["api"] = "chat"
        bench.add_fields({"chat_template_kwargs": options.json("--chat-template-kwargs") or None})
        bench.remarks.mind("The server applies the chat template, through `api: chat`. The original applies it itself.")
    return prompts


def _timed_trace(bench: Benchmark, prompts: int) -> int:
    _require_file(bench)
    options = bench.options
    options.switch("--self-timed")
    bench.workload["trace"] = options.text("--dataset-path")
    bench.workload["trace_block_tokens"] = options.integer("--timed-trace-chunk-hash-size")
    labels = dict(zip(_TRACE_COLUMNS, map(options.text, _TRACE_LABELS), strict=True))
    columns = {key: label for key, label in labels.items() if label != _TRACE_COLUMNS[key]}
    if (unit := _TIME_UNITS.get(options.number("--timed-trace-sec-multiplier", 0))) is None:
        bench.remarks.leave_out("--timed-trace-sec-multiplier", "give `rate` to change a trace's pace.")
    elif unit != "ms" or columns:
        columns["time_unit"] = unit
    if columns:
        bench.workload["trace_map"] = columns
    return prompts


def _unreadable(bench: Benchmark, prompts: int) -> int:
    own = f"--{bench.name.removesuffix('_image').replace('_', '-')}-output-len"
    length = _length(bench.options, "--output-len", own if own in DEFAULTS else "--output-len", -1)
    bench.stand_in("benchproof can't read that dataset.", length if length and length > 0 else None)
    return prompts


# Each adds a dataset's prompts, and gives the number of requests that `--num-prompts` comes to.
_PROMPTS: dict[str, Callable[[Benchmark, int], int]] = {
    "random": _random,
    "random-mm": _images,
    "random-rerank": _rerank,
    "prefix_repetition": _prefix_repetition,
    "sharegpt": _sharegpt,
    "custom": _custom,
    "timed_trace": _timed_trace,
    **dict.fromkeys(("hf", "burstgpt", "sonnet", "spec_bench", "speed_bench", "custom_image"), _unreadable),
}
