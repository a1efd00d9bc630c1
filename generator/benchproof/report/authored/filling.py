"""Fills in the references of an author's text, and keeps account of what they cite."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from benchproof.analysis.claims.hindsight import is_indicative
from benchproof.errors import BenchproofError, InputError
from benchproof.report import markdown as md
from benchproof.report.authored import markup
from benchproof.report.authored.cited import NOT_MEASURED, Amount, Cited, Exhibit, Statement
from benchproof.report.authored.expressions import PLACE, Answerer, evaluate, reference_at
from benchproof.report.authored.lookup import unknown_place
from benchproof.report.authored.markup import Piece
from benchproof.report.retractions import retractions_in_words
from benchproof.report.words import claims
from benchproof.report.words.verdicts import certainty_words
from benchproof.text import wording

_BRACES = re.compile(r"\\?\{\{")


class Filler:
    """Gives Markdown with no links to results, and leaves out charts and tables. A page's filler adds those.

    `place` names a line of the text in messages.
    """

    def __init__(self, answer: Answerer, place: Callable[[int], str]) -> None:
        self._answer, self._place = answer, place
        self.cited: list[Cited] = []
        self.unsupported: list[str] = []  # a message for each claim that the data don't support

    def place(self, line: int) -> str:
        return self._place(line)

    def plain(self, text: str) -> str:
        """For text that is not Markdown."""
        parts: list[str] = []
        done = 0
        for braces in _BRACES.finditer(text):
            if braces.start() < done:
                continue
            if braces[0] != "{{":
                parts += [text[done : braces.start()], "{{"]
                done = braces.end()
            elif reference := reference_at(text, braces.start(), len(text)):
                parts += [text[done : braces.start()], self.fill(reference, 0, in_sentence=True).plain]
                done = braces.start() + len(reference)
        return "".join((*parts, text[done:]))

    def fill(self, reference: str, line: int, in_sentence: bool) -> Piece:
        with self.blaming(reference, line):
            cited = evaluate(reference, self._answer)
        return self.show(cited, reference, line, in_sentence)

    def show(self, cited: Cited, reference: str, line: int, in_sentence: bool) -> Piece:
        self.cited.append(cited)
        if isinstance(cited, Amount):
            return Piece(self.amount(cited), str(cited))
        if isinstance(cited, Statement):
            sentence = markup.convert_line(cited.sentence, self, line)
            if not is_supported(cited):
                self.unsupported.append(f"{self.place(line)}: {_failure(cited, sentence.plain)}")
            return Piece(self.statement(cited, sentence), f"{sentence.plain} {_bracketed(cited)}")
        with self.blaming(reference, line):
            if in_sentence:
                raise InputError(f"a {cited.function} needs a paragraph of its own, in an article or in `about`.")
            return Piece(self.exhibit(cited), "", is_block=True)

    def address(self, relative: str, line: int, is_image: bool) -> str:
        return relative

    def amount(self, amount: Amount) -> md.Md:
        return md.text(amount)

    def statement(self, statement: Statement, sentence: Piece) -> md.Md:
        return md.join(" ", (sentence.markdown, _bracketed(statement)))

    def exhibit(self, exhibit: Exhibit) -> md.Md:
        return md.Md("")

    @contextmanager
    def blaming(self, reference: str, line: int) -> Iterator[None]:
        where = f"{self.place(line)}: {' '.join(reference.split())}"
        try:
            yield
        except LookupError as error:
            raise InputError(f"{where} refers to nothing: {error.args[0]}") from None
        except InputError as error:
            raise InputError(f"{where}: {error}") from None


def refuse_unsupported(messages: Sequence[str]) -> None:
    if messages:
        raise BenchproofError("\n".join(dict.fromkeys(messages)))


def is_supported(statement: Statement) -> bool:
    """A claim that awaits its report's first results is not yet wrong."""
    result, analysis = statement.result, statement.analysis
    if result is None or analysis is None:
        return True
    is_met = result.status == "holds" or (statement.allows_indicative and is_indicative(result))
    return is_met and not analysis.retractions


def standing(statement: Statement) -> str:
    """The words beside the sentence: `High certainty`, or `Low certainty, indicative`."""
    result, analysis = statement.result, statement.analysis
    if result is None or analysis is None:
        return NOT_MEASURED.strip("()").capitalize()
    if not is_supported(statement):
        return "The data don't support this"
    words = [certainty_words(result.support.certainty)]
    if result.status != "holds":
        words.append("indicative")
    if any(doubt.issue.code == "simulated" for doubt in result.support.doubts):
        words.append("simulated")
    return ", ".join(words)


def _bracketed(statement: Statement) -> str:
    return f"({standing(statement)}.)"


def _failure(statement: Statement, sentence: str) -> str:
    result, analysis = statement.result, statement.analysis
    assert result and analysis
    if retracted := retractions_in_words(analysis):
        return f"the data don't support “{sentence}”\n  {analysis.file.report}: {retracted[0]}"
    outcome = "fails" if result.status == "fails" else "is not shown"
    remedy = "Rewrite the sentence to say what the data show."
    if is_indicative(result):
        remedy = "Measure more rounds, or add indicative=true to print it as only indicative."
    where = {key: wanted for key in PLACE if (wanted := getattr(result.claim, key)) is not None}
    if analysis.cells and (unknown := unknown_place(analysis, where)):
        remedy = wording.capitalised(unknown)
    return (
        f"the data don't support “{sentence}”\n"
        f"  In {analysis.file.report}, the claim that {claims.statement(analysis.spec, result.claim)} {outcome}.\n"
        f"  Found: {claims.evidence(analysis, result)}.\n  {remedy}"
    )
