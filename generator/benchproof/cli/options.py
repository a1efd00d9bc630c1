"""The options that `plan` and `run` share, and the reading of a length of time."""

import re

import click

only_option = click.option(
    "--only",
    multiple=True,
    metavar="NAME",
    help="Only this variant or workload, or `checks`. Repeat it, or part names with commas.",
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
