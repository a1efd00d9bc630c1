"""What the rest of benchproof knows about a kind of request."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import ClassVar

from benchproof.engines.driver import Driver
from benchproof.measure.client.reply import Reply
from benchproof.measure.prompts.line_fields import KNOWN_KEYS, Fields
from benchproof.measure.prompts.messages import Prompt
from benchproof.spec.engine import Engine
from benchproof.spec.workload import Workload

GENERATING_KEYS = KNOWN_KEYS - {"documents", "dimensions", "top_n"}


class Api(ABC):
    path: ClassVar[str]
    reply: ClassVar[type[Reply]]  # decodes what comes back, and says whether it is valid
    takes_messages: ClassVar[bool]  # if so, the server's chat template adds the special tokens
    has_tokens: ClassVar[bool] = True  # whether a reply is made of generated tokens
    line_keys: ClassVar[frozenset[str]]  # the fields of a dataset's line that it can carry

    def carries(self, key: str) -> bool:
        return key in self.line_keys

    def workload_fields(self, workload: Workload) -> Fields:
        """The body's fields that all of a workload's requests share. Those that are None are left out."""
        return {}

    def engine_fields(self, driver: Driver, running_counts: bool) -> list[Fields]:
        """What the engine wants beside them. With `running_counts`, each event is to count the tokens so far."""
        return []

    @abstractmethod
    def request_fields(self, prompt: Prompt, max_tokens: int, own: Fields, engine: Engine) -> Fields:
        """The body's fields for one request. `own` are those of its line, as the chat API has them."""

    def reply_to(self, body: Fields) -> Callable[[], Reply]:
        return self.reply

    def headers(self, given: Mapping[str, str]) -> dict[str, str]:
        """Those that it needs beside the engine's, which overrule them."""
        return {}


def sampling(workload: Workload) -> Fields:
    return {"temperature": workload.temperature, "top_p": workload.top_p, "top_k": workload.top_k}


def forcing(workload: Workload) -> Fields:
    """Past its natural end a model often writes only special tokens, which would come as empty text."""
    return {"ignore_eos": True, "skip_special_tokens": False} if workload.ignore_eos else {}
