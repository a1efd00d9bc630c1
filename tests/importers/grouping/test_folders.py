"""What the names of files, and tags, say about a folder of results."""

import json
import re
from pathlib import Path

import pytest

from tests.importers.results import columns, imported, limitation, save, sglang, vllm

FOLDERS = Path(__file__).parents[4] / "shared/samples/folders"
needs_samples = pytest.mark.skipif(not FOLDERS.is_dir(), reason="the sample files are not here")


def folder(workspace, files, *options):
    """`files` has each name's result, or the concurrency of one that no other file repeats."""
    files = dict.fromkeys(files, 8) if isinstance(files, list) else files
    for index, (name, result) in enumerate(files.items()):
        save(workspace, f"in/{name}", result if isinstance(result, dict) else vllm(100 + index, result))
    printed = workspace.cli("import", "in", "--report", "r", *options).stdout
    return workspace.export(), printed


def rounds_by_variant(export):
    found = {}
    for variant, rounds in columns(export["cells"], "variant", "rounds"):
        found[variant] = found.get(variant, 0) + rounds
    return found


@pytest.mark.parametrize(
    ("files", "variants"),
    [
        (["tp2_c8.json", "tp4_c8.json", "tp8_c8.json"], ["tp2", "tp4", "tp8"]),
        (["vllm/c8.json", "sglang/c8.json"], ["sglang", "vllm"]),
        (["tp2/tp2_result.json", "tp4/tp4_result.json"], ["tp2", "tp4"]),
        (["llama_tp_1.json", "llama_tp_2.json"], ["tp_1", "tp_2"]),
        (["chunk-512.json", "chunk-2048.json"], ["chunk-512", "chunk-2048"]),
        (["lora_r16.json", "lora_r64.json"], ["lora_r16", "lora_r64"]),
        (["vllm-0.10.1.json", "vllm-0.10.2.json"], ["vllm-0.10.1", "vllm-0.10.2"]),
        (["eagle_1.json", "eagle_2.json"], ["eagle_1", "eagle_2"]),
        (["VLLM_USE_V1=0.json", "VLLM_USE_V1=1.json"], ["V1-0", "V1-1"]),
        (["1-gpu/c8.json", "2-gpus/c8.json"], ["1-gpu", "2-gpus"]),
        (["tp/1/result.json", "tp/2/result.json"], ["1", "2"]),
        (["deepseek/c8.json", "deepseek-r1/c8.json"], ["deepseek-r1", "tiny"]),
        ({"baseline.json": vllm(), "optimized.json": vllm(tokens=(4096, 512))}, ["baseline", "optimized"]),
        (
            {"base_tp2.json": vllm(tp=2), "base_tp4.json": vllm(tp=4), "fp8_tp4.json": vllm(7, tp=4)},
            ["base_tp2", "base_tp4", "fp8_tp4"],
        ),
        (["base.json", "base_fp8.json"], ["base", "fp8"]),
        (["2.json", "4.json", "32.json"], ["2", "4", "32"]),
        (["c4.json", "c8.json"], ["c4", "tiny"]),
        (["früh.json", "spät.json"], ["früh", "spät"]),
        ({"baseline.json": 8, "tuned.json": 16}, ["baseline", "tuned"]),
        ({"tp_8_c8.json": 8, "tp_4_c4.json": 4}, ["tp_4", "tp_8"]),
    ],
    ids=str,
)
def test_names_that_differ_in_a_word_are_of_different_setups(workspace, files, variants):
    export, printed = folder(workspace, files)
    assert rounds_by_variant(export) == dict.fromkeys(variants, 1)
    assert "Only the files' names tell these set-ups apart" in printed


