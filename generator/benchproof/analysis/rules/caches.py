"""Rules on prompts that a server may have answered from its cache."""

from collections.abc import Collection, Iterator
from functools import partial

from benchproof.analysis.experiment import Experiment
from benchproof.analysis.issues import Issue
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.reduce.runs import Result
from benchproof.analysis.reduce.values import sped_up
from benchproof.analysis.rules.measurement import TEMPLATE_TOKENS
from benchproof.analysis.rules.rule import MEASURED, in_every_round, rule
from benchproof.metrics import METRICS, WITHIN_SLO
from benchproof.spec.workload import WITH_TEMPLATE
from benchproof.text import wording

_MOST_CACHED = 0.99
_SCATTER = 1.25  # TTFT can differ by this much between two runs with no cache


@rule(
    "cache-hits",
    "grave",
    "Unexpected prefix cache hits",
    "Check that the engine's cache setting took effect, and restart the engine between rounds.",
    needs=(in_every_round("the engine gave no hit rate", lambda result: result.get("prefix_hit_rate") is not None),),
)
def cache_hits(experiment: Experiment) -> Iterator[Issue]:
    """The prefix cache answered more than it should have: over 0.1% of the prompt tokens with caching off, or 10 points
    more than the prompts and the chat template share. The effect is sized as if the cached tokens had been computed."""
    for cell in experiment.cells:
        results = cell.timed or cell.results
        if hit := max(filter(_unexpected_hits, results), key=_unexpected_hits, default=None):
            shared = hit.header.shared_prompt_share
            why = "with caching off" if _is_off(hit) else f"where the prompts share {shared:.3f}"
            text = f"{cell.cell}: a prefix hit rate of {hit.get('prefix_hit_rate'):.3f} {why}."
            yield Issue(text, (cell.cell,), corrected_values=_without_hits, invalidates=_unsized(cell, _saving(hit)))


def _unexpected_hits(result: Result) -> float:
    """As a share of the prompts' tokens."""
    rate, shared = result.get("prefix_hit_rate") or 0, result.header.shared_prompt_share
    if _is_off(result):
        return rate if rate > 0.001 else 0
    tokens, requests = result.get("input_tokens"), result.get("completed")
    if shared is None or not tokens or not requests:
        return 0
    template = TEMPLATE_TOKENS * requests / tokens if (result.setup.api or "chat") in WITH_TEMPLATE else 0
    return rate - shared if rate > shared + template + 0.1 else 0


def _saving(result: Result) -> float:
    return 1 + _unexpected_hits(result) / (1 - min(result.get("prefix_hit_rate") or 0, _MOST_CACHED))


def _without_hits(result: Result) -> dict[str, float]:
    return _with_slower_prefill(result, _saving(result))


def _with_slower_prefill(result: Result, times: float) -> dict[str, float]:
    """Where the share of a request's time that is prefill isn't known, it is taken to be all."""
    values, ttft, e2e = result.reduced.values, result.get("ttft_p50_ms"), result.get("e2e_p50_ms")
    whole = 1 + (times - 1) * (ttft / e2e if ttft and e2e else 1)
    first = 1 + (times - 1) * (ttft or 0) / (result.get("first_answer_p50_ms") or ttft or 1)
    factors = {"ttft": times, "first_answer": first, "e2e": whole, "prefill-speed": 1 / times}
    factors |= dict.fromkeys(("tpot", "itl", "user-speed"), 1)
    families = {name: METRICS[name].family for name in values}
    slower = {name: values[name].value * factors[family] for name, family in families.items() if family in factors}
    return slower | sped_up(values, 1 if result.header.load_kind == "open" else 1 / whole, ("steady_tok_s",))


def _unsized(cell: CellResult, times: float) -> Collection[str]:
    """How many requests would have met the SLO with much slower prefills can't be told."""
    return WITHIN_SLO if times > _SCATTER and set(cell.setup.slo) - {"tpot_ms"} else ()


@rule(
    "prompts-reused",
    "caution",
    "Prompts were repeated",
    "Use a larger dataset, another `seed` or a `cache_salt`, restart the server, or set `prefix_caching: false`.",
    at_plan=True,
    needs=(MEASURED,),
)
def prompts_reused(experiment: Experiment) -> Iterator[Issue]:
    """The server saw some prompts twice, and prefix caching is not known to be off. The prompts repeated within one
    launch, or an earlier run sent them to the same attached server. In the second case, the effect is sized with the
    TTFT that they had the first time."""
    first = _first_sendings(experiment)
    for cell in experiment.cells:
        cacheable = [result for result in cell.timed if not _is_off(result)]
        if replayed := [result for result in cacheable if result in first]:
            result = max(replayed, key=lambda one: _was_slower(first, one))
            then, now = (wording.duration(one.get("ttft_p50_ms")) for one in (first[result], result))
            text = (
                f"{cell.cell}: this server got the same prompts in run {first[result].run.id}, and may have kept them. "
                f"TTFT p50 was {then} then, and is {now} now."
            )
            voids = _unsized(cell, _was_slower(first, result))
            yield Issue(text, (cell.cell,), corrected_values=partial(_as_first_sent, first), invalidates=voids)
        elif repeated := sum(result.header.prompts_repeated or 0 for result in cacheable):
            text = f"{cell.cell}: {wording.count(repeated, 'prompt')} had been sent before, and may be cached."
            yield Issue(text, (cell.cell,))


def _first_sendings(experiment: Experiment) -> dict[Result, Result]:
    """For a round whose prompts an attached server had got under another launch, the round in which it got them."""
    runs = (run for run in experiment.selection.roles if run.measured)
    results = (result for run in runs for of_cell in run.results.values() for result in of_cell)
    rounds = (sent for result in results for sent in result.probes or [result])
    seen: dict[tuple[str, int], Result] = {}
    first = {}
    for result in sorted(rounds, key=lambda result: result.header.started or ""):
        if not result.launch or result.launch.mode != "attached":
            continue
        cache = _cache_of(result)
        earlier = [seen.setdefault((cache, prompt), result) for prompt in result.reduced.prompt_sample]
        others = [
            one for one in earlier if (one.run, one.header.cell.variant) != (result.run, result.header.cell.variant)
        ]
        if others and _may_have_kept(others[0], result):
            first[result] = others[0]
    return first


def _may_have_kept(first: Result, again: Result) -> bool:
    """A server that counts its hits shows whether its cache was emptied. Where `cache-hits` fires, that has it."""
    hits = again.get("prefix_hit_rate")
    return hits is None or (hits > (first.get("prefix_hit_rate") or 0) + 0.05 and not _unexpected_hits(again))


def _cache_of(result: Result) -> str:
    settings, version = result.settings, result.launch and result.launch.engine_version
    salts = [(keys.get("extra_body") or {}).get("cache_salt") for keys in (settings, result.workload)]
    return str([*map(settings.get, ("url", "model", "headers", "version")), version, salts])


def _was_slower(first: dict[Result, Result], result: Result) -> float:
    then, now = first.get(result, result).get("ttft_p50_ms"), result.get("ttft_p50_ms")
    return then / now if then and now and then / now > _SCATTER else 1


def _as_first_sent(first: dict[Result, Result], result: Result) -> dict[str, float]:
    return _with_slower_prefill(result, _was_slower(first, result))


def _is_off(result: Result) -> bool:
    return result.setup.prefix_caching is False
