import json
import math

import pytest
import yaml

from benchproof.errors import InputError
from benchproof.importers import SourceFile
from tests.importers.results import columns, imported, refusal, save, vllm

SECRET = "planted0secret0value"
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


def values(text):
    return [value for _, value in SourceFile("a.yaml", text.encode()).json]


def test_yaml_gives_what_json_gives(workspace):
    results = [vllm(500, 8), vllm(900, 16)]
    workspace.write("a.yaml", yaml.safe_dump_all(results))
    cells = imported(workspace, "a.yaml")["cells"]
    assert columns(cells, "concurrency", "output_tok_s") == [(8, 500), (16, 900)]
    workspace.cli("import", save(workspace, "a.json", *results), "--report", "other")
    assert columns(workspace.export("other")["cells"], "variant", "req_s") == columns(cells, "variant", "req_s")


def test_text_stays_text_and_no_tag_builds_an_object():
    text = "{a: no, b: 0.30, c: 2026-01-02, d: 1:30, e: '7', f: 1e-3, g: ~, h: -.inf, i: !!python/name:os.getcwd x}"
    typed = {"e": "7", "f": 0.001, "g": None, "h": -math.inf, "i": "x"}
    assert values(text) == [{"a": "no", "b": "0.30", "c": "2026-01-02", "d": "1:30"} | typed]


def test_anchors_and_merges():
    text = "- &first {variant: a, concurrency: 1}\n- {<<: *first, concurrency: 8}\n"
    assert values(text) == [[{"variant": "a", "concurrency": 1}, {"variant": "a", "concurrency": 8}]]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (BOMB, "its aliases expand to over 200,000 values"),
        (f"- &a {'x' * 100_000}\n" + "- *a\n" * 200, "16,000,000 characters"),
        (f"---\n- &a {json.dumps([1] * 100)}\n- [{'*a,' * 500}]\n" * 5, "its aliases expand"),
        ("a: &a [*a]", r"\*a names no value above it"),
        ("[" * 65 + "]" * 65, "limit of 64 levels"),
        (f"- &a {'[' * 40}{']' * 40}\n- {'[' * 40}*a{']' * 40}", "limit of 64 levels"),
        ("a: 1\nb: 2\na: 3", "a.yaml:3: a mapping has the key 'a' twice"),
        ("a:\n\tb: 1", "a.yaml:2: not valid YAML"),
        ("a:\u00a01\nb: 2", "Line 1 has a no-break space"),
        ("a: \x01", "control character"),
    ],
    ids=lambda value: value[:20],
)
def test_what_is_not_valid_or_past_a_limit_is_refused(text, words):
    with pytest.raises(InputError, match=words):
        values(text)


@pytest.mark.parametrize("line", [f"api_key: {SECRET}", f"gpus: 1  # serve --api-key {SECRET}"])
def test_a_secret_is_found_in_a_value_or_a_comment(workspace, line):
    workspace.spec(disclose=["imported-files"])
    workspace.write("a.yml", f"{yaml.safe_dump(vllm())}{line}\n")
    assert imported(workspace, "a.yml")["sources"][-1]["withheld"] == "it holds a secret"
    assert SECRET not in workspace.stored_text()


def test_a_map_reads_yaml(workspace):
    workspace.write("a.yaml", "stages:\n- {users: 4, speed: 120.5}\n")
    assert "stages[]" in refusal(workspace, "a.yaml")
    workspace.write("map.yml", "version: 1\nread: [{each: 'stages[]', figures: {output_tok_s: speed}}]\n")
    assert columns(imported(workspace, ".", "--map", "map.yml")["cells"], "output_tok_s") == [120.5]
