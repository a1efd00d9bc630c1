"""`diff`, on runs whose figures follow from arithmetic."""

import shutil

import pytest

from benchproof.record.notices import Notice, write_notice
from benchproof.record.types import Case, Check
from benchproof.report.diff import diff_runs
from tests.importers.results import save, vllm
from tests.support.lab import Lab
from tests.support.prefill import prefill

NOISE = [1, 1.01, 0.99]


def one(lab, name="a", workload=(), engine=(), **keys):
    return lab.spec(workload, variants={name: dict(engine)}, baseline=None, varies=None, **keys)


def stored(lab, *args, **changes):
    return f"runs/{lab.report}/{lab.run(*args, **changes)}"


def diff(lab, *args, expect=0):
    return " ".join(lab.workspace.cli("diff", *args, expect=expect).output.split())


def test_it_gives_what_moved_why_and_what_differed(lab):
    first = stored(one(lab, engine={"version": "1.0"}), a=prefill(95))
    second = stored(one(lab, engine={"version": "1.1", "args": ["--eager"]}), a=prefill(395))
    said = diff(lab, first, second)
    assert "w, 4 users TTFT p50 100 ms 400 ms +300.0%" in said
    assert ("slower prefill" in said, "version 1.0 1.1" in said, "args not set --eager" in said) == (True,) * 3
    assert ("Moderate certainty" in said, "High" in said, said.count(" turns")) == (True, False, 1)


def test_its_verdict_and_certainty_are_those_of_a_bound_variant(lab):
    first = stored(one(lab), a={"speed": NOISE})
    second = stored(lab, a={"speed": [0.8, 0.82, 0.79]})
    [report] = diff_runs(*(lab.workspace.root / run for run in (first, second))).reports
    [change] = (change for change in report.changes.values() if change.metric == "output_tok_s")
    lab.spec(variants={"then": {"run": first.rpartition("/")[2]}, "a": {}}, baseline="then", varies=None)
    bound = lab.comparison()
    assert (change.verdict, change.low_pct) == (bound["verdict"], pytest.approx(bound["low_pct"]))
    assert report.headline.support.certainty == lab.export()["headline"]["certainty"] == "moderate"
    assert [found.rule.code for found in report.limitations] == ["not-paired"]


def test_each_variant_is_set_against_itself_and_what_one_run_lacks_is_named(lab):
    stored(lab)  # a run that neither is set against does not count as left out
    first = stored(lab.spec({"concurrency": [2, 4]}, variants={"a": {}, "b": {}, "c": {}}))
    second = stored(lab.spec(variants={"a": {}, "b": {}}), b={"speed": 0.5})
    said = diff(lab, first, second)
    assert "1 of 2 cases worse, 1 unchanged." in said
    assert "b w, 4 users throughput 100 tokens/s 50 tokens/s -50.0%" in said
    assert "Only A has the variant c, a / w / concurrency 2 and b / w / concurrency 2." in said
    assert "selected-runs" not in said
    assert "1 case unchanged" in diff(lab, first, second, "--variant", "a")


def test_an_import_of_another_report_is_compared_and_one_round_shows_nothing_surely(lab):
    first = stored(
        one(Lab(lab.workspace, "theirs"), "old", rounds=1), "imported", old={"summary": {"output_tok_s": 80}}
    )
    said = diff(lab, first, stored(one(lab, "new")))
    assert "80 tokens/s 100 tokens/s +25.0% seems better" in said
    assert ("Low certainty" in said, "Under 3 rounds a side" in said) == (True, True)


def test_imports_that_state_no_lengths_are_compared_only_if_their_requests_were_as_long(lab):
    def imported(report, **change):
        return stored(one(Lab(lab.workspace, report)), "imported", manifest={"workloads": {}}, a=change)

    first = imported("first")
    assert "-50.0%" in diff(lab, first, imported("alike", speed=0.5))
    longer = imported("longer", speed=0.5, request={"prompt_tokens": 200, "asked_prompt_tokens": 200})
    assert "The workloads are not known to be the same" in diff(lab, first, longer)


