"""Names the variants, or the workloads, of an import by the traits that tell them apart."""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from benchproof.importers.facts import REPORTED, Facts, identity
from benchproof.record.secrets import MASK

# Where several keys would do, a name is made from these first.
_TELLING = ("label", "tag", "hardware", "gpu", "driver", "version", "model", "dataset", "precision", "tensor_parallel")
_SHORT = {"tensor_parallel": "tp"}
_BLAND = ("on", "off", "yes", "no", "auto", "default", "none")  # these say nothing without their key
_SERVER = re.compile(r"https?://(?:[^/@]*@)?([^/?#@]+)(?:(?:/[^/]+)*/v\d\w*(?:/.*)?|/)?")
_LONGEST_PART = 48
_LONGEST_LABEL = 120


@dataclass(frozen=True)
class Nameable:
    given: str | None  # the name that the file or the user gave it
    traits: Facts
    spot: Hashable  # two members at one spot may share a given name only if their traits are equal

    @cached_property
    def kind(self) -> str:
        return identity(self.traits)


def name_all(members: list[Nameable], earlier: list[tuple[Nameable, str]], stem: Callable[[Facts], str]) -> list[str]:
    """A name for each member. `earlier` have theirs already. `stem` begins a name that nobody gave."""
    names = {(member.given, member.kind): name for member, name in earlier}
    taken = {name for _, name in earlier} | {member.given for member in members if member.given}
    for given in dict.fromkeys(member.given for member in members):
        own = [member for member in members if member.given == given]
        before = [member for member, name in earlier if given in (member.given, name)]
        new = {member.kind: member.traits for member in own if (given, member.kind) not in names}
        sharing = [member for member in own if names.get((given, member.kind), given) == given]
        if given and not _clash([*(member for member, name in earlier if name == given), *sharing]):
            names |= {(given, kind): given for kind in new}
            continue
        stems = {m.kind: given or stem(m.traits) for m in (*before, *own)}
        for start in dict.fromkeys(stems[kind] for kind in new):
            rivals = {m.kind: m.traits for m in (*before, *own) if stems[m.kind] == start}
            labels = dict(zip(rivals, _labels(list(rivals.values())), strict=True))
            for kind in (kind for kind in new if stems[kind] == start):
                name = "-".join(filter(None, (start, labels[kind]))) or _lone_name(new[kind])
                names[given, kind] = _unused(name, taken)
                taken.add(names[given, kind])
    return list(_apart([(member, names[member.given, member.kind]) for member in members], earlier, taken))


def _apart(named: list[tuple[Nameable, str]], earlier: list[tuple[Nameable, str]], taken: set[str]) -> Iterator[str]:
    """Two kinds may have come to share a name at different spots. Where they then meet, the later gets another."""
    own = {(member.given, member.kind, member.spot): name for member, name in earlier}
    holders = {(name, member.spot): member.kind for member, name in earlier}
    others: dict[tuple[str, str], str] = {}
    for member, name in named:
        name = own.get((member.given, member.kind, member.spot), name)
        if holders.setdefault((name, member.spot), member.kind) != member.kind:
            name = others.setdefault((name, member.kind), _unused(name, taken))
            taken.add(name)
        yield name


def differing_keys(all_traits: Iterable[Facts]) -> list[str]:
    listed = list(all_traits)
    keys = dict.fromkeys(key for traits in listed for key in traits)
    return [key for key in keys if len({identity(traits.get(key)) for traits in listed}) > 1]


def _clash(members: list[Nameable]) -> bool:
    seen: dict[Hashable, str] = {}
    return any(seen.setdefault(member.spot, member.kind) != member.kind for member in members)


def _labels(all_traits: list[Facts]) -> list[str]:
    """Each has a part for just enough keys to tell them all apart."""

    def kinds(keys: list[str]) -> int:
        return len({identity([traits.get(key) for key in keys]) for traits in all_traits})

    keys = sorted(differing_keys(all_traits), key=lambda key: (*_TELLING, key).index(key))
    for key in reversed(keys.copy()):
        if kinds(fewer := [other for other in keys if other != key]) == len(all_traits):
            keys = fewer
    parts = ((_part(key, traits[key]) for key in keys if key in traits) for traits in all_traits)
    return ["-".join(own)[:_LONGEST_LABEL] for own in parts]


def _part(key: str, value: Any) -> str:
    key = key.removeprefix(REPORTED)
    if MASK in str(value):
        return key
    if isinstance(value, bool):
        return key if value else f"no-{key}"
    if isinstance(value, int | float):
        return f"{_SHORT.get(key, key + '-')}{value}"
    return f"{key}-{value}" if str(value).lower() in _BLAND else brief(value) or key


def brief(value: Any) -> str:
    """A value as part of a name: of a path or a repository, its last part, and of an address, its host."""
    last = str(value).rstrip("/").rpartition("/")[2].removesuffix(".gguf")
    if address := _SERVER.fullmatch(str(value)):
        last = address[1]
    return re.sub(r"[^\w.+]+", "-", last).strip("-")[:_LONGEST_PART].strip("-")


def _lone_name(traits: Facts) -> str:
    values = (traits.get(key) for key in ("label", "tag", "model", "driver", "dataset"))
    return next(filter(None, (brief(value) for value in values if value and MASK not in str(value))), "default")


def _unused(name: str, taken: set[str]) -> str:
    candidates = (name if count == 1 else f"{name}-{count}" for count in range(1, len(taken) + 2))
    return next(candidate for candidate in candidates if candidate not in taken)
