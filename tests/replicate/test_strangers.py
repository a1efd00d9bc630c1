"""Until the user agrees, nothing of a stranger's runs, nothing of the user's is read, and nothing is left unsaid."""

import json
import os
import pty
import subprocess
from pathlib import Path

import pytest
from msgspec import inspect

from benchproof.project import Project
from benchproof.replicate import reach
from benchproof.replicate.own_spec import adopted, as_file, as_yaml
from benchproof.replicate.source import public_address
from benchproof.spec.checks import Checks
from benchproof.spec.engine import Engine
from benchproof.spec.load import load_spec
from benchproof.spec.workload import Workload
from tests.support.scripted import plain

REPOSITORY = Project(Path(__file__).parents[2])


def asked(workspace, source):
    """The lines under each heading of what is shown."""
    said = workspace.cli("replicate", source, "r", expect=2)
    assert "add --yes" in said.stderr, said.output
    blocks = (block.splitlines() for block in said.stdout.split("\n\n"))
    return {lines[0].split()[0]: "\n".join(lines[1:]) for lines in blocks}


def test_each_command_address_variable_and_file_is_shown(workspace, theirs, monkeypatch):
    theirs.workspace.write("deploy/up.sh", "#!/bin/sh\necho $IN_A_SCRIPT ~/in-a-script\n").chmod(0o755)
    lines = [{"prompt": "What is it?", "image": name} for name in ("cat.png", "~/mine.png", "../../../../up.png")]
    theirs.workspace.write("data/p.jsonl", "\n".join(map(json.dumps, lines)))
    theirs.workspace.write("data/cat.png", "a picture")
    engine = {
        "url": f"{theirs.server.url}/?key=${{IN_A_QUERY}}",
        "up": "./deploy/up.sh {version} $IN_A_COMMAND",
        "down": ["stop", "--all"],
        "version": "hidden-in-a-key",
        "api_key_env": "THE_KEY",
        "ca_file": "~/ca.pem",
        "power_exporter": {"url": "http://127.0.0.1:9/metrics"},
    }
    checks = {"lm_eval": {"tasks": ["t"], "executable": "their-eval"}, "answers": {"file": "../answers.jsonl"}}
    theirs.spec({"dataset": "data/p.jsonl", "input_tokens": None, "api": "chat"}, engine, checks=checks).run()
    monkeypatch.setenv("THE_KEY", "the-value-of-the-key")
    shown = asked(workspace, theirs.root)
    expected = {
        "Commands": ("/deploy/up.sh hidden-in-a-key $IN_A_COMMAND", "stop --all", "their-eval --tasks=t"),
        "Addresses": (theirs.server.url, "http://127.0.0.1:9/metrics"),
        "Variables": ("IN_A_QUERY", "IN_A_COMMAND", "THE_KEY", "IN_A_SCRIPT"),
        "Local": ("~/ca.pem", "../answers.jsonl", "~/mine.png", "  up.png", "~/in-a-script"),
        "Their": ("deploy/up.sh  (a program)", "data/p.jsonl", "data/cat.png"),
    }
    assert [text for heading, texts in expected.items() for text in texts if text not in shown[heading]] == []
    assert "the-value-of-the-key" not in str(shown)


def text_keys(kind, path=()):
    """The path of each key of the model that can hold free text."""
    if isinstance(kind, inspect.Metadata):
        yield from text_keys(kind.type, path)
    elif isinstance(kind, inspect.UnionType):
        yield from (found for option in kind.types for found in text_keys(option, path))
    elif isinstance(kind, inspect.StructType):
        yield from (found for field in kind.fields for found in text_keys(field.type, (*path, field.name)))
    elif isinstance(kind, inspect.ListType):
        yield from text_keys(kind.item_type, path)
    elif isinstance(kind, inspect.DictType):
        yield from text_keys(kind.value_type, (*path, "name"))
    elif isinstance(kind, inspect.StrType | inspect.AnyType):
        yield path


def test_no_text_of_the_model_can_go_unseen(workspace, theirs, monkeypatch):
    theirs.run()
    paths = {path for section in (Engine, Workload, Checks) for path in text_keys(inspect.type_info(section))}
    texts = {path: f"text-{number}-of-theirs" for number, path in enumerate(sorted(paths))}
    assert len(texts) > 60
    monkeypatch.setattr(reach, "_texts", lambda spec: texts.items())
    shown = str(asked(workspace, theirs.root))
    assert [path for path, text in texts.items() if text not in shown] == []


@pytest.mark.parametrize("text", ["\n  none\n", "\r", "\x1b[2K", "\u202e", "\u2028", "\x85", " " * 200])
def test_their_text_cannot_forge_a_line(workspace, theirs, text):
    theirs.spec(engine={"up": f"start{text}more", "down": "stop"}, title=f"A{text}B"[-200:]).run()
    said = workspace.cli("replicate", theirs.root, "r", expect=2).stdout
    [line] = (line for line in said.splitlines() if line.startswith("  start"))
    assert "more" in line
    assert all(line.isprintable() and " " * 10 not in line for line in said.split("\n"))