@pytest.mark.parametrize(
    "files",
    [
        ["c8-r1.json", "c8-r2.json", "c8-r3.json"],
        ["run7.json", "Run_12.json", "seed=42.json"],
        ["1/result.json", "2/result.json"],
        ["vllm_0.json", "vllm_1.json"],
        ["tp2.json", "tp2_2.json", "tp2_3.json"],
        ["x_2026_01_03_11_22.json", "x_2026_01_04_09_05.json"],
        ["result.json", "result (1).json", "result copy.json"],
        ["x_20260102_030405.json", "x_2026-01-03T10-00-00.json", "x_1767322000.json", "x_03.01.2026.json"],
        ["monday/x.json", "2026-01-06/X.JSON", "jan7/x.json"],
        ["sglang_0914_16_1024_128.json", "sglang_1002_16_1024_128.json"],
        {"conc4.json": 4, "concurrency_8.json": 8, "16users.json": 16, "max-concurrency=32.json": 32},
        ["chat_time_58s.json", "chat_time_31s.json"],
        {"x_4.json": 4, "x_8.json": 8},
        {f"openai-{rate}qps-concurrency8-tiny-20260102-030405.json": vllm(request_rate=rate) for rate in (4.0, "inf")},
        {"x_n10_c1.json": vllm(concurrency=1, prompts=10), "x_n80_c8.json": vllm(prompts=80)},
        {"1k1k.json": vllm(tokens=(1024, 1024)), "8k1k.json": vllm(tokens=(8192, 1024))},
    ],
    ids=lambda files: ",".join(files),
)
def test_a_repeat_a_date_the_load_and_a_length_make_no_variant(workspace, files):
    export, printed = folder(workspace, files)
    assert rounds_by_variant(export) == {"tiny": len(files)}
    assert "Only the files' names" not in printed


def test_numbers_that_count_up_after_several_names_are_repeats_and_the_page_says_so(workspace):
    export, _ = folder(workspace, ["eager_1.json", "eager_2.json", "eager_4.json", "graphs_1.json", "graphs_3.json"])
    assert rounds_by_variant(export) == {"eager": 3, "graphs": 2}
    assert "were taken for repeats: 1, 2, 4 and 3." in workspace.runs()[0].manifest.notes[-1]


def layouts():
    """Replies end early, so that only the names tell the two workloads apart."""
    return {
        f"{layout}_conc{users}_in128_out{limit}_2026010{day}_0{users}0000.json": vllm(
            speed * users + limit, users, tokens=(128, 600), date=f"2026010{day}-000000"
        )
        for layout, speed, day in (("1p3d", 100, 2), ("3p1d", 150, 9))
        for users in (4, 8)
        for limit in (1024, 2048)
    }


def test_the_pattern_that_is_proposed_gives_the_same_cells(workspace):
    export, printed = folder(workspace, layouts())
    cells = columns(export["cells"], "variant", "workload", "concurrency", "output_tok_s")
    assert len(cells) == 8 and ("3p1d", "128in-2048out", 4, 2648) in cells
    assert "replies had 600 tokens on average, of 1024" in limitation(export, "brief-replies")
    pattern = re.search("--pattern '(.*)'", printed)[1]
    assert pattern == "{variant}_conc{concurrency}_in{input_tokens}_out{output_tokens}_*.json"
    again = imported(workspace, "in", "--pattern", pattern)
    assert columns(again["cells"], "variant", "workload", "concurrency", "output_tok_s") == cells


def test_files_from_several_days_are_not_measured_on_one(workspace):
    folder(workspace, layouts())
    workspace.cli("render")
    assert "Measured 2 to 9 January 2026" in (workspace.root / "docs/reports/r/index.md").read_text()


def test_the_user_may_say_that_they_are_repeats_and_the_page_tells(workspace):
    export, _ = folder(workspace, ["east.json", "west.json"], "--variant", "v")
    assert rounds_by_variant(export) == {"v": 2}
    assert "(east and west) are one set-up on the author's word" in workspace.runs()[0].manifest.notes[0]


