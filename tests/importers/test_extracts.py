"""A run keeps only what was read of each file, and that is enough to import the same figures again."""

import gzip
import hashlib
import json
import random
import re
import shutil
import string
from pathlib import Path

import pytest

from benchproof.importers import Importer, Row, extracts, reading
from benchproof.importers.parsing.tables import workbook
from benchproof.importers.registry import installed_importers
from benchproof.metrics import METRICS
from benchproof.record import homes
from benchproof.record.types import Cell, Figure
from tests.importers.planted import KINDS
from tests.importers.results import columns, imported, save, settings, vllm

SAMPLES = Path(__file__).parents[3] / "shared" / "samples"
FROZEN = Path(__file__).parents[1] / "frozen" / "format-1"
NO_RESULTS = ("amd-smi", "captures", "flags", "prometheus-vllm", "vllm-log")
ALL_KINDS = ["imported-files", "errors", "questions", "variables", "commands"]


def plant(workspace, kind, seed=0):
    """Writes the files. Returns the arguments that import them, and the words, which are only lower-case letters."""
    chance, words = random.Random(f"{kind} {seed}"), []

    def word():
        words.append("".join(chance.choices(string.ascii_lowercase, k=chance.randint(9, 14))))
        return words[-1]

    files = KINDS[kind](word)
    for name, content in files.items():
        workspace.write(name if name == "map.yml" else f"{kind}/{name}", content)
    return [kind, *["--map", "map.yml"] * ("map.yml" in files)], words


def found(words, workspace, folder="runs"):
    names = " ".join(str(path) for path in (workspace.root / folder).rglob("*"))
    text = (workspace.stored_text(folder) + names).lower()
    return [word for word in words if word in text]


def figures(export):
    rounds = [
        {key: value for key, value in row.items() if key in METRICS or key in Cell.__struct_fields__}
        for row in export["rounds"]
    ]
    return rounds, columns(export["checks"], "variant", "name", "passed", "total")


def import_what_is_kept(workspace, *args):
    """Puts each extract in the place of its file, and imports them as another report."""
    run = workspace.runs()[-1]
    shutil.rmtree(workspace.root / args[0])
    for source in run.manifest.sources:
        assert source.stored or source.kind == "outside" or source.withheld == reading.NOTHING_READ
        if source.stored:
            workspace.write(source.name, run.read(source.stored))
    workspace.cli("import", *args, "--report", "again")
    return workspace.export("again")


@pytest.mark.parametrize("kind", KINDS)
def test_no_private_word_is_stored_and_the_extracts_give_the_same_figures(workspace, kind):
    args, words = plant(workspace, kind)
    export = imported(workspace, *args)
    assert words and found(words, workspace) == []
    hashes = {hashlib.sha256(path.read_bytes()).hexdigest() for path in (workspace.root / kind).rglob("*.*")}
    assert {one["sha256"] for one in export["sources"] if one["kind"] == "import"} == hashes
    assert figures(import_what_is_kept(workspace, *args)) == figures(export)


@pytest.mark.slow
def test_no_private_word_reaches_the_site_in_any_format(workspace):
    words = []
    for kind in KINDS:
        args, own = plant(workspace, kind, seed=1)
        workspace.cli("import", *args, "--report", kind)
        words += own
    formats = {source.format for kind in KINDS for source in workspace.runs(kind)[0].manifest.sources}
    assert set(installed_importers()) - formats == {"inferencex-agentic"}  # a map reads that
    workspace.cli("build")
    assert [found(words, workspace, folder) for folder in ("runs", "specs", "docs", "site")] == [[]] * 4


@pytest.mark.skipif(not SAMPLES.is_dir(), reason="the sample files are not here")
@pytest.mark.slow
@pytest.mark.parametrize(
    "folder", sorted(path.name for path in SAMPLES.glob("*/") if path.is_dir() and path.name not in NO_RESULTS)
)
def test_the_extracts_of_real_files_give_the_same_figures(workspace, folder):
    shutil.copytree(SAMPLES / folder, workspace.root / folder)
    export = imported(workspace, folder, "--skip-bad")
    assert export["rounds"] and figures(import_what_is_kept(workspace, folder)) == figures(export)


