"""What the rest of benchproof knows about a kind of request."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from benchproof.measure.client.reply import Reply
from benchproof.measure.prompts.dataset import Prompt
from benchproof.spec.workload import Workload


class Api(ABC):
    path: ClassVar[str]
    reply: ClassVar[type[Reply]]  # decodes what comes back, and says whether it is valid
    takes_messages: ClassVar[bool]  # if so, the server's chat template adds the special tokens
    has_tokens: ClassVar[bool] = True  # whether a reply is made of generated tokens

    @abstractmethod
    def workload_fields(self, workload: Workload) -> dict[str, Any]:
        """The body's fields that all of a workload's requests share. Those that are None are left out."""

    @abstractmethod
    def prompt_fields(self, prompt: Prompt, max_tokens: int) -> dict[str, Any]:
        """The body's fields for one request."""
