import pytest
import yaml

from tests.importers.results import has, imported, refusal, save, settings

LATENCY = {
    "time_to_first_token": {"units": "s", "mean": 0.05, "p50": 0.04, "p99": 0.09, "p99p9": 0.2, "stddev": 0.01},
    "time_per_output_token": {"units": "ms/token", "p50": 12.0},
    "inter_token_latency": {"units": "s/token", "p50": 0.01},
}
REQUESTS = {"total": 100, "failures": 3, "incomplete": 2, "output_length": {"units": "count", "mean": 200}}


def engine(role, replicas, count):
    accelerator = {"model": "H100", "count": count, "parallelism": {"tp": count}}
    own = {"kind": "inference_engine", "tool": "vllm", "role": role, "replicas": replicas, "accelerator": accelerator}
    return {"standardized": own | {"model": {"name": "org/tiny"}}, "native": {"args": {"--block-size": 16}}}


def report(tool="inference-perf", latency=LATENCY):
    load = {"tool": tool, "rate_qps": 10, "concurrency": float("inf")}
    load["input_seq_len"] = {"distribution": "fixed", "value": 512}
    rates = {"output_token_rate": {"units": "tokens/s", "mean": 1900}}
    return {
        "version": "0.2",
        "run": {"user": "somebody"},
        "scenario": {"stack": [engine("prefill", 1, 2), engine("decode", 2, 4)], "load": {"standardized": load}},
        "results": {
            "request_performance": {"aggregate": {"requests": REQUESTS, "latency": latency, "throughput": rates}}
        },
    }


def test_a_report_gives_its_load_its_stack_and_figures_in_their_own_units(workspace):
    workspace.write("a.yaml", yaml.safe_dump(report()))
    export = imported(workspace, "a.yaml")
    [one] = export["rounds"]
    assert (one["rate"], one["concurrency"], one["failures"]) == (10, None, {"truncated": 2, "unknown": 3})
    has(one, ttft_p50_ms=40, ttft_p99_ms=90, tpot_p50_ms=12, itl_p50_ms=10, output_tok_s_per_gpu=190, completed=95)
    assert {"gpus": 10, "decode_tp": 4, "prefill_replicas": 1}.items() <= settings(export).items()
    assert "somebody" not in workspace.stored_text()


def test_guidellms_inter_token_latency_stays_tpot(workspace):
    [one] = imported(workspace, save(workspace, "a.json", report("guidellm")))["rounds"]
    assert (one["tpot_p50_ms"], one["itl_p50_ms"]) == (10, None)


def test_a_latency_with_no_unit_is_refused(workspace):
    name = save(workspace, "a.json", report(latency={"request_latency": {"mean": 2}}))
    assert "request_latency: expected `units`" in refusal(workspace, name)


@pytest.mark.parametrize(
    ("load", "point"),
    [
        ({"name": "vllm-benchmark", "args": {"request_rate": "inf", "max_concurrency": 8}}, (8, None)),
        ({"args": {"load": {"stages": [{"rate": 2}, {"rate": 5}]}}, "metadata": {"stage": 1}}, (None, 5)),
    ],
)
def test_the_first_version(workspace, load, point):
    scenario = {"load": load, "host": {"type": ["replica"] * 2, "accelerator": [{"model": "H100", "count": 2}] * 2}}
    metrics = {"requests": {"total": 100}, "latency": LATENCY, "throughput": {"output_tokens_per_sec": 800}}
    name = save(workspace, "a.json", {"version": "0.1", "scenario": scenario, "metrics": metrics})
    [one] = imported(workspace, name)["rounds"]
    assert (one["concurrency"], one["rate"]) == point
    has(one, output_tok_s_per_gpu=200, ttft_p50_ms=40)