def test_an_error_is_kept_only_if_the_spec_discloses_errors(workspace):
    args, words = plant(workspace, "vllm")
    imported(workspace, *args)
    assert [(one.failure, one.error) for one in workspace.rounds()[0].requests[1:]] == [
        ("http", None),
        ("timeout", None),
    ]
    workspace.spec(disclose=["errors"])
    imported(workspace, *args)
    errors = [one.error.split() for one in workspace.rounds()[0].requests[1:]]
    assert sorted(found(words, workspace)) == sorted(error[-1] for error in errors)


def test_questions_and_replies_are_kept_only_if_the_spec_discloses_questions(workspace):
    args, words = plant(workspace, "lm_eval")
    workspace.spec(disclose=["questions"])
    imported(workspace, *args)
    assert len(found(words, workspace)) == 2 * 5  # each case's key, question, target, reply and filtered reply


def test_a_variable_is_hidden_unless_it_is_an_engines_own_and_still_keeps_rows_apart(workspace):
    workspace.write("a.csv", "env.NCCL_ALGO,env.POOL,concurrency,output_tok_s\nRing,left,1,100\nRing,right,1,300\n")
    export = imported(workspace, "a.csv")
    assert columns(export["cells"], "output_tok_s") == [100, 300]
    assert settings(export)["env"] == {"nccl_algo": "Ring", "pool": "REDACTED"}
    assert settings({"runs": imported(workspace, "a.csv", "--show", "pool")["runs"][-1:]})["env"]["pool"] == "left"


@pytest.mark.parametrize("kind", ["vllm", "lm_eval", "workbook", "mapped_table", "table"])
def test_a_file_that_is_taken_over_loses_what_the_spec_does_not_disclose(workspace, monkeypatch, kind):
    args, words = plant(workspace, kind)
    workspace.write(f"{kind}/other.csv", "variant,concurrency,output_tok_s\nother,1,5\n")
    if kind == "mapped_table":
        workspace.write(f"{kind}/other.csv", (workspace.root / kind / "a.csv").read_text().replace("0.3", "0.5"))
    workspace.spec(disclose=ALL_KINDS)
    with monkeypatch.context() as released:
        released.setattr(homes, "_MAY_HAVE_HOME", re.compile(b"(?!)"))
        before = imported(workspace, *args)
    first = workspace.runs()[0]
    workspace.spec()
    after = imported(workspace, f"{kind}/other.csv", *args[1:], "--set", "gpus=2")
    newest = workspace.runs()[1]
    assert newest.manifest.replaces == [first.id] and all(source.stored for source in newest.manifest.sources)
    assert found(words, workspace, newest.folder) == []
    for table, keys in (("rounds", ("source", "ttft_p50_ms", "failed")), ("checks", ("name", "passed"))):
        assert sorted(columns(after[table], *keys), key=str) == sorted(columns(before[table], *keys), key=str)


def test_rows_that_were_read_from_a_hidden_sheet_are_not_taken_over(workspace, monkeypatch):
    args, words = plant(workspace, "workbook")
    workspace.write("other.csv", "variant,concurrency,output_tok_s\nother,1,5\n")
    workspace.spec(disclose=["imported-files"])
    with monkeypatch.context() as released:
        released.setattr(workbook, "_is_hidden", lambda *_: False)
        imported(workspace, *args, "other.csv")
    workspace.spec()
    refused = workspace.cli("import", "other.csv", "--report", "r", "--set", "gpus=2", expect=2)
    assert "workbook/a.xlsx: the new run would take this file over" in refused.stderr and len(workspace.runs()) == 1
    imported(workspace, *args, "other.csv", "--set", "gpus=2")
    assert found(words, workspace, workspace.runs()[1].folder) == []


def test_a_released_import_is_replaced_by_its_extracts_when_it_is_imported_again(workspace):
    shutil.copytree(FROZEN, workspace.root, dirs_exist_ok=True)
    [run], before = workspace.runs("imported"), workspace.export("imported")
    names = [workspace.write(one.name, run.read(one.stored)) for one in run.manifest.sources if one.kind == "import"]
    workspace.cli("import", *names, "--report", "imported")
    assert workspace.runs("imported")[1].manifest.replaces == [run.id]
    assert columns(workspace.export("imported")["cells"], "output_tok_s") == columns(before["cells"], "output_tok_s")


