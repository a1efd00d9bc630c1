"""No text from a spec, a file or a server can steer the terminal."""

import os
import pty
from contextlib import suppress

import pytest

from benchproof.record.types import Case, Check

STEERING = "a\x1b]0;title\x07\x1b[2J\x9b31m\x08\rz"
ACTIVE = set("\x1b\x07\x08\x9b")


def on_a_terminal(workspace, *args):
    ours, theirs = pty.openpty()
    process = workspace.spawn(*args, stdout=theirs, stderr=theirs)
    os.close(theirs)
    shown = b""
    with suppress(OSError):  # Linux ends a terminal's output with an error
        while chunk := os.read(ours, 65536):
            shown += chunk
    os.close(ours)
    assert process.wait() == 0, shown
    return shown.decode()


@pytest.mark.slow
def test_plan_spells_out_a_specs_escape_codes(workspace):
    workloads = {"w": {"dataset": "builtin:chat", "requests": 1}}
    workspace.spec(title=STEERING, engine={"driver": "sim"}, workloads=workloads)
    shown = on_a_terminal(workspace, "plan", "r")
    assert "a\\u001b]0;title\\u0007" in shown
    assert not ACTIVE & set(shown)


def test_a_replys_escape_codes_are_spelled_out_in_csv_and_keep_their_meaning_in_json(lab):
    cases = {name: Case(name="c", passed=name == "a", reason="stored", reply=STEERING) for name in "ab"}
    checks = [
        Check(name="answers", variant=name, passed=int(case.passed), total=1, cases=[case])
        for name, case in cases.items()
    ]
    lab.spec(disclose=["questions"]).run(findings={"checks": checks})
    table = lab.workspace.cli("export", "r", "--format", "csv", "--table", "flips").stdout
    assert "a\\u001b]0;title\\u0007" in table
    assert not ACTIVE & set(table + lab.workspace.cli("export", "r").stdout)
    assert lab.export()["flips"][0]["reply"] == STEERING


@pytest.mark.parametrize("form", ["markdown", "html"])
def test_no_export_has_them(lab, form):
    lab.spec(title=STEERING, page={"charts": []}).run()
    assert not ACTIVE & set(lab.workspace.cli("export", "r", "--format", form).output)


@pytest.mark.slow
def test_a_reader_that_leaves_early_gets_no_complaint(lab):
    lab.run()
    process = lab.workspace.spawn("export", "r", "--table", "requests")
    process.stdout.close()
    assert process.stderr.read() == ""
    process.wait()
