"""Turns SGLang's serving benchmark into a workload. Defaults and formulas are those of SGLang 1.0."""

import math
import re
from collections.abc import Callable

from benchproof.convert.benchmarks.benchmark import SHARED_REASONS, Benchmark
from benchproof.convert.commands.arguments import GivenFlags
from benchproof.convert.commands.programs import PastedTool
from benchproof.convert.remarks import Remarks
from benchproof.errors import InputError
from benchproof.spec.parsing.variants import Data

DEFAULTS = {
    "--backend": "sglang",
    "--host": "0.0.0.0",
    "--dataset-name": "sharegpt",
    "--dataset-path": "",
    "--num-prompts": 1000,
    "--request-rate": math.inf,
    "--warmup-requests": 1,
    "--seed": 42,
    "--temperature": 0.0,
    "--top-p": 1.0,
    "--random-input-len": 1024,
    "--random-output-len": 1024,
    "--random-range-ratio": 0.0,
    "--image-count": 1,
    "--image-resolution": "1080p",
    "--gsp-num-groups": 64,
    "--gsp-prompts-per-group": 16,
    "--gsp-system-prompt-len": 2048,
    "--gsp-question-len": 128,
    "--gsp-output-len": 256,
    "--gsp-range-ratio": 1.0,
    "--gsp-num-turns": 1,
    **dict.fromkeys(("--disable-ignore-eos", "--apply-chat-template"), False),
    **dict.fromkeys(("--base-url", "--port", "--header", "--model", "--served-model-name", "--tokenizer")),
    **dict.fromkeys(("--max-concurrency", "--goodput", "--extra-request-body", "--sharegpt-output-len")),
}
_NATIVE = ("sglang", "sglang-native")
_BACKENDS = {
    **dict.fromkeys((*_NATIVE, "sglang-oai", "vllm", "lmdeploy"), "completions"),
    **dict.fromkeys(("sglang-oai-chat", "vllm-chat", "lmdeploy-chat"), "chat"),
    **dict.fromkeys(("sglang-embedding", "vllm-embedding"), "embeddings"),
}
_PORTS = {"vllm": 8000, "vllm-embedding": 8000, "lmdeploy": 23333}  # 30000 for the others, `vllm-chat` included
_RESOLUTIONS = {"4k": "2160x3840", "1080p": "1080x1920", "720p": "720x1280", "360p": "360x640"}
_REASONS = SHARED_REASONS | {
    "--temperature|--top-p": "SGLang sends it only with its native backend, and otherwise a temperature of 0.",
    "--flush-cache.*|--admin-api-key": "benchproof flushes no cache. Its warm-up has prompts of its own.",
    "--disable-stream": "benchproof times streamed replies only.",
    "--tokenize-prompt": "benchproof sends text, with the same number of tokens.",
    "--sharegpt-context-len": "benchproof can leave out long entries only by `max_prompt_chars`.",
    "--gsp-(ordered|group-distribution|zipf-alpha)": "in benchproof, the prefixes take turns.",
    "--mooncake-slowdown-factor": "give `rate` to change a trace's pace.",
}


def convert_sglang_bench(call: PastedTool, remarks: Remarks) -> Benchmark:
    options = GivenFlags(call.arguments, DEFAULTS)
    backend, dataset = options.choice("--backend", _BACKENDS), options.choice("--dataset-name", _PROMPTS)
    bench = Benchmark(options=options, remarks=remarks, name=dataset, seed=options.integer("--seed", 0))
    engine = backend.partition("-")[0]
    bench.engine["driver"] = engine if engine in ("sglang", "vllm") else "openai"
    bench.workload["api"] = _BACKENDS[backend]
    bench.aim(_PORTS.get(backend, 30000))
    bench.name_model()
    bench.add_headers(call)
    requests = _PROMPTS[dataset](bench)
    if bench.workload["api"] == "embeddings":
        bench.workload.pop("output_tokens", None)
        bench.add_fields(options.json("--extra-request-body"))
    else:
        bench.add_fields(_sampling(options, backend in _NATIVE))
    if backend in _NATIVE:
        remarks.mind(f"The spec has `api: {bench.workload['api']}`. The original calls SGLang's own /generate.")
    if "trace" in bench.workload:
        bench.workload["requests"] = requests
        bench.add_cap(options.integer("--max-concurrency", 0))
    else:
        bench.add_load(requests)
    bench.add_slo()
    bench.workload["warmup"] = options.integer("--warmup-requests", 0)
    options.name_the_rest(_REASONS, remarks)
    return bench


def _sampling(options: GivenFlags, is_native: bool) -> Data:
    fields: Data = {"ignore_eos": not options.switch("--disable-ignore-eos"), "temperature": 0}
    extra = options.json("--extra-request-body")
    if is_native and isinstance(extra.get("sampling_params"), dict):
        # These replace all that the tool would send, so the length is the server's default.
        fields = {"max_new_tokens": 128} | extra.pop("sampling_params")
        fields["max_tokens"] = fields.pop("max_new_tokens")
    elif is_native:
        top_p = options.number("--top-p")
        fields |= {"temperature": options.number("--temperature"), "top_p": top_p if top_p < 1 else None}
    return fields | extra


