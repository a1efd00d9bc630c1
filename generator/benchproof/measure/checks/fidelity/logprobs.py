"""Asks a server for the likeliest tokens at each position of a given text, in whichever way it allows."""

from collections.abc import Callable
from functools import partial
from math import exp
from typing import Annotated

from msgspec import Meta, Struct

from benchproof.measure.checks.asking import Asker, NoAnswer, Unsupported
from benchproof.scoring.divergence import REFERENCE_TOKENS, Top

# A list longer than the reference's leaves fewer of the reference's tokens missing from it.
_SIZES = (2 * REFERENCE_TOKENS, REFERENCE_TOKENS)
_SUM_SLACK = 1.02  # 16-bit log probabilities don't add up exactly

# Given token ids and a replica's turn, it gives a Top for each token but the first.
Scorer = Callable[[list[int], int], list[Top]]

_Id = Annotated[int, Meta(ge=0, le=2**31)]


class _Tokenized(Struct):
    tokens: list[_Id]


class _Logprob(Struct):
    logprob: float | None  # JSON has no minus infinity


class _Candidate(_Logprob):
    id: _Id


class _Position(Struct):
    top_logprobs: list[_Candidate]


class _Content(Struct):
    content: Annotated[list[_Position], Meta(min_length=1)]


class _NextChoice(Struct):
    logprobs: _Content


class _Next(Struct):
    choices: Annotated[list[_NextChoice], Meta(min_length=1)]


class _PromptChoice(Struct):
    prompt_logprobs: list[dict[int, _Logprob] | None]


class _Prompted(Struct):
    choices: Annotated[list[_PromptChoice], Meta(min_length=1)]


class _Ranked(Struct, array_like=True):
    logprob: float | None
    id: _Id


class _Info(Struct):
    input_top_logprobs: list[list[_Ranked] | None]


class _Generated(Struct):
    meta_info: _Info


def tokenize(asker: Asker, text: str, special: bool = True) -> list[int]:
    """With the server's own tokenizer. llama.cpp's names for the fields differ from vLLM's and SGLang's."""
    body = {"prompt": text, "add_special_tokens": special, "content": text, "add_special": special}
    try:
        tokens = asker.post("/tokenize", body, _Tokenized).tokens
    except NoAnswer as error:
        raise Unsupported(f"the server does not tokenize: {error}") from None
    if not tokens:
        raise Unsupported("the server does not tokenize: /tokenize gave no tokens.")
    return tokens


def find_scorer(asker: Asker, sample: list[int]) -> tuple[str, Scorer]:
    """Tries each way on two tokens, and returns the first that works, with its name."""
    plain = tokenize(asker, "a", special=False)[-1]
    ways = {
        "prompt_logprobs": partial(_by_prompt_logprobs, asker),
        "input_top_logprobs": partial(_by_generate, asker),
        "a request for each position": partial(_by_next_token, asker, plain),
    }
    reasons = {}
    for name, way in ways.items():
        for size in _SIZES:
            try:
                _checked(partial(way, size), sample[:2], 0)
            except NoAnswer as error:
                reasons[name] = f"With {name}: {str(error)[:200]}"
            else:
                return name, partial(_checked, partial(way, size))
    raise Unsupported(
        f"the server gives no top {REFERENCE_TOKENS} log probabilities with token ids "
        f"(vLLM needs `--max-logprobs {REFERENCE_TOKENS}`). {'. '.join(reasons.values())}"
    )


def _checked(scorer: Scorer, tokens: list[int], turn: int) -> list[Top]:
    tops = scorer(tokens, turn)
    if len(tops) != len(tokens) - 1:
        raise NoAnswer(f"{len(tops)} positions were scored, of {len(tokens) - 1}")
    for top in tops:
        mass = sum(exp(min(logprob, 1)) for logprob in top.values())
        if mass > _SUM_SLACK:
            raise NoAnswer(f"the probabilities add up to {mass:.2f}")
        if len(top) < 2:
            raise NoAnswer("one token has all the probability, as after greedy sampling")
        if len(top) < REFERENCE_TOKENS and mass < 0.999:
            raise NoAnswer(f"only {len(top)} tokens were listed")
    return tops


def _top(pairs: list[tuple[int, float | None]], size: int) -> Top:
    """vLLM adds the text's own token to the list, however unlikely, and writes -9999 for impossible ones."""
    possible = [(token, round(logprob, 6)) for token, logprob in pairs if logprob is not None and logprob > -700]
    return dict(sorted(possible, key=lambda pair: -pair[1])[:size])


def _by_prompt_logprobs(asker: Asker, size: int, tokens: list[int], turn: int) -> list[Top]:
    """vLLM."""
    body = {"prompt": tokens, "max_tokens": 1, "temperature": 0, "prompt_logprobs": size}
    rows = asker.post("/v1/completions", body, _Prompted, turn).choices[0].prompt_logprobs
    return [_top([(token, entry.logprob) for token, entry in (row or {}).items()], size) for row in rows[1:]]


def _by_generate(asker: Asker, size: int, tokens: list[int], turn: int) -> list[Top]:
    """SGLang."""
    body = {
        "model": None,
        "input_ids": tokens,
        "sampling_params": {"max_new_tokens": 1, "temperature": 0},
        "return_logprob": True,
        "logprob_start_len": 0,
        "top_logprobs_num": size,
    }
    rows = asker.post("/generate", body, _Generated, turn).meta_info.input_top_logprobs
    return [_top([(entry.id, entry.logprob) for entry in row or ()], size) for row in rows[1:]]


def _by_next_token(asker: Asker, plain: int, size: int, tokens: list[int], turn: int) -> list[Top]:
    """llama.cpp. It gives no probabilities if the token that it samples is part of a character, so the bias makes
    it sample a plain one. The probabilities are from before sampling, and the bias doesn't touch them."""
    body = {"max_tokens": 1, "temperature": 0, "logprobs": size, "cache_prompt": True, "logit_bias": {plain: 100}}
    tops = []
    for end in range(1, len(tokens)):
        reply = asker.post("/v1/completions", body | {"prompt": tokens[:end]}, _Next, turn)
        tops.append(_top([(c.id, c.logprob) for c in reply.choices[0].logprobs.content[0].top_logprobs], size))
    return tops
