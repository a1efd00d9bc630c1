"""The commands that `plan` prints for the production engines."""

import json
import shlex
import shutil
from pathlib import Path

import pytest

from tests.support.outside import sample_text

SPECS = Path(__file__).parents[3] / "specs"
WORKLOADS = {"w": {"input_tokens": 4}}
PORTABLE = {"max_model_len": 4096, "max_num_seqs": 8, "max_num_batched_tokens": 512, "prefix_caching": False}
ON_GPUS = PORTABLE | {"model": "a/b", "revision": "v1", "dtype": "bfloat16", "tensor_parallel": 2}


def commands(workspace, *args):
    """Each replica's environment and words."""
    lines = (shlex.split(line) for line in workspace.cli("plan", *args).stdout.splitlines() if " PORT" in line)
    return [
        (dict(word.split("=", 1) for word in words[:start]), words[start:])
        for words in lines
        for start in [next(index for index, word in enumerate(words) if "=" not in word)]
    ]


def command(workspace, **engine):
    workspace.spec(engine=engine | {"tokenizer": "words"}, workloads=WORKLOADS)
    [(_, words)] = commands(workspace, "r")
    return shlex.join(words)


def unknown_flags(words, listing):
    """vLLM 0.35 still takes `--no-enable-x`, which older ones need, but lists it as `--disable-x`."""
    known = set(sample_text(f"flags/{listing}.txt").split())
    return {word for word in words if word.startswith("--") and word.replace("--no-enable", "--disable") not in known}


@pytest.fixture
def reference_specs(workspace):
    shutil.copytree(SPECS, workspace.root / "specs")


def test_vllm(workspace):
    speculative = {"method": "draft", "model": "c/d", "tokens": 3, "options": {"max_model_len": 99}}
    assert command(workspace, driver="vllm", speculative=speculative, args=["--seed", 1], **ON_GPUS) == (
        "vllm serve a/b --host 127.0.0.1 --port PORT --revision v1 --dtype bfloat16 --tensor-parallel-size 2 "
        "--max-model-len 4096 --max-num-seqs 8 --max-num-batched-tokens 512 --no-enable-prefix-caching "
        """--speculative-config '{"max_model_len": 99, "method": "draft_model", "model": "c/d", """
        """"num_speculative_tokens": 3}' --seed 1"""
    )


def test_sglang(workspace):
    speculative = {"method": "eagle3", "model": "c/d", "tokens": 3}
    assert command(workspace, driver="sglang", speculative=speculative, **ON_GPUS) == (
        "sglang serve --model-path a/b --host 127.0.0.1 --port PORT --enable-metrics --revision v1 --dtype bfloat16 "
        "--tp-size 2 --context-length 4096 --max-running-requests 8 --chunked-prefill-size 512 --disable-radix-cache "
        "--speculative-algorithm EAGLE3 --speculative-draft-model-path c/d --speculative-num-steps 3 "
        "--speculative-eagle-topk 1 --speculative-num-draft-tokens 4"
    )


def test_llama_cpp_gives_each_slot_the_whole_context(workspace):
    speculative = {"method": "draft", "model": "d.gguf", "tokens": 3}
    assert command(workspace, driver="llama.cpp", model="m.gguf", speculative=speculative, **PORTABLE) == (
        "llama-server --model m.gguf --host 127.0.0.1 --port PORT --metrics --ctx-size 32768 --parallel 8 "
        "--batch-size 512 --no-cache-prompt --cache-ram 0 "
        "--spec-type draft-simple --spec-draft-model d.gguf --spec-draft-n-max 3"
    )
    assert "--hf-repo a/b:Q4_0 " in command(workspace, driver="llama.cpp", model="a/b:Q4_0")


def test_llama_cpp_looks_up_no_more_than_it_may_draft(workspace):
    keys = {"driver": "llama.cpp", "model": "m.gguf", "speculative": {"method": "ngram", "tokens": 4}}
    assert command(workspace, **keys).endswith("--spec-ngram-simple-size-m 4 --spec-ngram-simple-size-n 4")
    own = command(workspace, **keys, args=["--spec-ngram-simple-size-n", 2])
    assert own.endswith("--spec-ngram-simple-size-m 4 --spec-ngram-simple-size-n 2")


def test_trtllm_gets_the_rest_in_a_config_file(workspace):
    options = {"kv_cache_config": {"free_gpu_memory_fraction": 0.8}}
    line = command(workspace, driver="trtllm", speculative={"method": "ngram", "tokens": 3}, options=options, **ON_GPUS)
    line, _, path = line.rpartition(" ")
    assert line == (
        "trtllm-serve a/b --host 127.0.0.1 --port PORT --revision v1 --tp_size 2 --max_seq_len 4096 "
        "--max_batch_size 8 --max_num_tokens 512 --extra_llm_api_options"
    )
    config = json.loads(workspace.cli("plan", "r").stdout.split(f"where {path} holds ")[1].splitlines()[0])
    assert config["kv_cache_config"] == {"free_gpu_memory_fraction": 0.8, "enable_block_reuse": False}
    assert config["speculative_config"] == {"decoding_type": "NGram", "max_draft_len": 3}
    assert config["dtype"] == "bfloat16"


