import csv
import gzip
import hashlib
import io
from urllib.parse import unquote
from xml.etree import ElementTree

import pytest
from bs4 import BeautifulSoup
from matplotlib.image import imread

from benchproof.record.types import Case, Check, Figure, Source
from benchproof.report.pages.templating import SECTIONS
from tests.support.lab import DESIGN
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
    assert headings(page) == ["Findings", "Results", "Set-up", "Limitations", "Sources", "Reproduce it"]
    top = page.get_text(" ").partition("Which is faster?")[2]
    assert (
        top.index("b is faster than a")
        < top.index("25% more")
        < top.index("Low certainty")
        < top.index("Too few repeats")
    )
    home = article(lab.workspace.root / "site/index.html").get_text(" ")
    assert all(
        fact in home for fact in ("25% more", "Low certainty", "Test CPU", "Measured ", "Per-request records, 2 rounds")
    )


def test_tables_have_units_aligned_numbers_markers_and_no_empty_column(lab):
    lab.spec(page={"charts": [], "metrics": ["output_tok_s", "power_w"]}).run(b={"speed": [1, 1.25, 2]})
    page = built(lab)
    table = page.find(id="results-w").find_next("table")
    assert rows(table) == [
        ["Variant", "Users", "Throughput tok/s", "Valid", "Rounds"],
        ["a 4 users", "4", "100", "24/24", "3"],
        ["b 4 users", "4", "a 136 100 to 200 +36% (0.56× to 3.3×) inconclusive", "24/24", "3"],
    ]
    assert all("right" in cell["style"] for cell in table.tbody.tr.find_all("td")[1:])
    assert page.find(id=table.sup.a["href"].partition("#")[2]).summary.get_text().startswith("Unstable throughput")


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
        variants={"a": {}, name: {"description": HOSTILE, "title": f"{name} @"}},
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
    assert "<script>alert" not in lab.workspace.cli("export", "r", "--format", "html").stdout


def test_simulated_results_say_so_wherever_they_show(lab):
    lab.spec(page={"charts": ["throughput"]}).run(b={"launch": {"simulated": True}})
    folder = rendered(lab)
    shown = [path for path in folder.rglob("*") if path.is_file() and "raw" not in path.parts]
    shown = [path for path in shown if path.name not in ("spec.yml", "preview.png")]
    assert {path.suffix for path in shown} == {".md", ".svg", ".csv", ".json"}
    assert [
        path.name for path in (*shown, folder.parent / ".list") if "simulated" not in path.read_text().lower()
    ] == []


@pytest.mark.slow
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
        "Sources",
    ]


def test_a_projects_template_replaces_a_section_and_is_listed_as_a_source(lab):
    lab.spec(about="Mine.", page=NO_CHARTS).run()
    template = lab.workspace.write("specs/templates/about.md.j2", "## Why\n\n{{ about }}\n")
    text = (rendered(lab) / "index.md").read_text()
    assert "## Why\n\nMine." in text
    assert hashlib.sha256(template.read_bytes()).hexdigest() in text


def test_the_stock_section_in_a_template_gives_the_page_as_it_was(lab):
    lab.spec(about="Why.", page={"charts": ["history"]})
    checks = [Check(name="json", variant="a", passed=0, total=1, cases=[Case(name="1", passed=False, reason="no")])]
    findings = {"checks": checks, "figures": [Figure(metric="kv_cache_tokens", value=5, variant="a")]}
    for speed in (1, 1.28):  # a figure that ends in 8 can look like the mark of a snippet
        lab.run(b={"speed": speed}, findings=findings)
    before = (rendered(lab) / "index.md").read_text()
    for section in SECTIONS:
        lab.workspace.write(f"specs/templates/{section}.md.j2", "{{ stock }}")
    after = (rendered(lab) / "index.md").read_text()
    assert after.partition("## Sources")[0] == before.partition("## Sources")[0]
    assert "\n## History\n" in after


