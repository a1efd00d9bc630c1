"""Deals each shuffled dataset out over rounds, loads and warm-up, so that no entry repeats until it runs out."""

from pathlib import Path

import numpy as np

from benchproof.errors import InputError
from benchproof.measure.prompts.dataset import Dataset, Entry, Turn, as_messages, load_dataset
from benchproof.measure.prompts.seeded_random import random_draws
from benchproof.measure.run.plan import Step
from benchproof.record.types import Cell
from benchproof.spec.model import Spec
from benchproof.spec.workload import Workload


class Dealer:
    def __init__(self, spec: Spec, root: Path) -> None:
        self.datasets: dict[str, Dataset] = {}
        self._spec = spec
        self._decks: dict[str, list[tuple[Turn, ...]]] = {}  # by workload
        self._strung: dict[str, int] = {}  # by workload: the entries that make one conversation
        self._offsets: dict[Cell, int] = {}
        self._per_round: dict[str, int] = {}  # by file
        for name, workload in spec.workloads.items():
            if (path := workload.dataset) is None:
                continue
            if path not in self.datasets:
                self.datasets[path] = load_dataset(root, path)
            deck = self._decks[name] = _deck(self.datasets[path], name, workload, spec.seed)
            self._strung[name] = (workload.turns or 1) if all(len(turns) == 1 for turns in deck) else 1
            for cell in workload.possible_cells(name):
                self._offsets[cell] = self._per_round.get(path, 0)
                taken = (workload.warmup + workload.requests_at(cell)) * self._strung[name]
                self._per_round[path] = self._offsets[cell] + taken

    def take(self, step: Step, count: int) -> list[list[Turn]]:
        """Conversations. If the file has none and the workload wants them, its prompts are strung together."""
        name = step.cell.workload
        deck, strung = self._decks[name], self._strung[name]
        per_round = self._per_round[str(self._spec.workloads[name].dataset)]
        start = (step.number - 1) * per_round + self._offsets[step.cell.of("")]
        return [
            [turn for index in range(first, first + strung) for turn in deck[index % len(deck)]]
            for first in range(start, start + count * strung, strung)
        ]


def _deck(dataset: Dataset, name: str, workload: Workload, seed: int) -> list[tuple[Turn, ...]]:
    order = np.argsort(random_draws((seed, "shuffle"), len(dataset.entries)), kind="stable").tolist()
    deck = [_used_turns(dataset.entries[index], workload) for index in order]
    path = dataset.source.name
    if workload.api == "completions" and any(isinstance(turns[0].prompt, list) for turns in deck):
        raise InputError(f"{path} has `messages`, which workload '{name}' can't send. Set `api: chat`.")
    if limit := workload.max_prompt_chars:
        deck = [turns for turns in deck if sum(map(_chars, turns)) <= limit]
        if not deck:
            raise InputError(f"{path} has no prompt within {limit} characters. Raise `max_prompt_chars` in '{name}'.")
    if workload.output_tokens == "dataset":
        deck = [answered for turns in deck if (answered := _answered(turns))]
        if not deck:
            raise InputError(f"{path} records no replies and no `output_tokens`. Give workload '{name}' a number.")
    return deck


def _used_turns(entry: Entry, workload: Workload) -> tuple[Turn, ...]:
    return entry.turns[: workload.turns] if workload.turns else (entry.single,)


def _answered(turns: tuple[Turn, ...]) -> tuple[Turn, ...]:
    """The turns up to the first that has no recorded reply."""
    return turns[: next((index for index, turn in enumerate(turns) if not turn.reply), len(turns))]


def _chars(turn: Turn) -> int:
    return sum(len(str(message.get("content") or "")) for message in as_messages(turn.prompt))
