from tests.importers.results import columns, has, imported, limitation, refusal, save, settings

# In 3 s, 20 replies of 50 tokens to prompts of 100.
PRINTED = """\
[01/02/2026-03:04:05] [TRT-LLM] [I] Starting
===========================================================
= PYTORCH BACKEND
===========================================================
Model:\t\t\torg/tiny
Quantization:\t\tNone
===========================================================
= REQUEST DETAILS
===========================================================
Number of requests:             20
Number of concurrent requests:  3.9100
Average Input Length (tokens):  100.0000
Average Output Length (tokens): 50.0000
TP Size:                {tp}
PP Size:                2
===========================================================
= PERFORMANCE OVERVIEW
===========================================================
Total Output Throughput (tokens/sec):             333.3333
Total Token Throughput (tokens/sec):              1000.0000
Total Latency (ms):                               3000.0000
Average request latency (ms):                     586.5000
Average time-to-first-token [TTFT] (ms):          96.5000

[TPOT] MINIMUM: 9.0000
[TPOT] P50    : 10.0000
[Latency] P99    : 640.2500
"""
SAVED = {
    "engine": {"model": "org/tiny", "backend": "Pytorch", "quantization": None},
    "world_info": {"tp_size": 2, "pp_size": 2},
    "request_info": {"num_requests": 20, "avg_num_concurrent_requests": 3.95}
    | {"avg_input_length": 100.0, "avg_output_length": 50.0},
    "performance": {"total_latency_ms": 2500.0, "system_output_throughput_tok_s": 400.0},
    "streaming_metrics": {"tpot_percentiles": {"p50": 8.0}},
}


def test_each_report_in_a_log_has_its_own_settings(workspace):
    workspace.write("a.log", (PRINTED.format(tp=2) + PRINTED.format(tp=4)).encode())
    export = imported(workspace, "a.log")
    first, second = export["rounds"]
    has(first, concurrency=4, duration_s=3, output_tokens=1000, total_tok_s=1000, output_tok_s_per_gpu=333.3333 / 4)
    has(second, ttft_mean_ms=96.5, tpot_p50_ms=10, e2e_p99_ms=640.25, output_tok_s_per_gpu=333.3333 / 8)
    assert limitation(export, "inconsistent-source") is None


def test_the_json_and_the_console_give_one_set_up(workspace):
    workspace.write("1.log", PRINTED.format(tp=2).encode())
    export = imported(workspace, "1.log", save(workspace, "2.json", SAVED), "--variant", "a", "--set", "concurrency=5")
    assert columns(export["cells"], "variant", "concurrency", "rounds", "tpot_p50_ms") == [("a", 5, 2, 9)]
    assert settings(export)["gpus"] == 4


def test_a_report_that_was_cut_short_is_refused(workspace):
    workspace.write("a.log", PRINTED.format(tp=2).partition("Total Latency")[0].encode())
    assert "a.log:3: this report lacks" in refusal(workspace, "a.log")
