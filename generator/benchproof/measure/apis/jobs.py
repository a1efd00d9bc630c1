"""Encodes a script's conversations, so that nothing but a conversation's history is left to do once the clock runs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from msgspec import DecodeError, json

from benchproof.engines.driver import Driver
from benchproof.measure.apis import APIS
from benchproof.measure.client.exchange import Job
from benchproof.measure.client.reply import Reply, StreamedCall
from benchproof.measure.prompts.images import draw
from benchproof.measure.prompts.line_fields import Fields
from benchproof.measure.prompts.messages import Message, as_messages, image_urls, map_images
from benchproof.measure.prompts.writer import Conversation, ScriptedRequest
from benchproof.spec.workload import Workload


@dataclass(frozen=True)
class _Talk:
    """A conversation that is under way."""

    script: Conversation
    images: dict[str, str]  # each generated one's data URL, by its name
    asked: int = 1  # the user's turns so far. Tools' results put off the later ones


class JobMaker:
    """Each job's `sent_for` is a ScriptedRequest whose prompt is all that was sent, history included."""

    def __init__(self, workload: Workload, driver: Driver, running_counts: bool) -> None:
        """With `running_counts`, the engine is asked to count the tokens so far in each event."""
        self._api = APIS[workload.api]
        self._workload = workload
        self._engine = driver.engine
        fields: Fields = {"model": driver.served_model} | self._api.workload_fields(workload)
        for more in (*self._api.engine_fields(driver, running_counts), workload.extra_body):
            for name, value in more.items():
                both_maps = isinstance(value, dict) and isinstance(fields.get(name), dict)
                fields[name] = fields[name] | value if both_maps else value
        self._fields = {name: value for name, value in fields.items() if value is not None}

    def job(self, conversation: Conversation) -> Job:
        first, size = conversation[0], self._workload.images
        images = (
            {url: draw(url, size) for url in image_urls(first.prompt) if url.startswith("generated:")} if size else {}
        )
        if self._workload.turns:
            first = replace(first, prompt=as_messages(first.prompt))
        return self._job(_Talk(conversation, images), first, None)

    def _job(self, talk: _Talk, request: ScriptedRequest, pause_s: float | None) -> Job:
        api, extra = self._api, self._workload.extra_body
        prompt = map_images(request.prompt, lambda url: talk.images.get(url, url)) if talk.images else request.prompt
        own = {key: value for key, value in (request.fields or {}).items() if key != "max_tokens"}
        fields = api.request_fields(prompt, request.max_tokens, own, self._engine)
        body = self._fields | {key: value for key, value in fields.items() if key not in extra}
        follow_up = partial(self._follow_up, talk, request) if (request.turn or 1) < len(talk.script) else None
        return Job(
            api.path,
            json.encode(body),
            request.max_tokens,
            api.reply_to(body),
            request,
            follow_up,
            pause_s,
            request.cancel_s,
        )

    def _follow_up(self, talk: _Talk, sent: ScriptedRequest, reply: Reply) -> Job:
        turn, history = talk.script[sent.turn or 1], as_messages(sent.prompt)
        if turn.tool_result and (calls := [call for call in reply.calls.values() if call.name]):
            added = _called(reply, calls, turn.tool_result, len(history))
            request = replace(turn, prompt=[*history, *added], fields=sent.fields)
            return self._job(talk, request, turn.tool_delay_s)
        user, said = talk.script[talk.asked], reply.text[reply.reasoning_end :].decode()
        # Providers want the reasoning of an agent's turns back, and that of a plain conversation left out.
        reasoning = reply.reasoning_fields() if history[-1]["role"] == "tool" else {}
        messages = [*history, {"role": "assistant", "content": said} | reasoning, *as_messages(user.prompt)]
        request = replace(turn, prompt=messages, fields=user.fields)
        return self._job(replace(talk, asked=talk.asked + 1), request, turn.think_s)


def _called(reply: Reply, calls: list[StreamedCall], result: str, place: int) -> Iterator[Message]:
    """The reply with its calls, and a result for each. Some chat templates want ids of just nine letters or digits."""
    ids = [call.id or f"c{place:05}{index:03}" for index, call in enumerate(calls)]
    made = [
        {"id": id, "type": "function", "function": {"name": call.name, "arguments": _as_object(call.arguments)}}
        | call.signed
        for id, call in zip(ids, calls, strict=True)
    ]
    yield {"role": "assistant", "content": reply.content or None, "tool_calls": made} | reply.reasoning_fields()
    yield from ({"role": "tool", "tool_call_id": id, "content": result} for id in ids)


def _as_object(arguments: str) -> str:
    """Servers refuse a history whose arguments are no JSON object, as those that a limit cut off are not."""
    try:
        json.decode(arguments, type=dict)
    except (DecodeError, RecursionError):
        return json.encode({"text": arguments} if arguments.strip() else {}).decode()
    return arguments
