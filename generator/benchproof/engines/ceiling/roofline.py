"""Joins a model's shape, its weights' bytes and the devices' peaks into the `Roofline` that a launch stores."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from msgspec import structs

from benchproof.engines.ceiling import NotUnderstood
from benchproof.engines.ceiling.configs import Config, is_weight_only, quantisation, shape_of
from benchproof.engines.ceiling.engine_options import EngineOptions
from benchproof.engines.ceiling.peaks import find_gpu
from benchproof.engines.ceiling.weight_files import Tensors, gguf_config, read_gguf, read_safetensors, step_bytes
from benchproof.engines.weights import local_weights
from benchproof.errors import InputError
from benchproof.record.types import Launch, ModelShape, Roofline
from benchproof.spec.engine import GpuPeak
from benchproof.text import textfile
from benchproof.text.json_values import json_values

MAX_CONFIG_MB = 16
_QUANTISED_BELOW = 1.9  # bytes for a parameter
_FOUR_BITS_BELOW = 0.95


def given_config(name: str, root: Path) -> Path:
    """The file that `model_config` names: a config.json, the one in a folder, or a GGUF file. Raises InputError."""
    if (path := local_weights(name, root)) is None:
        raise InputError(f"{name} does not exist. A path is relative to the project.")
    path = path / "config.json" if path.is_dir() else path
    if not _is_gguf(path):
        _read_config(path)
    return path


def find_roofline(launch: Launch, config: Path | None, peak: GpuPeak | None, weights: Path | None) -> Roofline | None:
    """`config` and `peak` are the author's. `weights` are the file or folder that the engine loaded, if it is at hand.

    None where nobody would look for a ceiling: neither key is given, and the engine was not started on GPUs.
    """
    if not (config or peak or (launch.gpus and launch.mode == "launched" and not launch.simulated)):
        return None
    try:
        return _roofline(launch, _Model(config, weights), peak or GpuPeak())
    except NotUnderstood as reason:
        return Roofline(why_none=str(reason))


@dataclass(frozen=True)
class _Model:
    given: Path | None
    weights: Path | None

    @cached_property
    def gguf(self) -> Path | None:
        return next((path for path in (self.weights, self.given) if path and _is_gguf(path)), None)

    @cached_property
    def folder(self) -> Path | None:
        """Where its safetensors may be."""
        if self.weights and self.weights.is_dir():
            return self.weights
        return self.given.parent if self.given and self.given.name == "config.json" else None

    @cached_property
    def config(self) -> Config:
        if self.given and not _is_gguf(self.given):
            return _read_config(self.given)
        if self.gguf:
            return gguf_config(read_gguf(self.gguf)[0])
        if not self.folder or not (self.folder / "config.json").is_file():
            raise NotUnderstood("the model's config.json was not at hand, and `model_config` is not given")
        try:
            return _read_config(self.folder / "config.json")
        except InputError:
            raise NotUnderstood("the model's config.json could not be read") from None

    @cached_property
    def has_quantised_sidecar(self) -> bool:
        """NVIDIA's ModelOpt tells of its quantisation, which usually takes in the KV cache, in a file of its own."""
        return self.folder is not None and (self.folder / "hf_quant_config.json").is_file()

    @property
    def has_quantised_kv(self) -> bool:
        scheme = quantisation(self.config)
        return self.has_quantised_sidecar or any(scheme.get(key) for key in ("kv_cache_scheme", "kv_cache_quant_algo"))

    def tensors(self) -> Tensors:
        if self.gguf:
            return read_gguf(self.gguf)[1]
        try:
            return read_safetensors(self.folder) if self.folder else {}
        except NotUnderstood:  # a clone may hold only pointers to its weights
            return {}


def _roofline(launch: Launch, model: _Model, peak: GpuPeak) -> Roofline:
    shape, options = shape_of(model.config), EngineOptions(launch)
    options.check(shape.layers)
    split = options.count(r"tensor_parallel(_size)?|tp(_size)?")
    replicas = options.count("replicas")
    roofline = Roofline(
        shape=shape,
        devices=_devices(launch, options, split, replicas, peak),
        replicas=replicas,
        speculates=options.speculates,
    )
    try:
        weight_bytes, expert_bytes = _weight_bytes(model, shape, options)
        kv_bits = options.kv_bits or (8 if model.has_quantised_kv else 32 if options.is_float32 else 16)
    except NotUnderstood as reason:
        roofline, bits = structs.replace(roofline, why_no_mbu=str(reason)), _bits_by_config(model.config)
    else:
        # Tensor parallelism gives each GPU whole KV heads, so beyond their number it copies them. MLA has one.
        copies = 1 if options.has_other_splits else max(1, min(split, roofline.devices) / shape.kv_heads)
        roofline = structs.replace(
            roofline, weight_bytes=weight_bytes, expert_bytes=expert_bytes, kv_element_bytes=kv_bits / 8 * copies
        )
        bits = min(_bits_by_bytes(model, shape, roofline), max(8, kv_bits))
    return _with_peaks(roofline, launch, peak, bits)


