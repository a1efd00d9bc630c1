"""What stands at the top of a report, and in which order."""

from pathlib import Path

import pytest
from pytest import approx

from benchproof import api
from benchproof.record.types import Figure
from benchproof.report.charts.lead import lead_charts
from tests.support.lab import DESIGN, WORKLOAD
from tests.support.site import article, headings

ROOT = Path(__file__).parents[3]
COMMITTED = sorted(folder.name for folder in (ROOT / "runs").iterdir() if folder.is_dir() and folder.name[0] != ".")
NO_CHARTS = {"charts": []}
SLOW_START = {"speed": 1.25, "request": {"ttft_us": 150_000}}
ANSWER = "Take b, at {{ value('output_tok_s', variant='b') }}."


def built(lab):
    lab.workspace.cli("build")
    return article(lab.workspace.root / "site/reports/r/index.html")


def report():
    return api.load("r").analysis


def test_a_failed_claim_stands_before_a_gain(lab):
    lab.spec(claims=[{"metric": "ttft_p50_ms", "no_worse_than_pct": 10}]).run(b=SLOW_START)
    assert str(report().opening).startswith(
        "b fails the author's claim on TTFT p50: it rose from 100 to 150 ms at 4 users, "
        "but the claim allows 10% more than a."
    )
    assert str(report().main_findings[0]).startswith("b is faster than a: 25% more throughput")


def test_a_claim_that_holds_does_not_hide_a_loss(lab):
    lab.spec(claims=[{"metric": "ttft_p50_ms", "at_most": 10_000}]).run(b={"speed": 0.5})
    assert str(report().opening).startswith("b is slower than a")


def test_several_variants_fail_a_claim_in_the_unit_of_its_threshold(lab):
    variants = DESIGN["variants"] | {"c": {"max_num_seqs": 128}}
    lab.spec(variants=variants, claims=[{"metric": "ttft_p50_ms", "no_worse_than_pct": 50}])
    lab.run(b={"speed": 0.25}, c={"speed": 0.2})
    assert "their figures are 4.0× to 5.0× the baseline's, but the claim allows 1.5×." in str(report().opening)


def test_a_failed_claim_on_kl_opens_with_that_chart_and_is_told_once(lab):
    figures = [Figure(metric="kl", value=value, variant=name) for name, value in (("a", 0.01), ("b", 0.25))]
    lab.spec(claims=[{"metric": "kl", "variant": "b", "at_most": 0.05}]).run(findings={"figures": figures})
    assert [chart.name for chart in lead_charts(report())] == ["kl"]
    assert "Fidelity" not in [finding.subject for finding in report().main_findings]


@pytest.mark.slow
@pytest.mark.parametrize(("limit_ms", "is_first"), [(200, True), (120, False)])
def test_the_authors_answer_is_marked_and_stands_below_a_failed_claim(lab, limit_ms, is_first):
    claims = [{"metric": "ttft_p50_ms", "variant": "b", "at_most": limit_ms}]
    lab.spec(answer=ANSWER, claims=claims, page=NO_CHARTS).run(b=SLOW_START)
    top = " ".join(built(lab).get_text().split()).partition("On this page")[2]
    theirs, generated = top.index("The author's answer Take b, at 125"), top.index(report().opening.lead)
    assert (theirs < generated) == is_first


def test_the_chart_shows_the_authors_figure_where_the_conclusion_is_of_another_kind(lab):
    lab.spec(answer="b starts after {{ value('ttft_p50_ms', variant='b') }}.").run(b=SLOW_START)
    [chart] = lead_charts(report())
    assert [(row.label, row.value) for row in chart.shape.rows] == [("a", approx(100)), ("b", approx(150))]


@pytest.mark.parametrize(
    "keys",
    [
        {"answer": ANSWER},
        {
            "answer": "b starts after {{ value('ttft_p50_ms', variant='b') }}.",
            "claims": [{"metric": "output_tok_s", "variant": "b", "at_least": 1000}],
        },
    ],
)
def test_the_conclusion_keeps_its_chart_if_the_author_cites_its_kind_or_a_claim_fails(lab, keys):
    lab.spec(**keys).run(b=SLOW_START)
    assert "throughput" in lead_charts(report())[0].title.lower()


def test_a_bar_is_no_surer_of_a_change_than_the_finding_is():
    layouts = api.load("llama-cpp-layouts", project=ROOT).analysis
    notes = {row.note for chart in lead_charts(layouts) for row in chart.shape.rows if "N-gram" in row.label}
    assert any(change.direction == "worse" and cell.variant == "ngram" for (cell, _), change in layouts.changes.items())
    assert notes == {"no clear change"}


