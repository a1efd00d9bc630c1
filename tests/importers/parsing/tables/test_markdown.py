import pytest

from tests.importers.results import columns, imported, notes, refusal

HEAD = "| variant | concurrency | output_tok_s |\n|:--|--:|--:|\n"
ROWS = "| a_b | 1 | 100.5 |\n| a_b | 8 | 700.5 |\n"
FORMS = {
    "short rule": HEAD + ROWS,
    "one hyphen": HEAD.replace(":--", "-").replace("--:", "-") + ROWS,
    "in prose": f"# Speed\n\nWe ran it twice, at 1, 8 and 16.\n{HEAD}{ROWS}That is all, for now.\n",
    "no outer pipes": "".join(f"{line.strip('| ')}\n" for line in (HEAD + ROWS).splitlines()),
    "marked up": HEAD.replace("variant", "**Variant**")
    + "| `a_b` | 1 | **100.5** |\n| [a\\_b](x.md) | 8 | _700.5_ |\n",
    "with a spread": HEAD + "| a_b | 1 | 100.5 ± 1.4 |\n| a_b | 8 | 700.5+/-2% |\n",
    "a blank line": HEAD + ROWS.replace("\n", "\n\n"),
    "in colour": HEAD + "".join(f"\x1b[32m{line}\x1b[0m\n" for line in ROWS.splitlines()),
    "above a pipe in prose": f"{HEAD}{ROWS}\nRun it with `bench | tee 1 | sort | head | cut | wc`.\n",
    "quoted": "".join(f"> {line}\n" for line in (HEAD + ROWS).splitlines()),
    "fenced": f"Output:\n```\n{HEAD}{ROWS}```\nDone.\n",
    "beside another": f"| Part | Name |\n|---|---|\n| GPUs | 8 |\n| RAM | 512 |\n\n{HEAD}{ROWS}",
}


@pytest.mark.parametrize("form", FORMS)
def test_a_table_reads_the_same_however_it_was_typed(workspace, form):
    workspace.write("a.md", FORMS[form])
    cells = imported(workspace, "a.md")["cells"]
    assert columns(cells, "variant", "concurrency", "output_tok_s") == [("a_b", 1, 100.5), ("a_b", 8, 700.5)]


def test_headings_keep_tables_apart_and_the_copy_is_never_rendered(workspace):
    workspace.write("a.md", f"# Cards\n## H100\nFirst.\n{HEAD}| a | 1 | 100 |\n## H200\n\n{HEAD}| a | 1 | 300 |\n")
    export = imported(workspace, "a.md")
    assert columns(export["cells"], "variant", "output_tok_s") == [("a-H100", 100), ("a-H200", 300)]
    assert export["sources"][-1]["stored"] == "sources/0001-a-md.txt"


def test_rows_under_a_remark_are_not_lost(workspace):
    workspace.write("a.txt", f"{HEAD}| a | 1 | 100 |\nwarning: it is hot\n| b\\|c | 1 | 300 |\n")
    assert columns(imported(workspace, "a.txt")["cells"], "variant") == ["a", "b|c"]
    assert "as no rows of its table: line 4" in notes(workspace)[0]


def test_a_row_with_a_cell_too_many_is_refused(workspace):
    workspace.write("a.md", f"{HEAD}| a | 1 | 8 | 100 |\n")
    assert "a.md:3: this row has 4 values for 3 columns" in refusal(workspace, "a.md")


@pytest.mark.parametrize(
    ("last", "words"),
    [
        ("| b | 700.5 |\n", "a.md:5: this row has 2 values for 3 columns"),
        ("b | 700.5\n", "a.md:5: this row has 2 values for 3 columns"),
        ("| b | 8 | 70", "a.md:5: the file ends before this row's closing `|`"),
    ],
)
def test_a_row_that_lacks_a_cell_or_is_cut_off_is_refused(workspace, last, words):
    workspace.write("a.md", HEAD + ROWS + last)
    assert words in refusal(workspace, "a.md")


def test_means_with_spreads_under_other_names_are_read_through_a_map(workspace):
    workspace.write(
        "a.md", "| card | case | t/s |\n|:------|-----:|----:|\n| m | x | 22.5 ± 1.4 |\n| m | y | 7.5 ± 0.4 |\n"
    )
    assert "Its columns are: card, case, t/s" in refusal(workspace, "a.md")
    workspace.write("map.yml", "version: 1\nread: [{facts: {workload: case}, figures: {output_tok_s: t/s}}]\n")
    assert columns(imported(workspace, "a.md", "--map", "map.yml")["cells"], "output_tok_s") == [22.5, 7.5]


def test_a_table_in_a_cell_of_a_csv_is_only_text(workspace):
    reply = "See:\n| a | b |\n|---|---|\n| 1 | 2 |\n"
    workspace.write("a.csv", f'variant,notes,output_tok_s\na,"{reply}",100\n')
    assert columns(imported(workspace, "a.csv")["cells"], "output_tok_s") == [100]
