"""OpenAI's streamed chat and completions APIs."""

from benchproof.engines.driver import Driver
from benchproof.measure.apis.api import GENERATING_KEYS, Api, forcing, sampling
from benchproof.measure.apis.completion_reply import CompletionReply
from benchproof.measure.prompts.line_fields import Fields
from benchproof.measure.prompts.messages import Prompt, as_messages
from benchproof.spec.engine import Engine
from benchproof.spec.workload import Workload

_OF_A_TEMPLATE = {"tools", "tool_choice", "parallel_tool_calls", "reasoning_effort", "chat_template_kwargs", "thinking"}


class CompletionsApi(Api):
    path = "/v1/completions"
    reply = CompletionReply
    takes_messages = False
    line_keys = GENERATING_KEYS - _OF_A_TEMPLATE

    def workload_fields(self, workload: Workload) -> Fields:
        return sampling(workload) | forcing(workload) | {"stream": True, "stream_options": {"include_usage": True}}

    def engine_fields(self, driver: Driver, running_counts: bool) -> list[Fields]:
        return [driver.request_fields, driver.running_count_fields if running_counts else {}]

    def request_fields(self, prompt: Prompt, max_tokens: int, own: Fields, engine: Engine) -> Fields:
        return own | {"max_tokens": max_tokens, "prompt": prompt}


class ChatApi(CompletionsApi):
    path = "/v1/chat/completions"
    takes_messages = True
    line_keys = GENERATING_KEYS

    def request_fields(self, prompt: Prompt, max_tokens: int, own: Fields, engine: Engine) -> Fields:
        return own | {engine.max_tokens_field or "max_tokens": max_tokens, "messages": as_messages(prompt)}
