"""What a synopsis holds, before it is laid out."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from benchproof.analysis.assessment import Support, lowest
from benchproof.analysis.compare.setups import Masked, differences, launch_settings, workload_differences
from benchproof.analysis.conclusions.causes import Cause
from benchproof.analysis.conclusions.change import Changed
from benchproof.analysis.reduce.runs import Result
from benchproof.record.types import Launch
from benchproof.report.synopsis.rows import Case, Row, find_rows
from benchproof.report.words.report import Finding, Report
from benchproof.report.words.verdicts import certainty_words
from benchproof.text import wording

MOST_DOUBTS = 3
_NAMING_A_BUILD = ("version", "image", "revision")
_HASH = re.compile(r"\b([0-9a-f]{12})[0-9a-f]{28,}\b")  # its start is enough to tell it from another
# In the order in which they are counted.
_STATES = {
    "worse": "worse",
    "mixed": "both better and worse",
    "better": "better",
    "level": "unchanged",
    "unclear": "with no clear change",
    "withheld": "not comparable",
    "missing": "not measured",
}


class Difference(NamedTuple):
    """A setting in which a variant is not as the baseline."""

    variant: str
    key: str
    before: str
    after: str


@dataclass(frozen=True)
class Synopsis:
    rows: list[Row]  # the gravest first
    causes: list[Finding]
    differences: list[Difference]
    supports: list[Support]  # of what it says
    grave: dict[str, str]  # the titles of the grave limitations, by their codes

    @classmethod
    def of(cls, report: Report, supports: Sequence[Support] = ()) -> "Synopsis":
        """It is as certain as the report's changes, unless `supports` are given."""
        changes = [conclusion.support for conclusion in report.conclusions if isinstance(conclusion, Changed)]
        checks = [conclusion.support for conclusion in report.conclusions if conclusion.kind == "quality"]
        return cls(
            rows=sorted(find_rows(report), key=_priority),
            causes=[finding for finding in report.findings if isinstance(finding.conclusion, Cause)],
            differences=_differences(report),
            supports=[*supports] or changes or checks,
            grave={found.rule.code: found.rule.title for found in report.limitations if found.severity == "grave"},
        )

    @classmethod
    def joined(cls, parts: Sequence["Synopsis"]) -> "Synopsis":
        return cls(
            rows=sorted((row for part in parts for row in part.rows), key=_priority),
            causes=[cause for part in parts for cause in part.causes],
            differences=[difference for part in parts for difference in part.differences],
            supports=[support for part in parts for support in part.supports],
            grave={code: title for part in parts for code, title in part.grave.items()},
        )

    @property
    def variants(self) -> list[str]:
        return list(dict.fromkeys(row.case.variant for row in self.rows if row.case.variant))

    @property
    def counts(self) -> str:
        """`2 of 6 cases worse, 4 unchanged.` Empty if nothing is set against a baseline."""
        by_case: dict[Case, list[Row]] = {}
        for row in self.rows:
            by_case.setdefault(row.case, []).append(row)
        states = Counter(filter(None, map(_state, by_case.values())))
        if not states:
            return ""
        (count, word), *others = ((states[state], word) for state, word in _STATES.items() if states[state])
        first = f"{count:,} of {states.total():,} cases" if others else wording.count(count, "case")
        return ", ".join((f"{first} {word}", *(f"{count:,} {word}" for count, word in others))) + "."

    def trust(self, told_apart: Collection[str] = ()) -> str:
        """The certainty with its reasons, less those whose codes are `told_apart`."""
        if not self.supports:
            return ""
        certainty = lowest(support.certainty for support in self.supports)
        weakest = (support for support in self.supports if support.certainty == certainty and certainty != "high")
        issues = (doubt.issue for one in weakest for doubt in one.doubts if doubt.issue.code not in told_apart)
        titles = [issue.title or "The author states a limitation" for issue in issues]
        grave = (title for code, title in self.grave.items() if code not in told_apart)
        reasons = list(dict.fromkeys(map(wording.lowered, (*titles[:1], *grave, *titles))))
        listed = "; ".join(reasons[:MOST_DOUBTS])
        return f"{certainty_words(certainty)}: {listed}." if listed else f"{certainty_words(certainty)}."

    def leading(self, most: int, most_of_a_variant: int) -> list[Row]:
        """The rows that a reader must see: first one for each metric that fails. One fault moves several figures of a
        case the same way, so only the first of those leads, with its main speed and any that has a cause. Every variant
        gets a row before any gets a second."""
        failures: dict[tuple[str, str], Row] = {}
        for row in (row for row in self.rows if row.fails):
            failures.setdefault((row.case.variant, row.figure), row)
        firsts = list(failures.values())
        told: set[tuple[Case, object]] = set()
        by_variant: dict[str, list[Row]] = {}
        for row in dict.fromkeys((*firsts, *self.rows)):
            is_news = row.fails or row.has_moved or row.direction == "withheld" or (row.open_for and not failures)
            stands_alone = row in firsts or row.cause or (row.is_main and row.has_moved)
            if is_news and (stands_alone or (row.case, row.direction) not in told):
                told.add((row.case, row.direction))
                by_variant.setdefault(row.case.variant, []).append(row)
        turns = (rows[turn] for turn in range(most_of_a_variant) for rows in by_variant.values() if turn < len(rows))
        chosen = set([*turns][:most])
        return [row for row in self.rows if row in chosen]


