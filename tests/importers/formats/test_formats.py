import json

import pytest
from pytest import approx

from tests.importers.results import columns, imported, limitation, refusal, save, settings, vllm

# Three requests of 3 tokens and one that failed. TPOTs are 15, 30 and 60 ms.
DETAIL = {
    "input_lens": [10, 10, 10, 10],
    "output_lens": [3, 3, 3, 0],
    "ttfts": [0.1, 0.2, 0.6, 0.05],
    "itls": [[0.01, 0.02], [0.03, 0.03], [0.04, 0.08], []],
    "errors": ["", "", "", "Traceback (most recent call last):\n  ...\nTimeoutError"],
}
TOTALS = {"duration": 2.0, "completed": 3, "total_input_tokens": 30, "total_output_tokens": 9}
DETAILED = vllm(prompts=4, concurrency=2) | DETAIL | TOTALS
DETAILED |= {"request_throughput": 1.5, "output_throughput": 4.5}
DETAILED |= {"median_ttft_ms": 200.0, "p99_ttft_ms": 592.0, "median_tpot_ms": 30.0}

BLOCK = """\
{0}============ Serving Benchmark Result ============
{0}Successful requests:                     30
{0}Failed requests:                         2
{0}Maximum request concurrency:             {1}
{0}Benchmark duration (s):                  10.00
{0}Total input tokens:                      3000
{0}Total generated tokens:                  6000
{0}Output token throughput (tok/s):         600.00
{0}Peak output token throughput (tok/s):    777.00
{0}Median TTFT (ms):                        41.50
{0}---------------Inter-token Latency----------------
{0}P99 ITL (ms):                            9.25
{0}Acceptance rate (%):                     62.50
{0}==================================================
"""


def test_a_vllm_summary_is_one_round_with_its_failures_counted(workspace):
    result = vllm(completed=15, spec_decode_acceptance_rate=62.5, **{"request_goodput:": 2.5})
    [one] = imported(workspace, save(workspace, "a.json", result))["rounds"]
    assert (one["concurrency"], one["rate"], one["evidence"]) == (8, None, "summary")
    assert (one["requests"], one["completed"], one["failures"]) == (16, 15, {"unknown": 1})
    assert (one["output_tok_s"], one["ttft_p50_ms"], one["user_tok_s"]) == (500, 50.5, 100)
    assert (one["spec_accept_rate"], one["goodput_req_s"], one["itl_p50_ms"]) == (0.625, 2.5, None)


def test_vllms_zero_latencies_are_not_measurements(workspace):
    result = vllm(completed=0, total_output_tokens=0, output_throughput=0.0, median_ttft_ms=0.0, median_tpot_ms=0.0)
    [one] = imported(workspace, save(workspace, "a.json", result))["rounds"]
    assert (one["failed"], one["ttft_p50_ms"], one["tpot_p50_ms"]) == (16, None, None)


def test_per_request_data_is_recomputed(workspace):
    export = imported(workspace, save(workspace, "a.json", DETAILED))
    [one] = export["rounds"]
    assert (one["evidence"], one["failures"], one["output_tok_s"]) == ("requests", {"timeout": 1}, 4.5)
    assert (one["ttft_mean_ms"], one["tpot_mean_ms"], one["itl_p50_ms"]) == approx((300, 35, 30))
    assert one["e2e_p50_ms"] == approx(260)
    assert limitation(export, "inconsistent-source") is None


def test_a_summary_that_disagrees_with_its_requests_is_flagged(workspace):
    save(workspace, "a.json", DETAILED | {"median_ttft_ms": 150.0})
    assert "inconsistent-source" in workspace.cli("import", "a.json", "--report", "r").stdout
    export = workspace.export()
    assert export["rounds"][0]["ttft_p50_ms"] == 200
    assert "ttft_p50_ms is given as 150" in limitation(export, "inconsistent-source")


def test_a_completed_request_with_no_token_is_a_failure(workspace):
    result = DETAILED | {"errors": [""] * 4}
    assert imported(workspace, save(workspace, "a.json", result))["rounds"][0]["failures"] == {"empty": 1}


def test_metadata_that_is_named_like_an_instruction_only_describes(workspace):
    export = imported(workspace, save(workspace, "a.json", DETAILED | {"search": "grid", "slo": "strict"}))
    assert columns(export["cells"], "output_tok_s", "goodput_req_s") == [(4.5, None)]


def test_per_request_lists_of_unequal_length_are_refused(workspace):
    assert "ttfts has 1" in refusal(workspace, save(workspace, "a.json", DETAILED | {"ttfts": [0.1]}))


