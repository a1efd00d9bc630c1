"""A retracted report keeps its address, says why, and is offered as sound nowhere."""

import csv
import io
import json

import pytest

from benchproof.report.site.render import render
from benchproof.report.site.stamp import run_differences
from tests.support.lab import Lab

REASON = "The *baseline* ran on a throttled GPU"
ESCAPED = "The &#42;baseline&#42; ran on a throttled GPU."
CLAIM = {"variant": "b", "metric": "output_tok_s", "better_by_pct": 10}


@pytest.fixture
def sound(lab):
    lab.spec(claims=[CLAIM]).run(a={"speed": [1, 1.01, 0.99]}, b={"speed": 1.25})
    return lab


def retract(lab, *options, reason=REASON, expect=0):
    return lab.workspace.cli("retract", lab.report, "--reason", reason, *options, expect=expect)


def borrower(lab):
    variants = {name: {"from": {"report": "r", "variant": name}} for name in "ab"}
    lab.workspace.spec("both", title="Both", variants=variants, baseline="a", varies=["max_num_seqs"], claims=[CLAIM])


def test_the_exports_say_so_and_have_no_headline(sound):
    assert sound.export()["headline"] and sound.export()["retractions"] == []
    retract(sound)
    export = sound.export()
    assert [(one["report"], one["reason"]) for one in export["retractions"]] == [("r", REASON)]
    assert export["headline"] is None
    assert {conclusion["certainty"] for conclusion in export["conclusions"]} == {"very-low"}
    assert export["limitations"][0]["code"] == "retracted"
    rows = [*csv.DictReader(io.StringIO(sound.workspace.cli("export", "r", "--format", "csv").stdout))]
    assert len(rows) == 2 and all(REASON in row["retracted"] for row in rows)
    assert "was retracted on" in sound.workspace.cli("export", "r", "--format", "markdown").stdout


def test_the_gate_does_not_pass(sound):
    sound.workspace.cli("gate", "r")
    retract(sound)
    assert REASON in sound.workspace.cli("gate", "r", "--allow-not-shown", expect=1).output


def test_a_report_that_borrows_from_it_is_not_sound_either(sound):
    borrower(sound)
    assert sound.workspace.export("both")["headline"]["certainty"] != "very-low"
    retract(sound)
    export = sound.workspace.export("both")
    assert [one["report"] for one in export["retractions"]] == ["r"]
    assert export["headline"]["certainty"] == "very-low"


def test_undoing_keeps_both_reasons_on_the_record(sound):
    before = sound.export()["headline"]
    retract(sound)
    retract(sound, "--undo", reason="The GPU was sound after all.")
    assert sound.export()["headline"] == before
    assert "retracted" not in sound.limitations()
    assert REASON in (text := sound.limitations()["corrected"]["text"]) and "sound after all" in text
    sound.workspace.cli("gate", "r")


@pytest.mark.parametrize(
    ("options", "reason", "message"),
    [
        ([], " \n", "say why"),
        ([], "x" * 1001, "say why"),
        (["--undo"], REASON, "is not retracted"),
        (["--superseded-by", "r"], REASON, "no other report 'r'"),
    ],
)
def test_a_mistaken_command_writes_nothing(sound, options, reason, message):
    assert message in retract(sound, *options, reason=reason, expect=2).output
    assert not [*sound.workspace.project.runs.glob("r/notice*")]


def test_a_damaged_notice_does_not_reinstate_the_report(sound):
    retract(sound)
    [path] = sound.workspace.project.runs.glob("r/notice*")
    path.write_text(json.dumps({"kind": "retraction"}))
    assert "not a valid notice" in sound.workspace.cli("export", "r", expect=1).output


@pytest.mark.slow
def test_its_pages_say_why_and_the_home_page_has_no_conclusion(sound):
    borrower(sound)
    Lab(sound.workspace, "again").run()
    before = render(sound.workspace.project)
    retract(sound, "--superseded-by", "again")
    after = render(sound.workspace.project)
    pages = {place for place in before.files if place.endswith(".md") and place.startswith(("r/", "both/"))}
    assert len(pages) > 4
    for place in pages:
        assert ESCAPED in after.files[place].decode() and "(../again/index.md)" in after.files[place].decode()
    assert "25%" in before.files[".list"].decode() and "25%" not in after.files[".list"].decode()
    assert "r/preview.png" in before.files and "r/preview.png" not in after.files
    front = after.files["r/index.md"].decode().split("---")[1]
    assert ESCAPED in front and "25%" not in front and "search: {exclude: true}" in front
    # If the notice is deleted, the next version that is published names it.
    [lost] = run_differences(after.stamp, before.stamp.runs)
    assert lost.startswith("runs/r/notice-1-")
