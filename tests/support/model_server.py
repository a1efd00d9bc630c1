"""Scripts for a server that stands in for a model: whole chat replies, a tokenizer, and log probabilities."""

import hashlib
import json

import numpy as np

from tests.support.scripted import healthy, plain

VOCABULARY = 300


def reply(payload):
    return plain(200, json.dumps(payload).encode())


def chat_model(answer, sees_tools=True, context=None):
    """`answer` turns a request's body into text, a list of (tool, arguments), or an HTTP status.
    A word is a token."""

    def script(request):
        body = request.body
        if request.path == "/v1/models":
            return reply({"data": [{"id": "m", "max_model_len": context}]})
        if request.path != "/v1/chat/completions":
            return plain(404)
        if body.get("stream"):
            return healthy()
        said = answer(body)
        if isinstance(said, int):
            return plain(said, b"no can do")
        calls = [] if isinstance(said, str) else [{"function": {"name": n, "arguments": a}} for n, a in said]
        message = {"content": None if calls else said or "", "tool_calls": calls}
        seen = body["messages"][-1]["content"] + (f" {body['tools']}" if sees_tools and "tools" in body else "")
        return reply({"choices": [{"index": 0, "message": message}], "usage": {"prompt_tokens": len(seen.split())}})

    return script


def tokenize(text, shift=0):
    return [(sum(word.encode()) + shift) % VOCABULARY for word in text.split()]


def distribution(prefix, noise=0.0):
    """The next token's full distribution, which depends on all of the prefix."""
    random = np.random.default_rng(int.from_bytes(hashlib.sha256(str(prefix).encode()).digest()[:8]))
    weights = np.exp(3 * random.normal(size=VOCABULARY) + noise * random.normal(size=VOCABULARY))
    return weights / weights.sum()


def scoring_model(dialect, noise=0.0, shift=0, most=128):
    """Gives log probabilities as vLLM, SGLang or llama.cpp does, and refuses lists longer than `most`."""

    def top(prefix, size):
        p = distribution(prefix, noise)
        return [(int(token), float(np.log(p[token]))) for token in np.argsort(-p)[:size]]

    def rows(tokens, size):
        return [top(tokens[:end], size) for end in range(1, len(tokens))]

    def script(request):
        body = request.body or {}
        size = body.get({"vllm": "prompt_logprobs", "sglang": "top_logprobs_num", "llama.cpp": "logprobs"}[dialect])
        if body.get("stream"):
            return healthy()
        if request.path == "/tokenize":
            return reply({"tokens": tokenize(body["prompt"], shift)})
        if not size or size > most:
            return plain(400, b"logprobs are not allowed")
        if dialect == "vllm":
            listed = [{token: {"logprob": p} for token, p in row} for row in rows(body["prompt"], size)]
            return reply({"choices": [{"prompt_logprobs": [None, *listed]}]})
        if dialect == "sglang":
            listed = [[[p, token, None] for token, p in row] for row in rows(body["input_ids"], size)]
            return reply({"meta_info": {"input_top_logprobs": [None, *listed]}})
        listed = [{"id": token, "logprob": p} for token, p in top(body["prompt"], size)]
        return reply({"choices": [{"logprobs": {"content": [{"top_logprobs": listed}]}}]})

    return script
