"""llm-d-benchmark's report, in versions 0.1 and 0.2, which restates the results of another tool."""

from collections.abc import Iterator
from typing import Any

from benchproof.errors import InputError
from benchproof.importers import Entry, Importer, Row, SourceFile
from benchproof.importers.facts import REPORTED, Facts
from benchproof.importers.formats.summaries import asked_length, distribution, measured, total
from benchproof.record.types import Figure
from benchproof.text.quantities import unit_named

_LATENCIES = {
    "ttft": "time_to_first_token",
    "tpot": "time_per_output_token",
    "itl": "inter_token_latency",
    "e2e": "request_latency",
}
# The report copies each latency by its name, and these tools call TPOT the inter-token latency.
_OF_OTHER_NAMES = {"ttft": "time_to_first_token", "tpot": "inter_token_latency", "e2e": "request_latency"}
_WITH_OTHER_NAMES = ("guidellm", "aiperf")
# A metric, and its keys in 0.2 and in 0.1.
_RATES = {
    "output_tok_s": ("output_token_rate", "output_tokens_per_sec"),
    "total_tok_s": ("total_token_rate", "total_tokens_per_sec"),
    "req_s": ("request_rate", "requests_per_sec"),
}


class LlmDImporter(Importer):
    def recognises(self, file: SourceFile) -> bool:
        if file.table or "scenario" not in file.keys or not ("results" in file.keys or "metrics" in file.keys):
            return False
        results = _results(file.entries[0])
        return results.child("requests").has("total") and (results.has("latency") or results.has("throughput"))

    def read(self, file: SourceFile) -> Iterator[Row]:
        return map(_row, file.entries)


def _results(report: Entry) -> Entry:
    return (
        report.child("results", "request_performance", "aggregate")
        if report.has("results")
        else report.child("metrics")
    )


def _row(report: Entry) -> Row:
    results, scenario = _results(report), report.child("scenario")
    load = scenario.child("load")
    tool = str(load.child("standardized").get("tool") or load.get("name"))
    figures = _counts(results.child("requests"))
    rates = results.child("throughput")
    for metric, (key, older) in _RATES.items():
        figures += measured(rates.child(key), metric, "mean") or measured(rates, metric, older)
    for family, key in (_OF_OTHER_NAMES if tool in _WITH_OTHER_NAMES else _LATENCIES).items():
        if (latency := results.child("latency", key)).data:
            figures += distribution(latency, family, _unit(latency))
    if report.has("results"):
        facts = (
            _stack(scenario) | _load(load.child("standardized")) | {"started": report.child("run", "time").get("start")}
        )
    else:
        facts = _hosts(scenario) | _older_load(load) | {"started": results.child("time").get("start")}
    return Row(facts=report.facts(facts), figures=figures)


def _unit(latency: Entry) -> str:
    if (unit := unit_named(str(latency.get("units")))) is None:
        raise InputError(f"{latency.where}: expected `units` of s or ms.")
    return unit


def _counts(requests: Entry) -> list[Figure]:
    sent, errors, cut = map(requests.whole, ("total", "failures", "incomplete"))
    figures = requests.figure("requests", "total")
    if errors is not None or cut:
        figures.append(Figure(metric="failed", value=(errors or 0) + (cut or 0)))
    if cut:
        figures += requests.figure("failed", "incomplete", label="truncated")
    completed = (sent or 0) - (errors or 0) - (cut or 0)
    for side in ("input", "output"):
        figures += total(f"{side}_tokens", requests.child(f"{side}_length").number("mean"), completed)
    return figures + ([Figure(metric="completed", value=completed)] if errors is not None else [])


def _stack(scenario: Entry) -> Facts:
    """With several kinds of engine, each one's settings are named after its role."""
    parts = scenario.children("stack")
    engines = [part for part in parts if part.child("standardized").get("kind") == "inference_engine"]
    facts: Facts = {}
    gpus = 0
    for number, part in enumerate(engines, 1):
        engine = part.child("standardized")
        accelerator = engine.child("accelerator")
        prefix = f"{engine.get('role') or 'engine'}_" if len(engines) > 1 else ""
        prefix += f"{number}_" if f"{prefix}replicas" in facts else ""
        facts |= {"model": engine.child("model").get("name"), "hardware": accelerator.get("model")}
        facts |= {"driver": engine.get("tool"), "version": engine.get("tool_version")}
        facts[f"{prefix}replicas"] = engine.get("replicas")
        facts |= {prefix + key: accelerator.child("parallelism").get(key) for key in ("tp", "dp", "ep", "pp")}
        arguments = part.child("native", "args").fields.items()
        facts |= {f"{REPORTED}{prefix}{key}": "true" if value is None else value for key, value in arguments}
        gpus += (engine.whole("replicas") or 1) * (accelerator.whole("count") or 0)
    others = (part.child("metadata").get("cfg_id") for part in parts if all(part is not one for one in engines))
    return facts | {"gpus": gpus or None, "other_components": " ".join(str(own)[:8] for own in others if own)}


def _load(load: Entry) -> Facts:
    facts: Facts = {"rate": load.number("rate_qps"), "concurrency": _limit(load, "concurrency")}
    for side in ("input", "output"):
        length = load.child(f"{side}_seq_len")
        if length.get("distribution") == "fixed" or length.number("std_dev"):
            facts |= asked_length(side, length.number("value"), length.number("std_dev"))
    return facts | {f"workload.{key}": dict(load.child(key).data) or None for key in ("prefix", "multi_turn")}


def _limit(entry: Entry, key: str) -> float | None:
    return None if str(entry.get(key)).lower() == ".inf" else entry.number(key) or None


def _hosts(scenario: Entry) -> Facts:
    accelerators = scenario.child("host").children("accelerator")
    roles = scenario.child("host").items("type")
    platform = scenario.child("platform")
    plugins = platform.child("metadata", "inferencescheduler").children("plugins")
    return {
        "model": scenario.child("model").get("name"),
        "hardware": _distinct(one.get("model") for one in accelerators),
        "gpus": sum(one.whole("count") or 0 for one in accelerators) or None,
        "tp": _distinct(one.child("parallelism").get("tp") for one in accelerators),
        "replicas": len(accelerators) or None,
        "prefill_replicas": list(roles).count("prefill") or None,
        "image": _distinct(one.get("name") for one in platform.children("engine")),
        "scheduler_plugins": _distinct(one.get("type") for one in plugins),
    }


def _distinct(values: Iterator[Any]) -> str:
    return ", ".join(dict.fromkeys(str(value) for value in values if value))


def _older_load(load: Entry) -> Facts:
    """0.1 has only the tool's own arguments, with the number of the stage."""
    arguments, stage = load.child("args"), load.child("metadata").whole("stage")
    if stage is None:
        return {"rate": _limit(arguments, "request_rate"), "concurrency": _limit(arguments, "max_concurrency")}
    if stage < len(stages := arguments.child("load").children("stages")):
        return {"rate": stages[stage].number("rate"), "concurrency": stages[stage].number("concurrency_level")}
    key = {"constant": "rate", "poisson": "rate", "concurrent": "concurrency"}.get(str(arguments.get("profile")))
    loads = arguments.items("rate")
    return {key: loads[stage]} if key and stage < len(loads) else {"workload.stage": stage}
