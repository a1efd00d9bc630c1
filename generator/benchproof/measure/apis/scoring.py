"""The APIs that answer with one JSON body and generate nothing: embeddings, and the reranking of documents."""

import math
import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import msgspec
import numpy as np

from benchproof.measure.apis.api import Api
from benchproof.measure.apis.event_reply import MAX_REPLY_MB, TokenCount
from benchproof.measure.client.reply import Failure, Reply, excerpt
from benchproof.measure.prompts.line_fields import Fields
from benchproof.measure.prompts.messages import Prompt
from benchproof.spec.engine import Engine

_NONZERO = re.compile(rb"[1-9]")


class _Scored(msgspec.Struct, gc=False):
    index: int | None = None
    embedding: msgspec.Raw = msgspec.Raw(b"null")  # left unparsed: thousands of floats would hold up the loop
    relevance_score: float | None = None
    score: float | None = None  # SGLang's name

    @property
    def is_there(self) -> bool:
        return len(self.embedding) > len(b"null") or self.relevance_score is not None or self.score is not None

    @property
    def is_numbers(self) -> bool:
        """Servers write NaN as `null` or as text, and some give zeros for a text that they failed on."""
        if scores := [score for score in (self.relevance_score, self.score) if score is not None]:
            return all(map(math.isfinite, scores))
        vector = bytes(self.embedding)
        if vector.startswith(b'"'):
            return _holds_numbers(vector)
        has_others = b"n" in vector or b'"' in vector
        return vector.startswith(b"[") and not has_others and _NONZERO.search(vector) is not None

    @property
    def width(self) -> int | None:
        """Equal for vectors of one length. None for a vector for each token, whose number goes with the text."""
        vector = bytes(self.embedding)
        if vector.startswith(b'"'):
            return len(vector) - vector.count(b"\\")
        return vector.count(b",") if vector.count(b"[") == 1 else None


def _holds_numbers(quoted: bytes) -> bool:
    """Whether it is base64, and of more than zeros or NaNs. They may not be floats, so one NaN proves nothing."""
    try:
        data = msgspec.json.decode(quoted, type=bytes)
    except msgspec.DecodeError:
        return False
    floats = np.frombuffer(data, "<f4", len(data) // 4)
    return bool(data.strip(b"\0")) and bool(not len(floats) or np.isfinite(floats).any())


class _InputUsage(msgspec.Struct, gc=False):
    prompt_tokens: TokenCount = None
    total_tokens: TokenCount = None


class _Scoring(msgspec.Struct, gc=False):
    data: list[_Scored] = []
    results: list[_Scored] = []
    usage: _InputUsage | None = None
    model: Any = None
    error: Any = None


_decode = msgspec.json.Decoder(_Scoring | list[_Scored], strict=False).decode


class ScoringReply(Reply):
    """It is valid if it has a vector or a score for each text. Its one event is the read that completed it."""

    def __init__(self, texts: int = 1, top_n: int | None = None) -> None:
        super().__init__()
        self._texts = texts
        self._expected = min(texts, top_n or texts)
        self._body = bytearray()

    def feed(self, reads: list[int | bytes]) -> None:
        if not self.over:
            self._body += b"".join(item for item in reads if isinstance(item, bytes))
        if len(self._body) > MAX_REPLY_MB * 2**20:
            self.failure = ("malformed", f"the reply is larger than the limit of {MAX_REPLY_MB} MB")

    def end(self, time_ns: int) -> None:
        body, self._body = bytes(self._body), bytearray()
        if self.over:
            return
        try:
            found = _decode(body)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            self.failure = ("malformed", f"not a reply of this API: {excerpt(body)}")
            return
        whole = found if isinstance(found, _Scoring) else _Scoring(found)
        results = [one for one in whole.data or whole.results if one.is_there]
        count = len(results)
        if whole.error is not None:
            self.failure = ("stream-error", excerpt(body))
        elif count != self._expected:
            self.failure = ("malformed" if count else "empty", f"{count} results for {self._expected}: {excerpt(body)}")
        elif fault := self._why_senseless(results):
            self.failure = ("malformed", f"{fault}: {excerpt(body)}")
        else:
            self.done = True
            self.name_model(whole.model)
            self.times_ns.append(time_ns)
            self.chars.append(0)
            self.prompt_tokens = (whole.usage.prompt_tokens or whole.usage.total_tokens) if whole.usage else None

    def _why_senseless(self, results: list[_Scored]) -> str | None:
        indexes = [result.index for result in results if result.index is not None]
        if len(set(indexes)) < len(indexes):
            return "two results have the same index"
        if not all(0 <= index < self._texts for index in indexes):
            return "a result has the index of no text"
        if not all(result.is_numbers for result in results):
            return "a result is not numbers, or is a vector of zeros"
        if len({result.width for result in results} - {None}) > 1:
            return "the vectors are not of one length"
        return None

    def why_invalid(self, cut: bool, fault: Failure | None) -> Failure | None:
        return self.failure or (None if self.done else fault or ("truncated", "the reply did not end"))


class EmbeddingsApi(Api):
    path = "/v1/embeddings"
    reply = ScoringReply
    takes_messages = False
    has_tokens = False
    line_keys = frozenset({"model", "documents", "dimensions"})

    def request_fields(self, prompt: Prompt, max_tokens: int, own: Fields, engine: Engine) -> Fields:
        rest = {key: value for key, value in own.items() if key != "documents"}
        return rest | {"input": [prompt, *own.get("documents", ())]}

    def reply_to(self, body: Fields) -> Callable[[], Reply]:
        return partial(ScoringReply, len(body["input"]))

    def headers(self, given: Mapping[str, str]) -> dict[str, str]:
        return {"Accept": "application/json"}


class RerankApi(EmbeddingsApi):
    path = "/v1/rerank"
    line_keys = frozenset({"model", "documents", "top_n"})

    def request_fields(self, prompt: Prompt, max_tokens: int, own: Fields, engine: Engine) -> Fields:
        return {"query": prompt, "documents": []} | own

    def reply_to(self, body: Fields) -> Callable[[], Reply]:
        documents, top = len(body["documents"]), body.get("top_n")
        return partial(ScoringReply, documents, top if isinstance(top, int) and top > 0 else None)
