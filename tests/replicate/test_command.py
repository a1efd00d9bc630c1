"""From another project to a run and a page of the user's own."""

import json

import pytest

from benchproof.record.hashes import sha256
from benchproof.record.notices import Notice, write_notice
from benchproof.spec.load import load_spec
from tests.support.lab import Lab

PLANTED = {"speed": [2, 2.01, 1.99]}


def files_of(root):
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in root.rglob("*") if path.is_file()}


def store_again(workspace, **changes):
    """A later run of the replication's spec, with made-up rounds."""
    spec = workspace.project.spec_path("r")
    text, lab = spec.read_bytes(), Lab(workspace)
    spec.write_bytes(text)
    lab.run(**changes)


def replication(workspace, report="r"):
    return next(found for found in workspace.export(report)["conclusions"] if found["kind"] == "replication")


@pytest.mark.slow
def test_a_planted_report_at_a_git_address_is_not_replicated(workspace, theirs):
    theirs.workspace.dataset(name="specs/data/prompts.jsonl")
    claims = [{"variant": "b", "metric": "output_tok_s", "better_by_pct": 50}]
    theirs.spec(
        {"dataset": "specs/data/prompts.jsonl", "input_tokens": None},
        claims=claims,
        about="My own words.",
        answer="My own words.",
    )
    run, commit = theirs.run(b=PLANTED), theirs.commit()
    before = files_of(theirs.root)

    said = workspace.cli("replicate", theirs.root.as_uri(), "r", "--yes", "--set", "rounds=5").stdout
    assert "They found +100.0%, and this run " in said
    assert "rounds: 3 there, 5 here" in said
    store_again(workspace, b={"speed": [1, 1.01, 0.99, 1, 1]})  # so that no verdict turns on this machine's noise

    found = replication(workspace)
    assert workspace.export()["headline"]["replicated"] == found["replicated"] == "no"
    assert [retest["replicated"] for retest in found["retests"]] == ["no", "no"]
    assert "they found +100.0%, and this run 0.0%" in found["text"]
    assert {"scope": "report", "names": [], "key": "rounds", "theirs": "3", "ours": "5"} in found["differences"]
    assert "dataset" not in {difference["key"] for difference in found["differences"]}
    assert (found["original"]["commit"], found["original"]["author"]) == (commit, "Their Author")
    assert found["original"]["runs"] == {f"r/{run}": sha256(before[f"runs/r/{run}/SHA256SUMS"])}
    assert found["original"]["spec_sha256"] == sha256(before["specs/r.yml"])
    assert files_of(theirs.root) == before

    theirs.root.rename(theirs.root.with_name("gone"))
    workspace.cli("render")
    page = (workspace.project.pages / "r/index.md").read_text()
    places = [page.index(text) for text in ("not replicated", "Not replicated", "What differed", commit)]
    assert places == sorted(places)
    assert "My own words" not in page
    assert "benchproof replicate SOURCE r\n" in page

    sealed = workspace.runs()[0].folder / "original.json"
    sealed.write_text(sealed.read_text().replace("Their Author", "Another"))
    assert "original.json: changed since it was sealed" in workspace.cli("verify", expect=1).output


def test_with_no_terminal_and_no_yes_nothing_is_done(workspace, theirs):
    theirs.run()
    said = workspace.cli("replicate", theirs.root, "r", expect=2).output
    assert theirs.server.url in said
    assert "add --yes" in said
    assert (theirs.server.connections, list(workspace.root.iterdir())) == (0, [])


def test_an_altered_original_is_refused(workspace, theirs):
    run = theirs.run()
    altered = next((theirs.root / "runs/r" / run / "rounds").iterdir())
    altered.write_bytes(altered.read_bytes() + b"\0")
    assert "changed since it was sealed" in workspace.cli("replicate", theirs.root, "r", "--yes", expect=1).output
    assert (theirs.server.connections, list(workspace.root.iterdir())) == (0, [])


def test_the_users_own_report_of_that_name_stays_and_each_attempt_is_kept(lab, workspace, theirs):
    lab.run()
    workspace.write("prompts.jsonl", '{"prompt": "mine"}\n')
    theirs.spec({"dataset": theirs.workspace.dataset(), "input_tokens": None}, rounds=1).run()
    before = files_of(workspace.root)
    for _ in range(2):
        workspace.cli("replicate", theirs.root, "r", "--yes")
    assert before.items() <= files_of(workspace.root).items()
    assert list(workspace.project.reports()) == ["r-replication", "r"]
    assert len(workspace.runs("r-replication")) == 2
    assert all("is the question" in request.body["prompt"] for request in theirs.server.received if request.body)


def test_a_run_that_cannot_begin_leaves_nothing_behind(workspace, theirs):
    theirs.spec({"dataset": theirs.workspace.dataset(), "input_tokens": None}, {"api_key_env": "NOT_SET_HERE"}).run()
    assert "Nothing was started" in workspace.cli("replicate", theirs.root, "r", "--yes", expect=2).output
    assert list(workspace.root.iterdir()) == []


