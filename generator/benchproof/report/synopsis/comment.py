"""The gate's outcome as a comment on a pull request, in GitHub's Markdown."""

import re
from collections.abc import Iterator, Sequence

from benchproof.analysis.claims.gate import Gate, can_be_extended
from benchproof.analysis.stats.intervals import CONFIDENCE
from benchproof.report import markdown as md
from benchproof.report.markdown import Column, Md
from benchproof.report.synopsis.model import Synopsis, build_marks, build_names
from benchproof.report.synopsis.rows import Row
from benchproof.report.words import claims
from benchproof.report.words.report import Report
from benchproof.report.words.sentences import joined
from benchproof.report.words.terms import departures
from benchproof.report.words.verdicts import certainty_words
from benchproof.text import wording
from benchproof.text.terminal import clipped

MOST_BYTES = 60_000  # GitHub refuses a comment of over 65,536 characters, and a workflow adds a few lines to this
MOST_ROWS, MOST_ROWS_OF_A_VARIANT = 6, 3
MOST_FOLDED_ROWS, MOST_ITEMS = 60, 20
_NAME_CHARS, _CELL_CHARS, _SENTENCE_CHARS = 80, 200, 600
# GitHub finds mentions, references, addresses and emoji in the rendered text, where no escape is left to stop it.
# A space of no width does.
_LINKED = re.compile(r"@(?=\w)|#(?=\d)|\bgh-(?=\d)|:(?=//)|\bwww(?=\.)|:(?=[\w+-]+:)(?<!\d:)", re.IGNORECASE)
_CUT = "The rest is too long for a comment. The report's page has it."


def gate_comment(report: Report, gate: Gate) -> str:
    synopsis = Synopsis.of(report, [result.support for result in gate.results])
    outcome = claims.gate_outcome(gate, can_be_extended(report.selection)).subject
    leading = synopsis.leading(MOST_ROWS, MOST_ROWS_OF_A_VARIANT)
    rest = [row for row in synopsis.rows if row not in leading]
    has_variants = len(synopsis.variants) > 1
    top = [
        f"### {_text(report.spec.title, _NAME_CHARS)}: {outcome}{' (simulated)' if report.simulated else ''}",
        _sentence(report, gate),
        _text(joined(synopsis.counts, synopsis.trust())),
        _table(leading, has_variants),
        f"<details>\n<summary>{_fold_title(rest)}</summary>",
    ]
    blocks, end = [*filter(None, top)], "</details>\n"
    room = MOST_BYTES - len("\n\n".join((*blocks, _CUT, end)).encode())
    is_cut = False
    for block in filter(None, _folded(report, synopsis, rest, has_variants)):
        if (size := len(block.encode()) + 2) <= room:
            blocks.append(block)
            room -= size
        else:
            is_cut = True
    text = "\n\n".join((*blocks, *([_CUT] if is_cut else []), end))
    # It is read in logs too. On GitHub, quotes and braces have no meaning.
    return re.sub("&#(34|123|125);", lambda match: chr(int(match[1])), text)


def _text(value: str | None, most: int = _SENTENCE_CHARS) -> Md:
    return md.text(_LINKED.sub(lambda match: f"{match[0]}\u200b", clipped(value or "", most)))


def _sentence(report: Report, gate: Gate) -> str:
    """It names the builds whose claims decided the outcome, and the one that they are set against."""
    names, baseline = build_names(report), report.spec.baseline
    cases = [case for result in gate.results for case in result.deciding]
    deciding = dict.fromkeys(case.cell.variant if case.cell else case.variant for case in cases)
    variants = [name for name in deciding if name] or [name for name in names if baseline and name != baseline]
    builds = wording.listing(md.strong(_text(names.get(name, name), _NAME_CHARS)) for name in variants)
    against = md.strong(_text(names[baseline], _NAME_CHARS)) if baseline in names and baseline not in variants else None
    is_one = len(variants) == 1
    if not variants or gate.outcome not in ("passed", "regressed", "failed"):
        reason = claims.gate_outcome(gate, can_be_extended(report.selection)).text
        compared = f"{builds} against {against}" if builds and against else builds
        return f"{compared}: {_text(wording.lowered(reason))}" if compared else _text(reason)
    if gate.outcome == "passed":
        which = {1: "the claim", 2: "both claims"}.get(gate.total, f"all {gate.total} claims")
        said = f"{'meets' if is_one else 'meet'} {which}"
    else:
        some = "the claim" if gate.total == 1 else f"{len(gate.results)} of {gate.total} claims"
        said = f"{'fails' if is_one else 'fail'} {some}"
    return f"{builds} {said}, compared with {against}." if against else f"{builds} {said}."


