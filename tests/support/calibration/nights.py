"""Histories of nightly runs, with 2% noise between nights and 1% between the three rounds of one."""

import math
from dataclasses import replace
from datetime import date, timedelta
from functools import cache

import numpy as np

from benchproof.analysis.reduce.runs import Run, reduce_in
from benchproof.analysis.select.history import find_shifts
from benchproof.record.types import Client, Manifest, Round
from tests.support.calibration.changes import moved
from tests.support.calibration.targets import Target, Trials
from tests.support.lab import summary
from tests.support.simulation import Experiment, NoisyServer


@cache
def _design(names):
    return Experiment(names, rounds=3, **({"baseline": "a"} if len(names) > 1 else {}))


def _measure(experiment, seed, steps_pct, correlation=0):
    """The last variant takes the steps, and all share each night's machine."""
    draw, machine = np.random.default_rng(seed), 0
    experiment.runs, watched = [], experiment.cells[-1].variant
    for night, pct in enumerate(steps_pct):
        machine = correlation * machine + draw.normal(0, 0.02 * math.sqrt(1 - correlation**2))
        levels = {cell.variant: machine for cell in experiment.cells} | {watched: machine + math.log1p(pct / 100)}
        experiment.measure(NoisyServer([*seed, night], lambda cell, levels=levels: levels[cell.variant], 0.01))
    return experiment


def _shifts_each_night(experiment):
    tracks = experiment.report().tracks
    for count in range(1, len(tracks[0].measurements) + 1):
        so_far = [replace(track, measurements=track.measurements[:count]) for track in tracks]
        yield find_shifts(experiment.spec, so_far)


def steady_nights(seed):
    experiment = _measure(_design("a"), [20, seed], [0] * 30)
    yield Target("30 steady nights: any of them shows a shift", most=0.07), any(_shifts_each_night(experiment))


def alike_nights_beside_a_pinned_version(seed):
    experiment = _measure(_design("ab"), [21, seed], [0] * 30, correlation=0.5)
    title = "The same, each night correlated at 0.5 with the last, beside a pinned version"
    yield Target(title, most=0.07), any(_shifts_each_night(experiment))


def step_of_five_percent(seed):
    nights = [*_shifts_each_night(_measure(_design("a"), [22, seed], [0] * 20 + [-5] * 10))][20:]
    delay = next((count for count, shifts in enumerate(nights, 1) if shifts), 11)
    title = "A step of 5% after 20 nights: the median of the nights at the new level until it shows"
    yield Target(title, most=3, is_share=False, is_median=True), delay


@cache
def _against_previous(count):
    variants = {"before": {"run": "previous", "run_count": count}, "a": {}}
    return Experiment("a", rounds=3, variants=variants, baseline="before")


def unchanged_against_earlier_runs(seed):
    count = (1, 5)[seed % 2]
    report = _measure(_against_previous(count), [23, seed], [0] * (count + 1)).report()
    title = "An unchanged engine against 1 or 5 earlier runs: it is called faster or slower"
    yield Target(title, most=0.07), bool(moved(report))


def _import_weeks(seed, steps_pct):
    """One import of summaries, with a single dated result for each week."""
    experiment, noise = _design("a"), np.random.default_rng(seed).normal(0, 0.02, len(steps_pct))
    client = Client(version="", source_sha256="", python="")
    manifest = Manifest(
        format_version=1, report="r", run="0", kind="imported", status="finished", started="", client=client
    )
    rounds = []
    for week, speed in enumerate(10 * (100 + np.array(steps_pct)) * np.exp(noise)):
        day, figures = str(date(2026, 1, 5) + timedelta(weeks=week)), summary(output_tok_s=float(speed))
        round_ = Round(cell=experiment.cells[0], number=week + 1, started=day, figures=figures)
        rounds.append((day, reduce_in(manifest, round_)))
    experiment.runs = [Run("0", manifest, rounds=rounds)]
    return experiment


def imported_weeks(seed):
    title = "30 steady weeks of imported results, one a week: any of them shows a shift"
    yield Target(title, most=0.07), any(_shifts_each_night(_import_weeks([24, seed], [0] * 30)))
    title = "8 weeks of imported results, with a drop of 12% after the fourth: it is found"
    yield Target(title, least=0.7), bool(_import_weeks([25, seed], [0] * 4 + [-12] * 4).report().shifts)


EXPERIMENTS = [
    Trials(imported_weeks, 50, 2000),
    Trials(steady_nights, 50, 600),
    Trials(alike_nights_beside_a_pinned_version, 30, 300),
    Trials(step_of_five_percent, 41, 301),
    Trials(unchanged_against_earlier_runs, 80, 800),
]
