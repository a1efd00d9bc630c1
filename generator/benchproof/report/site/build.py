"""Builds the site with MkDocs. A build that fails leaves the last good site."""

import fcntl
import html
import logging
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager, suppress
from pathlib import Path

from mkdocs.commands.build import build
from mkdocs.config import load_config
from mkdocs.exceptions import Abort, MkDocsException
from pymdownx.snippets import SnippetMissingError

from benchproof.errors import InputError
from benchproof.project import Project
from benchproof.report.site.config import refuse_code
from benchproof.report.site.generated import GeneratedFiles
from benchproof.report.site.render import Rendering, rare_collections, sync
from benchproof.report.site.stamp import FOLDER, PublishedVersion


@rare_collections()
def build_site(project: Project, rendering: Rendering, target: Path, trust_config: bool = False) -> None:
    """Builds into an empty folder, from a copy of docs/, so that only `target` is written to."""
    if not trust_config:
        refuse_code(project)
    with tempfile.TemporaryDirectory() as scratch:
        docs = Path(scratch) / "docs"
        shutil.copytree(project.docs, docs, ignore=lambda folder, _: [FOLDER] if Path(folder) == project.docs else [])
        sync(docs / FOLDER, {place: text for place, text in rendering.files.items() if place.startswith(".")})
        # A trusted configuration can bring code, whose effect on a page no hash here would cover.
        generated = GeneratedFiles(rendering, None if trust_config else project.config.read_bytes())
        with chdir(project.root), _environment(rendering), _warnings() as warnings:
            _run_mkdocs(project, docs, target, generated, warnings)
        generated.keep()


def configured_address(project: Project, trust_config: bool) -> str | None:
    """`site_url` in mkdocs.yml."""
    if not trust_config:
        refuse_code(project)
    with chdir(project.root), suppress(Abort, MkDocsException):  # the build tells what is wrong
        return load_config(str(project.config)).site_url or None
    return None


def replace_site(project: Project, rendering: Rendering, trust_config: bool = False) -> None:
    with _scratch(project.root) as scratch:
        new = scratch / "new"
        build_site(project, rendering, new, trust_config)
        if project.site.exists() or project.site.is_symlink():
            project.site.rename(scratch / "old")
        new.rename(project.site)


@contextmanager
def _scratch(root: Path) -> Iterator[Path]:
    """A folder beside the site, so that the new one can be renamed into place. If the build is killed, git ignores
    what is left, and the next build removes it. Builds of one project take turns."""
    handle = os.open(root, os.O_RDONLY)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX)
        for left in root.glob(".site-????????"):
            if {path.name for path in left.glob("*")} <= {".gitignore", "new", "old"}:
                shutil.rmtree(left, ignore_errors=True)
        with tempfile.TemporaryDirectory(prefix=".site-", dir=root) as scratch:
            (Path(scratch) / ".gitignore").write_text("*\n")
            yield Path(scratch)
    finally:
        os.close(handle)


def _run_mkdocs(project: Project, docs: Path, target: Path, generated: GeneratedFiles, warnings: list[str]) -> None:
    try:
        config = load_config(str(project.config), docs_dir=str(docs), site_dir=str(target), strict=True)
        if snippets := config.mdx_configs.get("pymdownx.snippets"):
            snippets["base_path"] = [str(docs), *snippets.get("base_path", [])]
        config.plugins["benchproof"] = generated
        if published := generated.rendering.stamp.published:
            config.extra["version"] = {"provider": "mike", "default": "latest", "alias": True}
            config.copyright = " · ".join(filter(None, (config.copyright, _colophon(published))))
            config.site_url = (root := published.site_url or config.site_url) and f"{root}{published.version}/"
        config.plugins.on_startup(command="build", dirty=False)
        try:
            build(config)
        finally:
            config.plugins.on_shutdown()
    except (Abort, MkDocsException, SnippetMissingError) as error:
        lines = "\n".join(f"  {line}" for line in (*warnings, error))
        raise InputError(f"MkDocs could not build the site:\n{lines}") from None


def _colophon(published: PublishedVersion) -> str:
    commit = html.escape(published.commit[:12])
    if published.commit_url and published.commit_url.startswith("https://"):
        commit = f'<a href="{html.escape(published.commit_url)}">{commit}</a>'
    return f"Version {html.escape(published.version)}, built from commit {commit}"


@contextmanager
def _environment(rendering: Rendering) -> Iterator[None]:
    before = dict(os.environ)
    os.environ.update(SOURCE_DATE_EPOCH=str(int(rendering.newest.timestamp())), NO_MKDOCS_2_WARNING="1")
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


@contextmanager
def _warnings() -> Iterator[list[str]]:
    class Collector(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            messages.append(record.getMessage())

    messages: list[str] = []
    logger, collector = logging.getLogger("mkdocs"), Collector(logging.WARNING)
    logger.addHandler(collector)
    try:
        yield messages
    finally:
        logger.removeHandler(collector)
