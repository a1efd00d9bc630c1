"""What the local Hugging Face cache knows about a model."""

from pathlib import Path


def cached_revision(model: str, revision: str | None) -> str | None:
    """The commit that an engine on this machine has just loaded. None for a model that is a local folder."""
    from huggingface_hub import try_to_load_from_cache

    if Path(model).exists() or model.count("/") > 1:
        return None
    config = try_to_load_from_cache(model, "config.json", revision=revision)
    return Path(config).parent.name if isinstance(config, str) else None
