import pytest

from tests.importers.results import columns, has, imported, limitation, refusal, save

# In 4 s, 8 replies of 50 tokens and one failure: the latest labels, and the earliest.
LATEST = {
    "Test Duration (s)": 4.0,
    "Concurrency": 2,
    "Request Rate (req/s)": -1.0,
    "Total Requests": 9,
    "Success Requests": 8,
    "Failed Requests": 1,
    "Req Throughput (req/s)": 2.0,
    "Output Throughput (tok/s)": 100.0,
    "Avg Latency (s)": 0.55,
    "Avg TTFT (ms)": 60.0,
    "Avg TPOT (ms)": 10.0,
    "Avg Output Tokens": 50.0,
}
EARLIEST = {
    "Time taken for tests (s)": 4.0,
    "Number of concurrency": 2,
    "Total requests": 9,
    "Succeed requests": 8,
    "Failed requests": 1,
    "Request throughput (req/s)": 2.0,
    "Output token throughput (tok/s)": 100.0,
    "Average latency (s)": 0.55,
    "Average time to first token (s)": 0.06,
    "Average time per output token (s)": 0.01,
    "Average output tokens per request": 50.0,
    "Average package latency (s)": 0.0102,
}
IN_MS = [{"Percentiles": f"{p}%", "Latency (s)": p / 100, "TTFT (ms)": p, "TPOT (ms)": 10} for p in (50, 99)]
IN_S = [{"Percentiles": f"{p}%", "Latency (s)": p / 100, "TTFT (s)": p / 1000, "TPOT (s)": 0.01} for p in (50, 99)]
ARGUMENTS = {"model": "m", "parallel": 2, "number": 9, "rate": -1, "max_prompt_length": 99, "outputs_dir": "out"}


def folder(workspace, name, summary, percentiles):
    save(workspace, f"{name}/benchmark_summary.json", summary)
    save(workspace, f"{name}/benchmark_percentile.json", percentiles)
    save(workspace, f"{name}/benchmark_args.json", ARGUMENTS)
    return name


@pytest.mark.parametrize(
    ("summary", "percentiles", "tpot"), [(LATEST, IN_MS, "end of the stream"), (EARLIEST, IN_S, "the first included")]
)
def test_a_folder_is_one_round(workspace, summary, percentiles, tpot):
    workspace.write("out/benchmark.log", "2026-01-02 03:04:05 - evalscope - INFO: Starting\n")
    save(workspace, "out/c2/workload_timeline.json", {"wall_start": 1.5, "points": []})
    folder(workspace, "out/c2", summary, percentiles)
    export = imported(workspace, "out")
    [one] = export["rounds"]
    has(one, variant="m", concurrency=2, rate=None, failed=1, output_tokens=400, output_tok_s=100)
    has(one, ttft_mean_ms=60, ttft_p99_ms=99, tpot_p50_ms=10, e2e_mean_ms=550, e2e_p50_ms=500)
    assert tpot in limitation(export, "mixed-definitions")
    assert limitation(export, "inconsistent-source") is None


def test_replies_that_were_not_streamed_have_no_ttft(workspace):
    whole = LATEST | {"Avg TTFT (ms)": 550.0, "Avg TPOT (ms)": 0.0}
    [one] = imported(workspace, folder(workspace, "out", whole, IN_MS))["rounds"]
    has(one, ttft_mean_ms=None, ttft_p50_ms=None, tpot_p50_ms=None, e2e_p99_ms=990)


def test_a_folder_that_has_grown_adds_its_new_run(workspace):
    imported(workspace, folder(workspace, "out/c2", LATEST, IN_MS))
    folder(workspace, "out/c4", LATEST | {"Concurrency": 4}, IN_MS)
    assert columns(imported(workspace, "out")["rounds"], "variant", "concurrency", "ttft_p50_ms") == [
        ("m", 2, 50),
        ("m", 4, 50),
    ]


def test_percentiles_need_one_summary_beside_them(workspace):
    folder(workspace, "out", LATEST, IN_MS)
    assert "with the benchmark_summary.json beside it" in refusal(workspace, "out/benchmark_percentile.json")
    save(workspace, "out/another.json", EARLIEST)
    assert "holds several results" in refusal(workspace, "out")


def test_runs_of_different_sizes_are_not_rounds_of_one_cell(workspace):
    longer = LATEST | {"Total Requests": 12, "Failed Requests": 4}
    export = imported(workspace, save(workspace, "a.jsonl", LATEST, longer))
    assert columns(export["cells"], "rounds") == [1, 1]
