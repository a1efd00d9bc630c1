"""A spec's workloads, as the runner sees them: steps that each give a round, or a search's several."""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from msgspec import to_builtins

from benchproof.engines.deploy.deployment import Deployment
from benchproof.engines.driver import Driver
from benchproof.errors import EngineError, InputError
from benchproof.measure.loads import LOAD_KINDS
from benchproof.measure.prompts.script import Scripts, needs_tokenizer, prompt_hash
from benchproof.measure.prompts.tokenizer import NotHere, Tokenizer, tokenizer_for
from benchproof.measure.run.one_round import AroundTiming, measure_round, repeats
from benchproof.measure.step import Step
from benchproof.measure.target import Target
from benchproof.measure.workers.executor import Executor
from benchproof.metrics.latency import count_within
from benchproof.record.types import Cell, Figure, Round, Source
from benchproof.spec.model import Spec
from benchproof.spec.slo import searched_cell
from benchproof.spec.workload import Range, Workload

_USUAL_TOK_S = 50  # lets rounds that last a set time be weighed against the others
_USUAL_PROBES = 8


class Workloads:
    def __init__(self, spec: Spec, root: Path, last_round: int) -> None:
        self._spec = spec
        self._last_round = last_round
        self._root = root
        self._scripts = Scripts(spec, root)
        self.sources = self._scripts.sources
        self._executor = Executor(spec)
        self._longest: dict[object, int] = {}
        self._measured: set[Step] = set()
        self._probes: dict[Step, dict[float, bool]] = defaultdict(dict)  # by search: whether each load passed

    def check_prompts(self, cell: Cell, driver: Driver, fetch: bool) -> list[Source]:
        """Fails now on prompts that would fail in the middle of the run. Returns the tokenizer's file, if one is used.

        Without `fetch`, it raises NotHere if it needs a tokenizer that is yet to be downloaded.
        """
        used: list[Tokenizer] = []

        def tokenizer() -> Tokenizer:
            used.append(tokenizer_for(driver, self._root, fetch))
            return used[-1]

        self._scripts.write(self._steps(cell)[0], tokenizer, limit=1)
        limit = driver.engine.max_model_len
        if limit and (tokens := self._longest_tokens(cell, driver, fetch) or 0) > limit:
            raise InputError(f"a request of '{cell.workload}' takes {tokens:,} tokens, over `max_model_len`.")
        return [one.source for one in used[:1] if one.source]

    def check_connections(self, cell: Cell) -> None:
        steps = self._steps(cell)
        self._executor.check(steps[-1].cell, max(map(self._scripts.size, steps)))

    def start_workers(self, cell: Cell, deployment: Deployment) -> None:
        self._executor.prepare(self._steps(cell)[-1].cell, deployment)

    def close(self) -> None:
        """Ends any workers."""
        self._executor.close()

    def seconds(self, step: Step) -> float | None:
        """The least that a step takes, where a clock decides it."""
        workload = self._spec.workloads[step.cell.workload]
        if workload.search:
            return None
        return LOAD_KINDS[workload.load_kind].seconds(workload, partial(self._scripts.span_s, step))

    def weight(self, step: Step) -> float:
        """How long a step takes beside others, roughly: the tokens that one stream waits for."""
        workload = self._spec.workloads[step.cell.workload]
        step = _typical(workload, step)
        size, tokens = self._scripts.size(step), workload.reply_tokens
        seconds = LOAD_KINDS[workload.load_kind].seconds(workload, partial(self._scripts.span_s, step))
        if seconds is not None:
            weight = _USUAL_TOK_S * max(1, seconds)
        else:
            reply = tokens.max if isinstance(tokens, Range) else tokens if isinstance(tokens, int) else 128
            weight = reply * size * (workload.turns or 1) / math.sqrt(step.cell.concurrency or 1)
        return weight * (_USUAL_PROBES if workload.search else 1)

    def rehearse(self, step: Step, seen: set[str]) -> Round:
        """What is known of a round before it is measured. `seen` has the hashes of the prompts that the same
        server will have been sent by then, and this round's are added to it."""
        workload = self._spec.workloads[step.cell.workload]
        kind, typical, streams = LOAD_KINDS[workload.load_kind], _typical(workload, step), step.cell.concurrency or 1
        requests, repeated = (
            len(kind.surely_sent(range(self._scripts.size(typical)), streams)) * (workload.turns or 1),
            0,
        )
        if entries := self._scripts.entries(typical):
            warm_up, timed = (
                entries[: workload.scripted_warmup],
                kind.surely_sent(entries[workload.scripted_warmup :], streams),
            )
            requests = sum(map(len, timed))
            if not needs_tokenizer(workload):  # random context makes every prompt a new one
                seen.update(prompt_hash(turns[0].prompt) for turns in warm_up)
                repeated = repeats([prompt_hash(turns[0].prompt) for turns in timed], seen)
        figures = [Figure(metric="requests", value=requests)]
        return Round(
            cell=step.cell, number=step.number, load_kind=kind.name, prompts_repeated=repeated, figures=figures
        )

    def measure(self, step: Step, target: Target, timed: AroundTiming) -> Iterator[Round]:
        """Each round is handed over as it ends, to be sealed and recalled. A search gives one for each probe. Raises
        EngineError after a round in which the server hung."""
        for loaded in self._loaded_steps(step):
            yield (round_ := self._round(loaded, target, timed))
            if round_.status == "hung":
                stall_s = self._spec.workloads[step.cell.workload].stall_s
                raise EngineError(
                    f"The server hangs: twice, no request got any text for {stall_s:g} s, and none ended in between. "
                    "If it is only that slow, raise the workload's `stall_s`."
                )
            if round_.is_lost:  # a search can't go on from it
                return

    def recall(self, round_: Round) -> None:
        """Takes note of a round that has been measured, now or before the run was resumed. A lost one stays due."""
        workload = self._spec.workloads[round_.cell.workload]
        if round_.is_lost:
            return
        if workload.search is None:
            self._measured.add(Step(round_.cell, round_.number))
            return
        cell, load = searched_cell(round_.cell)
        met = count_within(round_.requests, to_builtins(workload.slo)) or 0
        self._probes[Step(cell, round_.number)][load] = workload.search.passes(met / len(round_.requests))

    def is_done(self, step: Step) -> bool:
        search = self._spec.workloads[step.cell.workload].search
        return search.next_load(self._probes[step]) is None if search else step in self._measured

    def _loaded_steps(self, step: Step) -> Iterator[Step]:
        search = self._spec.workloads[step.cell.workload].search
        if search is None:
            yield step
        while search and (load := search.next_load(self._probes[step])) is not None:
            yield Step(search.probe(step.cell, load), step.number)

    def _round(self, step: Step, target: Target, timed: AroundTiming) -> Round:
        script = self._scripts.write(step, partial(tokenizer_for, target.driver, self._root))
        return measure_round(self._spec, step, script, target, timed, self._executor.apply)

    def _steps(self, cell: Cell) -> list[Step]:
        """Its first round, or that of each probe that its search may send."""
        return [Step(loaded, 1) for loaded in self._spec.workloads[cell.workload].loaded_cells(cell)]

    def _longest_tokens(self, cell: Cell, driver: Driver, fetch: bool) -> int | None:
        """The most tokens of prompt and output in any round of the cell, a chat template apart. None if a
        tokenizer is needed to tell, and there is none."""
        workload = self._spec.workloads[cell.workload]
        if workload.input_tokens:
            return workload.longest_tokens(cell)
        steps = [Step(workload.loaded_cells(cell)[-1], number + 1) for number in range(self._last_round)]
        try:
            tokenizer = None if workload.trace else tokenizer_for(driver, self._root, fetch)
        except NotHere:
            raise
        except InputError:
            return None
        if (key := (cell.of(""), tokenizer)) not in self._longest:
            find = partial(tokenizer_for, driver, self._root, fetch)
            self._longest[key] = max(self._scripts.longest(step, find) for step in steps)
        return self._longest[key]


def _typical(workload: Workload, step: Step) -> Step:
    """The step itself, or a search's middle probe."""
    cells = workload.loaded_cells(step.cell)
    return Step(cells[len(cells) // 2], step.number)
