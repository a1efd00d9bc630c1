"""Answers one call of a reference from a report's analysis, or checks it against the spec while there is none."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

import msgspec

from benchproof.analysis.assessment import Change
from benchproof.analysis.claims.hindsight import judge_afterwards
from benchproof.analysis.pipeline import Analysis
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.reduce.findings import CheckResult
from benchproof.analysis.reduce.values import Value
from benchproof.errors import InputError, suggest
from benchproof.metrics import METRICS
from benchproof.report.authored.cited import PERCENT, SHARE, Amount, Cited, Exhibit, Origin, Statement
from benchproof.report.authored.expressions import PLACE, THRESHOLDS, Call
from benchproof.report.table_figures import table_figure
from benchproof.report.words import phrases, verdicts
from benchproof.spec.model import Spec
from benchproof.spec.page import Claim
from benchproof.spec.parsing.references import reference_problems
from benchproof.text import wording

_SLIP = 0.85  # the likeness to a metric's name, from 0 to 1, above which a name is taken for a slip

Matches = Iterator[tuple[str, Amount]]  # each with the name that tells it from the others


def look_up(analysis: Analysis, call: Call) -> Cited:
    """Raises LookupError for a reference to nothing."""
    if call.function == "claim":
        claim = _claim(analysis.spec, call)
        declared = (result for result in analysis.claims if result.claim == claim)
        result = next(declared, None) or judge_afterwards(
            analysis, analysis.limitations, analysis.authors_issues, claim
        )
        return Statement(call.needed("text"), analysis, result, call.keys.get("indicative") is True)
    if call.function in ("chart", "table"):
        cells = tuple(cell for cell in analysis.cells if _fits(call.among(*PLACE), cell.cell))
        if not cells and call.among(*PLACE):
            raise _no_match(analysis, call)
        return Exhibit(call.function, call.keys, analysis, cells)
    matches = [*{"value": _values, "change": _changes, "passed": _passes}[call.function](analysis, call)]
    if not matches:
        raise _no_match(analysis, call)
    if len(matches) > 1:
        names = wording.listing((name for name, _ in matches), 3)
        raise InputError(f"it matches {len(matches)} results: {names}. Choose one with `{_telling_key(matches)}=`.")
    return matches[0][1]


def _telling_key(matches: list[tuple[str, Amount]]) -> str:
    """The first key in which the matches differ."""

    def value_of(origin: Origin, key: str) -> object:
        if isinstance(origin.record, CellResult):
            return getattr(origin.record.cell, key)
        if isinstance(origin.record, CheckResult):
            return getattr(origin.record.check, key, None)
        return getattr(origin.record.figure.cell or origin.record.figure, key, None)

    origins = [amount.origins[0] for _, amount in matches]
    return next((key for key in PLACE if len({value_of(origin, key) for origin in origins}) > 1), "label")


def pending(spec: Spec, call: Call) -> Cited:
    """An import can bring a figure or a check of any name, but only a metric has a change."""
    if call.function == "claim":
        _claim(spec, call)
        return Statement(call.needed("text"))
    if call.function in ("chart", "table"):
        return Exhibit(call.function, call.keys)
    if call.function != "passed":
        name = call.needed("metric")
        if name not in METRICS and (call.function == "change" or _is_slip(name)):
            raise no_metric(name)
    return Amount()


def no_metric(name: str, *others: str) -> LookupError:
    """An author may know a metric by its title, such as throughput, or by its family, such as TTFT."""
    words = name.lower()
    meant = [metric.name for metric in METRICS.values() if words == metric.title.lower()]
    meant = meant or [metric for metric in METRICS if f"_{words}_" in f"_{metric}_"]
    advice = f"Choose from: {', '.join(meant)}." if meant else suggest(name, [*METRICS, *others])
    if len(meant) == 1:
        advice = f"Did you mean '{meant[0]}'?"
    return LookupError(f"there is no metric '{name}'. {advice}")


def unknown_place(analysis: Analysis, where: dict[str, Any]) -> str | None:
    """Names the first selector that no cell has, with what the report does have. None if each has a cell."""
    for key, wanted in where.items():
        known = [own for cell in analysis.cells if (own := getattr(cell.cell, key)) is not None]
        for one in (one for one in _listed(wanted) if one not in known):
            is_quoted = isinstance(one, str) and any(not isinstance(own, str) for own in known)
            advice = "Write a number without quotes." if is_quoted else suggest(str(one), map(wording.setting, known))
            return f"there is no {key} {one!r}. {advice}"
    return None


def _is_slip(name: str) -> bool:
    """`ttft_p75_ms` and `peak_output_tok_s` are near to metrics, but are figures in their own right."""
    alike = [metric for metric in METRICS if re.findall(r"\d+", metric) == re.findall(r"\d+", name)]
    qualified = any(f"_{metric}_" in f"_{name}_" for metric in METRICS)
    return not qualified and bool(get_close_matches(name.lower(), alike, 1, _SLIP))


def _claim(spec: Spec, call: Call) -> Claim:
    """It is held to the rules for a spec's claims. Its variant and workload may be ones that an import brought."""
    call.needed("metric")
    keys = call.among(*Claim.__struct_fields__)
    for key, given in keys.items():
        if isinstance(given, list):
            raise LookupError(f"a claim takes one `{key}`. Leave it out to claim this of them all.")
        if key in THRESHOLDS and isinstance(given, str):
            raise LookupError(f"write `{key}` as a number, with no quotes or unit. A time is in milliseconds.")
    try:
        claim = msgspec.convert(keys, Claim)
    except msgspec.ValidationError as error:
        raise LookupError(f"{str(error).replace('$.', '')}.") from None
    without_part = {key: value for key, value in keys.items() if key != "part"}
    for problem in reference_problems({"baseline": spec.baseline, "claims": [without_part]}, {}):
        raise LookupError(problem.message)
    return claim


