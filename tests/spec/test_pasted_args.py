"""`args` as one text is the list of its words, in every way."""

import json
import shlex
import subprocess

import jsonschema
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from benchproof.errors import InputError
from benchproof.record.masking import Masker
from benchproof.spec.load import parse_spec
from benchproof.spec.schema import spec_schema
from benchproof.spec.secrets import masked_override, masked_text
from benchproof.text.shell import split_words

HEAD = "version: 1\ntitle: T\n"
WORDS = ["--kv-cache-dtype", "fp8", "--override", '{"a": "b c"}']
SECRETS = [
    ["--api-key", "first-key", "second", "--seed", "1"],
    ["--api-key", "with a space", "--seed", "1"],
    ["--api-key=it's; (odd)", "--seed", "1"],
    ["-hft", "letmein", "--config", '{"password": "hunter22"}'],
    ["--api-key-file", "keys.txt", "--routing-key", "session"],
]


def engine(text, overrides=()):
    return parse_spec(HEAD + text, overrides=overrides).variants["default"].engine


@pytest.mark.parametrize(
    "written",
    [
        """|\n    --kv-cache-dtype fp8 \\\n    --override '{"a": "b c"}'  # why""",
        """>\n    --kv-cache-dtype fp8 \\\n    --override '{"a": "b c"}'""",
        """|\n    --kv-cache-dtype fp8\n    # --enforce-eager\n    --override '{"a": "b c"}'""",
    ],
)
def test_a_pasted_text_gives_its_words(written):
    assert engine(f"engine:\n  args: {written}\n").args == WORDS


def test_nothing_is_expanded_or_run():
    words = ["$HOME", "$(id)", "`id`;", "*", ">", "~", "a#b"]
    assert engine(f"engine:\n  args: {' '.join(words)}\n").args == words


def test_the_router_the_stages_a_matrix_and_an_override_take_it():
    text = "engine: {router: {args: -a 1}, prefill: {args: -b 2}, decode: {args: ''}}\n"
    one = engine(text, ["engine.args=-c '3 4'"])
    assert (one.router.args, one.prefill.args, one.decode.args) == (["-a", "1"], ["-b", "2"], [])
    assert one.args == ["-c", "3 4"]
    pasted, listed = (f"variants: {{v: {{matrix: {{args: {axis}}}}}}}" for axis in ("[-a 1, -b]", "[[-a, 1], [-b]]"))
    assert parse_spec(HEAD + pasted) == parse_spec(HEAD + listed)


def test_an_open_quote_is_an_error_with_its_place_and_without_the_text():
    with pytest.raises(InputError) as error:
        engine("engine:\n  model: m\n  args: --api-key 'hunter22\n")
    problem = "it can't be split into words: the ' at character 11 is never closed."
    assert str(error.value) == f"spec.yml:5:9: engine.args: {problem}"


def test_the_schema_accepts_it():
    keys = {"args": "-a", "router": {"args": "-a"}, "decode": {"args": "-a"}, "matrix": {"args": ["-a", ["-b"]]}}
    jsonschema.validate({"version": 1, "title": "T", "variants": {"v": keys}}, spec_schema())


@settings(max_examples=50, deadline=None)
@given(st.lists(st.text(st.characters(exclude_characters="\r"))))
def test_any_words_survive_quoting(words):
    assert split_words(shlex.join(words)) == words


def test_words_are_those_of_a_real_shell():
    text = r"""a\ b "c \"d\" \$e \\ \f" 'g\'h"i"j '' k\
l \
 "m\
n" o#p #q"""
    printed = subprocess.run(["sh", "-c", f"printf '%s\\0' {text}"], capture_output=True, text=True, check=True)
    assert split_words(text) == printed.stdout.split("\0")[:-1]


@pytest.mark.parametrize("words", SECRETS)
@pytest.mark.parametrize(
    "place",
    [
        lambda args: {"engine": {"args": args}},
        lambda args: {"variants": {"v": {"router": {"args": args}, "prefill": {"args": args}}}},
        lambda args: {"variants": {"v": {"matrix": {"args": [args], "decode": [{"args": args}]}}}},
    ],
)
def test_it_is_masked_as_its_words_are(tmp_path, place, words):
    pasted, listed = (
        parse_spec(masked_text(HEAD + yaml.safe_dump(place(args)), Masker(tmp_path)))
        for args in (shlex.join(words), words)
    )
    assert pasted == listed
    assert ("REDACTED" in repr(pasted)) == (words != SECRETS[-1])


def test_an_override_and_a_comment_are_masked_too(tmp_path):
    masker = Masker(tmp_path)
    assert masked_override("engine.args=--api-key first second -n 1", masker) == (
        "engine.args=--api-key REDACTED REDACTED -n 1"
    )
    assert "hunter22" not in masked_text("engine:\n  args: |\n    -n 1\n    # --api-key hunter22\n", masker)


@pytest.mark.slow
def test_both_forms_launch_and_record_the_same(workspace, vllm):
    words = [*WORDS, *SECRETS[0]]
    workspace.spec(
        engine=vllm,
        variants={"listed": {"args": words}, "pasted": {"args": shlex.join(words)}},
        baseline="listed",
        rounds=1,
        workloads={"w": {"input_tokens": 8, "output_tokens": 2, "requests": 2}},
    )
    workspace.cli("run", "r")
    starts = [json.loads(line) for line in (workspace.root / "starts.jsonl").read_text().splitlines()]
    assert [start["args"][-len(words) :] for start in starts] == [words, words]
    assert "undeclared-difference" not in workspace.codes()
    assert "first-key" not in workspace.stored_text()
