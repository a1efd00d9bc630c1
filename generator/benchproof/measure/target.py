"""A server that is ready for load."""

from dataclasses import dataclass, field
from functools import cached_property

from benchproof.engines.deploy.deployment import Deployment
from benchproof.engines.driver import Driver
from benchproof.engines.endpoint import Endpoint
from benchproof.errors import InputError
from benchproof.measure.prompts.tokenizer import Tokenizer, tokenizer_for
from benchproof.record.types import Request


@dataclass
class Target:
    deployment: Deployment  # one that has been started
    seen: set[str] = field(default_factory=set)  # the hashes of the prompts that it has been sent

    @property
    def driver(self) -> Driver:
        return self.deployment.driver

    @property
    def endpoints(self) -> list[Endpoint]:
        return self.deployment.endpoints

    @cached_property
    def tokenizer(self) -> Tokenizer | None:
        try:
            return tokenizer_for(self.driver, self.deployment.root)
        except InputError:
            return None

    def count_tokens(self, text: str) -> int | None:
        return self.tokenizer.count(text) if self.tokenizer else None

    def whereabouts(self, request: Request, path: str) -> str:
        """Words to follow a failed request's error: where it was sent, and which key of the spec may be at fault."""
        words = ""
        if self.driver.engine.urls:  # any other address is benchproof's own choice, and no clue
            words += f"; sent to {self.endpoints[request.replica].address(path)}"
        if request.status in (401, 403) and self.driver.engine.api_key_env:
            words += "; check the key in the variable that `api_key_env` names"
        elif request.status in (401, 403):
            words += "; if it needs a key, set `api_key_env` to the name of a variable that holds it"
        return words
