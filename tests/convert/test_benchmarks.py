"""Expected values are worked out from vLLM's and SGLang's sources. tests/engines/serving runs the tools themselves."""

import json

import pytest

from tests.support.scripted import healthy

VLLM, SGLANG = "vllm bench serve --model org/m", "python -m sglang.bench_serving --model org/m"
RANDOM = f"{SGLANG} --dataset-name random"


@pytest.fixture(autouse=True)
def files(workspace):
    talk = {"conversations": [{"from": "human", "value": "Why?"}, {"from": "gpt", "value": "Because."}]}
    workspace.write("talk.json", json.dumps([talk]))
    workspace.write("at.jsonl", json.dumps({"at": 0, "input_length": 8, "output_length": 2}))
    workspace.write("own.jsonl", json.dumps({"prompt": "Why?", "output_tokens": 3}))
    lines = ({"timestamp": n, "input_length": 9, "output_length": 2, "hash_ids": [n]} for n in range(3))
    workspace.write("trace.jsonl", "\n".join(map(json.dumps, lines)))


def test_vllms_defaults(convert):
    spec = convert(VLLM).spec
    assert (spec["rounds"], spec["seed"]) == (1, 0)
    assert spec["engine"] == {"driver": "openai", "model": "org/m", "url": "http://127.0.0.1:8000"}
    assert spec["workloads"]["random"] == {
        "api": "completions",
        "input_tokens": 1024,
        "output_tokens": 128,
        "ignore_eos": True,
        "extra_body": {"repetition_penalty": 1.0},
        "concurrency": 1000,
        "requests": 1000,
        "warmup": 0,
    }


@pytest.mark.parametrize("module", ["bench_serving", "benchmark.serving", "benchmark.server_traffic"])
def test_sglangs_defaults(convert, module):
    spec = convert(f"python3 -m sglang.{module} --model org/m --dataset-name random").spec
    assert (spec["rounds"], spec["seed"]) == (1, 42)
    assert spec["engine"] == {"driver": "sglang", "model": "org/m", "url": "http://127.0.0.1:30000"}
    assert spec["workloads"]["random"] == {
        "api": "completions",
        "input_tokens": {"min": 2, "max": 1024},
        "output_tokens": {"min": 1, "max": 1024},
        "ignore_eos": True,
        "temperature": 0,
        "concurrency": 1000,
        "requests": 1000,
        "warmup": 1,
    }


