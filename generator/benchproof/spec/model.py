"""A whole spec, with its variants expanded."""

from typing import Annotated, Any, Literal

import msgspec

from benchproof.record.disclosure import Disclosure
from benchproof.record.types import Cell, TextKind
from benchproof.spec.checks import Checks
from benchproof.spec.engine import Engine
from benchproof.spec.fields import FIXED_IN_A_RUN, Count, Name, NonNegative, Role, Section, Whole, doc, keys_with
from benchproof.spec.page import Claim, Goal, Group, Origin, OwnLimitation, Page, RunChoice
from benchproof.spec.workload import Workers, Workload

SPEC_VERSION = 1
PREVIOUS = "previous"  # as a variant's `run`


class Masking(Section, frozen=True, kw_only=True):
    mask: Annotated[list[Name], doc("Variables, flags, headers, parameters or columns whose values are secret.")] = []
    show: Annotated[list[Name], doc("Names whose values may be public, even if they look like secrets.")] = []


class Variant(Section, frozen=True, kw_only=True):
    """One serving set-up: the spec's `engine` with the variant's overrides."""

    engine: Engine
    written_as: str  # its key in the file, which the variants of one matrix share
    matrix: dict[str, Any] = {}  # its place in that matrix
    title: str | None = None
    description: str | None = None
    run: str | None = None
    run_variant: str | None = None
    run_count: int = 1
    origin: Origin | None = msgspec.field(default=None, name="from")

    @property
    def is_bound(self) -> bool:
        """Whether its results come from an earlier run or another report."""
        return self.run is not None or self.origin is not None

    @property
    def follows(self) -> bool:
        """Whether its results are those of the runs before whichever is the latest."""
        return self.run == PREVIOUS


