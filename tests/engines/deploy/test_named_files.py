"""Which words of an engine's keys are taken for local files, and how those are hashed."""

import hashlib
import os

import pytest

from benchproof.engines.deploy.named_files import named_files


def digests(workspace, **keys):
    return {name: file.digest() for name, file in named_files(keys, workspace.root).items()}


def test_only_what_a_command_reads_is_hashed(workspace):
    for name in ("a.yml", "b c.yml", "d.yml", "out", "chart/Chart.yaml", "chart/templates/pod.yaml", "chart/.git/x"):
        workspace.write(name, "text")
    up = "helm install x ./chart --values=a.yml,d.yml -f 'b c.yml' . / >out 2>&1; cat out missing.yml"
    found = digests(workspace, up=up)
    assert list(found) == ["./chart", "a.yml", "d.yml", "b c.yml"]
    assert found["a.yml"] == hashlib.sha256(b"text").hexdigest()
    workspace.write("chart/.git/x", "other")
    assert digests(workspace, up=up) == found
    workspace.write("chart/templates/pod.yaml", "other")
    assert digests(workspace, up=up)["./chart"] != found["./chart"]


@pytest.mark.parametrize(
    ("keys", "key"),
    [
        ({"args": ["--chat-template", "in/f"]}, "args"),
        ({"args": ["--lora-modules=one=in/f"]}, "args"),
        ({"args": ["--compilation-config", '{"plan": ["in/f"]}']}, "args"),
        ({"args": ["--config", "c.yml"]}, "args"),
        ({"env": {"PLUGINS": "/nowhere:in/f"}}, "env"),
        ({"command": "python in/f {port}"}, "command"),
        ({"command": ["in/f", "{port}"]}, "executable"),
        ({"executable": "in/f"}, "executable"),
        ({"wrap": "sh in/f"}, "wrap"),
        ({"container_args": ["-v", "in/f:/etc:ro"]}, "container_args"),
        ({"node_args": [[], ["--plan", "in/f"]]}, "node_args"),
        ({"router": "gateway -c in/f"}, "router"),
        ({"router": {"args": ["--policy", "in/f"]}}, "router"),
        ({"decode": {"env": {"UCX_PLAN": "in/f"}}}, "decode"),
        ({"options": {"moe": {"plan": "in/f"}}}, "options"),
        ({"speculative": {"options": {"tree": "in/f"}}}, "speculative"),
        ({"down": ["sh", "in/f"]}, "up"),
    ],
    ids=str,
)
def test_a_file_is_found_under_any_key_and_in_a_config(workspace, keys, key):
    workspace.write("in/f", "text")
    workspace.write("c.yml", "chat-template: in/f  # not other\nname: in\n")
    workspace.write("other", "text")
    found = named_files(keys, workspace.root)
    assert {name: file.key for name, file in found.items() if name != "c.yml"} == {"in/f": key}


def test_what_changes_by_itself_is_no_input(workspace):
    for name in ("store/x", "runs/r/x", "specs/r.yml", "server.log", "server.pid"):
        workspace.write(name, "text")
    args = ["--download-dir", "store", "runs/r/x", "specs", "server.log", "server.pid", "/tmp", "/proc/uptime", "\0"]
    assert digests(workspace, args=args, env={"HF_HOME": "store", "TRITON_CACHE_DIR": "store"}) == {}


def test_weights_of_a_terabyte_are_sampled_and_a_shared_store_is_left_alone(workspace, tmp_path):
    (adapter := tmp_path / "adapter").mkdir()
    with (adapter / "weights.bin").open("wb") as file:
        file.truncate(2**40)
    assert digests(workspace, args=[str(adapter)]) == {}
    (adapter / "adapter_config.json").write_text("{}")
    [before] = digests(workspace, args=[str(adapter)]).values()
    with (adapter / "weights.bin").open("r+b") as file:
        os.pwrite(file.fileno(), b"1", 2**40 - 1)
    [after] = digests(workspace, args=[str(adapter)]).values()
    assert (before[:8], before == after) == ("sampled:", False)


@pytest.mark.parametrize(
    ("keys", "is_private"),
    [
        ({"up": "sshpass -f ../f ssh node"}, True),
        ({"up": "sshpass -f link ssh node"}, True),
        ({"env": {"KUBECONFIG": "../f"}}, True),
        ({"args": ["--api-key-file", "../f"]}, True),
        ({"env": {"VLLM_PLAN": "../f"}}, False),
        ({"up": "cat ../f", "args": ["--tokenizer", "../f"]}, False),
    ],
    ids=str,
)
def test_a_file_outside_the_project_is_private_unless_public_text_names_it(workspace, keys, is_private):
    (workspace.root / "link").symlink_to(workspace.write("../f", "text"))
    assert [file.is_private for file in named_files(keys, workspace.root).values()] == [is_private]
