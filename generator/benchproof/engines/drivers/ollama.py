"""Launches `ollama serve`, which is set up through its environment and is given its model once it runs."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchproof.engines.driver import Driver, EngineReport
from benchproof.engines.endpoint import Endpoint
from benchproof.engines.weights import local_weights
from benchproof.record.hashes import sha256_file
from benchproof.spec.fields import Problem

PULL_S = 6 * 3600
_OWN_MODEL = "benchproof"  # what a GGUF file is called once Ollama has it
_OWN_STORE = ".cache/benchproof/ollama"  # so that such a file leaves nothing among the user's models
_VARIABLES = {"OLLAMA_CONTEXT_LENGTH": "max_model_len", "OLLAMA_NUM_PARALLEL": "max_num_seqs"}


class OllamaDriver(Driver):
    applies = frozenset({"executable", *_VARIABLES.values()})
    ready_path = "/api/version"
    can_force_length = False
    ignored_fields = frozenset({"tool_choice"})
    no_reasoning_fields = {"reasoning_effort": "none"}
    takes_api_key = False
    install_hint = "Install Ollama, or set `executable` or `image`."

    @property
    def served_model(self) -> str | None:
        return _OWN_MODEL if self._has_file else self.engine.model

    @classmethod
    def recognises(cls, endpoint: Endpoint, owner: str | None) -> bool:
        """A model's owner is whoever published it, but the root says who serves it."""
        return endpoint.call("/").content == b"Ollama is running"

    def is_path(self, model: str) -> bool:
        """Its own names, such as `hf.co/user/model:Q4_0`, may have several slashes."""
        return model.lower().endswith(".gguf")

    def command(self, port: int) -> list[str]:
        return [self.engine.executable or "ollama", "serve"]

    def environment(self, port: int) -> dict[str, str]:
        """By default it would unload the model after five idle minutes."""
        env = {"OLLAMA_HOST": f"{self.place.host}:{port}", "OLLAMA_KEEP_ALIVE": "-1", "OLLAMA_NO_CLOUD": "1"}
        env |= {name: str(value) for name, key in _VARIABLES.items() if (value := getattr(self.engine, key))}
        in_project = self._has_file and not self.engine.image and "OLLAMA_MODELS" not in os.environ
        return env | ({"OLLAMA_MODELS": _OWN_STORE, "OLLAMA_NOPRUNE": "1"} if in_project else {})

    def problems(self) -> Iterator[Problem]:
        if not self.engine.model:
            yield Problem((), "the ollama driver needs `model`: one of Ollama's names, or a .gguf file.", at_key=True)
        if self.engine.args:
            yield Problem(("args",), "`ollama serve` takes no arguments. Its settings go in `env`.", at_key=True)
        own = {"OLLAMA_HOST", *(name for name, key in _VARIABLES.items() if getattr(self.engine, key))}
        for name in sorted(own & self.engine.env.keys()):
            yield Problem(("env", name), "benchproof sets this, by itself or from another key. Remove it.", at_key=True)

    def load(self, endpoint: Endpoint, root: Path) -> None:
        """A model is loaded by its first request, which would otherwise be a timed one or the warm-up."""
        if self._has_file and (path := local_weights(self.engine.model, root)):
            blob = f"sha256:{sha256_file(path)}"
            endpoint.upload(f"/api/blobs/{blob}", path, PULL_S)
            self._ask(endpoint, "/api/create", PULL_S, files={path.name: blob})
        elif endpoint.call("/api/show", {"model": self.served_model}).status_code == 404:
            self._ask(endpoint, "/api/pull", PULL_S)
        self._ask(endpoint, "/api/generate", self.engine.startup_timeout_s)

    def describe(self, endpoint: Endpoint, log: str) -> EngineReport:
        version, name = endpoint.read("/api/version").json()["version"], str(self.served_model)
        loaded = (one for one in endpoint.read("/api/ps").json()["models"] if one["name"] in (name, f"{name}:latest"))
        if (model := next(loaded, None)) is None:
            return EngineReport(version, notes=("Ollama has yet to load the model, which the first request will do.",))
        settings = {
            "max_model_len": model.get("context_length"),
            "quantization": model["details"].get("quantization_level"),
            "gpu_share": round(model["size_vram"] / model["size"], 2),
        }
        return EngineReport(version, settings, None if self._has_file else f"sha256:{model['digest']}")

    @property
    def _has_file(self) -> bool:
        return not self.engine.url and self.is_path(self.engine.model or "")

    def _ask(self, endpoint: Endpoint, path: str, timeout_s: float, **fields: Any) -> None:
        reply = endpoint.call(path, {"model": self.served_model, "stream": False} | fields, timeout_s)
        if reply.status_code != 200:
            raise ConnectionError(f"{path} gave HTTP {reply.status_code}, {reply.text[:300].strip()}")
