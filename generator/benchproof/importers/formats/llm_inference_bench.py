"""The JSON of llm-inference-bench: sustained decode by concurrency and context, bursts, and prefill by length."""

from collections.abc import Iterator
from dataclasses import replace

from benchproof.errors import InputError
from benchproof.importers import Entry, Importer, Row, SourceFile
from benchproof.importers.facts import Facts
from benchproof.importers.formats.summaries import TO_THE_END, distribution, measured
from benchproof.record.types import Figure
from benchproof.text import wording

# Its "inter token latency" is a mean for each request, which is TPOT.
_LATENCIES = {"ttft": "ttft", "tpot": "inter_token_latency"}


class LlmInferenceBenchImporter(Importer):
    def recognises(self, file: SourceFile) -> bool:
        return bool(file.json) and {"metadata", "results", "summary_table"} <= file.keys

    def read(self, file: SourceFile) -> Iterator[Row]:
        for report in file.entries:
            metadata, prefill = report.child("metadata"), report.child("prefill")
            cells = report.children("results") + report.children("burst_results")
            rows = [_cell(cell, metadata) for cell in cells if not _is_void(cell)]
            rows += [_prefill(prefill.child(length), length) for length in prefill.data]
            void = [f"{cell.get('concurrency')} at {cell.get('context_tokens')}" for cell in cells if _is_void(cell)]
            note = (
                f"{file.name}: left out, as skipped or beyond the server's capacity: "
                f"concurrency {wording.listing(void, 6)} tokens of context."
            )
            for row in rows:
                yield replace(row, facts=_setup(metadata) | row.facts, notes=([note] if void else []))


def _is_burst(cell: Entry) -> bool:
    return cell.get("benchmark_mode") in ("request-count", "burst-e2e")


def _is_void(cell: Entry) -> bool:
    """A negative speed marks a cell that it skipped. It shows none for one whose streams could not all run."""
    if (speed := cell.number("aggregate_tps")) is None:
        raise InputError(f"{cell.where}: it has no `aggregate_tps`.")
    return speed < 0 or (bool(cell.get("capacity_limited")) and not _is_burst(cell))


def _setup(metadata: Entry) -> Facts:
    engine = metadata.get("engine")
    facts = {key: metadata.get(key) for key in ("model", "dcp_size")} | {"started": metadata.get("timestamp")}
    return metadata.facts(
        facts | {"url": metadata.get("server"), "driver": engine if engine != "openai_proxy" else None}
    )


def _cell(cell: Entry, metadata: Entry) -> Row:
    figures = _burst(cell) if _is_burst(cell) else _sustained(cell)
    for family, key in _LATENCIES.items():
        figures += distribution(cell, family, "s", f"{key}_avg", key + "_p{}")
    facts = {
        "workload": "burst" if _is_burst(cell) else "sustained",
        "concurrency": cell.get("concurrency"),
        "depth": cell.get("context_tokens"),
        "duration_s": None if _is_burst(cell) else metadata.get("duration_per_test"),
        "workload.most_output_tokens": metadata.get("max_tokens"),
        "ignore_eos": metadata.get("ignore_eos"),
    }
    if metadata.get("metrics_available"):
        figures += cell.figure("queue_depth", "avg_queue_reqs") + cell.figure("queue_depth_max", "max_queue_reqs")
    return Row(facts=cell.facts(facts), figures=figures)


def _sustained(cell: Entry) -> list[Figure]:
    """Its `request_count` is of the requests that got tokens. Most are still open when the window closes."""
    source = str(cell.get("aggregate_source") or "usage")
    definition = None if "usage" in source else f"its tokens are counted from {source}, and not from the replies' usage"
    return [
        *cell.figure("sustained_tok_s", "aggregate_tps", definition=definition),
        *cell.figure("completed", "request_count"),
        *cell.figure("failed", "num_errors"),
    ]


def _burst(cell: Entry) -> list[Figure]:
    return [
        *measured(cell, "requests", "request_count_target"),
        *cell.figure("completed", "completed_request_count"),
        *cell.figure("output_tok_s", "aggregate_tps"),
        *measured(cell, "output_tokens", "client_output_tokens"),
        *measured(cell, "duration_s", "measurement_seconds"),
        *distribution(cell, "e2e", "s", "request_latency_avg", "request_latency_p{}", TO_THE_END),
    ]


def _prefill(result: Entry, length: str) -> Row:
    """Its headline may come from the server's counters. The client's own figures are prompt tokens over TTFT."""
    own = "client_" if result.number("client_tok_per_sec") else ""
    definition = None if own else "the tool does not say whether it is prompt tokens over the whole TTFT"
    figures = measured(result, "prefill_tok_s", f"{own}tok_per_sec", definition=definition)
    figures += measured(result, "ttft_p50_ms", f"{own}ttft_seconds", "s")
    facts = result.facts({"workload": "prefill", "concurrency": 1, "length": length})
    return Row(facts=facts, figures=figures and figures + measured(result, "completed", "samples"))
