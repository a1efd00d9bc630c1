"""Turns conversations into requests that are ready to be sent."""

from functools import partial
from typing import Any

from msgspec import json

from benchproof.engines.driver import Driver
from benchproof.measure.client.job import Job
from benchproof.measure.prompts.dataset import Prompt, as_messages
from benchproof.measure.prompts.script import Ask, Conversation
from benchproof.spec.workload import Workload

API_PATHS = {"chat": "/v1/chat/completions", "completions": "/v1/completions"}


class JobMaker:
    """Each job's `sent_for` is an Ask whose prompt is all that was sent, history included."""

    def __init__(self, workload: Workload, driver: Driver) -> None:
        self._chat = workload.api == "chat"
        self._path = API_PATHS[workload.api]
        self._keeps_history = bool(workload.turns)
        fields: dict[str, Any] = {
            "model": driver.served_model,
            "temperature": workload.temperature,
            "top_p": workload.top_p,
            "top_k": workload.top_k,
            "ignore_eos": workload.ignore_eos or None,
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        for more in (
            driver.request_fields,
            driver.running_count_fields if workload.sustained else {},
            workload.extra_body,
        ):
            for name, value in more.items():
                both_maps = isinstance(value, dict) and isinstance(fields.get(name), dict)
                fields[name] = fields[name] | value if both_maps else value
        self._fields = {name: value for name, value in fields.items() if value is not None}

    def job(self, conversation: Conversation) -> Job:
        ask, *later = conversation
        if self._keeps_history:
            ask = Ask(as_messages(ask.prompt), ask.max_tokens, ask.prompt_tokens)
        prompt = {"messages": as_messages(ask.prompt)} if self._chat else {"prompt": ask.prompt}
        body = json.encode(self._fields | {"max_tokens": ask.max_tokens} | prompt)
        return Job(
            self._path, body, ask.max_tokens, ask, partial(self._follow_up, ask.prompt, later) if later else None
        )

    def _follow_up(self, history: Prompt, later: Conversation, reply: str) -> Job:
        messages = [*as_messages(history), {"role": "assistant", "content": reply}, *as_messages(later[0].prompt)]
        return self.job([Ask(messages, later[0].max_tokens), *later[1:]])
