"""A report as a few lines of plain text for a chat. Chats share no tables, folds or emphasis, so it has none."""

import re

from benchproof.report.retractions import retractions_in_words
from benchproof.report.synopsis.model import Synopsis, build_names
from benchproof.report.synopsis.rows import Row
from benchproof.report.words.report import Report
from benchproof.report.words.sentences import joined
from benchproof.text import wording
from benchproof.text.terminal import clipped

# These keep it under the 2,000 characters of a message on Discord.
MOST_ROWS, MOST_ROWS_OF_A_VARIANT = 5, 3
_TITLE_CHARS, _OPENING_CHARS, _LINE_CHARS = 100, 400, 170
# What starts a mention or a disguised link in some chat. A space of no width makes it plain text.
_ACTIVE = re.compile(r"@(?=[\w*])|<(?=\S)|\](?=\()")


def chat_summary(report: Report) -> str:
    title = _text(report.spec.title, _TITLE_CHARS) + (" (simulated)" if report.simulated else "")
    if retractions := retractions_in_words(report):
        return f"{title}\n{_text(str(retractions[0]), _OPENING_CHARS)}\n"
    if not (report.cells or report.checks or report.figures):
        return f"{title}\nThere are no results yet.\n"
    headline = report.headline
    synopsis = Synopsis.of(report, [headline.support] if headline else [])
    trust = synopsis.trust() if headline is None or headline.is_graded else ""
    leading = synopsis.leading(MOST_ROWS, MOST_ROWS_OF_A_VARIANT)
    more = sum(row.has_moved or row.fails for row in synopsis.rows if row not in leading)
    lines = [
        title,
        _text(str(report.opening or ""), _OPENING_CHARS),
        _text(joined(_builds(report), synopsis.counts), _LINE_CHARS),
        *(f"• {_text(_row(row, len(synopsis.variants) > 1), _LINE_CHARS)}" for row in leading),
        f"The page has {wording.count(more, 'more figure')} that moved or failed." if more else "",
        _text(joined(_claims(report), trust), 2 * _LINE_CHARS),
    ]
    return "".join(f"{line}\n" for line in lines if line)


def _text(text: str, most: int) -> str:
    return clipped(_ACTIVE.sub(lambda match: f"{match[0]}\u200b", text), most)


def _builds(report: Report) -> str:
    """Who the rows set against whom, unless the opening has said just that."""
    names, baseline = build_names(report), report.spec.baseline
    if baseline not in names or not report.pairs:
        return ""
    has_versions = any(build != report.spec.variant_title(name) for name, build in names.items())
    if report.headline and report.headline.conclusion.kind == "change" and not has_versions:
        return ""
    others = wording.listing((names[name] for name in report.variants if name != baseline), 3)
    return f"It sets {others} against {names[baseline]}."


def _row(row: Row, has_variants: bool) -> str:
    where = ", ".join(filter(None, (row.case.variant if has_variants else None, row.case.place)))
    figures = " → ".join(filter(None, (row.before, row.after)))
    said = joined(row.figure, figures, row.change and f"({row.change})")
    open_claims = (f"claim {ruling.status}" for ruling in row.rulings if ruling.judgement.status != "holds")
    notes = dict.fromkeys(filter(None, (f"cause: {row.why}" if row.cause else row.why, *open_claims)))
    return "; ".join((f"{where}: {said}" if where else said, *notes))


def _claims(report: Report) -> str:
    held = sum(result.status == "holds" for result in report.claims)
    return f"Claims that hold: {held} of {len(report.claims)}." if report.claims else ""
