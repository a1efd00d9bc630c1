"""A variant that comes `from` another report."""

import hashlib
from urllib.parse import unquote

import pytest

from benchproof.report import load
from tests.support.lab import DESIGN, Lab
from tests.support.site import article


@pytest.fixture
def other(workspace):
    return Lab(workspace, "other").spec(title="Theirs", limitations=["It was raining."], page={"charts": []})


def borrow(lab, **keys):
    origin = {"report": "other", "variant": "b"} | keys
    return lab.spec(variants={"a": DESIGN["variants"]["a"], "c": {"from": origin}}, page={"charts": []})


@pytest.mark.slow
def test_it_keeps_its_figures_credit_hashes_and_limitations(lab, other):
    hidden = other.run("imported", b={"speed": 0.5})
    other.spec(title="Theirs", limitations=["It was raining."], runs={"exclude": [hidden]}, page={"charts": []})
    run = other.run("imported", manifest={"credit": "By a lab."}, b={"speed": 2})
    borrow(lab).run()
    export, found = lab.export(), lab.limitations()
    assert [(cell["variant"], cell["output_tok_s"]) for cell in export["cells"]] == [("a", 100), ("c", 200)]
    assert [export["runs"][0][key] for key in ("run", "from_report", "credit")] == [run, "other", "By a lab."]
    assert f"In “Theirs”: Run {hidden} is excluded" in found["selected-runs"]["text"]
    assert found["author"]["text"] == "From “Theirs”: It was raining."
    assert {"other-reports", "not-paired"} <= found.keys()
    assert len(export["attempts"]) == 1
    assert len(lab.workspace.cli("export", "r", "--table", "requests").stdout.splitlines()) == 1 + 2 * 3 * 8

    lab.workspace.cli("build")
    rounds = lab.workspace.root / "site/reports/r/rounds-w"
    link = article(rounds / "index.html").find("a", href=lambda href: "raw/other/" in href)
    assert (
        hashlib.sha256((rounds / unquote(link["href"])).read_bytes()).hexdigest() == link.find_next("code").get_text()
    )


@pytest.mark.parametrize(
    ("theirs", "reason"),
    [
        ({"summary": {"output_tok_s": 200}}, "the workloads are not known to be the same"),
        ({"request": {"prompt_tokens": 103}}, "the workloads are not known to be the same"),
        ({"speed": 2}, None),
    ],
    ids=["no counts", "other lengths", "the same lengths"],
)
def test_work_that_is_neither_stated_nor_seen_to_be_the_same_gets_no_ratio(lab, other, theirs, reason):
    other.run("imported", manifest={"workloads": {"w": {}}}, b=theirs)
    borrow(lab).run()
    assert lab.comparison()["reason"] == reason


def test_it_is_not_measured_again(lab, other):
    other.run()
    assert "from report other" in borrow(lab).workspace.cli("plan", "r", "--set", "engine.tokenizer=words").stdout


def test_a_claim_that_failed_there_cannot_be_made_again_with_a_lower_bar_unseen(lab, other):
    other.spec(title="Theirs", claims=[{"metric": "output_tok_s", "better_by_pct": 50}]).run(b={"speed": 1.25})
    variants = {name: {"from": {"report": "other", "variant": name}} for name in "ab"}
    lab.spec(variants=variants, claims=[{"metric": "output_tok_s", "better_by_pct": 10}])
    assert "at least 50% better than a in throughput fails" in lab.limitations()["claim-changed"]["text"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"report": "othr"}, "there is no report 'othr'. Did you mean 'other'?"),
        ({"variant": "z"}, "other has no results for the variant 'z'. Choose from: a, b."),
        ({"workload": "chat"}, "no results for the workload 'chat'"),
        ({"as_workload": "chat"}, "give the `workload` to be renamed"),
        ({"report": "r"}, "in a circle: r, r."),
    ],
)
def test_a_wrong_origin_is_named(lab, other, keys, message):
    other.run()
    assert message in borrow(lab, **keys).workspace.cli("export", "r", expect=2).stderr


def test_it_can_have_no_settings_of_its_own(lab):
    lab.spec(variants={"a": {}, "c": {"from": {"report": "other", "variant": "b"}, "max_num_seqs": 2}})
    assert "so it can't have `max_num_seqs`" in lab.workspace.cli("export", "r", expect=2).stderr


def test_a_report_that_several_take_from_is_analysed_once(workspace, monkeypatch):
    for index in range(6):
        lenders = {f"r{other}": {"from": {"report": f"r{other}", "variant": "a"}} for other in range(index)[-2:]}
        Lab(workspace, f"r{index}").spec(variants={"a": {}} | lenders).run()
    analysed, analyse = [], load.analyse
    monkeypatch.setattr(
        load, "analyse", lambda experiment: analysed.append(experiment.file.report) or analyse(experiment)
    )
    assert len(workspace.export("r5")["cells"]) == 3
    assert analysed == [f"r{index}" for index in range(6)]
