"""InferenceX's dashboard, and the file of one job."""

import pytest

from tests.importers.results import columns, has, imported, limitation, refusal, save, settings

HEADER = (
    "Model,ISL,OSL,Hardware,Framework,TP,Concurrency,Date,Throughput/GPU (tok/s),Output Throughput/GPU (tok/s),"
    "Median TTFT ({0}),Median TPOT ({0}),Disaggregated,Num Prefill GPUs,Num Decode GPUs\n"
)


def dashboard(workspace, *rows, unit="ms"):
    workspace.write("a.csv", HEADER.format(unit) + "".join(f"m,1024,1024,h200,vllm,{row}\n" for row in rows))
    return "a.csv"


@pytest.mark.parametrize(("unit", "latencies"), [("ms", "0.25,0.01"), ("ms", "250,10"), ("s", "0.25,0.01")])
def test_the_dashboards_unit_is_told_from_its_speeds(workspace, unit, latencies):
    export = imported(workspace, dashboard(workspace, f"4,8,2026-01-02,390.5,195.25,{latencies},false,,", unit=unit))
    has(export["rounds"][0], ttft_p50_ms=250, tpot_p50_ms=10, output_tok_s=781, total_tok_s_per_gpu=390.5)
    assert limitation(export, "inconsistent-source") is None


def test_a_row_whose_unit_cannot_be_told_is_refused(workspace):
    assert "unit can't be checked" in refusal(workspace, dashboard(workspace, "4,8,,390.5,195.25,0.25,,false,,"))


def test_a_disaggregated_rows_output_is_over_its_decode_gpus(workspace):
    export = imported(workspace, dashboard(workspace, "12,8,2026-01-02,130.0,97.5,0.25,0.01,true,4,8"))
    has(export["rounds"][0], output_tok_s=780, output_tok_s_per_gpu=65)
    assert "tensor_parallel" not in settings(export)


def test_one_set_up_on_two_dates_is_two_variants(workspace):
    rows = (f"4,8,2026-0{month}-02,390.5,195.25,0.25,0.01,false,," for month in (1, 6))
    export = imported(workspace, dashboard(workspace, *rows))
    assert columns(export["cells"], "variant", "rounds") == [("2026-01-02", 1), ("2026-06-02", 1)]


def test_the_file_of_one_job(workspace):
    job = {"hw": "h200", "conc": 8, "tp": 4, "isl": 1024, "osl": 128, "tput_per_gpu": 900.0, "median_tpot": 0.02}
    [one] = imported(workspace, save(workspace, "a.json", job | {"output_tput_per_gpu": 100.0}))["rounds"]
    has(one, workload="1024in-128out", output_tok_s=400, user_tok_s=50)


def test_an_agentic_jobs_itl_is_only_its_tpot_again(workspace):
    latency = {name: {"mean": 0.02, "p50": 0.01} for name in ("tpot", "itl")} | {
        "ttft": {"mean": 1},
        "e2el": {"mean": 9},
    }
    throughput = {"output": {"tokens_per_second": 400.0}, "total": {"tokens_per_second": 8000.0}}
    throughput |= {"duration_seconds": 60.0, "per_gpu": {"total_tput_tps": 2000.0}}
    job = {"hw": "h200", "conc": 8, "model": "m", "framework": "vllm", "precision": "fp8", "num_gpus": 4}
    job |= {"scenario_type": "agentic", "request_accounting": {"records_profiled": 50, "records_error_dropped": 2}}
    job["request_metrics"] = {"latency": latency, "throughput": throughput}
    export = imported(workspace, save(workspace, "a.json", job))
    has(
        export["rounds"][0], concurrency=8, output_tok_s_per_gpu=100, tpot_p50_ms=10, itl_p50_ms=None, ttft_mean_ms=1000
    )
    assert limitation(export, "inconsistent-source") is None