@pytest.mark.parametrize("join", [lambda texts: "\n".join(texts), "".join, lambda texts: f"[{','.join(texts)}]"])
def test_appended_results_and_sweeps_give_a_round_each(workspace, join):
    workspace.write("a.json", join([json.dumps(vllm(speed, streams)) for speed, streams in ((90, 1), (500, 8))]))
    assert columns(imported(workspace, "a.json")["cells"], "concurrency", "output_tok_s") == [(1, 90), (8, 500)]


@pytest.mark.parametrize("prefix", ["", "\x1b[32m2026-01-02 INFO bench | \x1b[0m"])
def test_pasted_console_blocks(workspace, prefix):
    workspace.write("a.txt", f"Starting\n{BLOCK.format(prefix, 4)}noise\n{BLOCK.format(prefix, 16)}")
    export = imported(workspace, "a.txt")
    keys = ("concurrency", "requests", "output_tok_s", "ttft_p50_ms", "itl_p99_ms", "spec_accept_rate")
    assert columns(export["cells"], *keys) == [(4, 32, 600, 41.5, 9.25, 0.625), (16, 32, 600, 41.5, 9.25, 0.625)]
    assert export["sources"][-1]["stored"]


def test_a_console_block_that_was_cut_short_is_refused(workspace):
    workspace.write("a.txt", BLOCK.format("", 4)[:110])
    assert "a.txt:1: this block lacks" in refusal(workspace, "a.txt")


def sglang(**keys):
    lengths = {"random_input_len": 1024, "random_output_len": 128, "random_range_ratio": 1.0}
    totals = {"completed": 10, "total_output_tokens": 1280, "total_output_tokens_retokenized": 1270, "duration": 4.0}
    load = {"request_rate": float("inf"), "max_concurrency": 8, "concurrency": 7.61}
    return {"dataset_name": "random", "median_e2e_latency_ms": 900.5} | lengths | totals | load | keys


def test_sglangs_load_is_the_configured_one_and_its_failures_are_unknown(workspace):
    server = {"model_path": "org/tiny", "tp_size": 2, "disable_radix_cache": True, "random_seed": 1}
    results = (sglang(server_info=server), sglang(server_info=server | {"random_seed": 2}))
    export = imported(workspace, save(workspace, "a.jsonl", *results))
    keys = ("concurrency", "rate", "rounds", "requests", "completed", "output_tok_s", "e2e_p50_ms")
    assert columns(export["cells"], *keys) == [(8, None, 2, None, 20, 320, 900.5)]
    settings = export["runs"][0]["launches"][0]["settings"]
    assert (settings["tensor_parallel"], settings["prefix_caching"]) == (2, False)
    assert "end of the stream" in limitation(export, "mixed-definitions")


def test_sglangs_draft_count_is_the_one_that_a_spec_would_launch_it_with(workspace):
    server = {"speculative_algorithm": "EAGLE3", "speculative_num_draft_tokens": 4, "dp_size": 2}
    given = settings(imported(workspace, save(workspace, "a.jsonl", sglang(server_info=server))))
    assert (given["speculative"], given["replicas"]) == ({"method": "EAGLE3", "tokens": 3}, 2)


def test_sglangs_dp_attention_is_one_replica_and_tells_variants_apart(workspace):
    servers = ({"tp_size": 8, "dp_size": size, "enable_dp_attention": True} for size in (4, 8))
    export = imported(workspace, save(workspace, "a.jsonl", *(sglang(server_info=server) for server in servers)))
    assert columns([one["settings"] for one in export["runs"][0]["launches"]], "replicas", "dp_size") == [
        (1, 4),
        (1, 8),
    ]


def test_sglangs_range_ratio_keeps_equal_nominal_lengths_apart(workspace):
    export = imported(workspace, save(workspace, "a.jsonl", sglang(), sglang(random_range_ratio=0.0)))
    assert columns(export["cells"], "rounds") == [1, 1]


def test_a_count_of_requests_can_be_given_for_a_tool_that_omits_it(workspace):
    export = imported(workspace, save(workspace, "a.jsonl", sglang()), "--set", "requests=12")
    assert export["rounds"][0]["failures"] == {"unknown": 2}


