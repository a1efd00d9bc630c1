"""Hands the generated files to MkDocs from memory.

The site's bytes are those that plain MkDocs makes from docs/reports/, but for the tags of a link's preview.
"""

import html
from pathlib import Path
from urllib.parse import urljoin

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.plugins import BasePlugin
from mkdocs.structure.files import File, Files, InclusionLevel
from mkdocs.structure.pages import Page

from benchproof.report.pages.assemble import PREVIEW
from benchproof.report.site.render import Rendering
from benchproof.report.site.stamp import FOLDER


class GeneratedFiles(BasePlugin):  # type: ignore[type-arg, no-untyped-call]
    def __init__(self, rendering: Rendering) -> None:
        self.rendering = rendering

    def on_files(self, files: Files, /, *, config: MkDocsConfig) -> Files:
        pages: list[File] = []
        for place, content in self.rendering.files.items():
            if not place.startswith("."):
                file = _file(f"{FOLDER}/{place}", content, config)
                (pages if file.is_documentation_page() else files).append(file)
        # The order of pages is that of the navigation and of the search index.
        for file in sorted([*pages, *files.documentation_pages()], key=_place):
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
        if "image" in tags:
            lines += ['<meta name="twitter:card" content="summary_large_image">']
        return output.replace("</head>", f"{''.join(lines)}</head>", 1)


def _file(place: str, content: bytes | Path, config: MkDocsConfig) -> File:
    inclusion = InclusionLevel.UNDEFINED if place.endswith(".md") else InclusionLevel.INCLUDED
    if isinstance(content, Path):
        return File.generated(config, place, abs_src_path=str(content), inclusion=inclusion)
    return File.generated(config, place, content=content, inclusion=inclusion)


def _place(file: File) -> tuple[list[str], bool, str]:
    *folders, name = file.src_uri.split("/")
    return folders, file.name != "index", name
