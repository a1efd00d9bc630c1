"""What MLPerf, Ollama and vLLM print, in a file of its own or inside JSON."""

import json

import pytest

from tests.importers.formats.test_formats import BLOCK
from tests.importers.results import columns, has, imported, notes, refusal, save

MLPERF = """\
================================================
MLPerf Results Summary
================================================
SUT name : PySUT
Scenario : {scenario}
Mode     : PerformanceOnly
{speeds}
Result is : {result}
  Min duration satisfied : Yes

Min latency (ns)                : 1000000000
Mean latency (ns)               : 4000000000
99.00 percentile latency (ns)   : 8000000000
99.90 percentile latency (ns)   : 9000000000
50.00 percentile first token latency (ns)   : 200000000
Mean Time per Output Token (ns)               : 55000000
50.00 percentile time to output token (ns)   : 50000000

samples_per_query : {samples}
target_qps : 12
ttft_latency (ns): 2000000000
"""
SERVER = "Completed samples per second : 10.00\nScheduled samples per second : 12.00\nCompleted tokens per second: 3000"
OLLAMA = """\
A private reply.

total duration:       1m5.5s
load duration:        100ms
prompt eval count:    20 token(s)
prompt eval duration: 400ms
prompt eval rate:     50.00 tokens/s
eval count:           {0} token(s)
eval duration:        5s
eval rate:            {1:.2f} tokens/s
"""


def batch(count, seconds, tpot=""):
    lines = {"Successful requests": count, "Benchmark duration (s)": seconds, "Total input tokens": 80 * count}
    lines |= {"Total generated tokens": 50 * count, "Mean TTFT (ms)": 100} | ({"Mean TPOT (ms)": tpot} if tpot else {})
    return "== Serving Benchmark Result ==\n" + "".join(f"{label}:  {value}\n" for label, value in lines.items())


def test_mlperfs_server_scenario_is_an_open_loop(workspace):
    workspace.write("out/a.txt", MLPERF.format(scenario="Server", speeds=SERVER, result="VALID", samples=1))
    workspace.write("out/mlperf_log_trace.json", '{"traceEvents":[\n')
    [one] = imported(workspace, "out")["rounds"]
    assert (one["workload"], one["rate"], one["concurrency"], one["status"]) == ("Server", 12, None, None)
    has(one, output_tok_s=3000, req_s=10, ttft_p50_ms=200, tpot_p50_ms=50, tpot_mean_ms=55, e2e_p99_ms=8000)


def test_mlperfs_offline_scenario_is_one_batch_and_an_invalid_result_says_so(workspace):
    speeds = "Samples per second: 11.5\nTokens per second: 3.4e+03"
    workspace.write("a.txt", MLPERF.format(scenario="Offline", speeds=speeds, result="INVALID", samples=600))
    [one] = imported(workspace, "a.txt")["rounds"]
    assert (one["rate"], one["concurrency"], one["output_tok_s"], one["status"]) == (None, 600, 3400, "INVALID")
    assert "INVALID" in notes(workspace)[0]


def test_ollamas_replies_are_rounds_of_the_model_that_was_run(workspace):
    first, second = OLLAMA.format(200, 40) + OLLAMA.format(600, 42), OLLAMA.format(100, 20)
    workspace.write("a.txt", f"$ ollama run --verbose small:3b\n{first}$ ollama run large:8b --verbose\n{second}")
    cells = imported(workspace, "a.txt")["cells"]
    assert columns(cells, "variant", "rounds", "user_tok_s") == [("small-3b", 2, 41), ("large-8b", 1, 20)]
    assert "private" not in workspace.stored_text()


@pytest.mark.parametrize("text", [OLLAMA.format(200, 40) + OLLAMA[:90], MLPERF[:170].format(scenario="Server")])
def test_text_that_was_cut_short_is_refused(workspace, text):
    workspace.write("a.txt", text)
    assert "cut short" in refusal(workspace, "a.txt")


@pytest.mark.parametrize("text", [OLLAMA.format(200, 40), BLOCK.format("", 4)], ids=["ollama", "vllm"])
def test_headings_keep_the_results_of_a_write_up_apart(workspace, text):
    parts = (f"## {card}\n### Run {run}\n```\n# a comment\n{text}```\n" for card in ("Alpha", "Beta") for run in (1, 2))
    workspace.write("a.md", "# Results\n" + "".join(parts))
    assert columns(imported(workspace, "a.md")["cells"], "variant", "rounds") == [("Alpha", 2), ("Beta", 2)]


