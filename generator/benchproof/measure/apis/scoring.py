"""The APIs that answer with one JSON body and generate nothing: embeddings, and the reranking of documents."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import msgspec

from benchproof.measure.apis.api import Api
from benchproof.measure.apis.event_reply import MAX_REPLY_MB, TokenCount
from benchproof.measure.client.reply import Failure, Reply, excerpt
from benchproof.measure.prompts.line_fields import Fields
from benchproof.measure.prompts.messages import Prompt
from benchproof.spec.engine import Engine


class _Scored(msgspec.Struct, gc=False):
    embedding: msgspec.Raw = msgspec.Raw(b"null")  # left unparsed: thousands of floats would hold up the loop
    relevance_score: float | None = None
    score: float | None = None  # SGLang's name

    @property
    def is_there(self) -> bool:
        return len(self.embedding) > len(b"null") or self.relevance_score is not None or self.score is not None


class _InputUsage(msgspec.Struct, gc=False):
    prompt_tokens: TokenCount = None
    total_tokens: TokenCount = None


class _Scoring(msgspec.Struct, gc=False):
    data: list[_Scored] = []
    results: list[_Scored] = []
    usage: _InputUsage | None = None
    error: Any = None


_decode = msgspec.json.Decoder(_Scoring | list[_Scored], strict=False).decode


class ScoringReply(Reply):
    """It is valid if it has a vector or a score for each text. Its one event is the read that completed it."""

    def __init__(self, expected: int = 1) -> None:
        super().__init__()
        self._expected = expected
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
        count = sum(one.is_there for one in whole.data or whole.results)
        if whole.error is not None:
            self.failure = ("stream-error", excerpt(body))
        elif count != self._expected:
            self.failure = ("malformed" if count else "empty", f"{count} results for {self._expected}: {excerpt(body)}")
        else:
            self.done = True
            self.times_ns.append(time_ns)
            self.chars.append(0)
            self.prompt_tokens = (whole.usage.prompt_tokens or whole.usage.total_tokens) if whole.usage else None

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
        return partial(ScoringReply, min(documents, top) if isinstance(top, int) and top > 0 else documents)
