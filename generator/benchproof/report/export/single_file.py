"""A report or an article as one HTML file that needs nothing else."""

import base64
import html
import posixpath
import re
from collections.abc import Sequence
from importlib.resources import files as package_files
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

import markdown

from benchproof.project import Project
from benchproof.record.layout import slug
from benchproof.report.articles.body import Body
from benchproof.report.articles.page import article_page
from benchproof.report.articles.shelf import Shelf
from benchproof.report.articles.source import read_article
from benchproof.report.authored.filling import refuse_unsupported
from benchproof.report.load import Loader
from benchproof.report.pages.assemble import report_files
from benchproof.report.pages.folder import Files
from benchproof.report.pages.templating import Templates
from benchproof.report.site.outputs import as_bytes
from benchproof.report.site.render import bundle
from benchproof.report.words.report import Report

MOST_RAW_MB = 10
_EXTENSIONS = ["admonition", "attr_list", "md_in_html", "tables", "toc", "pymdownx.details", "pymdownx.superfences"]
_FRONT_MATTER = re.compile(r"\A---\n.*?\n---\n", re.DOTALL)
_LINK = re.compile(r'(<a [^>]*?)href="([^"]*)"')
_IMAGE = re.compile(r'(<img [^>]*?)src="([^"]*)"')
_MARK_TARGET = re.compile(r' data-to="(?:\.\./([^/"]*)/)?([^"#]*)#([^"]*)"')
_OUTSIDE = re.compile("https?://|mailto:", re.IGNORECASE)
_TYPES = {".png": "image/png", ".jpg": "image/jpeg", ".jpeg": "image/jpeg", ".gif": "image/gif", ".webp": "image/webp"}


def report_html(project: Project, report: Report) -> str:
    """The report's other pages are folded at its end, and its files are inside their links."""
    refuse_unsupported(report.prose.unsupported)
    name = report.file.report
    files = _within(name, report_files(report, project.runs, Templates(project), None, None).files)
    first = f"{name}/index.md"
    others = [place for place, one in files.items() if isinstance(one, bytes) and place.endswith(".md")]
    return _OneFile(files, first, [place for place in others if place != first]).html(report.spec.title)


def article_html(project: Project, path: Path) -> str:
    """The rounds and the runs that it leads to are folded at its end."""
    article, templates = read_article(project, path), Templates(project)
    body = Body(article, Shelf(project, Loader(project)), None)
    refuse_unsupported(body.unsupported)
    files = _within(article.folder, article_page(article, body, templates, None).files)
    for name, folder in body.folders.items():
        files |= _within(name, report_files(folder.report, project.runs, templates, None, None).files)
    first = f"{article.folder}/index.md"
    text = unquote(as_bytes(files[first]).decode())
    linked = [place for place in files if re.fullmatch(r"[^/]+/(rounds-[^/]*|runs)\.md", place) and place in text]
    return _OneFile(files, first, linked).html(article.title)


def _within(folder: str, files: Files) -> Files:
    return {f"{folder}/{place}": content for place, content in files.items()}


