"""A driver in a package of its own, made of the manual's examples word for word."""

import os
from functools import partial

import pytest

from tests.support import packages, stand_in

pytestmark = pytest.mark.slow

example = partial(packages.example, "extending/drivers.md")


def install(workspace):
    stand_in.install(workspace, version="7.1")
    (workspace.root / "bin/vllm").rename(workspace.root / "bin/acme-serve")
    path = os.pathsep.join((str(workspace.root / "bin"), os.environ["PATH"]))
    return packages.install(workspace, "extending/drivers.md") | {"PATH": path}


def test_the_manuals_driver_is_found_and_runs(workspace):
    assert len((example("python") + example("toml")).splitlines()) < 50
    workspace.write("specs/r.yml", example("yaml"))
    running = workspace.spawn(
        "run", "r", "--set=rounds=1", "--set=workloads.chat.output_tokens=2", env=install(workspace)
    )
    _, errors = running.communicate(timeout=60)
    assert running.returncode == 0, errors
    assert [start["args"][-2:] for start in stand_in.starts(workspace)] == [["--slots", "1"], ["--slots", "4"]]
    assert [launch.engine_version for launch in workspace.runs()[0].manifest.launches] == ["7.1", "7.1"]
    assert [row["completed"] for row in workspace.export()["rounds"]] == [8, 8]


def test_a_driver_whose_package_is_broken_is_named(workspace):
    env = install(workspace)
    workspace.write("packages/benchproof_acme.py", "import acme_engine")
    workspace.write("specs/r.yml", example("yaml"))
    running = workspace.spawn("plan", "r", env=env)
    _, errors = running.communicate(timeout=60)
    assert running.returncode == 2
    assert "The driver 'acme' (benchproof_acme:AcmeDriver) can't be imported: No module named 'acme_engine'" in errors