@pytest.mark.parametrize("by_address", [True, False])
def test_no_hook_filter_or_submodule_runs(workspace, theirs, tmp_path, monkeypatch, by_address):
    mark = tmp_path / "ran"
    script = theirs.workspace.write("hooks/post-checkout", f"#!/bin/sh\ntouch '{mark}'\n")
    script.chmod(0o755)
    theirs.workspace.write(".gitattributes", "* filter=marking\n")
    theirs.workspace.write(".gitmodules", f'[submodule "s"]\npath = s\nurl = {theirs.server.url}/s\n')
    theirs.workspace.write("specs/templates/about.md.j2", "{{ this does not parse")
    theirs.run()
    theirs.git("update-index", "--add", "--cacheinfo", f"160000,{theirs.commit()},s")
    theirs.git("commit", "--message", "Add a submodule")
    settings = {"core.hooksPath": "hooks", "submodule.recurse": "true", "log.showSignature": "true"}
    settings |= dict.fromkeys(("filter.marking.smudge", "filter.marking.clean", "core.fsmonitor"), str(script))
    for key, value in settings.items():
        theirs.git("config", "--file", tmp_path / "config" if by_address else ".git/config", key, value)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    asked(workspace, theirs.root.as_uri() if by_address else theirs.root)
    assert (mark.exists(), theirs.server.connections) == (False, 0)


@pytest.mark.parametrize("by_address", [True, False])
def test_no_link_is_followed_out_of_their_project(workspace, theirs, tmp_path, by_address):
    (private := tmp_path / "private.jsonl").write_text('{"prompt": "private"}\n')
    theirs.spec({"dataset": "p.jsonl", "input_tokens": None}).run()
    (theirs.root / "p.jsonl").symlink_to(private)
    theirs.commit()
    source = theirs.root.as_uri() if by_address else theirs.root
    shown = asked(workspace, source)
    assert "Their" not in shown
    assert "p.jsonl is not copied, as it is a link that leads out" in shown["Notes"]
    (theirs.root / "runs/r/notice-1-a.json").symlink_to(private)
    theirs.commit()
    assert "leads outside the project" in workspace.cli("replicate", source, "r", expect=2).output


def test_no_file_of_the_users_is_opened_before_they_agree(workspace, theirs, monkeypatch):
    names = ("mine.jsonl", "mine.pem", "mine.json", "mine.yml")
    for name in names:
        workspace.write(name, "{}")
    engine = {"ca_file": "mine.pem", "model_config": "mine.json", "up": "start mine.yml", "down": "stop"}
    theirs.spec({"dataset": str(workspace.root / "mine.jsonl"), "input_tokens": None}, engine).run()
    opened, open_path = [], Path.open
    monkeypatch.setattr(Path, "open", lambda path, *a, **k: opened.append(path.name) or open_path(path, *a, **k))
    local = asked(workspace, theirs.root)["Local"]
    assert "r.yml" in opened
    assert [name for name in names if name in opened or name not in local] == []


def test_their_files_never_take_a_place_that_means_something(workspace, theirs):
    names = ("mkdocs.yml", "specs/templates/about.md.j2", "benchproof/__init__.py", ".github/workflows/w.yml")
    for name in names:
        theirs.workspace.write(name, "theirs")
    theirs.spec(engine={"version": " ".join(names)}, rounds=1).run()
    workspace.cli("replicate", theirs.root, "r", "--yes")
    assert sorted(path.name for path in workspace.root.iterdir()) == ["runs", "specs"]
    assert sorted(path.name for path in workspace.project.specs.iterdir()) == ["originals", "r.yml"]


@pytest.mark.parametrize(
    ("address", "stored"),
    [
        ("https://me:s3cret@git.example/a/b.git", "https://git.example/a/b.git"),
        ("https://s3cret@git.example/a?private_token=s3cret", "https://git.example/a"),
        ("https://me:s3/cr@t@git.example/a", "https://git.example/a"),
        ("git@git.example:a/b.git", "git@git.example:a/b.git"),
        ("file:///home/me/reports", "the local repository reports"),
    ],
)
def test_an_address_is_stored_without_its_credentials(address, stored):
    assert public_address(address) == stored


def test_credentials_are_in_no_file_and_no_message(workspace, theirs, serve, tmp_path, monkeypatch):
    theirs.spec(rounds=1).run()
    theirs.commit()
    port = serve(plain(500)).port
    address = f"http://me:s3cret@127.0.0.1:{port}/reports"
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    said = workspace.cli("replicate", address, "r", "--yes", expect=2).output
    assert "could not clone" in said
    theirs.git("config", "--file", tmp_path / "config", f"url.{theirs.root.as_uri()}.insteadOf", address)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    said += workspace.cli("replicate", address, "r", "--yes").output + workspace.stored_text(".")
    assert f'"source": "http://127.0.0.1:{port}/reports"' in said
    assert "s3cret" not in said


@pytest.mark.slow
@pytest.mark.parametrize(("answer", "exit_code"), [(b"\n", 1), (b"y\n", 0)])
def test_at_a_terminal_it_asks_and_takes_no_for_the_default(workspace, theirs, answer, exit_code):
    theirs.spec(rounds=1).run()
    keyboard, terminal = pty.openpty()
    os.write(keyboard, answer)
    process = workspace.spawn("replicate", theirs.root, "r", stdin=terminal, stdout=subprocess.PIPE)
    said, _ = process.communicate(timeout=120)
    os.close(keyboard)
    os.close(terminal)
    assert process.returncode == exit_code
    assert "Start 0 commands, reach" in said
    assert bool(theirs.server.connections) == workspace.project.runs.exists() == (exit_code == 0)


@pytest.mark.slow
@pytest.mark.parametrize("report", REPOSITORY.reports())
def test_a_copied_spec_measures_what_its_original_does(report):
    original = load_spec(REPOSITORY, report)
    copied = as_file(as_yaml(adopted(original)[0]), report, "copy", ()).spec
    assert (copied.design(), copied.checks) == (original.spec.design(), original.spec.checks)
    for name, variant in original.spec.variants.items():
        ours, theirs = (engine.settings().items() for engine in (copied.variants[name].engine, variant.engine))
        assert {key for key, value in theirs if (key, value) not in ours} <= {"hardware", "gpu_peak"}
    assert [w.settings() for w in copied.workloads.values()] == [w.settings() for w in original.spec.workloads.values()]
