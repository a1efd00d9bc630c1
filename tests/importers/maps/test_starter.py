"""The map that is printed for an unknown format reads nothing wrongly as it stands."""

import csv
import json
from pathlib import Path

import pytest

from benchproof.importers.maps.guesses import guess_metric
from tests.importers.results import columns, imported, notes, refusal

SAMPLES = Path(__file__).parents[4] / "shared/samples"


def starter(workspace, data):
    workspace.write("a.txt", data if isinstance(data, str) else json.dumps(data))
    return refusal(workspace, "a.txt").split("\n\n")[1]


def through(workspace, mapping):
    workspace.write("map.yml", mapping)
    return imported(workspace, "a.txt", "--map", "map.yml")


def test_inter_token_latency_is_not_taken_for_the_whole_requests(workspace):
    data = {"results_inter_token_latency_s_quantiles_p50": 0.005, "results_end_to_end_latency_s_quantiles_p50": 0.8}
    mapping = starter(workspace, data)
    assert "# itl_p50_ms: {from: results_inter_token_latency_s_quantiles_p50, unit: s}  # some tools mean" in mapping
    [cell] = through(workspace, mapping)["cells"]
    assert (cell["e2e_p50_ms"], cell.get("itl_p50_ms")) == (800, None)


def test_a_speed_for_one_gpu_is_not_taken_for_the_total(workspace):
    header = "Model,Hardware Key,TP,Concurrency,Output Throughput/GPU (tok/s)"
    mapping = starter(workspace, f"# a comment\n{header}\nm,h200_vllm,8,4,129.6\n")
    assert 'hardware_key: "Hardware Key"' in mapping and "# for one GPU" in mapping
    workspace.write("map.yml", mapping)
    assert "this part reads nothing. Give it `figures`" in refusal(workspace, "a.txt", "--map", "map.yml")
    export = through(workspace, mapping.replace("# output_tok_s_per_gpu", "output_tok_s_per_gpu"))
    assert columns(export["cells"], "concurrency", "output_tok_s_per_gpu") == [(4, 129.6)]


def test_a_column_of_gpu_names_is_offered_as_the_hardware(workspace):
    mapping = starter(workspace, "gpu,users,speed (tok/s)\nA100,8,900\nA100,32,2400\n")
    assert "hardware: gpu" in mapping


DEPTHS = {"results": [{"concurrency": 1, "context_tokens": n, "aggregate_tps": v} for n, v in ((0, 150), (4096, 40))]}


def test_rows_that_differ_in_a_number_that_may_be_a_setting_do_not_pool(workspace):
    mapping = starter(workspace, DEPTHS)
    assert columns(through(workspace, mapping)["cells"], "rounds", "output_tok_s") == [(1, 150), (1, 40)]
    chosen = mapping.replace("context_tokens: context_tokens", "").replace("# depth", "depth")
    assert columns(through(workspace, chosen)["cells"], "depth", "output_tok_s") == [(0, 150), (4096, 40)]


def test_a_map_that_forgets_such_a_number_is_told_so(workspace):
    through(workspace, starter(workspace, DEPTHS).replace("context_tokens: context_tokens", ""))
    assert "differ in 1 key that the map does not read" in notes(workspace)[0]


def test_words_among_numbers_are_listed_as_missing(workspace):
    export = through(workspace, starter(workspace, "card,users,agg tps\nA,4,120\nA,8,200\nB,pending,not run\n"))
    assert columns(export["cells"], "concurrency", "output_tok_s") == [(4, 120), (8, 200)]
    assert notes(workspace) == ["a.txt has no figure in 1 of its rows."]


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("csv-tables/strix-*")), ids=lambda path: path.name)
def test_a_published_table_is_read_whole_by_its_map_as_it_stands(workspace, path):
    text = path.read_text(encoding="utf-8")
    printed = [float(speed) for row in csv.DictReader(text.splitlines()) if (speed := row["aggregate_tps_mean"])]
    assert sorted(columns(through(workspace, starter(workspace, text))["rounds"], "output_tok_s")) == sorted(printed)


def test_two_columns_for_one_metric_and_remarks_are_commented_out(workspace):
    mapping = starter(workspace, "card,verdict,output tps,agg tps\nH100,good for most chat,10,11\n")
    assert mapping.count("# another column may be this too") == 2
    assert "# verdict: verdict  # it reads like a remark" in mapping


