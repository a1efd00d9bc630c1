"""Hands the generated files to MkDocs from memory, and spares it converting a page that it has converted before.

The site's bytes are those that plain MkDocs makes from docs/reports/, but for the tags of a link's preview.
"""

import html
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.plugins import BasePlugin
from mkdocs.structure.files import File, Files, InclusionLevel
from mkdocs.structure.pages import Page
from mkdocs.structure.toc import AnchorLink, get_toc
from msgspec import Struct

from benchproof.report.cache import Cached
from benchproof.report.pages.assemble import PREVIEW
from benchproof.report.site.render import FOLDER, Rendering


class _Converted(Struct):
    html: str
    toc: list[Any]
    anchors: set[str]


class GeneratedFiles(BasePlugin):  # type: ignore[type-arg, no-untyped-call]
    """`settings` is all of the site's configuration. Without it, no page is taken from the cache."""

    def __init__(self, rendering: Rendering, settings: bytes | None) -> None:
        self.rendering = rendering
        self.settings = settings
        self.new: list[tuple[Cached[_Converted], _Converted]] = []

    def on_files(self, files: Files, /, *, config: MkDocsConfig) -> Files:
        pages: list[File] = []
        for place, content in self.rendering.files.items():
            if not place.startswith("."):
                file = _file(f"{FOLDER}/{place}", content, config)
                (pages if file.is_documentation_page() else files).append(file)
        # The order of pages is that of the navigation and of the search index.
        for file in sorted([*pages, *files.documentation_pages()], key=_place):
            if file.generated_by and self.settings is not None:
                _CachedPage(self, file, config)
            if file.src_uri in files.src_uris:
                files.remove(file)
            files.append(file)
        return files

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
        lines += ['<meta name="twitter:card" content="summary_large_image">'] * ("image" in tags)
        return output.replace("</head>", f"{''.join(lines)}</head>", 1)

    def keep(self) -> None:
        """A cached page's links are not checked again, so only a build that passed adds to the cache."""
        for entry, converted in self.new:
            entry.put(converted)


class _CachedPage(Page):
    def __init__(self, plugin: GeneratedFiles, file: File, config: MkDocsConfig) -> None:
        super().__init__(None, file, config)
        self._plugin = plugin

    def render(self, config: MkDocsConfig, files: Files) -> None:
        entry = Cached(_Converted, self._plugin.settings, self.file.src_uri, self.markdown)
        if "title" in self.meta and (known := entry.get()):
            self.content, self.toc, self.present_anchor_ids = known.html, get_toc(known.toc), known.anchors
        else:
            super().render(config, files)
            converted = _Converted(self.content or "", _tokens(self.toc), self.present_anchor_ids or set())
            self._plugin.new.append((entry, converted))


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