def test_the_site_has_no_home_folder_of_an_older_import(workspace, monkeypatch):
    save(workspace, "a.json", vllm(model_id="/home/erika/models/m"))
    workspace.spec(disclose=["imported-files"])
    with monkeypatch.context() as released:
        released.setattr(homes, "_MAY_HAVE_HOME", re.compile(b"(?!)"))
        workspace.cli("import", "a.json", "--report", "r", "--variant", "a")
    workspace.spec()
    assert found(["erika"], workspace) == ["erika"]
    workspace.cli("build")
    assert found(["erika"], workspace, "site") == []
    assert settings(workspace.export())["model"] == "~/models/m"


@pytest.mark.slow
def test_the_site_has_only_the_hashes_of_a_withdrawn_import(workspace):
    workspace.spec(disclose=["imported-files"])
    save(workspace, "a.json", vllm(note="zanzibar"))
    imported(workspace, "a.json", "--variant", "a")
    [withdrawn] = workspace.runs()
    workspace.cli("build")
    assert found(["zanzibar"], workspace, "site") == ["zanzibar"]
    workspace.spec(disclose=["imported-files"], runs={"exclude": [withdrawn.id]})
    save(workspace, "b.json", vllm(200))
    imported(workspace, "b.json", "--variant", "b")
    workspace.cli("build")
    digest = withdrawn.manifest.sources[0].sha256
    assert found(["zanzibar", digest], workspace, "site") == [digest]


def test_to_withdraw_an_import_does_not_bring_back_the_one_that_it_replaced(workspace):
    save(workspace, "a.json", vllm(client="zanzibar"))
    imported(workspace, "a.json", "--variant", "a")
    imported(workspace, "a.json", "--variant", "a", "--mask", "client")
    first, second = (run.id for run in workspace.runs())
    workspace.spec(runs={"exclude": [second]})
    assert columns(workspace.export()["runs"], "role") == ["replaced", "excluded"]
    workspace.spec(runs={"pin": [first]})
    assert columns(workspace.export()["runs"], "role") == ["shown", "not pinned"]


def test_a_packed_file_has_a_packed_extract(workspace):
    workspace.write("a.json.gz", gzip.compress(json.dumps(vllm(note="unread")).encode()))
    source = imported(workspace, "a.json.gz")["sources"][-1]
    assert json.loads(gzip.decompress(workspace.runs()[0].read(source["stored"]))) == vllm()


def test_files_from_several_homes_are_named_without_their_owners(workspace, tmp_path, monkeypatch):
    monkeypatch.setattr("benchproof.importers.files.HOME", re.compile(rf"{re.escape(str(tmp_path))}/home/[^/]+"))
    paths = [
        save(workspace, tmp_path / f"home/{name}/a.json", vllm(speed)) for name, speed in (("erika", 1), ("max", 2))
    ]
    assert columns(imported(workspace, *paths)["sources"][-2:], "name") == ["~/a.json", "~2/a.json"]


@pytest.mark.parametrize(
    ("text", "short"),
    [
        ("/home/erika/m", "~/m"),
        ("--model=/mnt/nfs/home/erika/m -v /Users/max:/data", "--model=~/m -v ~:/data"),
        ("file:///root/weights/m", "file://~/weights/m"),
        ("C:\\Users\\Erika Muster\\m", "~\\m"),
        ("org/users/m at http://host/home/page and /rooted/m", "org/users/m at http://host/home/page and /rooted/m"),
    ],
)
def test_a_home_folder_of_any_machine_becomes_a_tilde(text, short):
    assert homes.without_homes({"model": [text]}) == {"model": [short]}


def test_a_file_whose_importer_notes_nothing_is_never_published(workspace, monkeypatch):
    class ReadsText(Importer):
        def recognises(self, file):
            return file.text.startswith("speed ")

        def read(self, file):
            yield Row(figures=[Figure(metric="output_tok_s", value=float(file.text.split()[1]))])

    monkeypatch.setitem(installed_importers(), "text", ReadsText())
    monkeypatch.setattr(reading, "extract_of", extracts.extract_of)
    workspace.write("a.txt", "speed 100 by Erika\n")
    assert "disclose: [imported-files]" in workspace.cli("import", "a.txt", "--report", "r").stdout
    assert "Erika" not in workspace.stored_text()
    assert columns(workspace.export()["cells"], "output_tok_s") == [100]
