"""Encodes a script's conversations, so that nothing is left to do once the clock runs."""

from functools import partial
from typing import Any

from msgspec import json

from benchproof.engines.driver import Driver
from benchproof.measure.apis import APIS
from benchproof.measure.client.exchange import Job
from benchproof.measure.prompts.dataset import Prompt, as_messages
from benchproof.measure.prompts.script import Conversation, ScriptedRequest
from benchproof.spec.workload import Workload


class JobMaker:
    """Each job's `sent_for` is a ScriptedRequest whose prompt is all that was sent, history included."""

    def __init__(self, workload: Workload, driver: Driver, running_counts: bool) -> None:
        """With `running_counts`, the engine is asked to count the tokens so far in each event."""
        self._api = APIS[workload.api]
        self._keeps_history = bool(workload.turns)
        fields: dict[str, Any] = {"model": driver.served_model} | self._api.workload_fields(workload)
        for more in (driver.request_fields, driver.running_count_fields if running_counts else {}, workload.extra_body):
            for name, value in more.items():
                both_maps = isinstance(value, dict) and isinstance(fields.get(name), dict)
                fields[name] = fields[name] | value if both_maps else value
        self._fields = {name: value for name, value in fields.items() if value is not None}

    def job(self, conversation: Conversation) -> Job:
        first, *later = conversation
        if self._keeps_history:
            first = ScriptedRequest(as_messages(first.prompt), first.max_tokens, first.prompt_tokens)
        body = json.encode(self._fields | self._api.prompt_fields(first.prompt, first.max_tokens))
        follow_up = partial(self._follow_up, first.prompt, later) if later else None
        return Job(self._api.path, body, first.max_tokens, self._api.reply, first, follow_up)

    def _follow_up(self, history: Prompt, later: Conversation, reply: str) -> Job:
        messages = [*as_messages(history), {"role": "assistant", "content": reply}, *as_messages(later[0].prompt)]
        return self.job([ScriptedRequest(messages, later[0].max_tokens), *later[1:]])
