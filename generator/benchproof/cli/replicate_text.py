"""What `replicate` would do, and how it came out, for a terminal. Each of a stranger's texts stays on one line."""

import shlex
from collections.abc import Iterator

from benchproof.analysis.compare.setup_facts import Difference
from benchproof.analysis.conclusions.replication import Replication
from benchproof.record.secrets import MASK
from benchproof.replicate import Proposal
from benchproof.replicate.findings import out_of_reach
from benchproof.replicate.reach import Uses
from benchproof.replicate.shown import on_one_line
from benchproof.report.words import replication as words
from benchproof.report.words.report import Report
from benchproof.text import wording

_COPIES_SHOWN = 40
_DIFFERENCES_SHOWN = 8


def proposal_text(proposal: Proposal) -> str:
    text = "\n".join(_proposal_lines(proposal))
    for secret in sorted(proposal.own_secrets, key=len, reverse=True):
        text = text.replace(on_one_line(secret), MASK)
    return text


def _proposal_lines(proposal: Proposal) -> Iterator[str]:
    reach, found, spec = proposal.reach, proposal.their_report, proposal.file.spec
    runs = found.selection.roles
    files = wording.count(sum(len(run.sums) for run in runs), "file")
    cells = wording.count(sum(len(spec.cells(name)) for name in spec.variants), "cell")
    yield on_one_line(words.credit(proposal.original))
    yield f"Verified: {wording.count(len(runs), 'run')} and {files}, all as sealed."
    sections = {
        "Commands that it would start, as you and with all your environment variables": _uses(reach.commands),
        "Addresses that it would reach": _uses(reach.addresses),
        "Variables of yours that it would use": _uses(reach.variables),
        "Local files that it would use": _uses(reach.files),
    }
    for heading, lines in sections.items():
        yield from ("", heading, *(lines or ["  none"]))
    further = {
        f"Their files, to be copied into {proposal.folder}/": _copies(proposal),
        "Other settings": _indented(f"{', '.join(keys)}: {text}" for text, keys in reach.others.items()),
        "Notes": _indented(_notes(proposal)),
    }
    for heading, lines in further.items():
        yield from ("", heading, *lines) if lines else ()
    rounds = wording.count(spec.max_rounds or spec.rounds, "round")
    yield ""
    yield f"It would measure {cells} in {'up to ' if spec.max_rounds else ''}{rounds}, as a new report of this project."


def question(proposal: Proposal) -> str:
    """It has the counts, since a long list may have left the screen."""
    reach = proposal.reach
    commands, variables = wording.count(len(reach.commands), "command"), wording.count(len(reach.variables), "variable")
    addresses = f"{len(reach.addresses)} {'address' if len(reach.addresses) == 1 else 'addresses'}"
    files = wording.count(len(reach.files), "local file")
    read = f"Their files are in {on_one_line(str(proposal.their_root))}, to be read now.\n" if proposal.copies else ""
    return f"{read}Start {commands}, reach {addresses}, and use {variables} and {files}?"


def retest_lines(report: Report, name: str) -> Iterator[str]:
    conclusion = next(found for found in report.conclusions if isinstance(found, Replication))
    yield "Against the original"
    for retest in conclusion.retests:
        (theirs, ours), (word, reason) = words.found(report, retest), words.outcome(retest)
        yield from _indented([f"{word}: {words.heading(report, retest)}"])
        sides = [*([f"they found {theirs}"] if theirs else []), *([f"this run {ours}"] if ours else [])]
        sentences = (text for text in (", and ".join(sides), reason) if text)
        yield "    " + on_one_line(" ".join(f"{wording.capitalised(text)}." for text in sentences))
    if differences := conclusion.differences:
        yield from ("", "What differed from the original")
        yield from _indented(_difference(report, one) for one in differences[:_DIFFERENCES_SHOWN])
        if len(differences) > _DIFFERENCES_SHOWN:
            yield f"  The page has {len(differences) - _DIFFERENCES_SHOWN} more."
    if any(retest.why == "noisy" for retest in conclusion.retests):
        yield ""
        yield f"More rounds may settle what is open: `benchproof run {shlex.quote(name)} --extend 5`."


def _difference(report: Report, difference: Difference) -> str:
    whose = words.whose(report, difference)
    theirs, ours = (value or words.UNSTATED for value in (difference.theirs, difference.ours))
    return f"{difference.key}{f' of {whose}' if whose else ''}: {theirs} there, {ours} here"


def _uses(uses: Uses) -> list[str]:
    return _indented(f"{thing}  ({wording.listing(sources, 6)})" for thing, sources in uses.items())


def _copies(proposal: Proposal) -> list[str]:
    """Every program is listed, however many files there are."""
    copies = proposal.copies
    shown = [place for index, place in enumerate(copies) if index < _COPIES_SHOWN or copies[place].is_program]
    lines = [f"{place}{'  (a program)' if copies[place].is_program else ''}" for place in shown]
    return _indented([*lines, f"and {len(copies) - len(shown):,} more"] if len(shown) < len(copies) else lines)


def _notes(proposal: Proposal) -> Iterator[str]:
    if proposal.dropped:
        keys = wording.listing(f"`{key}`" for key in proposal.dropped)
        yield f"Their spec has {keys}. That is left out, since it would publish private text of yours."
    for override in proposal.their_overrides:
        yield f"They measured with --set {override}, which is kept."
    for place, why in proposal.left.items():
        yield f"{place} is not copied, as {why}."
    for lost in proposal.lost_runs:
        yield f"Their git history has the run {lost}, which this commit lacks."
    for run in proposal.their_report.selection.used:
        if not run.closed:
            yield f"Their run {run.id} is unfinished, so its manifest is not sealed."
    findings = proposal.original.findings
    if unmeasured := out_of_reach(findings, proposal.file.spec):
        yield f"This spec measures no cell of {unmeasured} of their {len(findings)} findings, which would stay open."
    if not findings:
        yield "Their report has no claim, and found no change, so the replication can only be open."


def _indented(lines: Iterator[str] | list[str]) -> list[str]:
    return [f"  {on_one_line(line)}" for line in lines]
