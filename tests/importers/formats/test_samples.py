"""Real files from each tool, which lie beside the repository. The expected figures are those that the tool printed."""

import csv
import json
import re
from pathlib import Path

import pytest
import yaml
from pytest import approx

from tests.importers.results import columns, imported, limitation, refusal, save

SAMPLES = Path(__file__).parents[4] / "shared" / "samples"
pytestmark = pytest.mark.skipif(not SAMPLES.is_dir(), reason="the sample files are not here")

SERVING = {"output_throughput": "output_tok_s", "duration": "duration_s", "total_output_tokens": "output_tokens"}
SERVING |= {
    f"{theirs}_{family}_ms": f"{family[:3] if family[0] == 'e' else family}_{ours}_ms"
    for theirs, ours in (("mean", "mean"), ("median", "p50"), ("p90", "p90"), ("p99", "p99"))
    for family in ("ttft", "tpot", "itl", "e2el", "e2e_latency")
}
NEED_A_MAP = ("csv-tables/strix-*", "amd-smi/*")
HOLD_NO_RESULT = ("prometheus-vllm/*", "vllm-log/*", "flags/*", "llama-bench/*header-only*", "captures/*/*.sse")


def samples(*patterns):
    paths = sorted(path for pattern in patterns for path in SAMPLES.glob(pattern))
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.name)


def objects(path):
    text = path.read_text(encoding="utf-8-sig")
    if path.suffix == ".csv":
        return list(csv.DictReader(text.splitlines()))
    return [json.loads(line) for line in text.splitlines() if line] if path.suffix == ".jsonl" else [json.loads(text)]


def consistent(workspace, path):
    """The rounds of a file that is as its tool wrote it, and so does not contradict itself."""
    export = imported(workspace, path)
    assert limitation(export, "inconsistent-source") is None
    return export["rounds"]


def assert_printed(rounds, printed, rel=1e-9):
    """Each printed result has a round of its own with all of its figures."""
    assert len(rounds) == len(printed)
    for figures in printed:
        assert figures
        match = [one for one in rounds if {name: one[name] for name in figures} == approx(figures, rel=rel)]
        assert match, figures
        rounds.remove(match[0])


@samples("vllm-summary/*", "vllm-detailed/v035*", "sglang/*", "csv-tables/dstack-qps*")
def test_vllm_and_sglang(workspace, path):
    printed = [{ours: float(one[key]) for key, ours in SERVING.items() if one.get(key)} for one in objects(path)]
    recomputed = "detail" in str(path)
    export = imported(workspace, path)
    assert_printed(export["rounds"], printed, rel=2e-3 if recomputed else 1e-9)
    # In two rows of dstack's table, the tokens are some 500 to 900 off the throughput times the duration.
    assert (limitation(export, "inconsistent-source") or "").count("is given as") == 2 * ("dstack-qps" in path.name)


@samples("console/*", "csv-tables/dstack-tgi*")
def test_console_text(workspace, path):
    labels = {"Output token throughput (tok/s)": "output_tok_s", "Successful requests": "completed"}
    labels |= {"Median TTFT (ms)": "ttft_p50_ms", "Mean TPOT (ms)": "tpot_mean_ms", "P99 ITL (ms)": "itl_p99_ms"}
    blocks = path.read_text().split("Serving Benchmark Result")[1:]
    rows = [dict(re.findall(r"^(.*): +(\S+) *$", block, re.M)) for block in blocks] or objects(path)
    export = imported(workspace, path)
    assert_printed(export["rounds"], [{ours: float(row[key]) for key, ours in labels.items()} for row in rows])
    assert limitation(export, "inconsistent-source") is None


def test_a_run_in_which_no_request_got_a_token(workspace):
    export = imported(workspace, SAMPLES / "vllm-detailed/dstack-983-failed-2024-11.json")
    assert columns(export["rounds"], "failures", "ttft_p50_ms") == [({"truncated": 983, "empty": 17}, None)]
    assert "completed is given as 17" in limitation(export, "inconsistent-source")


def test_the_slots_files_are_two_variants_of_three_rounds(workspace):
    export = imported(workspace, *SAMPLES.glob("vllm-detailed/v035*"))
    assert sorted(columns(export["cells"], "variant", "rounds")) == [("parallel-1", 3), ("parallel-4", 3)]
    assert limitation(export, "inconsistent-source") is None