@pytest.mark.parametrize(
    ("name", "metric", "doubt"),
    [
        ("Time to first token p99 (ms)", "ttft_p99_ms", None),
        ("mean_request_latency_s", "e2e_mean_ms", None),
        ("Output tokens/min", "output_tok_s", None),
        ("Output Throughput/GPU (tok/s)", "output_tok_s_per_gpu", None),
        ("Throughput/GPU (tok/s)", "output_tok_s_per_gpu", "count the input too"),
        ("queue_latency_p50_ms", "e2e_p50_ms", "also says 'queue'"),
        ("ttft_p50", "ttft_p50_ms", "no unit"),
        ("tok/s", "output_tok_s", "one user's speed"),
        ("99th percentile TTFT (ms)", "ttft_p99_ms", None),
        ("Average Response Time (ms)", "e2e_mean_ms", None),
        ("output_tps_per_user", "user_tok_s", "one user's speed"),
        ("prompt tok/s", "prefill_tok_s", "of prompts"),
        ("qps", "req_s", "offered"),
    ],
)
def test_a_guess_is_sure_only_if_the_name_says_all(name, metric, doubt):
    guess = guess_metric(name)
    assert guess.key == metric
    assert doubt in guess.doubt if doubt else guess.doubt is None


@pytest.mark.parametrize(
    "name",
    [
        *("std_ttft_ms", "ttft_stddev_s", "Max TTFT (ms)", "min_latency_ms", "p75_ttft_ms", "aggregate_tps_max"),
        *("p99.9_ttft_ms", "p99_9_ttft_ms", "ttft_p999_ms", "ttft_p99p9_ms", "TTFT 99.9% (ms)", "Power (Peak) (W)"),
    ],
)
def test_one_statistic_is_never_offered_as_another(name):
    assert guess_metric(name) is None


def test_a_deviation_and_a_far_tail_are_left_unnamed(workspace):
    metrics = {"mean_ttft": 0.5, "std_ttft": 0.1, "p99_ttft": 0.9, "p99.9_ttft": 1.4}
    offered = [line for line in starter(workspace, [{"conc": 8, "metrics": metrics}]).splitlines() if "_ms" in line]
    assert [line.split()[1:4:2] for line in offered] == [
        ["ttft_mean_ms:", "metrics.mean_ttft,"],
        ["ttft_p99_ms:", "metrics.p99_ttft,"],
    ]


@pytest.mark.parametrize(
    "data",
    [
        "model,replica,gpu_count,max_concurrency,output_throughput\ntiny,1,1,128,1000\ntiny,6,1,128,5000\n",
        "model,gamma,users,output tps\ntiny,1,8,1000\ntiny,6,8,5000\n",
        "users,output tps,notes\n8,1000,with the cache turned off\n8,5000,with the cache turned on\n",
        "run,users,output tps\nbefore,8,1000\nafter,8,5000\n",
        {"cases": [{"name": name, "runs": [{"users": 8, "output_tps": v}]} for name, v in (("a", 1000), ("b", 5000))]},
    ],
)
def test_rows_that_differ_in_any_column_do_not_pool(workspace, data):
    cells = through(workspace, starter(workspace, data))["cells"]
    assert columns(cells, "rounds", "output_tok_s") == [(1, 1000), (1, 5000)]


def test_repeats_pool_though_they_differ_in_their_number_and_in_what_was_measured(workspace):
    text = "run,users,output tps,score,total_tokens\nrun1,8,100,0.812345,900\nrun2,8,110,0.798765,910\n"
    assert columns(through(workspace, starter(workspace, text))["cells"], "rounds") == [2]


def test_locusts_percentiles_are_columns_and_its_total_is_no_row(workspace):
    text = "Type,Name,Request Count,Requests/s,50%,99%\nPOST,E2E,40,2.0,3000,6000\nPOST,TTFT,40,2.0,200,500\n"
    assert '# METRIC: "99%"' in starter(workspace, f"{text},Aggregated,80,4.0,1600,5500\n")
    mapping = 'version: 1\nread: [{facts: {workload: Name}, figures: {e2e_p99_ms: "99%"}}]'
    assert columns(through(workspace, mapping)["cells"], "workload", "e2e_p99_ms") == [("E2E", 6000), ("TTFT", 500)]
