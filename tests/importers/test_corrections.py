"""A corrected import shows what was corrected. One that loses or swaps results shows that."""

import pytest

from tests.importers.results import columns, imported, limitation, notes, save, settings, vllm

HEADING = "variant,concurrency,output_tok_s,ttft_p50_ms"
ROWS = ["a,8,1690,50", "a,8,1700,51", "a,8,1710,52", "b,8,900,70"]


def typed(workspace, rows, heading=HEADING):
    workspace.write("typed.csv", "\n".join((heading, *rows, "")))
    return imported(workspace, "typed.csv")


def two_variants(workspace):
    for name, speed in (("a", 500), ("b", 600)):
        save(workspace, f"{name}.jsonl", *(vllm(speed + n, date=f"20260102-03040{n}") for n in range(3)))
        export = imported(workspace, f"{name}.jsonl", "--variant", name, "--set", "hardware=H10O", "--set", "gpus=2")
        (workspace.root / f"{name}.jsonl").unlink()
    return export


def refused(workspace, *options):
    before = len(workspace.runs())
    message = workspace.cli("import", "--report", "r", *options, expect=2).stderr
    assert len(workspace.runs()) == before
    return message


def test_a_fact_is_mended_without_the_files_or_the_other_facts(workspace):
    before = two_variants(workspace)
    export = imported(workspace, "--set", "hardware=H100")
    assert export["cells"] == before["cells"]
    assert settings({"runs": export["runs"][-1:]}) == settings(before) | {"hardware": "H100"}
    assert "hardware was H10O, and is now H100" in limitation(export, "corrected")
    assert limitation(export, "selected-runs") is None and limitation(export, "other-setups") is None
    assert "Nothing changed" in workspace.cli("import", "--report", "r", "--set", "hardware=H100").stdout
    workspace.cli("verify")


def test_where_picks_the_results_and_the_figures_follow(workspace):
    two_variants(workspace)
    export = imported(workspace, "--set", "gpus=4", "--where", "variant=b")
    assert columns(export["cells"], "variant", "output_tok_s_per_gpu") == [("a", 501 / 2), ("b", 601 / 4)]
    assert "gpus: 2 and 4" in refused(workspace, "--set", "gpus=8")
    assert "They have: a and b" in refused(workspace, "--set", "gpus=8", "--where", "variant=c")
    assert "its concurrency is 8" in refused(workspace, "--set", "concurrency=16")
    assert "Name the files" in refused(workspace)


def test_where_names_the_facts_that_there_are(workspace):
    two_variants(workspace)
    assert "measured_on" in refused(workspace, "--set", "gpus=8", "--where", "date=2026-01-02")


def test_importing_a_grown_file_does_not_undo_a_correction(workspace):
    def grown(count, *options):
        workspace.write("typed.csv", "\n".join((HEADING, *ROWS[:count], "")))
        return "typed.csv", *options

    imported(workspace, *grown(1, "--set", "gpus=2"))
    imported(workspace, "--set", "gpus=4")
    assert "gpus goes from 4 to 2" in refused(workspace, *grown(2, "--set", "gpus=2"))
    assert settings({"runs": imported(workspace, *grown(2, "--set", "gpus=4"))["runs"][-1:]})["gpus"] == 4
    assert "gpus goes from 4 to not stated" in refused(workspace, *grown(3))
    said = workspace.cli("import", "--report", "r", *grown(3, "--replace")).stdout
    assert "gpus goes from 4 to not stated. To keep it" in said
    assert "gpus" not in workspace.cli("import", "--report", "r", *grown(4)).stdout


def test_rounds_that_a_typo_set_apart_join_the_others(workspace):
    for number, hardware in enumerate(("H100", "H10O")):
        result = save(workspace, f"r{number}.json", vllm(500 + number, date=f"20260102-03040{number}"))
        export = imported(workspace, result, "--variant", "a", "--set", f"hardware={hardware}")
    assert len(export["cells"]) == 2
    export = imported(workspace, "--set", "hardware=H100", "--where", "hardware=H10O")
    assert columns(export["rounds"], "variant", "round") == [("a", 1), ("a", 2)]


def test_a_variant_is_renamed_with_its_own_figures(workspace):
    typed(workspace, ["vlm,8,100,5", "b,8,200,5"], "variant,concurrency,output_tok_s,rounds")
    export = imported(workspace, "--variant", "vllm", "--where", "variant=vlm")
    assert sorted(columns(export["cells"], "variant", "output_tok_s")) == [("b", 200), ("vllm", 100)]
    assert "variant was vlm, and is now vllm" in limitation(export, "corrected")


def test_the_page_still_says_where_the_author_overrules_the_source(workspace):
    imported(workspace, save(workspace, "a.json", vllm()), "--variant", "a", "--set", "model=tinny")
    imported(workspace, "--set", "model=tiny")
    assert [note for note in notes(workspace) if "model" in note] == [
        "The source gives model as org/tiny, and the author as tiny."
    ]


@pytest.mark.parametrize(
    ("first", "told"),
    [("a,8,169,50", "was 169, and is now 1,690"), ("aa,8,1690,50", "variant was aa, and is now a")],
)
def test_a_typo_in_a_table_is_a_correction(workspace, first, told):
    typed(workspace, [first, *ROWS[1:]])
    export = typed(workspace, ROWS)
    assert told in limitation(export, "corrected")
    assert limitation(export, "selected-runs") is None and limitation(export, "other-setups") is None


@pytest.mark.parametrize("rows", [ROWS[1:], ["a,8,1790,45", *ROWS[1:]], ROWS[:3]])
def test_a_result_that_is_dropped_or_swapped_is_no_correction(workspace, rows):
    typed(workspace, ROWS)
    export = typed(workspace, rows)
    assert "the replaced import" in limitation(export, "selected-runs") and limitation(export, "corrected") is None


@pytest.mark.parametrize(("figure", "code"), [(1960, "corrected"), (1852, "selected-runs")])
def test_a_rows_only_figure_is_a_typo_if_its_digits_show_it(workspace, figure, code):
    for first in (1690, figure):
        export = typed(workspace, [f"a,8,{first}", "b,8,900"], "variant,concurrency,output_tok_s")
    assert {found["code"] for found in export["limitations"]} & {"corrected", "selected-runs"} == {code}


def test_variants_that_trade_their_results_are_not_just_corrected(workspace):
    typed(workspace, [*ROWS, "c,8,1,1"])
    export = typed(workspace, [*(row.translate(str.maketrans("ab", "ba")) for row in ROWS), "c,8,1,1"])
    assert limitation(export, "selected-runs") and limitation(export, "corrected") is None


def test_a_value_that_was_masked_afterwards_is_not_repeated(workspace):
    result = save(workspace, "a.json", vllm())
    imported(workspace, result, "--variant", "a", "--set", "customer=Initech")
    export = imported(workspace, result, "--variant", "a", "--set", "customer=Initech", "--mask", "customer")
    assert "customer has changed" in (text := limitation(export, "corrected")) and "Initech" not in text
