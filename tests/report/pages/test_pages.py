import csv
import gzip
import hashlib
import io
from urllib.parse import unquote
from xml.etree import ElementTree

import pytest

from benchproof.record.types import Check, Figure, Source
from tests.support.site import article, headings

HOSTILE = "=1+1 <script>alert(1)</script> a|b {{ 7*7 }} $x$ *c* [d](javascript:e) `f` &amp;"
NO_CHARTS = {"charts": []}


def built(lab, page="index.html"):
    lab.workspace.cli("build")
    return article(lab.workspace.root / "site/reports/r" / page)


def rendered(lab):
    lab.workspace.cli("render")
    return lab.workspace.root / "docs/reports/r"


def rows(table):
    return [[cell.get_text(" ", strip=True) for cell in row.find_all(["th", "td"])] for row in table.find_all("tr")]


def test_a_page_reads_from_the_answer_down_to_the_sources(lab):
    lab.spec(question="Which is faster?", page=NO_CHARTS, rounds=2).run(b={"speed": 1.25})
    page = built(lab)
    assert headings(page) == ["Set-up", "Results", "Limitations", "Attempts", "Sources", "Reproduce it"]
    top = page.get_text(" ").partition("Set-up")[0]
    assert top.index("Which is faster?") < top.index("+25%") < top.index("Few rounds")
    home = article(lab.workspace.root / "site/index.html").get_text(" ")
    assert all(fact in home for fact in ("+25%", "Test CPU", "Measured 20", "Per-request records, 2 rounds"))


def test_tables_have_units_aligned_numbers_markers_and_no_empty_column(lab):
    lab.spec(page={"charts": [], "metrics": ["output_tok_s", "power_w"]}).run(b={"speed": [1, 1.25, 2]})
    page = built(lab)
    table = page.find(id="results-w").find_next("table")
    assert rows(table) == [
        ["Variant", "Streams", "Throughput tok/s", "Valid", "Rounds"],
        ["a", "4", "100.00 100.00 to 100.00", "24/24", "3"],
        ["b", "4", "L1 125.00 100.00 to 200.00", "24/24", "3"],
    ]
    assert all("right" in cell["style"] for cell in table.tbody.tr.find_all("td")[1:])
    assert page.find(id=table.sup.a["href"].partition("#")[2]).get_text().startswith("L1. Unstable throughput")


def test_two_clicks_lead_from_a_result_to_its_raw_file_and_hash(lab):
    lab.spec(page=NO_CHARTS).run()
    folder = lab.workspace.root / "site/reports/r"
    place, _, anchor = built(lab).find(id="results-w").find_next("table").find("a", string="b")["href"].partition("#")
    link = article(folder / place / "index.html").find(id=anchor).find_next("a", href=lambda href: ".gz" in href)
    data = (folder / place / unquote(link["href"])).read_bytes()
    assert hashlib.sha256(data).hexdigest() == link.find_next("code").get_text()
    assert b'"variant":"b"' in gzip.decompress(data)


def test_users_text_stays_text_in_pages_charts_and_csv(lab):
    name = "=<i>|$x$ {{y}}"
    lab.spec(
        title=f"{HOSTILE}\x80",
        question=HOSTILE,
        variants={"a": {}, name: {"description": HOSTILE}},
        workloads={name: {"input_tokens": 100, "output_tokens": 5, "concurrency": [2, 4], "requests": 8}},
        limitations=[HOSTILE],
        page={"charts": ["throughput"]},
    )
    lab.run(
        "imported",
        findings={
            "figures": [Figure(metric="own", title=HOSTILE, unit=HOSTILE, value=1, note=HOSTILE)],
            "checks": [Check(name=HOSTILE, variant=name, unsupported=HOSTILE)],
        },
        manifest={"credit": HOSTILE, "sources": [Source(name=HOSTILE, kind="outside", url="javascript:alert(1)")]},
        **{name: {"first": {"failure": "http", "error": HOSTILE}, "round": {"status": HOSTILE}}},
    )
    page, site = built(lab), lab.workspace.root / "site"
    assert headings(page, "h1") == [HOSTILE]
    assert page.get_text().count(HOSTILE) >= 12
    for path in site.rglob("*.html"):
        assert "<script>alert" not in path.read_text(), path
        assert 'href="javascript' not in path.read_text(), path
        assert "<i>" not in path.read_text(), path
    chart = ElementTree.parse(next(site.glob("reports/r/charts/*throughput.svg")))
    assert any(name in text for text in chart.getroot().itertext())
    exported = lab.workspace.cli("export", "r", "--format", "csv", "--table", "rounds").stdout
    for text in (exported, next(site.glob("reports/r/data/*rounds.csv")).read_text()):
        row = list(csv.DictReader(io.StringIO(text)))[-1]
        assert (row["variant"], row["status"]) == (f"'{name}", f"'{HOSTILE}")
    assert "<script>" not in lab.workspace.cli("export", "r", "--format", "markdown").stdout


