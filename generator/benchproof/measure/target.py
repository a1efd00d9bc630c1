"""A server that is ready for load."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from benchproof.engines.driver import Driver
from benchproof.engines.endpoint import Endpoint
from benchproof.errors import InputError
from benchproof.measure.apis import APIS
from benchproof.measure.prompts.tokenizer import Tokenizer, tokenizer_for
from benchproof.record.types import Request


@dataclass
class Target:
    driver: Driver
    endpoints: list[Endpoint]
    root: Path
    seen: set[str] = field(default_factory=set)  # the hashes of the prompts that it has been sent

    @cached_property
    def tokenizer(self) -> Tokenizer | None:
        try:
            return tokenizer_for(self.driver, self.root)
        except InputError:
            return None

    def count_tokens(self, text: str) -> int | None:
        return self.tokenizer.count(text) if self.tokenizer else None


def whereabouts(request: Request, target: Target, api: str) -> str:
    """Words to follow the request's error. A launched server's address is benchproof's own choice, and no clue."""
    engine, words = target.driver.engine, ""
    if engine.url:
        words += f"; sent to {target.endpoints[request.replica or 0].address(APIS[api].path)}"
    if request.status in (401, 403) and engine.api_key_env:
        words += "; check the key in the variable that `api_key_env` names"
    elif request.status in (401, 403):
        words += "; if it needs a key, set `api_key_env` to the name of a variable that holds it"
    return words
