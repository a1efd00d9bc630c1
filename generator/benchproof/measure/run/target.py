"""A server that is ready for load."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from benchproof.engines.driver import Driver
from benchproof.engines.endpoint import Endpoint
from benchproof.errors import InputError
from benchproof.measure.prompts.tokenizer import Tokenizer, tokenizer_for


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