def test_simulated_results_say_so_wherever_they_show(lab):
    lab.spec(page={"charts": ["throughput"]}).run(b={"launch": {"simulated": True}})
    folder = rendered(lab)
    shown = [path for path in folder.rglob("*") if path.is_file() and "raw" not in path.parts]
    assert {path.suffix for path in shown} == {".md", ".svg", ".csv", ".json"}
    assert [
        path.name for path in (*shown, folder.parent / ".list") if "simulated" not in path.read_text().lower()
    ] == []


def test_a_large_report_gets_a_page_for_each_workload(lab):
    workload = {"input_tokens": 100, "output_tokens": 5, "concurrency": list(range(1, 17)), "requests": 16}
    lab.spec(workloads={"first": workload, "second": dict(workload)}, rounds=1, page=NO_CHARTS).run()
    assert "Limitations" in headings(built(lab))
    page = article(lab.workspace.root / "site/reports/r/results-second/index.html")
    assert len(page.table.tbody.find_all("tr")) == 32
    assert page.find("a", string="Limitations")["href"] == "../#limitations"


def test_a_spec_orders_the_sections_but_cannot_drop_limitations_or_sources(lab):
    lab.spec(page={"sections": ["results", "setup"], "charts": []}).run()
    lines = (rendered(lab) / "index.md").read_text().splitlines()
    assert [line[3:] for line in lines if line[:3] == "## "] == [
        "Results",
        "Set-up",
        "Limitations",
        "Attempts",
        "Sources",
    ]


def test_a_projects_template_replaces_a_section_and_is_listed_as_a_source(lab):
    lab.spec(about="Mine.", page=NO_CHARTS).run()
    template = lab.workspace.write("specs/templates/about.md.j2", "## Why\n\n{{ about }}\n")
    text = (rendered(lab) / "index.md").read_text()
    assert "## Why\n\nMine." in text
    assert hashlib.sha256(template.read_bytes()).hexdigest() in text


@pytest.mark.parametrize(
    ("name", "source", "reason"),
    [
        ("report", "Nothing", "only an optional section"),
        ("about", "<!--", "could hide Limitations"),
        ("about", "<style>h2 ~ * {display: none}</style>", "could hide Limitations"),
        ("about", "<div>", "could hide Limitations"),
        ("about", "```", "could hide Limitations"),
        ("about", "{{ about.__class__.__mro__ }}", "unsafe"),
        ("about", "{% include '../../mkdocs.yml' %}", "about.md.j2"),
        ("about", '--8<-- "notes.md"', "could hide Limitations"),
        ("about", "-8<-\nnotes.md\n-8<-", "could hide Limitations"),
        ("about", "\n{% if %}", "about.md.j2:2"),
    ],
)
def test_a_template_can_hide_nothing_and_run_nothing(lab, name, source, reason):
    lab.spec(page=NO_CHARTS).run()
    lab.workspace.write(f"specs/templates/{name}.md.j2", source)
    assert reason in lab.workspace.cli("render", expect=2).stderr


def test_a_report_with_no_runs_says_so(lab):
    assert "This report has no results yet" in (rendered(lab) / "index.md").read_text()


def test_render_does_not_overwrite_a_folder_of_the_users(lab):
    own = lab.workspace.write("docs/reports/notes.md", "Mine")
    assert "holds something else" in lab.workspace.cli("render", expect=2).stderr
    assert own.read_text() == "Mine"
