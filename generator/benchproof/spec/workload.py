"""The spec's keys for a workload, and the points that it sweeps."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

import msgspec

from benchproof.record.types import Cell
from benchproof.spec.fields import Count, Counts, Name, NonNegative, Positive, Problem, Section, Whole, doc


class Workload(Section, frozen=True, kw_only=True):
    description: Annotated[str | None, doc("What the workload stands for.")] = None
    group: Annotated[Name | None, doc("The group that its cells belong to.")] = None
    variants: Annotated[list[Name] | None, doc("The variants to measure with it. Default: all.")] = None
    api: Annotated[Literal["chat", "completions"], doc("Which endpoint is called.")] = "chat"
    dataset: Annotated[str | None, doc("A JSONL file of prompts, relative to the project.")] = None
    input_tokens: Annotated[Count | Counts | None, doc("Random prompts of exactly this length. A list sweeps it.")] = (
        None
    )
    output_tokens: Annotated[Count, doc("The most tokens in a reply.")] = 128
    ignore_eos: Annotated[bool, doc("Force every reply to `output_tokens`.")] = False
    temperature: Annotated[NonNegative | None, doc("The sampling temperature. Default: the server's.")] = None
    concurrency: Annotated[Count | Counts, doc("Closed loop: streams at once. A list sweeps it.")] = 1
    requests: Annotated[Count | None, doc("Requests in a round. Default: four for each stream, and at least 16.")] = (
        None
    )
    warmup: Annotated[Whole, doc("Requests sent before each round, and not recorded.")] = 1
    timeout_s: Annotated[Positive | None, doc("The longest that a request may take. Default: no limit.")] = None
    stall_s: Annotated[Positive, doc("Open requests time out once none has got text for this long.")] = 600
    assumed: Annotated[list[Name], doc("Keys whose values are guesses about an imported run.")] = []

    def cells(self, name: str, variant: str) -> list[Cell]:
        lengths: list[int] | list[None] = self.input_tokens if isinstance(self.input_tokens, list) else [None]
        levels = self.concurrency if isinstance(self.concurrency, list) else [self.concurrency]
        return [
            Cell(group=self.group, variant=variant, workload=name, concurrency=level, length=length)
            for length in lengths
            for level in levels
        ]

    def requests_at(self, cell: Cell) -> int:
        return self.requests or max(16, 4 * (cell.concurrency or 1))

    def settings(self) -> dict[str, Any]:
        """What was asked of the server, as plain data."""
        settings: dict[str, Any] = {"api": self.api, "output_tokens": self.output_tokens, "warmup": self.warmup}
        settings |= msgspec.to_builtins(self)
        return {k: v for k, v in settings.items() if k not in ("description", "group", "variants", "assumed")}

    def problems(self) -> Iterator[Problem]:
        """What stops it from being measured. Paths start at the workload."""
        if self.dataset is None and self.input_tokens is None:
            yield Problem((), "it has no prompts. Give `dataset` or `input_tokens`.", at_key=True)
        if self.dataset is not None and self.input_tokens is not None:
            yield Problem(("input_tokens",), "give `dataset` or `input_tokens`, not both.", at_key=True)
        streams = max(cell.concurrency or 1 for cell in self.cells("", ""))
        if self.requests is not None and self.requests < streams:
            yield Problem(("requests",), f"{self.requests} requests can't fill {streams} streams. Raise it.")
