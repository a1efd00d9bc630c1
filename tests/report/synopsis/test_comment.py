"""The gate's comment and the summary for a chat, on runs whose figures follow from arithmetic."""

import re

import pytest
from markdown_it import MarkdownIt

from benchproof.record.notices import Notice, write_notice
from tests.support.prefill import prefill

SPEED = {"metric": "output_tok_s", "no_worse_than_pct": 5}
PACE = {"metric": "tpot_p50_ms", "no_worse_than_pct": 5}
TTFT = {"metric": "ttft_p50_ms", "no_worse_than_pct": 10}
VERSIONS = {"a": {"version": "1a2b3c4"}, "b": {"version": "5d6e7f8"}}
AWKWARD = "@octocat #12 GH-3 <img src=x> [a](https://x.example) www.x.example :tada: `a` | **b**\n</details><!channel>"


def comment(lab, expect):
    top, _, fold = lab.workspace.cli("gate", "r", expect=expect).stdout.partition("<details>")
    return top, fold


def rows(text):
    return [line.strip("| ").split(" | ") for line in text.splitlines() if line.startswith("| ")][2:]


def chat(lab):
    return lab.workspace.cli("export", "r", "--format", "summary").stdout


def test_one_regression_names_both_builds_and_gives_its_figures_and_cause_once_in_under_120_words(lab):
    lab.spec(variants=VERSIONS, varies=["version"], claims=[PACE, TTFT])
    lab.run(a=prefill(95), b=prefill(395))
    top, fold = comment(lab, 1)
    assert "**b (5d6e7f8)** fails 1 of 2 claims, compared with **a (1a2b3c4)**." in top
    [case, metric, before, after, change, cause, claim], speed = rows(top)
    assert speed[1:4] == ["throughput", "100 tokens/s", "40 tokens/s"]
    assert (case, metric, before, after) == ("w, 4 users", "TTFT p50", "100 ms", "400 ms")
    assert (change.split()[0], cause, claim) == ("**+300.0%**", "slower prefill", "**fails** (limit +10%)")
    assert len(top.split()) < 120
    assert "TTFT p50" not in [row[1] for row in rows(fold)]
    assert ["TPOT p50", "holds (limit +5%)"] in [[row[1], row[-1]] for row in rows(fold)]


def test_a_regression_in_every_case_is_still_short_and_the_fold_says_how_many_more_fail(lab):
    lab.spec({"concurrency": [1, 2, 4, 8]}, variants=VERSIONS, varies=["version"], claims=[SPEED, TTFT])
    lab.run(b={"speed": 0.8})
    top, fold = comment(lab, 1)
    assert ("4 cases worse." in top, len(rows(top)), "(5 failing)" in fold) == (True, 3, True)
    assert len(top.replace("|", "").split()) < 120
    figures = [tuple(row[:2]) for row in (*rows(top), *rows(fold))]
    assert len(figures) == len(set(figures))


def test_cases_are_counted_and_only_those_that_moved_lead(lab):
    lab.spec({"concurrency": [1, 2, 4, 8]}, claims=[SPEED])
    lab.run(b={"speed": lambda cell: {8: 0.8, 4: 1.25}.get(cell.concurrency, 1)})
    top, _ = comment(lab, 1)
    assert "1 of 4 cases worse, 1 better, 2 unchanged." in top
    assert [row[0] for row in rows(top)] == ["w, 8 users", "w, 4 users"]


def test_a_pass_with_no_change_has_no_table_before_its_fold(lab):
    lab.spec(claims=[SPEED])
    lab.run()
    top, _ = comment(lab, 0)
    assert (
        top
        == "### A test: passed\n\n**b** meets the claim, compared with **a**.\n\n1 case unchanged. High certainty.\n\n"
    )


def test_a_loss_that_no_claim_covers_leads_a_pass_and_is_counted_at_every_load(lab):
    lab.spec({"concurrency": [1, 4]}, claims=[SPEED])
    lab.run(b={"request": {"ttft_us": 160_000, "gaps_us": [10_000] * 4}})
    top, _ = comment(lab, 0)
    assert "2 cases both better and worse." in top
    assert {(row[0], row[1]) for row in rows(top)} >= {("w, 1 user", "TTFT p50"), ("w, 4 users", "TTFT p50")}