def _add_range(bench: Benchmark, key: str, flag: str, ratio_flag: str) -> None:
    """The flag gives the longest, where vLLM's gives the mean."""
    longest = bench.options.integer(flag)
    bench.add_lengths(key, int(longest * min(1, bench.options.number(ratio_flag, 0))), longest)


def _use_template(bench: Benchmark) -> None:
    if bench.workload["api"] == "completions":
        bench.workload["api"] = "chat"
        bench.remarks.mind("The server applies the chat template, through `api: chat`. The original applies it itself.")


def _random(bench: Benchmark) -> int:
    _add_range(bench, "input_tokens", "--random-input-len", "--random-range-ratio")
    if bench.workload["api"] != "embeddings":
        _add_range(bench, "output_tokens", "--random-output-len", "--random-range-ratio")
    if not bench.options.has("--random-range-ratio"):
        bench.remarks.mind("Without `--random-range-ratio 1`, SGLang draws each length from 1 up to the one given.")
    if bench.name == "random":
        bench.remarks.mind("The prompts are random words. SGLang cuts its own from ShareGPT's text.")
    return int(bench.options.integer("--num-prompts"))


def _images(bench: Benchmark) -> int:
    def size(text: str) -> list[int]:
        if not (match := re.fullmatch(r"(\d+)x(\d+)", _RESOLUTIONS.get(text, text.lower()))):
            raise ValueError(text)
        return [int(match[1]), int(match[2])]

    options = bench.options
    given = options.parsed("--image-resolution", size, "one size: 4k, 1080p, 720p, 360p or HEIGHTxWIDTH")
    height, width = size(given) if isinstance(given, str) else given
    bench.workload["images"] = {"count": options.integer("--image-count"), "width": width, "height": height}
    _use_template(bench)
    return _random(bench)


def _shared_prefix(bench: Benchmark) -> int:
    options = bench.options
    _add_range(bench, "input_tokens", "--gsp-question-len", "--gsp-range-ratio")
    _add_range(bench, "output_tokens", "--gsp-output-len", "--gsp-range-ratio")
    longest, ratio = options.integer("--gsp-system-prompt-len"), min(1, options.number("--gsp-range-ratio", 0))
    groups, turns = options.integer("--gsp-num-groups"), options.integer("--gsp-num-turns")
    prefix = math.ceil(longest * (1 + ratio) / 2)
    bench.workload |= {"prefix_tokens": prefix, "prefixes": groups, "turns": turns if turns > 1 else None}
    if ratio < 1:
        bench.remarks.mind(f"Each prefix has {prefix:,} tokens, the mean of the lengths that the original draws.")
    bench.remarks.mind("The prefixes take turns. The original sends them in a random order.")
    return int(groups * options.integer("--gsp-prompts-per-group"))


def _conversations(bench: Benchmark) -> int:
    options = bench.options
    length = options.integer("--sharegpt-output-len")
    if options.text("--dataset-path"):
        bench.add_dataset(length)
        if bench.name == "custom":
            bench.remarks.mind("benchproof reads a conversation's messages as ShareGPT has them: `from` and `value`.")
    else:
        bench.stand_in("SGLang downloads it, and benchproof needs a file.", length)
    if options.switch("--apply-chat-template"):
        _use_template(bench)
    return int(options.integer("--num-prompts"))


def _whole_requests(bench: Benchmark) -> int:
    if not bench.options.text("--dataset-path"):
        raise InputError("`--dataset-name openai` needs `--dataset-path`.")
    length = bench.options.integer("--sharegpt-output-len")
    bench.add_dataset(length)
    bench.workload["output_tokens"] = length  # without it, each line's `max_tokens` counts
    if not length:
        bench.remarks.mind("A line without `max_tokens` gets 128 tokens. SGLang gives it 256.")
    return int(bench.options.integer("--num-prompts"))


def _mooncake(bench: Benchmark) -> int:
    if path := bench.options.text("--dataset-path"):
        bench.workload["trace"] = path
        bench.remarks.mind("Each prompt has the trace's `input_length`. SGLang sends about 128 tokens for each block.")
    else:
        bench.stand_in("SGLang downloads that trace, and benchproof needs it as a file, under `trace`.")
    return int(bench.options.integer("--num-prompts"))


def _unreadable(bench: Benchmark) -> int:
    bench.stand_in("benchproof can't read that dataset.")
    return int(bench.options.integer("--num-prompts"))


# Each adds a dataset's prompts, and gives the number of requests.
_PROMPTS: dict[str, Callable[[Benchmark], int]] = {
    "random": _random,
    "random-ids": _random,
    "image": _images,
    "generated-shared-prefix": _shared_prefix,
    "sharegpt": _conversations,
    "custom": _conversations,
    "mooncake": _mooncake,
    "openai": _whole_requests,
    **dict.fromkeys(("agentic-trace", "mmmu", "longbench_v2", "speed-bench"), _unreadable),
}
