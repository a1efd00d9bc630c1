"""The three committed reports on other people's measurements. The expected figures are their sources' own."""

import html
import json
import re
import shutil
from pathlib import Path

import pytest
import yaml
from pytest import approx

from tests.support.workspace import Workspace

ROOT = Path(__file__).parents[2]
SOURCES = ROOT.parent / "shared" / "reference-results"
H200, H20, MI350P = REPORTS = ("h200-layouts", "h20-032-vs-033", "mi350p-sweep")

with_sources = pytest.mark.skipif(not SOURCES.is_dir(), reason="the source files are not here")


class Report:
    def __init__(self, workspace, name):
        self.export = workspace.export(name)
        folder = workspace.root / "docs" / "reports" / name
        self.page = plain((folder / "index.md").read_text())
        self.all_pages = plain(" ".join(path.read_text() for path in sorted(folder.rglob("*.md"))))

    def all(self, table, **keys):
        return [row for row in self.export[table] if all(row[key] == value for key, value in keys.items())]

    def one(self, table, **keys):
        [row] = self.all(table, **keys)
        return row

    def change(self, metric="output_tok_s", **keys):
        row = self.one("comparisons", metric=metric, **keys)
        return row["change_pct"], row["verdict"]

    def concerned(self, code, *keys):
        return {tuple(cell[key] for key in keys) for cell in self.one("limitations", code=code)["cells"]}

    def shows(self, *texts):
        return [text for text in texts if text not in self.page] == []


def plain(markdown):
    return re.sub(r"\\(.)", r"\1", html.unescape(markdown))


def copy_of(root, names, runs=True):
    """The specs lose their prose, so that whatever the pages state is earned by the data."""
    workspace = Workspace(root)
    shutil.copytree(ROOT / "specs" / "maps", root / "specs" / "maps")
    for name in names:
        spec = yaml.safe_load((ROOT / "specs" / f"{name}.yml").read_text())
        kept = {key: value for key, value in spec.items() if key not in ("about", "limitations", "replies")}
        workspace.spec(name, **kept, page={"charts": []})
        if runs:
            shutil.copytree(ROOT / "runs" / name, root / "runs" / name)
    return workspace


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    workspace = copy_of(tmp_path_factory.mktemp("reference"), REPORTS)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(workspace.root)
        workspace.cli("render")
        return {name: Report(workspace, name) for name in REPORTS}


def test_h200_figures(reports):
    report = reports[H200]
    assert len(report.export["cells"]) == 12
    chat = {"workload": "chat", "concurrency": 1}
    assert report.one("cells", variant="tp4", **chat)["output_tok_s"] == approx(115.57, abs=0.005)
    assert report.one("cells", variant="tp4-dspark", **chat)["output_tok_s"] == approx(268.83, abs=0.005)
    assert report.change(variant="tp4-dspark", **chat) == (approx(132.6, abs=0.05), "indicative")
    doubled = {"variant": "tp4x2", "workload": "random", "concurrency": 64}
    assert report.change(**doubled)[0] == approx(95.3, abs=0.05)
    assert report.change("output_tok_s_per_gpu", **doubled)[0] == approx(-2.4, abs=0.05)
    for variant in ("tp4", "tp4x2", "tp4-dspark", "tp8-fp8-dspark"):
        scores = [(check["passed"], check["total"]) for check in report.all("checks", variant=variant)]
        assert scores == [(24, 24), (8, 8), (9, 9)]
    assert report.shows("115.57", "268.83", "+132.6%", "indicative", "+95.3%", "-2.4%", "24/24", "8/8", "9/9", "3.54")


def test_h200_limitations_name_the_right_cells(reports):
    report = reports[H200]
    assert report.concerned("queueing", "variant", "concurrency") == {("tp4", 64)}
    assert report.concerned("undeclared-difference", "variant") == {("tp8-fp8-dspark",)}
    assert re.search("model .*FP8.*max_num_seqs", report.one("limitations", code="undeclared-difference")["text"])
    assert "0.037 with caching off" in report.one("limitations", code="cache-hits")["text"]


