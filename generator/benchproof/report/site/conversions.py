"""A MkDocs plug-in that converts the reports' pages on all cores, and takes an unchanged page's HTML from the cache."""

import logging
from collections.abc import Iterable
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.plugins import BasePlugin
from mkdocs.structure.files import File, Files
from mkdocs.structure.nav import Navigation
from mkdocs.structure.pages import Page
from mkdocs.structure.toc import AnchorLink, get_toc
from msgspec import Struct

from benchproof.report.cache import Cached
from benchproof.report.cores import on_all_cores
from benchproof.report.site.ready_html import ReadyHtml

# None of these changes a cell's words or numbers. Another might, as one that makes a fraction of 3/4 does.
_KNOWN_EXTENSIONS = frozenset(
    {"admonition", "attr_list", "fenced_code", "md_in_html", "tables", "toc"}
    | {f"pymdownx.{name}" for name in ("details", "highlight", "snippets", "superfences", "tabbed")}
)


class _Converted(Struct):
    """All that `Page.render` leaves on a page."""

    html: str
    toc: list[Any]
    anchors: set[str]
    links: dict[str, dict[str, str]]  # to anchors, by page
    targets: dict[str, bool]  # whether each linked file was there

    def holds_among(self, files: Files) -> bool:
        """False if a file that the page links to has come or gone since."""
        return all((files.get_file_from_path(path) is not None) == existed for path, existed in self.targets.items())


class _LinkTargets(Files):
    """Stands in for the site's files while one page is converted. `exists` has the answer to each look-up."""

    def __init__(self, files: Files) -> None:
        super().__init__([])
        self._site_files = files
        self.exists: dict[str, bool] = {}

    def get_file_from_path(self, path: str) -> File | None:
        file = self._site_files.get_file_from_path(path)
        self.exists[path] = file is not None
        return file


class Conversions(BasePlugin):  # type: ignore[type-arg, no-untyped-call]
    """MkDocs converts an empty page in place of each of `places`, and then gets the HTML from here.

    `settings` is all of the site's configuration.
    """

    def __init__(self, places: set[str], settings: bytes) -> None:
        self._places, self._settings = places, settings
        self._converted: dict[str, _Converted] = {}

    def on_nav(self, nav: Navigation, /, *, config: MkDocsConfig, files: Files) -> Navigation:
        new = {}
        for file in (file for file in files.documentation_pages() if file.src_uri in self._places):
            entry = Cached(_Converted, self._settings, file.src_uri, file.content_string)
            if (converted := entry.get()) and converted.holds_among(files):
                self._converted[file.src_uri] = converted
            else:
                new[file] = entry
        largest_first = sorted(new, key=lambda file: -len(file.content_string))
        for file, converted in zip(
            largest_first, on_all_cores(lambda file: _convert(file, config, files), largest_first), strict=True
        ):
            if converted:
                self._converted[file.src_uri] = converted
                new[file].put(converted)
        return nav

    def on_page_markdown(self, markdown: str, /, *, page: Page, config: MkDocsConfig, files: Files) -> str:
        return "" if page.file.src_uri in self._converted else markdown

    def on_page_content(self, html: str, /, *, page: Page, config: MkDocsConfig, files: Files) -> str:
        if (converted := self._converted.get(page.file.src_uri)) is None:
            return html
        page.toc, page.present_anchor_ids = get_toc(converted.toc), converted.anchors
        linked = ((files.get_file_from_path(place), links) for place, links in converted.links.items())
        page.links_to_anchors = {file: links for file, links in linked if file}
        return converted.html


def _convert(file: File, config: MkDocsConfig, files: Files) -> _Converted | None:
    """None if MkDocs has a warning about the page, which it then gives when it converts the page in its turn."""
    page, targets, warnings = file.page or Page(None, file, config), _LinkTargets(files), []

    def hold_back(record: logging.LogRecord) -> bool:
        warnings.append(record.levelno >= logging.WARNING)
        return False

    logger = logging.getLogger(Page.__module__)
    logger.addFilter(hold_back)
    extensions = config.markdown_extensions
    if _KNOWN_EXTENSIONS.issuperset(extensions):
        config.markdown_extensions = [*extensions, ReadyHtml()]
    try:
        page.read_source(config)
        page.render(config, targets)
    finally:
        logger.removeFilter(hold_back)
        config.markdown_extensions = extensions
    links = {linked.src_uri: anchors for linked, anchors in (page.links_to_anchors or {}).items()}
    converted = _Converted(
        page.content or "", _tokens(page.toc), page.present_anchor_ids or set(), links, targets.exists
    )
    return None if any(warnings) else converted


def _tokens(links: Iterable[AnchorLink]) -> list[Any]:
    return [{"name": a.title, "id": a.id, "level": a.level, "children": _tokens(a.children)} for a in links]
