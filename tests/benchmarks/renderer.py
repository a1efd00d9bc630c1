"""Times the commands and the renderer, on this repository and on made-up projects in a temporary folder.

Usage: python -m tests.benchmarks.renderer [--against CLONE] [SCENARIO]...

CLONE is another version, with its `.venv`. It takes each command in turn with this one, on a copy of the project.
"""

import argparse
import compileall
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.importers.results import vllm
from tests.support.lab import WORKLOAD, Lab
from tests.support.workspace import Workspace

REPOSITORY = Path(__file__).parents[2]
NOISY = {"a": {"speed": [1, 1.01, 0.99]}, "b": {"speed": [1.2, 1.25, 1.22]}}


CLONES = [REPOSITORY]


def timed(clone, root, args, expect):
    """A command's seconds and peak megabytes. Each project has a cache of its own, which starts empty."""
    cache = {"XDG_CACHE_HOME": f"{root}.cache", "MPLCONFIGDIR": str(root.parent / "fonts")}
    command = [sys.executable if clone == REPOSITORY else clone / ".venv/bin/python", "-m", "benchproof", *args]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    start = time.perf_counter()
    process = subprocess.Popen(command, cwd=root, env=os.environ | cache | {"PYTHONPATH": ""}, **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) != expect:
        sys.exit(f"benchproof {args[0]} failed in {root}.")
    return time.perf_counter() - start, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def show(what, workspace, *args, times=1, expect=0, copy=True):
    roots = [workspace.root, workspace.root.with_suffix(".other")][: len(CLONES)]
    for root in roots[1:] * copy:
        own = shutil.ignore_patterns("site", "docs", "mkdocs.yml")
        shutil.copytree(workspace.root, root, dirs_exist_ok=True, ignore=own)
    tries = [[timed(*pair, args, expect) for pair in zip(CLONES, roots, strict=True)] for _ in range(times)]
    found = [[*map(statistics.median, zip(*own, strict=True))] for own in zip(*tries, strict=True)]
    share = f"  {found[0][0] / found[1][0]:.2f} of its time" if len(found) > 1 else ""
    print(f"{what:<56}{' against'.join(f' {s:7.2f} s {mb:4.0f} MB' for s, mb in found)}{share}", flush=True)


def repository(new):
    """Each version builds its own site, since an older one can't read a newer one's specs."""
    workspace = new("repository")
    for clone, root in zip(CLONES, (workspace.root, workspace.root.with_suffix(".other")), strict=False):
        for name in ("specs", "runs", "docs"):
            shutil.copytree(clone / name, root / name, ignore=shutil.ignore_patterns("reports"))
        shutil.copy(clone / "mkdocs.yml", root)
    show("--help", workspace, "--help", times=5, copy=False)
    show("plan h200-layouts", workspace, "plan", "h200-layouts", times=5, copy=False)
    show("this repository's site, cold", workspace, "build", copy=False)
    show("this repository's site, nothing changed", workspace, "build", times=5, copy=False)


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


def chain(new):
    workspace = new("chain")
    for index in range(16):
        lenders = {f"r{other}": {"from": {"report": f"r{other}", "variant": "a"}} for other in range(index)[-2:]}
        Lab(workspace, f"r{index}").spec(variants={"a": {}} | lenders, page={"charts": []}).run()
    show("the last of 16 reports, each taking from two before it", workspace, "export", "r15")
    show("those 16 reports, cold", workspace, "build")


def claims(new):
    claimed = [{"metric": "output_tok_s", "no_worse_than_pct": 3}]
    lab = Lab(new("claims")).spec({"concurrency": [1, 8, 32]}, claims=claimed)
    for _ in range(200):
        lab.run(**NOISY)
    show("200 runs with a claim, cold", lab.workspace, "build")
    lab.run(**NOISY)
    show("200 runs with a claim, after one more", lab.workspace, "build")


def large_files(new):
    count, draw = 2900, random.Random(1).random
    lists = {"input_lens": [512] * count, "output_lens": [1000] * count, "errors": [""] * count}
    lists |= {"ttfts": [draw() for _ in range(count)], "generated_texts": ["word " * 100] * count}
    lists["itls"] = [[0.02 + draw() / 1000 for _ in range(999)] for _ in range(count)]
    workspace = new("large")
    workspace.write("result.json", json.dumps(vllm(3000, 64, count, (512, 1000)) | lists).encode())
    show("importing 64 MB", workspace, "import", "result.json", "--report", "r")
    for what, text in (
        ("one long list", "workloads:\n  w:\n    concurrency: [" + "1," * 490_000 + "1]"),
        ("31,000 variants", "variants:\n" + "".join(f"  v{n}: {{max_num_seqs: {n}}}\n" for n in range(31_000))),
    ):
        workspace = new(what)
        workspace.write("specs/r.yml", f"version: 1\ntitle: t\n{text}".encode())
        show(f"refusing a spec of 1 MB, with {what}", workspace, "plan", "r", expect=2)


def growth(new):
    lab = Lab(new("growth"))
    for count in range(1, 1001):
        lab.run()
        if count in (10, 100, 1000):
            size = sum(path.stat().st_size for path in lab.workspace.project.runs.rglob("*") if path.is_file())
            print(f"{f'{count:,} runs of 6 rounds':<56} {size / count / 1e3:7.2f} kB a run", flush=True)


SCENARIOS = {
    one.__name__: one for one in (repository, cells, nightly, claims, requests, reports, chain, large_files, growth)
}


def main(folder):
    def new(name):
        (folder / name).mkdir()
        return Workspace(folder / name)

    compileall.compile_dir(REPOSITORY / "generator", quiet=1)  # as pip does when it installs
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", metavar="CLONE", type=Path)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=", ".join(SCENARIOS))
    options = parser.parse_args()
    CLONES.extend([options.against.resolve()] if options.against else [])
    for name in options.scenarios or SCENARIOS:
        SCENARIOS[name](new)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
