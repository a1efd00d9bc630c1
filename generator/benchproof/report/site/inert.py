"""Takes out of a page what Markdown would leave as it is, and puts it back into the HTML.

Charts and the figures in tables are most of a page. Without them it converts sooner, and is the same page to the cache
after its figures have changed.
"""

import re
from collections.abc import Iterable
from xml.etree.ElementTree import Element

from markdown import Extension, Markdown
from markdown.treeprocessors import Treeprocessor
from markdown.util import AtomicString

# None of these changes a cell's words or numbers. Another might, as one that makes a fraction of 3/4 does.
_KNOWN_EXTENSIONS = frozenset(
    {"admonition", "attr_list", "fenced_code", "md_in_html", "tables", "toc"}
    | {f"pymdownx.{name}" for name in ("details", "highlight", "snippets", "superfences", "tabbed")}
)
_CHARTS = re.compile(r'(<div class="bp-charts[^>]*>)(.*)(?=</div>$)', re.MULTILINE)
_TAKEN_CHARTS = re.compile(r'(<div class="bp-charts[^>]*>)(\d+)')
_ROW = re.compile(r"^ *\| .* \|$", re.MULTILINE)
_WORD = r"""(?:[A-Za-z0-9.,%+/()×-]++|&#\d++;|</?(?:br|small|data|span|code)(?: (?:class|value)="[a-z0-9.+-]*+")?>)++"""
# A whole cell, or what follows a link in one.
_PLAIN = re.compile(rf"(?:(?<=\| )(?!-+ \|)|(?<=\))(?=<))({_WORD}(?: {_WORD})*+)(?= \|)")
_MARK = "\ue000"  # of Unicode's private characters
_MARK_IN_CELL = re.compile(f"{_MARK}(?=</t[dh]>)")


class InertParts:
    def __init__(self, markdown: str, extensions: Iterable[str]) -> None:
        self._charts: list[str] = []
        self._cells: list[str] = []
        self.rest = _CHARTS.sub(self._take_charts, markdown)
        if _MARK not in markdown and _KNOWN_EXTENSIONS.issuperset(extensions):
            self.rest = _ROW.sub(self._take_cells, self.rest)

    def fit(self, html: str) -> bool:
        """Whether each cell has its place in the HTML of the rest. What looked like a table may have been none."""
        return not self._cells or html.count(_MARK) == len(_MARK_IN_CELL.findall(html)) == len(self._cells)

    def put_back(self, html: str) -> str:
        if self._cells:
            first, *others = html.split(_MARK)
            html = first + "".join(cell + other for cell, other in zip(self._cells, others, strict=True))
        return _TAKEN_CHARTS.sub(lambda match: match[1] + self._charts[int(match[2])], html)

    def _take_charts(self, match: re.Match[str]) -> str:
        self._charts.append(match[2])
        return f"{match[1]}{len(self._charts) - 1}"

    def _take_cells(self, row: re.Match[str]) -> str:
        pieces = _PLAIN.split(row[0])
        self._cells += pieces[1::2]
        return _MARK.join(pieces[::2])


class PassOverTakenCells(Extension, Treeprocessor):  # type: ignore[misc]
    """Markdown would try each of its inline patterns on them."""

    def extendMarkdown(self, md: Markdown) -> None:
        md.treeprocessors.register(self, "benchproof-taken", 21)  # just before those

    def run(self, root: Element) -> None:
        for cell in root.iter("td"):
            if cell.text == _MARK:
                cell.text = AtomicString(_MARK)
