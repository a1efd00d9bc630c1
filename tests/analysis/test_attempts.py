"""No way of trying again hides what was tried before."""

import shutil
import subprocess

import pytest

from benchproof.analysis import pipeline
from tests.support.lab import DESIGN, Lab

CLAIM = {"metric": "output_tok_s", "no_worse_than_pct": 5}
OTHER_NAMES = {"variants": {"a": DESIGN["variants"]["a"], "c": DESIGN["variants"]["b"]}}


def outcomes(lab):
    return [(one["run"], [claim["status"] for claim in one["claims"]]) for one in lab.export()["attempts"]]


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"claims": [CLAIM | {"workload": "w"}]}, "claim-changed"),
        ({"claims": [{"metric": "ttft_p50_ms", "at_most": 900}]}, "claim-changed"),
        ({"engine": DESIGN["engine"] | {"env": {"NOTHING": "1"}}}, "selected-runs"),
        ({"engine": DESIGN["engine"] | {"command": ["serve", "{port}", "--quiet"]}}, "selected-runs"),
        (OTHER_NAMES, "selected-runs"),
    ],
)
def test_a_failed_claim_stays_on_the_page_and_in_the_gate(lab, change, code):
    failed = lab.spec(claims=[CLAIM]).run(b={"speed": 0.8})
    passed = lab.spec(**{"claims": [CLAIM], "page": {"charts": []}} | change).run()
    assert outcomes(lab) == [(failed, ["fails"]), (passed, ["holds"])]
    lab.workspace.cli("render")
    gate = lab.workspace.cli("gate", "r").stdout
    assert f"**{code}**" in gate
    for text in (gate, (lab.workspace.root / "docs/reports/r/index.md").read_text()):
        assert "Fails:" in text.partition("Attempts")[2]
    lab.workspace.cli("gate", "r", "--certainty", "high", expect=3)


def test_moving_a_threshold_after_an_import_shows(lab):
    run = lab.spec(claims=[CLAIM]).run("imported", b={"speed": 0.8})
    lab.spec(claims=[CLAIM | {"no_worse_than_pct": 25}])
    assert outcomes(lab) == [(run, ["fails"])]
    assert "no more than 5% worse" in lab.limitations()["claim-changed"]["text"]


def test_importing_again_with_another_column_shows(lab):
    lab.spec(claims=[CLAIM])
    first = lab.run("imported", a={"summary": {"output_tok_s": 100}}, b={"summary": {"output_tok_s": 80}})
    better = {"summary": {"output_tok_s": 100}}
    second = lab.run("imported", manifest={"replaces": [first]}, a=better, b=better)
    assert outcomes(lab) == [(first, ["fails"]), (second, ["holds"])]
    assert f"Import {first} failed the claim" in lab.limitations()["selected-runs"]["text"]


def test_renaming_the_spec_shows(lab):
    lab.spec(claims=[CLAIM]).run(b={"speed": 0.8})
    (lab.workspace.root / "specs/r.yml").unlink()
    renamed = Lab(lab.workspace, "fresh").spec(claims=[CLAIM])
    renamed.run()
    assert [one["report"] for one in renamed.export()["attempts"]].count("r") == 1
    assert "in runs/r, which has no spec, failed the claim" in lab.workspace.cli("gate", "fresh").stdout


def test_hiding_the_set_up_shows(lab):
    lab.spec(claims=[CLAIM], page={"sections": ["results", "figures", "checks", "history"]}).run()
    assert "The author left out Set-up" in lab.workspace.cli("gate", "r").stdout


def test_verify_names_a_run_that_only_gits_history_has(lab):
    lab.run()
    last = lab.run()
    for words in (["init"], ["add", "."], ["-c", "user.name=t", "-c", "user.email=t@example.org", "commit", "-m", "."]):
        subprocess.run(["git", *words], cwd=lab.workspace.root, check=True, capture_output=True)
    assert "history" not in lab.workspace.cli("verify").stdout
    shutil.rmtree(lab.workspace.root / "runs/r" / last)
    assert f"runs/r/{last}: git's history has this run" in lab.workspace.cli("verify").stdout


def test_rerunning_an_open_claim_until_it_holds_shows(lab):
    lab.spec(claims=[{"metric": "output_tok_s", "better_by_pct": 5}]).run(b={"speed": [1.08, 0.9, 1.08]})
    lab.run(b={"speed": 1.08})
    assert "did not show the claim" in lab.workspace.cli("gate", "r", "--certainty", "high", expect=3).stdout


def test_the_gate_on_one_import_names_the_import_before_it(lab):
    failed = lab.spec(claims=[CLAIM]).run("imported", b={"speed": 0.5})
    lab.run("imported")
    assert f"Import {failed} failed the claim" in lab.workspace.cli("gate", "r").stdout


def test_a_sealed_runs_claims_are_judged_once(lab, monkeypatch):
    lab.spec(claims=[{"metric": "output_tok_s", "better_by_pct": 10}])
    lab.run()
    lab.run(b={"speed": 2})
    first, judged, judge = lab.export(), [], pipeline.judge_claim
    monkeypatch.setattr(pipeline, "judge_claim", lambda *both: judged.append(both) or judge(*both))
    assert lab.export() == first
    assert [attempt["claims"][0]["status"] for attempt in first["attempts"]] == ["fails", "holds"]
    assert len(judged) == 1  # for the page itself
