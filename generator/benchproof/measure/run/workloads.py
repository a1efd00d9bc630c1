"""A spec's workloads, as the runner sees them: steps that each give a round, or a search's several."""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from msgspec import structs, to_builtins

from benchproof.engines.deploy.deployment import Deployment
from benchproof.engines.driver import Driver
from benchproof.errors import EngineError, InputError
from benchproof.measure.loads import LOAD_KINDS
from benchproof.measure.loads.apply import Sent
from benchproof.measure.prompts.script import Script, Scripts, has_random_words, prompt_hash
from benchproof.measure.prompts.tokenizer import NotHere, Tokenizer, tokenizer_for
from benchproof.measure.run.one_round import AroundTiming, Length, measure_round, repeats
from benchproof.measure.run.reply_times import ReplyTimes
from benchproof.measure.run.salts import salt_of_round
from benchproof.measure.step import Step
from benchproof.measure.target import Target
from benchproof.measure.workers.executor import Executor
from benchproof.metrics.latency import share_within
from benchproof.record.types import Cell, Figure, Round, Source
from benchproof.spec.model import Spec
from benchproof.spec.slo import searched_cell
from benchproof.spec.workload import Workload
from benchproof.spec.workload_rules import most_conversations

_USUAL_TOK_S = 50  # lets rounds that last a set time be weighed against the others
_USUAL_PROBES = 8


