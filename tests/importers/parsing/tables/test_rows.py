"""No row of a table is dropped, or pooled with others, in silence."""

import pytest

from tests.importers.results import columns, imported, notes, refusal

HEADER = "variant,workload,concurrency,output_tok_s\n"
KEYS = ("variant", "concurrency", "rounds", "output_tok_s")


def cells(workspace, text, *args):
    workspace.write("a.csv", text)
    return columns(imported(workspace, "a.csv", *args)["cells"], *KEYS)


@pytest.mark.parametrize(
    ("text", "left_out"),
    [
        (
            f"{HEADER}a,w,1,100\na,w,1,110\nAverage,,,105\nStd dev,,,7.07\n",
            "'Average' on line 4 and 'Std dev' on line 5",
        ),
        (f"{HEADER}a,w,1,100\na,w,1,110\nTotal,w,2,210\n", "'Total' on line 4"),
        (f"{HEADER}a,w,1,100\na,w,1,110\na mean,w,1,105\n", "'mean' on line 4"),
        ("variant,concurrency,run,output_tok_s\na,1,1,100\na,1,2,110\na,1,avg,104\n", "'avg' on line 4"),
        ("concurrency,variant,output_tok_s\n1,a,100\n1,a,110\nGrand total:,a,1\n", "'total' on line 4"),
    ],
)
def test_rows_that_sum_up_others_are_left_out_and_named(workspace, text, left_out):
    assert cells(workspace, text) == [("a", 1, 2, 105)]
    assert notes(workspace) == [f"Left out of a.csv, for summing up other rows: {left_out}."]


def test_each_group_may_have_a_summary_of_its_own(workspace):
    text = "variant,output_tok_s\na,10\na,20\nMean,15\nb,30\nb,50\nMean,40\n"
    assert cells(workspace, text) == [("a", None, 2, 15), ("b", None, 2, 40)]


@pytest.mark.parametrize("name", ["total", "MAX", "mean"])
def test_a_variant_may_be_named_like_a_summary(workspace, name):
    found = cells(workspace, f"{HEADER}a,w,1,100\na,w,8,500\n{name},w,1,120\n{name},w,8,640\n")
    assert sorted(found) == sorted([("a", 1, 1, 100), ("a", 8, 1, 500), (name, 1, 1, 120), (name, 8, 1, 640)])
    assert f"not as summaries: '{name}' on line 4" in notes(workspace)[0]


@pytest.mark.parametrize(
    "text",
    [
        f"H100\n{HEADER}a,w,1,100\n\nH200\n{HEADER}a,w,1,300\n",
        f"# H100\n{HEADER}a,w,1,100\n# H200\n{HEADER.upper()}a,w,1,300\n",
        f"H100,,,\n{HEADER}a,w,1,100\n,,,\nH200,,,\noutput_tok_s,variant,concurrency,workload\n300,a,1,w\n",
        f"{HEADER}H100\na,w,1,100\nH200\na,w,1,300\n",
        f"H100\n{HEADER}a,w,1,100\nH200\na,w,1,300\n",
    ],
)
def test_tables_under_titles_are_different_set_ups(workspace, text):
    assert cells(workspace, text) == [("a-H100", 1, 1, 100), ("a-H200", 1, 1, 300)]
    assert notes(workspace) == [
        "a.csv has 2 tables of results: H100 and H200. Each row has its table's title as `table`."
    ]


def test_tables_of_one_title_stay_apart_too(workspace):
    found = cells(workspace, f"Speed\n{HEADER}a,w,1,100\nSpeed\n{HEADER}a,w,1,300\n", "--variant", "{table}")
    assert found == [("Speed (1)", 1, 1, 100), ("Speed (2)", 1, 1, 300)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f"Run 1\n{HEADER}a,w,1,100\nRun 2\n{HEADER}a,w,1,110\n", "Run 1 and Run 2. They are read as one table."),
        (f"{HEADER}a,w,1,100\n{HEADER}a,w,1,110\n", "repeats its header with no title, on line 3"),
        (f"{HEADER}a,w,1,100\n# a,w,1,5\na,w,1,110\n", "as no rows of its table: line 3"),
        (f"{HEADER}a,w,1,100\na,w,1,110\n\nMeasured in May\n", "as no rows of its table: line 5"),
        (
            f"{HEADER}a,w,1,100\na,w,1,110\n\ncard,price\nH100,3.5\n",
            "other columns than the results: 1 table",
        ),
        (f"card,price\nH100,3.5\n\n{HEADER}a,w,1,100\na,w,1,110\n", "as no rows of its table: line 2"),
    ],
)
def test_what_is_taken_together_or_left_out_is_named_on_the_page(workspace, text, words):
    assert cells(workspace, text) == [("a", 1, 2, 105)]
    assert words in " ".join(notes(workspace))


@pytest.mark.parametrize("failed", ["b,crashed,n/a,", "b,crashed"])
def test_a_row_that_failed_is_not_taken_for_a_header(workspace, failed):
    text = f"variant,status,output_tok_s,ttft_p50_ms\na,ok,100,5\n\n{failed}\n\nc,ok,300,5\n"
    assert cells(workspace, text) == [("a", None, 1, 100), ("c", None, 1, 300)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("draft,concurrency,output_tok_s\neagle,1,100\n,1,70\nngram,8,700\n,8,600\n", "a.csv:3: draft is blank"),
        (f"{HEADER}<<<<<<< HEAD\na,w,1,100\n=======\na,w,1,110\n>>>>>>> b\n", "a.csv:2: a conflict marker"),
    ],
)
def test_rows_that_could_be_read_two_ways_are_refused(workspace, text, words):
    workspace.write("a.csv", text)
    assert words in refusal(workspace, "a.csv")


