"""The kinds of request. An `Api` encodes a prompt, and supplies the `Reply` that decodes what comes back."""

from benchproof.measure.apis.anthropic import MessagesApi
from benchproof.measure.apis.api import Api
from benchproof.measure.apis.openai import ChatApi, CompletionsApi
from benchproof.measure.apis.responses import ResponsesApi
from benchproof.measure.apis.scoring import EmbeddingsApi, RerankApi

# By the value of a workload's `api`.
APIS: dict[str, Api] = {
    "chat": ChatApi(),
    "completions": CompletionsApi(),
    "responses": ResponsesApi(),
    "messages": MessagesApi(),
    "embeddings": EmbeddingsApi(),
    "rerank": RerankApi(),
}
