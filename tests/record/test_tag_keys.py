"""A hidden value that changed is seen to have. Where that can't be told, nothing is pooled."""

import pytest

from tests.support.scripted import healthy, while_file_exists

WORKLOADS = {"w": {"input_tokens": 4, "output_tokens": 2, "requests": 2, "warmup": 0}}
CHANGES = {"up": {"up": ": two; touch is-up"}, "env.HOOK": {"env": {"HOOK": "second"}}}


@pytest.fixture
def write_spec(workspace, serve):
    server = serve(while_file_exists(workspace.root / "is-up", healthy()))
    engine = {"driver": "openai", "url": server.url, "tokenizer": "words"}
    engine |= {"up": ": one; touch is-up", "down": "rm is-up", "env": {"HOOK": "first"}}

    def write(changes=(), **keys):
        workspace.spec(engine=engine | dict(changes), workloads=WORKLOADS, **{"rounds": 1} | keys)

    write()
    return write


@pytest.fixture
def move_to_new_machine(monkeypatch, tmp_path_factory):
    return lambda: monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))


@pytest.mark.parametrize("key", CHANGES)
def test_a_run_is_not_extended_after_a_hidden_value_changed(workspace, write_spec, key):
    workspace.cli("run", "r")
    write_spec(CHANGES[key])
    assert f"engine.{key}, which is masked, has another" in workspace.cli("run", "r", "--extend", 1, expect=2).stderr


@pytest.mark.slow
def test_a_new_machine_extends_a_run_only_once_it_has_the_key(workspace, write_spec, move_to_new_machine, monkeypatch):
    workspace.cli("run", "r")
    key = workspace.cli("tag-key").stdout
    move_to_new_machine()
    assert "BENCHPROOF_TAG_KEY" in workspace.cli("run", "r", "--extend", 1, expect=2).stderr
    monkeypatch.setenv("BENCHPROOF_TAG_KEY", key)
    workspace.cli("run", "r", "--extend", 1)
    assert [cell["rounds"] for cell in workspace.export()["cells"]] == [2]
    assert key.strip() not in workspace.stored_text()


@pytest.mark.parametrize(("passphrase", "joined"), [("", {False, True}), ("the same every night", {True})])
def test_a_history_joins_the_runs_of_new_machines_only_under_one_key(
    workspace, write_spec, move_to_new_machine, monkeypatch, passphrase, joined
):
    monkeypatch.setenv("BENCHPROOF_TAG_KEY", passphrase)
    for _ in range(3):
        move_to_new_machine()
        workspace.cli("run", "r")
    exported = workspace.export()
    assert {row["joined"] for row in exported["history"]} == joined
    assert ("other-tag-key" in workspace.codes()) == (False in joined)


@pytest.mark.slow
@pytest.mark.parametrize(("before", "after"), [(["commands", "variables"], []), ([], ["commands", "variables"])])
def test_a_change_of_what_is_disclosed_is_no_change_of_a_value_and_hides_none(workspace, write_spec, before, after):
    write_spec(disclose=before)
    workspace.cli("run", "r")
    for changes in CHANGES.values():
        write_spec(changes, disclose=after)
        workspace.cli("run", "r", "--extend", 1, expect=2)
    write_spec(disclose=after)
    workspace.cli("run", "r", "--extend", 1)
    assert [cell["rounds"] for cell in workspace.export()["cells"]] == [2]


def test_a_short_passphrase_is_refused(workspace, monkeypatch):
    monkeypatch.setenv("BENCHPROOF_TAG_KEY", "secret")
    assert "too easy to guess" in workspace.cli("tag-key", expect=2).stderr
