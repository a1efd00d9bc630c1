"""Picks out the settings of an engine that change what a step reads or computes, wherever they were given."""

import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from benchproof.engines.ceiling import NotUnderstood
from benchproof.record.types import Launch

_OFF = ("", "none", "null", "auto", "false", "0", "0.0", "-1", "{}", "[]")
_KV_TYPE = r"(.*_)?(kv_(cache_)?(d?type|config_dtype)|cache_dtype|cache_type_[kv]|type_[kv])|ct[kv]"
_KV_BITS = {r"(b?f|b?float|fp)(16|32)|half": 16, r"(fp|int|q)8.*": 8, r"(nv|mx)?(fp|int|i?q)[45].*": 4}
_QUANTISES = r"(.*_)?quantization(_config)?|q|torchao_config|modelopt_quant"
_LOW_PRECISION = re.compile(
    r"(?<![a-z\d])((nv|mx)?fp[468]|int[48]|w[48]a\d+|awq|gptq|gguf|bnb|bitsandbytes|exl\d|mlx|i?q\d_\w+|[2-8]bit)(?![a-z])"
)
_SPECULATES = (
    r"(.*_)?(speculative(_(method|config|algorithm|algo|model)\w*)?|spec_(type|method|decoding|draft_\w+)|model_draft)"
    r"|sc|md|hfd"
)
_OFFLOADS = (
    r"(.*_)?(cpu_offload_gb|offload_group_size|cpu_moe|override_tensor|no_kv_offload|kt_weight_path)|ot|n?cmoe|nkvo"
)
_RESHAPES = r"(.*_)?(hf_overrides\w*|json_model_override_args|override_kv|enable_double_sparsity|sparse_attention\w*)"
_OTHER_SPLITS = r"(dp|pp|cp|dcp|pcp|attn_dp)(_size)?|(data|pipeline|(decode_|prefill_)?context)_parallel(_size)?"


class EngineOptions:
    """The spec's keys, its flags and variables, and the engine's own word, under names in snake case."""

    def __init__(self, launch: Launch) -> None:
        settings = launch.settings
        words = [word for key in ("command", "up", "args") for word in _words(settings.get(key))]
        variables = settings.get("env")
        found = (*_flat(settings | {"env": None}), *_flat(variables if isinstance(variables, dict) else {}))
        pairs = (*found, *_flags(words), *_flat(launch.engine_settings))
        self._pairs = [(re.sub(r"\W+", "_", name.lower()).strip("_"), value.lower()) for name, value in pairs]
        self._on_gpus = bool(launch.gpu_count)

    def values(self, names: str) -> list[str]:
        """Those of the options that fit the pattern and are switched on."""
        return [value for name, value in self._pairs if re.fullmatch(names, name) and value not in _OFF]

    def count(self, names: str) -> int:
        return max((int(value) for value in self.values(names) if re.fullmatch("[0-9]{1,6}", value)), default=1)

    def check(self, layers: int) -> None:
        """Raises NotUnderstood if the formulas don't hold for this way of serving."""
        if self.values(r"(prefill|decode)_(replicas|tensor_parallel|gpus|args)|disagg(regation_mode)?|prefill"):
            raise NotUnderstood("prefill and decode run on different GPUs")
        if self.values(_RESHAPES):
            raise NotUnderstood("the engine's settings change the model's config")
        on_gpu = [value for name, value in self._pairs if re.fullmatch(r"(.*_)?gpu_layers|ngl", name)]
        is_partial = self._on_gpus and any(value.isdecimal() and int(value) < layers for value in on_gpu)
        if is_partial or self.values(_OFFLOADS) or any(share.startswith("0.") for share in self.values("gpu_share")):
            raise NotUnderstood("part of the model is offloaded to the CPU")

    @property
    def quantises(self) -> bool:
        """Whether the engine may quantise weights as it loads them. A file of further flags could tell it to."""
        has_file = any(name.endswith((".yml", ".yaml")) for name in self.values("config"))
        return bool(self.values(_QUANTISES) or has_file or "bitsandbytes" in self.values("load_format"))

    @property
    def names_low_precision(self) -> bool:
        """Whether the weights that were served may be narrower than a config.json says."""
        names = self.values(r"model(_path)?|dtype|precision|quant")
        return any(map(_LOW_PRECISION.search, names)) or bool({"llama.cpp", "ollama"} & {*self.values("driver")})

    @property
    def is_float32(self) -> bool:
        return bool({"float32", "fp32", "float"} & {*self.values("dtype")})

    @property
    def speculates(self) -> bool:
        return bool(self.values(_SPECULATES))

    @property
    def has_other_splits(self) -> bool:
        """Whether one server is split over its GPUs by more than tensor parallelism."""
        return self.count(_OTHER_SPLITS) > 1 or bool(self.values(r"(.*_)?(dp_attention|attention_dp)"))

    @property
    def kv_bits(self) -> int | None:
        """The narrowest that is named, or None. Raises NotUnderstood."""
        found = []
        for value in self.values(_KV_TYPE):
            bits = next((bits for names, bits in _KV_BITS.items() if re.fullmatch(names, value)), None)
            if bits is None:
                raise NotUnderstood("the KV cache's type is not among those that are understood")
            found.append(bits)
        return min(found, default=None)


def _flat(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in settings.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}_")
        yield f"{prefix}{name}", str(value)


def _words(command: object) -> list[str]:
    if isinstance(command, str):
        with suppress(ValueError):
            return shlex.split(command)
    return [*map(str, command)] if isinstance(command, list) else []


def _flags(words: list[str]) -> Iterator[tuple[str, str]]:
    for word, following in zip(words, [*words[1:], "-"], strict=False):
        if word.startswith("-"):
            name, equals, value = word.partition("=")
            yield name, value if equals else "true" if following.startswith("-") else following
