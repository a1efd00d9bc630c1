"""Shuffles each dataset and shares it among rounds, loads and warm-up, so that no entry repeats until it runs out."""

from pathlib import Path

import numpy as np

from benchproof.errors import InputError
from benchproof.measure.apis import APIS
from benchproof.measure.prompts.dataset import Dataset, DatasetEntry, Turn, as_messages, load_dataset
from benchproof.measure.prompts.seeded_random import random_integers
from benchproof.measure.step import Step
from benchproof.record.types import Cell
from benchproof.spec.model import Spec
from benchproof.spec.workload import Workload


class DatasetOrder:
    def __init__(self, spec: Spec, root: Path) -> None:
        self.datasets: dict[str, Dataset] = {}
        self._spec = spec
        self._shuffled: dict[str, list[tuple[Turn, ...]]] = {}  # by workload
        self._strung: dict[str, int] = {}  # by workload: the entries that make one conversation
        self._offsets: dict[Cell, int] = {}
        self._per_round: dict[str, int] = {}  # by file
        for name, workload in spec.workloads.items():
            if (path := workload.dataset) is None:
                continue
            if path not in self.datasets:
                self.datasets[path] = load_dataset(root, path)
            entries = self._shuffled[name] = _shuffled_entries(self.datasets[path], name, workload, spec.seed)
            self._strung[name] = (workload.turns or 1) if all(len(turns) == 1 for turns in entries) else 1
            for cell in workload.possible_cells(name):
                self._offsets[cell] = self._per_round.get(path, 0)
                taken = (workload.scripted_warmup + workload.requests_at(cell)) * self._strung[name]
                self._per_round[path] = self._offsets[cell] + taken

    def take(self, step: Step, count: int) -> list[list[Turn]]:
        """Conversations. If the file has none and the workload wants them, its prompts are strung together."""
        name = step.cell.workload
        entries, strung = self._shuffled[name], self._strung[name]
        per_round = self._per_round[str(self._spec.workloads[name].dataset)]
        start = (step.number - 1) * per_round + self._offsets[step.cell.of("")]
        return [
            [turn for index in range(first, first + strung) for turn in entries[index % len(entries)]]
            for first in range(start, start + count * strung, strung)
        ]


def _shuffled_entries(dataset: Dataset, name: str, workload: Workload, seed: int) -> list[tuple[Turn, ...]]:
    order = np.argsort(random_integers((seed, "shuffle"), len(dataset.entries)), kind="stable").tolist()
    entries = [_used_turns(dataset.entries[index], workload) for index in order]
    path = dataset.source.name
    if not APIS[workload.api].takes_messages and any(isinstance(turns[0].prompt, list) for turns in entries):
        raise InputError(f"{path} has `messages`, which workload '{name}' can't send. Set `api: chat`.")
    if limit := workload.max_prompt_chars:
        entries = [turns for turns in entries if sum(map(_chars, turns)) <= limit]
        if not entries:
            raise InputError(f"{path} has no prompt within {limit} characters. Raise `max_prompt_chars` in '{name}'.")
    if workload.output_tokens == "dataset":
        entries = [answered for turns in entries if (answered := _answered(turns))]
        if not entries:
            raise InputError(f"{path} records no replies and no `output_tokens`. Give workload '{name}' a number.")
    return entries


def _used_turns(entry: DatasetEntry, workload: Workload) -> tuple[Turn, ...]:
    return entry.turns[: workload.turns] if workload.turns else (entry.single,)


def _answered(turns: tuple[Turn, ...]) -> tuple[Turn, ...]:
    """The turns up to the first that has no recorded reply."""
    return turns[: next((index for index, turn in enumerate(turns) if not turn.reply), len(turns))]


def _chars(turn: Turn) -> int:
    return sum(len(str(message.get("content") or "")) for message in as_messages(turn.prompt))
