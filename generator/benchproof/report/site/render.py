"""Renders every report of a project into docs/reports/."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.resources import files as package_files
from pathlib import Path
from urllib.parse import quote

from benchproof.errors import InputError
from benchproof.project import Project
from benchproof.report.load import load_whole
from benchproof.report.markdown import Md
from benchproof.report.pages.assemble import Files, report_files
from benchproof.report.pages.templating import Templates
from benchproof.report.site.stamp import FOLDER, STAMP, PublishedVersion, Stamp, tool_versions
from benchproof.spec.load import load_spec
from benchproof.spec.secrets import public_sha256

_NO_RUNS = datetime(2000, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Rendering:
    files: Files  # by their place in docs/reports/
    stamp: Stamp
    reports: list[str]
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
    templates = Templates(project)
    files: Files = {"benchproof.css": bundle("styles").encode(), "benchproof.js": bundle("scripts").encode()}
    spec_files = {name: load_spec(project, name) for name in project.reports()}
    titles = {name: file.spec.title for name, file in spec_files.items()}
    cards, runs, times = {}, {}, [_NO_RUNS]
    for name, file in spec_files.items():
        report = load_whole(project, file)
        own = report_files(report, project.runs, templates, published, titles)
        files |= {f"{name}/{place}": content for place, content in own.files.items()}
        cards[name] = (own.top, own.thumbnail)
        for run in report.selection.roles:
            runs[run.folder(name)] = run.digest
            times.append(datetime.fromisoformat(run.manifest.started))

    def listing(prefix: str) -> str:
        reports = [(Md(f"{prefix}{quote(name)}/index.md"), *card) for name, card in cards.items()]
        return templates.render("list", reports=reports, edition=published)

    specs = {name: public_sha256(file) for name, file in spec_files.items()}
    stamp = Stamp(tools=tool_versions(), specs=specs, runs=runs, published=published)
    front = "---\ntitle: All reports\nhide: [navigation, toc]\nsearch: {exclude: true}\n---"
    files["index.md"] = f"{front}\n\n# All reports\n\n{listing('')}".encode()
    files[".list"] = listing(f"{FOLDER}/").encode()  # the home page includes it
    return Rendering({STAMP: stamp.encode()} | files, stamp, list(cards), max(times))


def bundle(folder: str) -> str:
    """The files of one folder of assets, as one."""
    parts = sorted((package_files("benchproof.report") / "assets" / folder).iterdir(), key=lambda part: part.name)
    return "\n".join(part.read_text(encoding="utf-8") for part in parts)


def write_pages(project: Project, rendering: Rendering) -> None:
    folder = project.inside(project.docs / FOLDER)
    if folder.is_symlink() or (folder.is_dir() and any(folder.iterdir()) and not (folder / STAMP).is_file()):
        raise InputError(f"docs/{FOLDER}/ is where pages are generated, and it holds something else. Move that away.")
    sync(folder, rendering.files)


def sync(folder: Path, files: Files) -> None:
    """Makes the folder hold exactly these files. Those that are already right are left untouched."""
    _prune(folder, "", files)
    for place, content in files.items():
        path, data = folder / place, content.read_bytes() if isinstance(content, Path) else content
        if not path.is_file() or path.read_bytes() != data:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)


def _prune(folder: Path, prefix: str, files: Files) -> None:
    for entry in list(os.scandir(folder)) if folder.is_dir() else ():
        if entry.is_dir(follow_symlinks=False):
            _prune(inner := Path(entry), f"{prefix}{entry.name}/", files)
            if not any(inner.iterdir()):
                inner.rmdir()
        elif entry.is_symlink() or prefix + entry.name not in files:
            Path(entry).unlink()