def test_h20_figures_and_totals(reports):
    report = reports[H20]
    cell = report.one("cells", variant="v033", workload="short", concurrency=32)
    assert (cell["output_tok_s"], cell["completed"], cell["requests"]) == (approx(1322.74, abs=0.005), 191, 192)
    totals = {("historical", "v032"): (973, 984), ("historical", "v033"): (974, 984)}
    totals |= {("supplementary", variant): (456, 456) for variant in ("v032", "v033")}
    for (group, variant), counts in totals.items():
        cells = report.all("cells", group=group, variant=variant)
        assert tuple(sum(cell[key] for cell in cells) for key in ("completed", "requests")) == counts
    assert [one["value"] for one in report.all("figures", metric="invalid_replies")] == [10, 10, 10, 7, 3]
    assert report.shows("1322.74", "191/192", "973/984", "974/984", "456/456", "Invalid replies (with no text)")


def test_h20_changes_and_verdicts(reports):
    report = reports[H20]
    main = report.all("comparisons", group="historical", metric="output_tok_s")
    assert {(c["workload"], c["concurrency"]): c["change_pct"] for c in main if c["verdict"] == "indicative"} == approx(
        {("prefill", 1): 11.20, ("prefill", 8): 34.16, ("decode", 1): 1.43}, abs=0.005
    )
    assert [c["change_pct"] for c in main if c["verdict"] == "withheld"] == [None] * 7
    longer = report.one("comparisons", workload="4k", metric="output_tok_s")
    assert (longer["change_pct"], longer["verdict"]) == (approx(38.5, abs=0.05), "better")
    assert 2 < longer["low_pct"] < 38.4 < 38.6 < longer["high_pct"]
    assert report.change(workload="short", concurrency=1)[1] == "equivalent"
    assert not report.all("limitations", code="unstable")  # one failed request explains the only wide spread
    assert report.shows("+11.2", "+34.2", "+1.4", "+38.5%", "withheld", "equivalent")


def test_h20_shows_every_round_with_its_status_and_hash(reports):
    report = reports[H20]
    hashes = {source["name"]: source["sha256"] for source in report.export["sources"]}
    assert len({hashes[one["source"]] for one in report.export["rounds"]}) == 48
    assert all(hashes[one["source"]] in report.all_pages for one in report.export["rounds"])
    assert len(report.all("rounds", status="FAILED")) == report.all_pages.count("FAILED") == 9
    assert [one["round"] for one in report.all("rounds", workload="4k", variant="v033")] == [1, 2, 3]


def test_mi350p_figures(reports):
    report = reports[MI350P]
    assert len([cell for cell in report.export["cells"] if cell["output_tok_s"]]) == 21
    top = report.one("cells", workload="long-output", concurrency=512)
    assert (top["output_tok_s"], top["user_tok_s"], top["tok_s_per_kw"]) == (1107.6, 2.3, approx(5159, abs=1))
    sustained = [cell["sustained_tok_s"] for cell in report.all("cells", workload="sustained")]
    assert (len(sustained), sustained[0], sustained[-1]) == (7, 77.9, 709.6)
    assert [cell["prefill_tok_s"] for cell in report.all("cells", workload="prefill")] == [4366, 4227]
    assert [one["value"] for one in report.all("figures", metric="kv_cache_tokens")] == [4_484_095, 6_324_224]
    assert report.shows("1107.6", "5159", "77.9", "709.6", "4366", "4227", "4,484,095", "6,324,224")
    cited = report.all("sources", kind="outside")
    assert len(cited) == 17
    assert report.shows(*(source[key] for source in cited for key in ("sha256", "url")))


def test_mi350p_measured_kl_is_within_its_gate_and_the_projection_is_not_a_measurement(reports):
    report = reports[MI350P]
    measured = report.all("figures", metric="kl", label="long context")
    assert [one["value"] for one in measured] == approx([0.0438, 0.0418], abs=5e-5)
    projected = report.one("figures", label="full set, projected")
    assert (projected["value"], projected["evidence"]) == (0.0456, "stated")
    assert [(claim["at_most"], claim["status"]) for claim in report.export["claims"]] == [
        (0.045, "holds"),
        (0.045, "not-shown"),
    ]
    assert report.shows("0.0438", "0.0418", "0.0456", "outside the bound", "stated, not measured")


