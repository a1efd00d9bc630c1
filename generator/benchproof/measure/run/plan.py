"""What a run is to measure, and in what order."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass

from benchproof.errors import InputError, suggest
from benchproof.measure.apis import APIS
from benchproof.measure.step import Step
from benchproof.record.types import Cell
from benchproof.spec.fields import Problem
from benchproof.spec.model import Spec

MAX_ROUNDS = 200_000
CHECKS = "checks"  # picked like a workload
_KINDS = ("variant", "workload")


@dataclass(frozen=True)
class Only:
    """What `--only` picks. Where no name of a kind is given, all of that kind are picked."""

    variants: frozenset[str] = frozenset()
    workloads: frozenset[str] = frozenset()

    @classmethod
    def parse(cls, spec: Spec, words: Iterable[str]) -> "Only":
        """A word is a name, `variant=NAME` or `workload=NAME`, or several with commas. A matrix's name picks it all."""
        known: dict[str, dict[str, set[str]]] = {"variant": {}, "workload": {name: {name} for name in spec.workloads}}
        if spec.checks.chosen():
            known["workload"][CHECKS] = {CHECKS}
        for name, variant in spec.variants.items():
            if not variant.is_bound:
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


@dataclass(frozen=True)
class Visit:
    """The steps that one variant takes in a row, in one launch if its engine is launched."""

    variant: str
    steps: tuple[Step, ...]


@dataclass(frozen=True)
class Plan:
    cells: tuple[Cell, ...]
    interleaved: bool
    only: Only = EVERYTHING
    checked: tuple[str, ...] = ()  # the variants that take the quality checks

    @property
    def variants(self) -> list[str]:
        return list(dict.fromkeys((*(cell.variant for cell in self.cells), *self.checked)))

    def visits(self, due: Mapping[Cell, int], had: Mapping[Cell, int] | None = None) -> list[Visit]:
        """The rounds that take each cell from those that it `had` to those that are `due`.

        Rounds are the outer loop, so that drift in the machine falls on all variants alike.
        An engine that starts once takes all its rounds then.
        """
        steps: dict[str, dict[int, list[Step]]] = {cell.variant: {} for cell in self.cells}
        for cell in self.cells:
            for number in range((had or {}).get(cell, 0) + 1, due.get(cell, 0) + 1):
                steps[cell.variant].setdefault(number, []).append(Step(cell, number))
        names, numbers = list(steps), sorted({number for own in steps.values() for number in own})
        if self.interleaved:
            order = [(names[place], [n]) for n in numbers for place in williams_order(len(names), n)]
        else:
            order = [(name, numbers) for name in names]
        visits = (Visit(name, tuple(step for n in ns for step in steps[name].get(n, ()))) for name, ns in order)
        return [visit for visit in visits if visit.steps]

    def starts(self, visits: list[Visit]) -> list[str]:
        """The variant of each visit, and then each that is started only to be checked."""
        return [visit.variant for visit in visits] + self.variants[len({cell.variant for cell in self.cells}) :]


def williams_order(variants: int, number: int) -> list[int]:
    """The order of the variants in a round. Over as many rounds as variants, or twice as many if they are odd, each
    stands in every place and follows every other equally often, so none always inherits another's heat or cache."""
    zigzag = [(place + 1) // 2 if place % 2 else -(place // 2) for place in range(variants)]
    cycle, shift = divmod(number - 1, variants)
    order = [(first + shift) % variants for first in zigzag]
    return order[::-1] if variants % 2 and cycle % 2 else order


def make_plan(spec: Spec, restarting: Collection[str], only: Only = EVERYTHING) -> Plan:
    """`restarting` are the variants whose engines benchproof starts. The others can take turns at no cost."""
    names = spec.measured_variants
    cells = tuple(cell for name in names for cell in spec.cells(name) if only.has(name, cell.workload))
    interleaved = spec.restart == "round" or not any(cell.variant in restarting for cell in cells)
    return Plan(
        cells, interleaved, only, tuple(name for name in names if spec.checks.chosen() and only.has(name, CHECKS))
    )


def plan_problems(spec: Spec) -> Iterator[Problem]:
    """What stops a valid spec from being measured, its engines apart."""
    if not spec.measured_variants:
        yield Problem((), "there is no variant to measure. Add `engine`, and `variants` to compare several.")
    if not spec.workloads and not spec.checks.chosen():
        yield Problem((), "there is no workload to measure. Add `workloads`.")
    for name, workload in spec.workloads.items():
        for problem in workload.problems():
            yield Problem(("workloads", name, *problem.path), problem.message, problem.at_key)
        if workload.turns and not APIS[workload.api].takes_messages:
            yield Problem(("workloads", name, "turns"), "conversations need `api: chat`.", at_key=True)
    cells = sum(len(spec.cells(name)) for name in spec.measured_variants)
    if cells * spec.rounds > MAX_ROUNDS:
        yield Problem(("rounds",), f"the plan is over the limit of {MAX_ROUNDS:,} rounds in all.")


def _kind_of(name: str, known: dict[str, dict[str, set[str]]]) -> str:
    kinds = [kind for kind in known if name in known[kind]]
    if not kinds:
        names = [other for names in known.values() for other in names]
        raise InputError(f"--only: there is no {' or '.join(known)} '{name}' to measure. {suggest(name, names)}")
    if len(kinds) > 1:
        raise InputError(f"--only: '{name}' is a variant and a workload. Write `variant={name}` or `workload={name}`.")
    return kinds[0]
