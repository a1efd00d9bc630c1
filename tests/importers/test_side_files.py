"""Logs and readings beside a folder's results are passed over. A result that is damaged is not."""

import json

import pytest

from tests.importers.results import columns, imported, notes, refusal, save, vllm

BLOCK = """============ Serving Benchmark Result ============
Successful requests:                     16
Maximum request concurrency:             8
Benchmark duration (s):                  4.10
Total input tokens:                      16384
Total generated tokens:                  2048
Request throughput (req/s):              3.91
Output token throughput (tok/s):         500.00
---------------Time to First Token----------------
Median TTFT (ms):                        {ttft}
P99 TTFT (ms):                           80.25
==================================================
"""
BESIDE = {
    "server.log": "INFO started\nINFO Avg generation throughput: 12.5 tokens/s\n",
    "router.log": '{"level": "info", "msg": "up"}\nshutting down\n',
    "worker.log": '{"level": "info"}\nAvg generation throughput: 12.5 tokens/s\n',
    "slurm-41.out": "",
    "dmon.csv": "",
    "env.txt": "torch==2.9\n",
    "gpu_metrics.csv": "timestamp, index, power.draw [W]\n2026/01/05 10:00:00.000, 0, 300.0 W\n",
    "power.csv": "timestamp,power_w\n1,300.5\n2,310.5\n",
    "config.json": '{"model_id": "org/tiny", "layers": 2}',
}


@pytest.mark.parametrize("options", [(), ("--pattern", "{variant}/c{concurrency}.json")])
def test_logs_readings_and_configuration_are_passed_over_and_named(workspace, options):
    save(workspace, "out/a/c8.json", vllm())
    for name, text in BESIDE.items():
        workspace.write(f"out/a/{name}", text)
    said = workspace.cli("import", "out", "--report", "r", *options).stdout
    (line,) = (line for line in said.splitlines() if line.startswith("Passed over"))
    assert all(f"out/a/{name}" in line for name in BESIDE)
    assert columns(workspace.export()["rounds"], "output_tok_s") == [500]
    assert "server.log" not in workspace.stored_text()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("other.json", json.dumps(vllm())[:200]),
        ("other.json", ""),
        ("other.json", "<html>502 Bad Gateway</html>"),
        ("other.json", json.dumps({key: value for key, value in vllm().items() if key != "completed"})),
        ("c16.json", '{"error": "out of memory"}'),
        ("other.log", json.dumps(vllm())[:-9]),
        ("other.log", BLOCK.format(ttft=1).partition("\n")[2]),
        ("bench_2.log", "Starting initial single prompt test run...\nTraceback (most recent call last):\n"),
        ("other.yaml", "output_throughput: [500, \n"),
    ],
    ids=["cut", "empty", "html", "keyless", "error", "cut-in-log", "headless", "crashed", "yaml"],
)
def test_a_damaged_result_is_not_taken_for_a_log(workspace, name, text):
    save(workspace, "out/c8.json", vllm())
    workspace.write("out/bench_1.log", BLOCK.format(ttft="61.00"))
    workspace.write(f"out/{name}", text)
    assert f"out/{name}" in refusal(workspace, "out")


def test_a_log_that_is_named_itself_is_refused(workspace):
    workspace.write("server.log", BESIDE["server.log"])
    assert "server.log: it holds no benchmark result" in refusal(
        workspace, save(workspace, "a.json", vllm()), "server.log"
    )


def test_the_page_names_a_table_that_may_hold_results(workspace):
    save(workspace, "out/a.json", vllm())
    workspace.write("out/overview.csv", "run,users,my throughput\na,8,500.5\n")
    imported(workspace, "out")
    assert "may hold results in another format: out/overview.csv." in notes(workspace)[-1]


@pytest.mark.parametrize(("ttft", "rounds"), [("50.50", 1), ("50.90", 2)])
def test_a_result_that_a_log_prints_again_counts_once(workspace, ttft, rounds):
    save(workspace, "out/result.json", vllm())
    workspace.write("out/client.log", BLOCK.format(ttft=ttft))
    assert len(imported(workspace, "out")["rounds"]) == rounds


def test_batches_that_were_saved_one_to_a_file_are_a_sweep(workspace):
    for count in (1, 4):
        block = BLOCK.format(ttft=50).replace("Maximum request concurrency:             8\n", "")
        block = block.replace(" 16\n", f" {count}\n").replace("16384", f"{count}00").replace("2048", f"{count}0")
        workspace.write(f"out/batch_{count}.txt", block)
    assert columns(imported(workspace, "out")["cells"], "workload", "concurrency") == [
        ("100in-10out", 1),
        ("100in-10out", 4),
    ]
