"""Sets an import against the one that replaced it, to tell a correction from a change of results.

A result that the new import has too, under whatever name or setting, was corrected at most. So was one in a table that
people type, if a single figure of it has changed. Any other was dropped or swapped.
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any

from msgspec import structs

from benchproof.analysis.compare.setups import launch_settings
from benchproof.analysis.reduce.runs import Result, Run
from benchproof.analysis.select.selection import Selection
from benchproof.metrics import METRICS, REQUEST_COUNTS
from benchproof.record.lineage import TYPED_BY_HAND
from benchproof.record.types import Cell

MOST_TYPOS = 3  # figures, in one import. More are other data
_OF_REQUESTS = ("requests", "completed", "duration_s", "e2e_mean_ms")


@dataclass(frozen=True)
class Correction:
    key: str  # a fact, or a metric
    was: Any  # None: it was not stated
    now: Any
    cell: Cell | None = None  # as it is now. None: the whole import
    is_figure: bool = False


@dataclass(frozen=True)
class Revision:
    old: Run
    new: Run
    corrections: list[Correction] = field(default_factory=list)
    lost: dict[Cell, list[Result]] = field(default_factory=dict)  # the old results that have no successor
    gained: dict[Cell, list[Result]] = field(default_factory=dict)  # and the new ones that succeed none


def find_revisions(selection: Selection) -> dict[Run, Revision]:
    """By the replaced run. One that the spec excludes has none, since what it held may be the reason."""
    replaced = {run.id: run for run in selection.runs("replaced")}
    successors = (run for run in selection.runs("shown", "bound", "superseded", "replaced") if run.finished)
    found: dict[Run, Revision] = {}
    for new in successors:
        olds = [replaced[name] for name in new.manifest.replaces if name in replaced]
        found |= _revisions(olds, new) if olds else {}
    return found


def _revisions(olds: list[Run], new: Run) -> dict[Run, Revision]:
    before = [result for run in olds for own in run.results.values() for result in own]
    after = [result for own in new.results.values() for result in own]
    successors = _same_figures(before, after)
    typos = _typos([one for one in before if one not in successors], {*after} - {*successors.values()}, new)
    successors |= {old: result for old, (result, _) in typos.items()}
    successors = _without_exchanges(successors)
    succeeding = {*successors.values()}
    gained = _by_cell([result for result in after if result not in succeeding])
    found = {}
    for old in olds:
        own = [result for result in before if result.run is old]
        corrections = [*_of_run(old, new)]
        for result in (result for result in own if result in successors):
            corrections += _facts_changed(result, successors[result])
            corrections += [typos[result][1]] if result in typos else []
        lost = _by_cell([result for result in own if result not in successors])
        found[old] = Revision(old, new, corrections, lost, gained)
    return found


def _figures(result: Result) -> dict[tuple[str, str | None], float | None]:
    """What the source gave, which no fact can change."""
    own = {(figure.metric, figure.label): figure.value for figure in result.header.figures}
    if result.reduced.evidence == "requests":
        own |= {(metric, "of its requests"): result.get(metric) for metric in _OF_REQUESTS}
    return own


def _same_figures(before: list[Result], after: list[Result]) -> dict[Result, Result]:
    """Where several have the same figures, those in the same place go together first."""
    found: dict[Result, Result] = {}
    places = (lambda one: (one.header.cell, one.started), lambda one: one.header.cell, lambda one: None)
    for place in places:
        waiting: dict[Hashable, list[Result]] = {}
        taken = {*found.values()}
        for result in (result for result in reversed(after) if result not in taken):
            waiting.setdefault((place(result), frozenset(_figures(result).items())), []).append(result)
        for old in (old for old in before if old not in found):
            if twins := waiting.get((place(old), frozenset(_figures(old).items()))):
                found[old] = twins.pop()
    return found


def _typos(before: list[Result], after: set[Result], new: Run) -> dict[Result, tuple[Result, Correction]]:
    kept = {source.sha256 for source in new.manifest.sources}
    sources = (source for run in {old.run for old in before} for source in run.manifest.sources)
    edited = {source.format for source in sources if source.kind == "import" and source.sha256 not in kept}
    if not edited or not edited <= {*TYPED_BY_HAND} or len(before) > MOST_TYPOS:
        return {}
    places = {(result.header.cell, result.header.number, result.started): result for result in after}
    pairs = ((old, places.get((old.header.cell, old.header.number, old.started))) for old in before)
    return {old: (result, typo) for old, result in pairs if result and (typo := _typo(old, result))}


def _typo(old: Result, new: Result) -> Correction | None:
    """Another measurement would differ in all its figures. Where it has only one, the digits must show the slip."""
    was, now = _figures(old), _figures(new)
    changed = [key for key in was if was[key] != now.get(key)]
    if len(changed) != 1 or was.keys() != now.keys() or (metric := changed[0][0]) in REQUEST_COUNTS:
        return None
    has_witness = any(key[0] in METRICS and METRICS[key[0]].kind != "count" for key in was if key not in changed)
    values = was[changed[0]], now[changed[0]]
    return Correction(metric, *values, new.header.cell, True) if has_witness or _is_slip(*values) else None


def _is_slip(was: float | None, now: float | None) -> bool:
    """One digit is wrong, missing or extra, two have changed places, or the decimal point has moved."""
    ours, theirs = (f"{value or 0:.10g}".replace(".", "").lstrip("0") for value in (was, now))
    if ours.rstrip("0") == theirs.rstrip("0"):
        return True
    while ours and theirs and ours[0] == theirs[0]:
        ours, theirs = ours[1:], theirs[1:]
    while ours and theirs and ours[-1] == theirs[-1]:
        ours, theirs = ours[:-1], theirs[:-1]
    return max(len(ours), len(theirs)) <= 1 or (len(ours) == 2 and ours == theirs[::-1])


def _without_exchanges(successors: dict[Result, Result]) -> dict[Result, Result]:
    """A cell that gives its results away, and gets another's in their place, has had them swapped."""
    moves = {
        (old.header.cell, new.header.cell) for old, new in successors.items() if old.header.cell != new.header.cell
    }
    swapped = {source for source, _ in moves} & {target for _, target in moves}
    return {old: new for old, new in successors.items() if old.header.cell not in swapped - {new.header.cell}}


