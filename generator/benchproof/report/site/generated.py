"""Hands the generated files to MkDocs from memory, and spares it converting a page that it has converted before.

The site's bytes are those that plain MkDocs makes from docs/reports/, but for the tags of a link's preview.
"""

import html
import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.plugins import BasePlugin
from mkdocs.structure.files import File, Files, InclusionLevel
from mkdocs.structure.nav import Navigation
from mkdocs.structure.pages import Page
from mkdocs.structure.toc import AnchorLink, get_toc
from msgspec import Struct
from pymdownx.snippets import SnippetMissingError

from benchproof.report.cache import Cached
from benchproof.report.cores import on_all_cores
from benchproof.report.pages.assemble import PREVIEW
from benchproof.report.site.inert import InertParts, PassOverTakenCells
from benchproof.report.site.render import Rendering
from benchproof.report.site.stamp import FOLDER


class _Converted(Struct):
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


class GeneratedFiles(BasePlugin):  # type: ignore[type-arg, no-untyped-call]
    """`settings` is all of the site's configuration. Without it, no page is taken from the cache."""

    def __init__(self, rendering: Rendering, settings: bytes | None) -> None:
        self.rendering = rendering
        self.settings = settings

    def on_files(self, files: Files, /, *, config: MkDocsConfig) -> Files:
        pages: list[File] = []
        for place, content in self.rendering.files.items():
            if not place.startswith("."):
                file = _file(f"{FOLDER}/{place}", content, config)
                (pages if file.is_documentation_page() else files).append(file)
        # The order of pages is that of the navigation and of the search index.
        for file in sorted([*pages, *files.documentation_pages()], key=_place):
            if file.generated_by and self.settings is not None:
                _CachedPage(file, config)
            if file.src_uri in files.src_uris:
                files.remove(file)
            files.append(file)
        return files

    def on_nav(self, nav: Navigation, /, *, config: MkDocsConfig, files: Files) -> Navigation:
        """Converts the pages that are new, ahead of MkDocs, which would take them one by one."""
        new = []
        for page in (file.page for file in files.documentation_pages()):
            if isinstance(page, _CachedPage):
                page.read_ahead(config)
                entry = Cached(_Converted, self.settings, page.file.src_uri, page.inert.rest)
                cached = entry.get() if "title" in page.meta else None
                page.converted = cached if cached and cached.holds_among(files) else None
                if "title" in page.meta and page.converted is None:
                    new += [(page, entry)]
        config.markdown_extensions.append(PassOverTakenCells())
        new.sort(key=lambda pair: -len(pair[0].inert.rest))
        for (page, entry), converted in zip(
            new, on_all_cores(lambda pair: pair[0].convert(config, files), new), strict=True
        ):
            page.converted = converted
            if converted:
                entry.put(converted)
        return nav

    def on_post_page(self, output: str, /, *, page: Page, config: MkDocsConfig) -> str:
        """A link's preview is read from the page's head, which Markdown can't reach."""
        picture = f"{page.file.src_uri.removeprefix(f'{FOLDER}/').removesuffix('index.md')}{PREVIEW}"
        if not page.file.generated_by or "description" not in page.meta:
            return output
        # The templates have escaped the title and the description.
        tags = {"type": "article", "title": page.meta["title"], "description": page.meta["description"]}
        tags |= {"url": html.escape(page.canonical_url)} if page.canonical_url else {}
        if picture in self.rendering.files:
            tags["image"] = html.escape(urljoin(page.canonical_url or "", PREVIEW))
        lines = [f'<meta property="og:{name}" content="{content}">' for name, content in tags.items()]
        if "image" in tags:
            lines += ['<meta name="twitter:card" content="summary_large_image">']
        return output.replace("</head>", f"{''.join(lines)}</head>", 1)


class _CachedPage(Page):
    def __init__(self, file: File, config: MkDocsConfig) -> None:
        super().__init__(None, file, config)
        self.converted: _Converted | None = None

    def read_ahead(self, config: MkDocsConfig) -> None:
        self.read_source(config)
        self.inert = InertParts(self.markdown or "", config.markdown_extensions)

    def render(self, config: MkDocsConfig, files: Files) -> None:
        if self.converted is None:
            super().render(config, files)
            return
        self.content = self.inert.put_back(self.converted.html)
        self.toc, self.present_anchor_ids = get_toc(self.converted.toc), self.converted.anchors
        linked = ((files.get_file_from_path(place), links) for place, links in self.converted.links.items())
        self.links_to_anchors = {file: links for file, links in linked if file}

    def convert(self, config: MkDocsConfig, files: Files) -> _Converted | None:
        """None if MkDocs must convert it whole in its turn, as when it has something to say about it."""
        self.markdown, said = self.inert.rest, list[logging.LogRecord]()
        logger = logging.getLogger(Page.__module__)

        def hold_back(record: logging.LogRecord) -> bool:
            said.append(record)
            return False

        logger.addFilter(hold_back)
        try:
            super().render(config, targets := _LinkTargets(files))
        except SnippetMissingError:
            return None
        finally:
            logger.removeFilter(hold_back)
        links = {file.src_uri: own for file, own in (self.links_to_anchors or {}).items()}
        converted = _Converted(
            self.content or "", _tokens(self.toc), self.present_anchor_ids or set(), links, targets.exists
        )
        is_quiet = all(record.levelno < logging.WARNING for record in said)
        return converted if is_quiet and self.inert.fit(converted.html) else None


def _file(place: str, content: bytes | Path, config: MkDocsConfig) -> File:
    inclusion = InclusionLevel.UNDEFINED if place.endswith(".md") else InclusionLevel.INCLUDED
    if isinstance(content, Path):
        return File.generated(config, place, abs_src_path=str(content), inclusion=inclusion)
    return File.generated(config, place, content=content, inclusion=inclusion)


def _place(file: File) -> tuple[list[str], bool, str]:
    *folders, name = file.src_uri.split("/")
    return folders, file.name != "index", name


def _tokens(links: Iterable[AnchorLink]) -> list[Any]:
    return [{"name": a.title, "id": a.id, "level": a.level, "children": _tokens(a.children)} for a in links]
