"""The set-up as the runs recorded it. What the spec says today is not a fact about them, and is not shown."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from benchproof.analysis.compare.setups import DEFAULTS, Masked, differences, is_declared, launch_settings
from benchproof.analysis.reduce.runs import Run
from benchproof.record.types import Launch, Settings
from benchproof.report import markdown as md
from benchproof.report.markdown import Column, Md
from benchproof.report.pages.folder import ReportFolder
from benchproof.report.pages.sections.overview import describe_host
from benchproof.report.words.report import Report
from benchproof.text import wording

MOST_SIDE_BY_SIDE = 5
# They say nothing that a reader of the results needs.
_HIDDEN = frozenset({"api_key_env", "basic_auth_env", "ready_path", "startup_timeout_s", "unrepresentative"})


@dataclass(frozen=True)
class Setup:
    differences: Md
    shared: Md
    has_declared: bool
    descriptions: list[tuple[str, str]]
    method: list[str]
    origins: Md


@dataclass(frozen=True)
class _Side:
    name: str
    title: str
    launch: Launch
    settings: Settings

    def show(self, key: str) -> Md:
        if key not in self.settings:
            return md.text("not stated" if self.launch.mode == "imported" else DEFAULTS.get(key, "not set"))
        value = self.settings[key]
        value = value.shown if isinstance(value, Masked) else value
        own_word = key.partition(".")[0] in self.launch.declared and value == self.launch.settings.get(key, value)
        return md.join(" ", (_value(value), ("†" if own_word else "")))


def setup_section(folder: ReportFolder) -> Setup:
    report, spec = folder.report, folder.report.spec
    sides = _sides(report)
    keys = list(dict.fromkeys(key for side in sides for key in side.settings if key not in _HIDDEN))
    shared = [key for key in keys if all(side.settings.get(key) == sides[0].settings.get(key) for side in sides)]
    described = ((spec.variant_title(n), spec.variants[n].description) for n in report.variants if n in spec.variants)
    return Setup(
        differences=_differences(report, sides, [key for key in keys if key not in shared]),
        shared=md.table(
            Column("Setting", list(map(md.code, shared))), Column("Value", [sides[0].show(k) for k in shared])
        ),
        has_declared=any(set(side.launch.declared) - _HIDDEN for side in sides),
        descriptions=[(name, text) for name, text in dict(described).items() if text],
        method=_method(report),
        origins=_origins(folder),
    )


def _origins(folder: ReportFolder) -> Md:
    """Where each variant that comes from another report was measured, by whom, and on what."""
    loans, spec = folder.report.selection.loans, folder.report.spec
    cells = [[loan.lender.cells[cell] for cell in loan.cells] for loan in loans]
    runs = [[result.run for cell in own for result in cell.results] for own in cells]
    asked = [{cell.cell.workload: wording.setting(cell.workload) for cell in own} for own in cells]
    return md.table(
        Column("Variant", [spec.variant_title(loan.variant) for loan in loans]),
        Column("From", [md.link(loan.lender.title, f"../{quote(loan.lender.name)}/index.md") for loan in loans]),
        Column("Workload there", [md.join("<br>", (md.stacked(*pair) for pair in own.items())) for own in asked]),
        Column(
            "Measured",
            [wording.listing(" to ".join(one.measured_days) or "date not stated" for one in own) for own in runs],
        ),
        Column("Credit", [wording.listing(filter(None, (one.manifest.credit for one in own))) for own in runs]),
    )


def _sides(report: Report) -> list[_Side]:
    """A column for each variant, and a further one wherever a variant's set-up changed."""
    found: dict[str, list[_Side]] = {name: [] for name in report.variants}
    seen: set[tuple[str, int]] = set()
    timed = [(c.cell.variant, c.cell.group, result.run, result.launch) for c in report.cells for result in c.results]
    names = {name for name, *_ in timed}
    checked = [(c.check.variant, c.check.group, c.run, c.launch) for c in report.checks if c.check.variant not in names]
    for name, group, run, launch in (*timed, *checked):
        if launch is None or (name, id(launch)) in seen:
            continue
        seen.add((name, id(launch)))
        settings = launch_settings(launch) | ({"host": describe_host(launch.host)} if launch.host else {})
        if all(settings != side.settings for side in found.setdefault(name, [])):
            where = report.spec.group_title(group) if group else f"run {run.id}"
            title = report.spec.variant_title(name) + (f" ({where})" if found[name] else "")
            found[name].append(_Side(name, title, launch, settings))
    return [side for sides in found.values() for side in sides]