def test_a_pattern_says_all_that_the_names_mean(workspace):
    export, _ = folder(workspace, ["east_1.json", "west_2.json"], "--pattern", "*_{round}.json")
    assert rounds_by_variant(export) == {"tiny": 2}


def test_names_keep_setups_apart_across_imports(workspace):
    for index, name in enumerate(("tp2_r1", "tp4_r1", "tp4_r2", "tp2_r2")):
        export = imported(workspace, save(workspace, f"{name}.json", vllm(100 + index)))
    assert columns(export["cells"], "variant", "output_tok_s") == [("tiny", 101.5), ("tp4", 101.5)]
    assert columns(export["cells"], "rounds") == [2, 2]


def test_renaming_the_files_regroups_them(workspace):
    folder(workspace, ["east.json", "west.json"])
    for old, new in (("east", "run1"), ("west", "run2")):
        (workspace.root / f"in/{old}.json").rename(workspace.root / f"in/{new}.json")
    assert rounds_by_variant(imported(workspace, "in")) == {"tiny": 2}


def test_a_word_that_goes_with_the_lengths_names_a_workload(workspace):
    lengths = {"short": (128, 128), "long": (4096, 512)}
    files = {f"{a}_{b}.json": vllm(len(a), tokens=lengths[b]) for a in ("eager", "compiled") for b in lengths}
    export, printed = folder(workspace, files)
    assert rounds_by_variant(export) == {"compiled": 2, "eager": 2}
    assert "not set-ups: long and short" in printed


def test_setups_that_the_files_tell_apart_keep_the_files_word(workspace):
    export, _ = folder(workspace, {"before.json": vllm(tp=2), "after.json": vllm(tp=4)})
    assert rounds_by_variant(export) == {"tp2": 1, "tp4": 1}


def test_a_name_gives_a_load_that_the_file_does_not_state(workspace):
    for users in (4, 16):
        workspace.write(f"in/conc{users}.csv", f"output_tok_s,ttft_p50_ms\n{users * 10},5\n")
    assert columns(imported(workspace, "in")["cells"], "concurrency", "output_tok_s") == [(4, 40), (16, 160)]


