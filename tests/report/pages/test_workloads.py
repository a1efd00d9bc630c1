"""A workload's files come from the cache only while they are what a cold build would make."""

import random

import pytest

from benchproof.report.cache import without_cache
from benchproof.report.pages import links, workloads
from benchproof.report.site.render import render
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
        cached = render(lab.workspace.project).files
        with without_cache():
            assert cached == render(lab.workspace.project).files
