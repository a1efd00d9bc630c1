"""The interface of an importer, and what it returns."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from benchproof.importers.facts import Facts
from benchproof.importers.parsing.source import SourceFile
from benchproof.record.types import Check, Figure, Request, Source

Scope = Literal["round", "cell", "variant", "report"]


@dataclass(frozen=True, kw_only=True)
class Row:
    """One round as a file gives it, or with a wider `scope`, what it says of a cell, a variant or the report.

    `facts` take the keys of `--set`. Rows become rounds of one cell only if their settings are all equal.
    """

    facts: Facts = field(default_factory=dict)
    figures: list[Figure] = field(default_factory=list)
    requests: list[Request] = field(default_factory=list)
    scope: Scope = "round"
    load_if_unstated: Facts = field(default_factory=dict)  # used if nobody gives a concurrency or a rate
    notes: list[str] = field(default_factory=list)  # for the terminal and the page
    details: dict[str, str] = field(default_factory=dict)  # a note -> its wording for the terminal, which may say more
    checks: list[Check] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)  # files that it cites
    prompts: int | None = None  # how many the tool was told to send; rounds of one cell agree on it
    declared: frozenset[str] = frozenset()  # the facts that are the user's word, and not the file's
    companion: bool = False  # it only adds to results in other files, which `combine` joins it to
    file: str = ""  # benchproof fills this in
    started: str | None = None  # a date that the file gives it, as written. benchproof makes it ISO 8601
    least_prompts: int | None = None  # how many succeeded, if the file can't tell `prompts`
    tag_key: str | None = None  # the fact that only names the result, and is no setting
    unknown: Facts = field(default_factory=dict)  # values that may be settings or results; `--set` can cite them
    names_workload: bool = False  # its workload's name says all, so counted lengths don't split that

    @property
    def in_cell(self) -> bool:
        return self.scope in ("round", "cell")

    def figure(self, metric: str) -> Figure | None:
        return next((figure for figure in self.figures if figure.metric == metric and figure.label is None), None)

    def value(self, metric: str) -> float | None:
        figure = self.figure(metric)
        return figure.value if figure else None


class Importer(ABC):
    """Reads one format. A package registers its own under the entry point group `benchproof.importers`."""

    reads_console = False  # whether it reads printed text, which may then stand inside a JSON file too

    @abstractmethod
    def recognises(self, file: SourceFile) -> bool:
        """Whether the file's content is of this format."""

    @abstractmethod
    def read(self, file: SourceFile) -> Iterable[Row]:
        """The file's results. A file that can't be used raises InputError."""

    def least_results(self, file: SourceFile) -> int:
        """How many rows `read` will give at least, if that is quickly told. A file with too many is refused unread."""
        return 0

    def combine(self, rows: list[Row]) -> list[Row]:
        """Joins the rows of all files, for a tool that spreads one round over several."""
        return rows
