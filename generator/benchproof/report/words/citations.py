"""Fills in the figures that a spec's prose cites, such as `{{ value('output_tok_s', variant='tp4') }}`."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial

from benchproof.analysis.pipeline import Analysis
from benchproof.analysis.reduce.cells import CellResult
from benchproof.metrics import METRICS
from benchproof.report.authored import markup
from benchproof.report.authored.cited import Amount, Cited
from benchproof.report.authored.expressions import Answerer, Call
from benchproof.report.authored.filling import Filler
from benchproof.report.authored.lookup import look_up, pending
from benchproof.spec.model import Spec


@dataclass(frozen=True)
class Prose:
    """The author's words, with their references filled in. They have no links to the site's pages."""

    about: str  # Markdown, without its charts and tables
    limitations: list[str]
    replies: dict[str, str]
    answer: str = ""  # plain text
    answers_figures: Sequence[tuple[CellResult, str]] = ()  # each cell and metric that the answer cites
    unsupported: Sequence[str] = ()  # a message for each claim that the data don't support, which stops a build


def cite_all(analysis: Analysis) -> Prose:
    """Raises InputError for a reference to nothing."""
    prose = _filled(analysis.spec, partial(answer_within, analysis))
    lent = dict.fromkeys(text for loan in analysis.selection.loans for text in loan.lender.authors_texts)
    # Nothing may keep a retraction from being published. Its page shows each claim as unsupported.
    refused = () if analysis.retractions else prose.unsupported
    unsupported = [f"{analysis.file.document.name}: {message}" for message in refused]
    return replace(prose, limitations=[*prose.limitations, *lent], unsupported=unsupported)


def answer_within(analysis: Analysis, call: Call) -> Cited:
    """For a report's own page, whose limitations are of that report alone. Until it has results, all is pending."""
    if call.keys.get("report", analysis.file.report) != analysis.file.report:
        raise LookupError("only an article can cite another report. Write one in specs/articles/.")
    return look_up(analysis, call) if analysis.selection.used else pending(analysis.spec, call)


def review(spec: Spec, stored: Callable[[], Collection[str]]) -> list[str]:
    """Checks a spec's references without results. Returns the names that only an import could bring.

    `stored` gives the names of the figures that the report has already, and is called only if need be."""
    awaited = []

    def answer(call: Call) -> Cited:
        if call.function == "value" and (name := call.needed("metric")) not in METRICS:
            if name in stored():
                return Amount()
            awaited.append(name)
        return pending(spec, call)

    _filled(spec, answer)
    return list(dict.fromkeys(awaited))


def _filled(spec: Spec, answer: Answerer) -> Prose:
    fillers: dict[str, Filler] = {}

    def filler(key: str) -> Filler:
        return fillers.setdefault(key, Filler(answer, lambda _: key))

    return Prose(
        about=markup.convert(spec.about, filler("about")).markdown if spec.about else "",
        limitations=[filler(f"limitations[{index}]").plain(text) for index, text in enumerate(spec.limitation_texts)],
        replies={code: filler(f"replies.{code}").plain(text) for code, text in spec.replies.items()},
        answer=markup.convert_line(spec.answer, filler("answer")).plain if spec.answer else "",
        answers_figures=_figures_of_cells(filler("answer").cited),
        unsupported=[message for one in fillers.values() for message in one.unsupported],
    )


def _figures_of_cells(cited: Sequence[Cited]) -> list[tuple[CellResult, str]]:
    """Those that are a whole cell's own figure, and not a part's, a change or a sum."""
    return [
        (origin.record, origin.metric)
        for amount in cited
        if isinstance(amount, Amount)
        for origin in amount.origins
        if isinstance(origin.record, CellResult) and amount.value == origin.record.get(origin.metric)
    ]