def test_a_finding_does_not_repeat_the_loss_that_the_opening_told(lab):
    lab.run(b=SLOW_START)
    assert "time to the first token rises" in str(report().opening)
    assert not any("first token" in str(finding) for finding in report().main_findings)


def test_a_findings_evidence_is_what_its_sentence_compares(lab):
    lab.spec(variants=DESIGN["variants"] | {"c": {"max_num_seqs": 128}}).run(b={"speed": 1.25}, c={"speed": 2})
    assert "2.0× the throughput of a" in str(report().opening)
    assert [figure.against.cell.variant for figure in report().headline.conclusion.cited] == ["a"]


@pytest.mark.slow
def test_many_cases_go_into_a_table_and_the_end_of_a_long_finding_into_a_fold(lab):
    speeds = {1: 0.8, 2: 1.25, 4: 2}
    workloads = {name: WORKLOAD | {"concurrency": list(speeds)} for name in ("chat", "code")}
    claims = [{"metric": "ttft_p50_ms", "variant": "a", "at_most": 1}]
    lab.spec(workloads=workloads, claims=claims, page=NO_CHARTS, varies=["max_num_seqs", "gpus"])
    lab.run(a={"launch": {"gpu_count": 1}}, b={"speed": lambda c: speeds[c.concurrency], "launch": {"gpu_count": 2}})
    finding = built(lab).select_one(".bp-findings .bp-grid").find_parent("td")
    assert [cell.get_text() for cell in finding.select(".bp-grid tr")[1]] == ["chat", "-20%", "+25%", "2.0×"]
    whole = next(one for one in report().main_findings if one.table)
    assert finding.details.get_text().endswith(whole.sentences[-1])


@pytest.mark.parametrize(
    ("b", "is_graded"), [({"speed": 2}, True), ({}, True), ({"first": {"failure": "http"}}, False)]
)
def test_only_a_statement_about_the_servers_has_a_grade(lab, b, is_graded):
    lab.spec(page=NO_CHARTS).run(b=b)
    assert bool(built(lab).select(".bp-status .bp-badge")) == is_graded


@pytest.mark.parametrize(
    ("a", "told"),
    [
        ({}, "In all, 3 of 48 requests failed, only on b."),
        ({"first": {"failure": "http"}, "only_in_round": 1}, "In all, 4 of 48 requests failed: 3 on b and 1 on a."),
    ],
)
def test_failed_requests_are_put_down_to_their_variants(lab, a, told):
    lab.run(a=a, b={"first": {"failure": "http"}})
    assert lab.alerts().startswith(told)


def test_a_leader_that_lacks_a_load_is_not_taken_to_lose_there(lab):
    lab.spec(workload={"concurrency": [1, 4]}, variants=DESIGN["variants"] | {"c": {"max_num_seqs": 128}})
    lab.run(a={"speed": 2, "skip": lambda cell, number: cell.concurrency == 1}, b={"speed": 1.25})
    assert "a has no result for one user." in str(report().opening)


@pytest.mark.slow
def test_of_equal_changes_the_sentence_and_its_evidence_take_the_same(lab):
    speeds = {1: 0.5, 2: 2, 4: 2}
    claims = [{"metric": "ttft_p50_ms", "variant": "a", "at_most": 1}]
    lab.spec(workload={"concurrency": list(speeds)}, claims=claims, page=NO_CHARTS)
    lab.run(b={"speed": lambda cell: speeds[cell.concurrency]})
    sentence, evidence, *_ = built(lab).select(".bp-findings tbody > tr > td")
    assert "as much at 2 users." in sentence.get_text()
    assert "at 2 users" in evidence.get_text()


@pytest.mark.slow
def test_attempts_are_listed_from_the_second_run(lab):
    lab.spec(page=NO_CHARTS).run()
    assert "Attempts" not in headings(built(lab))
    lab.run()
    assert "Attempts" in headings(built(lab))


@pytest.mark.slow
@pytest.mark.parametrize("name", COMMITTED)
def test_a_committed_report_opens_briefly_and_says_nothing_twice(name):
    found = api.load(name, project=ROOT).analysis
    assert len(str(found.opening).split()) < 45
    assert len(found.main_conclusions) <= 5
    assert not {*found.opening.sentences} & {text for one in found.main_findings for text in one.sentences if text}