class Workloads:
    def __init__(self, spec: Spec, root: Path, last_round: int) -> None:
        self._spec = spec
        self._last_round = last_round
        self._root = root
        self._scripts = Scripts(spec, root)
        self.sources, self.notes = self._scripts.sources, self._scripts.notes
        self.image_marks = self._scripts.image_marks
        self.trace_shapes, self.trace_lines = self._scripts.trace_shapes, self._scripts.trace_lines
        self.settings = {name: self._scripts.settings(name) for name in spec.workloads}
        self.executor = Executor(spec)
        self._longest: dict[object, int] = {}
        self._reply_times = ReplyTimes()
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
        for part in self._spec.parts(cell.workload):
            if limit and (tokens := self._longest_tokens(cell, part, driver, fetch) or 0) > limit:
                raise InputError(f"a request of '{part}' takes {tokens:,} tokens, over `max_model_len`.")
        return [one.source for one in used[:1] if one.source]

    def check_connections(self, cell: Cell) -> None:
        steps = self._steps(cell)
        self.executor.check(steps[-1].cell, max(map(self._scripts.size, steps)))

    def start_workers(self, cell: Cell, deployment: Deployment) -> None:
        self.executor.prepare(self._steps(cell)[-1].cell, deployment)

    def close(self) -> None:
        """Ends any workers."""
        self.executor.close()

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
        seconds = LOAD_KINDS[workload.load_kind].seconds(workload, partial(self._scripts.span_s, step))
        if seconds is not None:
            weight = _USUAL_TOK_S * max(1, seconds)
        else:
            sizes = self._scripts.sizes(step).items()
            tokens = sum(size * _tokens_awaited(self._spec.workloads[part]) for part, size in sizes)
            weight = tokens / math.sqrt(step.cell.concurrency or 1)
        return weight * (_USUAL_PROBES if workload.search else 1)

    def rehearse(self, step: Step, seen: set[str]) -> Round:
        """What is known of a round before it is measured. `seen` has the hashes of the prompts that the same
        server will have been sent by then, and this round's are added to it."""
        workload = self._spec.workloads[step.cell.workload]
        kind, typical, streams = LOAD_KINDS[workload.load_kind], _typical(workload, step), step.cell.concurrency or 1
        requests = repeated = 0
        for part, size in self._scripts.sizes(typical).items():
            keys, entries = self._spec.workloads[part], self._scripts.entries(typical, part)
            if not entries:
                requests += round(len(kind.surely_sent(range(size), streams)) * keys.mean_turns)
                continue
            timed = kind.surely_sent(entries[workload.scripted_warmup :], streams)
            requests += sum(map(len, timed))
            if not has_random_words(keys):  # random context makes every prompt a new one
                seen.update(prompt_hash(turns[0].prompt) for turns in entries[: workload.scripted_warmup])
                repeated += repeats([prompt_hash(turns[0].prompt) for turns in timed], seen)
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
        if workload.is_sized_by_replies:
            self._reply_times.add_round(round_.cell, round_.requests)
        if workload.search is None:
            self._measured.add(Step(round_.cell, round_.number))
            return
        cell, load = searched_cell(round_.cell)
        attainment = share_within(round_.requests, to_builtins(workload.slo))
        self._probes[Step(cell, round_.number)][load] = workload.search.passes(attainment or 0)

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
        """The fingerprint is of what the spec alone decides, so neither a salt nor a variant's speed changes it."""
        workload = self._spec.workloads[step.cell.workload]
        write = partial(self._scripts.write, step, partial(tokenizer_for, target.driver, self._root))
        salt, script = target.salt, write(salt=target.salt)
        if self._would_hit_the_cache(step, script, target):
            salt = salt_of_round(step, target.salt)
            script = write(salt=salt)
        fingerprint = (write() if salt else script).fingerprint()

        def lengthen(warmed: list[Sent]) -> Length:
            if not workload.is_sized_by_replies:
                return Length()
            self._reply_times.add_warm_up(step.cell, script, warmed)
            reply_s = self._reply_times.expected_s(step.cell)
            most = most_conversations(workload, [*self._spec.parts(step.cell.workload).values()])
            size = min(workload.requests_in_full(step.cell, reply_s), most)
            return Length(
                write(salt=salt, lengthened_to=size) if size > len(script.timed) else None,
                workload.requests_at(step.cell, reply_s) if self._is_scouting(step) else None,
            )

        round_ = measure_round(self._spec, step, script, target, timed, self.executor, lengthen)
        return structs.replace(round_, fingerprint=fingerprint, salt=salt)

    def _would_hit_the_cache(self, step: Step, script: Script, target: Target) -> bool:
        """Every round of a log of bodies has the same prompts, where any other workload's rounds have their own."""
        if not self._scripts.has_bodies(step.cell.workload) or target.driver.engine.prefix_caching is False:
            return False
        return any(prompt_hash(conversation[0].prompt) in target.seen for conversation in script.timed)

    def _is_scouting(self, step: Step) -> bool:
        search, (cell, load) = self._spec.workloads[step.cell.workload].search, searched_cell(step.cell)
        return search is not None and search.is_scouting(self._probes[Step(cell, step.number)], load)

    def _steps(self, cell: Cell) -> list[Step]:
        """Its first round, or that of each probe that its search may send."""
        return [Step(loaded, 1) for loaded in self._spec.workloads[cell.workload].loaded_cells(cell)]

    def _longest_tokens(self, cell: Cell, part: str, driver: Driver, fetch: bool) -> int | None:
        """The most tokens of prompt and output in any round of the cell, a chat template apart. None if a
        tokenizer is needed to tell, and there is none."""
        workload, heaviest = self._spec.workloads[part], self._spec.workloads[cell.workload].loaded_cells(cell)[-1]
        if workload.input_tokens:
            return workload.longest_tokens(cell)
        steps = [Step(heaviest, number + 1) for number in range(1 if workload.trace else self._last_round)]
        is_counted = workload.trace and not self._scripts.has_bodies(part)
        try:
            tokenizer = None if is_counted else tokenizer_for(driver, self._root, fetch)
        except NotHere:
            raise
        except InputError:
            return None
        if (key := (cell.of(""), part, tokenizer)) not in self._longest:
            find = partial(tokenizer_for, driver, self._root, fetch)
            self._longest[key] = max(self._scripts.longest(step, part, find) for step in steps)
        return self._longest[key]


def _tokens_awaited(workload: Workload) -> float:
    """In one of its conversations."""
    reply = workload.most_reply_tokens
    return (128 if reply is None else max(1, reply)) * workload.mean_turns


def _typical(workload: Workload, step: Step) -> Step:
    """The step itself, or a search's middle probe."""
    cells = workload.loaded_cells(step.cell)
    return Step(cells[len(cells) // 2], step.number)
