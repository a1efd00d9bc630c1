"""A Markdown extension that sets aside what is HTML already: charts, and the figures in tables.

They are most of a report's page. Markdown would parse each of their tags three times, and leave them as they are.
"""

import re
from xml.etree.ElementTree import Element

from markdown import Extension, Markdown
from markdown.preprocessors import Preprocessor
from markdown.treeprocessors import Treeprocessor
from markdown.util import HTML_PLACEHOLDER_RE, AtomicString

_CHARTS = '<div class="bp-charts'
# Words, numbers, character references and our own few tags, with at least one tag.
_WORDS = r"(?:[A-Za-z0-9 .,%+/()×–-]|&#\d+;)*+"
_TAG = r"""</?(?:br|small|data|span|code)(?: (?:class|value)="[a-z0-9.+-]*")?>"""
_READY_CELL = re.compile(rf"(?! )(?:{_WORDS}{_TAG})++{_WORDS}(?<! )")
_DONE_CELL = re.compile(rf"{HTML_PLACEHOLDER_RE.pattern}|[0-9.,]+")


class ReadyHtml(Extension):  # type: ignore[misc]
    def extendMarkdown(self, md: Markdown) -> None:
        md.preprocessors.register(_SetAside(md), "benchproof-set-aside", 22)  # after fences, before any HTML is read
        md.treeprocessors.register(_PassOver(md), "benchproof-pass-over", 21)  # just before the inline patterns


class _PassOver(Treeprocessor):  # type: ignore[misc]
    def run(self, root: Element) -> None:
        for cell in root.iter("td"):
            if cell.text and _DONE_CELL.fullmatch(cell.text):
                cell.text = AtomicString(cell.text)


class _SetAside(Preprocessor):  # type: ignore[misc]
    def run(self, lines: list[str]) -> list[str]:
        return [*map(self._set_aside, lines)]

    def _set_aside(self, line: str) -> str:
        store = self.md.htmlStash.store
        if line.startswith(_CHARTS):
            return str(store(f"{line}\n"))
        if not line.lstrip().startswith("| ") or "`" in line or "\\" in line:
            return line
        cells = line.removesuffix(" |").split(" | ")
        row = " | ".join(store(cell) if _READY_CELL.fullmatch(cell) else cell for cell in cells)
        return f"{row} |" if line.endswith(" |") else row
