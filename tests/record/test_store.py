import gzip
import json
import shutil

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from benchproof.errors import InputError, IntegrityError
from benchproof.record import lineage, reader
from benchproof.record import writer as writing
from benchproof.record.masking import Masker
from benchproof.record.reader import open_run, open_runs
from benchproof.record.types import Cell, Check, Figure, Findings, Request, Round
from benchproof.record.verify import audit
from benchproof.record.writer import RunWriter, exclusive

CELL = Cell(variant="../a b", workload="w", concurrency=2)
ROUND = Round(cell=CELL, number=1, requests=[Request(ttft_us=5, gaps_us=[1, 2]), Request(failure="http")])


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "runs" / "r"


def start(folder):
    return RunWriter.create(folder, "measured", "version: 1\n", Masker(folder.parent.parent))


def finished(folder):
    writer = start(folder)
    writer.begin_round(CELL, 1)
    name = writer.add_round(ROUND)
    writer.close()
    return writer.folder, name


@settings(derandomize=True, deadline=None, database=None, max_examples=20, suppress_health_check=list(HealthCheck))
@given(
    st.lists(
        st.builds(
            Request,
            gaps_us=st.lists(st.integers(0, 2**40)),
            text=st.text('a\n\u2028é"\\'),
            ttft_us=st.integers(0, 2**40),
        )
    ),
    st.floats(allow_nan=False, allow_infinity=False),
)
def test_what_is_written_is_what_is_read(tmp_path_factory, requests, value):
    writer = start(tmp_path_factory.mktemp("p") / "runs" / "r")
    round_ = Round(cell=CELL, number=3, requests=requests, figures=[Figure(metric="power_w", value=value)])
    findings = Findings(
        figures=[Figure(metric="kl", value=None, variant="a", group="g", evidence="stated")],
        checks=[Check(name="json", variant="a", passed=0, total=24)],
    )
    names = writer.add_round(round_), writer.add_findings(findings)
    writer.close()
    run = open_run(writer.folder)
    assert (*run.rounds(), *run.findings()) == ((names[0], round_), (names[1], findings))


def test_a_round_is_plain_json_lines_in_gzip_with_no_date(folder):
    run, name = finished(folder)
    data = (run / name).read_bytes()
    assert name == "rounds/0001-a-b-w-c2-r1.jsonl.gz"
    assert data[4:8] == bytes(4)
    assert [json.loads(line) for line in gzip.decompress(data).splitlines()][1:] == [
        {"ttft_us": 5, "gaps_us": [1, 2]},
        {"failure": "http"},
    ]


def test_a_killed_run_keeps_its_sealed_rounds_and_can_be_continued(folder):
    writer = start(folder)
    writer.add_round(ROUND)
    (writer.folder / "rounds/0002-half.jsonl.gz").write_bytes(b"half")
    with (writer.folder / "SHA256SUMS").open("a") as sums:
        sums.write("0123abc")
    found = audit(folder)
    [run] = found.runs
    assert (found.faults, run.finished, run.unsealed()) == ([], False, ["rounds/0002-half.jsonl.gz"])
    assert [round_ for _, round_ in run.rounds()] == [ROUND]

    again = RunWriter.reopen(run, writer.masker)
    again.add_round(ROUND)
    again.close()
    found = audit(folder)
    assert (found.faults, found.notes, len(list(found.runs[0].rounds()))) == ([], [], 2)


def test_continuing_a_run_deletes_no_file_that_the_user_put_there(folder):
    writer = start(folder)
    (notes := writer.folder / "notes.txt").write_text("The node was rebooted.")
    with pytest.raises(InputError, match=r"notes\.txt is no part of the run"):
        RunWriter.reopen(audit(folder).runs[0], writer.masker)
    assert notes.read_text() == "The node was rebooted."


