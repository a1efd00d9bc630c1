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
from benchproof.report.site.conversions import Conversions
from benchproof.report.site.generated import GeneratedFiles
from benchproof.report.site.outputs import Output, as_bytes, others_in, places_in
from benchproof.report.site.render import LIST, Rendering, rare_collections
from benchproof.report.site.stamp import FOLDER, PublishedVersion
from benchproof.report.site.user_pages import copy_user_pages
from benchproof.text.whole_files import write_whole

# The reports' pages need these, which a configuration of the user's own may lack.
_NEEDED_EXTENSIONS = ("admonition", "attr_list", "md_in_html", "pymdownx.details", "pymdownx.superfences")
_SCRIPT = f"{FOLDER}/benchproof.js"


@rare_collections()
def build_site(project: Project, rendering: Rendering, target: Path, trust_config: bool = False) -> None:
    """Builds into an empty folder, from a copy of docs/, so that only `target` is written to."""
    if not trust_config:
        refuse_code(project)
    with tempfile.TemporaryDirectory() as scratch:
        docs = Path(scratch) / "docs"
        copy_user_pages(project, docs, trust_config)
        write_whole(docs / FOLDER / LIST, as_bytes(rendering.files[LIST]), durable=False)
        # A trusted configuration can bring code, whose effect on a page no hash here would cover.
        places = set() if trust_config else {f"{FOLDER}/{place}" for place in rendering.files}
        plugins = GeneratedFiles(rendering), Conversions(places, project.config.read_bytes())
        with chdir(project.site_home), _environment(rendering), _warnings() as warnings:
            _run_mkdocs(project, docs, target, *plugins, warnings)


def configured_address(project: Project, trust_config: bool) -> str | None:
    """`site_url` in mkdocs.yml."""
    if not trust_config:
        refuse_code(project)
    with chdir(project.site_home), suppress(Abort, MkDocsException):  # the build tells what is wrong
        return load_config(str(project.config)).site_url or None
    return None


def replace_site(project: Project, rendering: Rendering, trust_config: bool = False) -> None:
    """Swaps a new site in. Whatever the user put into the old one, such as a CNAME, is carried over."""
    output = Output.site(project)
    with _scratch(project, output.folder) as scratch:
        output.refuse_if_taken()
        build_site(project, rendering, new := scratch / "new", trust_config)
        built: dict[str, bytes | Path] = {place: new / place for place in places_in(new)}
        for path in others_in(output.folder, output.made(built)):
            (copy := new / path.relative_to(output.folder)).parent.mkdir(parents=True, exist_ok=True)
            if path.is_dir() and not path.is_symlink():
                shutil.copytree(path, copy, symlinks=True, dirs_exist_ok=True)
            else:
                shutil.copy2(path, copy, follow_symlinks=False)
        if output.folder.exists():
            output.folder.rename(scratch / "old")
        new.rename(output.folder)
        output.record(built)


@contextmanager
def _scratch(project: Project, site: Path) -> Iterator[Path]:
    """A folder beside the site, so that the new one can be renamed into place. If the build is killed, git ignores
    what is left, and the next build removes it. Builds of one project take turns."""
    handle = os.open(project.root, os.O_RDONLY)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX)
        for left in filter(_is_scratch, site.parent.glob(".site-????????")):
            _remove_scratch(left, site)
        scratch = Path(tempfile.mkdtemp(prefix=".site-", dir=site.parent))
        try:
            write_whole(scratch / ".gitignore", b"*\n", durable=False)
            yield scratch
        finally:
            _remove_scratch(scratch, site)
    finally:
        os.close(handle)


def _is_scratch(folder: Path) -> bool:
    mark = folder / ".gitignore"
    if folder.is_symlink() or not mark.is_file() or mark.read_bytes() != b"*\n":
        return False
    return {path.name for path in folder.iterdir()} <= {mark.name, "new", "old"}


def _remove_scratch(scratch: Path, site: Path) -> None:
    """A build that ended between its two renames has the only copy of the old site here, so that goes back first."""
    if (scratch / "old").exists() and (scratch / "new").exists() and not site.exists():
        (scratch / "old").rename(site)
    shutil.rmtree(scratch, ignore_errors=True)


def _run_mkdocs(
    project: Project, docs: Path, target: Path, generated: GeneratedFiles, conversions: Conversions, warnings: list[str]
) -> None:
    try:
        config = load_config(str(project.config), docs_dir=str(docs), site_dir=str(target), strict=True)
        if snippets := config.mdx_configs.get("pymdownx.snippets"):
            snippets["base_path"] = [str(docs), *snippets.get("base_path", [])]
        config.markdown_extensions += [name for name in _NEEDED_EXTENSIONS if name not in config.markdown_extensions]
        if _SCRIPT not in map(str, config.extra_javascript):
            config.extra_javascript.append(_SCRIPT)
        config.plugins["benchproof"] = generated
        config.plugins["benchproof-conversions"] = conversions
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