def test_a_secret_in_a_name_does_not_become_a_variants(workspace, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", secret := "planted0secret0value")
    _, printed = folder(workspace, [f"{secret}.json", "other.json"])
    assert secret not in printed + workspace.stored_text() + workspace.stored_text("specs")


@pytest.mark.parametrize(("options", "variant"), [((), "agg"), (("--variant", "a"), "a")])
def test_a_tag_is_a_name_and_no_setting(workspace, options, variant):
    files = {f"n{n}_c{c}.jsonl": sglang(c, n, tag=f"agg_n{n}_c{c}") for n in (50, 100) for c in (8, 32)}
    export, _ = folder(workspace, files, *options)
    assert sorted(columns(export["cells"], "variant", "workload", "completed")) == [
        *[(variant, "random-128in-64out", 100)] * 2,
        *[(variant, "random-128in-64out-50req", 50)] * 2,
    ]


@pytest.mark.parametrize("options", [(), ("--variant", "{label}")])
def test_labels_name_variants_and_are_no_difference_between_them(workspace, options):
    export = imported(workspace, save(workspace, "a.jsonl", vllm(label="old_one"), vllm(label="new_one")), *options)
    assert rounds_by_variant(export) == {"old_one": 1, "new_one": 1}
    assert limitation(export, "undeclared-difference") is None


def test_a_few_failures_that_sglang_does_not_count_leave_a_round_in_its_cell(workspace):
    export = imported(workspace, save(workspace, "a.jsonl", sglang(completed=97), sglang(completed=100)))
    assert columns(export["cells"], "rounds") == [2]


def test_a_candidate_meets_the_baseline_with_the_same_number_of_requests(workspace):
    files = {
        "base-256.json": vllm(100, 4, prompts=256),
        "base-256-c6.json": vllm(120, 6, prompts=256),
        "base-64.json": vllm(200, 4, prompts=64),
        "new-64.json": vllm(200, 4, prompts=64, model_id="new"),
    }
    export, _ = folder(workspace, files)
    assert [one["change_pct"] for one in export["comparisons"] if one["metric"] == "output_tok_s"] == [0]


def test_and_does_so_in_a_later_import(workspace):
    imported(workspace, save(workspace, "a.jsonl", vllm(100, prompts=256), vllm(200, prompts=64)), "--variant", "a")
    export = imported(workspace, save(workspace, "b.json", vllm(220, prompts=64)), "--variant", "b")
    changes = [one["change_pct"] for one in export["comparisons"] if one["metric"] == "output_tok_s"]
    assert changes == [pytest.approx(10)]


def test_where_no_number_is_shared_the_comparison_is_confounded(workspace):
    export, _ = folder(workspace, {"a.json": vllm(100, prompts=256), "b.json": vllm(200, prompts=64)})
    assert limitation(export, "undeclared-difference") == "b also differs from a in requests (64 against 256)."


@pytest.mark.parametrize("name", ["isl{length}_osl128_c{users}.json", "{index}.json"])
def test_a_sweep_of_lengths_is_one_workload(workspace, name):
    points = [(users, length) for length in (512, 1024, 4096) for users in (4, 8)]
    files = {
        name.format(index=index, users=users, length=length): vllm(length / users, users, tokens=(length, 128))
        for index, (users, length) in enumerate(points)
    }
    export, _ = folder(workspace, files)
    assert columns(export["cells"], "concurrency", "length") == points
    assert len(set(columns(export["cells"], "variant", "workload"))) == 1
    later = save(workspace, "in/" + name.format(index=6, users=4, length=8192), vllm(7, 4, tokens=(8192, 128)))
    cells = imported(workspace, later)["cells"]
    assert (len(set(columns(cells, "variant", "workload"))), cells[-1]["length"]) == (1, 8192)


@pytest.mark.parametrize(
    ("lengths", "options"),
    [
        ([(1024, 128), (8192, 128)], ()),
        ([(1024, 1024), (8192, 1024), (1024, 8192)], ()),
        ([(512, 128), (1024, 128), (4096, 128)], ("--pattern", "in{input_tokens}_*.json")),
    ],
)
def test_other_lengths_are_workloads(workspace, lengths, options):
    export, _ = folder(workspace, {f"in{a}_out{b}.json": vllm(tokens=(a, b)) for a, b in lengths}, *options)
    assert set(columns(export["cells"], "workload", "length")) == {(f"{a}in-{b}out", None) for a, b in lengths}


@needs_samples
def test_a_published_folder_of_three_layouts(workspace):
    export = imported(workspace, FOLDERS / "dstack-pd")
    cells = {(cell["variant"], cell["workload"], cell["concurrency"]): cell["output_tok_s"] for cell in export["cells"]}
    assert cells == {
        (layout, f"{isl}in-{osl}out", int(users)): json.loads(path.read_text())["output_throughput"]
        for path in (FOLDERS / "dstack-pd").iterdir()
        for layout, users, isl, osl in re.findall(r"(.*)_conc(\d+)_in(\d+)_out(\d+)", path.name)
    }
    assert len(cells) == 27


@needs_samples
def test_a_published_sweep_of_lengths_and_loads(workspace):
    cells = imported(workspace, FOLDERS / "inferencex-glm5")["cells"]
    assert set(columns(cells, "variant", "workload")) == {("GLM-5-FP8", "128out")}
    assert {(cell["length"], cell["concurrency"]): cell["output_tok_s"] for cell in cells} == {
        tuple(map(int, re.findall(r"(?:isl|conc)(\d+)", path.name))): json.loads(path.read_text())["output_throughput"]
        for path in (FOLDERS / "inferencex-glm5").iterdir()
    }
