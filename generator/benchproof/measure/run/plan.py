"""What a run is to measure, and in what order."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from benchproof.errors import InputError, suggest
from benchproof.measure.step import Step
from benchproof.record.types import Batch, Cell
from benchproof.spec.engine import Engine
from benchproof.spec.fields import Problem, traits
from benchproof.spec.model import Spec
from benchproof.spec.page import Goal
from benchproof.spec.slo import CAPACITY_OF
from benchproof.spec.workload_rules import workload_problems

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
    checked_as: Mapping[str, str] = field(default_factory=dict)  # any other variant -> the one that takes them for it

    @property
    def variants(self) -> list[str]:
        return list(dict.fromkeys((*(cell.variant for cell in self.cells), *self.checked)))

    def visits(self, batch: Batch) -> list[Visit]:
        """Rounds are the outer loop, so that drift in the machine falls on all variants alike.

        An engine that starts once takes all the batch's rounds then.
        """
        cells: dict[str, list[Cell]] = {}
        for cell in batch.cells:
            cells.setdefault(cell.variant, []).append(cell)
        names, numbers = list(cells), list(range(batch.first, batch.last + 1))
        if self.interleaved:
            order = [(names[place], [n]) for n in numbers if names for place in williams_order(len(names), n)]
        else:
            order = [(name, numbers) for name in names]
        return [Visit(name, tuple(Step(cell, n) for n in own for cell in cells[name])) for name, own in order]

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
    takers = _check_takers(spec, [name for name in names if spec.checks.chosen() and only.has(name, CHECKS)])
    shared = {name: taker for name, taker in takers.items() if name != taker}
    return Plan(cells, interleaved, only, tuple(name for name in takers if name not in shared), shared)


def _check_takers(spec: Spec, names: list[str]) -> dict[str, str]:
    """Who takes each variant's checks. Only a `goal` shares them: otherwise they may be the question."""
    if not spec.goal:
        return {name: name for name in names}
    reference = getattr(spec.checks.fidelity, "reference", None) or spec.baseline
    keys = {key for key, own in traits(Engine).items() if own.alters_replies}
    first: dict[str, str] = {}
    takers = {}
    for name in sorted(names, key=lambda name: name != reference):
        settings = spec.variants[name].engine.settings()
        # Where the spec gives no context, an engine may divide its own among the slots.
        slots = (
            None
            if "max_model_len" in settings or "retrieval" not in spec.checks.chosen()
            else settings.get("max_num_seqs")
        )
        takers[name] = first.setdefault(str([slots, *(settings.get(key) for key in sorted(keys))]), name)
    return {name: takers[name] for name in names}


def plan_problems(spec: Spec) -> Iterator[Problem]:
    """What stops a valid spec from being measured, its engines apart."""
    if not spec.measured_variants:
        yield Problem((), "there is no variant to measure. Add `engine`, and `variants` to compare several.")
    if not spec.workloads and not spec.checks.chosen():
        yield Problem((), "there is no workload to measure. Add `workloads`.")
    for name, workload in spec.workloads.items():
        for problem in workload_problems(workload, spec.workloads):
            yield Problem(("workloads", name, *problem.path), problem.message, problem.at_key)
    cells = sum(len(spec.cells(name)) for name in spec.measured_variants)
    if cells * (spec.max_rounds or spec.rounds) > MAX_ROUNDS:
        key = "max_rounds" if spec.max_rounds else "rounds"
        yield Problem((key,), f"the plan is over the limit of {MAX_ROUNDS:,} rounds in all.")
    if spec.max_rounds and spec.max_rounds < spec.rounds:
        yield Problem(("max_rounds",), f"must be at least `rounds`, which is {spec.rounds}.")
    if spec.max_rounds and not (spec.claims or spec.goal):
        yield Problem(("max_rounds",), "there is nothing to settle. Add `claims` or a `goal`.", at_key=True)
    if spec.goal and spec.workloads:
        yield from _goal_problems(spec, spec.goal)


def _goal_problems(spec: Spec, goal: Goal) -> Iterator[Problem]:
    """A goal that no result could meet would be found out only once all was measured."""
    name, engines = spec.goal_workload, [spec.variants[name].engine for name in spec.measured_variants]
    if name is None or not spec.workloads[name].can_have(goal.metric):
        which = f"'{name}' can't" if name else "no workload can"
        needs = {"goodput_req_s": "an `slo`", "sustained_tok_s": "`duration_s` in a closed loop"}
        needs |= {metric: f"a `search` over `{over}`" for over, metric in CAPACITY_OF.items()}
        yield Problem(
            ("goal", "metric"), f"{which} have it. It needs {needs.get(goal.metric, 'a workload that is no search')}."
        )
    elif goal.metric == "usd_per_mtok" and not all(
        engine.usd_per_hour or engine.usd_per_gpu_hour for engine in engines
    ):
        yield Problem(("goal", "metric"), "give every variant a price: `usd_per_gpu_hour`, or `usd_per_hour`.")


def _kind_of(name: str, known: dict[str, dict[str, set[str]]]) -> str:
    kinds = [kind for kind in known if name in known[kind]]
    if not kinds:
        names = [other for names in known.values() for other in names]
        raise InputError(f"--only: there is no {' or '.join(known)} '{name}' to measure. {suggest(name, names)}")
    if len(kinds) > 1:
        raise InputError(f"--only: '{name}' is a variant and a workload. Write `variant={name}` or `workload={name}`.")
    return kinds[0]
