"""A whole report's set-up in words, so that it can be set against that of a report in another project."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from benchproof.analysis.compare.setups import launch_settings
from benchproof.analysis.reduce.cells import CellResult
from benchproof.record.disclosure import Disclosure
from benchproof.record.original import Facts, Setups
from benchproof.record.types import Launch
from benchproof.spec.engine import Engine
from benchproof.spec.fields import Role, keys_with
from benchproof.text import wording

HARDWARE = "hardware"
_NOT_FACTS = keys_with(Engine, Role.DESCRIPTIVE) | {"cpu", HARDWARE}
_CONTENTS = "contents of "  # starts the name of a file's hash
_DIGITS = 12  # of a hash

Scope = Literal["variants", "workloads", "report"]


class Difference(NamedTuple):
    scope: Scope
    names: list[str]  # the variants or workloads that have it. Empty if all do
    key: str
    theirs: str | None
    ours: str | None


def setups_of(cells: Sequence[CellResult], copied_to: str | None = None) -> Setups:
    """`copied_to` is a folder that is left out of paths, since its files are copies of the other project's."""

    def in_words(settings: dict[str, object]) -> Facts:
        facts = {key: wording.setting(value) for key, value in settings.items() if value is not None}
        if copied_to is None:
            return facts
        return {key.replace(f"{copied_to}/", ""): text.replace(f"{copied_to}/", "") for key, text in facts.items()}

    launches = {cell.cell.variant: cell.launch for cell in cells if cell.launch}
    manifests = list({result.run: result.run.manifest for cell in cells for result in cell.results}.values())
    used = {name for cell in cells for name in (cell.cell.workload, *cell.results[-1].parts)}
    workloads = {name: keys for manifest in manifests for name, keys in manifest.workloads.items() if name in used}
    sources = (source for manifest in manifests for source in manifest.sources)
    report: dict[str, object] = {
        "rounds": wording.span(len(cell.rounds) or 1 for cell in cells) if cells else None,
        "benchproof": wording.listing(manifest.client.version for manifest in manifests) or None,
        **{_CONTENTS + s.name: s.sha256[:_DIGITS] for s in sources if s.sha256 and s.kind in ("dataset", "tokenizer")},
    }
    return Setups(
        variants={name: in_words(_of_launch(launch)) for name, launch in launches.items()},
        workloads={name: in_words(keys) for name, keys in workloads.items()},
        report=in_words(report),
    )


def has_same_hardware(theirs: Setups, ours: Setups, variants: Iterable[str]) -> bool:
    """False too where either side doesn't say."""
    pairs = [[setups.variants.get(name, {}).get(HARDWARE) for setups in (theirs, ours)] for name in variants]
    return bool(pairs) and all(first is not None and first == second for first, second in pairs)


def setup_differences(theirs: Setups, ours: Setups) -> list[Difference]:
    """A difference that several variants or workloads share is given once."""
    return [
        *_differences("variants", theirs.variants, ours.variants),
        *_differences("workloads", theirs.workloads, ours.workloads),
        *_differences("report", {"": theirs.report}, {"": ours.report}),
    ]


def _differences(scope: Scope, theirs: dict[str, Facts], ours: dict[str, Facts]) -> Iterator[Difference]:
    shared = [name for name in theirs if name in ours]
    having: dict[tuple[str, str | None, str | None], list[str]] = {}
    for name in shared:
        for key in theirs[name] | ours[name]:
            was, now = theirs[name].get(key), ours[name].get(key)
            # A file that only one side has a hash of is named by a setting that differs.
            if was != now and not (key.startswith(_CONTENTS) and None in (was, now)):
                having.setdefault((key, was, now), []).append(name)
    for (key, was, now), names in having.items():
        yield Difference(scope, [] if names == shared else names, key, was, now)
    if only_theirs := [name for name in theirs if name not in ours]:
        yield Difference(scope, only_theirs, "measured", "yes", "no")
    if only_ours := [name for name in ours if name not in theirs]:
        yield Difference(scope, only_ours, "measured", "no", "yes")


def _of_launch(launch: Launch) -> dict[str, object]:
    """Without what is private by default, whatever its own project discloses."""
    settings = launch_settings(Disclosure().launch(launch))
    hardware = settings.get(HARDWARE)
    if hardware and launch.gpus:
        hardware = f"{len(launch.gpus)} × {hardware}"
    elif not hardware and launch.host and launch.host.cpu:
        hardware = launch.host.cpu + (f", {launch.host.cores} cores" if launch.host.cores else "")
    files = {f"{launch.named_by.get(path, 'up')}.{path}": _CONTENTS + path for path in launch.files}
    facts = {files.get(key, key): value for key, value in settings.items() if key not in _NOT_FACTS}
    return {HARDWARE: hardware} | facts
