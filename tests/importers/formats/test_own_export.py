"""What `benchproof export` prints imports again, with the same cells and figures."""

import pytest
from pytest import approx

from tests.importers.formats.test_formats import DETAILED
from tests.importers.results import columns, imported, limitation, refusal, save, settings, vllm

# Two rounds, whose medians fit no formula: the median of 9 / 2 and 9 / 3 is not 9 / 2.5.
SLOWER = DETAILED | {"duration": 3.0, "output_throughput": 3.0, "request_throughput": 1.0}
KEYS = ("variant", "workload", "concurrency")


def exported(workspace, name, *options):
    results = (result | {"gpus": gpus} for gpus in (1, 2) for result in (DETAILED, SLOWER))
    before = imported(workspace, save(workspace, "a.jsonl", *results), "--variant=-tp{gpus}")
    workspace.write(name, workspace.cli("export", "r", *options).stdout)
    workspace.cli("import", name, "--report", "again")
    after = workspace.export("again")
    assert sorted(columns(after["cells"], *KEYS)) == sorted(columns(before["cells"], *KEYS))
    assert limitation(after, "inconsistent-source") is None
    return before, after


def test_json_gives_the_rounds_and_the_settings(workspace):
    before, after = exported(workspace, "b.json")
    keys = ("round", "failures", "output_tok_s", "output_tok_s_per_gpu", "ttft_p99_ms")
    assert columns(after["rounds"], *keys) == columns(before["rounds"], *keys)
    assert settings(after) == settings(before)


@pytest.mark.slow
@pytest.mark.parametrize(("table", "rounds"), [("cells", 0), ("rounds", 2), ("requests", 2)])
def test_each_table_of_measurements(workspace, table, rounds):
    _, after = exported(workspace, "b.csv", "--format=csv", f"--table={table}")
    assert columns(after["cells"], "rounds", "ttft_p50_ms") == [(rounds, approx(200))] * 2


def test_comparisons_give_both_sides_means(workspace):
    imported(workspace, save(workspace, "a.jsonl", vllm(500, gpus=1), vllm(800, gpus=2)))
    workspace.write("b.csv", workspace.cli("export", "r", "--format=csv", "--table=comparisons").stdout)
    workspace.cli("import", "b.csv", "--report", "again")
    assert columns(workspace.export("again")["cells"], "output_tok_s") == approx([500, 800])


def test_markdown_gives_the_pages_figures(workspace):
    _, after = exported(workspace, "b.md", "--format=markdown")
    assert columns(after["cells"], "output_tok_s", "completed") == [(approx((4.5 * 3) ** 0.5, abs=0.01), 6)] * 2


def test_each_run_of_a_history_stays_apart(workspace):
    header = "group,variant,workload,concurrency,run,metric,value,rounds,joined\n"
    workspace.write("a.csv", f"{header},a,w,1,first,output_tok_s,100,3,true\n,a,w,1,second,output_tok_s,90,3,true\n")
    cells = imported(workspace, "a.csv")["cells"]
    assert columns(cells, "variant", "output_tok_s") == [("a-first", 100), ("a-second", 90)]


def test_a_table_with_no_measurements_names_one_that_has_them(workspace):
    workspace.write("a.csv", "group,variant,workload,run,after_round,cause,text\n,a,w,x,3,settled,done\n")
    assert "`--table rounds`" in refusal(workspace, "a.csv")