def test_the_stored_spec_has_the_users_changes_and_none_of_their_secrets(workspace, theirs, serve):
    theirs.spec(rounds=1, disclose=["variables", "errors"], store_text=True, masking={"show": ["Authorization"]}).run()
    mine, secret = serve(theirs.server._script), "sk-Zk3p9Qw7Lm2Xv8Rt5Yb1"
    changes = ("--set", f"engine.url={mine.url}", "--set", f"engine.headers.Authorization=Bearer {secret}")
    said = workspace.cli("replicate", theirs.root, "r", "--yes", *changes).output
    assert mine.received[-1].headers["authorization"] == f"Bearer {secret}"
    assert theirs.server.connections == 0
    assert secret not in said + workspace.stored_text(".")
    spec = load_spec(workspace.project, "r").spec
    assert (spec.disclose, spec.masking.show, spec.store_text) == ([], [], False)
    assert spec.variants["a"].engine.url == mine.url
    assert "`disclose`, `store_text` and `masking.show`" in said


def test_their_word_on_their_hardware_is_not_said_of_the_users(workspace, theirs):
    theirs.spec(engine={"hardware": "8x H200"}, rounds=1).run()
    workspace.cli("replicate", theirs.root, "r", "--yes")
    [hardware] = (found for found in replication(workspace)["differences"] if found["key"] == "hardware")
    assert (hardware["theirs"], hardware["ours"]) == ("8x H200", None)


def test_a_folder_that_differs_from_its_commit_says_so(workspace, theirs):
    theirs.run()
    commit = theirs.commit()
    assert f"{commit[:12]} by Their Author. " in workspace.cli("replicate", theirs.root, "r", expect=2).output
    theirs.run()
    assert "with changes that were not committed" in workspace.cli("replicate", theirs.root, "r", expect=2).output


@pytest.mark.slow
def test_an_address_can_name_a_commit_and_a_lost_run_is_told(workspace, theirs):
    theirs.run()
    lost = theirs.run()
    first = theirs.commit()
    theirs.git("rm", "-r", f"runs/r/{lost}")
    theirs.commit()
    address = theirs.root.as_uri()
    assert f"history has the run {lost}" in workspace.cli("replicate", address, "r", expect=2).output
    said = workspace.cli("replicate", f"{address}#{first}", "r", expect=2).output
    assert "Verified: 2 runs" in said
    assert "history has" not in said
    assert "no commit, tag or branch 'v9'" in workspace.cli("replicate", f"{address}#v9", "r", expect=2).output


def test_findings_that_the_spec_would_not_measure_are_told_beforehand(workspace, theirs):
    theirs.run(b=PLANTED)
    note = "measures no cell of 1 of their 1 findings"
    assert note not in workspace.cli("replicate", theirs.root, "r", expect=2).output
    assert note in workspace.cli("replicate", theirs.root, "r", "--set=workloads.w.concurrency=2", expect=2).output


def test_a_bound_variant_is_measured_once_it_is_set_free(workspace, theirs):
    theirs.spec(variants={"a": {}, "old": {"run": theirs.run(), "run_variant": "b"}})
    assert "2 cells" in workspace.cli("replicate", theirs.root, "r", "--set=variants.old={model: n}", expect=2).output


def test_a_retraction_and_the_settings_that_they_measured_with_are_told(workspace, theirs):
    theirs.run(manifest={"overrides": ["engine.model=other"]})
    write_notice(theirs.root / "runs/r", Notice(kind="retraction", number=1, day="2026-01-02", reason="A bad cable"))
    said = workspace.cli("replicate", theirs.root, "r", expect=2).output
    assert "retracted on 2026-01-02: A bad cable" in said
    assert "  other  (model" in said


@pytest.mark.parametrize(
    ("source", "report", "cause"),
    [
        ("../nowhere", "r", "there is no such folder"),
        ("../theirs/runs", "r", "no specs/ folder"),
        ("../theirs", "s", "no report 's'"),
        ("../theirs", "empty", "has no results"),
        ("../theirs", "bound", "--set 'variants.old={"),
        (".", "r", "never changes"),
    ],
)
def test_what_cannot_be_replicated_is_refused_with_its_cause(workspace, theirs, source, report, cause):
    theirs.run()
    theirs.report = "empty"
    theirs.spec()
    theirs.report = "bound"
    run = theirs.spec().run()
    theirs.spec(variants={"a": {}, "old": {"run": run, "run_variant": "b"}})
    assert cause in workspace.cli("replicate", source, report, "--yes", expect=2).output
    assert list(workspace.root.iterdir()) == []


@pytest.mark.slow
def test_an_extension_is_judged_against_the_same_original(workspace, theirs):
    theirs.run(b=PLANTED)
    workspace.cli("replicate", theirs.root, "r", "--yes", "--set", "rounds=1")
    assert replication(workspace)["replicated"] == "open"
    workspace.cli("run", "r", "--extend", "2")
    found = replication(workspace)
    assert "rounds" not in {difference["key"] for difference in found["differences"]}
    assert found["original"]["runs"] == json.loads(workspace.runs()[0].read("original.json"))["runs"]


def test_a_simulation_cannot_replicate_a_measurement(workspace, theirs):
    theirs.spec({"requests": 4}).run(b=PLANTED)
    workspace.cli("replicate", theirs.root, "r", "--yes")
    simulated = {"launch": {"simulated": True}}
    store_again(workspace, a=simulated, b=simulated | PLANTED)
    found = replication(workspace)
    assert (found["replicated"], found["retests"][0]["why"]) == ("open", "simulated")
