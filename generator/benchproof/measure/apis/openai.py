"""OpenAI's streamed chat and completions APIs."""

from typing import Any

from benchproof.measure.apis.api import Api
from benchproof.measure.apis.completion_reply import CompletionReply
from benchproof.measure.prompts.dataset import Prompt, as_messages
from benchproof.spec.workload import Workload


class CompletionsApi(Api):
    path = "/v1/completions"
    reply = CompletionReply
    takes_messages = False

    def workload_fields(self, workload: Workload) -> dict[str, Any]:
        return {
            "temperature": workload.temperature,
            "top_p": workload.top_p,
            "top_k": workload.top_k,
            "ignore_eos": workload.ignore_eos or None,
            # Past its natural end a model often writes only special tokens, which would come as empty text.
            "skip_special_tokens": False if workload.ignore_eos else None,
            "stream": True,
            "stream_options": {"include_usage": True},
        }

    def prompt_fields(self, prompt: Prompt, max_tokens: int) -> dict[str, Any]:
        return {"max_tokens": max_tokens, "prompt": prompt}


class ChatApi(CompletionsApi):
    path = "/v1/chat/completions"
    takes_messages = True

    def prompt_fields(self, prompt: Prompt, max_tokens: int) -> dict[str, Any]:
        return {"max_tokens": max_tokens, "messages": as_messages(prompt)}
