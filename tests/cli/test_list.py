import pytest

from benchproof.record.notices import Notice, write_notice
from tests.support.lab import Lab

CLAIM = {"metric": "output_tok_s", "no_worse_than_pct": 5}


def listed(workspace, *args):
    """Each report's lines, by its name."""
    blocks = workspace.cli("list", *args).stdout.split("\n\n")
    return {block.split()[0].rstrip(":"): " ".join(block.split()) for block in blocks}


def test_runs_have_their_dates_states_and_outcomes_newest_first(lab):
    lab.spec(claims=[CLAIM])
    failed, held = lab.run(b={"speed": 0.8}), lab.run()
    stopped = lab.run(stop="it was interrupted", b={"first": {"failure": "http"}})
    Lab(lab.workspace, "new")
    found = listed(lab.workspace)
    _, *runs = found["r"].split(" runs/r/")
    assert [run.split()[0] for run in runs] == [stopped, held, failed]
    assert runs[0].split()[1] == lab.workspace.runs()[-1].manifest.started[:10]
    assert runs[0].endswith("measured stopped, shown 1 claim not shown; 3 failed requests")
    assert (runs[1].endswith("superseded 1 claim held"), runs[2].endswith("superseded 1 claim failed")) == (True, True)
    assert "Not run yet" in found["new"]


@pytest.mark.slow
def test_a_broken_spec_or_run_hides_nothing_else(workspace):
    runs = {name: [Lab(workspace, name).run() for _ in range(2)] for name in ("damaged", "mistyped", "sound", "stray")}
    workspace.write(f"runs/damaged/{runs['damaged'][0]}/manifest.json", "{")
    workspace.write("specs/mistyped.yml", "version: 1\ntitle: [")
    (workspace.root / "specs/stray.yml").unlink()
    found = listed(workspace)
    assert all(run in found[name] for name, own in runs.items() for run in own)
    assert "unreadable manifest.json: changed since it was sealed" in found["damaged"]
    assert "It can't be shown: specs/mistyped.yml:2" in found["mistyped"]
    assert ("certainty" in found["sound"], "no spec" in found["stray"]) == (True, True)
    workspace.write("specs/sound.yaml", "")
    said = workspace.cli("list").stdout
    assert ("has both" in said, runs["sound"][0] in said) == (True, True)


def test_a_retracted_report_shows_its_reason_and_no_conclusion(lab):
    lab.spec(claims=[CLAIM]).run(b={"speed": 2})
    write_notice(lab.workspace.root / "runs/r", Notice(kind="retraction", number=1, day="2026-01-02", reason="Hot"))
    said = listed(lab.workspace)["r"]
    assert ("retracted on 2026-01-02: Hot." in said, said.endswith("retracted"), "held" in said) == (True, True, False)


def test_a_long_history_is_cut_until_its_report_is_named(lab):
    first, *_ = [lab.spec(rounds=1).run() for _ in range(6)]
    said = listed(lab.workspace)["r"]
    assert (first in said, "And 1 earlier: `benchproof list r`." in said) == (False, True)
    assert first in listed(lab.workspace, "r")["r"]
    assert "no report 'x'" in lab.workspace.cli("list", "x", expect=2).stderr


def test_an_empty_folder_is_told_how_to_start(workspace):
    assert "benchproof init" in workspace.cli("list", expect=2).stderr
