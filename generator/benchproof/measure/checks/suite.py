"""Finds checks through their entry points, and takes a spec's. What is done is read from the run, so a resumed one
repeats nothing."""

import traceback
from collections.abc import Collection
from difflib import get_close_matches
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any

import msgspec

from benchproof.engines.deploy.deployment import Say
from benchproof.errors import BenchproofError, InputError
from benchproof.measure.checks.asking import Asker
from benchproof.measure.checks.check import CheckFailed, QualityCheck
from benchproof.measure.target import Target
from benchproof.record.reader import open_run
from benchproof.record.types import Source
from benchproof.record.writer import RunWriter
from benchproof.spec.checks import Checks
from benchproof.spec.fields import traits
from benchproof.spec.model import Spec
from benchproof.spec.schema import AddedChecks


def added_checks(names: Collection[str] | None = None) -> AddedChecks:
    """The keys of the checks that other packages have installed. Only those in `names` are imported."""
    wanted = _installed() if names is None else {name.lower() for name in names}
    return {name: _load(name).Keys for name in _installed() if name in wanted and name not in traits(Checks)}


@cache
def _installed() -> dict[str, EntryPoint]:
    """benchproof's own come last, so that no other package takes their names."""
    points = sorted(entry_points(group="benchproof.checks"), key=lambda p: (p.module.startswith("benchproof."), p.name))
    return {point.name.lower(): point for point in points}


def _load(name: str) -> type[QualityCheck[Any]]:
    point = _installed()[name]
    try:
        kind = point.load()
    except (ImportError, AttributeError) as error:
        raise InputError(f"The check '{name}' ({point.value}) can't be imported: {error}.") from None
    if not (isinstance(kind, type) and issubclass(kind, QualityCheck)):
        raise InputError(f"The check '{name}' ({point.value}) is not a subclass of `benchproof.checks.CaseCheck`.")
    return kind


class Suite:
    """Making one reads the case files and any stored reference, so that bad input shows before a launch."""

    def __init__(self, spec: Spec, root: Path, report_folder: Path) -> None:
        self._spec = spec
        self.broken: set[tuple[str, str]] = set()  # a check and a variant
        self._checks: list[QualityCheck[Any]] = []
        for name, given in spec.checks.chosen().items():
            kind = _load(name)
            try:
                keys = msgspec.convert(given, kind.Keys)
            except msgspec.ValidationError as error:  # from the keys' own `__post_init__`
                raise InputError(f"checks.{name}: {error}") from None
            self._checks.append(check := kind(name, keys, spec, root, report_folder))
            check.prepare()
        names = list(spec.checks.chosen())
        for label in (claim.label for claim in spec.claims if claim.metric == "pass_rate" and claim.label):
            if label not in names and (near := get_close_matches(label, names, 1, 0.8)):
                raise InputError(f"claims: there is no check '{label}'. Did you mean '{near[0]}'?")

    @property
    def sources(self) -> list[Source]:
        return list(dict.fromkeys(source for check in self._checks for source in check.sources))

    def summary(self) -> list[str]:
        return [f"{check.name}: {check.summary()}" for check in self._checks]

    def pending(self, variant: str, writer: RunWriter) -> list[QualityCheck[Any]]:
        run = open_run(writer.folder)
        untried = (check for check in self._checks if (check.name, variant) not in self.broken)
        return [check for check in untried if not check.is_done(variant, run)]

    def run(self, variant: str, target: Target, writer: RunWriter, say: Say, fail: Say) -> None:
        """Raises EngineError if the server goes away. A check whose own code fails is left for `--resume`."""
        asker = Asker(target, self._spec.checks, disclosure=self._spec.disclosure)
        for check in self.pending(variant, writer):
            try:
                if outcome := check.take(variant, asker, writer):
                    say(f"check {check.name}, {variant}: {outcome}")
            except CheckFailed as error:
                self.broken.add((check.name, variant))
                fail(f"check {check.name}, {variant}: {error}")
            except (BenchproofError, OSError):
                raise
            except Exception as error:  # noqa: BLE001  (another package's bug must not cost the other variants' rounds)
                place = traceback.extract_tb(error.__traceback__)[-1]
                self.broken.add((check.name, variant))
                fail(f"check {check.name}, {variant}: {error!r}, at {Path(place.filename).name}:{place.lineno}")

    def finish(self, writer: RunWriter, say: Say) -> None:
        for check in self._checks:
            for variant, outcome in check.conclude(writer):
                say(f"check {check.name}, {variant}: {outcome}")
