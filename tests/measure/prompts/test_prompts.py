import codecs

import pytest
from tokenizers import Tokenizer

from benchproof.errors import InputError
from benchproof.measure.prompts.dataset import load_dataset
from benchproof.measure.prompts.random_text import random_prompt
from benchproof.measure.prompts.script import shared_share
from benchproof.measure.prompts.tokenizer import FileTokenizer
from benchproof.measure.run.progress import Estimate
from tests.support.tokenizer import write_tokenizer


@pytest.mark.parametrize("special", [True, False])
@pytest.mark.parametrize("length", [6, 17, 1000])
def test_a_random_prompt_has_exactly_its_length(tmp_path, length, special):
    path = write_tokenizer(tmp_path / "tokenizer.json")
    ours, theirs = FileTokenizer(path, "t"), Tokenizer.from_file(str(path))
    theirs = theirs.compile() if hasattr(theirs, "compile") else theirs
    texts = [random_prompt(ours, length, key, special) for key in range(10)]
    assert {len(theirs.encode(text, add_special_tokens=special).ids) for text in texts} == {length}
    assert len(set(texts)) > 5
    assert texts[0] == random_prompt(ours, length, 0, special)


def test_random_prompts_need_a_tokenizer_before_anything_runs(workspace):
    engine = {"driver": "openai", "url": "http://127.0.0.1:9", "model": "default"}
    workspace.spec(engine=engine, workloads={"w": {"input_tokens": 8}})
    assert "Set `tokenizer`" in workspace.cli("run", "r", expect=2).stderr
    assert workspace.runs() == []


LINES = '{"prompt": "café\u2028"}\n\n{"messages": [{"role": "user", "content": "hi"}], "id": 7}\n'


@pytest.mark.parametrize(
    "data",
    [
        LINES.encode(),
        codecs.BOM_UTF8 + LINES.encode(),
        LINES.replace("\n", "\r\n").encode("utf-16"),
        LINES.encode("utf-16-le"),
    ],
)
def test_a_dataset_reads_the_same_however_it_was_saved(workspace, data):
    workspace.write("d.jsonl", data)
    assert load_dataset(workspace.root, "d.jsonl").prompts == ["café\u2028", [{"role": "user", "content": "hi"}]]


def test_every_bad_line_of_a_dataset_is_named(workspace):
    workspace.write(
        "d.jsonl", '{"prompt": "ok"}\n{"text": "x"}\n{oops\n{"prompt": 3}\n{"messages": ["x"]}\n{"prompt": "\\ud800"}'
    )
    with pytest.raises(InputError) as error:
        load_dataset(workspace.root, "d.jsonl")
    assert [line.split(":")[1] for line in str(error.value).splitlines()] == ["2", "3", "4", "5", "6"]


@pytest.mark.parametrize("number", ["52", "52.0", '" 52"'])
def test_a_whole_number_may_have_a_point_or_quotes(workspace, number):
    workspace.write("d.jsonl", f'{{"output_tokens": {number}, "prompt": "p"}}')
    assert load_dataset(workspace.root, "d.jsonl").entries[0].single.reply == 52


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('{"prompt": "p", "output_tokens": "1.200"}', "whole number"),
        ('{"conversations": [{"from": "customer", "value": "Hello"}]}', "'customer'"),
    ],
)
def test_what_could_be_misread_is_refused(workspace, line, words):
    workspace.write("d.jsonl", line)
    with pytest.raises(InputError, match=words):
        load_dataset(workspace.root, "d.jsonl")


def test_the_shared_share_counts_common_starts():
    assert shared_share(["abcd", "abxy", "zzzz", "abcd"]) == (4 + 2) / 16


def test_the_time_left_scales_new_tasks_by_weight_and_repeats_by_their_own_time():
    estimate = Estimate({})
    estimate.add([("small", 1), ("large", 3)] * 2)
    assert estimate.seconds_left() is None
    estimate.finish("small", 10)
    assert estimate.seconds_left() == 10 + 2 * 30
    estimate.finish("large", 20)
    assert estimate.seconds_left() == 10 + 20
