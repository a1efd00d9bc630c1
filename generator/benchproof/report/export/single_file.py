"""A report as one HTML file that needs nothing else."""

import base64
import html
import re
from importlib.resources import files as package_files
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

import markdown

from benchproof.project import Project
from benchproof.report.pages.assemble import report_files
from benchproof.report.pages.folder import Files
from benchproof.report.pages.templating import Templates
from benchproof.report.site.render import bundle
from benchproof.report.words.report import Report

MOST_RAW_MB = 10
_EXTENSIONS = ["admonition", "attr_list", "md_in_html", "tables", "toc", "pymdownx.details", "pymdownx.superfences"]
_FRONT_MATTER = re.compile(r"\A---\n.*?\n---\n", re.DOTALL)
_LINK = re.compile(r'(<a [^>]*?)href="([^"]*)"')


def report_html(project: Project, report: Report) -> str:
    """The report's other pages are folded at its end, and its files are inside their links."""
    files = report_files(report, project.runs, Templates(project), None, None).files
    pages = {
        place: content.decode()
        for place, content in files.items()
        if isinstance(content, bytes) and place.endswith(".md")
    }
    carried = _carried(files)
    parts = [_converted(pages.pop("index.md"))]
    if len(carried) < len(files) - len(pages) - 1:
        parts.append(
            f"<p>This file holds up to {MOST_RAW_MB} MB of raw files. The others are in the project's runs/.</p>"
        )
    for place, text in pages.items():
        title, _, rest = _converted(text).partition("</h1>")
        opening, _, words = title.partition(">")
        anchor = opening.removeprefix("<h1") if 'id="results-' in opening else ""
        parts.append(f'<details id="page-{place[:-3]}"><summary{anchor}>{words}</summary>{rest}</details>')
    body = _LINK.sub(lambda link: link[1] + _target(html.unescape(link[2]), carried), "\n".join(parts))
    # The theme's script puts this around each table on the site.
    body = re.sub("<table>.*?</table>", r'<div class="md-typeset__scrollwrap">\g<0></div>', body, flags=re.DOTALL)
    theme = (package_files("benchproof.report") / "assets/single-file.css").read_text(encoding="utf-8")
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width,initial-scale=1">'
        f"<title>{html.escape(report.spec.title)}</title><style>{bundle('styles')}{theme}</style></head>\n"
        f'<body><main><article class="md-typeset">{body}</article></main>\n'
        f"<script>{bundle('scripts')}</script></body></html>\n"
    )


def _converted(page: str) -> str:
    return str(markdown.markdown(_FRONT_MATTER.sub("", page), extensions=_EXTENSIONS))


def _carried(files: Files) -> dict[str, bytes]:
    """Every download, and of the raw files as many as fit, the smallest first."""
    carried = {place: one for place, one in files.items() if isinstance(one, bytes) and not place.endswith(".md")}
    raw = sorted((path.stat().st_size, place, path) for place, path in files.items() if isinstance(path, Path))
    room = MOST_RAW_MB * 2**20
    return carried | {place: path.read_bytes() for size, place, path in raw if (room := room - size) >= 0}


def _target(address: str, carried: dict[str, bytes]) -> str:
    """A link's attributes. One to another report, or to a file that is left out, gets none."""
    place, _, anchor = unquote(address).partition("#")
    if not place or re.match("https?://", address, re.IGNORECASE):
        return f'href="{html.escape(address)}"'
    if place.endswith(".md") and "/" not in place:
        top = "" if place == "index.md" else f"page-{place[:-3]}"
        return f'href="#{html.escape(anchor or top)}"'
    if place not in carried:
        return ""
    name = PurePosixPath(place).name
    kind = "image/svg+xml" if place.startswith("charts/") else "application/octet-stream"
    return f'download="{html.escape(name)}" href="data:{kind};base64,{base64.b64encode(carried[place]).decode()}"'
