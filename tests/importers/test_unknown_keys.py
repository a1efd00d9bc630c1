"""A number under a key that an importer does not know makes no variant, and a second count that disagrees is told."""

import pytest

from tests.importers.formats.test_formats import AIPERF, AIPERF_CONFIG, BLOCK
from tests.importers.results import columns, imported, limitation, notes, refusal, save, sglang, vllm

LLAMA = {"model_filename": "tiny.gguf", "n_prompt": 0, "n_gen": 32, "n_depth": 0, "avg_ns": 1}
RESULTS = {
    "vllm": vllm,
    "sglang": lambda speed: sglang(throughput=speed),
    "inferencex": lambda speed: {"hw": "h200", "tp": 4, "conc": 8, "tput_per_gpu": speed},
    "llama-bench": lambda speed: LLAMA | {"avg_ts": speed},
    "llmperf": lambda speed: {
        "num_concurrent_requests": 4,
        "results_num_requests_started": 8,
        "results_mean_output_throughput_token_per_s": speed,
    },
    "table": lambda speed: {
        "variant": "a",
        "concurrency": 8,
        "gpus": 1,
        "model": "m",
        "driver": "d",
        "output_tok_s": speed,
    },
}


@pytest.mark.parametrize("tool", RESULTS)
def test_repeats_stay_rounds(workspace, tool):
    own = ({"fan_speed": 60 + n, "cards": {"celsius": 71.5 + n}, "ended": f"2026-01-02T03:0{n}"} for n in range(3))
    results = (RESULTS[tool](500.0 + n) | keys for n, keys in enumerate(own))
    assert columns(imported(workspace, save(workspace, "a.jsonl", *results))["cells"], "rounds") == [3]
    assert any("differ in fan_speed and cards.celsius" in note for note in notes(workspace))


def test_what_newer_vllm_measures_is_known(workspace):
    keys = ("input_sequence_throughput", "probe_completed", "probe_p99_e2el_ms", "diffusion_committed_tokens")
    results = (vllm(500 * n, server_ttfts=[n], server_queue_times=[n], **dict.fromkeys(keys, n)) for n in (1, 2, 3))
    assert columns(imported(workspace, save(workspace, "a.jsonl", *results))["cells"], "rounds") == [3]
    assert notes(workspace) == []


@pytest.mark.parametrize(
    "keys",
    [lambda n: {"gamma": str(n)}, lambda n: {"run_number": 0, "gamma": n}, lambda n: {"block_size": n}],
    ids=["typed as metadata", "a sweep's parameter", "named like a setting"],
)
def test_a_number_that_was_set_still_tells_variants_apart(workspace, keys):
    export = imported(workspace, save(workspace, "a.jsonl", vllm(500, **keys(1)), vllm(505, **keys(4))))
    assert columns(export["cells"], "rounds") == [1, 1]


@pytest.mark.parametrize(("answer", "rounds"), [("--set=engine.gamma={gamma}", [1, 1]), ("--variant=a", [2])])
def test_results_too_far_apart_for_repeats_bring_a_question(workspace, answer, rounds):
    workspace.write("a.csv", "concurrency,gamma,output_tok_s\n1,1,100\n1,4,250\n")
    assert "--set 'engine.gamma={gamma}'" in refusal(workspace, "a.csv")
    assert columns(imported(workspace, "a.csv", answer)["cells"], "rounds") == rounds


@pytest.mark.parametrize(
    "text",
    [
        "model,starting_depth,n_prompt,n_gen,avg_ts\nsmall,0,0,128,60\nsmall,8192,0,128,54\n",
        "toolbox,n_depth,n_prompt,n_gen,avg_ts\nrocm,0,0,128,60\n",
        "users,num_prompts,completed,request_throughput\n4,100,100,2.5\n",
    ],
)
def test_a_summary_that_only_shares_a_tools_names_is_not_taken_for_the_tools(workspace, text):
    workspace.write("a.csv", text)
    assert "needs a map" in refusal(workspace, "a.csv")


def test_sglangs_two_counts_of_tokens(workspace):
    export = imported(workspace, save(workspace, "a.jsonl", sglang(total_output_tokens_retokenized=1280)))
    assert "given as 6400, but the source's second count is 1280" in limitation(export, "inconsistent-source")
    assert "disagree: by the second, throughput is 20% of what is shown" in export["headline"]["text"]
    assert any("would be 160 tokens/s" in note for note in notes(workspace))


@pytest.mark.parametrize(("count", "disagrees"), [(5900, False), (1200, True), (0, True)])
def test_the_console_has_them_too(workspace, count, disagrees):
    line = f"Total generated tokens (retokenized):    {count}\n"
    workspace.write("a.txt", BLOCK.format("", 4).replace("Output token", f"{line}Output token"))
    assert bool(limitation(imported(workspace, "a.txt"), "inconsistent-source")) == disagrees


def test_aiperfs_count_against_the_servers(workspace):
    result = AIPERF | AIPERF_CONFIG | {"total_usage_completion_tokens": {"avg": 20}}
    export = imported(workspace, save(workspace, "a.json", result))
    assert "second count is 20" in limitation(export, "inconsistent-source")


def test_such_a_summary_beside_the_raw_results_is_passed_over(workspace):
    for backend in ("rocm", "vulkan"):
        workspace.write(
            f"out/{backend}/curve.csv", f"toolbox,starting_depth,n_prompt,n_gen,avg_ts\n{backend},0,0,32,60\n"
        )
        tests = (LLAMA | {"backends": backend, "n_depth": depth, "avg_ts": 60 - depth / 1000} for depth in (0, 8000))
        save(workspace, f"out/{backend}/raw.jsonl", *tests)
    cells = sorted(columns(imported(workspace, "out")["cells"], "variant", "depth", "offline_decode_tok_s"))
    assert cells == [("rocm", 0, 60), ("rocm", 8000, 52), ("vulkan", 0, 60), ("vulkan", 8000, 52)]


def test_what_a_wrapper_stores_as_text_makes_no_variant(workspace):
    def stamps(n):
        times = {"elapsed": f"{n}m12s", "ended": f"Mon Jan 5 10:1{n}:00 2026", "gpu_util": f"8{n}%"}
        return times | {"slurm_job": f"88{n}", "pid": f"{n}", "log_file": f"run{n}.log", "ttft_avg": f"{n}"}

    export = imported(workspace, save(workspace, "a.jsonl", *(vllm(500 + n, **stamps(n)) for n in (1, 2, 3))))
    assert columns(export["cells"], "rounds") == [3]


@pytest.mark.parametrize(
    ("info", "rounds"),
    [
        (lambda n: {"kv_pages": 9000 + n}, [2]),
        (lambda n: {"status": "ready", "kv_pages": 9000 + n}, [2]),
        (lambda n: {"stream_interval": n, "status": "ready"}, [1, 1]),
        (lambda n: {"page_size": n}, [1, 1]),
    ],
    ids=["unknown", "state", "argument", "named like a setting"],
)
def test_a_number_in_sglangs_server_info(workspace, info, rounds):
    results = (sglang(throughput=800 + n, server_info={"model_path": "m"} | info(n)) for n in (1, 2))
    assert columns(imported(workspace, save(workspace, "a.jsonl", *results))["cells"], "rounds") == rounds
