"""Results of llama.cpp's `llama-bench`, as JSON, JSON Lines or CSV."""

from collections.abc import Iterator
from dataclasses import replace

from benchproof.importers import Entry, Importer, Row, SourceFile
from benchproof.importers.facts import Facts
from benchproof.importers.maps.guesses import renames
from benchproof.importers.unknown_keys import other_keys

_NOT_SETTINGS = frozenset(
    {"n_prompt", "n_gen", "n_depth", "test_time", "build_commit", "build_number", "model_filename"}
    | {"avg_ns", "stddev_ns", "avg_ts", "stddev_ts", "samples_ns", "samples_ts", "cpu_info", "gpu_info"}
)
SETTINGS = frozenset(
    {"backends", "model_type", "model_size", "model_n_params", "n_batch", "n_ubatch", "n_threads", "cpu_mask"}
    | {"cpu_strict", "poll", "type_k", "type_v", "n_gpu_layers", "n_cpu_moe", "split_mode", "main_gpu", "devices"}
    | {
        "no_kv_offload",
        "flash_attn",
        "tensor_split",
        "tensor_buft_overrides",
        "use_mmap",
        "use_direct_io",
        "embeddings",
    }
    | {"no_op_offload", "no_host", "fit_target", "fit_min_ctx", "cuda", "vulkan", "metal", "sycl", "rpc", "blas"}
)
NO_SERVER = "llama-bench runs with no server, so its speeds are not serving throughput."
_ONE_PROCESS = "A test's repeats ran back to back in one process, so intervals leave out the noise between starts."
_ONLY_MEANS = "llama-bench's CSV has only the mean of a test's repeats, which stands as one round."


class LlamaBenchImporter(Importer):
    def recognises(self, file: SourceFile) -> bool:
        """A script's summary of its results may share these names. It has others of its own, and lacks the times."""
        if not {"n_prompt", "n_gen", "avg_ts"} <= file.keys or renames(file.keys, "n_depth", "depth"):
            return False
        is_own = all(key in _NOT_SETTINGS or key in SETTINGS for key in file.keys)
        return is_own or "samples_ts" in file.keys or {"avg_ns", "model_filename"} <= file.keys

    def least_results(self, file: SourceFile) -> int:
        return file.count_entries()

    def read(self, file: SourceFile) -> Iterator[Row]:
        for entry in file.entries:
            others = other_keys(entry, lambda key: key not in _NOT_SETTINGS, SETTINGS.__contains__)
            yield from (replace(row, unknown=others.unknown) for row in _test(entry, others.settings))


def _test(entry: Entry, settings: Facts) -> Iterator[Row]:
    prompt, generated = entry.whole("n_prompt"), entry.whole("n_gen")
    metric, definition = speed_of(prompt, generated)
    facts = _facts(entry, prompt, generated, settings)
    samples = [Entry({"samples_ts": sample}, entry.where) for sample in entry.items("samples_ts")]
    if not samples:
        figures = entry.figure(metric, "avg_ts", definition=definition)
        yield Row(facts=facts, figures=figures, notes=[NO_SERVER, _ONLY_MEANS])
    for sample in samples:
        yield Row(facts=facts, figures=sample.figure(metric, "samples_ts", definition=definition), notes=[NO_SERVER])
    if len(samples) > 1:
        mean = entry.figure(metric, "avg_ts", label="mean of the repeats", samples=len(samples), definition=definition)
        yield Row(scope="cell", facts=facts, figures=mean, notes=[_ONE_PROCESS])


def speed_of(prompt: int | None, generated: int | None) -> tuple[str, str | None]:
    """A test's metric, and its own definition if it has one."""
    definition = "it counts prompt and generated tokens together" if prompt and generated else None
    return "offline_decode_tok_s" if generated else "offline_prefill_tok_s", definition


def facts_of_test(prompt: int | None, generated: int | None, depth: object) -> Facts:
    return {
        "driver": "llama.cpp",
        "workload": "+".join(f"{name}{size}" for name, size in (("pp", prompt), ("tg", generated)) if size),
        "input_tokens": prompt or None,
        "output_tokens": generated or None,
        "depth": depth or 0,
    }


def _facts(entry: Entry, prompt: int | None, generated: int | None, rest: Facts) -> Facts:
    build = (str(entry.get(key)) for key in ("build_number", "build_commit") if entry.get(key))
    stated = facts_of_test(prompt, generated, entry.get("n_depth")) | {
        "model": entry.get("model_filename"),
        "version": " ".join(build),
        "hardware": entry.get("gpu_info") or entry.get("cpu_info"),
        "cpu": entry.get("cpu_info") if entry.get("gpu_info") else None,
        "started": entry.get("test_time"),
    }
    # CSV writes a switch as 0 or 1, and JSON as false or true.
    return entry.facts(stated | {key: int(value) if isinstance(value, bool) else value for key, value in rest.items()})
