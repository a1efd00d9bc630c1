"""Turns one file's grouped rows into the records of a run."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from msgspec import structs

from benchproof.errors import InputError
from benchproof.importers.facts import REPORTED, Facts, ceiling_facts, engine_facts, identity
from benchproof.importers.grouping.placement import Placement
from benchproof.importers.importer import Row
from benchproof.importers.store.rooflines import Rooflines
from benchproof.metrics import METRICS
from benchproof.record.hashes import sha256
from benchproof.record.layout import slug
from benchproof.record.types import Check, Figure, Launch, Round, Settings, Source

_NESTED = ("speculative", "env", "options", "headers")


@dataclass
class FileRecords:
    everywhere: list[Placement]  # of the whole report, for a row that names no variant
    telling: set[str]  # the keys in which the report's set-ups differ
    rooflines: Rooflines
    rounds: list[Round] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    launches: dict[str, Launch] = field(default_factory=dict)
    cited: dict[str, Source] = field(default_factory=dict)
    _summarised: set[object] = field(default_factory=set)

    def add(self, row: Row, placement: Placement | None) -> None:
        self.cited |= {source.name: source for source in row.sources}
        if placement is None:
            self._add_wide(row)
            return
        cell, source = placement.cell, self._source(row, placement)
        launch = launch_of(
            placement, row.declared, self.telling, self.rooflines, ceiling_facts(row.facts, row.declared)
        )
        self.launches.setdefault(launch.id, launch)
        if row.scope == "round":
            stated: dict[str, Any] = {key: row.facts.get(key) for key in ("status", "fingerprint")}
            stated["started"] = placement.started
            held: dict[str, Any] = {"figures": row.figures, "requests": row.requests, "prompts": row.prompts}
            self.rounds.append(
                Round(cell=cell, number=placement.number, launch=launch.id, source=source, **stated | held)
            )
        else:
            self._check_once(row, placement)
            self.figures += self._sourced(row, source, cell=cell, started=placement.started)
        self.checks += [structs.replace(c, variant=cell.variant, group=cell.group, source=source) for c in row.checks]

    def _add_wide(self, row: Row) -> None:
        if not (row.figures or row.checks):
            return
        source, group = self._source(row, None), row.facts.get("group")
        for variant in self._variants(row) if row.scope == "variant" else [None]:
            self.figures += self._sourced(row, source, variant=variant, group=group)
            self.checks += [structs.replace(c, variant=variant, group=group, source=source) for c in row.checks]

    def _variants(self, row: Row) -> list[str | None]:
        """The one variant that has the row's name, or failing a name, its settings."""
        given, setup = row.facts.get("variant"), engine_facts(row.facts)
        named = [one for one in self.everywhere if given is None or _is_called(one, given)]
        fitting = [one for one in named if all(one.setup.get(key, v) == v for key, v in setup.items())]
        names = list(dict.fromkeys(one.cell.variant for one in fitting))
        if len(names) == 1:
            return [names[0]]
        if given and (given in names or not named):
            return [given]
        raise InputError(f"{row.file}: a variant's figures or checks fit {len(names)} variants. Give their `variant`.")

    def _sourced(self, row: Row, source: str, **scope: Any) -> Iterator[Figure]:
        for figure in row.figures:
            if figure.source:
                self.cited.setdefault(figure.source, Source(name=figure.source, kind="outside"))
            yield structs.replace(figure, source=figure.source or source, **scope)

    def _source(self, row: Row, placement: Placement | None) -> str:
        """The file that the source took the row from, if it says; otherwise the source itself."""
        name, digest = row.facts.get("source"), row.facts.get("source_sha256")
        if digest and not name:
            own = placement and f"{placement.cell}{f', round {placement.number}' if placement.number else ''}"
            name = f"The records of {own or digest[:12]}"
        if name and digest and self.cited.get(name, Source(name=name, kind="outside")).sha256 not in (None, digest):
            name = f"{name} ({digest[:12]})"
        if name and (name not in self.cited or (digest and not self.cited[name].sha256)):
            self.cited[name] = Source(name=name, kind="outside", sha256=digest)
        return name or row.file

    def _check_once(self, row: Row, placement: Placement) -> None:
        for metric in (figure.metric for figure in row.figures if figure.label is None and figure.metric in METRICS):
            if (key := (placement.cell, metric, str(placement.started)[:10])) in self._summarised:
                raise InputError(
                    f"{row.file}: two rows give {metric} for the whole of {placement.cell}. "
                    "Read the setting in which they differ, or read them as rounds."
                )
            self._summarised.add(key)


def _is_called(placement: Placement, name: str) -> bool:
    return name.casefold() in (placement.cell.variant.casefold(), (placement.given_variant or "").casefold())


def launch_of(
    placement: Placement, declared: Collection[str], telling: set[str], rooflines: Rooflines, for_ceiling: Facts
) -> Launch:
    launch = _launch(placement, declared, telling)
    if not (roofline := rooflines.of(launch, for_ceiling)):
        return launch
    return structs.replace(launch, id=f"{launch.id}-{sha256(identity(roofline).encode())[:4]}", roofline=roofline)


def _launch(placement: Placement, declared: Collection[str], telling: set[str]) -> Launch:
    """An engine's dump of its whole configuration is kept aside, but for the keys in which variants differ."""
    cell, setup = placement.cell, dict(placement.setup)
    simulated = setup.pop("simulated", None) is True or setup.get("driver") == "sim"
    shown = {
        key.removeprefix(REPORTED): v for key, v in setup.items() if key in telling or not key.startswith(REPORTED)
    }
    return Launch(
        id=f"{slug(cell.variant)}-{sha256(identity([cell.variant, cell.group, placement.setup]).encode())[:8]}",
        variant=cell.variant,
        group=cell.group,
        mode="imported",
        settings=_nested(shown),
        declared=sorted({key.partition(".")[0] for key in declared if key in setup}),
        simulated=simulated,
        gpu_count=setup.get("gpus", placement.implied_gpus),
        engine_version=setup.get("version"),
        engine_settings={key.removeprefix(REPORTED): v for key, v in setup.items() if key.startswith(REPORTED)},
        model_revision=setup.get("revision"),
        image_digest=setup.get("image_digest"),
    )


def _nested(facts: Facts) -> Settings:
    """`speculative.method` goes where a measured run has it."""
    settings: Settings = {}
    for key, value in facts.items():
        outer, _, inner = key.partition(".")
        if inner and outer in _NESTED and outer not in facts:
            settings.setdefault(outer, {})[inner] = value
        else:
            settings[key] = value
    return settings
