"""Says what kinds of text a site holds, so that its author knows before it goes out."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from benchproof.record.types import TextKind
from benchproof.report.words.report import Report
from benchproof.text import wording

_TITLES: dict[TextKind, str] = {
    "commands": "the text of `up` and `down`",
    "command-output": "what `up` and `down` printed",
    "variables": "the values of all variables in `env`",
    "errors": "servers' errors in full, which can quote a prompt",
    "questions": "the questions, answers and replies of your own checks",
    "imported-files": "imported files in full",
}


@dataclass(frozen=True)
class PublicText:
    """What one report puts on the site besides figures and hashes."""

    by_default: list[str]
    disclosed: list[str]
    has_withheld_files: bool


def public_text(report: Report) -> PublicText:
    selection, disclosure = report.selection, report.spec.disclosure
    runs = [run for run in selection.roles if not selection.is_withdrawn(run)]
    by_default = ["your own pages", "the spec's keys, without its comments"]
    if any(launch.logs and not launch.is_brought_up for run in runs for launch in run.manifest.launches):
        by_default.append("engines' command lines and logs")
    if any(source.stored for run in runs for source in run.manifest.sources if source.stored not in run.withheld):
        by_default.append("the parts of imported files that were read")
    disclosed = [title for kind, title in _TITLES.items() if kind in disclosure.kinds]
    if disclosure.keeps_prompts:
        disclosed.append("prompts and replies")
    has_withheld_files = any(run.withheld or selection.is_withdrawn(run) for run in selection.roles)
    return PublicText(by_default, disclosed, has_withheld_files)


def public_text_lines(reports: dict[str, PublicText]) -> Iterator[str]:
    by_default = dict.fromkeys(title for text in reports.values() for title in text.by_default)
    yield f"The site holds: {'; '.join(('figures and hashes', *by_default))}."
    disclosing = defaultdict(list)
    for name, text in reports.items():
        for title in text.disclosed:
            disclosing[title].append(name)
    for title, names in disclosing.items():
        yield f"It also holds {title}, as asked for in {wording.listing(names, 6)}."
    if withholding := [name for name, text in reports.items() if text.has_withheld_files]:
        yield (
            f"It leaves out some files of {wording.listing(withholding, 6)}, which may hold private text. "
            "They are still in runs/, and so in git."
        )
