"""Tables that people keep by hand read rightly through their printed maps, however they are saved."""

import csv
import io

import pytest
from openpyxl import Workbook

from tests.importers.results import columns, imported, notes, refusal

FORMS = pytest.mark.parametrize("suffix", ["md", "csv", "xlsx"])


def saved(workspace, suffix, *rows, formats=None):
    name, text, data = f"a.{suffix}", io.StringIO(), io.BytesIO()
    if suffix == "md":
        lines = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
        workspace.write(name, "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines))
    elif suffix == "csv":
        csv.writer(text).writerows(rows)
        workspace.write(name, text.getvalue())
    else:
        book = Workbook()
        for row in rows:
            book.active.append([None if cell == "" else cell for cell in row])
        for cell, form in (formats or {}).items():
            book.active[cell].number_format = form
        book.save(data)
        workspace.write(name, data.getvalue())
    return name


def through_its_map(workspace, name):
    workspace.write("map.yml", refusal(workspace, name).split("\n\n")[1])
    return imported(workspace, name, "--map", "map.yml")


@FORMS
def test_units_in_cells(workspace, suffix):
    header = ["Device", "Eval Rate", "Mean TTFT", "Power (Peak)"]
    rows = (["Board", "5.00 Tokens/s", "1.5 s", "12 W"], ["Card", "90 tok/s", "250ms", "0.2 kW"])
    export = through_its_map(workspace, saved(workspace, suffix, header, *rows))
    found = columns(export["cells"], "variant", "user_tok_s", "ttft_mean_ms", "power_w")
    assert found == [("Board", 5, 1500, None), ("Card", 90, 250, None)]
    assert columns(export["figures"], "title", "value", "unit") == [("Power (Peak)", watts, "W") for watts in (12, 200)]


def test_units_in_a_table_with_benchproofs_names(workspace):
    workspace.write("a.csv", "variant;concurrency;output_tok_s;e2e_p50_ms\na;8 users;1.200,5 t/s;1m30.5s\n")
    cells = imported(workspace, "a.csv")["cells"]
    assert columns(cells, "concurrency", "output_tok_s", "e2e_p50_ms") == [(8, 1200.5, 90_500)]


def test_a_unit_of_another_kind_is_refused(workspace):
    workspace.write("a.csv", "variant,output_tok_s\na,25 ms\n")
    assert "'ms' can't be converted to tok/s" in refusal(workspace, "a.csv")


def test_a_unit_that_only_a_cells_format_shows(workspace):
    name = saved(workspace, "xlsx", ["variant", "ttft_p50_ms"], ["a", 1.5], formats={"B2": '0.0" s"'})
    assert columns(imported(workspace, name)["cells"], "ttft_p50_ms") == [1500]


@FORMS
@pytest.mark.parametrize(
    "header",
    [
        [["Concurrency", "A TPS", "B TPS", "A TTFT avg", "B TTFT avg"]],
        [["Concurrency", "TPS", "", "TTFT avg", ""], ["", "A", "B", "A", "B"]],
    ],
    ids=["one line", "two lines"],
)
def test_a_column_for_each_engine(workspace, suffix, header):
    name = saved(workspace, suffix, *header, [1, 100, 90, "25 ms", "22 ms"], [8, 700, 800, "48 ms", "38 ms"])
    cells = through_its_map(workspace, name)["cells"]
    expected = [("A", 1, 100, 25), ("A", 8, 700, 48), ("B", 1, 90, 22), ("B", 8, 800, 38)]
    assert sorted(columns(cells, "variant", "concurrency", "output_tok_s", "ttft_mean_ms")) == expected


def test_columns_with_only_an_engines_name_take_their_measure_from_the_title(workspace):
    table = "| Users | vLLM 0.9 | llama.cpp | Speedup |\n|-|-|-|-|\n| 4 | 300 | 200 | 1.5 |\n"
    workspace.write("a.md", f"## Output throughput (tok/s)\n\n{table}")
    cells = through_its_map(workspace, "a.md")["cells"]
    assert columns(cells, "variant", "output_tok_s") == [("vLLM 0.9", 300), ("llama.cpp", 200)]


def test_a_column_for_each_load(workspace):
    name = saved(workspace, "csv", ["engine", "output tok/s c=1", "output tok/s c=8"], ["vllm", 50, 300])
    assert columns(through_its_map(workspace, name)["cells"], "concurrency", "output_tok_s") == [(1, 50), (8, 300)]


def test_the_phases_of_a_request_are_no_engines(workspace):
    name = saved(workspace, "csv", ["users", "queue latency p50 ms", "prefill latency p50 ms"], [1, 5, 30])
    assert "variant" not in refusal(workspace, name)


@FORMS
def test_names_left_blank_below_the_first(workspace, suffix):
    rows = (["A", "Q4", 100, 98], ["", "F16", 40, 39], ["B", "Q4", 120, 118], ["", "F16", 50, 49])
    cells = through_its_map(workspace, saved(workspace, suffix, ["GPU", "Model", "tg 512", "tg 1024"], *rows))["cells"]
    found = {(cell["variant"], cell["workload"]): cell["offline_decode_tok_s"] for cell in cells}
    assert (len(found), found["A-F16", "tg512"], found["B-F16", "tg1024"]) == (8, 40, 49)
    assert any("taken from the row above" in note for note in notes(workspace))


def test_a_second_label_is_filled_down_only_under_a_blank_first(workspace):
    text = "card,dtype,concurrency,output_tok_s\nA,fp8,1,10\n,,8,70\nB,,1,15\n,,8,90\n"
    workspace.write("a.csv", text)
    cells = sorted(columns(imported(workspace, "a.csv")["cells"], "variant", "output_tok_s"))
    assert cells == [("A", 10), ("A", 70), ("B", 15), ("B", 90)]
    launches = workspace.runs()[0].manifest.launches
    assert [launch.settings.get("dtype") for launch in launches] == ["fp8", None]


def test_a_label_that_is_blank_along_with_a_name_is_filled_down_wherever_it_stands(workspace):
    workspace.write("a.csv", "concurrency,output_tok_s,dtype,model\n1,10,fp8,a\n8,70,,\n1,15,bf16,a\n8,90,,\n")
    cells = sorted(columns(imported(workspace, "a.csv")["cells"], "variant", "output_tok_s"))
    assert cells == [("bf16", 15), ("bf16", 90), ("fp8", 10), ("fp8", 70)]


@FORMS
def test_a_row_for_each_metric(workspace, suffix):
    rows = (["Concurrency", 8, 8, ""], ["Output throughput", "1200 tok/s", "1.3k tok/s", "+8%"])
    rows += (["Mean TTFT", "45 ms", "0.05 s", "+11%"], ["Comment", "A private word", "", ""])
    name = saved(workspace, suffix, ["Metric", "vLLM", "SGLang", "Change"], *rows)
    cells = through_its_map(workspace, name)["cells"]
    found = columns(cells, "variant", "concurrency", "rounds", "output_tok_s", "ttft_mean_ms")
    assert found == [("vLLM", 8, 1, 1200, 45), ("SGLang", 8, 1, 1300, 50)]
    assert "private" not in workspace.stored_text()


def test_a_verdict_or_a_reading_beside_the_figures_is_no_setting(workspace):
    header = ["Users", "A output tps", "B output tps", "Winner", "Memory"]
    name = saved(workspace, "md", header, [1, 100, 90, "A", "12.3 GB"], [8, 700, 800, "B", "14.1 GB"])
    through_its_map(workspace, name)
    assert [launch.settings for launch in workspace.runs()[0].manifest.launches] == [{}, {}]


def test_results_written_as_text_are_no_settings(workspace):
    header = ["Engine", "Users", "Output tok/s", "TTFT p50/p99 (ms)", "Speedup"]
    rows = [["a", 1, "90", "40 / 90", "1.0x"], ["a", 8, "600 (+17%)", "50 / 120", "1.17x"]]
    cells = through_its_map(workspace, saved(workspace, "md", header, *rows))["cells"]
    assert columns(cells, "variant", "concurrency", "output_tok_s") == [("a", 1, 90), ("a", 8, 600)]


def test_both_lengths_in_one_column(workspace):
    name = saved(workspace, "csv", ["ISL/OSL", "Output tok/s"], ["128/2048", 900], ["2048 / 128", 100])
    assert columns(through_its_map(workspace, name)["cells"], "workload") == ["128in-2048out", "2048in-128out"]
