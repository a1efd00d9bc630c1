"""Launches llama.cpp's `llama-server`."""

import re
from collections.abc import Iterator

from benchproof.engines.driver import THINKING_OFF, Counters, Driver, EngineReport
from benchproof.engines.endpoint import Endpoint
from benchproof.engines.flags import flag_names, flags
from benchproof.engines.weights import is_path
from benchproof.spec.engine import Engine, applied_by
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
# ngram-simple drops every draft that is shorter than the n-gram which it looks up, 12 tokens by default.
_LOOK_UP, _DEFAULT_LOOK_UP = "--spec-ngram-simple-size-n", 12


class LlamaCppDriver(Driver):
    applies = (applied_by("portable") - {"revision", "dtype"}) | {"executable", "continuous_batching"}
    key_flags = {"max_num_seqs": "--parallel", "max_num_batched_tokens": "--batch-size"}
    aliases = {
        "-m": "--model",
        "-hf": "--hf-repo",
        "-c": "--ctx-size",
        "-np": "--parallel",
        "-b": "--batch-size",
        "-cb": "--cont-batching",
        "-nocb": "--no-cont-batching",
        "-cram": "--cache-ram",
        "-md": "--spec-draft-model",
        "--model-draft": "--spec-draft-model",
    }
    running_count_fields = {"timings_per_token": True}
    no_reasoning_fields = THINKING_OFF
    # Its images find their libraries through their working folder, /app, and benchproof works in the project's.
    image_prefix = ("/bin/sh", "-c", 'LD_LIBRARY_PATH="/app${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" exec "$@"', "sh")
    api_key_variable = "LLAMA_API_KEY"
    model_owner = "llamacpp"
    ignored_fields = frozenset({"model"})  # it answers with the one that it loaded, under that one's name
    install_hint = "Install llama.cpp, or set `executable` to its llama-server."

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self.needs_gpu = bool(re.search(r":.*(cuda|rocm)", engine.image or ""))  # such an image would run on the CPU
        # Prefix hits need no counter: each reply's usage has them. The log has a count of drafts for each method.
        one_method = engine.speculative is not None and "," not in engine.speculative.method
        self.counters = Counters(
            drafted_tokens="draft_n",
            accepted_tokens="draft_n_accepted",
            drafts_in_log=r"#gen drafts = *(\d+)" if one_method else None,
            waiting="llamacpp:requests_deferred",
            running="llamacpp:requests_processing",
        )

    @property
    def simulated(self) -> bool:
        return "--spec-synth-len" in flag_names(self.engine.args)

    def command(self, port: int) -> list[str]:
        engine = self.engine
        model = str(engine.model)
        settings = {
            "--model" if is_path(model) else "--hf-repo": model,
            "--host": self.place.host,
            "--port": port,
            "--metrics": True,
            # The slots divide the context among them.
            "--ctx-size": engine.max_model_len and engine.max_model_len * (engine.max_num_seqs or 1),
            **self.key_values(),
            "--cont-batching": engine.continuous_batching,
            "--no-cont-batching": engine.continuous_batching is False,
            "--cache-prompt": engine.prefix_caching,
            "--no-cache-prompt": engine.prefix_caching is False,
            "--cache-ram": 0 if engine.prefix_caching is False else None,
        }
        program = engine.executable or ("/app/llama-server" if engine.image else "llama-server")
        return [program, *flags(settings), *self._speculation()]

    def problems(self) -> Iterator[Problem]:
        if not self.engine.model:
            yield Problem((), "the llama.cpp driver needs `model`: a .gguf file, or `repository:quant`.", at_key=True)
        if (self.engine.tensor_parallel or 1) > 1:
            message = "llama.cpp splits a model by layers. Give it several GPUs with `gpus`."
            yield Problem(("tensor_parallel",), message, at_key=True)
        if speculative := self.engine.speculative:
            if speculative.revision:
                yield Problem(("speculative", "revision"), "llama.cpp can't pin it. Give a file.", at_key=True)
            if speculative.options:
                yield Problem(("speculative", "options"), "llama.cpp takes these in `args`.", at_key=True)
            method = _METHODS.get(speculative.method, speculative.method)
            if speculative.tokens and method not in _DRAFT_LENGTH:
                message = f"no flag is known for the draft length of '{method}'. Set it in `args`."
                yield Problem(("speculative", "tokens"), message, at_key=True)
            if method == "draft-simple" and not speculative.model:
                yield Problem(("speculative",), "this method needs a draft `model`.", at_key=True)
            if method.startswith("ngram") and speculative.model:
                yield Problem(("speculative", "model"), "this method uses no draft model. Remove it.", at_key=True)

    def describe(self, endpoint: Endpoint, log: str) -> EngineReport:
        props = endpoint.read("/props").json()
        slots, context = props["total_slots"], props["default_generation_settings"]["n_ctx"]
        return EngineReport(
            version=props["build_info"],
            settings={"model_path": props["model_path"], "max_num_seqs": slots, "max_model_len": context},
            kv_cache_tokens=self._capacity(slots, context),
        )

    def _capacity(self, slots: int, context: int) -> int | None:
        """Slots have a context each, or share one. /props doesn't say which, so the flags must."""
        given = set(flag_names(self.engine.args))
        if slots == 1 or given & {"-kvu", "--kv-unified"}:
            return context
        if self.engine.max_num_seqs or given & {"-np", "--parallel", "-no-kvu", "--no-kv-unified"}:
            return slots * context
        return None if self.engine.url else context

    def _speculation(self) -> list[str]:
        if not (speculative := self.engine.speculative):
            return []
        method = _METHODS.get(speculative.method, speculative.method)
        model_flag = "--spec-draft-model" if is_path(speculative.model or "") else "--spec-draft-hf"
        length = {_DRAFT_LENGTH[method]: speculative.tokens} if method in _DRAFT_LENGTH else {}
        if method == "ngram-simple" and speculative.tokens and _LOOK_UP not in flag_names(self.engine.args):
            length[_LOOK_UP] = min(speculative.tokens, _DEFAULT_LOOK_UP)
        return flags({"--spec-type": method, model_flag: speculative.model, **length})
