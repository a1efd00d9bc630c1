"""Shuffles each dataset and shares it among rounds, loads and warm-up, so that no entry repeats until it runs out."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from benchproof.errors import InputError
from benchproof.measure.apis import APIS
from benchproof.measure.prompts.dataset import Dataset, DatasetEntry, Turn, load_dataset, overruled_fields
from benchproof.measure.prompts.images import Marks
from benchproof.measure.prompts.line_fields import Fields
from benchproof.measure.prompts.messages import as_messages, message_text
from benchproof.measure.prompts.seeded_random import random_integers
from benchproof.measure.step import Step
from benchproof.record.types import Cell, Source
from benchproof.spec.model import Spec
from benchproof.spec.workload import Workload
from benchproof.text import wording

_KEYS_NAMED = 12
_GO_ON = "Go on."  # what an agent is told if it has called no tool, and its line has no further turn


class DatasetOrder:
    def __init__(self, spec: Spec, root: Path) -> None:
        self.sources: dict[str, Source] = {}  # by file
        self.image_marks: dict[str, Marks] = {}  # by file
        self.notes: list[str] = []  # on the keys of lines that are not sent
        self._spec = spec
        self._shuffled: dict[str, list[tuple[Turn, ...]]] = {}  # by workload
        self._strung: dict[str, int] = {}  # by workload: the entries that make one conversation
        self._offsets: dict[tuple[Cell, str], int] = {}  # for a cell, and the workload that gives it prompts
        self._per_round: dict[str, int] = {}  # by file
        load = cache(lambda path, *ignored: load_dataset(root, path, ignored))
        for name, workload in spec.workloads.items():
            if workload.dataset:
                self._add(name, workload, load(workload.dataset, *workload.ignore_keys))
        for name, workload in spec.workloads.items():
            for cell in workload.possible_cells(name):
                self._reserve(cell, workload)

    def take(self, step: Step, part: str, count: int, block: int = 0) -> list[list[Turn]]:
        """Where the workload wants conversations or batches and the file has none, its lines are strung together.

        The blocks that lengthen a round are dealt from the file's end, so that they move no round's first block.
        """
        workload, entries, strung = self._spec.workloads[part], self._shuffled[part], self._strung[part]
        rounds = self._spec.max_rounds or self._spec.rounds
        deal = -((block - 1) * rounds + step.number) if block else step.number - 1
        start = deal * self._per_round[str(workload.dataset)] + self._offsets[step.cell.of(""), part]
        taken = [
            [turn for index in range(first, first + strung) for turn in entries[index % len(entries)]]
            for first in range(start, start + count * strung, strung)
        ]
        return [[_batch(turns)] for turns in taken] if workload.further_texts and strung > 1 else taken

    def lines_give_limits(self, name: str) -> bool:
        return any("max_tokens" in (turns[0].fields or ()) for turns in self._shuffled.get(name, ()))

    def _add(self, name: str, workload: Workload, dataset: Dataset) -> None:
        self.sources[dataset.source.name] = dataset.source
        if dataset.image_marks:
            self.image_marks.setdefault(dataset.source.name, {}).update(dataset.image_marks)
        self.notes += _unsent_keys(dataset, name, workload)
        entries = self._shuffled[name] = _shuffled_entries(dataset, name, workload, self._spec.seed)
        whole = any(len(turns) > 1 or "documents" in (turns[0].fields or ()) for turns in entries)
        self._strung[name] = 1 if whole else workload.most_turns + workload.further_texts
        if whole and workload.batch_size:
            raise InputError(f"{dataset.source.name} has its own batches. Remove `batch_size` from '{name}'.")

    def _reserve(self, cell: Cell, workload: Workload) -> None:
        requests = workload.requests_at(cell)
        for part, count in (workload.shares(requests) if workload.mix else {cell.workload: requests}).items():
            if path := self._spec.workloads[part].dataset:
                start = self._offsets[cell, part] = self._per_round.get(path, 0)
                self._per_round[path] = start + (workload.scripted_warmup + count) * self._strung[part]


def _batch(turns: list[Turn]) -> Turn:
    first, *rest = turns
    return replace(first, fields=(first.fields or {}) | {"documents": [turn.prompt for turn in rest]})


def _unsent_keys(dataset: Dataset, name: str, workload: Workload) -> Iterator[str]:
    given = {key for entry in dataset.entries for key in entry.single.fields or ()}
    foreign = {key for key in given if not APIS[workload.api].carries(key)}
    for keys, why in (
        (dataset.unknown_keys, "not known as part of a request"),
        (foreign, f"no part of `api: {workload.api}`"),
        ((given - foreign) & overruled_fields(workload), "set by the workload itself"),
    ):
        if keys:
            listed = wording.listing((f"`{key[:40]}`" for key in sorted(keys)), _KEYS_NAMED)
            yield f"Workload '{name}' does not send these keys of {dataset.source.name}, which are {why}: {listed}."


def _shuffled_entries(dataset: Dataset, name: str, workload: Workload, seed: int) -> list[tuple[Turn, ...]]:
    order = np.argsort(random_integers((seed, "shuffle"), len(dataset.entries)), kind="stable").tolist()
    overruled = overruled_fields(workload)
    entries = [_used_turns(dataset.entries[index], workload, overruled) for index in order]
    path = dataset.source.name
    if not APIS[workload.api].takes_messages and any(isinstance(turns[0].prompt, list) for turns in entries):
        raise InputError(f"{path} has `messages` or images, which workload '{name}' can't send. Set `api: chat`.")
    if limit := workload.max_prompt_chars:
        entries = [turns for turns in entries if sum(map(_chars, turns)) <= limit]
        if not entries:
            raise InputError(f"{path} has no prompt within {limit} characters. Raise `max_prompt_chars` in '{name}'.")
    if workload.output_tokens == "dataset":
        entries = [answered for turns in entries if (answered := _answered(turns))]
        if not entries:
            raise InputError(f"{path} records no replies and no `output_tokens`. Give workload '{name}' a number.")
    return [_as_agent(turns, workload.most_turns) for turns in entries]


def _used_turns(entry: DatasetEntry, workload: Workload, overruled: set[str]) -> tuple[Turn, ...]:
    turns = entry.turns[: workload.most_turns] if workload.turns else (entry.single,)
    if not entry.single.fields:
        return turns
    carries = APIS[workload.api].carries
    sent: Fields = {key: value for key, value in entry.single.fields.items() if carries(key) and key not in overruled}
    if workload.output_tokens == "dataset" and all(turn.reply for turn in turns):
        sent.pop("max_tokens", None)
    return tuple(replace(turn, fields=sent or None) for turn in turns)


def _as_agent(turns: tuple[Turn, ...], wanted: int) -> tuple[Turn, ...]:
    """A line with tools is one task, which takes all of a conversation's turns."""
    missing = wanted - len(turns) if "tools" in (turns[0].fields or ()) else 0
    return (*turns, *[replace(turns[-1], prompt=_GO_ON)] * missing) if missing else turns


def _answered(turns: tuple[Turn, ...]) -> tuple[Turn, ...]:
    """The turns up to the first whose reply has no known length."""
    unknown = (index for index, turn in enumerate(turns) if not (turn.reply or "max_tokens" in (turn.fields or ())))
    return turns[: next(unknown, len(turns))]


def _chars(turn: Turn) -> int:
    return sum(map(len, map(message_text, as_messages(turn.prompt))))