def _differences(report: Report, sides: list[_Side], keys: list[str]) -> Md:
    matter = {key for side in sides for key in differences(side.launch, sides[0].launch)}
    labels = [
        md.stacked(
            md.code(key),
            ""
            if key not in matter
            else "meant to vary"
            if is_declared(key, report.spec.varies)
            else md.strong("not declared"),
        )
        for key in keys
    ]
    names = [
        md.stacked(
            side.title,
            md.join(
                ", ",
                (
                    side.name if side.name != side.title else "",
                    "baseline" if side.name == report.spec.baseline else "",
                ),
            ),
        )
        for side in sides
    ]
    values = [[_marked(side, sides[0], key) for key in keys] for side in sides]
    if len(sides) <= MOST_SIDE_BY_SIDE:
        return md.table(Column("Setting", labels), *map(Column, names, values))
    return md.table(Column("Variant", names), *map(Column, labels, zip(*values, strict=True))) if keys else Md("")


def _marked(side: _Side, first: _Side, key: str) -> Md:
    return side.show(key) if side.settings.get(key) == first.settings.get(key) else md.strong(side.show(key))


def _value(value: Any) -> Md:
    text = wording.setting(value)
    return Md(f'<span class="bp-long">{md.text(text)}</span>') if len(text) > 24 else md.text(text)


def _client_processes(report: Report, run: Run) -> list[str]:
    """Every variant has the same number at one load, so the loads are named without their variants."""
    loads: dict[int, list[str]] = {}
    for results in run.results.values():
        for header in (sent.header for result in results for sent in result.probes or [result]):
            loads.setdefault(header.worker_count, []).append(str(report.spec.titled(header.cell).of("")))
    if set(loads) == {1}:
        return ["The load came from one process."]
    if len(loads) == 1:
        return [f"Each load came from {count} worker processes." for count in loads]
    sentences = [
        f"The load of {wording.listing(loads[count])} came from {count} worker processes."
        for count in sorted(loads.keys() - {1})
    ]
    return [*sentences, "Every other load came from one process."] if 1 in loads else sentences


def _method(report: Report) -> list[str]:
    sentences = []
    for run in report.selection.used:
        manifest = run.manifest
        if run.measured and manifest.client.host:
            sentences.append(f"The load client ran on {describe_host(manifest.client.host)}.")
        if run.measured:
            sentences += _client_processes(report, run)
        if run.measured and manifest.interleaved and len({cell.variant for cell in run.results}) > 1:
            sentences.append("Variants took turns within each round.")
        if manifest.overrides and not run.measured:
            sentences.append(f"Run {run.id} overrode the spec with {wording.listing(manifest.overrides, 20)}.")
        if manifest.only:
            names = (picked.partition("=")[2] or picked for picked in manifest.only)
            sentences.append(f"Run {run.id} was limited to {wording.listing(names, 20)}.")
        in_workloads = (key for key in manifest.masked if key.startswith("workloads."))
        if masked := [*(key for launch in manifest.launches for key in launch.masked), *in_workloads]:
            sentences.append(f"Private, and hidden in whole or in part: {wording.listing(masked, 20)}.")
        sentences += manifest.notes
    return list(dict.fromkeys(sentences))