def _table(rows: Sequence[Row], has_variants: bool) -> Md:
    return md.table(
        Column("Variant", [_text(row.case.variant, _NAME_CHARS) if has_variants else "" for row in rows]),
        Column("Case", [_text(row.case.place, _NAME_CHARS) for row in rows]),
        Column("Metric", [_text(row.figure, _NAME_CHARS) for row in rows]),
        Column("Before", [row.before for row in rows], numeric=True),
        Column("After", [_after(row) for row in rows], numeric=True),
        Column("Change", [_change(row) for row in rows], numeric=True),
        Column("Cause" if any(row.cause for row in rows) else "Note", [_text(row.why, _CELL_CHARS) for row in rows]),
        Column("Claim", [_rulings(row) for row in rows]),
    )


def _after(row: Row) -> str | None:
    return f"{row.after} ({row.interval})" if row.interval and not row.has_change else row.after


def _change(row: Row) -> Md:
    if not row.has_change:
        return md.text(row.change)
    return md.join(" ", (md.strong(row.change) if row.has_moved else row.change, row.interval and f"({row.interval})"))


def _rulings(row: Row) -> Md:
    gravest = sorted(row.rulings, key=lambda ruling: ("fails", "not-shown", "holds").index(ruling.judgement.status))
    texts = (
        f"{md.strong(ruling.status) if ruling.judgement.status == 'fails' else ruling.status} "
        f"({md.text(ruling.threshold)})"
        for ruling in gravest[:2]
    )
    return Md("; ".join(texts))


def _fold_title(rest: Sequence[Row]) -> str:
    failing = sum(row.fails for row in rest)
    figures = wording.count(len(rest), "more figure") + (f" ({failing:,} failing)" if failing else "")
    return f"{figures}, and details" if rest else "Details"


def _folded(report: Report, synopsis: Synopsis, rest: Sequence[Row], has_variants: bool) -> Iterator[str]:
    yield _table(rest[:MOST_FOLDED_ROWS], has_variants)
    if len(rest) > MOST_FOLDED_ROWS:
        yield f"And {len(rest) - MOST_FOLDED_ROWS:,} more, which the report's page has."
    for finding in synopsis.causes[:MOST_ITEMS]:
        certainty = certainty_words(finding.conclusion.support.certainty)
        yield f"{_text(str(finding))} {certainty}."
    naming_key = build_marks(report)[0]
    settings = (
        f"{one.variant + ', ' if has_variants else ''}{one.key}: from {clipped(one.before, _CELL_CHARS)} to {one.after}"
        for one in synopsis.differences
        if has_variants or one.key != naming_key
    )
    yield _list("Set-up", [*map(_text, settings)])
    serious = (found for found in report.limitations if found.severity != "note")
    yield _list(
        "Limitations",
        [f"{md.strong(found.rule.code)} ({found.severity}): {_text(found.as_a_whole.text)}" for found in serious],
    )
    yield _list("Attempts besides this one, newest first", [*_attempts(report)])
    if run := report.selection.judged:
        yield _text(f"This judges run {run.id}, started {run.manifest.started[:16].replace('T', ' at ')} UTC.")
    yield _levels(synopsis.rows)
    yield _text(departures(report))


def _levels(rows: Sequence[Row]) -> str:
    """The report's terms give the other intervals' level, where it is not the usual one."""
    claimed = wording.listing(wording.level(row.confidence) for row in rows if row.interval and row.rulings)
    is_usual = any(row.interval and not row.rulings and row.confidence == CONFIDENCE for row in rows)
    levels = (
        claimed and f"{claimed} intervals beside a claim",
        is_usual and f"{CONFIDENCE:.0%} intervals for the rest",
    )
    listed = ", and ".join(level for level in levels if level)
    return f"Brackets give {listed}." if listed else ""


def _list(title: str, items: Sequence[str]) -> str:
    lines = [*items[:MOST_ITEMS], *([f"And {len(items) - MOST_ITEMS:,} more."] if len(items) > MOST_ITEMS else [])]
    return "\n".join((f"**{title}**", "", *(f"- {line}" for line in lines))) if items else ""


def _attempts(report: Report) -> Iterator[str]:
    for attempt in reversed(report.attempts):
        if attempt.run is not report.selection.judged:
            outcomes = [f"{claims.STATUSES[past.status]}: {past.text}." for past in attempt.claims or ()]
            lack = "Its spec can't be judged any more." if attempt.claims is None else "It had no claims."
            yield _text(f"runs/{attempt.report}/{attempt.run.id}. {joined(*outcomes) or lack}")
