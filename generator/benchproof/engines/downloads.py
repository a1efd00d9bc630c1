"""Fetches weights into the Hugging Face cache before the first launch, so that no start-up limit has to hold them."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from benchproof.engines.flags import flag_value
from benchproof.engines.weights import hub_cache, is_path, local_weights
from benchproof.errors import InputError
from benchproof.spec.engine import Engine

if TYPE_CHECKING:
    from huggingface_hub import DryRunFileInfo

_WEIGHTS = re.compile(r".*\.(safetensors|bin|pt|pth|ckpt|gguf|onnx|onnx_data|h5|msgpack|ot|tflite)")
# A repository may have its weights in several forms. An engine loads the first of these that it finds.
_FORMS = (r"model.*\.safetensors", r".*\.safetensors", r"pytorch_model.*\.bin")


@dataclass(frozen=True)
class Download:
    folder: Path
    model: str
    revision: str | None
    env: Mapping[str, str] = field(compare=False, repr=False)  # the engine's own variables

    def missing(self) -> dict[str, int]:
        """The size of each file that the cache lacks, or 0 where the Hub gives none.

        Raises OSError if the Hub doesn't list the files, and InputError if it lists them and won't give the weights.
        """
        from httpx2 import HTTPError
        from huggingface_hub import HfApi, try_to_load_from_cache

        hub = HfApi(self.env.get("HF_ENDPOINT"), self.env.get("HF_TOKEN"))
        try:
            info = hub.model_info(self.model, revision=self.revision, timeout=10)
        except (OSError, ValueError, HTTPError) as error:
            raise OSError(_first_line(error)) from None
        sizes = {}
        for name in _needed(file.rfilename for file in info.siblings or ()):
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

    def _get(self, name: str, *, dry_run: bool) -> "str | DryRunFileInfo":
        from httpx2 import HTTPError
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
        except (OSError, ValueError, RuntimeError, HTTPError) as error:
            reason = _first_line(error).rstrip(".")
            raise InputError(f"{self.model} could not be downloaded: {reason}. A gated model needs HF_TOKEN.") from None


def wanted_downloads(engine: Engine, root: Path) -> list[Download]:
    """None where the engine is told to keep its weights elsewhere, to get them elsewhere, or to do without."""
    env = dict(os.environ) | engine.env
    switches = (env.get(name, "") for name in ("HF_HUB_OFFLINE", "VLLM_USE_MODELSCOPE", "SGLANG_USE_MODELSCOPE"))
    if (
        any(value.lower() in ("1", "true", "yes", "on") for value in switches)
        or flag_value(engine.args, "--download-dir")
        or flag_value(engine.args, "--load-format") not in (None, "auto", "safetensors")
        or "HF_" in str(engine.wrap)
    ):
        return []
    models = ((engine.model, engine.revision), (engine.draft_model, engine.draft_revision))
    return [
        Download(root / hub_cache(env), model, revision, engine.env)
        for model, revision in models
        if model and not is_path(model) and not local_weights(model, root)
    ]


def _needed(files: Iterable[str]) -> list[str]:
    """A repository's top-level files, with its weights in one form."""
    names = [name for name in files if "/" not in name]
    weights = next(filter(None, ([name for name in names if re.fullmatch(form, name)] for form in _FORMS)), [])
    return [name for name in names if name in weights or not _WEIGHTS.fullmatch(name)]


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__
