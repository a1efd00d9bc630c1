"""`python -m bench [PART]...`"""

import shutil
from collections.abc import Callable, Iterator
from functools import partial

import click

from bench import accuracy, loads, traces
from bench.publish import publish
from bench.server import CORES

# A child's peak memory counts its parent's, and `clients` leaves this process larger than a plan is.
USUAL_PARTS = ("traces", "clients")
PARTS = (*USUAL_PARTS, "busy", "workers", "yardstick", "lag", "loads", "memory", "scale", "publish")


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--rounds", type=click.IntRange(1), default=3, help="Rounds for each client.", show_default=True)
@click.option("--resume", is_flag=True, help="Keep the clients' rounds that are already measured.")
def main(parts: tuple[str, ...], rounds: int, resume: bool) -> None:
    """Benchmark the load client on an otherwise idle machine. By default it runs `traces` and `clients`. `publish`
    stores what `clients` measured as a run of the report load-clients."""
    if len(CORES) < 2 or not all(map(shutil.which, ("cc", "openssl", "taskset"))):
        raise click.UsageError("The benchmark needs Linux, two cores, `cc`, `taskset`, and OpenSSL with its headers.")
    runs: dict[str, Callable[[], Iterator[str]]] = {
        "clients": partial(accuracy.compare_clients, rounds, resume),
        "publish": publish,
        "busy": partial(accuracy.on_a_busy_core, rounds),
        "workers": partial(accuracy.more_workers, rounds),
        "yardstick": accuracy.against_yardstick,
        "lag": accuracy.lag_warnings,
        "loads": loads.known_answers,
        "memory": loads.long_round,
        "scale": loads.tenfold,
        "traces": traces.trace_lines,
    }
    for part in parts or USUAL_PARTS:
        click.echo(part)
        for line in runs[part]():
            click.echo(f"  {line}")


main()
