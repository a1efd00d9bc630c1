"""Keeps a run's prompts out of the prefix cache of an attached server that has been sent them before.

A salt changes the prompts' text. It leaves their arrivals, their asked lengths and the round's fingerprint as they are.
"""

import secrets
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count, product
from pathlib import Path

from benchproof.engines.deploy.deployment import Deployment
from benchproof.errors import BenchproofError
from benchproof.measure.prompts.seeded_random import SeededRandom
from benchproof.measure.step import Step
from benchproof.record.reader import open_run, run_folders
from benchproof.record.types import Cell, Manifest, Settings
from benchproof.record.upgrade import could_have_been

_DIGITS = 8  # most tokenizers give any number of so many digits the same count of tokens


@dataclass(frozen=True)
class _Traffic:
    """What one variant of one run sends, and where."""

    addresses: frozenset[str]  # empty where its servers start and stop with it
    workloads: frozenset[str]
    has_dataset: bool

    @classmethod
    def of(
        cls, variant: str, urls: Iterable[str], cells: Sequence[Cell], settings: Mapping[str, Settings]
    ) -> "_Traffic":
        workloads = frozenset(cell.workload for cell in cells if cell.variant == variant)
        parts = [part for name in workloads for part in settings.get(name, {}).get("mix") or [name]]
        has_dataset = any(key in settings.get(part, {}) for part in parts for key in ("dataset", "trace_bodies"))
        return cls(frozenset(map(_address, urls)), workloads, has_dataset)

    def may_repeat(self, earlier: "_Traffic") -> bool:
        """Random words follow from their workload's name, and any two datasets may share lines. A stored address may
        be partly masked."""
        same_server = any(could_have_been(*pair) for pair in product(earlier.addresses, self.addresses))
        return same_server and (bool(self.workloads & earlier.workloads) or (self.has_dataset and earlier.has_dataset))


def choose_salts(
    deployments: Mapping[str, Deployment], cells: Sequence[Cell], settings: Mapping[str, Settings], runs: Path
) -> dict[str, str]:
    """A salt for every variant, or for none if no cache can hold their prompts. `runs` has all reports' runs.

    All variants get the same salt, apart from those that share a server, where one would warm the cache for the next.
    """
    traffic = {name: _Traffic.of(name, one.shared_address, cells, settings) for name, one in deployments.items()}
    cached = {
        name: traffic[name]
        for name, deployment in deployments.items()
        if deployment.shared_address and deployment.engine.prefix_caching is not False
    }
    places: dict[str, int] = {}
    for name, own in cached.items():
        taken = {place for other, place in places.items() if own.may_repeat(cached[other])}
        places[name] = next(place for place in count() if place not in taken)
    stored = _stored_traffic(runs) if cached else ()
    if not any(places.values()) and not any(own.may_repeat(earlier) for earlier in stored for own in cached.values()):
        return {}
    salts = [f"{secrets.randbelow(10**_DIGITS):0{_DIGITS}}" for _ in range(1 + max(places.values()))]
    return {name: salts[places.get(name, 0)] for name in deployments}


def salt_of_round(step: Step, variant_salt: str | None) -> str:
    """For a round whose prompts this server has had in an earlier round."""
    number = SeededRandom(step.cell.key, step.number, variant_salt).between(0, 10**_DIGITS - 1)
    return f"{number:0{_DIGITS}}"


def _stored_traffic(runs: Path) -> Iterator[_Traffic]:
    for manifest in _manifests(runs):
        for launch in manifest.launches:
            if launch.mode == "attached":
                url = launch.settings.get("url", [])
                urls = [url] if isinstance(url, str) else url
                yield _Traffic.of(launch.variant, urls, manifest.planned, manifest.workloads)


def _manifests(runs: Path) -> Iterator[Manifest]:
    for report in run_folders(runs):
        for folder in run_folders(report):
            with suppress(BenchproofError):  # a damaged run is for `verify` to report
                yield open_run(folder).manifest


def _address(url: str) -> str:
    """The host and port. Two paths or two logins at one address may well lead to the same cache."""
    authority = url.split("://", 1)[-1].partition("/")[0].partition("?")[0]
    return authority.rpartition("@")[2].lower().replace("localhost", "127.0.0.1")