def _values(analysis: Analysis, call: Call) -> Matches:
    metric, part = call.needed("metric"), call.keys.get("part")
    others = [found.figure.metric for found in analysis.figures]
    if metric not in METRICS and metric not in others:
        raise no_metric(metric, *others)
    for whole in (cell for cell in analysis.cells if _fits(call.among(*PLACE, "label"), cell.cell)):
        cell = whole.parts.get(str(part)) if part else whole
        if cell and (value := cell.values.get(metric)):
            origin = Origin(analysis, whole, metric, _description(analysis, whole, metric))
            yield str(whole.cell), _amount(origin, value, METRICS[metric].unit, whole.simulated)
    for found in () if part else analysis.figures:
        figure = found.figure
        if figure.metric != metric or figure.value is None:
            continue
        if _fits(call.among(*PLACE, "label"), figure, figure.cell):
            name = f"{found.subject} {found.title}".strip()
            origin = Origin(analysis, found, metric, ", ".join(filter(None, (found.title, found.subject))))
            yield name, _amount(origin, Value.of(figure), found.unit, _is_simulated(analysis, figure.variant))


def _amount(origin: Origin, value: Value, unit: str, is_simulated: bool) -> Amount:
    metric, unit = METRICS.get(origin.metric), unit.replace("tok/", "tokens/")
    if metric and isinstance(origin.record, CellResult):
        text = table_figure(metric.name, value)
        has_own_unit = metric.is_fraction or unit == "ms"
    else:
        text, has_own_unit = wording.number(value.value, origin.metric, value.resolution), False
    return Amount(
        text=text if has_own_unit else f"{text} {unit}".strip(),
        origins=(origin,),
        value=value.value,
        unit=SHARE if metric and metric.is_fraction else unit,
        resolution=value.resolution or 0,
        marks=_marks(origin.analysis, value.evidence == "stated", is_simulated),
    )


def _changes(analysis: Analysis, call: Call) -> Matches:
    metric, part = call.needed("metric"), call.keys.get("part")
    if metric not in METRICS:
        raise no_metric(metric)
    for cell in (cell for cell in analysis.changes.cells if _fits(call.among(*PLACE, "label"), cell)):
        if part:
            of_part = analysis.part_changes.get((cell, str(part)))
            change = of_part.against_baseline.get(metric) if of_part else None
        else:
            change = analysis.changes.get((cell, metric))
        if change:
            yield str(cell), _change(analysis, change)