def _devices(launch: Launch, options: EngineOptions, split: int, replicas: int, peak: GpuPeak) -> int:
    """A server on a CPU is one device, however many replicas share it."""
    if launch.gpu_count is not None:
        return max(1, launch.gpu_count)
    is_only_named = launch.settings.get("hardware") and peak == GpuPeak() and split == 1
    if options.has_other_splits or is_only_named:
        raise NotUnderstood("the GPUs can't be counted, and `gpus` is not given")
    is_on_this_cpu = launch.mode == "launched" and not launch.simulated and split == 1
    return 1 if is_on_this_cpu else split * replicas


def _weight_bytes(model: _Model, shape: ModelShape, options: EngineOptions) -> tuple[float, float]:
    """Those of `Roofline`. An engine loads unquantised weights in 16 bits unless it is told otherwise."""
    always = shape.dense_parameters + shape.head_parameters
    if tensors := model.tensors():
        stored = step_bytes(tensors, shape)
        parameters = always + shape.experts * shape.expert_parameters
        if model.gguf or stored[0] + shape.experts * stored[1] < _QUANTISED_BELOW * parameters:
            return stored
    elif quantisation(model.config) or model.has_quantised_sidecar or options.names_low_precision:
        raise NotUnderstood("the weights may be quantised, and their files were not at hand")
    if options.quantises:
        raise NotUnderstood("the engine may quantise the weights as it loads them")
    width = 4 if options.is_float32 else 2
    return always * width, shape.expert_parameters * width


def _bits_by_bytes(model: _Model, shape: ModelShape, roofline: Roofline) -> int:
    """The narrowest numbers that it may multiply. llama.cpp uses 8-bit integers, or adds in 16 bits, where it can."""
    parameters = shape.dense_parameters + shape.head_parameters + shape.experts * shape.expert_parameters
    width = (roofline.weight_bytes + shape.experts * roofline.expert_bytes) / parameters
    if not model.gguf and (width >= _QUANTISED_BELOW or is_weight_only(model.config)):
        return 16
    return 4 if width < _FOUR_BITS_BELOW else 8


def _bits_by_config(config: Config) -> int:
    if is_weight_only(config):
        return 16
    return 8 if quantisation(config).get("quant_method") == "fp8" else 4


def _with_peaks(roofline: Roofline, launch: Launch, given: GpuPeak, bits: int) -> Roofline:
    names = sorted({gpu.name for gpu in launch.gpus}) or [str(launch.settings.get("hardware") or "")]
    gpu = find_gpu(names[0]) if len(names) == 1 else None
    if given.bandwidth_gb_s and given.tflops:
        gpu = None
    bandwidth = given.bandwidth_gb_s or (gpu.bandwidth_gb_s if gpu else None)
    tflops = given.tflops or (gpu.tflops_in(bits) if gpu else None)
    if not bandwidth and not tflops:
        what = f"the table of GPUs has no {' with '.join(names)}" if launch.gpus else "the hardware is not known"
        return structs.replace(roofline, why_none=f"{what}, and `gpu_peak` is not given")
    sources = ["`gpu_peak`"] if given.bandwidth_gb_s or given.tflops else []
    sources += [f"the {gpu.title} in {gpu.source}"] if gpu else []
    return structs.replace(roofline, bandwidth_gb_s=bandwidth, tflops=tflops, peak_source=" and ".join(sources))


def _is_gguf(path: Path) -> bool:
    return path.suffix.lower() == ".gguf"


def _read_config(path: Path) -> Config:
    """Raises InputError."""
    text = textfile.decode(textfile.read_bytes(path, path.name, MAX_CONFIG_MB), path.name)
    values = [value for _, value in json_values(text, path.name)]
    if len(values) != 1 or not isinstance(values[0], dict):
        raise InputError(f"{path.name} is not a model's config.json, which holds one JSON object.")
    return values[0]
