"""Tells the repeats of one sitting, which are rounds, from results of different days, which are a history."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from benchproof.analysis.reduce.runs import Result, Run
from benchproof.record.types import Cell
from benchproof.text.dates import moment

# A sitting goes on past midnight until there is a pause this long,
LONGEST_PAUSE = timedelta(hours=10)
# or until it comes back to a cell this long after it first measured that, as a job does that never pauses.
LONGEST_REPEAT = timedelta(hours=20)


@dataclass(frozen=True)
class Sitting:
    """A step of a history: a measured run with its extensions, or the imported results that were taken in one go."""

    place: int  # sittings of one kind are in this order
    started: str  # in ISO 8601; it may be only a day
    run: Run  # that has its first result

    @property
    def is_dated(self) -> bool:
        """True for imported results, which go by their day. One import may hold many sittings."""
        return not self.run.measured

    @property
    def name(self) -> str:
        return self.started[:10] if self.is_dated else self.run.id


def find_sittings(results: Iterable[Result]) -> dict[Result, Sitting]:
    """Of those that are imported and dated, in the order of time. Results of one day are always of one sitting."""
    timed = [(when, result) for result in results if not result.run.measured and (when := moment(result.started))]
    found: dict[Result, Sitting] = {}
    firsts: dict[Cell, datetime] = {}
    sitting, last = None, None
    for when, result in sorted(timed, key=lambda pair: pair[0]):
        started, cell = str(result.started), result.header.cell
        is_apart = last is None or when - last >= LONGEST_PAUSE or when - firsts.get(cell, when) >= LONGEST_REPEAT
        if sitting is None or (is_apart and started[:10] != sitting.name):
            sitting, firsts = Sitting(sitting.place + 1 if sitting else 0, started, result.run), {}
        firsts.setdefault(cell, when)
        found[result], last = sitting, when
    return found


def by_sitting(results: Sequence[Result], sittings: Mapping[Result, Sitting]) -> dict[Sitting, list[Result]]:
    """Oldest first."""
    found: dict[Sitting, list[Result]] = {}
    for result in results:
        if result in sittings:
            found.setdefault(sittings[result], []).append(result)
    return dict(sorted(found.items(), key=lambda pair: pair[0].place))


def latest_of(results: list[Result], sittings: Mapping[Result, Sitting]) -> list[Result]:
    """A cell's results less those of its earlier sittings. Where it has several, an undated import belongs to none."""
    *earlier, latest = [*by_sitting(results, sittings).values()] or [[]]
    return [result for result in results if not earlier or result.run.measured or result in latest]