@pytest.mark.parametrize(
    ("summary", "names", "rel"),
    [
        ("inferencex-agentic-c8.json", ["inferencex-agentic-c8.json"], 1e-9),
        ("inferencex-agentic-c8.json", ["inferencex-agentic-c8.csv"], 1e-3),
        *((f"{name}.json", [f"{name}.json"], 1e-9) for name in ("qwen-c1", "v013")),
        ("v013.json", ["v013.json", "v013-records.jsonl"], 1e-3),
        ("v013.json", ["v013-records.jsonl"], 2e-3),
        ("qwen-c1.json", ["qwen-c1.json", "qwen-c1-records.jsonl"], 1e-9),  # only 10 of its 64 records are there
    ],
)
def test_aiperf(workspace, summary, names, rel):
    [theirs] = objects(SAMPLES / "aiperf" / summary)
    theirs = theirs.get("records", theirs)
    families = {"ttft": "time_to_first_token", "tpot": "inter_token_latency", "e2e": "request_latency"}
    families["itl"] = "inter_chunk_latency"
    printed = {f"{ours}_{p}_ms": theirs[name][p] for ours, name in families.items() for p in ("p50", "p99")}
    printed["output_tok_s"] = theirs["output_token_throughput"]["avg"]
    export = imported(workspace, *(SAMPLES / "aiperf" / name for name in names))
    assert_printed(export["rounds"], [printed], rel)
    assert limitation(export, "inconsistent-source") is None


def test_aiperfs_example_table(workspace):
    path = SAMPLES / "aiperf/upstream-example.csv"
    rows = {row["Metric"]: row for row in objects(path)}
    printed = {"tpot_p50_ms": float(rows["Inter Token Latency (ms)"]["p50"]), "requests": 100, "failed": 11}
    assert_printed(consistent(workspace, path), [printed])


@samples("guidellm/*", "guidellm-fixture/*")
def test_guidellm(workspace, path):
    names = {"ttft_mean_ms": "time_to_first_token_ms", "tpot_mean_ms": "inter_token_latency_ms"}
    names |= {"output_tok_s": "output_tokens_per_second"}
    printed = [
        {ours: benchmark["metrics"][name]["successful"]["mean"] for ours, name in names.items()}
        for benchmark in objects(path)[0]["benchmarks"]
    ]
    assert_printed(consistent(workspace, path), printed, rel=1e-3)


@samples("inferencemax/*")
def test_inferencex(workspace, path):
    printed = [
        {
            "concurrency": row["conc"],
            "total_tok_s_per_gpu": row["tput_per_gpu"],
            "tpot_p50_ms": row["median_tpot"] * 1e3,
        }
        for row in objects(path)[0]
    ]
    export = imported(workspace, path)
    assert set(columns(export["cells"], "rounds")) == {1}
    assert limitation(export, "inconsistent-source") is None
    assert_printed(export["rounds"], printed)


@samples("llama-bench/*.json*")
def test_llama_bench(workspace, path):
    tests = objects(path)[0] if path.suffix == ".json" else objects(path)
    printed = [
        {"offline_decode_tok_s" if test["n_gen"] else "offline_prefill_tok_s": speed}
        for test in tests
        for speed in test["samples_ts"]
    ]
    assert_printed(consistent(workspace, path), printed)


def test_llmperfs_summary(workspace):
    [theirs] = objects(path := SAMPLES / "llmperf/groq-summary.json")
    printed = {
        "output_tok_s": theirs["results_mean_output_throughput_token_per_s"],
        "ttft_p50_ms": theirs["results_ttft_s_quantiles_p50"] * 1e3,
        "e2e_p99_ms": theirs["results_end_to_end_latency_s_quantiles_p99"] * 1e3,
    }
    assert_printed(consistent(workspace, path), [printed | {"concurrency": 5, "completed": 150}])


def test_llmperfs_responses(workspace):
    [theirs] = objects(path := SAMPLES / "llmperf/lepton-requests.json")
    ttfts = [one["ttft_s"] * 1e3 for one in theirs if one["error_code"] is None]
    [one] = consistent(workspace, path)
    assert (one["failures"], one["ttft_mean_ms"]) == ({"rate-limited": 130}, approx(sum(ttfts) / 20))