def test_mi350p_limitations_name_the_right_cells(reports):
    report = reports[MI350P]
    assert report.concerned("multi-token-events", "concurrency") == {(1,), (4,)}
    assert re.search(r"2\.40* to 3\.20* times", report.one("limitations", code="multi-token-events")["text"])
    assert "p99 rests on 2 " in report.one("limitations", code="few-samples")["text"]
    assert re.search("1 to 64 and .* 256 to 512", report.one("limitations", code="mixed-curve")["text"])


@pytest.mark.parametrize(
    ("name", "codes"),
    [
        (
            H200,
            "few-rounds unequal-gpus undeclared-difference queueing cache-hits missing-cells smoke-check summary-only",
        ),
        (H20, "failed-requests not-paired few-samples summary-only"),
        (
            MI350P,
            "few-rounds few-samples single-wave mixed-curve multi-token-events mixed-definitions not-measured "
            "gpu-power-only capacity-as-reported source-not-included",
        ),
    ],
)
def test_the_rules_earn_each_reports_limitations(reports, name, codes):
    found = {limitation["code"] for limitation in reports[name].export["limitations"]}
    assert set(codes.split()) <= found
    assert not found & {"author", "inconsistent-source", "selected-runs"}
    assert reports[name].shows(*codes.split(), "other people's")


def test_assumed_settings_are_not_facts_about_the_imports(reports):
    settings = {key for launch in reports[H20].export["runs"][0]["launches"] for key in launch["settings"]}
    assert not settings & {"tensor_parallel", "max_model_len"}
    assert "127.0.0.1" not in reports[MI350P].page


@pytest.mark.parametrize("name", REPORTS)
def test_a_committed_run_holds_the_committed_map_and_not_its_source(name):
    [stored] = (ROOT / "runs" / name).glob("*/sources/*")
    assert stored.read_bytes() == (ROOT / "specs" / "maps" / f"{name}.yml").read_bytes()


@with_sources
@pytest.mark.parametrize("name", REPORTS)
def test_importing_the_source_again_gives_the_committed_figures(reports, workspace, name):
    copy_of(workspace.root, [name], runs=False)
    workspace.cli(
        "import", SOURCES / f"{name}.json", "--report", name, "--map", f"specs/maps/{name}.yml", "--hash-only"
    )
    assert workspace.export(name)["cells"] == reports[name].export["cells"]


# Times of day, second copies of a figure in another unit, zeros that mean not measured, and the file's own version.
NOT_FIGURES = {"t_start", "t_end", "ttftMedianS", "server_validation", "schema_version"}


def numbers(value, key=""):
    if key in NOT_FIGURES:
        return
    if isinstance(value, dict | list):
        for own, item in value.items() if isinstance(value, dict) else ((key, item) for item in value):
            yield from numbers(item, own)
    elif re.fullmatch(r"[\d.]+", str(value)):
        yield key, float(value) * (1000 if key.endswith("_seconds") else 1)


@with_sources
@pytest.mark.parametrize("name", REPORTS)
def test_every_figure_of_the_source_is_on_a_page(reports, name):
    text = re.sub(r"\b[0-9a-f]{12,}\b|\]\([^)]*\)|<[^>]*>", " ", reports[name].all_pages)
    printed = {found.replace(",", "") for found in re.findall(r"\d[\d,]*(?:\.\d+)?", text)}

    def is_shown(value):
        """As it is, or rounded to three digits or more."""
        rounded = (f"{value:.{places}f}" for places in range(6))
        return any(one in printed and abs(float(one) - value) <= value * 0.005 for one in rounded)

    source = json.loads((SOURCES / f"{name}.json").read_text())
    assert [(key, value) for key, value in numbers(source) if not is_shown(value)] == []