def build_names(report: Report) -> dict[str, str]:
    """Each variant's title, with what tells its build from the others."""
    marks = build_marks(report)[1]
    titles = {name: report.spec.variant_title(name) for name in (*report.spec.variants, *report.variants, *marks)}
    return {
        name: f"{title} ({marks[name]})" if name in marks and marks[name] not in title else title
        for name, title in titles.items()
    }


def build_marks(report: Report) -> tuple[str | None, dict[str, str]]:
    """The first of version, image and revision in which the variants differ, with each one's value."""
    launches = {check.check.variant: check.launch for check in report.checks}
    launches |= {cell.cell.variant: cell.launch for cell in report.cells}
    for key in _NAMING_A_BUILD:
        # An engine reports the same version for every commit between two releases, so the author's word comes first.
        for read in (_declared, launch_settings):
            values = {name: read(launch).get(key) for name, launch in launches.items()}
            if len({str(value) for value in values.values()}) > 1:
                return key, {name: _shown(value) for name, value in values.items() if value is not None}
    return None, {}


def _declared(launch: Launch | None) -> dict[str, Any]:
    return launch.settings if launch else {}


def _priority(row: Row) -> tuple[float, ...]:
    is_blocking = bool(row.open_for - {"noisy", "first", "stated", "missing"})
    gravest_first = (
        row.fails,
        is_blocking,
        row.cause is not None and row.direction == "worse",
        row.direction == "worse" and row.is_main,
        row.cause is not None,
        row.has_moved and bool(row.rulings),
        row.direction == "worse",
        row.has_moved and row.is_main,
        row.has_moved,
        row.direction == "withheld",
        bool(row.open_for),
    )
    return *(not is_so for is_so in gravest_first), not row.is_main, -row.size if row.has_moved else 0


def _state(rows: list[Row]) -> str | None:
    directions = {row.direction for row in rows if row.direction}
    if {"better", "worse"} <= directions:
        return "mixed"
    if not directions:
        return "missing" if all("missing" in row.open_for for row in rows) else None
    return next(state for state in ("worse", "better", "withheld", "unclear", "level") if state in directions)


def _differences(report: Report) -> list[Difference]:
    found: list[Difference] = []
    for pair in report.pairs:
        if pair.candidate.cell in report.changes.cells:
            variant = report.spec.variant_title(pair.candidate.cell.variant)
            before, after = pair.baseline.results[-1], pair.candidate.results[-1]
            found += _in_launches(variant, before.launch, after.launch)
            found += _in_surroundings(variant, before, after)
    for checks in report.check_pairs:
        if checks.baseline.launch and checks.candidate.launch:
            variant = report.spec.variant_title(checks.candidate.check.variant)
            found += _in_launches(variant, checks.baseline.launch, checks.candidate.launch)
    return list(dict.fromkeys(found))


def _in_launches(variant: str, before: Launch | None, after: Launch | None) -> Iterable[Difference]:
    def shown(launch: Launch | None, key: str, value: Any) -> str:
        is_unstated = (launch is None or launch.mode == "imported") and key not in launch_settings(launch)
        return "not stated" if is_unstated else _shown(value)

    for key, (was, now) in differences(before, after).items():
        is_hidden = isinstance(was, Masked) and str(was) == str(now)
        yield Difference(variant, key, shown(before, key, was), "another" if is_hidden else shown(after, key, now))


def _in_surroundings(variant: str, before: Result, after: Result) -> Iterable[Difference]:
    """The workload, and what leaves two results comparable though a reader would want to know of it."""
    workload = after.header.cell.workload
    found = {f"{workload}.{key}": both for key, both in workload_differences(before, after).items()}
    for key, was in _surroundings(before).items():
        if was is not None and (now := _surroundings(after)[key]) not in (None, was):
            found[key] = was, now
    return (Difference(variant, key, _shown(was), _shown(now)) for key, (was, now) in found.items())


def _surroundings(result: Result) -> dict[str, Any]:
    client = result.run.manifest.client if result.run.measured else None
    return {
        "gpus": result.setup.gpus,
        "url": launch_settings(result.launch).get("url"),
        "client's CPU": client.host.cpu if client and client.host else None,
        "benchproof": client.version if client else None,
    }


def _shown(value: Any) -> str:
    return _HASH.sub(r"\1", wording.setting(value))
