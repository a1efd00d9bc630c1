"""The facts in an AIPerf export's `input_config`, whose layout changed when it gained phases."""

from contextlib import suppress
from typing import Any

from benchproof.importers import Entry
from benchproof.importers.formats.summaries import asked_length


def config_facts(config: Entry, phase: str | None) -> dict[str, Any]:
    """`phase` names the one that the export is of, if it is not of the whole run."""
    endpoint = config.child("endpoint")
    models = [item.get("name") for item in config.child("models").children("items")] or endpoint.items("model_names")
    extra = _pairs(endpoint.get("extra") or config.child("input").get("extra"))
    facts = {
        "model": ", ".join(map(str, models)),
        "url": ", ".join(map(str, endpoint.items("urls"))) or endpoint.get("url"),
        "api": endpoint.get("type"),
        "workload.streaming": False if endpoint.data and not endpoint.get("streaming") else None,
    }
    return facts | {f"workload.{key}": value for key, value in extra.items()} | _prompts(config) | _load(config, phase)


def is_excluded(config: Entry, phase: str) -> bool:
    """Whether that phase is a warm-up."""
    return any(one.get("name") == phase and one.get("exclude_from_results") for one in config.children("phases"))


def _pairs(value: Any) -> dict[str, Any]:
    with suppress(TypeError, ValueError):
        return {str(key): item for key, item in dict(value).items()}
    return {}


def _prompts(config: Entry) -> dict[str, Any]:
    given = config.child("input")
    dataset = next(iter(config.children("datasets")), given)
    facts = {"dataset": next(filter(None, map(dataset.get, ("public_dataset", "file", "path", "dataset"))), None)}
    for side, short in (("input", "isl"), ("output", "osl")):
        lengths = dataset.child("prompts", short) if dataset.has("prompts") else given.child("prompt", f"{side}_tokens")
        spread = lengths.number("stddev")
        if spread or not facts["dataset"]:
            facts |= asked_length(side, lengths.number("mean"), spread)
    return facts


def _load(config: Entry, name: str | None) -> dict[str, Any]:
    phases = [phase for phase in config.children("phases") if not phase.get("exclude_from_results")]
    phases = [phase for phase in phases if name and phase.get("name") == name] or phases
    load = phases[-1] if phases else config.child("loadgen")
    rate = load.get("rate") or load.get("request_rate")
    arrivals = load.get("type") or load.get("arrival_pattern") or load.get("request_rate_mode")
    return {"concurrency": load.get("concurrency"), "rate": rate, "workload.arrivals": arrivals if rate else None}
