from tests.importers.results import has, imported, limitation, save, settings

# In 200 s, 100 requests were sent, and 66 got a reply of 100 tokens.
EXPORT = {
    "request_throughput": {"unit": "requests/sec", "avg": 0.5},
    "request_latency": {"unit": "ms", "avg": 2000.0, "p50": 2000.0},
    "request_count": {"unit": "count", "avg": 66.0},
    "time_to_first_token": {"unit": "ms", "avg": 1010.0, "p50": 1010.0},
    "inter_token_latency": {"unit": "ms", "avg": 10.0, "p50": 10.0},
    "output_token_throughput": {"unit": "tokens/sec", "avg": 33.0},
    "output_sequence_length": {"unit": "tokens", "avg": 100.0},
    "input_sequence_length": {"unit": "tokens", "avg": 150.0},
    "input_config": {
        "subcommand": "profile",
        "model": ["m"],
        "concurrency": 1,
        "request_count": 100,
        "streaming": True,
    },
}
TABLE = """\
Metric,avg,min,max,p99,p95,p90,p75,p50,p25
Time To First Token (ms),"1,010.00",900.00,"1,200.00","1,190.00","1,150.00","1,100.00","1,050.00","1,010.00",950.00
Request Latency (ms),"2,000.00","2,000.00","2,000.00","2,000.00","2,000.00","2,000.00","2,000.00","2,000.00","2,000.00"
Output Sequence Length (tokens),100.00,100.00,100.00,100.00,100.00,100.00,100.00,100.00,100.00

Metric,Value
Output Token Throughput (tokens/sec),33.00
Request Throughput (per sec),0.50
Request Count (count),66.00
"""


def test_requests_with_no_reply_count_as_failed(workspace):
    said = workspace.cli("import", save(workspace, "a.json", EXPORT), "--report", "r").output
    assert "(genai-perf)" in said and "34 of GenAI-Perf's 100 requests are unaccounted for" in said
    export = workspace.export()
    has(export["rounds"][0], concurrency=1, requests=100, failed=34, duration_s=200, req_s=0.33, tpot_p50_ms=10)
    assert limitation(export, "inconsistent-source") is None


def test_a_nested_configuration_with_no_count_and_no_streaming(workspace):
    config = {
        "subcommand": "profile",
        "model_names": ["m"],
        "endpoint": {"type": "chat", "streaming": False},
        "perf_analyzer": {"stimulus": {"request_rate": 0.5}, "measurement": {"mode": "interval", "num": 10000}},
        "input": {"synthetic_tokens": {"mean": 150, "stddev": 0}, "output_tokens": {"mean": -1, "stddev": 0}},
    }
    export = imported(workspace, save(workspace, "a.json", EXPORT | {"input_config": config}))
    has(export["rounds"][0], rate=0.5, requests=100, e2e_p50_ms=2000, ttft_p50_ms=None, workload="150in-100out")
    assert settings(export) == {"model": "m"}


def test_the_csvs_rounded_rate_gives_no_count_of_requests(workspace):
    workspace.write("a.csv", TABLE)
    export = imported(workspace, "a.csv", "--set", "concurrency=1")
    has(export["rounds"][0], completed=66, requests=None, output_tok_s=33, ttft_p99_ms=1190)


def test_a_folder_of_artifacts_is_one_round(workspace):
    workspace.write("out/profile_export_genai_perf.csv", TABLE)
    save(workspace, "out/profile_export_genai_perf.json", EXPORT)
    save(workspace, "out/profile_export.json", {"experiments": [], "service_kind": "openai"})
    save(workspace, "out/inputs.json", {"data": []})
    [one] = imported(workspace, "out")["rounds"]
    has(one, requests=100)