AIPERF = {
    "request_count": {"unit": "requests", "avg": 2},
    "total_osl": {"avg": 6},
    "output_token_throughput": {"avg": 6.0},
    "inter_token_latency": {"unit": "ms", "p50": 20.0},
    "inter_chunk_latency": {"unit": "ms", "p50": 40.0},
    "request_latency": {"unit": "sec", "p50": 0.19},
}
AIPERF_CONFIG = {
    "input_config": {"endpoint": {"model_names": ["tiny"], "streaming": True}, "loadgen": {"concurrency": 2}}
}
AIPERF_CSV = """\
Metric,avg,p50
Request Latency (ms),191.00,190.00
Inter Token Latency (ms),21.00,20.00
Inter Chunk Latency (ms),41.00,40.00

Metric,Value
Request Count,2.00
Output Token Throughput (tokens/sec),6.00
"""


def aiperf_record(start_ms, ttft_ms, phase="profiling"):
    values = {"time_to_first_token": ttft_ms, "request_latency": ttft_ms + 40, "inter_chunk_latency": [40]}
    metrics = {name: {"value": value, "unit": "ms"} for name, value in values.items()}
    times = {"request_start_ns": (10**12 + start_ms) * 10**6, "request_end_ns": (10**12 + start_ms + 1000) * 10**6}
    return {
        "metadata": times | {"benchmark_phase": phase},
        "metrics": metrics | {"output_sequence_length": {"value": 3}},
    }


@pytest.mark.parametrize(
    "text", [json.dumps(AIPERF | AIPERF_CONFIG), json.dumps({"records": AIPERF} | AIPERF_CONFIG), AIPERF_CSV]
)
def test_aiperfs_inter_token_latency_is_tpot(workspace, text):
    workspace.write("export.txt", text)
    [cell] = imported(workspace, "export.txt")["cells"]
    assert (cell["tpot_p50_ms"], cell["itl_p50_ms"], cell["e2e_p50_ms"], cell["requests"]) == (20, 40, 190, 2)


def test_aiperfs_three_exports_are_one_round_without_its_warm_up(workspace):
    save(workspace, "out/profile_export_aiperf.json", AIPERF | AIPERF_CONFIG)
    workspace.write("out/profile_export_aiperf.csv", AIPERF_CSV)
    records = (aiperf_record(-5000, 900, "warmup"), aiperf_record(0, 100), aiperf_record(0, 200))
    save(workspace, "out/profile_export.jsonl", *records)
    export = imported(workspace, "out")
    keys = ("variant", "concurrency", "evidence", "requests", "ttft_p50_ms", "tpot_p50_ms", "output_tok_s")
    assert columns(export["rounds"], *keys) == [("tiny", 2, "requests", 2, 150, 20, 6)]
    assert limitation(export, "inconsistent-source") is None


@pytest.mark.parametrize(("window_s", "code"), [(4.75, "mixed-definitions"), (4, "inconsistent-source")])
def test_guidellms_throughput_may_start_at_the_first_token_and_no_later(workspace, window_s, code):
    metrics = {"output_token_count": {"total_sum": 95}, "output_tokens_per_second": {"mean": 95 / window_s}}
    metrics["time_to_first_token_ms"] = {"max": 250}
    benchmark = {"type_": "generative_benchmark", "config": {}, "duration": 5.0}
    benchmark["request_totals"] = {"successful": 2, "total": 2}
    benchmark["metrics"] = {name: {"successful": values} for name, values in metrics.items()}
    imported(workspace, save(workspace, "a.json", {"benchmarks": [benchmark]}))
    assert {"mixed-definitions", "inconsistent-source"} & set(workspace.codes()) == {code}


def test_guidellms_inter_token_latency_is_tpot_and_its_sample_is_not_recomputed(workspace):
    medians = {"time_per_output_token_ms": 33.0, "inter_token_latency_ms": 21.0, "request_latency": 1.5}
    benchmark = {
        "type_": "generative_benchmark",
        "args": {"strategy": {"type_": "concurrent", "streams": 4}},
        "duration": 10.0,
        "request_totals": {"successful": 8, "errored": 1, "incomplete": 1, "total": 10},
        "metrics": {name: {"successful": {"median": value}} for name, value in medians.items()},
        "requests": {"successful": [{"output_tokens": 5, "request_latency": 9.0}]},
    }
    [one] = imported(workspace, save(workspace, "a.json", {"benchmarks": [benchmark]}))["rounds"]
    assert (one["tpot_p50_ms"], one["itl_p50_ms"], one["e2e_p50_ms"], one["evidence"]) == (21, None, 1500, "summary")
    assert (one["concurrency"], one["failures"]) == (4, {"truncated": 1, "unknown": 1})


