"""Renders a project's own template for a section.

What the template writes is the author's Markdown, and is read as an article is. What benchproof made, such as the stock
section, must not be read so. It goes through as a numbered slot, and is put in place afterwards.
"""

import re
from collections.abc import Callable
from typing import Any

from jinja2 import Environment, StrictUndefined, TemplateError, UndefinedError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from benchproof.errors import InputError
from benchproof.report import markdown as md
from benchproof.report.authored import markup
from benchproof.report.authored.cited import Amount, Cited
from benchproof.report.authored.expressions import SIGNATURES, Call
from benchproof.report.authored.filling import refuse_unsupported
from benchproof.report.authored.markup import Piece
from benchproof.report.export.tables import export_data
from benchproof.report.pages.embeds import Embeds
from benchproof.report.pages.folder import ReportFolder
from benchproof.report.pages.pictures import Picture
from benchproof.report.words.citations import answer_within
from benchproof.text import wording

_SLOT = re.compile(r"\{\{ slot(\d{1,6}) \}\}")
_SLOT_IN_CODE = re.compile(r"&#123;&#123; slot(\d{1,6}) &#125;&#125;")
_PICTURES = re.compile(r'<div class="bp-pictures(?:-\d{1,6})+"></div>')  # as `parts.pictures` writes it


class _Sandbox(ImmutableSandboxedEnvironment):
    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        """A figure leads to its whole analysis, of which only the export is public."""
        return not isinstance(obj, Amount) and super().is_safe_attribute(obj, attr, value)


class OwnTemplate(Embeds):
    def __init__(self, name: str, source: str, folder: ReportFolder) -> None:
        super().__init__(folder, lambda _: name)
        self._name, self._source = name, source
        self._slots: list[Piece | tuple[Cited, str]] = []
        self._ready: list[tuple[md.Md, Piece]] = []

    def render(self, stock_jinja: Environment, stock: md.Md, pictures: list[Picture]) -> md.Md:
        report = self._folder.report
        about = Embeds(self._folder).about() if "about" in self._source else Piece(md.Md(""), "")
        about_text = md.Md(about.plain or about.markdown)
        self._ready = [(stock, Piece(stock, "", is_block=True)), (about_text, about)]
        # The manual lists these names, so they must stay.
        names = {
            "title": report.spec.title,
            "about": about_text,
            "stock": stock,
            "pictures": pictures,
            "report": export_data(report),
        }
        try:
            written = self._jinja(stock_jinja).from_string(self._source).render(names)
        except UndefinedError as error:
            raise InputError(f"{self._name}: {error}. A template has {wording.listing(names, 10)}.") from None
        except (TemplateError, ArithmeticError, LookupError, TypeError, ValueError) as error:
            line = f":{error.lineno}" if hasattr(error, "lineno") else ""
            raise InputError(f"{self._name}{line}: {error}.") from None
        except InputError as error:
            raise InputError(f"{self._name}: {str(error).removeprefix(f'{self._name}: ')}") from None
        written = _PICTURES.sub(lambda token: self._slot(Piece(md.Md(token[0]), "", is_block=True)), written)
        section = markup.convert(written, self).markdown
        refuse_unsupported(() if report.retractions else self.unsupported)
        return md.Md(_SLOT_IN_CODE.sub(lambda slot: md.text(self.fill(_slot(slot[1]), 0, False).plain), section))

    def fill(self, reference: str, line: int, in_sentence: bool) -> Piece:
        slot = _SLOT.fullmatch(reference)
        if not slot or int(slot[1]) >= len(self._slots):
            return super().fill(reference, line, in_sentence)
        if not isinstance(held := self._slots[int(slot[1])], Piece):
            return self.show(*held, line, in_sentence)
        return Piece(md.text(held.plain), held.plain) if in_sentence and held.is_block else held

    def _jinja(self, stock: Environment) -> Environment:
        jinja = _Sandbox(
            loader=stock.loader, undefined=StrictUndefined, finalize=self._written, trim_blocks=True, lstrip_blocks=True
        )
        jinja.filters |= stock.filters
        jinja.filters["block"] = lambda value: self._ready_slot(value) or md.Md(value)
        jinja.filters["indented"] = lambda value: md.indent(self._written(value))
        jinja.globals |= {name: self._function(name) for name in SIGNATURES}
        return jinja

    def _function(self, name: str) -> Callable[..., Amount | md.Md]:
        def call(*unnamed: Any, **named: Any) -> Amount | md.Md:
            arguments = ", ".join((*map(repr, unnamed), *(f"{key}={value!r}" for key, value in named.items())))
            with self.blaming(reference := f"{name}({arguments})", 0):
                cited = answer_within(self._folder.report, Call.of(name, *unnamed, **named))
            return cited if isinstance(cited, Amount) else self._slot((cited, reference))

        return call

    def _written(self, value: object) -> md.Md:
        if isinstance(value, Amount):
            return self._slot((value, ""))
        return self._ready_slot(value) or md.text(value)

    def _ready_slot(self, value: object) -> md.Md | None:
        return next((self._slot(piece) for text, piece in self._ready if value is text and text), None)

    def _slot(self, held: Piece | tuple[Cited, str]) -> md.Md:
        self._slots.append(held)
        return _slot(len(self._slots) - 1)


def _slot(number: object) -> md.Md:
    return md.Md(f"{{{{ slot{number} }}}}")
