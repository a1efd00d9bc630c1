"""A dataset's line as a whole request, and images."""

import base64
import io
import json

import pytest
from PIL import Image

from tests.support.dialects import run
from tests.support.scripted import healthy

TOOL = {"type": "function", "function": {"name": "f", "parameters": {"type": "object"}}}
LINE = {"prompt": "Why?", "model": "lora-a", "max_tokens": 9, "temperature": 0.5, "top_p": 0.9, "tools": [TOOL]}


@pytest.fixture
def send(workspace, serve):
    """Returns the bodies that were sent for the lines, and what `run` printed."""

    def sent(*lines, name="d.jsonl", **keys):
        workspace.write(name, "\n".join(map(json.dumps, lines)))
        server = serve(healthy())
        said = run(workspace, server, {"dataset": name, "requests": len(lines)} | keys, store_text=True)
        return [request.body for request in server.received], said

    return sent


def opened(url):
    return Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))


def test_a_lines_own_fields_are_sent(send, workspace):
    bodies, _ = send(LINE, {"prompt": "How?"})
    how, why = sorted(bodies, key=lambda body: body["messages"][0]["content"])
    assert {key: why[key] for key in LINE.keys() - {"prompt"}} | {"prompt": "Why?"} == LINE
    assert (how["model"], how["max_tokens"], "tools" in how) == ("m", 128, False)
    assert workspace.runs()[0].manifest.workloads["w"]["output_tokens"] == "dataset"


def test_the_workloads_own_keys_win_and_all_that_is_not_sent_is_named(send, workspace):
    line = LINE | {"min_p": 0.1, "ID": 7, "stream": False, "thinking": "A trace, not a setting."}
    [body], said = send(line, api="completions", output_tokens=4, temperature=0, extra_body={"min_p": None})
    assert (body["max_tokens"], body["temperature"], body["model"]) == (4, 0, "lora-a")
    assert not body.keys() & {"min_p", "tools", "id", "thinking"}
    notes = [
        "not known as part of a request: `id`, `stream` and `thinking`.",
        "no part of `api: completions`: `tools`.",
        "set by the workload itself: `max_tokens`, `min_p` and `temperature`.",
    ]
    for text in (said, workspace.cli("plan", "r").stdout, " ".join(workspace.runs()[0].manifest.notes)):
        assert [note for note in notes if note not in text] == []


@pytest.mark.slow
def test_the_fingerprint_covers_just_what_a_line_adds(send, workspace):
    def mark(line, **keys):
        send({"prompt": "Why?"} | line, **keys)
        return workspace.rounds()[0].fingerprint

    plain = mark({})
    assert len({plain, mark({"model": "a"}), mark({"model": "b"}), mark({"max_tokens": 5})}) == 4
    assert {mark({"id": 1, "model": None}), mark({"model": "a"}, ignore_keys=["Model"])} == {plain}
    assert mark({"max_tokens": 5}, output_tokens=128) == plain


@pytest.mark.parametrize(
    "line",
    [
        {"custom_id": "1", "url": "/v1/chat/completions", "body": {"prompt": "Why?", "tools": [TOOL], "max_tokens": 9}},
        {"Prompt": "Why?", "Tools": json.dumps([TOOL]), "max_completion_tokens": "9"},
        {"input": "Why?", "tools": [{"type": "function"} | TOOL["function"]], "max_output_tokens": 9.0},
        {"prompt": "Why?", "tools": [{"name": "f", "input_schema": {"type": "object"}}], "max_tokens": 9, "seed": ""},
    ],
)
def test_a_request_is_read_in_any_apis_words(send, line):
    [body], _ = send(line)
    assert (body["messages"][0]["content"], body["tools"], body["max_tokens"]) == ("Why?", [TOOL], 9)


@pytest.mark.parametrize(
    ("field", "words"),
    [
        ({"max_tokens": 0}, "`max_tokens` must be a whole number"),
        ({"temperature": "hot"}, "`temperature` must be a number"),
        ({"tools": "none"}, "list it in `ignore_keys`"),
        ({"image": "gone.png"}, "gone.png: No such file"),
        ({"image": "d.jsonl"}, "d.jsonl is not an image"),
    ],
)
def test_a_bad_field_is_named_with_its_line(workspace, field, words):
    workspace.write("d.jsonl", '{"prompt": "Fine."}\n' + json.dumps({"prompt": "Why?"} | field))
    workspace.spec(engine={"driver": "sim"}, workloads={"w": {"dataset": "d.jsonl"}})
    said = workspace.cli("plan", "r", expect=2).stderr
    assert said.startswith("d.jsonl:2: ")
    assert words in said


def test_shared_tools_count_as_a_shared_prefix(send, workspace):
    tools = [{"name": "f", "description": "long " * 200}]
    send(*({"prompt": f"{n}?", "tools": tools} for n in range(4)))
    assert workspace.rounds()[0].shared_prompt_share == pytest.approx(0.75, abs=0.01)


def test_an_image_file_is_sent_and_its_bytes_are_not_text(send, workspace):
    workspace.write("data/pictures/.keep", "")
    Image.effect_noise((64, 48), 80).save(workspace.root / "data/pictures/a.png")
    [body], _ = send({"prompt": "What?", "image": "pictures/a.png"}, name="data/d.jsonl", max_prompt_chars=5)
    text, image = body["messages"][0]["content"]
    assert (text["text"], opened(image["image_url"]["url"]).size) == ("What?", (64, 48))
    assert image["image_url"]["url"].startswith("data:image/png;base64,")
    assert "base64" not in workspace.stored_text()


def test_an_inline_image_does_not_count_against_the_context(workspace):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A " * 5000}}
    workspace.write("d.jsonl", json.dumps({"messages": [{"role": "user", "content": [image]}]}))
    workspace.spec(engine={"driver": "sim", "max_model_len": 200}, workloads={"w": {"dataset": "d.jsonl"}})
    assert "w / concurrency 1" in workspace.cli("plan", "r").stdout


def test_generated_images_have_their_size_and_differ_but_not_between_variants(workspace, serve):
    server, images = serve(healthy()), {"count": 2, "width": 100, "height": 60}
    variants = {name: {"prefix_caching": False} for name in "ab"}
    run(workspace, server, {"input_tokens": 4, "images": images, "requests": 2}, variants=variants)
    urls = [part["image_url"]["url"] for one in server.received for part in one.body["messages"][0]["content"][1:]]
    assert (urls[:4] == urls[4:], len(set(urls))) == (True, 4)
    assert {(opened(url).format, opened(url).size) for url in urls} == {("JPEG", (100, 60))}
    assert "length-drift" not in workspace.codes()
