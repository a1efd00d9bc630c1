"""The commands that `plan` prints for the production engines."""

import json
import shlex
import shutil
from pathlib import Path

import pytest

from benchproof import api
from benchproof.engines import Engine
from benchproof.engines.drivers.trtllm import TrtllmDriver
from benchproof.engines.flags import flag_value
from tests.support.outside import sample_text

SPECS = Path(__file__).parents[3] / "specs"
WORKLOADS = {"w": {"input_tokens": 4}}
PORTABLE = {"max_model_len": 4096, "max_num_seqs": 8, "max_num_batched_tokens": 512, "prefix_caching": False}
ON_GPUS = PORTABLE | {"model": "a/b", "revision": "v1", "dtype": "bfloat16", "tensor_parallel": 2}
SET_DRAFTS = ["--set", "stream_interval=4", "--set", "speculative_config.max_draft_len=5"]


def commands(workspace, *args):
    """Each replica's environment and words."""
    lines = (shlex.split(line) for line in workspace.cli("plan", *args).stdout.splitlines() if " PORT" in line)
    return [
        (dict(word.split("=", 1) for word in words[:start]), words[start:])
        for words in lines
        for start in [next(index for index, word in enumerate(words) if "=" not in word)]
    ]


def command(workspace, checks=(), **engine):
    workspace.spec(
        engine=engine | {"tokenizer": "words"}, baseline="default", workloads=WORKLOADS, checks=dict.fromkeys(checks)
    )
    [(_, words)] = commands(workspace, "r")
    return shlex.join(words)


def unknown_flags(words, listing):
    """vLLM still takes `--no-enable-x`, which older ones need, but lists it as `--disable-x`."""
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


def test_a_driver_adds_the_flags_that_the_checks_need_or_asks_for_them(workspace):
    keys = {"model": "a/b", "checks": ("tools", "fidelity")}
    vllm = command(workspace, driver="vllm", args=["--tool-call-parser=hermes"], **keys)
    assert vllm.endswith("--max-logprobs 128 --enable-auto-tool-choice --tool-call-parser=hermes")
    own = ["--tool-call-parser", "hermes", "--enable-auto-tool-choice", "--max-logprobs", "64"]
    assert command(workspace, driver="vllm", args=own, **keys).endswith(f"PORT {' '.join(own)}")
    assert command(workspace, driver="sglang", **keys).endswith("--tool-call-parser auto")
    workspace.spec(
        engine={"driver": "vllm", "model": "a/b", "args": ["--max-logprobs", 20]},
        baseline="default",
        checks=dict.fromkeys(keys["checks"]),
    )
    errors = workspace.cli("plan", "r", expect=2).stderr
    assert "such as `--tool-call-parser hermes`" in errors
    assert "needs `--max-logprobs 64` or more" in errors


def test_vllm_waits_for_its_own_engines_as_long_as_benchproof_does(workspace):
    variants = {"a": {}, "b": {"env": {"VLLM_ENGINE_READY_TIMEOUT_S": 5}}}
    engine = {"driver": "vllm", "model": "a/b", "tokenizer": "words", "startup_timeout_s": 2400}
    workspace.spec(engine=engine, variants=variants, workloads=WORKLOADS)
    assert [env["VLLM_ENGINE_READY_TIMEOUT_S"] for env, _ in commands(workspace, "r")] == ["2400", "5"]


def test_a_drafter_in_another_repository_has_its_own_revision(workspace):
    keys = {"model": "a/b", "revision": "v1", "speculative": {"method": "eagle3", "model": "c/d", "revision": "v2"}}
    assert '"revision": "v2"' in command(workspace, driver="vllm", **keys)
    assert command(workspace, driver="sglang", **keys).endswith("--speculative-draft-model-revision v2")


def test_trtllm_takes_a_long_prompt_once_prefill_is_chunked(workspace):
    keys = {"driver": "trtllm", "model": "a/b", "max_num_batched_tokens": 3}
    assert "--max_num_tokens 3" in command(workspace, **keys, options={"enable_chunked_prefill": True})


def test_trtllms_set_may_change_what_no_key_records(workspace):
    args = ["--set", "kv_cache_config.dtype=fp8", "--set", "enable_chunked_prefill=true"]
    keys = {"driver": "trtllm", "model": "a/b", "prefix_caching": False, "max_num_batched_tokens": 3}
    assert command(workspace, **keys, args=args).endswith(" ".join(args))


def test_trtllms_tools_check_needs_a_parser(workspace):
    keys = {"driver": "trtllm", "model": "a/b"}
    assert command(workspace, checks=["tools"], **keys, args=["--tool_parser", "auto"]).endswith("--tool_parser auto")
    workspace.spec(engine=keys, checks={"tools": None})
    assert "such as `--tool_parser qwen3`" in workspace.cli("plan", "r", expect=2).stderr


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, ["btl", "oob"]),
        ({"wrap": "mpirun -n 1"}, ["btl", "oob"]),
        ({"env": {"OMPI_MCA_btl_tcp_if_exclude": "docker0"}}, ["oob"]),
        ({"wrap": "mpirun --hostfile hosts trtllm-llmapi-launch"}, []),
        ({"wrap": "srun --nodes=2 trtllm-llmapi-launch"}, []),
    ],
    ids=str,
)
def test_trtllms_open_mpi_stays_on_loopback_unless_the_user_has_chosen(keys, expected):
    environment = TrtllmDriver(Engine(**keys)).environment(8000)
    assert environment == {f"OMPI_MCA_{part}_tcp_if_include": "lo" for part in expected}


