"""Finds out what a running server is: its model, its engine, the API that it answers, and what it honours."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from benchproof.engines.endpoint import Endpoint, api_named_by
from benchproof.engines.registry import installed_drivers
from benchproof.errors import BenchproofError, InputError
from benchproof.quick.trial import TRIAL_TOKENS, Keys, Tried, attach, send
from benchproof.spec.workload import WITHOUT_TOKENS
from benchproof.text import wording
from benchproof.text.terminal import printable, shortened

_GUESSES = ("chat", "completions", "embeddings", "rerank")
_MODELS_NAMED = 12
_MOST_EMPTY_REPLIES = 10
_NOT_THE_API = (401, 402, 403, 429)  # statuses that another API would get too


class _ListedModel(msgspec.Struct):
    id: str
    owned_by: str | None = None
    parent: str | None = None  # of a LoRA adapter


class _ModelList(msgspec.Struct):
    data: list[_ListedModel]


@dataclass(frozen=True)
class FoundServer:
    engine: Keys
    address: str
    version: str | None
    api: str
    forces_length: bool

    @property
    def title(self) -> str:
        model, driver = str(self.engine.get("model") or "").rpartition("/")[2], self.engine["driver"]
        known = " ".join(filter(None, (driver, self.version))) if driver != "openai" else ""
        return shortened(printable(" on ".join(filter(None, (model, known))) or self.address), 70)


def find_server(
    root: Path, engine: Keys, model: str | None, api: str | None, say: Callable[[str], None]
) -> FoundServer:
    endpoint = attach(root, engine).endpoints[0]
    listed = _listed_models(endpoint)
    model = model or _only_model(endpoint, listed)
    owner = next((one.owned_by for one in listed if one.id == model), None)
    engine = engine | {"driver": _driver(endpoint, owner) if listed else "openai"} | ({"model": model} if model else {})
    engine, api = _answering(root, engine, api or api_named_by(engine["url"]), listed, say)
    driver, version = attach(root, engine).driver, None
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):  # the run will say so
        version = driver.describe(endpoint, "").version
    can_force = driver.can_force_length and api not in (*WITHOUT_TOKENS, "messages", *driver.unforced_apis)
    server = FoundServer(engine, endpoint.authority, version, api, can_force and _forces_length(root, engine, api))
    unforced = " It can't force a reply's length." if api not in WITHOUT_TOKENS and not server.forces_length else ""
    say(f"{server.address} serves {server.title}, through the {api} API.{unforced}")
    return server


def _listed_models(endpoint: Endpoint) -> list[_ListedModel]:
    """Not every server has the list. If it can't be reached at all, the first request will say why."""
    with suppress(ConnectionError, msgspec.DecodeError, UnicodeDecodeError):
        return msgspec.json.decode(endpoint.read("/v1/models").content, type=_ModelList).data
    return []


def _only_model(endpoint: Endpoint, listed: list[_ListedModel]) -> str | None:
    names = list(dict.fromkeys(one.id for one in listed if not one.parent))
    if len(names) > 1:
        raise InputError(f"{endpoint.authority} has several models. Choose with --model: {_named(listed)}.")
    return names[0] if names else None


def _named(listed: list[_ListedModel]) -> str:
    return wording.listing((one.id for one in listed), _MODELS_NAMED)


def _driver(endpoint: Endpoint, owner: str | None) -> str:
    for name, point in installed_drivers().items():
        with suppress(ImportError, ConnectionError):
            if point.load().recognises(endpoint, owner):
                return name
    return "openai"


def _answering(
    root: Path, engine: Keys, api: str | None, listed: list[_ListedModel], say: Callable[[str], None]
) -> tuple[Keys, str]:
    """The first way of asking that gets a valid reply."""
    first: Tried | None = None
    for keys, guess in _ways(engine, api):
        size = {"batch_size": 1} if guess in WITHOUT_TOKENS else {"output_tokens": TRIAL_TOKENS}
        workload = {"api": guess, "dataset": "builtin:chat", "depth": 4} | size
        tried = _ask(root, keys, workload)
        if guess == "chat" and "max_tokens_field" in (tried.failure or ""):
            tried = _ask(root, keys := keys | {"max_tokens_field": "max_completion_tokens"}, workload)
        if tried.failure is None:
            if first and guess != (api or _GUESSES[0]):
                say(f"A chat request failed ({first.failure}), and one for {guess} did not.")
            return keys, guess
        first = first or tried
        if tried.requests[0].status in (None, 200, *_NOT_THE_API):
            break
    assert first
    raise BenchproofError(f"No request succeeded: {_as_flags(first)}.{_model_advice(engine, listed, first)}")


def _ask(root: Path, engine: Keys, workload: Keys) -> Tried:
    """A model may end a reply before its first word, which says nothing of the server. Each try has a new prompt."""
    for _ in range(_MOST_EMPTY_REPLIES):
        if (tried := send(root, engine, workload)).requests[0].failure != "empty":
            break
    return tried


def _ways(engine: Keys, api: str | None) -> Iterator[tuple[Keys, str]]:
    yield engine, api or _GUESSES[0]
    if Endpoint.parse(engine["url"], {}).prefix and not api_named_by(engine["url"]):
        yield engine | {"exact_url": True}, api or _GUESSES[0]
    yield from ((engine, guess) for guess in (() if api else _GUESSES[1:]))


def _as_flags(tried: Tried) -> str:
    """Advice on the spec's keys, for someone who has no spec yet."""
    text = str(tried.failure).removesuffix("; if `url` is the whole address, set `exact_url: true`")
    return text.replace("`api_key_env`", "--api-key-env").replace("`ca_file`", "--ca-file")


def _model_advice(engine: Keys, listed: list[_ListedModel], tried: Tried) -> str:
    if listed and engine["model"] not in [one.id for one in listed]:
        return f" The server lists {_named(listed)}."
    is_refused = tried.requests[0].status not in (None, *_NOT_THE_API)
    return " It lists no model: name one with --model." if is_refused and "model" not in engine else ""


def _forces_length(root: Path, engine: Keys, api: str) -> bool:
    """An unknown server may refuse `ignore_eos`, or take it and stop all the same."""
    if engine["driver"] != "openai":
        return True
    with TemporaryDirectory() as folder:
        (path := Path(folder, "brief.jsonl")).write_text(json.dumps({"prompt": "Answer in one word: 2 + 2 is?"}))
        workload = {"api": api, "dataset": str(path), "output_tokens": 2 * TRIAL_TOKENS, "ignore_eos": True}
        [request] = send(root, engine, workload).requests
    return request.failure is None and request.tokens_from == "usage" and request.output_tokens == 2 * TRIAL_TOKENS
