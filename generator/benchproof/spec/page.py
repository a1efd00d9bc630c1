"""The spec's keys for what a report concludes and how it is shown. None of them changes a measurement."""

import math
from typing import Annotated, Literal

from benchproof.spec.fields import Count, Name, NonNegative, Positive, Section, Whole, doc

THRESHOLDS = ("better_by_pct", "no_worse_than_pct", "at_most", "at_least")

SectionName = Literal["about", "results", "setup", "checks", "figures", "history", "reproduce"]
ChartName = Literal[
    "throughput",
    "frontier",
    "latency",
    "distribution",
    "changes",
    "power",
    "ceiling",
    "matrix",
    "quality",
    "history",
    "timeline",
    "parts",
    "turns",
]


class Claim(Section, frozen=True, kw_only=True):
    metric: Annotated[Name, doc("The metric that the claim is about.")]
    variant: Annotated[Name | None, doc("Only this variant.")] = None
    group: Annotated[Name | None, doc("Only this group.")] = None
    workload: Annotated[Name | None, doc("Only this workload.")] = None
    part: Annotated[Name | None, doc("In a mix or a trace, only the requests of this part.")] = None
    concurrency: Annotated[Count | None, doc("Only this concurrency.")] = None
    rate: Annotated[Positive | None, doc("Only this request rate.")] = None
    length: Annotated[Count | None, doc("Only this swept prompt length.")] = None
    depth: Annotated[Whole | None, doc("Only this swept context depth.")] = None
    label: Annotated[Name | None, doc("Only the figure with this label, or the check with this name.")] = None
    better_by_pct: Annotated[
        NonNegative | None, doc("The variant is better than the baseline by at least this percentage.")
    ] = None
    no_worse_than_pct: Annotated[
        NonNegative | None, doc("The variant is worse than the baseline by at most this percentage.")
    ] = None
    at_most: Annotated[float | None, doc("The metric is at most this value.")] = None
    at_least: Annotated[float | None, doc("The metric is at least this value.")] = None

    @property
    def least_gain_pct(self) -> float:
        """The least gain over the baseline that bears out a relative claim."""
        return -(self.no_worse_than_pct or 0) if self.better_by_pct is None else self.better_by_pct

    @property
    def allowed(self) -> tuple[float, float]:
        """The least and the most that a claim on a bound allows."""
        return (self.at_least or 0, math.inf) if self.at_most is None else (-math.inf, self.at_most)

    def allows(self, value: float) -> bool:
        least, most = self.allowed
        return least <= value <= most

    @property
    def relative(self) -> bool:
        return self.better_by_pct is not None or self.no_worse_than_pct is not None


class Goal(Section, frozen=True, kw_only=True):
    metric: Annotated[Name, doc("The metric to optimise, among the settings that meet the SLO.")]
    rate: Annotated[
        Positive | None,
        doc(
            "The requests a second that you need to serve. The report then gives the replicas, GPUs and cost for "
            "that rate."
        ),
    ] = None
    workload: Annotated[
        Name | None, doc("The workload to choose by. Default: the first that has an SLO and can give the metric.")
    ] = None


class OwnLimitation(Section, frozen=True, kw_only=True):
    text: Annotated[str, doc("The limitation, which can cite figures.")]
    variants: Annotated[list[Name], doc("The variants that it touches. Default: all.")] = []
    metrics: Annotated[list[Name], doc("The metrics that it touches. Default: all.")] = []


class Group(Section, frozen=True, kw_only=True):
    title: Annotated[str | None, doc("The group's heading.")] = None
    description: Annotated[str | None, doc("What sets the group apart.")] = None


class Origin(Section, frozen=True, kw_only=True):
    report: Annotated[Name, doc("Another report of this project.")]
    variant: Annotated[Name, doc("The variant's name there.")]
    group: Annotated[Name | None, doc("Take only this group, and show its results outside any group.")] = None
    workload: Annotated[Name | None, doc("Take only this workload.")] = None
    as_workload: Annotated[Name | None, doc("Show that workload under this name, beside other reports' results.")] = (
        None
    )


class RunChoice(Section, frozen=True, kw_only=True):
    pin: Annotated[list[Name], doc("Show only these runs.")] = []
    exclude: Annotated[list[Name], doc("Leave these runs out.")] = []


class Page(Section, frozen=True, kw_only=True):
    sections: Annotated[list[SectionName] | None, doc("The optional sections to show, in order.")] = None
    metrics: Annotated[list[Name] | None, doc("The metrics in the tables, in order.")] = None
    charts: Annotated[list[ChartName] | None, doc("The charts to draw, in order.")] = None

    def has_section(self, name: str) -> bool:
        return self.sections is None or name in self.sections

    def has_chart(self, name: ChartName) -> bool:
        return self.charts is None or name in self.charts
