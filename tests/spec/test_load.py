import codecs
import json
import textwrap
from importlib.resources import files

import jsonschema
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from benchproof.errors import InputError
from benchproof.spec.load import load_spec, parse_spec
from benchproof.spec.schema import schema_text

HEAD = "version: 1\ntitle: T\n"
PADDING = "# a comment that makes the file large\n" * 2000


def parse(text):
    return parse_spec(HEAD + textwrap.dedent(text).lstrip("\n"))


def errors(text):
    with pytest.raises(InputError) as error:
        parse(text)
    return str(error.value).splitlines()


def test_text_stays_text_where_text_is_meant():
    spec = parse(
        """
        engine: {version: 0.30, revision: 1e5, args: [--seed, 010, on], env: {A: off, B: 1.10}, prefix_caching: off}
        variants: {off: {}, 0.30: {options: {a: off, b: 010, c: true, d: "1"}}, 2026-01-01:}
        baseline: off
        """
    )
    engine = spec.variants["0.30"].engine
    assert (list(spec.variants), spec.baseline) == (["off", "0.30", "2026-01-01"], "off")
    assert (engine.version, engine.revision, engine.prefix_caching) == ("0.30", "1e5", False)
    assert (engine.args, engine.env) == (["--seed", "010", "on"], {"A": "off", "B": "1.10"})
    assert engine.options == {"a": "off", "b": 10, "c": True, "d": "1"}


def test_a_quoted_number_is_a_number_where_a_word_is_allowed_too():
    assert parse('workloads: {w: {input_tokens: "8", output_tokens: "32"}}').workloads["w"].output_tokens == 32


def test_all_mistakes_come_at_once_with_line_column_and_the_nearest_key():
    assert errors(
        """
        rounds: 0
        variants:
          tp4: {tensor_paralel: 4}
        baseline: tp5
        workloads:
          w: {api: chatt, concurrency: [1, many]}
        title: again
        """
    ) == [
        "spec.yml:3:9: rounds: must be at least 1.",
        "spec.yml:5:9: variants.tp4.tensor_paralel: unknown key. Did you mean 'tensor_parallel'?",
        "spec.yml:6:11: baseline: there is no variant 'tp5'. Did you mean 'tp4'?",
        """spec.yml:8:12: workloads.w.api: "chatt" is not allowed. Did you mean 'chat'?""",
        'spec.yml:8:36: workloads.w.concurrency[1]: expected a whole number, but found "many".',
        "spec.yml:9:1: title: this key is also on line 2. Keep one.",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: [1", "not valid YAML"),
        ("engine:\n\tdriver: sim", "Indent with spaces"),
        ("about: Queues: a story", "Put text that has a colon in quotes"),
        ("engine: {command: [x, {port}]}", "quote text"),
        ("rounds: 1:30", "expected a whole number"),
        ("workloads: {w: {output_tokens: many}}", "Choose from: dataset. It also takes a number."),
        ("noise_band_pct: .nan", "expected a number"),
        ("noise_band_pct: 1e999", "expected a number"),
        ("workloads: {w: {concurrency: [2, 2]}}", "lists a value twice"),
        ("claims: [{metric: output_toks, at_most: 1}]", "Did you mean 'output_tok"),
        ("claims: [{metric: output_tok_s}]", "exactly one of"),
        ("claims: [{metric: output_tok_s, better_by_pct: 1}]", "needs the spec's `baseline`"),
        ("baseline: a\nclaims: [{metric: kl, better_by_pct: 1}]", "gets no ratio"),
        ("variants: {a: {matrix: {gpus: [1]}}, a-1: {}}", "two variants would be named 'a-1'"),
        ("variants: {a: {gpus: 1, matrix: {gpus: [1]}}}", "in the matrix too"),
        ("variants: {a: {matrix: {gpus: [x]}}}", "expected a whole number"),
        ("engine: &e {options: {self: *e}}", "nested deeper"),
        ("engine: &e {<<: *e}", "nested deeper"),
        ("a: " + "[" * 5000, "nested deeper"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 10}]\n" for n in range(9)), "expands to over"),
    ],
    ids=lambda value: value[:40],
)
def test_a_mistake_is_explained(text, message):
    assert message in errors(text)[0]


