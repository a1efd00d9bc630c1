"""Launches llama.cpp's `llama-server`."""

from collections.abc import Iterator

from benchproof.engines.driver import Driver, EngineReport
from benchproof.engines.endpoint import Endpoint
from benchproof.engines.flags import flag_names, flags
from benchproof.spec.fields import Problem

# Each method has a flag of its own for the length of a draft.
_DRAFT_LENGTH = {
    "draft-simple": "--spec-draft-n-max",
    "draft-eagle3": "--spec-draft-n-max",
    "draft-mtp": "--spec-draft-n-max",
    "ngram-simple": "--spec-ngram-simple-size-m",
    "ngram-map-k": "--spec-ngram-map-k-size-m",
    "ngram-map-k4v": "--spec-ngram-map-k4v-size-m",
}
_METHODS = {"ngram": "ngram-simple", "draft": "draft-simple", "mtp": "draft-mtp", "eagle3": "draft-eagle3"}


class LlamaCppDriver(Driver):
    applies = frozenset(
        {
            "executable",
            "max_model_len",
            "max_num_seqs",
            "max_num_batched_tokens",
            "prefix_caching",
            "continuous_batching",
            "speculative",
        }
    )
    install_hint = "Install llama.cpp, or set `executable` to its llama-server."

    @property
    def simulated(self) -> bool:
        return "--spec-synth-len" in flag_names(self.engine.args)

    def command(self, port: int) -> list[str]:
        engine = self.engine
        model = str(engine.model)
        settings = {
            "--model" if _is_file(model) else "--hf-repo": model,
            "--host": "127.0.0.1",
            "--port": port,
            "--metrics": True,
            # The slots divide the context among them.
            "--ctx-size": engine.max_model_len and engine.max_model_len * (engine.max_num_seqs or 1),
            "--parallel": engine.max_num_seqs,
            "--batch-size": engine.max_num_batched_tokens,
            "--cont-batching": engine.continuous_batching,
            "--no-cont-batching": engine.continuous_batching is False,
            "--cache-prompt": engine.prefix_caching,
            "--no-cache-prompt": engine.prefix_caching is False,
            "--cache-ram": 0 if engine.prefix_caching is False else None,
        }
        return [engine.executable or "llama-server", *flags(settings), *self._speculation()]

    def problems(self) -> Iterator[Problem]:
        if not self.engine.model:
            yield Problem((), "the llama.cpp driver needs `model`: a .gguf file, or `repository:quant`.", at_key=True)
        if speculative := self.engine.speculative:
            method = _METHODS.get(speculative.method, speculative.method)
            if speculative.tokens and method not in _DRAFT_LENGTH:
                message = f"no flag is known for the draft length of '{method}'. Set it in `args`."
                yield Problem(("speculative", "tokens"), message, at_key=True)
            if method == "draft-simple" and not speculative.model:
                yield Problem(("speculative",), "this method needs a draft `model`.", at_key=True)
            if method.startswith("ngram") and speculative.model:
                yield Problem(("speculative", "model"), "this method uses no draft model. Remove it.", at_key=True)

    def describe(self, endpoint: Endpoint) -> EngineReport:
        props = endpoint.call("/props").json()
        settings = {
            "model_path": props["model_path"],
            "total_slots": props["total_slots"],
            "n_ctx": props["default_generation_settings"]["n_ctx"],
        }
        return EngineReport(version=props["build_info"], settings=settings)

    def _speculation(self) -> list[str]:
        if not (speculative := self.engine.speculative):
            return []
        method = _METHODS.get(speculative.method, speculative.method)
        model_flag = "--spec-draft-model" if _is_file(speculative.model or "") else "--spec-draft-hf"
        length = {_DRAFT_LENGTH[method]: speculative.tokens} if method in _DRAFT_LENGTH else {}
        return flags({"--spec-type": method, model_flag: speculative.model, **length})


def _is_file(model: str) -> bool:
    """Anything else is a Hugging Face repository."""
    return model.lower().endswith(".gguf") or model.startswith((".", "/", "~"))