class Spec(Section, frozen=True, kw_only=True):
    version: Annotated[Literal[1], doc("The version of the spec format.")]
    title: Annotated[Name, doc("The report's title.", Role.DESCRIPTIVE)]
    question: Annotated[str | None, doc("What the report sets out to answer.", Role.DESCRIPTIVE)] = None
    answer: Annotated[
        str | None,
        doc(
            "The author's own answer, which opens the page and can cite figures. It stands below any failed claim.",
            Role.DESCRIPTIVE,
        ),
    ] = None
    about: Annotated[str | None, doc("The author's own paragraphs, which can cite figures.", Role.DESCRIPTIVE)] = None
    variants: Annotated[dict[Name, Variant], doc("The set-ups to compare, by name.")] = {}
    baseline: Annotated[Name | None, doc("The variant that the others are compared with.", Role.JUDGEMENT)] = None
    varies: Annotated[list[Name], doc("The settings that are meant to differ between variants.", Role.JUDGEMENT)] = []
    workloads: Annotated[dict[Name, Workload], doc("The loads to measure, by name.")] = {}
    checks: Annotated[Checks, doc("Quality checks, run once for each variant.")] = Checks()
    rounds: Annotated[Count, doc("How many times each cell is measured.", Role.PROCEDURE)] = 5
    max_rounds: Annotated[
        Count | None,
        doc(
            "Keep measuring a cell, up to this many rounds, until its claims and the goal are settled.", Role.PROCEDURE
        ),
    ] = None
    restart: Annotated[
        Literal["round", "once"], doc("Whether a launched engine restarts every round, or starts once.")
    ] = "round"
    seed: Annotated[Whole, doc("Decides the prompts, their order, arrivals, and generated cases.")] = 0
    store_text: Annotated[bool, doc("Keep prompts and replies in the run, besides their hashes.", Role.PROCEDURE)] = (
        False
    )
    store_events: Annotated[
        bool,
        doc("Store the time of each streamed event. Without them a run is smaller, and has no ITL.", Role.PROCEDURE),
    ] = True
    workers: Annotated[
        Workers,
        doc(
            "Processes that share each cell's load. `auto` takes as many as the first warm-up at each load shows to be "
            "needed and the host has free, and keeps that number for every variant and round.",
            Role.PROCEDURE,
        ),
    ] = "auto"
    executor: Annotated[
        Literal["local", "ray"],
        doc("Where the workers run: on this machine, or on a running Ray cluster.", Role.PROCEDURE),
    ] = "local"
    claims: Annotated[list[Claim], doc("What the author expects, to be judged on the results.", Role.JUDGEMENT)] = []
    goal: Annotated[Goal | None, doc("The metric by which the report recommends a setting.", Role.JUDGEMENT)] = None
    noise_band_pct: Annotated[
        NonNegative, doc("A change smaller than this percentage counts as no change.", Role.JUDGEMENT)
    ] = 2
    tolerance_pct: Annotated[
        NonNegative,
        doc("The percentage of requests that may fail or end early before a comparison is withheld.", Role.JUDGEMENT),
    ] = 0
    limitations: Annotated[
        list[str | OwnLimitation],
        doc(
            "The author's own limitations. An entry written with `text` also lowers the certainty of the "
            "conclusions that it touches.",
            Role.DESCRIPTIVE,
        ),
    ] = []
    replies: Annotated[
        dict[Name, str], doc("The author's reply to a generated limitation, by code.", Role.DESCRIPTIVE)
    ] = {}
    groups: Annotated[dict[Name, Group], doc("Headings for groups of cells, by name.", Role.DESCRIPTIVE)] = {}
    runs: Annotated[RunChoice, doc("Which runs are shown. Default: the newest of each cell.", Role.DESCRIPTIVE)] = (
        RunChoice()
    )
    page: Annotated[Page, doc("What the page shows.", Role.DESCRIPTIVE)] = Page()
    disclose: Annotated[
        list[TextKind], doc("The kinds of private text that may be stored and published.", Role.PROCEDURE)
    ] = []
    masking: Annotated[
        Masking, doc("Names to treat as secret, or as public, whatever benchproof would guess.", Role.PROCEDURE)
    ] = Masking()

    @property
    def disclosure(self) -> Disclosure:
        return Disclosure.of(self.disclose, self.masking.show, self.store_text)

    @property
    def measured_variants(self) -> list[str]:
        return [name for name, variant in self.variants.items() if not variant.is_bound]

    @property
    def following_variants(self) -> list[str]:
        return [name for name, variant in self.variants.items() if variant.follows]

    def followed(self, name: str) -> str:
        """The measured variant whose earlier results stand for one that has `run: previous`."""
        return self.variants[name].run_variant or self.measured_variants[0]

    @property
    def goal_workload(self) -> str | None:
        """None where only the results can tell, as with imports."""
        if not self.goal:
            return None
        able = [name for name, workload in self.workloads.items() if workload.can_have(self.goal.metric)]
        return self.goal.workload or min(able, key=lambda name: not self.workloads[name].slo, default=None)

    def cells(self, variant: str) -> list[Cell]:
        """The cells that the spec declares for a variant."""
        names = {variant, self.variants[variant].written_as}
        return [
            cell
            for name, workload in self.workloads.items()
            if workload.variants is None or names.intersection(workload.variants)
            for cell in workload.cells(name, variant)
        ]

    def parts(self, workload: str) -> dict[str, Workload]:
        """The workloads that give its requests: those that it mixes, or else itself."""
        return {name: self.workloads[name] for name in self.workloads[workload].mix or [workload]}

    def design(self) -> dict[str, Any]:
        """What decides the conclusions. A run stores it, so that a later change shows."""
        keys = {key: getattr(self, key) for key in sorted(keys_with(Spec, Role.JUDGEMENT))}
        cells = sorted(cell.key for variant in self.variants for cell in self.cells(variant))
        design: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(keys))
        return design | {"varies": sorted(self.varies), "cells": cells}

    def measurement(self) -> dict[str, Any]:
        """The keys that may not change within a run. What is disclosed may, as it moves no figure."""
        variants = {name: _fixed(self.variants[name].engine) for name in self.measured_variants}
        workloads = {name: _fixed(workload) for name, workload in self.workloads.items()}
        return _fixed(self) | {"variants": variants, "workloads": workloads, "disclose": None}

    @property
    def named_metrics(self) -> set[str]:
        """Those that a claim, the goal or the page asks for."""
        return {one.metric for one in (*self.claims, self.goal) if one}.union(self.page.metrics or ())

    def matrix_of(self, variant: str) -> str | None:
        """The key of the matrix that the variant comes from."""
        declared = self.variants.get(variant)
        return declared.written_as if declared and declared.matrix else None

    @property
    def limitation_texts(self) -> list[str]:
        return [own if isinstance(own, str) else own.text for own in self.limitations]

    def group_title(self, group: str) -> str:
        return (self.groups[group].title if group in self.groups else None) or group

    def variant_title(self, name: str) -> str:
        return (self.variants[name].title if name in self.variants else None) or name

    def workload_title(self, name: str) -> str:
        return (self.workloads[name].title if name in self.workloads else None) or name

    def sweep_title(self, group: str | None, workload: str) -> str:
        return self.workload_title(workload) + (f" ({self.group_title(group)})" if group else "")

    def titled(self, cell: Cell) -> Cell:
        """The cell under its titles. It is for showing, and is the key to nothing."""
        variant, workload = self.variant_title(cell.variant), self.workload_title(cell.workload)
        return msgspec.structs.replace(cell, variant=variant, workload=workload)


def _fixed(section: Section) -> dict[str, Any]:
    fixed = keys_with(type(section), *FIXED_IN_A_RUN)
    return {key: value for key, value in msgspec.json.decode(msgspec.json.encode(section)).items() if key in fixed}