@pytest.mark.parametrize(("driver", "listing"), [("vllm", "vllm-0.35.0"), ("sglang", "sglang-1.0.1")])
@pytest.mark.parametrize("caching", [True, False])
def test_the_engines_own_parser_knows_every_flag(workspace, driver, listing, caching):
    keys = ON_GPUS | {"prefix_caching": caching, "speculative": {"method": "eagle3", "model": "c/d", "tokens": 3}}
    assert unknown_flags(command(workspace, driver=driver, **keys).split(), listing) == set()


def test_the_h200_layouts(workspace, reference_specs):
    found = commands(workspace, "h200-layouts")
    first, second = "0,1,2,3", "4,5,6,7"
    assert [env["CUDA_VISIBLE_DEVICES"] for env, _ in found] == [first, first, second, first, f"{first},{second}"]
    assert [words[words.index("--tensor-parallel-size") + 1] for _, words in found] == ["4", "4", "4", "4", "8"]
    dspark = '{"method": "dspark", "num_speculative_tokens": 5}'
    assert [dspark in words for _, words in found] == [False, False, False, True, True]
    assert all("--no-enable-prefix-caching" in words for _, words in found)


def test_the_h20_versions_each_take_a_program(workspace, reference_specs):
    programs = [f"--set=variants.v0{minor}.executable=/opt/{minor}/vllm" for minor in (32, 33)]
    (_, old), (_, new) = commands(workspace, "h20-032-vs-033", *programs)
    assert (old[0], new[0]) == ("/opt/32/vllm", "/opt/33/vllm")
    assert old[1:] == new[1:]
    assert "--tensor-parallel-size 8 --max-model-len 32768 --no-enable-prefix-caching" in " ".join(new)


@pytest.mark.parametrize("report", ["h200-layouts", "h20-032-vs-033"])
def test_vllm_knows_every_flag_of_the_reference_specs(workspace, reference_specs, report):
    words = [word for _, words in commands(workspace, report) for word in words]
    assert "--max-model-len" in words
    assert unknown_flags(words, "vllm-0.35.0") == set()


@pytest.mark.parametrize(
    ("driver", "keys", "message"),
    [
        ("llama.cpp", {"tensor_parallel": 2}, "splits a model by layers"),
        ("llama.cpp", {"revision": "v1"}, "engine.revision: the llama.cpp driver can't apply"),
        ("llama.cpp", {"speculative": {"method": "draft"}}, "needs a draft `model`"),
        ("llama.cpp", {"speculative": {"method": "ngram-mod", "tokens": 3}}, "no flag is known"),
        ("llama.cpp", {"max_num_seqs": 2, "args": ["-np", 4]}, "args[0]: benchproof sets this flag"),
        ("vllm", {"continuous_batching": False}, "can't apply"),
        ("vllm", {"options": {"a": 1}}, "can't apply"),
        ("vllm", {"max_num_seqs": 2, "args": ["--max_num_seqs=4"]}, "benchproof sets this flag"),
        ("vllm", {"prefix_caching": False, "args": ["--enable-prefix-caching"]}, "benchproof sets this flag"),
        ("vllm", {"args": ["--port", 8000]}, "benchproof sets this flag"),
        ("vllm", {"args": ["--data-parallel-size", 2]}, "Give `gpus`"),
        ("vllm", {"tensor_parallel": 2, "replicas": 2, "gpus": 2}, "at least 4"),
        ("vllm", {"tensor_parallel": 2, "devices": [0]}, "takes 2 GPUs, and this names 1"),
        ("vllm", {"max_model_len": 100}, "takes up to 132 tokens"),
        ("vllm", {"container_args": ["-x"]}, "it needs `image`"),
        ("vllm", {"image": "vllm.sif"}, "For Apptainer, use `wrap`"),
        ("vllm", {"replicas": 1000}, "limit of 256 replicas"),
        ("vllm", {"tensor_parallel": 10**8}, "over the limit of 4,096"),
        ("sglang", {"speculative": {"method": "ngram", "options": {"a": 1}}}, "takes these in `args`"),
        ("trtllm", {"args": ["--config", "mine.yml"]}, "under `options`"),
        ("trtllm", {"options": {"max_batch_size": 4}}, "set `max_num_seqs` in its place"),
    ],
    ids=str,
)
def test_a_setting_that_cannot_be_honoured_is_refused(workspace, driver, keys, message):
    workspace.spec(engine={"driver": driver, "model": "a/b", **keys}, workloads=WORKLOADS)
    assert message in workspace.cli("plan", "r", expect=2).stderr


@pytest.mark.parametrize(
    "keys",
    [
        {"driver": "vllm", "speculative": {"method": "mtp", "options": {"synthetic_acceptance_length": 3}}},
        {"driver": "sglang", "env": {"SGLANG_SIMULATE_ACC_LEN": 3}},
        {"driver": "llama.cpp", "args": ["--spec-synth-len", 3]},
        {"driver": "trtllm", "env": {"TLLM_SPEC_DECODE_FORCE_NUM_ACCEPTED_TOKENS": 3}},
    ],
    ids=lambda keys: keys["driver"],
)
def test_faked_acceptance_counts_as_simulated(workspace, keys):
    workspace.spec(engine=keys | {"model": "a/b"}, workloads=WORKLOADS)
    assert "simulated (grave)" in workspace.cli("plan", "r").stdout