def test_batches_sent_at_once_are_one_sweep(workspace):
    workspace.write("a.txt", batch(1, 2.5) + batch(4, 4) + batch(64, 8))
    cells = imported(workspace, "a.txt")["cells"]
    expected = [("80in-50out", 1, 20), ("80in-50out", 4, 50), ("80in-50out", 64, 400)]
    assert columns(cells, "workload", "concurrency", "output_tok_s") == expected


def test_prompts_that_ran_a_few_at_a_time_are_no_batches(workspace):
    workspace.write("a.txt", batch(10, 11, tpot=20) + batch(40, 11, tpot=20))
    assert columns(imported(workspace, "a.txt")["cells"], "concurrency") == [None, None]


def throughput(tokens, seconds):
    totals = {"model_id": "org/tiny", "elapsed_time": seconds, "num_requests": 100, "total_num_tokens": tokens}
    return totals | {"requests_per_second": 100 / seconds, "tokens_per_second": tokens / seconds}


def test_vllms_offline_throughput_counts_prompts_too(workspace):
    results = (throughput(200_000, 50), throughput(200_400, 50.1), throughput(20_000, 4))
    cells = imported(workspace, save(workspace, "a.jsonl", *results))["cells"]
    found = columns(cells, "variant", "concurrency", "rounds", "total_tok_s", "output_tok_s")
    assert found == [("tiny", 100, 2, 4000, None), ("tiny", 100, 1, 5000, None)]


def test_its_printed_line_has_the_output_too(workspace):
    line = "Throughput: 2.00 requests/s, 4000.00 total tokens/s, 1000.00 output tokens/s"
    workspace.write("a.log", f"Namespace(model='org/tiny', num_prompts=100, hf_token=None)\nLoading\n{line}\n")
    [cell] = imported(workspace, "a.log")["cells"]
    assert columns([cell], "variant", "concurrency", "total_tok_s", "output_tok_s") == [("tiny", 100, 4000, 1000)]


TEXT = "A private line\n" + BLOCK.format("", 4)


@pytest.mark.parametrize(
    "values",
    [
        [{"stdout": TEXT, "stderr": "a private warning\nand more", "returncode": 0}],
        [{"cells": [{"cell_type": "code", "outputs": [{"name": "stdout", "text": TEXT.splitlines(True)}]}]}],
        [{"log": line, "stream": "stdout"} for line in TEXT.splitlines(True)],
    ],
    ids=["a job", "a notebook", "a container's log"],
)
def test_console_text_inside_json(workspace, values):
    export = imported(workspace, save(workspace, "a.json", *values))
    assert columns(export["cells"], "variant", "concurrency", "output_tok_s") == [("default", 4, 600)]
    assert "private" not in workspace.stored_text()


@pytest.mark.parametrize(
    "value",
    [
        {"alpha": {"out": [TEXT + TEXT]}, "beta": {"out": [TEXT + TEXT]}},
        [{"engine": name, "wall": 10.5 + n, "out": TEXT} for name in ("alpha", "beta") for n in (1, 2)],
        [{"name": f"{name}-c4-run{n}", "out": TEXT} for name in ("alpha", "beta") for n in (1, 2)],
    ],
    ids=["by key", "by a setting", "by name"],
)
def test_what_stands_around_the_text_tells_its_variant(workspace, value):
    workspace.write("a.json", json.dumps(value))
    assert columns(imported(workspace, "a.json")["cells"], "variant", "rounds") == [("alpha", 2), ("beta", 2)]


def test_other_tools_text_is_found_in_yaml_too(workspace):
    workspace.write(
        "a.yaml", "model: tiny\noutput: |\n" + "".join(f"  {line}\n" for line in OLLAMA.format(200, 40).splitlines())
    )
    assert columns(imported(workspace, "a.yaml")["cells"], "variant", "user_tok_s") == [("tiny", 40)]


def test_no_break_spaces_lose_no_block(workspace):
    workspace.write("a.txt", BLOCK.format("", 4).replace(" ", "\u00a0") + BLOCK.format("", 8))
    assert columns(imported(workspace, "a.txt")["cells"], "concurrency") == [4, 8]


def test_a_second_tools_results_in_one_file_are_named(workspace):
    workspace.write("a.txt", OLLAMA.format(200, 40) + BLOCK.format("", 8))
    imported(workspace, "a.txt")
    assert "a.txt was read as ollama. Left out of it are results of: vllm-console." in notes(workspace)
