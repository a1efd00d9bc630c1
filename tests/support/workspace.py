"""A project on disk, driven through the command line."""

import gzip
import json
import subprocess
import sysconfig
import textwrap
import time
from pathlib import Path

import psutil
import yaml
from click.testing import CliRunner

from benchproof.cli import cli
from benchproof.project import Project
from benchproof.record.reader import open_runs


class Workspace:
    def __init__(self, root):
        self.root = root
        self.project = Project(root)

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())
        return path

    def spec(self, report="r", **keys):
        data = {"version": 1, "title": "A test", **keys}
        return self.write(f"specs/{report}.yml", yaml.safe_dump(data, sort_keys=False))

    def dataset(self, count=200, name="prompts.jsonl"):
        self.write(name, "".join(json.dumps({"prompt": f"{n} is the question"}) + "\n" for n in range(count)))
        return name

    def cli(self, *args, expect=0):
        """Runs a command in this process. A traceback fails the test."""
        result = CliRunner().invoke(cli, [str(arg) for arg in args], catch_exceptions=False)
        assert result.exit_code == expect, result.output
        return result

    def spawn(self, *args, **options):
        """Starts a command as a process of its own, for signals and for a fresh environment."""
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        # Under `python -m`, an interrupt that lands inside an `exec` makes Python change the exit code.
        program = Path(sysconfig.get_path("scripts"), "benchproof")
        return subprocess.Popen([program, *args], cwd=self.root, **pipes | options)

    def export(self, report="r"):
        return json.loads(self.cli("export", report, "--format", "json").stdout)

    def codes(self, report="r"):
        return [limitation["code"] for limitation in self.export(report)["limitations"]]

    def runs(self, report="r"):
        return open_runs(self.project.runs / report)

    def rounds(self, report="r"):
        """The stored rounds of the newest run."""
        return [round_ for _, round_ in self.runs(report)[-1].rounds()]

    def stored_text(self, folder="runs"):
        """Every file under a folder, unpacked, as one text."""
        paths = (path for path in (self.root / folder).rglob("*") if path.is_file())
        data = (gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes() for path in paths)
        return b"\n".join(data).decode(errors="replace")


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return result


def is_running(pid):
    """A zombie has ended: only its parent has yet to notice."""
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
