"""A workload's files come from the cache only while they are what a cold build would make."""

import json
import random

import pytest

from benchproof.record.disclosure import WARM_UP_FAILURE
from benchproof.record.types import Cell, Figure
from benchproof.report.cache import without_cache
from benchproof.report.load import load_report, load_run
from benchproof.report.pages import links, workloads
from benchproof.report.pages.assemble import report_files
from benchproof.report.pages.templating import Templates
from benchproof.report.site.render import render
from benchproof.spec.load import load_spec
from tests.support.lab import WORKLOAD

NAMES = ("chat", "code", "rag")
GRID = {"m": {"matrix": {"max_num_seqs": [4, 8, 16]}}}
CHANGES = [
    {},
    {"speed": 2},
    {"speed": [0.5, 1, 2]},
    {"first": {"failure": "http"}},
    {"first": {"ttft_us": 990_000, "e2e_us": 999_000}},
    {"launch": {"simulated": True}},
    {"launch": {"gpu_count": 2}},
    {"launch": {"mode": "attached"}},
    {"launch": {"engine_version": "2"}},
]


@pytest.fixture
def write_spec(lab, monkeypatch):
    monkeypatch.setattr(links, "MOST_CELLS_ON_ONE_PAGE", 1)
    every = {name: WORKLOAD | {"requests": 4, "slo": {"ttft_ms": 900} if name == "chat" else None} for name in NAMES}
    every = {name: {key: value for key, value in keys.items() if value} for name, keys in every.items()}
    design = {"variants": GRID, "baseline": "m-4", "workloads": every, "page": {"charts": ["matrix"]}}
    return lambda **keys: lab.spec(**design | keys)


def measure_only(lab, workload, **changes):
    skip = {"skip": lambda cell, _: cell.workload != workload}
    lab.run(**{name: changes.get(name, {}) | skip for name in ("m-4", "m-8", "m-16")})


def test_one_more_run_makes_only_its_own_workload_again(lab, write_spec, monkeypatch):
    write_spec().run()
    render(lab.workspace.project)
    made, make = [], workloads._make
    monkeypatch.setattr(workloads, "_make", lambda *given: made.append(given[3][1]) or make(*given))
    measure_only(lab, "code")
    render(lab.workspace.project)
    assert made == ["code"]


def assert_the_cache_changes_nothing(project):
    cached = render(project).files
    with without_cache():
        assert cached == render(project).files


def test_a_page_that_was_made_with_overrides_is_not_taken_for_the_specs_own(lab):
    lab.spec(page={"charts": []}).run(b={"speed": 1.2})
    project = lab.workspace.project
    overridden = load_run(project, load_spec(project, "r", ["noise_band_pct=30"]), None)
    report_files(overridden, project.runs, Templates(project), None, None)
    cached = report_files(load_report(project, "r"), project.runs, Templates(project), None, None).files
    verdicts = {row["metric"]: row["verdict"] for row in json.loads(cached["data/report.json"])["comparisons"]}
    assert verdicts["output_tok_s"] == "better"


def test_text_that_a_lender_no_longer_discloses_leaves_the_borrowers_pages(lab):
    private = {"first": {"prompt": "hi"}, "round": {"notes": [f"{WARM_UP_FAILURE} Quoted"]}}
    lab.spec(disclose=["errors"], page={"charts": []}).run(a=private)
    lab.workspace.spec("s", variants={"y": {"from": {"report": "r", "variant": "a"}}}, page={"charts": []})

    def pages_with_the_text():
        project = lab.workspace.project
        files = report_files(load_report(project, "s"), project.runs, Templates(project), None, None).files
        return [place for place, data in files.items() if "Quoted" in str(data)]

    assert pages_with_the_text()
    lab.spec(page={"charts": []})
    assert pages_with_the_text() == []


def test_a_lender_that_takes_another_variant_of_one_file_changes_the_borrowers_pages(lab):
    cells = {name: Cell(variant=name, workload="w", concurrency=4) for name in "ab"}
    figures = [Figure(metric="output_tok_s", value=value, cell=cells[name]) for name, value in (("a", 100), ("b", 200))]
    nothing = {"skip": lambda *_: True}
    run = lab.spec(rounds=1).run(kind="imported", a=nothing, b=nothing, findings={"figures": figures})
    lab.workspace.spec("s", variants={"y": {"from": {"report": "r", "variant": "x"}}}, page={"charts": []})
    for name in "ab":
        lab.workspace.spec("r", variants={"x": {"run": run, "run_variant": name}}, page={"charts": []})
        assert_the_cache_changes_nothing(lab.workspace.project)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_the_cache_changes_no_byte_whatever_else_changes_in_the_report(lab, write_spec, seed):
    draw = random.Random(seed)
    write_spec().run()
    for _ in range(7):
        if draw.random() < 0.25:
            write_spec(**draw.choice([{"noise_band_pct": 30}, {"goal": {"metric": "output_tok_s"}}, {"title": "New"}]))
        else:
            measure_only(lab, draw.choice(NAMES), **{draw.choice(["m-4", "m-8"]): draw.choice(CHANGES)})
        assert_the_cache_changes_nothing(lab.workspace.project)
