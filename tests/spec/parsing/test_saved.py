"""Specs as people type and save them, and the limits on their size."""

import codecs

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from benchproof.errors import InputError
from benchproof.project import Project
from benchproof.spec.load import load_spec, parse_spec
from tests.support.scripted import healthy

CLEAN = """version: 1
title: Café
engine:
  driver: vllm
  max_model_len: 32768
  prefix_caching: false
  usd_per_gpu_hour: 3.5
workloads:
  Chat:
    input_tokens: 1024
    concurrency: [1, 16]
  open:
    rate: 0.5
restart: once
rounds: 3
"""
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)


def changed(old, new):
    assert old in CLEAN
    return CLEAN.replace(old, new)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("32768", "32,768"),
        ("32768", "32\u202f768"),
        ("32768", "32'768"),
        ("32768", "32_768"),
        ("1024", "1,024"),
        ("3.5", "3,5"),
        ("0.5", "0,5"),
        ("[1, 16]", "[1,16]"),
        ("[1, 16]", "[1,\u00a016]"),
        ("rounds: 3", 'Rounds: "3"'),
        ("false", "'No'"),
        ("once", "Once\u00a0"),
        ("driver: vllm", "DRIVER: vLLM"),
        ("\n", " \n\n"),
        ("version", "---\n# A heading\nversion"),
    ],
    ids=ascii,
)
def test_another_way_of_typing_it_gives_the_same_spec(old, new):
    assert parse_spec(changed(old, new)) == parse_spec(CLEAN)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[1, 16]", "1,128", "Write a number as 1024 or 0.5, and a list as [1, 16]"),
        ("[1, 16]", "[1; 16]", "and a list as [1, 16]"),
        ("rounds: 3", "rounds: 1.000", "Write a number as 1024"),
        ("3.5", "3,500", "Write a number as 1024"),
        ("1024", "[1,024]", "`1,024` may be one number or several"),
        ("1024", "[512, 8,192]", "`8,192` may be one number or several"),
        ("0.5", "[1,5, 2,25]", "`1,5` may be one number or several"),
        ("title: ", "title:\u00a0", "Line 2 has a no-break space"),
        ("  driver", "\u00a0\u00a0driver", "no-break space"),
        ("version", "```yaml\nversion", "Remove the lines of backticks"),
        ("version", "My benchmark\n\nversion", "Put `#` before a heading"),
        ("Café", r'"a\0b"', "names no printable character"),
        ("Café", r'"\ud83d"', "names no printable character"),
        ("Café", r'"\U99999999"', "names no character"),
        ("rounds: 3", "rounds: 3\nRounds: 4", "also on line 15"),
    ],
    ids=lambda text: ascii(text)[:24],
)
def test_what_is_ambiguous_or_unreadable_is_refused_with_its_cause(old, new, message):
    with pytest.raises(InputError) as refusal:
        parse_spec(changed(old, new))
    assert message in str(refusal.value)


def test_an_emoji_as_json_writes_it_is_one_character():
    assert parse_spec(r'{"version": 1, "title": "\ud83d\ude80"}').title == "\N{ROCKET}"


def test_a_list_without_spaces_is_a_list():
    assert parse_spec(changed("1024", "[128,256,512]")).workloads["Chat"].input_tokens == [128, 256, 512]