SPEEDS = "variant,concurrency,ttft_p50_ms,output_tok_s\na,16,417.7,901.1\nb,16,421.0,897.4\n"


@pytest.mark.parametrize(
    ("last", "words"),
    [
        ("c,16,4", "a.csv:4: this row has 3 values for 4 columns"),
        ("c,16,4\n", "a.csv:4: this row has 3 values for 4 columns"),
        ("c,905.2\nd,16,430.1,899.9\n", "a.csv:4: this row has 2 values for 4 columns"),
        ("c,16,430.5,9", "a.csv:4: the file ends in '9' with no line break"),
        ("c,16,430.5,90", "a.csv:4: the file ends in '90' with no line break"),
        ("c,16,430.5,905.", "a.csv:4: the file ends in '905.' with no line break"),
        ('c,16,430.5,"905', "a.csv:4: the file ends inside a quoted value"),
    ],
)
def test_a_row_that_is_cut_off_or_lacks_a_value_is_refused(workspace, last, words):
    workspace.write("a.csv", SPEEDS + last)
    assert words in refusal(workspace, "a.csv")


@pytest.mark.parametrize(("last", "speed"), [("905.2", 905.2), ("905", 905), ("9\n", 9), ("1905", 1905)])
def test_a_whole_last_value_needs_no_line_break(workspace, last, speed):
    assert cells(workspace, f"{SPEEDS}c,16,430.5,{last}")[-1] == ("c", 16, 1, speed)


@pytest.mark.parametrize("lost", range(1, 8))
def test_a_sweep_that_is_cut_anywhere_in_its_last_values_is_refused(workspace, lost):
    workspace.write("a.csv", "variant,concurrency,output_tok_s\na,1,90\na,64,2000\nb,1,95\nb,64,2100"[:-lost])
    assert "cut short" in refusal(workspace, "a.csv")


def test_a_name_that_is_cut_off_makes_no_variant(workspace):
    workspace.write("a.csv", "concurrency,output_tok_s,variant\n1,100,tp16\n8,700,tp1")
    assert "a.csv:3: the file ends in 'tp1'" in refusal(workspace, "a.csv")


def test_a_miscounted_run_of_blank_cells_moves_no_number(workspace):
    text = "variant,output_tok_s,ttft_p50_ms,tpot_p50_ms,e2e_p50_ms,notes\na,100,1,2,3,fine\nb,200,,,\n"
    assert cells(workspace, text) == [("a", None, 1, 100), ("b", None, 1, 200)]


def test_only_the_terminal_quotes_what_is_left_out(workspace):
    workspace.write("a.csv", f"{HEADER}a,w,1,100\n# Ask Erika\na,w,1,110\n")
    assert "'# Ask Erika' on line 3" in workspace.cli("import", "a.csv", "--report", "r").stdout
    assert "Erika" not in workspace.stored_text()


def test_labels_in_a_column_with_no_name_keep_rows_apart(workspace):
    assert cells(workspace, ",concurrency,output_tok_s\na,1,100\nb,1,300\n") == [("a", 1, 1, 100), ("b", 1, 1, 300)]


@pytest.mark.parametrize(("second", "noted"), [(1, False), (8, True)])
def test_numbers_in_a_column_with_no_name_are_noted_unless_they_count_the_rows(workspace, second, noted):
    text = f",variant,concurrency,output_tok_s\n0,a,1,100\n{second},a,1,110\nmean,a,1,105\n"
    assert cells(workspace, text) == [("a", 1, 2, 105)]
    assert ("Column 1 of a.csv has no name, so it tells no rows apart." in notes(workspace)) == noted


def test_a_blank_setting_is_one_that_is_not_set(workspace):
    text = "dtype,concurrency,output_tok_s\nfp8,1,100\n,1,80\n"
    assert sorted(found[3] for found in cells(workspace, text)) == [80, 100]


def test_a_column_that_ends_in_key_is_no_secret(workspace):
    text = "variant,model_key,concurrency,output_tok_s\nllama-8b,llama-8b,8,100\nqwen-32b,qwen-32b,8,200\n"
    assert cells(workspace, text) == [("llama-8b", 8, 1, 100), ("qwen-32b", 8, 1, 200)]
    assert "REDACTED" not in workspace.stored_text()


def test_a_map_reads_the_tables_that_have_its_columns(workspace):
    text = "H100\nusers,speed\n1,100\n\nH200\nusers,speed\n1,300\n\nPrices\ncard,price,tax\nH100,3.5,1\nH200,4.5,1\n"
    part = "{where: {table: H200}, facts: {variant: table, concurrency: users}, figures: {output_tok_s: speed}}"
    workspace.write("map.yml", f"version: 1\nread: [{part}]\n")
    assert cells(workspace, text, "--map", "map.yml") == [("H200", 1, 1, 300)]
    assert "other columns than the results: 1 table" in notes(workspace)[-1]
