"""A run as the analysis sees it: every round reduced, and every result tied to its file."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from msgspec import structs

from benchproof.analysis.reduce.capacity import Capacity, capacities
from benchproof.analysis.reduce.rounds import Reduced, is_plain, reduce_round
from benchproof.analysis.reduce.setup import Setup, read_setup
from benchproof.metrics import METRICS
from benchproof.record.original import Original
from benchproof.record.types import Begun, Cell, Figure, Findings, Launch, Manifest, Round, Settings
from benchproof.scoring.recounts import Recount, Subject
from benchproof.spec.model import Spec


@dataclass(frozen=True, eq=False)
class Run:
    id: str
    manifest: Manifest
    digest: str = ""
    closed: bool = True  # False if it was killed, or still goes on
    sums: dict[str, str] = field(default_factory=dict)
    rounds: list[tuple[str, Reduced]] = field(default_factory=list)  # each with its file's name
    findings: list[tuple[str, Findings]] = field(default_factory=list)  # worked out again where they can be
    recounts: dict[Subject, Recount] = field(default_factory=dict)
    journal: list[Begun] = field(default_factory=list)
    unsealed: list[str] = field(default_factory=list)
    spec: Spec | None = None  # as it stood; None if it can't be read
    spec_masked: bool = False  # whether anything in its text was
    withheld: frozenset[str] = frozenset()  # the files with text that the spec doesn't disclose, which no site gets
    disclosure_sha256: str = ""  # of what its report discloses today. With the digest, this fixes all that is shown
    rehearsed: bool = False  # a design with no results, which no spec can name
    original: Original | None = None  # the report that it set out to replicate
    lender: str | None = None  # the other report that it belongs to

    def folder(self, report: str) -> str:
        """Its place in runs/, on the page of `report`."""
        return f"{self.lender or report}/{self.id}"

    @property
    def measured(self) -> bool:
        return self.manifest.kind == "measured"

    @cached_property
    def measured_days(self) -> list[str]:
        """The first and the last, or the only one. An import may not say."""
        manifest = self.manifest
        if self.measured:
            return [manifest.started[:10]]
        days = self._own_days or [day[:10] for day in (manifest.measured_from, manifest.measured_on) if day]
        return list(dict.fromkeys((*days[:1], *days[-1:])))

    @cached_property
    def _own_days(self) -> list[str]:
        """Those that its results give, in order."""
        return sorted({one.header.started[:10] for own in self.results.values() for one in own if one.header.started})

    @cached_property
    def only_day(self) -> str | None:
        """The day that an import gives for all its results, where none has its own."""
        return None if self._own_days or self.manifest.measured_from else self.manifest.measured_on

    @property
    def finished(self) -> bool:
        return self.closed and self.manifest.status == "finished"

    @property
    def series(self) -> str:
        """A run and its extensions are one experiment, which goes by the first one's id."""
        return (*self.manifest.extends, self.id)[0]

    @cached_property
    def findings_for_all(self) -> list[tuple[str, Findings]]:
        """With the results of a check again for each variant that it was also taken for."""
        return [(file, _shared(findings, self.manifest.checked_as)) for file, findings in self.findings]

    def recount_of(self, file: str, name: str, variant: str | None, group: str | None) -> Recount | None:
        """None for a result with no cases or scores behind it."""
        taker = self.manifest.checked_as.get(variant or "", variant or "")
        return self.recounts.get(Subject(file, name, taker, group))

    @cached_property
    def results(self) -> dict[Cell, list["Result"]]:
        """A search counts as one round of a cell with no load. Its probes are not cells of their own."""
        redone = {result.file for result in self.redone}
        rounds = [(file, reduced) for file, reduced in self.rounds if file not in redone]
        plain = {file: self._result(file, reduced) for file, reduced in rounds}
        searches = [
            self._result(search.file, search.as_round(), search, [plain.pop(probe.file) for probe in search.probes])
            for search in capacities(self.manifest.workloads, rounds)
        ]
        found: dict[Cell, list[Result]] = {}
        for result in (*plain.values(), *searches, *(self._result(*median) for median in self._medians())):
            found.setdefault(result.header.cell, []).append(result)
        return found

    @cached_property
    def redone(self) -> list["Result"]:
        """The rounds that were lost, and that the run took again when it was resumed. They give no figure."""
        last = {(reduced.header.cell, reduced.header.number): file for file, reduced in self.rounds}
        lost = ((file, reduced) for file, reduced in self.rounds if self.measured and reduced.header.is_lost)
        return [self._result(file, one) for file, one in lost if last[one.header.cell, one.header.number] != file]

    @cached_property
    def made_good(self) -> list[Launch]:
        """The launches that failed, and whose rounds the run has all the same."""
        kept = (sent for own in self.results.values() for result in own for sent in result.probes or [result])
        spoilt = {one.header.launch for one in kept if one.reduced.failures}
        lacking = {cell.variant for cell in self.manifest.planned if cell not in self.results}
        failed = (launch for launch in self.manifest.launches if launch.error and self.finished)
        return [one for one in failed if one.id not in spoilt and one.variant not in lacking]

    def _result(
        self, file: str, reduced: Reduced, search: Capacity | None = None, probes: Sequence["Result"] = ()
    ) -> "Result":
        return Result(self, file, reduced, find_launch(self.manifest, reduced.header), search, probes)

    def _medians(self) -> Iterator[tuple[str, Reduced]]:
        """A cell's own figures count as a round with the number 0."""
        for file, findings in self.findings:
            by_cell: dict[tuple[Cell, str | None], list[Figure]] = {}
            for figure in findings.figures:
                if figure.cell and is_plain(figure):
                    by_cell.setdefault((figure.cell, figure.started), []).append(figure)
            for (cell, started), figures in by_cell.items():
                round_ = Round(cell=cell, number=0, started=started, source=figures[0].source, figures=figures)
                yield file, reduce_in(self.manifest, round_)