def test_a_template_has_the_export_and_its_sections_charts(lab):
    lab.spec(page={"charts": ["throughput"]}).run()
    template = """
        {% import "parts.md.j2" as parts %}
        {{ title }} has {{ report.cells | length }} cells.

        {{ parts.pictures(pictures) | block }}
        """
    lab.workspace.write("specs/templates/results.md.j2", template)
    page = (rendered(lab) / "index.md").read_text()
    assert "A test has 2 cells." in page
    assert "charts/w-throughput.svg" in page


@pytest.mark.parametrize(
    ("name", "source", "reason"),
    [
        ("report", "Nothing", "only an optional section"),
        ("setup", "{{ setup.origins }}", "A template has title, about, stock, pictures and report"),
        ("about", "{{ about.__class__.__mro__ }}", "unsafe"),
        ("about", "{% include '../../mkdocs.yml' %}", "about.md.j2"),
        ("about", "\n{% if %}", "about.md.j2:2"),
    ],
)
def test_a_template_can_run_nothing_and_its_mistakes_are_named(lab, name, source, reason):
    lab.spec(page=NO_CHARTS).run()
    lab.workspace.write(f"specs/templates/{name}.md.j2", source)
    assert reason in lab.workspace.cli("render", expect=2).stderr


def test_a_report_with_no_runs_says_so(lab):
    assert "This report has no results yet" in (rendered(lab) / "index.md").read_text()


def test_render_does_not_overwrite_a_folder_of_the_users(lab):
    lab.workspace.cli("init")
    own = lab.workspace.write("docs/reports/notes.md", "Mine")
    assert "holds something else" in lab.workspace.cli("render", expect=2).stderr
    assert own.read_text() == "Mine"


@pytest.mark.slow
def test_a_matrixs_variants_are_titled_by_their_values_unless_those_are_secret(lab):
    grid = {"max_num_seqs": [2, 4], "env": [{"HF_TOKEN": "hf_plantedplanted1"}, {"HF_TOKEN": "hf_plantedplanted2"}]}
    lab.spec(variants={"cfg": {"matrix": grid}}, baseline=None, page=NO_CHARTS).run()
    table = built(lab).find(id="results-w").find_next("table")
    assert [row.a.get_text() for row in table.tbody.find_all("tr")][::3] == [
        "2 slots, env=#1",
        "4 slots, env=#2",
    ]
    assert "planted" not in lab.workspace.stored_text("site/reports")


def test_two_variants_cannot_share_a_title(lab):
    lab.spec(variants={"a": {}, "b": {"title": "a"}})
    assert "'a' would stand for both a and b" in lab.workspace.cli("render", expect=2).stderr


def test_the_specs_hash_is_that_of_a_file_on_the_site(lab):
    lab.spec(page=NO_CHARTS).run()
    link = built(lab).find("a", string="specs/r.yml")
    data = (lab.workspace.root / "site/reports/r" / link["href"]).read_bytes()
    assert hashlib.sha256(data).hexdigest() == link.find_next("code").get_text()


def test_withheld_leads_to_its_cause_and_that_back_to_the_table(lab):
    lab.spec(page=NO_CHARTS).run(b={"first": {"failure": "http"}})
    page = built(lab)
    assert {link["href"].partition("#")[2] for link in page.find_all("a", string="withheld")} == {"failed-requests"}
    assert page.find(id="failed-requests").find("a", string="w")["href"].endswith("#results-w")


def test_a_limitation_of_every_row_marks_none(lab):
    lab.spec(page=NO_CHARTS, rounds=1).run(
        "imported", a={"summary": {"output_tok_s": 5}}, b={"summary": {"output_tok_s": 6}}
    )
    table = built(lab).find(id="results-w").find_next("table")
    assert table.sup is None
    assert "Too few repeats" in table.find_next("p").get_text()