@pytest.mark.parametrize(
    ("line", "keys"),
    [
        (f"{VLLM} --max-concurrency 64 --num-prompt 10 --burstiness 1", {"concurrency": 10, "requests": 10}),
        (f"{VLLM} --request_rate=2.5", {"rate": 2.5, "arrivals": None, "concurrency": None}),
        (f"{VLLM} --request-rate 2 --burstiness 0.5", {"arrivals": "gamma", "burstiness": 0.5}),
        (f"{VLLM} --request-rate 2 --burstiness inf", {"arrivals": "constant", "burstiness": None}),
        (f"{VLLM} --request-rate 2 --max-concurrency 3", {"rate": 2, "max_concurrency": 3}),
        (f"{VLLM} --ramp-up-strategy linear --ramp-up-start-rps 1 --ramp-up-end-rps 9", {"rate": [1, 9]}),
        (f"{VLLM} --goodput ttft:500 tpot:12.5 e2el:900", {"slo": {"ttft_ms": 500, "tpot_ms": 12.5, "e2e_ms": 900}}),
        (f"{VLLM} --num-warmups 3 --random-prefix-len 50", {"warmup": 3, "prefix_tokens": 50, "input_tokens": 1024}),
        (
            f"{VLLM} --random-input 9 --input-len 101 --random-output-len 10 --random-range-ratio 0.25",
            {"input_tokens": {"min": 75, "max": 127}, "output_tokens": {"min": 7, "max": 13}},
        ),
        (
            f"""{VLLM} --random-range-ratio '{{"input": 0, "output": 0.5}}'""",
            {"input_tokens": 1024, "output_tokens": {"min": 64, "max": 192}},
        ),
        (
            f"""{VLLM} --backend openai-chat --temperature 1 --top-p .9 --top-k 5 --min-p .1 """
            """--extra-body '{"temperature": 0.5, "ignore_eos": false, "max_tokens": 7, "a": {"b": 1}}'""",
            {"api": "chat", "temperature": 0.5, "top_p": 0.9, "top_k": 5, "ignore_eos": None, "output_tokens": 7}
            | {"extra_body": {"min_p": 0.1, "a": {"b": 1}}},
        ),
        (f"{VLLM} --backend openai-responses --endpoint /v1/responses", {"api": "responses", "ignore_eos": True}),
        (
            f"{VLLM} --backend openai-embeddings --random-batch-size 8 --num-prompts 20",
            {"api": "embeddings", "batch_size": 8, "requests": 3, "output_tokens": None, "ignore_eos": None},
        ),
        (
            f"{VLLM} --backend vllm-rerank --dataset-name random-rerank --random-batch-size 5 --input-len 64",
            {"api": "rerank", "batch_size": 5, "requests": 200, "input_tokens": 64 - 16 - 1},
        ),
        (
            f"{VLLM} --backend openai-chat --dataset-name random-mm --random-mm-base-items-per-request 2 "
            "--random-mm-bucket-config '{(100, 200, 1): 1.0}'",
            {"images": {"count": 2, "width": 200, "height": 100}, "ignore_eos": True},
        ),
        (
            f"{VLLM} --dataset-name prefix_repetition --num-prompts 25",
            {"prefix_tokens": 256, "prefixes": 10, "input_tokens": 256, "requests": 20, "ignore_eos": None},
        ),
        (
            f"{VLLM} --dataset-name sharegpt --dataset-path talk.json",
            {"dataset": "talk.json", "output_tokens": "dataset", "ignore_eos": None},
        ),
        (f"{VLLM} --dataset-name custom --dataset-path own.jsonl", {"api": "chat", "output_tokens": 256}),
        (
            f"{VLLM} --dataset-name custom --dataset-path own.jsonl --custom-output-len -1 --skip-chat-template",
            {"api": "completions", "output_tokens": "dataset"},
        ),
        (
            f"{VLLM} --dataset-name timed_trace --dataset-path trace.jsonl --timed-trace-sec-multiplier 0.001",
            {"trace": "trace.jsonl", "trace_block_tokens": 16, "ignore_eos": True, "concurrency": None},
        ),
        (
            f"{VLLM} --dataset-name timed_trace --dataset-path at.jsonl --timed-trace-label-timestamp at",
            {"trace_map": {"time": "at", "time_unit": "s"}},
        ),
        (f"{VLLM} --dataset-name spec_bench --dataset-path q.jsonl", {"dataset": "builtin:chat", "output_tokens": 256}),
        (
            f"{RANDOM} --random-input 100 --random-output 10 --random-range-ratio 0.55",
            {"input_tokens": {"min": 55, "max": 100}, "output_tokens": {"min": 5, "max": 10}},
        ),
        (f"{RANDOM} --random-range-ratio 1 --disable-ignore-eos", {"input_tokens": 1024, "ignore_eos": None}),
        (f"{RANDOM} --temperature 0.7 --top-p 0.9", {"temperature": 0.7, "top_p": 0.9}),
        (f"{RANDOM} --backend sglang-oai-chat --temperature 0.7", {"api": "chat", "temperature": 0}),
        (
            f"""{RANDOM} --extra-request-body '{{"sampling_params": {{"top_k": 3}}}}'""",
            {"top_k": 3, "temperature": None, "ignore_eos": None, "output_tokens": 128},
        ),
        (f"{RANDOM} --backend sglang-embedding --random-output-len 0", {"api": "embeddings", "output_tokens": None}),
        (
            f"{SGLANG} --dataset-name generated-shared-prefix --gsp-num-groups 3",
            {"prefixes": 3, "prefix_tokens": 2048, "input_tokens": 128, "output_tokens": 256, "requests": 48},
        ),
        (
            f"{SGLANG} --dataset-name image --image-resolution 360p",
            {"api": "chat", "images": {"count": 1, "width": 640, "height": 360}},
        ),
        (f"{SGLANG} --dataset-path talk.json", {"dataset": "talk.json", "output_tokens": "dataset"}),
        (f"{SGLANG} --dataset-name openai --dataset-path own.jsonl", {"dataset": "own.jsonl", "output_tokens": None}),
        (f"{SGLANG} --dataset-name mooncake --dataset-path trace.jsonl", {"trace": "trace.jsonl"}),
    ],
)
def test_flags_become_keys(convert, line, keys):
    workload = convert(line).workload
    assert {key: workload.get(key) for key in keys} == keys


