"""Results of one set-up from different days are a history, and repeats from one sitting are rounds."""

import gzip
import json
import os
from datetime import date, timedelta

import pytest
from pytest import approx

from benchproof.importers.store import draft
from benchproof.record.reader import open_runs
from tests.importers.results import columns, imported, limitation, refusal, save, sglang, vllm

DAYS = [date(2025, 12, 8) + timedelta(weeks=week) for week in range(8)]
STEADY = [1800, 1812, 1791, 1797, 1806, 1794, 1809, 1790]
DROP = [*STEADY[:4], *(round(0.88 * speed) for speed in STEADY[4:])]


def folders(workspace, speeds=DROP, name="{day}/result.json"):
    """Files that don't say when they were measured. They were last changed in the opposite order."""
    names = [name.format(day=day, week=week) for week, day in enumerate(DAYS)]
    for week, speed in enumerate(speeds):
        save(workspace, f"old/{names[week]}", sglang(throughput=speed))
        os.utime(workspace.root / "old" / names[week], (2e9 - week * 1e6,) * 2)
    return [f"old/{name}" for name in names]


def stamped(workspace, speeds=DROP, days=DAYS, name="r", **keys):
    results = (vllm(speed, date=f"{day:%Y%m%d}-020000", **keys) for day, speed in zip(days, speeds, strict=True))
    return save(workspace, f"{name}.jsonl", *results)


def table(workspace, heading, spelling):
    rows = (f"{day:{spelling}},8,{speed}" for day, speed in zip(DAYS, DROP, strict=True))
    return workspace.write("weekly.csv", "\n".join((f"{heading},concurrency,output_tok_s", *rows))).name


def assert_the_drop(export):
    [shift] = export["shifts"]
    assert (shift["started"][:10], shift["change_pct"]) == ("2026-01-05", approx(-12, abs=0.05))
    assert export["headline"]["kind"] == "shift" and "12" in export["headline"]["text"]
    assert [row["started"][:10] for row in export["history"]] == [*map(str, DAYS)]
    assert columns(export["cells"], "rounds", "output_tok_s")[-1] == (1, approx(DROP[-1]))
    assert not {"unstable", "selected-runs", "undated-results"} & {found["code"] for found in export["limitations"]}


@pytest.mark.parametrize(
    "name",
    [
        "{day}/result.json",
        "nightly{day:%Y%m%d}.json",
        "{day:%Y/%m/%d}/result.json",
        "{day:%d-%m-%Y}/result.json",
        "{day:%m_%d_%Y}/result.json",
        "{day:%b %d, %Y}/result.json",
        "{day:%G-W%V}/result.json",
    ],
)
def test_eight_weekly_folders_open_with_their_drop(workspace, name):
    folders(workspace, name=name)
    assert_the_drop(imported(workspace, "old"))


def numbered(workspace, name):
    """Files that state their dates, in folders that only count."""
    for number, (day, speed) in enumerate(zip(DAYS, DROP, strict=True), 1):
        folder = name.format(number=number, day=day)
        save(workspace, f"old/{folder}/result.json", vllm(speed, date=f"{day:%Y%m%d}-020000"))


@pytest.mark.parametrize("name", ["week{number}", "Week {number:02}", "llama_wk-{number}", "W{day:%V}"])
def test_folders_that_number_the_weeks_are_one_setup(workspace, name):
    numbered(workspace, name)
    export = imported(workspace, "old")
    assert_the_drop(export)
    assert len(export["cells"]) == 1


def test_folders_that_number_the_builds_are_one_history(workspace):
    numbered(workspace, "build-{number}04")
    export = imported(workspace, "old")
    assert_the_drop(export)
    assert "build-404 to build-504" in export["headline"]["text"]


def test_a_number_that_is_not_the_week_of_the_year_names_a_variant(workspace):
    for workers, day in zip((16, 32), DAYS, strict=False):
        save(workspace, f"old/w{workers}.json", vllm(100 * workers, date=f"{day:%Y%m%d}-020000"))
    assert columns(imported(workspace, "old")["cells"], "variant") == ["w16", "w32"]


