"""Two runs' differences as plain text for a terminal."""

import textwrap
from collections.abc import Collection, Iterator, Sequence

from benchproof.report.diff import AFTER, BEFORE, Diff, Side
from benchproof.report.synopsis.model import Difference, Synopsis
from benchproof.report.synopsis.rows import Row
from benchproof.report.words.sentences import joined
from benchproof.text import wording
from benchproof.text.terminal import clipped, columns

MOST_ROWS, MOST_CAUSES, MOST_SETTINGS = 10, 2, 6
WIDTH = 110
_NAME_CHARS, _SETTING_CHARS, _SENTENCE_CHARS = 32, 38, 500
_SAME = "The set-ups are the same, as far as the runs record them."
_UNPAIRED = "The runs did not take turns, so a change in the machine can pass for one in the set-up."


def diff_screen(diff: Diff, *, everything: bool = False) -> str:
    synopsis = Synopsis.joined([Synopsis.of(report) for report in diff.reports])
    names = {report.spec.variant_title(AFTER): report.spec.title for report in diff.reports}
    rows = synopsis.rows if everything else _first_rows(synopsis)
    causes = synopsis.causes if everything else synopsis.causes[:MOST_CAUSES]
    settings = _settings(synopsis.differences, names, everything)
    shown_settings = settings if everything else settings[:MOST_SETTINGS]
    hidden = {
        "figure": len(synopsis.rows) - len(rows),
        "cause": len(synopsis.causes) - len(causes),
        "setting": len(settings) - len(shown_settings),
    }
    more = wording.listing(wording.count(count, f"more {noun}") for noun, count in hidden.items() if count)
    is_paired = all(pair.interleaved for report in diff.reports for pair in report.pairs)
    trust = synopsis.trust(told_apart=["not-paired"]) if any(row.has_change for row in synopsis.rows) else ""
    blocks = [
        columns([(name, *_describe(side)) for name, side in _sides(diff)]),
        [line for name, side in _sides(diff) for line in _retraction(name, side)],
        _wrapped(joined(synopsis.counts and f"B against A: {synopsis.counts}", trust)),
        [*_table(rows, names)],
        [line for finding in causes for line in _wrapped(str(finding))],
        columns([("Set-up", "A", "B"), *shown_settings]) if settings else _unset(diff),
        [
            *_wrapped(_unmatched(diff)),
            *_limitations(diff, everything),
            *([] if is_paired else [_UNPAIRED]),
            *([f"--all gives {more}."] if more else []),
        ],
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def _unset(diff: Diff) -> list[str]:
    """Where no setting differs, the results may still show that the work did."""
    found = (one for report in diff.reports for one in report.limitations if one.rule.code == "undeclared-difference")
    return _wrapped(joined(*dict.fromkeys(one.as_a_whole.text for one in found)) or _SAME)


def _first_rows(synopsis: Synopsis) -> list[Row]:
    """Where there is room, main speeds that did not move follow what did."""
    speeds = (row for row in synopsis.rows if row.is_main)
    return list(dict.fromkeys((*synopsis.leading(MOST_ROWS, MOST_ROWS), *speeds)))[:MOST_ROWS]


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(clipped(text, _SENTENCE_CHARS), WIDTH)


def _sides(diff: Diff) -> list[tuple[str, Side]]:
    return [(BEFORE, diff.before), (AFTER, diff.after)]


def _retraction(name: str, side: Side) -> list[str]:
    notice = side.retraction
    return _wrapped(f"The report of {name} was retracted on {notice.day}: {notice.reason}") if notice else []


def _describe(side: Side) -> tuple[str, str]:
    run = side.runs[-1]
    when = f"measured {' to '.join(run.measured_days)}" if run.measured_days else None
    facts = (
        f"variant {side.compared[0]}" if len(side.compared) == 1 else None,
        when,
        None if run.measured else f"imported {run.manifest.started[:10]}",
        "simulated" if any(launch.simulated for launch in run.manifest.launches) else None,
        f"with the {wording.count(len(side.runs) - 1, 'run')} that it extends" if len(side.runs) > 1 else None,
        None if run.finished else "unfinished",
    )
    return clipped(side.name, WIDTH), clipped(", ".join(filter(None, facts)), WIDTH)


def _table(rows: Sequence[Row], names: dict[str, str]) -> Iterator[str]:
    """A remark that would widen every row goes under the table."""
    remarks = list(dict.fromkeys(row.remark for row in rows if row.remark))
    cells = [
        (
            clipped(names[row.case.variant], _NAME_CHARS) if len(names) > 1 else "",
            clipped(row.case.place, _NAME_CHARS),
            row.figure,
            row.before or wording.MISSING,
            row.after or wording.MISSING,
            row.change or "",
            f"({row.interval})" if row.interval else "",
            f"{'' if row.interval else 'seems '}{row.direction}" if row.has_moved else "",
            joined(row.cause_name, f"[{remarks.index(row.remark) + 1}]" if row.remark else None),
        )
        for row in rows
    ]
    cause = "Cause" if any(row.cause for row in rows) else ""
    header = ("Variant" if len(names) > 1 else "", "Case", "Metric", "A", "B", "Change", "", "", cause)
    yield from columns([header, *cells], right=(3, 4, 5)) if rows else ()
    for number, remark in enumerate(remarks, 1):
        yield from _wrapped(f"[{number}] {wording.capitalised(remark)}.")


def _settings(differences: Sequence[Difference], names: dict[str, str], everything: bool) -> list[tuple[str, str, str]]:
    """What differs alike for every variant is given once."""
    alike: dict[tuple[str, str, str], list[str]] = {}
    for difference in differences:
        alike.setdefault(difference[1:], []).append(names[difference.variant])
    most = _SENTENCE_CHARS if everything else _SETTING_CHARS
    return [
        (clipped(_named(key, variants, len(names)), most), *_apart(before, after, most))
        for (key, before, after), variants in alike.items()
    ]


def _named(key: str, variants: Collection[str], total: int) -> str:
    return key if len(variants) == total else f"{key} ({wording.listing(variants, 3)})"


def _apart(before: str, after: str, most: int) -> tuple[str, str]:
    """Long values lose the words that they start with alike, or the cut could hide how they differ."""
    old, new = before.split(" "), after.split(" ")
    shared = next(
        (index for index, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new))
    )
    if max(len(before), len(after)) > most and shared > 1:
        before, after = (" ".join(("…", *words[shared - 1 :])) for words in (old, new))
    return clipped(before, most), clipped(after, most)


def _unmatched(diff: Diff) -> str:
    sides = _sides(diff)
    return joined(*(f"Only {name} has {wording.listing(side.unmatched, 3)}." for name, side in sides if side.unmatched))


def _limitations(diff: Diff, everything: bool) -> list[str]:
    """That the runs are not paired, and what one of them lacks, are told apart."""
    limitations = [found for report in diff.reports for found in report.limitations if found.severity != "note"]
    limitations = [found for found in limitations if found.rule.code not in ("not-paired", "missing-cells")]
    if everything:
        texts = dict.fromkeys(f"{found.rule.code}: {found.as_a_whole.text}" for found in limitations)
        return [line for text in texts for line in _wrapped(text)]
    return _wrapped(f"Limitations: {wording.listing((f.rule.code for f in limitations), 6)}.") if limitations else []
