"""Puts a check's requests to a variant's servers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec

from benchproof.engines.endpoint import Endpoint
from benchproof.errors import EngineError
from benchproof.measure.apis import APIS
from benchproof.measure.apis.completion_reply import Content, Usage, answer_in, reasoning_in
from benchproof.measure.apis.event_reply import is_aborted
from benchproof.measure.client.exchange import redirection
from benchproof.measure.client.reply import excerpt
from benchproof.measure.prompts.dataset import Prompt, as_messages
from benchproof.measure.target import Target
from benchproof.record.disclosure import Disclosure
from benchproof.spec.checks import Checks

T = TypeVar("T")

MAX_SILENCES = 3  # in a row: then the server has hung


class NoAnswer(Exception):
    """One request got an error, or something that is not an answer."""


class Unsupported(Exception):
    """The engine can't do the check. That is neither a pass nor a zero."""


class ToolCall(msgspec.Struct):
    name: str | None = None
    arguments: Any = None


class _WrappedCall(msgspec.Struct):
    function: ToolCall


class _ReplyMessage(msgspec.Struct):
    content: Content = None
    refusal: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    reasoning_details: Any = None
    tool_calls: list[_WrappedCall] | None = None

    @property
    def has_reasoning(self) -> bool:
        return bool(self.reasoning or self.reasoning_content or self.reasoning_details or reasoning_in(self.content))


class _Choice(msgspec.Struct):
    message: _ReplyMessage
    finish_reason: str | None = None


class _Completion(msgspec.Struct):
    choices: list[_Choice]
    usage: Usage | None = None


@dataclass(frozen=True)
class Answer:
    text: str
    calls: list[ToolCall]
    cut_off: bool  # it reached max_tokens
    prompt_tokens: int | None
    reasoned: bool = False

    @property
    def ended_in_reasoning(self) -> bool:
        """With no reasoning parser on the server, the reasoning is the text."""
        unclosed = self.text.lstrip().startswith("<think>") and "</think>" not in self.text
        return self.cut_off and not self.calls and (unclosed or (self.reasoned and not self.text.strip()))

    def stored(self) -> str:
        calls = (msgspec.json.encode(call).decode() for call in self.calls)
        return "\n".join(filter(None, (self.text, *calls)))


class Asker:
    """`turn` picks the replica, so that a check's cases are spread over all of them."""

    def __init__(
        self, target: Target, checks: Checks, endpoints: Sequence[Endpoint] = (), disclosure: Disclosure | None = None
    ) -> None:
        self.target = target
        self._disclosure = disclosure or Disclosure()
        self._checks = checks
        self._endpoints = endpoints or target.endpoints
        self._silences = 0

    @property
    def ignored_fields(self) -> frozenset[str]:
        """Request fields that the engine accepts and doesn't honour."""
        return self.target.driver.ignored_fields

    def require_model(self) -> None:
        if self.target.driver.engine.driver == "sim":
            raise Unsupported("the simulated server has no model to check.")

    def require_support(self, check: str) -> None:
        for _, endpoint in self.target.deployment.servers[:1]:
            if reason := self.target.driver.why_unsupported(check, endpoint):
                raise Unsupported(reason)

    @property
    def no_reasoning_fields(self) -> dict[str, Any]:
        """Request fields that ask for an answer at once, unless the spec's `extra_body` speaks of reasoning."""
        fields = self.target.driver.no_reasoning_fields
        return {} if {*fields, "reasoning_effort"} & self._checks.extra_body.keys() else fields

    def past_the_router(self) -> "Asker":
        """For the engine's own routes and fields, which a gateway may not pass on."""
        servers = [endpoint for process, endpoint in self.target.deployment.servers if process.role == "server"]
        return Asker(self.target, self._checks, servers, self._disclosure)

    def chat(self, prompt: Prompt, max_tokens: int, turn: int = 0, **fields: Any) -> Answer:
        limit = self.target.driver.engine.max_tokens_field or "max_tokens"
        body = {"temperature": 0, limit: max_tokens} | self._checks.extra_body | fields
        body |= {"messages": as_messages(prompt), "stream": False}
        completion = self.post(APIS["chat"].path, body, _Completion, turn)
        if not completion.choices:
            raise NoAnswer("the reply has no choices")
        choice, usage = completion.choices[0], completion.usage
        if is_aborted(choice.finish_reason):
            raise NoAnswer(f"the server gave up on the reply: its finish_reason is {choice.finish_reason}")
        details = usage.completion_tokens_details if usage else None
        return Answer(
            text=answer_in(choice.message.content) or choice.message.refusal or "",
            calls=[call.function for call in choice.message.tool_calls or ()],
            cut_off=choice.finish_reason == "length",
            prompt_tokens=(usage.prompt_tokens or None) if usage else None,
            reasoned=choice.message.has_reasoning or bool(details and details.reasoning_tokens),
        )

    def post(self, path: str, body: dict[str, Any], shape: type[T], turn: int = 0) -> T:
        fields = {"model": self.target.driver.served_model} | body
        return self._call(path, {name: value for name, value in fields.items() if value is not None}, shape, turn)

    def get(self, path: str, shape: type[T]) -> T:
        return self._call(path, None, shape, 0)

    def _call(self, path: str, body: Any, shape: type[T], turn: int) -> T:
        endpoint = self._endpoints[turn % len(self._endpoints)]
        try:
            response = endpoint.call(path, body, self._checks.timeout_s)
        except ConnectionError as error:
            try:
                endpoint.call("/v1/models")
            except ConnectionError:
                raise EngineError(f"the server went away during a check ({error}).") from None
            self._silences += 1
            if self._silences >= MAX_SILENCES:
                raise EngineError(
                    f"The server hangs: {MAX_SILENCES} requests of a check in a row got no reply ({error}). "
                    "If it is only slow, raise `checks.timeout_s`."
                ) from None
            raise NoAnswer(f"no reply from {error}") from None
        self._silences = 0
        if response.status_code != 200:
            refusal = f"HTTP {response.status_code} from {path}"
            words = redirection(response.status_code, response.headers.get("Location", "").encode()) or response.content
            refusal = self._disclosure.server_words(refusal, excerpt(words), _asked(body))
            if response.status_code in (400, 422) and b"temperature" in words and (body or {}).get("temperature") == 0:
                refusal += " If the model refuses a temperature of 0, set `checks.extra_body: {temperature: null}`."
            raise NoAnswer(refusal)
        try:
            return msgspec.json.decode(response.content, type=shape, strict=False)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            unexpected = f"{path} gave an unexpected reply ({error})"
            raise NoAnswer(self._disclosure.server_words(unexpected, excerpt(response.content), None)) from None


def _asked(body: dict[str, Any] | None) -> list[Any]:
    """The values of a request that come from a case, and not from the spec."""
    return [value for key, value in (body or {}).items() if key != "model" and isinstance(value, str | list | dict)]