@pytest.mark.parametrize(
    "body",
    [
        'title: "\\ud83e\\udd9c"\nengine: {version: 0.30}\nworkloads:\n  é: {dataset: d, concurrency: [1,2]}',
        "title: t\nvariants:\n  a: &a {max_num_seqs: 2}\n  b: {<<: *a, env: {A: off, B: ''}}",
        "title: t\nworkloads: {w: {dataset: d, concurrency:[1, 2]}}",
    ],
)
def test_a_large_spec_is_read_as_a_small_one_is(body):
    assert parse_spec(f"version: 1\n{body}\n{PADDING}") == parse_spec(f"version: 1\n{body}")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("a: " + "[" * 100 + "]" * 100, "spec.yml:2:36: nested deeper"),
        ("a:\n" + "- " * 100_000, "nest"),
        pytest.param("a: [" + "1," * 200_001 + "}", "over 200,000 values", marks=pytest.mark.slow),
        ("title: t\nrounds: many", "spec.yml:3:9: rounds:"),
        ("title: [t\nrounds: 1", "spec.yml:3:7: not valid YAML: .* but got ':'"),
        ("title: \x01", "spec.yml:2: a control character"),
    ],
    ids=lambda value: value[:20],
)
def test_and_its_mistakes_are_explained(body, message):
    with pytest.raises(InputError, match=message):
        parse_spec(f"version: 1\n{body}\n{PADDING}")


def test_a_newer_spec_asks_for_an_upgrade():
    with pytest.raises(InputError, match="Upgrade benchproof"):
        parse_spec("version: 2\nnew_key: 1")


def test_a_variant_overrides_the_defaults_and_adds_to_their_maps():
    spec = parse(
        """
        engine: {model: m, gpus: 4, args: [a], env: {A: 1, B: 1}}
        variants:
          one: &one {gpus: null, args: [b], env: {B: 2}}
          two: {<<: *one, model: n}
        """
    )
    assert spec.variants["two"].engine.settings() == {"model": "n", "args": ["b"], "env": {"A": "1", "B": "2"}}


def test_a_matrix_expands_into_variants_and_declares_its_keys():
    spec = parse(
        """
        varies: [model]
        variants:
          t: {model: m, matrix: {version: [0.30, 0.31], prefix_caching: [on, off]}}
        """
    )
    assert list(spec.variants) == ["t-0.30-on", "t-0.30-off", "t-0.31-on", "t-0.31-off"]
    assert spec.variants["t-0.30-off"].engine.settings() == {"model": "m", "version": "0.30", "prefix_caching": False}
    assert spec.varies == ["model", "version", "prefix_caching"]


@pytest.mark.parametrize(
    "data", [codecs.BOM_UTF8 + "version: 1\r\ntitle: é".encode(), "version: 1\ntitle: é".encode("utf-16")]
)
def test_a_spec_reads_the_same_however_it_was_saved(workspace, data):
    workspace.write("specs/r.yaml", data)
    assert load_spec(workspace.project, "specs/r.yaml").spec.title == "é"


def test_an_unknown_report_suggests_the_nearest(workspace):
    workspace.spec("latency")
    assert "Did you mean 'latency'?" in workspace.cli("plan", "latncy", expect=2).stderr


@pytest.mark.slow
def test_the_shipped_schema_is_current_and_works_on_its_own():
    shipped = (files("benchproof.spec") / "schema.json").read_text()
    assert shipped == schema_text(), "run `make generated`"
    schema = json.loads(shipped)
    jsonschema.validate(yaml.safe_load(HEAD + "variants: {a: {matrix: {gpus: [1, 2]}}}"), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(yaml.safe_load(HEAD + "round: 1"), schema)


KEYS = st.sampled_from(
    "engine variants workloads claims baseline matrix a env gpus variant metric at_most assumed page metrics".split()  # noqa: SIM905
)
DATA = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | KEYS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
)


@pytest.mark.slow
@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.dictionaries(KEYS, DATA, min_size=1, max_size=2))
def test_any_data_gives_a_spec_or_an_error_with_a_place(data):
    try:
        assert parse(yaml.safe_dump(data)).title == "T"
    except InputError as error:
        assert all(line.startswith("spec.yml:") for line in str(error).splitlines())
