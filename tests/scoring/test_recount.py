"""A build works pass counts and KL out again, and says where it could not."""

import json
import shutil
from pathlib import Path

import pytest
from scipy.stats import entropy

from benchproof.record.masking import Masker
from benchproof.record.types import Case, Check, Expected, Figure, Findings, Launch
from benchproof.record.writer import RunWriter
from benchproof.scoring import fidelity
from tests.support.model_server import chat_model

ROOT = Path(__file__).parents[2]


def stored_check(lab, *cases, passed):
    lab.spec(disclose=["questions"])
    lab.run(findings={"checks": [Check(name="answers", variant="b", passed=passed, total=len(cases), cases=cases)]})
    return lab.export()["checks"][0], lab.limitations()


def case(reply, rule, passed=True, **values):
    return Case(name="c", passed=passed, reason="stored", reply=reply, expected=Expected(rule=rule, values=values))


def test_verdicts_come_from_the_replies_and_not_from_the_stored_count(lab):
    check, limitations = stored_check(
        lab,
        case("#### 18", "marked-number", answer="18"),
        case("#### 17", "marked-number", answer="18"),
        case('{"n": "1"}', "json", schema={"properties": {"n": {"type": "integer"}}}),
        case("It is Oslo.", "contains", passed=False, answer="Oslo"),
        case(None, "marked-choice", answer="A"),
        passed=5,
    )
    assert [one["passed"] for one in check["cases"]] == [True, False, False, True, False]
    assert (check["passed"], check["recomputed"], check["stored_as"]) == (2, True, "5/5")
    assert ("recount-differs" in limitations, "not-recomputed" in limitations) == (True, False)


@pytest.mark.parametrize(
    "odd",
    [
        Case(name="c", passed=True, reason="from an earlier release", reply="x"),
        case("1", "marked-number", answer="1", added_later=2),
        case("1", "json", schema={"$ref": "elsewhere.json"}),
        case("1", "another program"),
        case("I cannot solve this. See page 30", "number", answer="30"),  # as an earlier release judged it
    ],
)
def test_a_case_that_cannot_be_judged_again_keeps_its_verdict_and_is_named(lab, odd):
    check, limitations = stored_check(lab, odd, passed=1)
    assert (check["passed"], check["recomputed"]) == (1, False)
    assert "answers" in limitations["not-recomputed"]["text"]
    assert "recount-differs" not in limitations
    lab.workspace.cli("verify")


def test_masking_a_secret_changes_no_verdict(workspace, serve, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", secret := "a1b2c3d4e5f6g7")
    workspace.write("q.jsonl", json.dumps({"prompt": "p", "schema": {"pattern": "^[a-z0-9]{14}$"}}))
    engine = {"driver": "openai", "model": "m", "url": serve(chat_model(lambda _: f'"{secret}"')).url}
    workspace.spec(engine=engine, checks={"json": {"file": "q.jsonl"}})
    workspace.cli("run", "r")
    (check,) = workspace.export()["checks"]
    assert (check["passed"], check["recomputed"], secret in workspace.stored_text()) == (1, False, False)


@pytest.mark.parametrize(("reference_run", "recomputed"), [(None, True), ("gone", False)])
def test_kl_comes_from_the_stored_scores(workspace, reference_run, recomputed):
    workspace.spec()
    launches = [Launch(id=name, variant=name, mode="attached") for name in "ab"]
    writer = RunWriter.create(workspace.project.runs / "r", "measured", "", Masker(workspace.root), launches=launches)
    for name, logs in {"a": (-0.2876820724517809, -1.3862943611198906), "b": (-0.6931471805599453,) * 2}.items():
        scores = fidelity.Scores(variant=name, text_sha256="", positions=[dict(enumerate(logs))])
        writer.add_file(fidelity.file_name(name), fidelity.packed(scores))
    about = {
        "variant": "b",
        "source": fidelity.file_name("b"),
        "reference_variant": "a",
        "reference_run": reference_run,
    }
    writer.add_findings(Findings(figures=[Figure(metric="kl", value=0.001, evidence="requests", **about)]))
    writer.close()
    (figure,) = workspace.export()["figures"]
    assert figure["value"] == pytest.approx(entropy([0.75, 0.25], [0.5, 0.5]) if recomputed else 0.001)
    assert ("recount-differs" if recomputed else "not-recomputed") in workspace.codes()


@pytest.mark.slow
def test_the_first_releases_run_has_its_kl_recomputed_and_says_that_its_counts_are_not(workspace):
    report = "llama-cpp-quants"
    workspace.write(f"specs/{report}.yml", (ROOT / f"tests/released/specs/{report}.yml").read_bytes())
    shutil.copytree(ROOT / "runs" / report, workspace.root / "runs" / report)
    found = workspace.export(report)
    assert {(one["recomputed"], one["stored_as"]) for one in found["figures"] if one["metric"] == "kl"} == {
        (True, None)
    }
    stored = {one.passed for run in workspace.runs(report) for _, own in run.findings() for one in own.checks}
    assert {one["passed"] for one in found["checks"]} <= stored
    workspace.cli("render")
    assert "Could not be recomputed: json" in (workspace.root / f"docs/reports/{report}/index.md").read_text()
