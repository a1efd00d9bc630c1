"""Archives, and the files that stand beside results in a folder."""

import hashlib
import io
import json
import tarfile
import zipfile

import pytest

from benchproof.importers.parsing import source
from tests.importers.results import columns, imported, notes, refusal, save, vllm

FILES = {
    "new/c16.json": json.dumps(vllm(900, 16)).encode(),
    "new/c8.json": json.dumps(vllm(600, 8)).encode(),
    "old/c8.json": json.dumps(vllm(500, 8)).encode(),
    "README.md": b"# Results\n",
    "__MACOSX/old/._c8.json": b"\x00\x05",
}
PATTERN = ("--pattern", "{variant}/c{concurrency}.json")
KINDS = ["a.zip", "a.tar", "a.tar.gz"]


def pack(workspace, name, files):
    """A member whose content is text is a link to that path."""
    path = workspace.write(name, b"")
    if name.endswith(".zip"):
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for member, content in files.items():
                entry = zipfile.ZipInfo(member)
                entry.external_attr = (0o120777 if isinstance(content, str) else 0o100644) << 16
                archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
        return name
    with tarfile.open(path, "w:gz" if name.endswith("gz") else "w") as archive:
        for member, content in files.items():
            entry = tarfile.TarInfo(member)
            if isinstance(content, str):
                entry.type, entry.linkname, content = tarfile.SYMTYPE, content, b""
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return name


@pytest.mark.parametrize("name", KINDS)
def test_an_archive_imports_like_its_folder(workspace, name):
    workspace.spec(disclose=["imported-files"])
    export = imported(workspace, pack(workspace, name, FILES), *PATTERN)
    cells = columns(export["cells"], "variant", "concurrency", "output_tok_s")
    assert sorted(cells) == [("new", 8, 600), ("new", 16, 900), ("old", 8, 500)]
    sources = [one for one in export["sources"] if one["kind"] == "import"]
    assert columns(sources, "name") == [f"{name}/new/c8.json", f"{name}/new/c16.json", f"{name}/old/c8.json"]
    for one in sources:
        data = FILES[one["name"].removeprefix(f"{name}/")]
        assert (workspace.runs()[0].read(one["stored"]), one["sha256"]) == (data, hashlib.sha256(data).hexdigest())
    assert hashlib.sha256((workspace.root / name).read_bytes()).hexdigest() in " ".join(notes(workspace))
    for path, data in FILES.items():
        workspace.write(f"unpacked/{path}", data)
    assert "Nothing changed" in workspace.cli("import", "unpacked", "--report", "r", *PATTERN).stdout


@pytest.mark.parametrize("name", KINDS[:2])
def test_a_members_path_leads_nowhere(workspace, tmp_path, name):
    outside = workspace.root / save(workspace, "outside.json", vllm(1))
    files = {"../up.json": FILES["new/c8.json"], "/top.json": FILES["new/c16.json"], "link.json": str(outside)}
    assert f"{name}/link.json: this is a link" in refusal(workspace, pack(workspace, name, files))
    export = imported(workspace, name, "--skip-bad")
    assert sorted(columns(export["rounds"], "output_tok_s")) == [600, 900]
    assert columns(export["sources"][-2:], "name") == [f"{name}/top.json", f"{name}/up.json"]
    assert not list(tmp_path.rglob("up.json"))


def test_a_secret_of_one_member_is_masked_in_the_others(workspace):
    secret = "planted0secret0value"
    results = {"a.json": vllm(api_key=secret), "b.json": vllm(outcome=f"it refused {secret}"), "c.json": vllm(400)}
    name = pack(workspace, "a.zip", {path: json.dumps(one).encode() for path, one in results.items()})
    assert columns(imported(workspace, name)["sources"][-3:], "withheld") == ["it holds a secret"] * 2 + [None]
    assert secret not in workspace.stored_text()


@pytest.mark.parametrize("name", ["a.zip", "a.tar.gz"])
def test_archives_that_unpack_past_the_limit_are_refused(workspace, monkeypatch, name):
    monkeypatch.setattr(source, "MAX_FILE_MB", 1)
    half = b" " * (2**19 + 1)
    pack(workspace, name, {"a.json": half, "b.json": half})
    assert f"{name}: it unpacks to more than the limit of 1 MB" in refusal(workspace, name)
    both = [pack(workspace, f"{n}{name}", {"a.json": half}) for n in (1, 2)]
    assert "The archives unpack to more than the limit of 1 MB" in refusal(workspace, *both)


@pytest.mark.parametrize(("name", "end"), [("a.zip", -30), ("a.tar", 1100), ("a.tar.gz", -10)])
def test_an_archive_that_was_cut_short_is_refused(workspace, name, end):
    path = workspace.root / pack(workspace, name, FILES)
    path.write_bytes(path.read_bytes()[:end])
    assert f"{name}: not a whole" in refusal(workspace, name)


def test_two_members_of_one_name_are_refused(workspace):
    name = pack(workspace, "a.tar", {"a.json": FILES["new/c8.json"], "./a.json": FILES["old/c8.json"]})
    assert "a.tar/a.json: the archive has two files of this name" in refusal(workspace, name)


def test_notes_and_configuration_in_a_folder_are_passed_over_and_named(workspace):
    save(workspace, "out/a.json", vllm())
    workspace.write("out/README.md", "| Card | Price |\n|---|---|\n| H100 | 3.5 |\n")
    workspace.write("out/deploy.yaml", "replicas: {{ count }}\n")
    workspace.write("out/b.yaml", "- {variant: b, concurrency: 8, output_tok_s: 700}\n")
    said = workspace.cli("import", "out", "--report", "r").stdout
    assert "Passed over for their suffixes or content: out/deploy.yaml and out/README.md." in said
    assert sorted(columns(workspace.export()["rounds"], "output_tok_s")) == [500, 700]


def test_results_with_a_mistake_are_not_passed_over(workspace):
    save(workspace, "out/a.json", vllm())
    workspace.write("out/b.yaml", "- {variant: b, output_tok_s: fast}\n")
    assert "out/b.yaml: item 1: output_tok_s: expected a number" in refusal(workspace, "out")


def test_a_folder_with_nothing_else_gets_a_map_for_them(workspace):
    workspace.write("out/a.md", "| Users | Speed |\n|---|---|\n| 1 | 3.5 |\n")
    assert "out/a.md: its format is not a known one, so it needs a map" in refusal(workspace, "out")