@pytest.mark.parametrize(
    ("line", "keys"),
    [
        (f"{VLLM} --host ::1 --port 9 --backend vllm", {"url": "http://[::1]:9", "driver": "vllm"}),
        (f"{VLLM} --base-url https://h/a/ --endpoint /v2/completions", {"url": "https://h/a/v2/completions"}),
        (f"{VLLM} --served-model-name short", {"model": "short", "tokenizer": "org/m"}),
        (f"{VLLM} --tokenizer org/t --header X-Lane=3", {"tokenizer": "org/t", "headers": {"X-Lane": "3"}}),
        (f"{VLLM} --backend openai-chat", {"max_tokens_field": "max_completion_tokens"}),
        (f"{RANDOM} --backend vllm", {"url": "http://127.0.0.1:8000", "driver": "vllm"}),
        (f"llama-server -m m.gguf & {VLLM} --port 8080", {"model": "m.gguf", "tokenizer": "org/m", "url": None}),
    ],
)
def test_flags_say_how_the_server_is_reached(convert, line, keys):
    engine = convert(line).engine
    assert {key: engine.get(key) for key in keys} == keys


@pytest.mark.parametrize(
    ("line", "told"),
    [
        (f"{VLLM} --save-result --result-dir x", "--save-result, --result-dir: it changes only the tool's output"),
        (f"{VLLM} --new-in-the-next-release 1 2", "--new-in-the-next-release: benchproof has no such setting"),
        (f"{VLLM} --sharegpt-output-len 9 --burstiness 2", "--sharegpt-output-len, --burstiness: it does not apply"),
        (f"{VLLM} --save-result $MORE", "A variable after --save-result has no value here"),
        (f"""{VLLM} --extra-body '{{"n": 2}}'""", "The request's `n`"),
        (f"{VLLM} --dataset-name hf --dataset-path org/d", "`builtin:chat` STANDS IN"),
        (f"{VLLM} --dataset-name timed_trace --dataset-path trace.jsonl --timed-trace-sec-multiplier 2", "give `rate`"),
        (f"VLLM_USE_RUST_BENCH=1 uv run {VLLM}", "VLLM_USE_RUST_BENCH: "),
        ("vllm bench serve", "lengths count common words"),
        (f"{RANDOM} --backend vllm --temperature 1", "--temperature: SGLang sends it only with its native backend"),
        (f"{SGLANG} --dataset-name generated-shared-prefix --num-prompts 5", "--num-prompts: it does not apply"),
        (RANDOM, "The original calls SGLang's own /generate"),
        (SGLANG, "`builtin:chat` STANDS IN"),
    ],
)
def test_what_differs_is_told(convert, line, told):
    assert told in convert(line).told


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--num-prompts ten", "`--num-prompts`: expected a whole number, at least 1, but found 'ten'."),
        ("--num-prompts", "but found nothing"),
        ("--request-rate nan", "expected a number"),
        ("--request-rate 0", "rate: must be at least 0.001"),
        ("--random-range-ratio 1", "from 0 (fixed lengths) to below 1"),
        ("--random 5", "Write it out"),
        ("--backend openai-audio", "can't be converted"),
        ("--endpoint /v1/chat/completions", "needs an `--endpoint` that ends in /completions"),
        ("--dataset-name sharegpt", "needs `--dataset-path`"),
        ("--goodput itl:5", "expected ttft, tpot or e2el"),
        ("--ignore-eos true", "takes no value"),
        ("--base-url localhost:8000", "it must start with http://"),
    ],
)
def test_a_mistake_is_told(refusal, flags, message):
    assert message in refusal(f"{VLLM} {flags}")


def test_a_converted_line_runs(convert, workspace, serve, monkeypatch):
    server = serve(healthy(5))
    monkeypatch.setenv("MINE", "letmein-q7")
    flags = '--input-len 7 --output-len 5 --num-prompts 6 --num-warmups 1 --header "Authorization=Bearer $MINE"'
    convert(f"vllm bench serve --port {server.port} {flags}")
    workspace.cli("run", "r")
    sent = [
        (one.path, len(one.body["prompt"].split()), one.body["max_tokens"], one.headers["authorization"])
        for one in server.received
        if one.body
    ]
    assert sent == [("/v1/completions", 7, 5, "Bearer letmein-q7")] * 7