def test_weeks_with_no_date_stay_apart_and_the_user_is_told_why(workspace):
    folders(workspace, DROP[:2], name="week-0{week}/result.json")
    said = workspace.cli("import", "old", "--report", "r").stdout
    assert "Nothing gives a date to week-00 and week-01" in said
    assert columns(workspace.export()["cells"], "variant") == ["week-00", "week-01"]


def test_a_drop_at_every_load_is_told_once(workspace):
    stamped(workspace, name="old/c8")
    stamped(workspace, [speed / 4 * (1 + (speed < 1700) / 44) for speed in DROP], name="old/c1", concurrency=1)
    assert "measurements. It also fell 10% for one user. The records" in imported(workspace, "old")["headline"]["text"]


def test_a_time_in_the_file_comes_before_a_date_in_its_name(workspace):
    assert_the_drop(imported(workspace, stamped(workspace, name="copied-2026-03-01")))


@pytest.mark.parametrize(
    ("heading", "spelling"), [("Date", "%m/%d/%y"), ("run date", "%d.%m.%Y"), ("timestamp", "%FT%T")]
)
def test_a_tables_column_gives_the_dates(workspace, heading, spelling):
    assert_the_drop(imported(workspace, table(workspace, heading, spelling)))


@pytest.mark.parametrize(("heading", "fraction"), [("date", ""), ("Run date", ".25")])
def test_a_spreadsheets_count_of_days_is_a_date(workspace, heading, fraction):
    """In Excel, 8 December 2025 is day 45,999."""
    rows = (f"{45999 + 7 * week}{fraction},8,{speed}" for week, speed in enumerate(DROP))
    workspace.write("weekly.csv", "\n".join((f"{heading},concurrency,output_tok_s", *rows)))
    assert_the_drop(imported(workspace, "weekly.csv"))
    assert workspace.runs()[0].manifest.measured_on == str(DAYS[-1])


def test_dates_that_cannot_be_read_are_not_passed_over_in_silence(workspace):
    workspace.write("t.csv", "date,concurrency,output_tok_s\n7 août,8,100\n14 août,8,200\n")
    assert "Some dates can't be read" in workspace.cli("import", "t.csv", "--report", "r").stdout


def test_rows_that_sum_up_their_rounds_have_a_history_too(workspace):
    rows = (f"{day},8,5,{speed}" for day, speed in zip(DAYS, DROP, strict=True))
    workspace.write("weekly.csv", "\n".join(("date,concurrency,rounds,output_tok_s", *rows)))
    assert columns(imported(workspace, "weekly.csv")["shifts"], "started") == ["2026-01-05"]


@pytest.mark.slow
def test_an_import_each_week_gives_what_one_import_does(workspace, tmp_path):
    """They are outside the project, so all have one name. Weeks with the same figure have the same bytes."""
    for day, speed in reversed([*zip(DAYS, [1800] * 4 + [1584] * 4, strict=True)]):
        (path := tmp_path / str(day) / "result.csv").parent.mkdir()
        path.write_text(f"concurrency,output_tok_s\n8,{speed}\n")
        workspace.cli("import", path, "--report", "r")
    assert columns(workspace.export()["shifts"], "started", "change_pct") == [("2026-01-05", approx(-12))]


def test_a_steady_history_opens_by_saying_so(workspace):
    folders(workspace, STEADY)
    export = imported(workspace, "old")
    assert export["shifts"] == [] and export["headline"]["text"].startswith("No shift was found in 8 measurements")


def test_a_step_that_noise_could_explain_is_named_but_is_no_shift(workspace):
    folders(workspace, [1800, 1890, 1740, 1770, 1590, 1650, 1500, 1600])
    export = imported(workspace, "old")
    assert export["shifts"] == [] and "fell 12% at 8 users on 2026-01-05, but noise" in export["headline"]["text"]


