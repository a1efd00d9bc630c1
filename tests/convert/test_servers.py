"""A converted server is started with the flags that it was given."""

import json
import shlex

import pytest

from benchproof import api
from tests.support import llama_cpp

OF_BENCHPROOF = {"--host", "--port", "--enable-metrics", "--metrics"}


def flags_of(words):
    """Each flag with its values, in any order."""
    found, values = {}, []
    for word in words[words.index("serve") + 1 if "serve" in words else 1 :]:
        if word.startswith("--"):
            values = found[word] = []
        else:
            values = found.setdefault("", values) if not found else values
            values.append(json.loads(word) if word.startswith("{") else word)
    return {flag: values for flag, values in found.items() if flag not in OF_BENCHPROOF}


@pytest.mark.parametrize(
    ("line", "keys"),
    [
        (
            "vllm serve org/m --revision v1 --dtype half --tensor-parallel-size 2 --max-model-len 4096 "
            "--max-num-seqs 8 --max-num-batched-tokens 512 --no-enable-prefix-caching --lora-modules a b --seed -1",
            {"revision": "v1", "dtype": "half", "tensor_parallel": 2, "max_model_len": 4096, "max_num_seqs": 8}
            | {"max_num_batched_tokens": 512, "prefix_caching": False},
        ),
        (
            """vllm serve org/m --enable-prefix-caching --speculative-config """
            """'{"model": "org/d", "num_speculative_tokens": 3, "method": "draft_model", "max_model_len": 9}'""",
            {"prefix_caching": True}
            | {"speculative": {"method": "draft", "tokens": 3, "model": "org/d", "options": {"max_model_len": 9}}},
        ),
        # A key would pin the drafter too, which the line does not.
        ("""vllm serve org/m --revision v1 --speculative-config '{"method": "mtp"}'""", {"revision": "v1"}),
        ("vllm serve org/m --max-model-len auto --speculative-config.method mtp", {}),
        ("vllm serve org/m --enable-prefix-caching --no-enable-prefix-caching", {}),
        (
            "vllm serve org/m --tensor-parallel-size 2 --data-parallel-size 2 --pipeline-parallel-size 3",
            {"tensor_parallel": 2, "gpus": 12},
        ),
        (
            "sglang serve --model-path org/m --tp-size 8 --dp-size 8 --enable-dp-attention --context-length 4096 "
            "--max-running-requests 8 --chunked-prefill-size -1 --disable-radix-cache",
            {"tensor_parallel": 8, "gpus": 8, "max_model_len": 4096, "max_num_seqs": 8, "prefix_caching": False},
        ),
        (
            "sglang serve --model-path org/m --device cpu --speculative-algorithm NEXTN --speculative-num-steps 3 "
            "--speculative-eagle-topk 1 --speculative-num-draft-tokens 4",
            {"gpus": 0, "speculative": {"method": "mtp", "tokens": 3}},
        ),
        # A tree, which `tokens` would make a chain.
        (
            "sglang serve --model-path org/m --speculative-algorithm EAGLE --speculative-draft-model-path org/d "
            "--speculative-num-steps 5 --speculative-eagle-topk 8 --speculative-num-draft-tokens 64",
            {"speculative": {"method": "eagle", "model": "org/d"}},
        ),
        (
            "llama-server --model m.gguf --ctx-size 8192 --parallel 4 --batch-size 64 --no-cache-prompt --cache-ram 0 "
            "--no-cont-batching --spec-type draft-simple --spec-draft-model d.gguf --spec-draft-n-max 5",
            {"max_model_len": 2048, "max_num_seqs": 4, "max_num_batched_tokens": 64, "prefix_caching": False}
            | {"continuous_batching": False, "speculative": {"method": "draft", "tokens": 5, "model": "d.gguf"}},
        ),
        ("llama-server --hf-repo org/m:Q4_0 --ctx-size 1000 --parallel 3 --no-cache-prompt", {"max_num_seqs": 3}),
        ("llama-server --model m.gguf --ctx-size 8192 --parallel 4 --kv-unified", {"max_num_seqs": 4}),
    ],
)
def test_planning_gives_the_same_flags(convert, line, keys):
    engine = convert(line).engine
    ((planned,),) = api.plan("r").variants.values()
    words = shlex.split(planned)
    assert flags_of(words[words.index(line.split()[0]) :]) == flags_of(shlex.split(line))
    assert {key: engine[key] for key in engine.keys() - {"driver", "model", "args"}} == keys


@pytest.mark.parametrize(
    ("line", "keys"),
    [
        ("vllm serve org/m --max-model-len 32k --max-num-batched-tokens 2K", [32000, 2048, None]),
        ("python -m sglang.launch_server --model org/m --context-len 2Ki --chunked-prefill 64 --tp 2", [2048, 64, 2]),
        ("llama-server -hf org/m -c 512 -b 32", [512, 32, None]),
    ],
)
def test_short_spellings_give_keys(convert, line, keys):
    engine = convert(line).engine
    assert [engine.get(key) for key in ("max_model_len", "max_num_batched_tokens", "tensor_parallel")] == keys
    assert (engine["model"], engine.get("args")) == ("org/m", None)


def test_flags_that_would_hide_the_server_are_named(convert):
    result = convert("vllm serve org/m --host 0.0.0.0 --port 1 --ssl-certfile c.pem --config c.yml")
    assert result.engine["args"] == ["--config", "c.yml"]
    for part in ("--host, --port: ", "--ssl-certfile: ", "`--config` was not read"):
        assert part in result.told


def test_a_file_is_not_taken_for_a_repository(convert):
    assert "--model ./models/m " in convert("llama-server -m models/m").plan


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("vllm serve org/m --runner pooling", "embeddings"),
        ("sglang serve org/m --is-embedding", "embeddings"),
        ("llama-server -m m.gguf --rerank", "rerank"),
        ("llama-server -m m.gguf -c 256", "chat"),
    ],
)
def test_the_usual_workload_suits_the_server(convert, line, kind):
    assert convert(line).workload["api"] == kind


@pytest.mark.llama_cpp
def test_a_converted_llama_server_runs_with_its_key(convert, workspace, monkeypatch):
    line = [llama_cpp.SERVER, "-m", llama_cpp.MODELS["q4_0"], "-c", "1024", "-np", "2", "-t", "1"]
    bench = "vllm bench serve --port 8080 --input-len 16 --output-len 4 --num-prompts 4 --temperature 0 --model"
    monkeypatch.setenv("LLAMA_API_KEY", "letmein-q7")
    convert(f"{shlex.join(map(str, line))} --api-key letmein-q7 & {bench} {llama_cpp.REPOSITORY}")
    workspace.cli("run", "r")
    (round_,) = workspace.rounds()
    assert [(one.prompt_tokens, one.output_tokens) for one in round_.requests] == [(16, 4)] * 4
    assert "n_slots = 2" in workspace.stored_text()