def test_inferencex_gives_seconds_and_throughput_per_gpu(workspace):
    row = {"hw": "h200", "tp": 4, "conc": 8, "isl": 1024, "osl": 1024, "median_tpot": 0.0125, "median_intvty": 80}
    row |= {"tput_per_gpu": 300.0, "output_tput_per_gpu": 150.0}
    export = imported(workspace, save(workspace, "a.json", [row, row | {"hw": "b200"}]))
    keys = ("variant", "output_tok_s", "total_tok_s_per_gpu", "tpot_p50_ms", "requests")
    assert columns(export["cells"], *keys) == [("h200", 600, 300, 12.5, None), ("b200", 600, 300, 12.5, None)]


def test_llama_benchs_repeats_are_rounds_of_speeds_that_are_not_throughput(workspace):
    test = {"model_filename": "m/tiny.gguf", "n_prompt": 0, "n_gen": 32, "avg_ts": 30.0, "samples_ts": [20, 25, 45]}
    export = imported(workspace, save(workspace, "a.json", [test, test | {"n_prompt": 64, "n_gen": 0}]))
    keys = ("workload", "rounds", "offline_decode_tok_s", "offline_prefill_tok_s", "output_tok_s")
    assert columns(export["cells"], *keys) == [("tg32", 3, 25, None, None), ("pp64", 3, None, 25, None)]
    assert "back to back in one process" in workspace.runs()[0].manifest.notes[-1]


def test_llama_benchs_csv_gives_one_round_for_each_test(workspace):
    head = "build_commit,build_number,cpu_info,gpu_info,model_filename,n_threads,flash_attn"
    head += ",n_prompt,n_gen,n_depth,test_time,avg_ns,stddev_ns,avg_ts,stddev_ts\n"
    setup = '"abc1234","7","A CPU, 2 cores","","m/tiny.gguf","2","0"'
    prefill = f'{setup},"64","0","0","2026-01-02T03:04:05Z","500000000","1000","128.000000","0.250000"\n'
    decode = f'{setup},"0","32","0","2026-01-02T03:04:09Z","2000000000","9000","16.000000","0.070000"\n'
    workspace.write("a.csv", head + prefill + decode)
    keys = ("workload", "rounds", "offline_prefill_tok_s", "offline_decode_tok_s", "output_tok_s")
    cells = imported(workspace, "a.csv")["cells"]
    assert columns(cells, *keys) == [("pp64", 1, 64 / 0.5, None, None), ("tg32", 1, None, 32 / 2, None)]
    manifest = workspace.runs()[0].manifest
    (launch,) = manifest.launches
    assert {"model": "m/tiny.gguf", "hardware": "A CPU, 2 cores", "n_threads": 2}.items() <= launch.settings.items()
    assert any("only the mean" in note for note in manifest.notes)


def test_a_csv_with_benchproofs_names_needs_no_map(workspace):
    rows = "a,chat,4,2,100,7\na,chat,4,2,120,\nb,chat,4,4,300,n/a\n"
    workspace.write("a.csv", f"Variant,workload,concurrency,gpus,output_tok_s,TTFT p50 ms\n{rows}")
    keys = ("variant", "rounds", "output_tok_s", "output_tok_s_per_gpu", "ttft_p50_ms")
    assert columns(imported(workspace, "a.csv")["cells"], *keys) == [("a", 2, 110, 55, 7), ("b", 1, 300, 75, None)]


def test_a_misspelt_metric_is_not_taken_for_a_setting(workspace):
    workspace.write("a.csv", "variant,concurrency,output_tok_s,ttft_p5_ms\na,1,100,7\n")
    assert "Did you mean 'ttft_p" in refusal(workspace, "a.csv")


def test_an_exported_csv_imports_with_the_same_figures(workspace):
    before = imported(workspace, save(workspace, "a.json", vllm(), vllm(90, 1, completed=15)), "--variant=-O3")
    workspace.write("b.csv", workspace.cli("export", "r", "--format", "csv").stdout)
    workspace.cli("import", "b.csv", "--report", "again")
    keys = ("variant", "workload", "concurrency", "requests", "completed", "output_tok_s", "ttft_p99_ms")
    assert columns(workspace.export("again")["cells"], *keys) == columns(before["cells"], *keys)


@pytest.mark.parametrize("error", ["Bad Request", "Not Found", "Too Many Requests", "Service Unavailable"])
def test_an_error_that_is_the_name_of_a_status_is_an_http_failure(workspace, error):
    details = {"ttfts": [0.1, 0], "itls": [[], []], "output_lens": [1, 0], "errors": ["", error]}
    export = imported(workspace, save(workspace, "a.json", vllm(prompts=2, completed=1, **details)))
    assert export["rounds"][0]["failures"] == {"http": 1}
