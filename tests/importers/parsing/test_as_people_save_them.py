import gzip
import json

import pytest

from tests.importers.results import columns, imported, notes, refusal, vllm

CLEAN = "variant,concurrency,output_tok_s,ttft_p50_ms\nå,1,98.5,40\nå,1024,12345.6,1500.25\n"
EXPECTED = [("å", 1, 98.5, 40), ("å", 1024, 12345.6, 1500.25)]
KEYS = ("variant", "concurrency", "output_tok_s", "ttft_p50_ms")
HEADER = CLEAN.partition("\n")[0]

TABLES = {
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "gzip": gzip.compress(CLEAN.encode()),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ",").encode(),
    "excel's hint": ("sep=;\n" + CLEAN.replace(",", ";")).encode(),
    "thousands": f'{HEADER}\nå,1,98.5,40\nå,"1,024","12,345.6","1,500.25"\n'.encode(),
    "european thousands": f"{HEADER.replace(',', ';')}\nå;1;98,5;40\nå;1.024;12.345,6;1\u00a0500,25\n".encode(),
    "other case": CLEAN.replace(HEADER, "Variant, Concurrency, Output Tok S, TTFT-P50-MS").encode(),
    "blank rows": CLEAN.replace("\n", "\n,,,\n\n").encode(),
    "title": f"Results of May 2026,,,\nBy the lab, second try\n\n{CLEAN}".encode(),
    "fenced": f"```csv\n{CLEAN}```\n".encode(),
    "decomposed accents": CLEAN.replace("å", "a\u030a", 1).encode(),
    "a name in another case": CLEAN.replace("å,1024", "Å,1024").encode(),
    "wide digits": CLEAN.replace("98.5", "\uff19\uff18\uff0e\uff15").encode(),
    "totals": f"{CLEAN}Total,,12444.1,\n".encode(),
    "markdown": "".join(
        f"| {line.replace(',', ' | ')} |\n" for line in CLEAN.replace("\n", "\n---,---\n", 1).split()
    ).encode(),
}


@pytest.mark.parametrize("form", TABLES)
def test_a_table_reads_the_same_however_it_was_saved(workspace, form):
    workspace.write("résultats finaux.csv", TABLES[form])
    assert columns(imported(workspace, "résultats finaux.csv")["cells"], *KEYS) == EXPECTED


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_and_maps_from_windows(workspace, encoding):
    text = "version: 1\nread:\n  - figures: {output_tok_s: output_throughput}\n"
    workspace.write("my map.yml", text.replace("\n", "\r\n").encode(encoding))
    workspace.write("a.json", json.dumps(vllm(), indent=1).replace("\n", "\r\n").encode(encoding))
    assert columns(imported(workspace, "a.json", "--map", "my map.yml")["cells"], "output_tok_s") == [500]


@pytest.mark.parametrize("form", ["```json\n{}\n```\n", "// saved on Monday\n\n{}"])
def test_json_as_it_is_pasted(workspace, form):
    workspace.write("a.json", form.format(json.dumps(vllm())))
    assert columns(imported(workspace, "a.json")["cells"], "output_tok_s") == [500]


def test_lines_of_a_log_above_json_are_left_out_and_named(workspace):
    workspace.write("a.json", f"INFO 01-01 02:00:00 Detected cuda.\n[WARN] slow\n{json.dumps(vllm(), indent=1)}")
    assert columns(imported(workspace, "a.json")["cells"], "output_tok_s") == [500]
    assert notes(workspace) == ["Left out of a.json, as not JSON: the text above line 3."]


def test_a_secret_in_those_lines_is_found(workspace):
    workspace.write("a.json", f"INFO serve --api-key planted0secret0value\n{json.dumps(vllm())}")
    workspace.spec(disclose=["imported-files"])
    assert imported(workspace, "a.json")["sources"][-1]["withheld"] == "it holds a secret"


def test_a_number_that_could_be_read_two_ways_needs_the_users_word(workspace):
    workspace.write("a.csv", "concurrency;output_tok_s\n8;1,234\n")
    assert "a.csv:2: output_tok_s: '1,234' could be 1.234 or 1234" in refusal(workspace, "a.csv")
    assert columns(imported(workspace, "a.csv", "--decimal", "comma")["cells"], "output_tok_s") == [1.234]
    assert columns(imported(workspace, "a.csv", "--decimal", "point")["cells"], "output_tok_s") == [1234]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (CLEAN.encode("latin-1"), "a.csv:2: this is not UTF-8"),
        (CLEAN.replace("12345.6", "12,345.6").encode(), "a.csv:3: this row has 5 values for 4 columns"),
        (CLEAN.replace("ttft_p50_ms", "Output_tok_s").encode(), "is there twice"),
        (CLEAN.replace("98.5", "#DIV/0!").encode(), "a.csv:2: output_tok_s: expected a number"),
        (CLEAN.replace("98.5", "-98.5").encode(), "can't be negative"),
        (b"requests,completed,output_tok_s\n8,9,100\n", "more outcomes than requests"),
        (CLEAN.replace("98.5", "1e-320").encode(), "too small to be a result"),
        (HEADER.encode(), "it holds no result"),
    ],
)
def test_what_cannot_be_read_safely_is_refused_with_its_cause(workspace, data, words):
    workspace.write("a.csv", data)
    assert words in refusal(workspace, "a.csv")
