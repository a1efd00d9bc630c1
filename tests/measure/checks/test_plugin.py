"""A check in a package of its own, made of the manual's examples word for word."""

import json
import re

import pytest

from tests.support import packages
from tests.support.scripted import plain

pytestmark = pytest.mark.slow

PAGE = "extending/checks.md"


def adding(request):
    """It is right unless the sum is 10."""
    total = sum(map(int, re.findall(r"\d+", request.body["messages"][0]["content"])))
    message = {"content": f"It is {11 if total == 10 else total}."}
    return plain(200, json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]}).encode())


@pytest.fixture
def command(workspace, serve):
    workspace.write("specs/r.yml", packages.example(PAGE, "yaml").replace("http://127.0.0.1:8000", serve(adding).url))
    env = packages.install(workspace, PAGE)

    def call(*args, expect=0):
        running = workspace.spawn(*args, env=env)
        said = "".join(running.communicate(timeout=60))
        assert running.returncode == expect, said
        return said

    return call


def test_the_manuals_check_runs_and_its_report_is_rendered_without_it(workspace, command):
    command("run", "r")
    export = workspace.export()
    [check] = export["checks"]
    sums = [sum(map(int, case["name"].split(" + "))) for case in check["cases"]]
    assert (check["name"], check["total"], max(sums) <= 18, 10 in sums) == ("sums", 40, True, True)
    assert [case["passed"] for case in check["cases"]] == [total != 10 for total in sums]
    assert f"{check['passed']}/40" in export["claims"][0]["parts"][0]["evidence"]
    workspace.cli("render")
    assert "| sums |" in (workspace.root / "docs/reports/r/index.md").read_text()


def test_its_keys_are_checked_like_any_other(workspace, command):
    workspace.write(
        "specs/r.yml", packages.example(PAGE, "yaml").replace("cases: 40, largest: 9", "case: 4, largest: x")
    )
    assert command("plan", "r", expect=2).splitlines() == [
        "specs/r.yml:5:10: checks.sums.case: unknown key. Did you mean 'cases'?",
        'specs/r.yml:5:28: checks.sums.largest: expected a whole number, but found "x".',
    ]


def test_without_its_package_it_cannot_be_measured(workspace, command):
    assert "checks.sums: unknown key" in workspace.cli("run", "r", expect=2).stderr


def test_a_check_whose_package_is_broken_is_named(workspace, command):
    workspace.write("packages/benchproof_sums.py", "import abacus")
    assert "The check 'sums' (benchproof_sums:Sums) can't be imported" in command("plan", "r", expect=2)


def test_a_broken_package_does_not_stop_a_spec_that_does_not_use_it(workspace, command):
    workspace.write("packages/benchproof_sums.py", "import abacus")
    workspace.spec(engine={"driver": "sim"}, checks={"json": None})
    assert "json: 24 generated cases" in command("plan", "r")


def test_a_bug_in_a_check_is_named_and_resuming_takes_it_once_mended(workspace, command):
    source = packages.example(PAGE, "python")
    workspace.write("packages/benchproof_sums.py", source.replace("numbers[-1:] ==", "int(answer.text) =="))
    assert re.search(r"check sums, default: ValueError\(.*\), at benchproof_sums.py:\d+", command("run", "r", expect=1))
    assert workspace.export()["checks"] == []
    workspace.write("packages/benchproof_sums.py", source)
    command("run", "r", "--resume")
    assert workspace.export()["checks"][0]["total"] == 40


def test_every_file_that_a_check_reads_is_recorded(workspace, command):
    for name in "ab":
        workspace.write(f"{name}.jsonl", '{"sum": "1 + 2"}\n')
    reading = """
    def prepare(self):
        self.sums = [text for name in "ab" for text in self.read_file(f"{name}.jsonl", lambda line: line["sum"])]

    def questions(self, asker):
        for number, text in enumerate(self.sums):
            yield Question(number, text, lambda answer: "3" in answer.text, {"max_tokens": 7})
"""
    workspace.write(
        "packages/benchproof_sums.py", packages.example(PAGE, "python").partition("\n\ndef judge")[0] + reading
    )
    command("run", "r")
    assert [source.name for source in workspace.runs()[0].manifest.sources] == ["a.jsonl", "b.jsonl"]
    assert workspace.export()["checks"][0]["passed"] == 2
    workspace.write("b.jsonl", '{"total": 3}\n')
    assert "b.jsonl:1: it has no 'sum'." in command("plan", "r", expect=2)
