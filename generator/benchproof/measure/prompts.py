"""Decides each round's prompts. They depend on the spec and the round, never on the variant."""

import hashlib
from itertools import pairwise
from os.path import commonprefix
from pathlib import Path

import numpy as np
from msgspec import json

from benchproof.errors import InputError
from benchproof.measure.dataset import Dataset, Prompt, load_dataset
from benchproof.measure.tokenizer import Tokenizer
from benchproof.record.types import Cell
from benchproof.spec.model import Spec
from benchproof.spec.plan import Step


class DatasetPrompts:
    """Deals each shuffled dataset out over rounds, loads and warm-up, so none repeats until it runs out."""

    def __init__(self, spec: Spec, root: Path) -> None:
        self._spec = spec
        self.datasets: dict[str, Dataset] = {}
        self._orders: dict[str, list[int]] = {}
        self._offsets: dict[Cell, int] = {}
        self._per_round: dict[str, int] = {}
        for name, workload in spec.workloads.items():
            if (path := workload.dataset) is None:
                continue
            if path not in self.datasets:
                self.datasets[path] = load_dataset(root, path)
                draws = random_draws((spec.seed, "shuffle"), len(self.datasets[path].prompts))
                self._orders[path] = np.argsort(draws, kind="stable").tolist()
            if workload.api == "completions" and any(isinstance(p, list) for p in self.datasets[path].prompts):
                raise InputError(f"{path} has `messages`, which workload '{name}' can't send. Set `api: chat`.")
            for cell in workload.cells(name, ""):
                self._offsets[cell] = self._per_round.get(path, 0)
                self._per_round[path] = self._offsets[cell] + workload.warmup + workload.requests_at(cell)

    def take(self, step: Step, count: int) -> list[Prompt]:
        path = str(self._spec.workloads[step.cell.workload].dataset)
        prompts, order = self.datasets[path].prompts, self._orders[path]
        start = (step.number - 1) * self._per_round[path] + self._offsets[step.cell.of("")]
        return [prompts[order[index % len(order)]] for index in range(start, start + count)]


def random_draws(key: object, count: int) -> "np.ndarray[tuple[int], np.dtype[np.uint32]]":
    """Random integers that depend on `key` alone. A hash gives them, so no library's version changes them."""
    return np.frombuffer(hashlib.shake_128(json.encode(key)).digest(4 * count), dtype="<u4")


def random_prompt(tokenizer: Tokenizer, tokens: int, key: object, special: bool) -> str:
    """Random words that make exactly `tokens` tokens. It is text, since not every engine takes token ids."""
    vocabulary = tokenizer.words
    for attempt in range(20 if vocabulary else 0):
        words = [vocabulary[index] for index in (random_draws((key, attempt), tokens) % len(vocabulary)).tolist()]
        # The first word, with no space before it, may be several tokens; and the tokenizer may add BOS.
        excess = tokenizer.count(words[0], special) - 1
        text = " ".join(words[: tokens - excess])
        if text and tokenizer.count(text, special) == tokens:
            return text
    raise InputError(f"This tokenizer gives no random prompt of exactly {tokens} tokens. Use a `dataset`.")


def shared_share(prompts: list[Prompt]) -> float:
    """The share of the prompts' text that repeats the start of another: what a prefix cache could save."""
    texts = sorted(prompt.encode() if isinstance(prompt, str) else json.encode(prompt) for prompt in prompts)
    shared = sum(len(commonprefix(pair)) for pair in pairwise(texts))  # noqa: RUF071  (these are not paths)
    return round(shared / sum(map(len, texts)), 4)
