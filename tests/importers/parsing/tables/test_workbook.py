import datetime
import hashlib
import io
import zipfile

import openpyxl
import pytest
from openpyxl.comments import Comment

from benchproof.importers.parsing.tables import workbook
from tests.importers.results import columns, imported, notes, refusal

HEADER = ["variant", "concurrency", "output_tok_s"]
SECRET = "planted0secret0value"


def book(**sheets):
    made = openpyxl.Workbook()
    made.remove(made.active)
    for title, rows in sheets.items():
        sheet = made.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return made


def saved(workspace, made, old=b"", new=b"", name="a.xlsx"):
    """`new` takes the place of `old` in the XML, for what only a spreadsheet writes."""
    made.save(data := io.BytesIO())
    with zipfile.ZipFile(data) as given, zipfile.ZipFile(workspace.write(name, b""), "w", zipfile.ZIP_DEFLATED) as out:
        for path in given.namelist():
            out.writestr(path, given.read(path).replace(old, new))
    return name


def test_a_sheet_as_people_lay_it_out(workspace):
    rows = [
        [None, "Results of May"],
        [],
        [None, *HEADER, "prefix_hit_rate", "date", "prefix_caching"],
        [None, "a", 1, 0.1 + 0.2, 0.515, datetime.date(2026, 5, 4), True],
        [None, None, "8", " 1,234.5", "25%", datetime.date(2026, 5, 4), True],
        [None, "Total", None, 1234.8],
    ]
    made = book(Results=rows, Empty=[])
    made.active.merge_cells("B1:E1")
    made.active.merge_cells("B4:B5")
    made.active["E4"].number_format = "0%"
    made.active["A100000"].number_format = "0.0"
    export = imported(workspace, saved(workspace, made))
    assert columns(export["cells"], *HEADER, "prefix_hit_rate") == [("a", 1, 0.3, 0.515), ("a", 8, 1234.5, 0.25)]
    assert workspace.runs()[0].manifest.measured_on == "2026-05-04"
    source, data = export["sources"][-1], (workspace.root / "a.xlsx").read_bytes()
    assert (source["stored"], source["sha256"]) == ("sources/0001-a.csv", hashlib.sha256(data).hexdigest())
    assert workspace.runs()[0].read(source["stored"]).decode().splitlines() == [
        "variant,concurrency,output_tok_s,prefix_hit_rate,date,prefix_caching",
        "a,1,0.3,51.5%,2026-05-04,True",
        'a,8,"1,234.5",25%,2026-05-04,True',
    ]


def test_what_is_hidden_is_left_out_and_named(workspace):
    rows = [[*HEADER, "cost"], ["a", 1, 100, 5], ["a", 1, 1, 6], ["a", 1, 110, 7], ["a", 1, 2, 8]]
    made = book(Results=rows, Draft=[HEADER, ["b", 1, "=1+1"]])
    made.active.row_dimensions[3].hidden = made.active.column_dimensions["D"].hidden = True
    made.active.row_dimensions[5].height = 12.25
    made["Draft"].sheet_state = "hidden"
    export = imported(workspace, saved(workspace, made, b'ht="12.25"', b'ht="0"'))
    assert columns(export["cells"], "variant", "rounds", "output_tok_s") == [("a", 2, 105)]
    assert notes(workspace) == [
        "Left out of a.xlsx, as hidden: 1 sheet.",
        "Left out of sheet 1 of a.xlsx, as hidden: row 3, row 5 and column D.",
    ]


def test_a_hidden_column_that_tells_rows_apart_is_refused(workspace):
    made = book(Results=[HEADER, ["a", 1, 100], ["a", 8, 700]])
    made.active.column_dimensions["B"].hidden = True
    assert "column B is hidden, but its concurrency tells the rows apart" in refusal(workspace, saved(workspace, made))


def test_a_percent_cell_is_not_scaled_twice_by_a_map(workspace):
    made = book(Results=[["users", "hits (%)"], [1, 0.25], [2, 50]])
    made.active["B2"].number_format = "0.0%"
    made.active["B3"].number_format = '0"%"'
    part = "{facts: {concurrency: users}, figures: {prefix_hit_rate: {from: hits (%), unit: '%'}}}"
    workspace.write("map.yml", f"version: 1\nread: [{part}]\n")
    export = imported(workspace, saved(workspace, made), "--map", "map.yml")
    assert columns(export["cells"], "prefix_hit_rate") == [0.25, 0.5]