def test_a_bound_that_is_missed_gives_the_figure_and_the_limit_with_no_baseline(lab):
    lab.spec(variants={"a": {}}, baseline=None, varies=None, claims=[{"metric": "ttft_p50_ms", "at_most": 50}])
    lab.run()
    top, _ = comment(lab, 1)
    [row] = rows(top)
    assert ("**a** fails the claim." in top, row[2][:6], row[-1]) == (True, "100.0 ", "**fails** (limit 50 ms)")


def test_each_metric_that_fails_and_an_engine_that_did_not_start_show_before_the_fold(lab):
    lab.spec(claims=[SPEED, TTFT])
    lab.run(b={"speed": 0.8})
    assert {row[1] for row in rows(comment(lab, 1)[0])} == {"throughput", "TTFT p50"}
    lab.run(b={"skip": lambda *_: True, "launch": {"error": "It exited with code 1."}})
    assert "not measured: it exited with code 1" in comment(lab, 1)[0]


def test_a_threshold_that_was_loosened_after_the_run_shows_before_the_fold(lab):
    lab.spec(claims=[SPEED])
    lab.run(b={"speed": 0.8})
    lab.spec(claims=[SPEED | {"no_worse_than_pct": 25}])
    title = lab.limitations()["spec-changed-after-run"]["title"]
    assert title.lower() in comment(lab, 0)[0].lower()


def test_users_text_stays_text_on_github_and_in_a_chat(lab):
    variants = {"a": {"version": "@a"}, "b": {"title": AWKWARD[:70], "version": AWKWARD[60:]}}
    lab.spec({"title": AWKWARD[40:]}, title=AWKWARD, variants=variants, varies=["version"], claims=[SPEED])
    lab.run(b={"speed": 0.8})
    html = MarkdownIt("commonmark").enable("table").render("<details>".join(comment(lab, 1)))
    ours = {"h3", "p", "strong", "table", "thead", "tbody", "tr", "th", "td", "details", "summary", "ul", "li"}
    assert set(re.findall(r"<(\w+)", html)) <= ours
    assert html.count("</details>") == 1
    assert '<td style="text-align:right">80 tokens/s</td>' in html
    assert not re.search(r"@\w|#\d|GH-\d|://|www\.|:tada:", html)
    assert "@octocat #12 GH-3 &lt;img src=x&gt;" in html.replace("\u200b", "")
    assert not re.search(r"@\w|<[!\w/]|\]\(", chat(lab))


@pytest.mark.slow
def test_a_huge_run_with_long_names_fits_a_comment_and_a_message(lab):
    name = "@é|" * 60
    variants = {f"v{n}": {"title": f"{n}{name}", "max_num_seqs": 9 + n} for n in range(12)}
    lab.spec({"title": name, "concurrency": [1, 2, 4, 8]}, title=name, variants=variants, baseline="v0", claims=[SPEED])
    lab.run(**{f"v{n}": {"speed": 0.5} for n in range(1, 12)})
    top, fold = comment(lab, 1)
    assert len((top + fold).encode()) < 60_000
    assert ("44 cases worse" in top, "too long for a comment" in fold, fold.endswith("</details>\n")) == (True,) * 3
    assert len(chat(lab)) < 2000


def test_the_summary_has_the_opening_and_the_same_rows_in_plain_text(lab):
    lab.spec(variants=VERSIONS, varies=["version"], claims=[TTFT])
    assert "no results yet" in chat(lab)
    lab.run(a=prefill(95), b=prefill(395))
    title, opening, builds, row, *_, trust = chat(lab).splitlines()
    assert (title, lab.export()["headline"]["text"] in opening) == ("A test", True)
    assert builds == "It sets b (5d6e7f8) against a (1a2b3c4). 1 case worse."
    assert row == "• w, 4 users: TTFT p50 100 ms → 400 ms (+300.0%); cause: slower prefill; claim fails"
    assert "certainty" in trust


def test_a_retracted_report_passes_no_gate_and_its_exports_say_so(lab):
    lab.spec(claims=[SPEED])
    lab.run(b={"speed": 2})
    write_notice(
        lab.workspace.root / "runs/r", Notice(kind="retraction", number=1, day="2026-01-02", reason="Bad clock")
    )
    said = "This report was retracted on 2026-01-02: Bad clock."
    assert said in lab.workspace.cli("gate", "r", expect=1).stderr
    assert chat(lab) == f"A test\n{said}\n"
    assert said in lab.workspace.cli("export", "r", "--format", "markdown").stdout