@pytest.mark.parametrize(
    ("times", "rounds"),
    [
        (["0105-233000", "0105-235500", "0106-002000"], [3]),
        (["0105-060000", "0105-230000"], [2]),
        (["0105-235000", "0106-001000", "0106-235000", "0107-001000"], [2, 2]),
        (["0105-120000", "0105-200000", "0106-040000", "0106-120000", "0106-200000"], [3, 2]),
    ],
)
def test_repeats_from_one_sitting_stay_rounds(workspace, times, rounds):
    results = (vllm(500 + number, date=f"2026{time}") for number, time in enumerate(times))
    export = imported(workspace, save(workspace, "a.jsonl", *results))
    assert columns(export["history"] or export["cells"], "rounds") == rounds


@pytest.mark.parametrize(
    ("name", "options"),
    [("{day}/v0.{week}.1.json", ["--pattern", "*/v{version}.json"]), ("{day}_ab12cd{week}/result.json", [])],
)
def test_a_version_that_changes_along_the_dates_is_one_history(workspace, name, options):
    folders(workspace, name=name)
    export = imported(workspace, "old", *options)
    assert_the_drop(export)
    assert ("0.4.1" if options else "ab12cd4") in export["headline"]["text"]


@pytest.mark.parametrize("facts", [("tensor_parallel=1", "tensor_parallel=2"), ("version=1.0", "version=2.0")])
def test_two_named_variants_of_different_days_are_compared(workspace, facts):
    for name, days, speeds, fact in zip("ab", (DAYS[:4], DAYS[4:]), (DROP[:4], DROP[4:]), facts, strict=True):
        export = imported(workspace, stamped(workspace, speeds, days, name), "--variant", name, "--set", fact)
    assert export["shifts"] == [] and export["headline"]["kind"] != "shift"
    [change] = (row["change_pct"] for row in export["comparisons"] if row["metric"] == "output_tok_s")
    assert change == approx(100 * (DROP[7] / DROP[3] - 1))


def test_a_shift_in_the_baseline_is_found_too(workspace):
    imported(workspace, stamped(workspace, name="a"), "--variant", "a")
    export = imported(workspace, stamped(workspace, STEADY, name="b"), "--variant", "b")
    assert columns(export["shifts"], "variant") == ["a"] and export["headline"]["kind"] == "shift"
    assert "It sets b against a." in workspace.cli("export", "r", "--format", "summary").stdout


def test_a_date_in_a_models_name_is_not_when_it_was_measured(workspace):
    save(workspace, "chat-2025-08-06.json", sglang(model="chat-2025-08-06"))
    assert imported(workspace, "chat-2025-08-06.json")["runs"][0].get("measured_on") is None
    assert workspace.rounds()[0].started is None


def test_dates_that_read_two_ways_are_asked_about(workspace):
    workspace.write("t.csv", "date,concurrency,output_tok_s\n01/02/2026,8,100\n02/01/2026,8,200\n03/01/2026,8,300\n")
    assert "--date-order" in refusal(workspace, "t.csv")
    assert columns(imported(workspace, "t.csv", "--date-order", "day-first")["history"], "value") == [200, 300, 100]


def test_an_undated_result_is_named_and_can_be_given_its_day(workspace):
    folders(workspace)
    (workspace.root / "old/2025-12-08").rename(workspace.root / "old/misc")
    assert "old/misc/result.json gives 1800.00" in limitation(
        imported(workspace, "old", "--variant", "a"), "undated-results"
    )
    assert_the_drop(imported(workspace, "--set", "measured_on=2025-12-08", "--where", "file=misc"))


@pytest.mark.parametrize("make", [lambda w: (folders(w), "old")[1], lambda w: table(w, "date", "%F")])
def test_an_import_that_stored_no_dates_with_its_rounds_comes_out_right(workspace, monkeypatch, make):
    with monkeypatch.context() as patch:
        patch.setattr(draft, "with_dates", lambda rows, *_: [draft.replace(row, started=None) for row in rows])
        workspace.cli("import", make(workspace), "--report", "r")
    [run] = open_runs(workspace.project.runs / "r")
    assert not any("started" in json.loads(gzip.decompress(run.read(name))) for name in run.files("rounds"))
    assert_the_drop(workspace.export())