def test_a_formula_gives_its_saved_result_or_is_refused(workspace):
    made = book(Results=[HEADER, ["a", 8, "=B2*12.5"]])
    assert "a.xlsx[Results]: the formula in C2 has no saved result" in refusal(workspace, saved(workspace, made))
    empty = b"<v></v>" if openpyxl.LXML else b"<v />"
    export = imported(workspace, saved(workspace, made, empty, b"<v>100</v>"))
    assert columns(export["cells"], "output_tok_s") == [100]


def test_only_text_cells_have_a_decimal_mark(workspace):
    made = book(Results=[HEADER, ["a", 1, 1.234], ["a", 2, 98.5], ["a", 4, "1,234"]])
    assert "a.xlsx[Results]:" in (said := refusal(workspace, saved(workspace, made))) and "--decimal" in said
    export = imported(workspace, "a.xlsx", "--decimal", "comma")
    assert columns(export["cells"], "output_tok_s") == [1.234, 98.5, 1.234]


def test_every_sheet_is_read_or_named(workspace):
    made = book(Notes=[["Ask the lab"]], H100=[HEADER, ["a", 1, 100]], H200=[HEADER, ["a", 1, 300]])
    export = imported(workspace, saved(workspace, made))
    assert columns(export["cells"], "variant", "output_tok_s") == [("a-H100", 100), ("a-H200", 300)]
    assert notes(workspace)[-1] == "Left out of a.xlsx, for having other columns than the results: 1 table."


def test_sheets_with_the_same_tables_lend_them_their_names(workspace):
    rows = [["chat"], HEADER, ["a", 1, 100], [], ["rag"], HEADER, ["a", 1, 50]]
    cells = imported(workspace, saved(workspace, book(H100=rows, H200=rows)), "--variant", "{table}")["cells"]
    assert columns(cells, "variant") == ["H100 chat", "H100 rag", "H200 chat", "H200 rag"]


def test_a_workbook_beside_its_csv_is_not_another_round(workspace):
    saved(workspace, book(Results=[HEADER, ["a", 1, 100.5]]), name="out/a.xlsx")
    saved(workspace, book(Results=[HEADER, ["b", 1, 200]]), name="out/b.xlsx")
    workspace.write("out/a.csv", "variant,concurrency,output_tok_s\na,1,100.50\n")
    assert "out/a.xlsx is a copy of out/a.csv" in workspace.cli("import", "out", "--report", "r").stdout
    assert columns(workspace.export()["cells"], "variant", "rounds") == [("a", 1), ("b", 1)]


@pytest.mark.parametrize("place", ["column", "other sheet", "comment"])
def test_a_workbook_with_a_secret_is_not_kept(workspace, place):
    made = book(Results=[[*HEADER, "HF token"], ["a", 1, 100, SECRET if place == "column" else None]], Notes=[])
    if place == "other sheet":
        made["Notes"].append(["API key", SECRET])
    if place == "comment":
        made.active["A2"].comment = Comment(f"serve --api-key {SECRET}", "me")
    workspace.spec(disclose=["imported-files"])
    source = imported(workspace, saved(workspace, made))["sources"][-1]
    assert (source["stored"], source["withheld"]) == (None, "it holds a secret")
    assert SECRET not in workspace.stored_text()


def test_only_rows_with_values_count_towards_a_sheets_limit(workspace, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_SHEET_ROWS", 2)
    made = book(Results=[HEADER, *[["a", 1, 100]] * 3])
    assert "a.xlsx[Results]: it has more than 2 rows" in refusal(workspace, saved(workspace, made))
    made.active.delete_rows(4)
    made.active["A9"].number_format = "0.0"
    assert len(imported(workspace, saved(workspace, made))["rounds"]) == 2


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (b"<sheetData>", b"<sheetData>" + b" " * 2**20, "unpacks to more than the limit of 1 MB"),
        (b'<row r="2"', b'<row r="999999999"', "span more than 1,000 cells"),
        (b"</sheetData>", b'</sheetData><mergeCells><mergeCell ref="A2:XFD1048576"/></mergeCells>', "1,000 cells"),
        (b"</sheetData>", b"", "not a whole .xlsx workbook"),
    ],
    ids=["large", "long", "merged", "damaged"],
)
def test_a_workbook_past_a_limit_or_damaged_is_refused(workspace, monkeypatch, old, new, words):
    monkeypatch.setattr(workbook, "MAX_WORKBOOK_MB", 1)
    monkeypatch.setattr(workbook, "MAX_CELLS", 1000)
    assert words in refusal(workspace, saved(workspace, book(Results=[HEADER, ["a", 1, 100]]), old, new))
