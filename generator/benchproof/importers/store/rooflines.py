"""What the author says of an import's model and hardware, from which its ceiling follows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from benchproof.engines.ceiling.roofline import find_roofline, given_config
from benchproof.errors import InputError
from benchproof.importers.facts import Facts, identity
from benchproof.record.types import Launch, Roofline
from benchproof.spec.engine import GpuPeak


@dataclass(frozen=True)
class Rooflines:
    root: Path
    in_spec: Mapping[str | None, Facts]  # the spec's keys for each variant, and under None for any other
    _found: dict[str, Roofline | None] = field(default_factory=dict)

    def of(self, launch: Launch, given: Facts) -> Roofline | None:
        """`given` are from `--set`, which overrules the spec. Raises InputError."""
        keys = self.in_spec.get(launch.variant, self.in_spec.get(None, {})) | given
        if not any(keys.values()):
            return None
        if (mark := identity([launch.id, keys])) not in self._found:
            self._found[mark] = find_roofline(launch, self._config(keys), _peak(keys), None)
        return self._found[mark]

    def _config(self, keys: Facts) -> Path | None:
        try:
            return given_config(str(keys["model_config"]), self.root) if keys.get("model_config") else None
        except InputError as error:
            raise InputError(f"model_config: {error}") from None


def _peak(keys: Facts) -> GpuPeak | None:
    whole = keys.get("gpu_peak") or {}
    parts = {key.removeprefix("gpu_peak."): value for key, value in keys.items() if key.startswith("gpu_peak.")}
    try:
        if isinstance(whole, str):
            whole = msgspec.yaml.decode(whole, type=dict)
        return msgspec.convert(whole | parts, GpuPeak) if whole or parts else None
    except (msgspec.DecodeError, TypeError):
        raise InputError(
            "gpu_peak: give numbers above 0, as in --set gpu_peak.bandwidth_gb_s=3350 --set gpu_peak.tflops=989."
        ) from None
