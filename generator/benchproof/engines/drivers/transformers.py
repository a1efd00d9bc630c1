"""Launches `transformers serve`, which runs on a CPU as well as on a GPU."""

import subprocess
from collections.abc import Iterator

from benchproof.engines.driver import Driver, EngineReport
from benchproof.engines.endpoint import Endpoint
from benchproof.engines.flags import flags
from benchproof.engines.programs import find_program
from benchproof.spec.fields import Problem


class TransformersDriver(Driver):
    applies = frozenset(
        {"executable", "revision", "dtype", "max_model_len", "continuous_batching", "max_num_batched_tokens"}
    )
    loads_from_hub = True
    can_force_length = False  # it answers 422 to `ignore_eos` and `min_tokens`
    ignored_fields = frozenset({"response_format", "logprobs", "tool_choice"})
    takes_api_key = False
    install_hint = "Install it with `pip install torch 'transformers[serving]'`, or benchproof's `transformers` extra."

    @property
    def served_model(self) -> str | None:
        engine = self.engine
        return f"{engine.model}@{engine.revision}" if engine.revision else engine.model

    def command(self, port: int) -> list[str]:
        engine = self.engine
        settings = {
            "--host": self.place.host,
            "--port": port,
            "--dtype": engine.dtype,
            "--max-model-len": engine.max_model_len,
            "--cb-max-batch-tokens": engine.max_num_batched_tokens,
            "--continuous-batching": engine.continuous_batching,
            "--no-continuous-batching": engine.continuous_batching is False,
        }
        return [engine.executable or "transformers", "serve", str(self.served_model), *flags(settings)]

    def problems(self) -> Iterator[Problem]:
        if not self.engine.model:
            yield Problem((), "the transformers driver needs `model`.", at_key=True)
        if self.engine.max_num_batched_tokens and not self.engine.continuous_batching:
            yield Problem(("max_num_batched_tokens",), "it needs `continuous_batching: true`.", at_key=True)

    def describe(self, endpoint: Endpoint, log: str) -> EngineReport:
        """The server has no route for its version, so its program is asked."""
        program = find_program(self.engine.executable or "transformers")
        if self.engine.url or self.engine.image or self.engine.wrap or program is None:
            return EngineReport()
        answer = subprocess.run([program, "version"], capture_output=True, text=True, check=False)
        words = answer.stdout.split()
        return EngineReport(version=words[-1] if answer.returncode == 0 and words else None)