def test_imports_with_unlike_numbers_of_prompts_are_not_called_the_same(lab):
    for report, prompts in (("first", 32), ("second", 16)):
        lab.workspace.cli("import", save(lab.workspace, f"{report}.json", vllm(prompts=prompts)), "--report", report)
    said = diff(lab, *(lab.workspace.runs(report)[0].folder for report in ("first", "second")))
    assert ("requests (16 against 32)" in said, "are the same" in said) == (True, False)


def test_runs_of_two_projects_with_one_id_are_told_apart(lab, monkeypatch, tmp_path):
    monkeypatch.setattr("benchproof.record.writer.secrets.token_hex", lambda size: "ab" * size)
    monkeypatch.setattr("benchproof.record.writer.now", lambda: "2026-01-02T03:04:05.000Z")
    first = stored(one(lab))
    elsewhere = shutil.move(first, tmp_path / first.rpartition("/")[2])
    assert stored(lab, a={"speed": 2}) == first
    assert "100 tokens/s 200 tokens/s +100.0%" in diff(lab, elsewhere, first)


def test_unlike_work_and_failed_requests_give_no_change(lab):
    first = stored(one(lab))
    failing = diff(lab, first, stored(lab, a={"first": {"failure": "http"}}))
    assert ("1 case not comparable" in failing, "B has 3 failed requests" in failing) == (True, True)
    unlike = diff(lab, first, stored(one(lab, workload={"input_tokens": 200}), a={"speed": 0.5}))
    assert ("withheld" in unlike, "w.input_tokens 100 200" in unlike, "-50" in unlike) == (True, True, False)


def test_runs_with_only_checks_are_compared_case_by_case(lab):
    def checked(passed):
        cases = [Case(name=str(n), passed=n < passed, reason="", fingerprint=str(n)) for n in range(60)]
        check = Check(name="answers", variant="a", passed=passed, total=60, cases=cases)
        return stored(one(lab), findings={"checks": [check]}, a={"skip": lambda *_: True})

    said = diff(lab, checked(50), checked(30))
    assert ("answers pass rate 50/60 30/60 -40.0%" in said, "1 case worse" in said) == (True, True)


def test_two_variants_of_one_run_are_paired(lab):
    run = stored(lab, b={"speed": 0.5})
    assert "the same rounds" in diff(lab, run, run, expect=2)
    said = diff(lab, run, run, "--variant", "a=b")
    assert ("High certainty" in said, "max_num_seqs 32 64" in said, "take turns" in said) == (True, True, False)


@pytest.mark.slow
def test_a_large_diff_fits_a_screen_and_all_gives_the_rest(lab):
    def run(speed):
        engine = {"env": {f"VLLM_{n}": str(speed) for n in range(20)}}
        return stored(
            one(lab, workload={"concurrency": [*range(1, 15)], "requests": 14}, engine=engine), a={"speed": speed}
        )

    runs = run(1), run(2)
    lines = lab.workspace.cli("diff", *runs).stdout.splitlines()
    assert (len(lines) <= 40, max(map(len, lines)) <= 120, "14 more settings" in lines[-1]) == (True,) * 3
    assert "env.VLLM_19 1 2" in diff(lab, *runs, "--all")


def test_a_retracted_side_is_named_and_lowers_the_certainty(lab):
    first, second = stored(one(Lab(lab.workspace, "old"))), stored(one(lab), a={"speed": 2})
    write_notice(lab.workspace.root / "runs/old", Notice(kind="retraction", number=1, day="2026-01-02", reason="Hot."))
    said = diff(lab, first, second)
    assert ("The report of A was retracted on 2026-01-02: Hot." in said, "Very low certainty" in said) == (True, True)


def test_what_cannot_be_compared_is_refused_with_the_way_out(lab):
    first = stored(lab)
    assert "there is no such folder" in diff(lab, first, "runs/r/today", expect=2)
    assert f"Its runs are {first}" in diff(lab, "runs/r", first, expect=2)
    other = stored(one(lab, "x", {"concurrency": [2]}))
    assert "`--variant a=x`" in diff(lab, first, other, expect=2)
    assert "has no variant 'y'" in diff(lab, first, other, "--variant", "a=y", expect=2)
    assert "share no workload at the same load" in diff(lab, first, other, "--variant", "a=x", expect=2)
    lab.workspace.write(f"{other}/spec.yml", "version: 1")
    assert "changed since it was sealed" in diff(lab, first, other, expect=1)
