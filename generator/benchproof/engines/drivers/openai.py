"""Attaches to any server that streams OpenAI-style completions."""

from collections.abc import Iterator

from benchproof.engines.driver import Driver
from benchproof.spec.fields import Problem


class OpenAIDriver(Driver):
    def problems(self) -> Iterator[Problem]:
        yield Problem((), "the openai driver attaches to a running server. Give its `url`.", at_key=True)