def test_the_mi350p_sweep_is_timed_from_its_imported_speeds(workspace, reference_specs):
    shutil.copytree(SPECS.parent / "runs/mi350p-sweep", workspace.root / "runs/mi350p-sweep")
    plan = api.plan("mi350p-sweep", overrides={"engine.tokenizer": "words"})
    # The source's 21 serving cells took 18,661 s, and the seven of sustained decode take 30 s each.
    # The warm-ups, of one request each, add about 900 s.
    assert plan.measuring_s / 3 == pytest.approx(18_661 + 210 + 900, rel=0.02)
    assert (plan.untimed_cells, plan.cells_timed_by_imports) == ([], 21 + 2)
    assert max(cell.concurrency for cell in plan.cells if cell.variant == "interactive") == 64
    assert min(cell.concurrency for cell in plan.cells if cell.variant == "factory") == 256


def test_the_h200_layouts(workspace, reference_specs):
    found = commands(workspace, "h200-layouts", "--set=engine.image=null")
    first, second = "0,1,2,3", "4,5,6,7"
    assert [env["CUDA_VISIBLE_DEVICES"] for env, _ in found] == [first, first, second, first, f"{first},{second}"]
    assert [words[words.index("--tensor-parallel-size") + 1] for _, words in found] == ["4", "4", "4", "4", "8"]
    drafters = [json.loads(flag_value(words, "--speculative-config") or "null") for _, words in found]
    pinned = [
        {"method": "dspark", "revision": flag_value(w, "--revision"), "num_speculative_tokens": 5} for _, w in found
    ]
    assert drafters == [None, None, None, *pinned[3:]]
    assert all({"--no-enable-prefix-caching", "--enable-auto-tool-choice"} <= set(words) for _, words in found)


def test_the_h20_versions_differ_only_in_their_images(workspace, reference_specs):
    (_, old), (_, new) = commands(workspace, "h20-032-vs-033")
    assert [(a, b) for a, b in zip(old, new, strict=True) if a != b] == [
        ("vllm/vllm-openai:v0.32.0", "vllm/vllm-openai:v0.33.0")
    ]
    assert "--tensor-parallel-size 8 --max-model-len 32768 --max-num-seqs 32" in " ".join(new)


@pytest.mark.parametrize("report", ["h200-layouts", "h20-032-vs-033"])
def test_vllm_knows_every_flag_of_the_reference_specs(workspace, reference_specs, report):
    words = [word for _, words in commands(workspace, report) for word in words[words.index("serve") :]]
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
        ("vllm", {"max_num_seqs": 2, "args": ["--max-num-seq", 4]}, "benchproof sets this flag"),
        ("vllm", {"prefix_caching": True, "args": ["--no-enable-prefix"]}, "benchproof sets this flag"),
        ("sglang", {"tensor_parallel": 2, "args": ["--tensor-parallel", 4]}, "benchproof sets this flag"),
        ("vllm", {"args": ["--port", 8000]}, "benchproof sets this flag"),
        ("vllm", {"args": ["--data-parallel-size", 2]}, "Give `gpus`"),
        ("vllm", {"args": ["-pcp", 2]}, "Give `gpus`"),
        ("trtllm", {"args": ["--cp_size", 2]}, "Give `gpus`"),
        ("trtllm", {"args": ["--set", "pipeline_parallel_size=2"]}, "Give `gpus`"),
        ("trtllm", {"max_num_seqs": 2, "args": ["--set", "max_batch_size=4"]}, "args[0]: `--set max_batch_size` would"),
        ("trtllm", {"prefix_caching": False, "args": ["--set=kv_cache_config={dtype: fp8}"]}, "would overrule"),
        ("trtllm", {"speculative": {"method": "mtp", "tokens": 1}, "args": SET_DRAFTS}, "args[2]: `--set spec"),
        ("trtllm", {"args": ["--set", "max_num_tokens=3"]}, "refuses one over 3"),
        ("vllm", {"tensor_parallel": 2, "replicas": 2, "gpus": 2}, "at least 4"),
        ("vllm", {"tensor_parallel": 2, "devices": [0]}, "takes 2 GPUs, and this names 1"),
        ("vllm", {"max_model_len": 100}, "takes up to 132 tokens"),
        ("vllm", {"container_args": ["-x"]}, "it needs `image`"),
        ("vllm", {"image": "vllm.sif"}, "For Apptainer, use `wrap`"),
        ("vllm", {"replicas": 1000}, "limit of 256 replicas"),
        ("vllm", {"tensor_parallel": 10**8}, "over the limit of 4,096"),
        ("sglang", {"speculative": {"method": "ngram", "options": {"a": 1}}}, "takes these in `args`"),
        ("trtllm", {"tensor_parallel": 2, "args": ["--tensor_parallel_size", 4]}, "benchproof sets this flag"),
        ("trtllm", {"max_num_batched_tokens": 3}, "takes up to 4 tokens, and TensorRT-LLM refuses one over 3"),
        ("ollama", {"args": ["--verbose"]}, "Its settings go in `env`"),
        ("ollama", {"max_num_seqs": 2, "env": {"OLLAMA_NUM_PARALLEL": 4}}, "benchproof sets this"),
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