@dataclass(frozen=True, eq=False)
class Result:
    """A reduced round, with where it came from."""

    run: Run
    file: str
    reduced: Reduced
    launch: Launch | None
    search: Capacity | None = None
    probes: Sequence["Result"] = ()

    @property
    def header(self) -> Round:
        return self.reduced.header

    @property
    def started(self) -> str | None:
        return self.header.started or self.run.only_day

    @property
    def died(self) -> bool:
        """Whether an engine died in it. An imported round's status is only its source's word."""
        return self.run.measured and self.header.status == "died"

    @property
    def is_round(self) -> bool:
        return self.header.number > 0

    @property
    def simulated(self) -> bool:
        return bool(self.launch and self.launch.simulated)

    @property
    def workload(self) -> Settings:
        return self.run.manifest.workloads.get(self.header.cell.workload, {})

    @property
    def parts(self) -> dict[str, Settings]:
        """The workloads that it mixes, if any."""
        return _parts(self.run.manifest, self.header.cell.workload)

    @cached_property
    def setup(self) -> Setup:
        trace = self.run.manifest.traces.get(self.header.cell.workload)
        return read_setup(self.workload, self.parts, self.launch, self.run.measured, trace)

    @property
    def settings(self) -> Settings:
        return self.launch.settings if self.launch else {}

    def get(self, metric: str) -> float | None:
        value = self.reduced.values.get(metric)
        return value.value if value else None


def in_series(runs: Iterable[Run]) -> list[list[Run]]:
    """Each run with its extensions, in the order given."""
    found: dict[str, list[Run]] = {}
    for run in runs:
        found.setdefault(run.series, []).append(run)
    return list(found.values())


def with_extended(run: Run, runs: Iterable[Run]) -> list[Run]:
    """Those of `runs` that it extends, and then itself."""
    return [*(one for one in runs if one.id in run.manifest.extends), run] if run.manifest.extends else [run]


def pooled(series: Sequence[Run]) -> dict[Cell, list[Result]]:
    found: dict[Cell, list[Result]] = {}
    for run in series:
        for cell, results in run.results.items():
            found.setdefault(cell, []).extend(results)
    return found


def _shared(findings: Findings, checked_as: Mapping[str, str]) -> Findings:
    figures, checks = list(findings.figures), list(findings.checks)
    for variant, taker in checked_as.items():
        taken = f"Taken on {taker}."
        checks += [
            structs.replace(check, variant=variant, note=taken) for check in findings.checks if check.variant == taker
        ]
        figures += [
            structs.replace(figure, variant=variant, note=f"{taken} {figure.note or ''}".strip())
            for figure in findings.figures
            if figure.variant == taker and figure.metric in METRICS and METRICS[figure.metric].kind == "quality"
        ]
    return Findings(figures=figures, checks=checks)


def reduce_in(manifest: Manifest, round_: Round) -> Reduced:
    name = round_.cell.workload
    return reduce_round(round_, find_launch(manifest, round_), manifest.workloads.get(name, {}), _parts(manifest, name))


def _parts(manifest: Manifest, workload: str) -> dict[str, Settings]:
    return {name: manifest.workloads.get(name, {}) for name in manifest.workloads.get(workload, {}).get("mix") or ()}


def find_launch(manifest: Manifest, round_: Round) -> Launch | None:
    """The launch that a round names; failing that, the first for its variant and group."""
    if round_.launch is not None:
        return next((launch for launch in manifest.launches if launch.id == round_.launch), None)
    own = [launch for launch in manifest.launches if launch.variant == round_.cell.variant]
    return next((launch for group in (round_.cell.group, None) for launch in own if launch.group == group), None)