def _change(analysis: Analysis, change: Change) -> Amount:
    """A change always carries its verdict, so that prose can't present it as surer than it is."""
    cell, baseline = (analysis.selection.cells.get(side.cell, side) for side in change.pair.sides)
    description = f"{_description(analysis, cell, change.metric)}, against {phrases.variant(analysis, baseline)}"
    origins = (Origin(analysis, cell, change.metric, description, baseline),)
    marks = _marks(analysis, change.is_stated, cell.simulated or baseline.simulated)
    if change.change_pct is None:
        reason = verdicts.reason(change) or ""
        return Amount("withheld", origins, verdict=reason, why_no_value=f"the change is withheld: {reason}.")
    verdict: str = change.verdict
    if change.low_pct is not None and change.high_pct is not None:
        verdict = f"{wording.change_range(change.low_pct, change.high_pct)}, {verdict}"
    return Amount(wording.change(change.change_pct), origins, change.change_pct, PERCENT, 0, verdict, marks)


def _passes(analysis: Analysis, call: Call) -> Matches:
    """A check's own name is preferred to a label that it shares with others."""
    name = call.keys.get("name") or call.keys.get("label") or call.needed("name")
    counted = [r for r in analysis.checks if r.check.total and _fits(call.among(*PLACE), r.check)]
    for result in [r for r in counted if r.check.name == name] or [r for r in counted if name in r.check.labels]:
        check = result.check
        origin = Origin(analysis, result, "pass_rate", f"{check.name} of {analysis.spec.variant_title(check.variant)}")
        yield (
            f"{check.variant} {check.name}",
            Amount(
                f"{check.passed}/{check.total}",
                (origin,),
                marks=_marks(analysis, check.evidence == "stated", _is_simulated(analysis, check.variant)),
                why_no_value="a count of cases can't be part of a sum.",
            ),
        )


def _marks(analysis: Analysis, is_stated: bool, is_simulated: bool) -> tuple[str, ...]:
    marks = {"stated": is_stated, "simulated": is_simulated, "retracted": bool(analysis.retractions)}
    return tuple(mark for mark, applies in marks.items() if applies)


def _is_simulated(analysis: Analysis, variant: str | None) -> bool:
    return any(cell.simulated and variant in (None, cell.cell.variant) for cell in analysis.cells)


def _description(analysis: Analysis, cell: CellResult, metric: str) -> str:
    return f"{wording.capitalised(phrases.plain(metric))} of {phrases.label(analysis, cell.cell)}"


def _fits(where: dict[str, Any], *holders: object) -> bool:
    """A list of values means any of them."""
    return all(
        any(getattr(holder, key, None) in _listed(wanted) for holder in holders) for key, wanted in where.items()
    )


def _listed(wanted: Any) -> list[Any]:
    return wanted if isinstance(wanted, list) else [wanted]


def _no_match(analysis: Analysis, call: Call) -> LookupError:
    reason = unknown_place(analysis, call.among(*PLACE)) or _what_is_lacking(analysis, call)
    return LookupError(f"no result matches it: {reason}")


def _what_is_lacking(analysis: Analysis, call: Call) -> str:
    """For a call of which each selector, taken alone, fits some cell."""
    baseline = analysis.spec.baseline
    if call.function == "passed":
        name, checks = (
            call.keys.get("name", ""),
            [result.check.name for result in analysis.checks if result.check.total],
        )
        return f"'{name}' has no count there." if name in checks else f"there is no such check. {suggest(name, checks)}"
    if call.function == "change" and not baseline:
        return "the report has no baseline, so nothing has a change."
    if call.function == "change" and call.keys.get("variant") == baseline:
        return f"{baseline} is the baseline. Name the variant that is compared with it."
    if not any(_fits(call.among(*PLACE), cell.cell) for cell in analysis.cells):
        return f"none has {wording.listing(f'{key}={value!r}' for key, value in call.among(*PLACE).items())} together."
    what = "a change in " if call.function == "change" else ""
    narrowed = "".join(f" for the {key} {value!r}" for key, value in call.among("part", "label").items())
    return f"none has {what}{call.needed('metric')}{narrowed}."
