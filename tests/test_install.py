"""Installs benchproof as a user would, outside the checkout, with the newest libraries that fit."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.wheel

ROOT = Path(__file__).parents[1]


def call(*command, cwd, expect=0):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == expect, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    call(sys.executable, "-m", "venv", "env", cwd=folder)
    call(folder / "env/bin/pip", "wheel", "--no-deps", ROOT, cwd=folder)
    call(folder / "env/bin/pip", "install", *folder.glob("benchproof-*.whl"), cwd=folder)
    return folder / "env/bin"


def first_steps(programs, folder):
    project = folder / "mes résultats"
    call(programs / "benchproof", "init", project, cwd=folder)
    for command in (["run", "example", "--set", "rounds=1"], ["build"], ["verify", "--site", "site"]):
        call(programs / "benchproof", *command, cwd=project)
    assert "Simulated" in (project / "site/reports/example/index.html").read_text()
    assert (project / "specs/schema.json").read_bytes() == (ROOT / "generator/benchproof/spec/schema.json").read_bytes()


def test_the_wheel_starts_runs_builds_and_verifies_a_project(programs, tmp_path):
    first_steps(programs, tmp_path)


def test_the_base_install_is_under_500_mb_with_no_torch(programs):
    assert sum(path.lstat().st_size for path in programs.parent.rglob("*")) < 500e6
    assert "torch" not in call(programs / "pip", "list", cwd=programs)


def test_a_missing_extra_names_its_install_command(programs, workspace):
    workloads = {"w": {"dataset": workspace.dataset()}}
    workspace.spec(engine={"driver": "transformers", "model": "."}, workloads=workloads)
    said = call("env", f"PATH={programs}", programs / "benchproof", "run", "r", cwd=workspace.root, expect=2)
    assert "pip install" in said
    assert "transformers[serving]" in said


def test_a_git_address_works_like_the_wheel(programs, tmp_path):
    call(programs / "pip", "install", "--force-reinstall", "--no-deps", f"git+{ROOT.as_uri()}", cwd=tmp_path)
    first_steps(programs, tmp_path)
