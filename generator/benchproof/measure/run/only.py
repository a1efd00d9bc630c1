"""The variants and workloads that `--only` picks."""

from collections.abc import Iterable
from dataclasses import dataclass

from benchproof.errors import InputError, suggest
from benchproof.spec.model import Spec

CHECKS = "checks"  # picked like a workload
_KINDS = ("variant", "workload")


@dataclass(frozen=True)
class Only:
    """Where no name of a kind is given, all of that kind are picked."""

    variants: frozenset[str] = frozenset()
    workloads: frozenset[str] = frozenset()

    @classmethod
    def parse(cls, spec: Spec, words: Iterable[str]) -> "Only":
        """A word is a name, `variant=NAME` or `workload=NAME`, or several with commas. A matrix's name picks it all."""
        known: dict[str, dict[str, set[str]]] = {"variant": {}, "workload": {name: {name} for name in spec.workloads}}
        if spec.checks.chosen():
            known["workload"][CHECKS] = {CHECKS}
        for name, variant in spec.variants.items():
            if variant.run is None:
                known["variant"].setdefault(variant.written_as, set()).add(name)
                known["variant"].setdefault(name, set()).add(name)
        picked: dict[str, set[str]] = {kind: set() for kind in _KINDS}
        for word in words:
            kind, _, rest = word.partition("=")
            kinds, text = ((kind,), rest) if kind in _KINDS and rest else (_KINDS, word)
            whole = any(text in known[kind] for kind in kinds)
            for name in [text] if whole else [part.strip() for part in text.split(",")]:
                kind = _kind_of(name, {kind: known[kind] for kind in kinds})
                picked[kind] |= known[kind][name]
        return cls(frozenset(picked["variant"]), frozenset(picked["workload"]))

    def words(self) -> list[str]:
        """As a run records them."""
        variants = [f"variant={name}" for name in sorted(self.variants)]
        return variants + [f"workload={name}" for name in sorted(self.workloads)]

    def has(self, variant: str, workload: str) -> bool:
        return (not self.variants or variant in self.variants) and (not self.workloads or workload in self.workloads)


EVERYTHING = Only()


def _kind_of(name: str, known: dict[str, dict[str, set[str]]]) -> str:
    kinds = [kind for kind in known if name in known[kind]]
    if not kinds:
        names = [other for names in known.values() for other in names]
        raise InputError(f"--only: there is no {' or '.join(known)} '{name}' to measure. {suggest(name, names)}")
    if len(kinds) > 1:
        raise InputError(f"--only: '{name}' is a variant and a workload. Write `variant={name}` or `workload={name}`.")
    return kinds[0]
