"""How an engine's process is started: under its guard from the first moment, and with nothing else changed."""

import signal
import subprocess
import sys

import pytest

from benchproof.engines.deploy.invocation import Invocation
from benchproof.engines.deploy.process import EngineProcess
from tests.support.workspace import is_running, wait_until

IMPORTS = """
import os, pathlib, signal, subprocess
from benchproof.engines.deploy.invocation import Invocation
from benchproof.engines.deploy.process import EngineProcess
"""
FORK_HOOK = """
os.register_at_fork(after_in_parent=lambda: print("A fork hook ran, where an interrupt is discarded."))
EngineProcess(Invocation(["true"], {}), pathlib.Path()).stop()
"""
KILLED_AT_ONCE = """
class Fatal(subprocess.Popen):
    def __init__(self, command, **options):
        super().__init__(command, **options)
        if "sleep" in command:
            print(self.pid, flush=True)
            os.kill(os.getpid(), signal.SIGKILL)

subprocess.Popen = Fatal
EngineProcess(Invocation(["env", "-i", "sleep", "120"], {}), pathlib.Path())
"""


def run_python(code):
    return subprocess.run([sys.executable, "-c", IMPORTS + code], capture_output=True, text=True, timeout=60)


def output_of(command, env, folder):
    process = EngineProcess(Invocation(command, env), folder)
    process.ending(60)
    process.stop()
    return process.log()


@pytest.mark.slow
def test_starting_an_engine_runs_no_fork_hook(workspace):
    done = run_python(FORK_HOOK)
    assert (done.returncode, done.stdout) == (0, ""), done.stderr


@pytest.mark.slow
def test_an_engine_is_guarded_even_if_benchproof_dies_in_the_moment_of_its_start(workspace):
    done = run_python(KILLED_AT_ONCE)
    assert done.returncode == -signal.SIGKILL, done.stderr
    wait_until(lambda: not is_running(done.stdout))


def test_an_engine_gets_every_variable_no_input_and_the_usual_signals(tmp_path):
    assert "BASH_FUNC_module%%=() { :; }\n" in output_of(["env"], {"BASH_FUNC_module%%": "() { :; }"}, tmp_path)
    assert output_of(["sh", "-c", "cat; echo read; kill -s PIPE $$; echo survived"], {}, tmp_path) == "read\n"


def test_a_program_that_cannot_be_started_is_named(tmp_path):
    assert output_of(["./gone"], {}, tmp_path) == "`./gone` could not be started: No such file or directory.\n"
