"""The peaks of the GPUs that benchproof knows: dense, for one GPU, and each from the source that its row cites."""

import re
from dataclasses import dataclass

_BEKMAN = "stas00/ml-engineering, compute/accelerator/README.md at b9e2972"
_NANOCHAT = "karpathy/nanochat, nanochat/common.py at 6a6c2d8"
_INFERSIM = "alibaba/InferSim, hardware/gpu.py at 3208ab3"
_CONFIGURATOR = "ai-dynamo/aiconfigurator, systems/{}.yaml at {}"
_MAKERS = frozenset({"nvidia", "geforce", "amd", "instinct"})


@dataclass(frozen=True)
class GpuPeaks:
    title: str
    names: str  # a pattern for the whole of its name, in lower case, without its maker, and with spaces for dashes
    bandwidth_gb_s: float
    tflops: dict[int, float]  # by the bits of the numbers that are multiplied
    source: str

    def tflops_in(self, bits: int) -> float | None:
        """A GPU with no 4-bit arithmetic multiplies such weights in 8 bits at best. None if the source doesn't say."""
        return self.tflops.get(bits) or self.tflops.get(max(bits, 8))


_HOPPER = {16: 989.0, 8: 1979.0}
_AMPERE = {16: 312.0, 8: 624.0}
GPUS = (
    GpuPeaks("H100 SXM", r"h100 (80gb hbm3|sxm5?( 80gb)?)", 3350, _HOPPER, _BEKMAN),
    GpuPeaks("H100 PCIe", r"h100 pcie", 2000, {16: 756, 8: 1513}, _BEKMAN),
    GpuPeaks("H100 NVL", r"h100 nvl", 3900, {16: 835}, _NANOCHAT),
    GpuPeaks("H200 SXM", r"h200( sxm5?)?", 4800, _HOPPER, _BEKMAN),
    GpuPeaks("H200 NVL", r"h200 nvl", 4800, {16: 836}, _NANOCHAT),
    GpuPeaks("H20", r"h20", 4096, {16: 148, 8: 296}, _INFERSIM),
    GpuPeaks("B200", r"b200( sxm)?", 8000, {16: 2250, 8: 4500, 4: 9000}, _BEKMAN),
    GpuPeaks("A100 SXM 80 GB", r"a100 sxm4? 80 ?gb", 2039, _AMPERE, _CONFIGURATOR.format("a100_sxm", "f8c8755")),
    GpuPeaks(
        "A100 PCIe 80 GB",
        r"a100 (80 ?gb pcie|pcie 80 ?gb)",
        1935,
        _AMPERE,
        _CONFIGURATOR.format("a100_pcie", "7dd6c1c"),
    ),
    GpuPeaks("A100 40 GB", r"a100 ((sxm4?|pcie) )?40 ?gb", 1600, _AMPERE, _BEKMAN),
    GpuPeaks("L40S", r"l40s", 864, {16: 362, 8: 733}, _CONFIGURATOR.format("l40s", "13e9894")),
    GpuPeaks("L4", r"l4", 300, {16: 121}, _NANOCHAT),
    GpuPeaks("RTX 3090", r"rtx 3090", 936, {16: 71}, _NANOCHAT),
    GpuPeaks("RTX 4090", r"rtx 4090", 1010, {16: 165.2}, _NANOCHAT),
    GpuPeaks("RTX 5090", r"rtx 5090", 1790, {16: 209.5}, _NANOCHAT),
    GpuPeaks("MI300X", r"mi300x( oam)?", 5300, {16: 1307, 8: 2600}, _BEKMAN),
    GpuPeaks("MI325X", r"mi325x( oam)?", 6000, {16: 1307, 8: 2600}, _BEKMAN),
    GpuPeaks("MI355X", r"mi355x( oam)?", 8000, {16: 2500}, _NANOCHAT),
)


def find_gpu(name: str) -> GpuPeaks | None:
    """Only a whole name counts, since a laptop's GPU, a MIG slice or another edition has other peaks."""
    plain = " ".join(word for word in re.split(r"[\s_-]+", name.lower().strip()) if word not in _MAKERS)
    return next((gpu for gpu in GPUS if re.fullmatch(gpu.names, plain)), None)