def test_llm_inference_bench(workspace):
    [theirs] = objects(path := SAMPLES / "llm-inference-bench/decode-matrix.json")
    printed = [
        {"depth": int(depth), "concurrency": int(streams), "sustained_tok_s": speed}
        for depth, speeds in theirs["summary_table"].items()
        for streams, speed in speeds.items()
    ]
    assert_printed(consistent(workspace, path), printed)


def test_genai_perf(workspace):
    [theirs] = objects(path := SAMPLES / "genai-perf/profile.json")
    printed = {
        "output_tok_s": theirs["output_token_throughput"]["avg"],
        "concurrency": 1,
        "requests": 100,
        "failed": 34,
    }
    printed |= {
        "ttft_p99_ms": theirs["time_to_first_token"]["p99"],
        "tpot_p50_ms": theirs["inter_token_latency"]["p50"],
    }
    assert_printed(consistent(workspace, path), [printed])


def test_inference_perf(workspace):
    theirs = yaml.safe_load((SAMPLES / "inference-perf/lifecycle.yaml").read_text())
    printed = {"output_tok_s": theirs["successes"]["throughput"]["output_tokens_per_sec"], "rate": 1, "completed": 3}
    printed |= {"ttft_p99_ms": 39.8, "e2e_p50_ms": 490, "input_tokens": 601}
    assert_printed(consistent(workspace, save(workspace, "a.json", theirs)), [printed])


def test_genai_bench(workspace):
    theirs = objects(path := SAMPLES / "genai-bench/run.json")[0]["aggregated_metrics"]
    printed = {f"{name}_p50_ms": theirs["stats"][name]["p50"] * 1e3 for name in ("ttft", "tpot")}
    printed["total_tok_s"] = theirs["mean_total_tokens_throughput_tokens_per_s"]
    printed["output_tok_s"] = printed["total_tok_s"] * 3200 / 6103  # its output tokens' share of all
    assert_printed(consistent(workspace, path), [printed])
    [own] = (figure.value for figure in workspace.rounds()[0].figures if figure.label)
    assert own == theirs["mean_output_throughput_tokens_per_s"]


def test_llama_benchy(workspace):
    tests = objects(path := SAMPLES / "llama-benchy/sample.json")[0]["benchmarks"]
    printed = [
        {"concurrency": test["concurrency"], "sustained_tok_s": speed}
        for test in tests
        for speed in test["tg_throughput"]["values"]
    ]
    assert_printed(consistent(workspace, path), printed)
    assert columns(workspace.export()["cells"], "ttft_mean_ms") == approx([test["e2e_ttft"]["mean"] for test in tests])


@pytest.mark.parametrize(
    ("name", "printed"),
    [
        ("llama-bench-console/glm.log", [{"offline_prefill_tok_s": 931.06}, {"offline_decode_tok_s": 35.52}]),
        ("trtllm-bench/console.txt", [{"output_tok_s": 10893.8728, "req_s": 10.6385, "duration_s": 281.9933779}]),
    ],
)
def test_what_a_tool_printed_between_its_log_lines(workspace, name, printed):
    assert_printed(consistent(workspace, SAMPLES / name), printed)


def test_inferencexs_dashboard(workspace):
    path = SAMPLES / "inferencex-dashboard/gpt-oss.csv"
    names = {"total_tok_s_per_gpu": "Throughput/GPU (tok/s)", "output_tok_s_per_gpu": "Output Throughput/GPU (tok/s)"}
    names |= {"user_tok_s": "Median Interactivity (tok/s/user)", "concurrency": "Concurrency"}
    rows = csv.DictReader(line for line in path.read_text().splitlines() if not line.startswith("#"))
    assert_printed(
        consistent(workspace, path), [{ours: float(row[key]) for ours, key in names.items()} for row in rows]
    )


@samples(*NEED_A_MAP)
def test_a_table_of_someones_own_needs_a_map(workspace, path):
    message = refusal(workspace, path)
    assert "needs a map" in message and all(column in message for column in objects(path)[0])


@samples(*HOLD_NO_RESULT)
def test_a_file_with_no_result_says_so(workspace, path):
    assert re.search(f"{path.name}: it holds no (benchmark )?result", refusal(workspace, path))
