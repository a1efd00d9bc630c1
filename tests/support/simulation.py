"""Seeded experiments with a known truth. Only the server is made up: the stopping rules and the analysis are real.

A server is a function of a cell, a round's number and a manifest, which gives that round, or the probes of a search.
"""

import math
from dataclasses import dataclass, replace
from functools import cache
from itertools import product

import numpy as np
import yaml
from msgspec import structs, to_builtins

from benchproof.analysis.reduce.rounds import reduce_round
from benchproof.analysis.reduce.runs import Run
from benchproof.analysis.reduce.values import Value
from benchproof.analysis.stopping import Extension, FixedRounds, Sequential
from benchproof.metrics import METRICS
from benchproof.record.types import Cell, Client, Launch, Manifest, Round
from benchproof.report.load import make_report
from benchproof.report.words.standings import why_stopped
from benchproof.spec.file import SpecFile
from benchproof.spec.load import parse_spec
from benchproof.spec.parsing.document import Document
from benchproof.spec.schema import spec_schema
from tests.support.lab import HOST, WORKLOAD
from tests.support.traffic import traffic

METRIC = "output_tok_s"
SHAPES = ("normal", "skewed", "unequal")


class Experiment:
    def __init__(self, names, workload=(), **keys):
        workload = {key: value for key, value in (WORKLOAD | dict(workload)).items() if value is not None}
        data = {"version": 1, "title": "T", "engine": {"driver": "vllm"}, "variants": {name: {} for name in names}}
        text = yaml.safe_dump(data | {"workloads": {"w": workload}} | keys, sort_keys=False)
        self.file = SpecFile("r", text, text.encode(), Document(text, "r.yml", spec_schema()), parse_spec(text))
        self.spec = self.file.spec
        self.workload = self.spec.workloads["w"]
        self.cells = [cell for name in names for cell in self.spec.cells(name)]
        self.runs = []

    def anew(self, server):
        """The report of a first run."""
        self.runs = []
        self.measure(server)
        return self.report()

    def measure(self, server, extend=0):
        rule = self._rule(extend)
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
            workloads={"w": to_builtins(self.workload)},
        )
        self.runs.append(run := Run(name, manifest))
        while batch:
            self.runs[-1] = run = _with_rounds(run, batch, server)
            if look := rule.look(name):
                manifest = structs.replace(run.manifest, looks=[*run.manifest.looks, look])
                self.runs[-1] = run = replace(run, manifest=manifest)
            batch = look and look.next

    def report(self, run=None):
        return make_report(self.file, self.runs, run, {}, {})

    @property
    def rounds(self):
        return sum(len(run.rounds) for run in self.runs)

    @property
    def launches(self):
        return sum(len(run.manifest.launches) for run in self.runs)

    def _rule(self, extend):
        if extend:
            return Extension(extend, [run.manifest for run in self.runs])
        if self.spec.max_rounds:
            return Sequential(self.spec.rounds, self.spec.max_rounds, self.report, why_stopped)
        return FixedRounds(self.spec.rounds)


def _with_rounds(run, batch, server):
    rounds, launches = list(run.rounds), {launch.id: launch for launch in run.manifest.launches}
    for number, cell in product(range(batch.first, batch.last + 1), batch.cells):
        name = f"{cell.variant}-{number}"
        launch = launches.setdefault(name, Launch(id=name, variant=cell.variant, mode="launched", host=HOST))
        for reduced in server(cell, number, launch, run.manifest.workloads["w"]):
            rounds.append((f"{len(rounds)}.json", reduced))
    return replace(run, rounds=rounds, manifest=structs.replace(run.manifest, launches=[*launches.values()]))


@dataclass
class NoisyServer:
    """Its rounds have the figures of one made-up round, times a speed. That is far quicker than making up requests.

    `truth` gives the log of a cell's true speed. `noise` is the deviation of one round's log, and half of its variance
    is shared by the cells of a launch. `drift` is the machine's, which all variants share in a round. Skewed noise has
    a long tail of slow rounds, and unequal noise runs from half of `noise` at one user to twice it at twelve.
    """

    seed: object
    truth: object
    noise: float
    ttft_noise: float = 0
    drift: float = 0
    shape: str = "normal"

    def __post_init__(self):
        self._random, self._shared = np.random.default_rng(self.seed), {}

    def __call__(self, cell, number, launch, workload):
        launched = self._shared.setdefault(launch.id, self._draw())
        size = self.noise / math.sqrt(2)
        own = size * (2 ** ((cell.concurrency - 6.5) / 5.5) if self.shape == "unequal" else 1)
        log = self.truth(cell) + self.drift * self._shared.setdefault(number, self._draw())
        log += size * launched + own * self._draw()
        usual = usual_round(cell.concurrency)
        factors = {"ttft": math.exp(log + self.ttft_noise * self._draw()), None: math.exp(log)}
        values = usual.values | {
            name: Value(usual.values[name].value * factors[family] ** sign)
            for name, family, sign in _speeds(cell.concurrency)
        }
        header = structs.replace(usual.header, cell=cell, number=number, launch=launch.id)
        return [structs.replace(usual, header=header, values=values, ranked={})]

    def _draw(self):
        """With a mean of 0 and a deviation of 1. A gamma of shape 4 has a skewness of 1."""
        return (4 - self._random.gamma(4)) / 2 if self.shape == "skewed" else self._random.normal()


@cache
def usual_round(streams):
    requests = traffic(8 * streams, streams=streams, ttft=100, tpot=25, tokens=5)
    cell = Cell(variant="a", workload="w", concurrency=streams)
    return reduce_round(Round(cell=cell, number=1, load_kind="closed", requests=requests), None, WORKLOAD)


@cache
def _speeds(streams):
    metrics = [METRICS[name] for name in usual_round(streams).values if METRICS[name].comparable]
    return [(m.name, "ttft" if m.family in ("ttft", "first_answer") else None, m.sign) for m in metrics]


def true_throughput(streams):
    return usual_round(streams).values[METRIC].value


def answering(requests_for):
    """A server whose rounds have the requests that `requests_for` gives for a cell and a round's number."""

    def serve(cell, number, launch, workload):
        kind, requests = "open" if cell.rate else "closed", requests_for(cell, number)
        round_ = Round(cell=cell, number=number, launch=launch.id, load_kind=kind, requests=requests)
        return [reduce_round(round_, launch, workload)]

    return serve


def searched(search, server):
    """A server that is probed at the loads that the search asks for."""

    def serve(cell, number, launch, workload):
        passed = {}
        while (load := search.next_load(passed)) is not None:
            [probe] = server(search.probe(cell, load), number, launch, workload)
            passed[load] = search.passes(probe.values["slo_attainment"].value)
            yield probe

    return serve