def _facts_changed(old: Result, new: Result) -> Iterator[Correction]:
    """An import shows more of an engine's own settings as variants are added, which corrects nothing."""
    was, now = _facts(old), _facts(new)
    declared = {key for result in (old, new) if result.launch for key in result.launch.declared}
    for key in was | now:
        is_told = (key in was and key in now) or key.partition(".")[0] in declared
        if is_told and was.get(key) != now.get(key):
            yield Correction(key, was.get(key), now.get(key), new.header.cell)


def _facts(result: Result) -> dict[str, Any]:
    day = {"measured_on": result.started and result.started[:10]}
    return result.workload | launch_settings(result.launch) | structs.asdict(result.header.cell) | day


def _of_run(old: Run, new: Run) -> Iterator[Correction]:
    """A run that takes the place of several has the credits of all."""
    was, now = old.manifest.credit, new.manifest.credit
    if was != now and not (len(new.manifest.replaces) > 1 and (was or "") in (now or "")):
        yield Correction("credit", was, now)
    if old.manifest.interleaved != new.manifest.interleaved and len(new.manifest.replaces) == 1:
        yield Correction("interleaved", old.manifest.interleaved, new.manifest.interleaved)


def _by_cell(results: list[Result]) -> dict[Cell, list[Result]]:
    found: dict[Cell, list[Result]] = {}
    for result in results:
        found.setdefault(result.header.cell, []).append(result)
    return found
