"""Seeded experiments with made-up noise. Only the speeds are invented: the stopping rules and the analysis are real."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np
import yaml
from msgspec import structs

from benchproof.analysis.reduce.runs import Run, reduce_in
from benchproof.analysis.stopping import Extension, FixedRounds, Sequential
from benchproof.record.types import Client, Launch, Manifest, Round
from benchproof.report.load import make_report
from benchproof.report.words.standings import why_stopped
from benchproof.spec.file import SpecFile
from benchproof.spec.load import parse_spec
from benchproof.spec.parsing.document import Document
from benchproof.spec.schema import spec_schema
from tests.support.lab import HOST, WORKLOAD, summary

METRIC = "output_tok_s"
DRIFT = 0.05  # of the machine, from round to round


class Experiment:
    """`levels` are the logs of the variants' true speeds, and `noise` that of each one's rounds."""

    def __init__(self, names, **keys):
        variants = {name: {} for name in names}
        data = {"version": 1, "title": "T", "engine": {"driver": "vllm"}, "variants": variants}
        text = yaml.safe_dump(data | {"workloads": {"w": WORKLOAD}} | keys, sort_keys=False)
        self.file = SpecFile("r", text, text.encode(), Document(text, "r.yml", spec_schema()), parse_spec(text))
        self.spec = self.file.spec
        self.cells = [cell for name in names for cell in self.spec.cells(name)]
        self.runs = []

    def begin(self, seed):
        self.random, self.runs = np.random.default_rng(seed), []

    def measure(self, levels, noise, extend=0, drift=DRIFT):
        spec = self.spec
        rule = (
            Sequential(spec.rounds, spec.max_rounds, self.report, why_stopped)
            if spec.max_rounds
            else FixedRounds(spec.rounds)
        )
        rule = Extension(extend, [run.manifest for run in self.runs]) if extend else rule
        batch, name = rule.opening(self.cells), f"{len(self.runs):04}"
        manifest = Manifest(
            format_version=1,
            report="r",
            run=name,
            kind="measured",
            status="finished",
            started=name,
            client=Client(version="", source_sha256="", python=""),
            planned=batch.cells,
            planned_rounds=batch.last - batch.first + 1,
            first_round=batch.first,
            stopping=rule.record,
            interleaved=True,
            workloads={"w": WORKLOAD},
        )
        self.runs.append(run := Run(name, manifest))
        while batch:
            self.runs[-1] = run = self._with_rounds(run, batch, levels, noise, drift)
            if look := rule.look(name):
                self.runs[-1] = run = replace(
                    run, manifest=structs.replace(run.manifest, looks=[*run.manifest.looks, look])
                )
            batch = look and look.next

    def report(self, run=None):
        return make_report(self.file, self.runs, run, {}, {})

    @property
    def rounds(self):
        return sum(len(run.rounds) for run in self.runs)

    def _with_rounds(self, run, batch, levels, noise, drift):
        rounds, launches = list(run.rounds), list(run.manifest.launches)
        for number in range(batch.first, batch.last + 1):
            shared = self.random.normal(0, drift)
            for cell in batch.cells:
                launches.append(
                    launch := Launch(id=f"{cell.variant}-{number}", variant=cell.variant, mode="launched", host=HOST)
                )
                speed = 100 * math.exp(levels[cell.variant] + shared + self.random.normal(0, noise))
                round_ = Round(cell=cell, number=number, launch=launch.id, figures=summary(**{METRIC: speed}))
                rounds.append((launch.id, reduce_in(structs.replace(run.manifest, launches=[launch]), round_)))
        return replace(run, rounds=rounds, manifest=structs.replace(run.manifest, launches=launches))


@dataclass
class Stopped:
    coverage: float
    rounds: float  # of each variant, on average
    held: float


def until_settled(effect_pct, trials, extensions=0, **keys):
    """The claim is that b is faster, with 3% noise in the paired ratio. The user extends by 2 rounds until it holds."""
    claim = {"variant": "b", "metric": METRIC, "better_by_pct": 0}
    experiment = Experiment("ab", baseline="a", claims=[claim], **keys)
    levels, counts = {"a": 0, "b": math.log1p(effect_pct / 100)}, Counter()
    for seed in range(trials):
        experiment.begin([seed, round(effect_pct + 100)])
        experiment.measure(levels, 0.03 / math.sqrt(2))
        while (report := experiment.report()).claims[0].status != "holds" and len(experiment.runs) <= extensions:
            experiment.measure(levels, 0.03 / math.sqrt(2), extend=2)
        found = report.changes[experiment.cells[1], METRIC]
        counts += {"covered": found.low_pct <= effect_pct <= found.high_pct, "rounds": experiment.rounds / 2}
        counts["held"] += report.claims[0].status == "holds"
    return Stopped(*(counts[key] / trials for key in ("covered", "rounds", "held")))


@dataclass
class Raced:
    share: float  # of the whole grid's rounds
    kept: float  # how often the true best was the recommended one or tied with it
    picked: float
    flattery_pct: float  # of the winner's figure, over the truth of the setting that was picked


def race(spread_pct, trials, **keys):
    """Sixteen settings, evenly spread, with 3% noise in each round of each."""
    names = [f"s{index}" for index in range(16)]
    experiment = Experiment(names, goal={"metric": METRIC}, **{"rounds": 2, "max_rounds": 10} | keys)
    found = []
    for seed in range(trials):
        experiment.begin(seed)
        order = experiment.random.permutation(names).tolist()
        levels = dict(zip(order, np.log(np.linspace(1, 1 + spread_pct / 100, 16)), strict=True))
        experiment.measure(levels, 0.03, drift=0)
        outcome = experiment.report().contests.for_goal
        picked, share = (
            outcome.best.cell.cell.variant,
            experiment.rounds / 16 / (experiment.spec.max_rounds or experiment.spec.rounds),
        )
        kept = order[-1] in (picked, *(one.cell.cell.variant for one in outcome.ties))
        flattery = 100 * (math.log(outcome.best.value / 100) - levels[picked])
        found.append((share, kept, picked == order[-1], flattery))
    return Raced(*map(fmean, zip(*found, strict=True)))


def nightly(seed, steps_pct):
    """A run for each true change, with 2% noise between runs and 1% between the three rounds of one."""
    experiment = Experiment("a", rounds=3)
    experiment.begin(seed)
    for pct in steps_pct:
        experiment.measure({"a": math.log1p(pct / 100) + experiment.random.normal(0, 0.02)}, 0.01, drift=0)
    return experiment


def shifts_of(experiment):
    """The number of each shift's first run, from 0."""
    return [int(shift.run.id) for shift in experiment.report().shifts]
