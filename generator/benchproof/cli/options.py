"""The options that `plan` and `run` share, and the reading of a length of time and of a sweep."""

import math
import re
from contextlib import suppress

import click

only_option = click.option(
    "--only",
    multiple=True,
    metavar="NAME",
    help="Measure only this variant or workload, or `checks` for the quality checks. Repeat it, or separate "
    "names with commas.",
)
set_option = click.option(
    "--set",
    "overrides",
    multiple=True,
    metavar="PATH=VALUE",
    help="Override a key of the spec, such as engine.image. The run records it.",
)

_NUMBER = r"(\d+(?:\.\d+)?)"
_UNITS = re.compile(rf"(?:{_NUMBER}d)?(?:{_NUMBER}h)?(?:{_NUMBER}m(?:in)?)?(?:{_NUMBER}s)?")
_CLOCK = re.compile(r"(?:(\d+)-)?(\d+):([0-5]\d):([0-5]\d)")


class Duration(click.ParamType[float]):
    """A bare number is refused: it means minutes to Slurm, and seconds to most else."""

    name = "duration"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> float:
        text = value.lower().replace(" ", "")
        match = _UNITS.fullmatch(text) or _CLOCK.fullmatch(text)
        parts = zip(match.groups("0"), (86_400, 3600, 60, 1), strict=True) if match else ()
        if not (seconds := sum(float(number) * unit for number, unit in parts)):
            self.fail(f"'{value}' is not a length of time. Write it as 90s, 45m, 3h30m or 03:30:00.", param, ctx)
        return seconds


class Numbers(click.ParamType[list[float]]):
    """One number or several, for a sweep."""

    name = "numbers"

    def __init__(self, kind: type[int] | type[float]) -> None:
        self._kind = kind

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> list[float]:
        numbers: list[float] = []
        with suppress(ValueError):
            numbers = [*map(self._kind, value.replace(",", " ").split())]
        # In 1,024 or 0,5 the comma parts no list.
        if not numbers or re.search(r",0\d", value) or not all(0 < number < math.inf for number in numbers):
            example = "1,8,32, with no separator in a thousand" if self._kind is int else "0.5,2,8"
            self.fail(f"'{value}' is not a list of numbers above 0. Write it as {example}.", param, ctx)
        return sorted(set(numbers))