@pytest.mark.parametrize(("kind", "listed_under"), [("requests", "rules-passed"), ("summary", "rules-not-checkable")])
def test_the_checklist_passes_a_rule_only_if_it_could_look(lab, kind, listed_under):
    figures = {"summary": {"output_tok_s": 5}} if kind == "summary" else {}
    lab.spec(page=NO_CHARTS).run("imported", a=figures, b=figures)
    page = built(lab)
    assert [one["id"] for one in page.select("details[id]") if "The server stalled" in one.get_text()] == [listed_under]
    rounds = article(lab.workspace.root / "site/reports/r/rounds-w/index.html").get_text()
    assert ("one for each request" in rounds) == (kind == "requests")


@pytest.mark.slow
def test_a_saved_chart_and_a_links_preview_carry_their_context(lab):
    lab.spec(page={"charts": ["changes"]}, rounds=2).run("imported", manifest={"credit": "By a lab."}, b={"speed": 2})
    lab.workspace.cli("build")
    folder = lab.workspace.root / "site/reports/r"
    words = " ".join(ElementTree.parse(folder / "charts/w-changes.svg").getroot().itertext())
    assert all(part in words for part in ("Change in throughput against a", "“A test”", "By a lab.", "Low certainty"))
    head = BeautifulSoup((folder / "index.html").read_text(), "html.parser").head
    tags = {tag["property"]: tag["content"] for tag in head.select("meta[property]")}
    assert (tags["og:title"], tags["og:description"]) == (
        "A test",
        "b is faster than a: 2.0× the throughput at 4 users. Low certainty.",
    )
    assert imread(folder / tags["og:image"]).shape[:2] == (630, 1200)
    pages = (BeautifulSoup(path.read_text(), "html.parser") for path in folder.parent.rglob("*.html"))
    assert sorted(page.title.string.rpartition(" - ")[0] for page in pages) == [
        "A test",
        "All reports",
        "Rounds of w: A test",
        "Runs: A test",
    ]


def test_a_spec_in_which_a_run_masked_something_is_not_put_on_the_site(lab, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "planted2planted2")
    lab.spec(page=NO_CHARTS, engine=DESIGN["engine"] | {"args": ["--staging", "planted2planted2"]}).run()
    assert "not on this site" in built(lab).get_text()
    assert "planted" not in lab.workspace.stored_text("site/reports")


def test_the_findings_of_a_race_give_its_winner_one_figure(lab):
    # Rounds of 200, 200 and 675 tokens/s have a geometric mean of 300, and a median of 200.
    lab.spec({"slo": {"ttft_ms": 150}}, goal={"metric": "output_tok_s"}, baseline=None, page=NO_CHARTS)
    lab.run(a={"first": {"ttft_us": 151_000, "e2e_us": 160_000}}, b={"speed": [2, 2, 6.75]})
    page = built(lab)
    assert "Use b: it serves 300 tokens/s" in page.select_one(".bp-answer").get_text()
    found = [row for table in page.select(".bp-findings table") for row in rows(table)]
    evidence = [row[1] for row in found if row[0].startswith("b is the best setting")]
    assert [text.split(" tokens/s")[0] for text in evidence] == ["300"]


@pytest.mark.slow
def test_a_claim_on_a_bound_and_the_figure_beside_it_agree(lab):
    lab.spec(claims=[{"variant": "b", "metric": "ttft_p50_ms", "at_most": 150}], page=NO_CHARTS)
    lab.run(b={"speed": [1, 1, 0.5]})
    [claim] = [row for row in rows(built(lab).find(id="claims").find_next("table")) if "claim on" in row[0]]
    assert "126.0 ms" in claim[0]
    assert claim[1].startswith("126 ms")


def test_a_report_with_no_rounds_does_not_say_that_rounds_support_it(lab):
    cases = {
        name: [Case(name=str(n), passed=name == "a", reason="", reply="", fingerprint=str(n)) for n in range(200)]
        for name in "ab"
    }
    checks = [
        Check(name="json", variant=name, passed=200 * (name == "a"), total=200, cases=cases[name]) for name in "ab"
    ]
    lab.spec(page=NO_CHARTS, workloads=None, checks={"json": None}).run(findings={"checks": checks})
    assert lab.export()["headline"]["certainty"] == "high"
    assert "rounds support it" not in built(lab).get_text()
