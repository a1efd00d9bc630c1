"""Fetches weights into the Hugging Face cache before the first launch, so that no start-up limit has to hold them."""

import json
import os
import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from benchproof.engines.driver import Driver
from benchproof.engines.flags import flag_value
from benchproof.engines.weights import hub_cache, hub_errors, is_path, local_weights
from benchproof.errors import InputError

if TYPE_CHECKING:
    from huggingface_hub import DryRunFileInfo

_WEIGHTS = re.compile(r".*\.(safetensors|bin|pt|pth|ckpt|gguf|onnx|onnx_data|h5|msgpack|ot|tflite)(\.index\.json)?")
_CONSOLIDATED = re.compile(r"consolidated.*\.safetensors(\.index\.json)?")  # Mistral's own form
_PICKLED = re.compile(r"pytorch_model.*\.bin(\.index\.json)?")
_SHARD = re.compile(r"model([-.]\d.*)?\.safetensors")
_INDEX = "model.safetensors.index.json"
_LOAD_FORMATS = (None, "auto", "hf", "mistral", "safetensors", "fastsafetensors", "instanttensor")


@dataclass(frozen=True)
class Download:
    folder: Path
    model: str
    revision: str | None
    prefers_consolidated: bool
    env: Mapping[str, str] = field(compare=False, repr=False)  # the engine's own variables

    @property
    def snapshot(self) -> tuple[Path, str, str | None]:
        """Equal for downloads that share their files."""
        return self.folder, self.model, self.revision

    def missing(self) -> dict[str, int]:
        """The size of each file that the cache lacks, or 0 where the Hub gives none.

        Raises OSError if the Hub doesn't list the files, and InputError if it lists them and won't give the weights.
        """
        from huggingface_hub import HfApi, try_to_load_from_cache

        hub = HfApi(self.env.get("HF_ENDPOINT"), self.env.get("HF_TOKEN"))
        try:
            info = hub.model_info(self.model, revision=self.revision, timeout=10)
        except hub_errors() as error:
            raise OSError(_first_line(error)) from None
        sizes = {}
        for name in self._needed([file.rfilename for file in info.siblings or ()]):
            if isinstance(try_to_load_from_cache(self.model, name, self.folder, info.sha), str):
                continue
            # A mirror's listing may lack sizes, be of another commit, or name files that it doesn't keep.
            try:
                file = self._get(name, dry_run=True)
            except InputError:
                if _WEIGHTS.fullmatch(name):
                    raise
                continue  # the engine will say if it needs this one
            if not isinstance(file, str) and file.will_download:
                sizes[name] = file.file_size or 0
        return sizes

    def fetch(self, files: Mapping[str, int], say: Callable[[str], None]) -> None:
        """Raises InputError. The files that have arrived stay, and the next try goes on from there."""
        say(f"downloading {sum(files.values()) / 1e9:,.2f} GB of {self.model}")
        # Each is asked for by name: `snapshot_download` would list them by commit, which not every mirror can.
        for name in files:
            self._get(name, dry_run=False)

    def _needed(self, files: list[str]) -> list[str]:
        """A repository's top-level files, with its weights in the one form that the engine loads.

        Another form's index is left too: SGLang would take that form's files for missing, and fetch them.
        """
        top = [name for name in files if "/" not in name]
        weights = list(filter(_CONSOLIDATED.fullmatch, top))
        if not (weights and self.prefers_consolidated):
            weights = self._safetensors(files) or weights or list(filter(_PICKLED.fullmatch, top))
        return [*(name for name in top if not _WEIGHTS.fullmatch(name)), *weights]

    def _safetensors(self, files: Collection[str]) -> list[str]:
        """The shards that the index names, in any folder, and parts beside them, such as an `mtp.safetensors`."""
        loose = [name for name in files if name.endswith(".safetensors") and "/" not in name]
        loose = [name for name in loose if not _CONSOLIDATED.fullmatch(name)]
        indexed = self._indexed_shards() if _INDEX in files else set()
        shards = [name for name in files if name in indexed]
        if not shards:
            return loose
        # One that is named like a shard and isn't in the index is a second copy, or is left from an earlier upload.
        return [_INDEX, *shards, *(name for name in loose if name not in shards and not _SHARD.fullmatch(name))]

    def _indexed_shards(self) -> set[str]:
        path = Path(str(self._get(_INDEX, dry_run=False)))
        with suppress(ValueError, LookupError, TypeError, AttributeError):  # the engine will say what is wrong with it
            return set(json.loads(path.read_bytes())["weight_map"].values())
        return set()

    def _get(self, name: str, *, dry_run: bool) -> "str | DryRunFileInfo":
        from huggingface_hub import hf_hub_download

        try:
            return hf_hub_download(
                self.model,
                name,
                revision=self.revision,
                cache_dir=self.folder,
                endpoint=self.env.get("HF_ENDPOINT"),
                token=self.env.get("HF_TOKEN"),
                dry_run=dry_run,
            )
        except hub_errors() as error:
            reason = _first_line(error).rstrip(".")
            raise InputError(f"{self.model} could not be downloaded: {reason}. A gated model needs HF_TOKEN.") from None


def wanted_downloads(driver: Driver, root: Path) -> list[Download]:
    """None where the engine is told to keep its weights elsewhere, to get them elsewhere, or to do without."""
    engine = driver.engine
    env = dict(os.environ) | engine.env
    switches = (env.get(name, "") for name in ("HF_HUB_OFFLINE", "VLLM_USE_MODELSCOPE", "SGLANG_USE_MODELSCOPE"))
    if (
        any(value.lower() in ("1", "true", "yes", "on") for value in switches)
        or flag_value(engine.args, "--download-dir")
        or flag_value(engine.args, "--load-format") not in _LOAD_FORMATS
        or "HF_" in str(engine.wrap)
    ):
        return []
    models = ((engine.model, engine.revision), (engine.draft_model, engine.draft_revision))
    return [
        Download(root / hub_cache(env), model, revision, driver.prefers_consolidated(model), engine.env)
        for model, revision in models
        if model and not is_path(model) and not local_weights(model, root)
    ]


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__