def test_verifying_names_every_changed_missing_and_extra_file(folder):
    run, name = finished(folder)
    assert audit(folder).faults == []
    (run / name).write_bytes(b"other")
    (run / "journal.jsonl").unlink()
    (run / "rounds/more").write_text("x")
    (run / "spec.yml").write_text("version https://git-lfs.github.com/spec/v1\n")
    faults = {fault.split(": ")[0].split("/", 3)[3]: fault.split(": ")[1] for fault in audit(folder).faults}
    assert faults == {
        name: "changed since it was sealed.",
        "journal.jsonl": "missing.",
        "rounds/more": "extra",
        "spec.yml": "a Git LFS pointer in place of the file. Run `git lfs pull`.",
    }


def test_changed_line_ends_are_told_from_other_changes(folder):
    run, _ = finished(folder)
    (run / "manifest.json").write_bytes((run / "manifest.json").read_bytes().replace(b"\n", b"\r\n"))
    assert "CRLF" in audit(folder).faults[0]


def test_a_later_run_shows_that_an_earlier_one_was_deleted_or_resealed(folder):
    (first, _), _ = finished(folder), finished(folder)
    RunWriter.reopen(open_run(first), Masker(folder)).close()
    assert "changed since run" in audit(folder).faults[0]
    shutil.rmtree(first)
    assert "deleted" in audit(folder).faults[0]
    assert audit(folder, excluded=[first.name]).faults == []


def test_a_manifest_does_not_grow_with_the_runs_and_yet_no_deletion_goes_unseen(folder, monkeypatch):
    monkeypatch.setattr(lineage, "RECENT_RUNS", 2)
    times = (f"2026-01-{day:02}T00:00:00.000Z" for day in range(1, 32))
    monkeypatch.setattr(writing, "now", lambda: next(times))
    runs = [finished(folder)[0] for _ in range(7)]
    assert [len(run.manifest.earlier_runs) for run in open_runs(folder)] == [0, 1, 2, 2, 2, 2, 2]
    RunWriter.reopen(open_run(runs[0]), Masker(folder)).close()
    assert "changed since run" in audit(folder).faults[0]
    for run in runs[:5]:
        shutil.rmtree(run)
    gone = [run.name for run in runs[:5]]
    assert ["counted 3 more" in fault for fault in audit(folder, excluded=gone[3:]).faults] == [True]
    assert audit(folder, excluded=gone).faults == []
    assert lineage.deleted_runs([run.manifest for run in open_runs(folder)], gone) == (gone, 0)


def test_runs_keep_their_order_when_the_clock_goes_back(folder, monkeypatch):
    monkeypatch.setattr(lineage, "RECENT_RUNS", 2)
    earlier = [finished(folder)[0].name for _ in range(5)]
    monkeypatch.setattr(writing, "now", lambda: "2001-01-01T00:00:00.000Z")
    last, _ = finished(folder)
    assert [run.id for run in open_runs(folder)] == [*earlier, last.name]
    assert audit(folder).faults == []


def test_a_newer_format_asks_for_an_upgrade(folder):
    run, _ = finished(folder)
    (run / "manifest.json").write_text('{"format_version": 99}')
    with pytest.raises(InputError, match="Upgrade benchproof"):
        open_run(run)


def test_a_run_cannot_name_or_link_a_file_outside(folder, tmp_path):
    run, name = finished(folder)
    (run / name).rename(tmp_path / "outside")
    (run / name).symlink_to(tmp_path / "outside")
    assert "a link that leads out" in audit(folder).faults[0]
    (run / "SHA256SUMS").write_text(f"{'0' * 64}  ../../../outside\n")
    with pytest.raises(IntegrityError, match="not a hash and the name of a file in this run"):
        open_run(run)


def test_a_round_that_unpacks_too_far_is_refused(folder, monkeypatch):
    run, name = finished(folder)
    monkeypatch.setattr(reader, "MAX_ROUND_MB", 0)
    with pytest.raises(InputError, match="limit"):
        open_run(run).round(name)


def test_two_writers_cannot_share_a_project(folder):
    with exclusive(folder.parent), pytest.raises(InputError, match="Another benchproof"), exclusive(folder.parent):
        pass