def numbers(count):
    return str(list(range(1, count + 1)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#" * 2**20, "larger than the limit of 1 MB"),
        (f"limitations: [&a {'x' * 100_000}{', *a' * 200}]", "expands to over 16,000,000 characters"),
        (f"variants: {{a: {{matrix: {{gpus: {numbers(100)}, replicas: {numbers(51)}}}}}}}", "limit of 5,000 variants"),
        (
            f"engine: {{model: {'x' * 100_000}}}\nvariants: {{a: {{matrix: {{gpus: {numbers(400)}}}}}}}",
            "MB of settings",
        ),
        (f"workloads: {{w: {{input_tokens: &n {numbers(900)}, depth: *n, concurrency: *n}}}}", "limit of 20,000 cells"),
        ("engine: {driver: sim}\nworkloads: {w: {input_tokens: [1, 2, 3]}}\nrounds: 70000", "limit of 200,000 rounds"),
    ],
    ids=["size", "aliases", "variants", "settings", "cells", "rounds"],
)
def test_past_a_limit_comes_a_refusal(workspace, text, message):
    workspace.write("specs/r.yml", f"version: 1\ntitle: T\n{text}")
    assert message in workspace.cli("plan", "r", expect=2).stderr


TEXT = st.text(st.characters(exclude_categories=["Cs", "Cc", "Z", "Cf"]) | st.just(" "), min_size=1, max_size=12)
TRICKY = st.sampled_from(["0.30", "off", "1e3", "1,024", "null", "~", "007", "2026-01-01", "a: b"])
MARKS = {"utf-8": codecs.BOM_UTF8, "utf-16-le": codecs.BOM_UTF16_LE, "utf-16-be": codecs.BOM_UTF16_BE}


@seeded
@given(
    engine=st.fixed_dictionaries(
        {"version": TEXT | TRICKY, "args": st.lists(TEXT | TRICKY, min_size=1, max_size=3)},
        optional={
            "max_model_len": st.integers(1, 10**7),
            "usd_per_gpu_hour": st.floats(1e-3, 1e4),
            "prefix_caching": st.booleans(),
        },
    ),
    flow=st.booleans(),
    encoding=st.sampled_from(list(MARKS)),
    marked=st.booleans(),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_what_was_written_is_what_is_loaded(tmp_path_factory, engine, flow, encoding, marked, line_end):
    text = yaml.safe_dump({"version": 1, "title": "T", "engine": engine}, default_flow_style=flow, allow_unicode=True)
    project = Project(tmp_path_factory.getbasetemp() / "saved")
    project.specs.mkdir(parents=True, exist_ok=True)
    (project.specs / "r.yml").write_bytes(MARKS[encoding] * marked + text.replace("\n", line_end).encode(encoding))
    assert load_spec(project, "r").spec.variants["default"].engine.settings() == engine


EDITS = st.tuples(
    st.integers(0, len(CLEAN)),
    st.integers(0, 8),
    st.sampled_from(
        [*":-,[]{}#&*!|>'\"%\t\n \0\u00a0\u2028", "&a ", "*a", "<<: ", "? ", "!!binary ", '"\\ud800"', "9" * 5000]
    ),
)


@seeded
@given(st.lists(EDITS, min_size=1, max_size=3))
def test_a_damaged_spec_loads_or_is_refused_with_a_place(edits):
    text = CLEAN
    for start, length, inserted in edits:
        text = text[:start] + inserted + text[start + length :]
    try:
        assert parse_spec(text).version == 1
    except InputError as error:
        assert str(error).startswith("spec.yml:")


@pytest.mark.parametrize("command", ["plan", "run"])
def test_plan_and_run_say_how_a_number_with_a_comma_was_read(workspace, serve, command):
    workspace.write(
        "specs/r.yml",
        f"""\
        version: 1
        title: T
        engine: {{driver: openai, url: "{serve(healthy()).url}"}}
        workloads:
          w:
            dataset: builtin:chat
            output_tokens: 128,256
            timeout_s: 30,60
            stall_s: 1000
        rounds: 1
        """,
    )
    said = [line.strip() for line in workspace.cli(command, "r").output.splitlines() if "is read as" in line]
    assert said == [
        "specs/r.yml:7:20: workloads.w.output_tokens: `128,256` is read as the one number 128256. "
        "This key takes no list.",
        "specs/r.yml:8:16: workloads.w.timeout_s: `30,60` is read as the one number 30.6. This key takes no list.",
    ]
