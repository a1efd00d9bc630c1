"""Each API, on a real engine. Expected counts are from the model's own tokenizer, or from another API."""

import json
import subprocess
from contextlib import contextmanager

import pytest

from benchproof.engines.deploy.deployment import status_at
from benchproof.engines.endpoint import Endpoint
from benchproof.engines.hosts.facts import free_ports
from benchproof.measure.prompts.tokenizer import CommonWords, FileTokenizer
from tests.support.llama_cpp import MODELS, REPOSITORY, SERVER, download
from tests.support.real_traffic import AGENT, ONE, STREAMED, TASK, THINKING_TEMPLATE
from tests.support.serving.measuring import TOOL_TEMPLATE
from tests.support.workspace import wait_until

pytestmark = pytest.mark.llama_cpp

ENGINE = {"driver": "llama.cpp", "executable": str(SERVER), "model": str(MODELS["q8_0"]), "tokenizer": REPOSITORY}


def measure(workspace, args, workloads):
    """Each workload's requests."""
    engine = ENGINE | {"max_model_len": 512, "max_num_seqs": 1, "args": ["--threads", "1", *args]}
    workspace.spec(engine=engine, workloads=workloads, rounds=1)
    workspace.cli("run", "r")
    found = {round_.cell.workload: round_.requests for round_ in workspace.rounds()}
    assert [request.error for requests in found.values() for request in requests if request.failure] == []
    return found


def test_an_agents_calls_and_results_reach_the_model_and_its_cache(workspace):
    workspace.write("task.jsonl", TASK)
    found = measure(workspace, ["--chat-template-file", TOOL_TEMPLATE], {api: AGENT | {"api": api} for api in STREAMED})
    for first, second in found.values():
        assert (first.tool_calls, first.output_tokens) == (1, found["chat"][0].output_tokens)
        # The template puts about ten tokens around a result.
        assert second.prompt_tokens - first.prompt_tokens == pytest.approx(first.output_tokens + 50 + 10, abs=6)
        assert second.cached_tokens >= first.prompt_tokens
    assert "held-back-calls" in workspace.codes()


def test_reasoning_that_goes_back_with_a_call_reaches_the_model_on_every_api(workspace):
    """This model can't reason and then call a tool, so the turns are written as the client would send them."""
    workspace.write("think.jinja", THINKING_TEMPLATE)
    thought, call = " word" * 30, {"id": "c1", "type": "function", "function": {"name": "f", "arguments": "{}"}}
    item = {"type": "reasoning", "id": "rs_1", "summary": [], "content": [{"type": "reasoning_text", "text": thought}]}
    forms = {
        "chat": {"reasoning_content": thought},
        "responses": {"reasoning_items": [item]},
        "messages": {"thinking_blocks": [{"type": "thinking", "thinking": thought, "signature": ""}]},
    }
    workloads = {}
    for api, reasoning in forms.items():
        for name, fields in ((api, reasoning), (f"{api}-without", {})):
            called = {"role": "assistant", "content": None, "tool_calls": [call]} | fields
            said = [{"role": "user", "content": "Go."}, called, {"role": "tool", "tool_call_id": "c1", "content": "ok"}]
            workspace.write(f"{name}.jsonl", json.dumps({"messages": said}))
            workloads[name] = ONE | {"api": api, "dataset": f"{name}.jsonl", "output_tokens": 4}
    found = measure(workspace, ["--chat-template-file", "think.jinja"], workloads)
    for api in forms:
        assert found[api][0].prompt_tokens - found[f"{api}-without"][0].prompt_tokens >= 30


def test_two_quantisations_that_both_loop_on_random_prompts_are_accused_of_nothing(workspace):
    forced = {"input_tokens": 32, "output_tokens": 32, "ignore_eos": True, "temperature": 0, "requests": 8, "warmup": 0}
    workspace.spec(
        engine=ENGINE | {"max_model_len": 512, "max_num_seqs": 1, "args": ["--threads", "1"]},
        variants={kind: {"model": str(MODELS[kind])} for kind in ("q8_0", "q4_0")},
        baseline="q8_0",
        varies=["model"],
        workloads={api: forced | {"api": api} for api in ("completions", "chat")},
        rounds=1,
    )
    workspace.cli("run", "r")
    for round_ in (round_ for round_ in workspace.rounds() if round_.cell.workload == "completions"):
        assert {request.model for request in round_.requests} == {MODELS[round_.cell.variant].name}
        assert max(request.repetition or 0 for request in round_.requests) > 2 / 3
    assert not {"truncated-prompts", "other-model", "degenerate-replies", "disputed-usage"} & set(workspace.codes())


def test_the_answer_follows_the_reasoning_on_every_api(workspace):
    workspace.write("think.jinja", THINKING_TEMPLATE)
    workspace.write("d.jsonl", '{"prompt": "Explain in detail how bread rises."}')
    asked = ONE | {"dataset": "d.jsonl", "output_tokens": 20}
    workloads = {api: asked | {"api": api} for api in STREAMED} | {"cut": asked | {"output_tokens": 5}}
    found = measure(workspace, ["--chat-template-file", "think.jinja", "--reasoning-budget", "6"], workloads)
    [cut], whole = found.pop("cut"), [request for [request] in found.values()]
    assert len({(request.prompt_tokens, request.output_tokens, request.text_sha256) for request in whole}) == 1
    assert all(
        0 < request.reasoning_events < request.events and request.ttft_us < request.answer_us for request in whole
    )
    assert (cut.answer_us, cut.reasoning_events > 0) == (None, True)


@pytest.mark.parametrize(
    ("api", "args", "tokens"),
    [("embeddings", ["--embeddings", "--pooling", "mean"], 3 * 32), ("rerank", ["--rerank"], 3 * 48)],
)
def test_every_text_of_a_batch_is_read(workspace, api, args, tokens):
    found = measure(workspace, args, {"w": {"api": api, "input_tokens": 32, "batch_size": 3, "requests": 2}})
    assert [request.prompt_tokens for request in found["w"]] == [tokens] * 2


@contextmanager
def running(port):
    command = [SERVER, "--model", MODELS["q4_0"], "--port", str(port), "--threads", "1", "--metrics"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            wait_until(lambda: status_at(Endpoint("127.0.0.1", port), "/health") == 200)
            yield
        finally:
            server.terminate()


def test_quick_finds_the_engine_and_its_prompts_have_their_length_with_no_tokenizer(workspace):
    [port] = free_ports("127.0.0.1", 1)
    with running(port):
        flags = "--api completions --input-tokens 40 --output-tokens 1 -c 1 -n 2 --rounds 1"
        said = workspace.cli("quick", f"127.0.0.1:{port}", *flags.split()).output
    assert "serves smollm2-q4_0.gguf on llama.cpp" in said
    assert [request.prompt_tokens for request in workspace.rounds("quick")[0].requests] == [40, 40]


def test_each_common_word_is_one_token_even_at_the_start_of_a_prompt():
    model = FileTokenizer(download() / "tokenizer.json", REPOSITORY)
    assert [word for word in CommonWords().words if (model.count(word), model.count(f"a {word}")) != (1, 2)] == []
