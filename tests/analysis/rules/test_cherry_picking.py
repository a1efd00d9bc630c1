"""Ways to a flattering page or a passing gate, each of which must leave a trace."""

import pytest

from benchproof.record.types import Check, Figure, Source
from tests.support.lab import DESIGN, WORKLOAD

CLAIM = {"variant": "b", "metric": "output_tok_s", "no_worse_than_pct": 5}
NEVER = {"skip": lambda *_: True}


def gate(lab, *options, expect):
    return lab.workspace.cli("gate", "r", *options, expect=expect).stdout


def json_check(variant, passed):
    return Check(name="json", variant=variant, passed=passed, total=200)


@pytest.mark.parametrize(
    ("claim", "findings"),
    [
        ({"metric": "pass_rate", "at_least": 0.9}, {"checks": [json_check("a", 200)]}),
        ({"metric": "kl", "at_most": 0.1}, {"figures": [Figure(metric="kl", value=0, variant="a")]}),
    ],
)
def test_a_candidate_whose_check_never_ran_does_not_pass(lab, claim, findings):
    lab.spec(claims=[claim]).run(findings=findings)
    assert "| b" in gate(lab, "--allow-not-shown", expect=1)


def test_choosing_the_pages_metrics_does_not_hide_a_loss(lab):
    lab.spec(page={"metrics": ["ttft_p50_ms"]})
    lab.run(b={"speed": 0.5, "request": {"ttft_us": 50_000}})
    headline = lab.export()["headline"]
    assert (headline["metric"], headline["direction"]) == ("output_tok_s", "worse")
    assert headline["change_pct"] == pytest.approx(-50, abs=0.1)


def test_importing_again_without_the_bad_round_shows(lab):
    def source(digest):
        return [Source(name="results.csv", kind="import", sha256=digest * 64)]

    first = lab.run("imported", b={"first": {"failure": "http"}}, manifest={"sources": source("a")})
    lab.run("imported", manifest={"sources": source("b"), "replaces": [first]})
    assert "87.50 tok/s with 3 failed requests" in lab.limitations()["selected-runs"]["text"]
    assert "the records can't confirm it" in lab.alerts()


def test_a_corrected_map_leaves_no_limitation(lab):
    same = [Source(name="results.csv", kind="import", sha256="a" * 64)]
    first = lab.run("imported", b={"speed": 0.001}, manifest={"sources": same})
    lab.run("imported", manifest={"sources": same, "replaces": [first]})
    assert "selected-runs" not in lab.limitations()


def test_a_key_with_no_effect_does_not_make_a_rerun_another_set_up(lab):
    lab.run(b={"speed": 0.8})
    lab.spec({"slo": {"ttft_ms": 500}}).run()
    assert "selected-runs" in lab.limitations()


def test_a_mistyped_address_is_no_result_of_the_set_up(lab):
    def at(url):
        return {"settings": {"url": url}}

    lab.run(b={"request": {"failure": "connect"}, "launch": at("http://127.0.0.1:1/api")})
    lab.run(b={"launch": at("http://127.0.0.1:1")})
    assert "selected-runs" not in lab.limitations()
    assert "differed in url" in lab.limitations()["other-setups"]["text"]


def test_repeating_a_check_shows_the_earlier_count(lab):
    lab.run(findings={"checks": [json_check("b", 120)]})
    lab.run(a=NEVER, b=NEVER, findings={"checks": [json_check("b", 200)]})
    assert "passed 120/200 (shown: 200/200)" in lab.limitations()["selected-runs"]["text"]


def test_a_rerun_within_the_noise_band_that_turns_a_claim_shows_on_the_page_and_in_the_gate(lab):
    lab.spec(claims=[CLAIM])
    failed = lab.run(b={"speed": 0.945})
    lab.run(b={"speed": 0.955})
    assert f"Run {failed} failed the claim" in lab.limitations()["selected-runs"]["text"]
    assert f"Run {failed} failed the claim" in gate(lab, expect=0)


@pytest.mark.parametrize("bind", [True, False])
def test_binding_or_rerunning_does_not_hide_a_moved_threshold(lab, bind):
    run = lab.spec(claims=[CLAIM]).run(b={"speed": 0.8})
    variants = {name: {"run": run} for name in "ab"} if bind else DESIGN["variants"]
    lab.spec(claims=[CLAIM | {"no_worse_than_pct": 30}], variants=variants)
    if not bind:
        lab.run(b={"speed": 0.8})
    assert "no_worse_than_pct: 5" in lab.limitations()["spec-changed-after-run"]["text"]


def test_bound_variants_alone_cannot_pass_a_gate_for_another_run(lab):
    good, _ = lab.spec(claims=[CLAIM]).run(), lab.run(b={"speed": 0.5})
    lab.spec(claims=[CLAIM], variants={name: {"run": good} for name in "ab"})
    assert "all its results come from other runs" in gate(lab, expect=1)


def test_measuring_only_the_easy_workload_shows(lab):
    lab.spec(workloads={"easy": dict(WORKLOAD), "hard": dict(WORKLOAD)})
    easy = {"skip": lambda cell, _: cell.workload == "hard"}
    lab.run(a=easy, b=easy, manifest={"planned": []})
    assert "b has no result for hard" in lab.limitations()["missing-cells"]["text"]


def test_an_import_of_the_baseline_alone_cannot_pass_a_claim_on_every_variant(lab):
    lab.spec(claims=[{"metric": "output_tok_s", "at_least": 90}]).run("imported", b=NEVER)
    assert "not measured" in gate(lab, expect=1)


@pytest.mark.parametrize(("speed", "code"), [(0.1, 3), (1, 0)])
def test_too_few_rounds_are_forgiven_only_on_the_right_side_of_the_threshold(lab, speed, code):
    lab.spec(claims=[CLAIM], rounds=2).run(b={"speed": speed})
    assert "under 3 rounds" in gate(lab, "--allow-not-shown", expect=code)


def test_a_moved_noise_band_shows_in_the_list_and_rounds_stay_linked_with_no_sections(lab):
    lab.spec(noise_band_pct=30, page={"sections": []}).run()
    lab.workspace.cli("render")
    reports = lab.workspace.root / "docs/reports"
    assert "noise band is set to 30%" in (reports / ".list").read_text()
    assert "(rounds-w.md)" in (reports / "r/index.md").read_text()
