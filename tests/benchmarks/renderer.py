"""Times the commands and the renderer, on this repository and on made-up projects in a temporary folder.

Usage: python -m tests.benchmarks.renderer [SCENARIO]...
"""

import compileall
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.lab import WORKLOAD, Lab
from tests.support.workspace import Workspace

REPOSITORY = Path(__file__).parents[2]
NOISY = {"a": {"speed": [1, 1.01, 0.99]}, "b": {"speed": [1.2, 1.25, 1.22]}}


def timed(workspace, *args):
    """A command's seconds and peak megabytes. Each project has a cache of its own, which starts empty."""
    cache = {"XDG_CACHE_HOME": str(workspace.root.with_suffix(".cache"))}
    cache["MPLCONFIGDIR"] = str(workspace.root.parent / "fonts")
    start = time.perf_counter()
    process = workspace.spawn(*args, env=os.environ | cache, stdout=subprocess.DEVNULL, stderr=None)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"benchproof {args[0]} failed.")
    return time.perf_counter() - start, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def show(what, workspace, *args, times=1):
    seconds, megabytes = map(statistics.median, zip(*(timed(workspace, *args) for _ in range(times)), strict=True))
    print(f"{what:<56} {seconds:7.2f} s {megabytes:6.0f} MB", flush=True)


def repository(new):
    workspace = new("repository")
    for name in ("specs", "runs", "docs"):
        shutil.copytree(REPOSITORY / name, workspace.root / name, ignore=shutil.ignore_patterns("reports"))
    shutil.copy(REPOSITORY / "mkdocs.yml", workspace.root)
    show("--help", workspace, "--help", times=5)
    show("plan h200-layouts", workspace, "plan", "h200-layouts", times=5)
    show("this repository's site, cold", workspace, "build")
    show("this repository's site, nothing changed", workspace, "build", times=3)


def cells(new):
    lab = Lab(new("cells"))
    variants = {f"v{index}": {"max_num_seqs": 600 + index} for index in range(10)}
    workloads = {f"w{index}": WORKLOAD | {"concurrency": list(range(1, 11)), "requests": 32} for index in range(20)}
    speeds = {
        name: {"speed": lambda cell: 1 + int(cell.variant[1:]) / 10 + int(cell.workload[1:]) / 100} for name in variants
    }
    lab.spec(variants=variants, baseline="v0", workloads=workloads).run(**speeds)
    show("2,000 cells of 3 rounds, cold", lab.workspace, "build")
    one_workload = {"speed": 1.5, "skip": lambda cell, _: cell.workload != "w0"}
    lab.run(**dict.fromkeys(variants, one_workload))
    show("2,000 cells, after one more run of one workload", lab.workspace, "build")
    lab.run(**{name: {"speed": lambda cell, old=speeds[name]["speed"]: old(cell) * 1.1} for name in variants})
    show("2,000 cells, after one more run of every cell", lab.workspace, "build")


def nightly(new):
    lab = Lab(new("nightly")).spec({"concurrency": [1, 8, 32], "requests": 64})
    for _ in range(365):
        lab.run(**NOISY)
    show("365 runs of 18 rounds, cold", lab.workspace, "build")
    lab.run()
    show("365 runs, after one more", lab.workspace, "build")


def requests(new):
    for each, rounds in ((5_000, 3), (50_000, 3), (5_000, 30)):
        lab = Lab(new(f"requests-{each}-{rounds}")).spec({"requests": each}, rounds=rounds)
        lab.run()
        show(f"{2 * rounds} rounds of {each:,} requests, cold", lab.workspace, "build")


def reports(new):
    for count in (3, 30):
        workspace = new(f"reports-{count}")
        for index in range(count):
            Lab(workspace, f"r{index}").spec({"concurrency": [1, 4]}).run(a={"speed": 1 + index / 100}, b=NOISY["b"])
        show(f"{count} reports, cold", workspace, "build")


SCENARIOS = {scenario.__name__: scenario for scenario in (repository, cells, nightly, requests, reports)}


def main(folder):
    def new(name):
        (folder / name).mkdir()
        return Workspace(folder / name)

    compileall.compile_dir(REPOSITORY / "generator", quiet=1)  # as pip does when it installs
    for name in sys.argv[1:] or SCENARIOS:
        SCENARIOS[name](new)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
