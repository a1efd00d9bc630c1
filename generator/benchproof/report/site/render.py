"""Renders every report and article of a project into docs/reports/."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.resources import files as package_files
from urllib.parse import quote

from benchproof.project import Project
from benchproof.record.notices import notice_digests
from benchproof.report.articles.page import article_pages
from benchproof.report.articles.shelf import Shelf
from benchproof.report.authored.filling import refuse_unsupported
from benchproof.report.load import Loader
from benchproof.report.markdown import Md
from benchproof.report.pages.assemble import report_files
from benchproof.report.pages.folder import Files
from benchproof.report.pages.templating import Templates
from benchproof.report.site.outputs import Output, as_bytes
from benchproof.report.site.public_text import PublicText, public_text
from benchproof.report.site.stamp import FOLDER, STAMP, PublishedVersion, Stamp, tool_versions
from benchproof.spec.load import load_spec
from benchproof.spec.secrets import public_sha256
from benchproof.text.whole_files import write_whole

LIST = ".list"  # the cards of the reports, in docs/reports/
_NO_RUNS = datetime(2000, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Rendering:
    files: Files  # by their place in docs/reports/
    stamp: Stamp
    reports: dict[str, PublicText]
    newest: datetime  # of the runs; it stands in for the time of the build


@contextmanager
def rare_collections() -> Iterator[None]:
    """An analysis is many small objects that all stay alive, so the collector's usual pace only costs time."""
    before = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.set_threshold(*before)


@rare_collections()
def render(project: Project, published: PublishedVersion | None = None) -> Rendering:
    """Reads only specs/ and runs/, and writes nothing."""
    templates, loader = Templates(project), Loader(project)
    files: Files = {"benchproof.css": bundle("styles").encode(), "benchproof.js": bundle("scripts").encode()}
    spec_files = {name: load_spec(project, name) for name in project.reports()}
    titles = {name: file.spec.title for name, file in spec_files.items()}
    # Articles come first, as a claim that fails should not wait for every chart. What they cite is analysed once.
    shelf = Shelf(project, loader)
    articles = article_pages(shelf, templates, published)
    for page in articles:
        files |= {f"{page.article.folder}/{place}": content for place, content in page.files.items()}
    cards, texts, times = {}, {}, [_NO_RUNS]
    runs: dict[str, str] = {}
    for name, file in spec_files.items():
        report = shelf.analysed.pop(name, None) or loader.report(file)
        refuse_unsupported(report.prose.unsupported)
        own = report_files(report, project.runs, templates, published, titles)
        files |= {f"{name}/{place}": content for place, content in own.files.items()}
        cards[name] = (own.top, own.thumbnail)
        texts[name] = public_text(report)
        runs |= notice_digests(project.runs / name)
        for run in report.selection.roles:
            runs[run.folder(name)] = run.digest
            times.append(datetime.fromisoformat(run.manifest.started))

    def listing(prefix: str) -> str:
        reports = [(Md(f"{prefix}{quote(name)}/index.md"), *card) for name, card in cards.items()]
        written = [(Md(f"{prefix}{quote(page.article.folder)}/index.md"), page) for page in articles]
        return templates.render("list", articles=written, reports=reports, published=published)

    specs = {name: public_sha256(file) for name, file in spec_files.items()}
    sources = {page.article.name: page.article.sha256 for page in articles}
    stamp = Stamp(tools=tool_versions(), specs=specs, runs=runs, articles=sources, published=published)
    front = "---\ntitle: All reports\nhide: [navigation, toc]\nsearch: {exclude: true}\n---"
    files["index.md"] = f"{front}\n\n# All reports\n\n{listing('')}".encode()
    files[LIST] = listing(f"{FOLDER}/").encode()  # the home page includes it
    return Rendering({STAMP: stamp.encode()} | files, stamp, texts, max(times))


def bundle(folder: str) -> str:
    """The files of one folder of assets, as one."""
    parts = sorted((package_files("benchproof.report") / "assets" / folder).iterdir(), key=lambda part: part.name)
    return "\n".join(part.read_text(encoding="utf-8") for part in parts)


def write_pages(project: Project, rendering: Rendering) -> None:
    """Deletes the pages that are no longer made, and leaves untouched those that are already right."""
    output = Output.pages(project)
    made = output.made(rendering.files)
    for place in made - rendering.files.keys():
        (stale := output.folder / place).unlink(missing_ok=True)
        for folder in stale.parents:
            if folder == output.folder or any(folder.iterdir()):
                break
            folder.rmdir()
    for place, content in rendering.files.items():
        path, data = output.folder / place, as_bytes(content)
        if place not in made or path.read_bytes() != data:
            write_whole(path, data, durable=False)
    output.record(rendering.files)
