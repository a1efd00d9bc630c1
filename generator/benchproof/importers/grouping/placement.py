"""Where a row went, and all that decided it. A run keeps these, so that a later import can group alike."""

from typing import Self

from msgspec import structs

from benchproof.importers.facts import POINT, WORKLOAD, Facts
from benchproof.importers.grouping.lengths import Lengths
from benchproof.importers.grouping.names import Nameable
from benchproof.record.types import Cell, Record


class Placement(Record, frozen=True, kw_only=True):
    cell: Cell
    number: int = 0  # 0 if the row describes the whole cell
    given_variant: str | None = None
    given_workload: str | None = None
    setup: Facts = {}
    asked: Facts = {}  # the workload's stated keys
    lengths: Lengths = Lengths()
    typical: Facts = {}  # the counted lengths of the first row that was like it
    prompts: int | None = None
    mark: str | None = None  # tells this measurement if it comes again in another file
    base_workload: str = ""  # its workload's name, before an odd number of prompts added to it
    tag: str | None = None  # what the tool was told to call it
    named: str | None = None  # what its tag, or its file's name, adds to its variant's name
    implied_gpus: int | None = None  # by its variant's name, where no count is stated
    started: str | None = None  # when it was measured, in ISO 8601; it may be only a day
    stated_load: list[str] = []  # the keys of its point that the file itself states

    @property
    def facts(self) -> Facts:
        """Under the keys of `--set`."""
        names = {"group": self.cell.group, "variant": self.given_variant, "workload": self.given_workload}
        point = {key: getattr(self.cell, key) for key in POINT}
        when = {"round": self.number, "measured_on": self.started and self.started[:10]}
        return self.setup | {WORKLOAD + key: value for key, value in self.asked.items()} | names | point | when

    @property
    def as_variant(self) -> Nameable:
        """A server that the user has named is the same one at whatever address."""
        given = "-".join(filter(None, (self.given_variant, self.named))) or None
        traits = {key: value for key, value in self.setup.items() if key != "url" or not given}
        return Nameable(given, traits, self.cell.of(""))

    @property
    def as_workload(self) -> Nameable:
        return Nameable(self.given_workload, self.asked | self.typical, structs.replace(self.cell.of(""), workload=""))

    def at(self, **point: object) -> Self:
        """With these parts of its cell changed."""
        return structs.replace(self, cell=structs.replace(self.cell, **point))