class _OneFile:
    """Places are as in the site's folder of reports."""

    def __init__(self, files: Files, first: str, folded: Sequence[str]) -> None:
        self._first, self._home = first, posixpath.dirname(first)
        self._pages = {place: _converted(as_bytes(files[place]).decode()) for place in (first, *folded)}
        linked = {
            _resolved(place, found[2])[0]
            for place, page in self._pages.items()
            for pattern in (_LINK, _IMAGE)
            for found in pattern.finditer(page)
        }
        self._wanted = {place: one for place, one in files.items() if place in linked and not place.endswith(".md")}
        self._carried = _carried(self._wanted)

    def html(self, title: str) -> str:
        first, *folded = self._pages
        parts = [self._relinked(first)]
        if len(self._carried) < len(self._wanted):
            parts.append(
                f"<p>This file holds up to {MOST_RAW_MB} MB of raw files. The others are in the project's runs/.</p>"
            )
        for place in folded:
            heading, _, rest = self._relinked(place).partition("</h1>")
            opening, _, words = heading.partition(">")
            anchor = opening.removeprefix("<h1") if 'id="results-' in opening else ""
            whose = f" ({html.escape(posixpath.dirname(place))})" if self._prefix(place) else ""
            top = self._anchor(place, "")
            parts.append(f'<details id="{top}"><summary{anchor}>{words}{whose}</summary>{rest}</details>')
        # The theme's script puts this around each table on the site.
        wrapped = r'<div class="md-typeset__scrollwrap">\g<0></div>'
        body = re.sub("<table>.*?</table>", wrapped, "\n".join(parts), flags=re.DOTALL)
        theme = (package_files("benchproof.report") / "assets/single-file.css").read_text(encoding="utf-8")
        return (
            '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
            '<meta name="viewport" content="width=device-width,initial-scale=1">'
            f"<title>{html.escape(title)}</title><style>{bundle('styles')}{theme}</style></head>\n"
            f'<body><main><article class="md-typeset">{body}</article></main>\n'
            f"<script>{bundle('scripts')}</script></body></html>\n"
        )

    def _relinked(self, place: str) -> str:
        def mark_target(found: re.Match[str]) -> str:
            folder = unquote(found[1]) if found[1] else posixpath.dirname(place)
            anchor = self._anchor(f"{folder}/{found[2]}", found[3])
            return f' data-to="{found[2]}#{anchor}"'

        page = self._pages[place]
        if prefix := self._prefix(place):
            page = re.sub(r'<h\d [^>]*?\bid="', lambda heading: heading[0] + prefix, page)
        page = _MARK_TARGET.sub(mark_target, page)
        page = _IMAGE.sub(lambda image: image[1] + self._source(place, image[2]), page)
        return _LINK.sub(lambda link: link[1] + self._target(place, link[2]), page)

    def _prefix(self, place: str) -> str:
        """Two reports can have an anchor of one name."""
        folder = posixpath.dirname(place)
        return "" if folder == self._home else f"{slug(folder)}--"

    def _anchor(self, place: str, anchor: str) -> str:
        top = "" if place == self._first else f"page-{PurePosixPath(place).stem}"
        return html.escape(self._prefix(place) + (anchor or top))

    def _target(self, page: str, address: str) -> str:
        """A link's attributes. One to a page or a file that is left out gets none."""
        if _OUTSIDE.match(address):
            return f'href="{address}"'
        place, anchor = _resolved(page, address)
        if place in self._pages:
            return f'href="#{self._anchor(place, anchor)}"'
        if place not in self._carried:
            return ""
        kind = "image/svg+xml" if PurePosixPath(place).parent.name == "charts" else "application/octet-stream"
        return f'download="{html.escape(PurePosixPath(place).name)}" href="{self._inline(place, kind)}"'

    def _source(self, page: str, address: str) -> str:
        place, _ = _resolved(page, address)
        kind = _TYPES.get(PurePosixPath(place).suffix.lower())
        return f'src="{self._inline(place, kind)}"' if kind and place in self._carried else ""

    def _inline(self, place: str, kind: str) -> str:
        return f"data:{kind};base64,{base64.b64encode(self._carried[place]).decode()}"


def _converted(page: str) -> str:
    return str(markdown.markdown(_FRONT_MATTER.sub("", page), extensions=_EXTENSIONS))


def _resolved(page: str, address: str) -> tuple[str, str]:
    """The place and the anchor that a link on the page leads to."""
    path, _, anchor = html.unescape(address).partition("#")
    place = posixpath.normpath(posixpath.join(posixpath.dirname(page), unquote(path))) if path else page
    return place, unquote(anchor)


def _carried(files: Files) -> dict[str, bytes]:
    """Every download, and of the raw files as many as fit, the smallest first."""
    carried = {place: one for place, one in files.items() if isinstance(one, bytes)}
    raw = sorted((path.stat().st_size, place, path) for place, path in files.items() if isinstance(path, Path))
    room = MOST_RAW_MB * 2**20
    return carried | {place: path.read_bytes() for size, place, path in raw if (room := room - size) >= 0}
