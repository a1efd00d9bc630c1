"""Serves the site on loopback, and builds it again when a spec, a run or a page changes.

While it can't be built, every page shows why, so that nobody reads an old page as the result of a new spec.
"""

import html
import shutil
import tempfile
from collections.abc import Callable
from importlib.resources import files as package_files
from pathlib import Path
from string import Template

from benchproof.errors import BenchproofError, InputError
from benchproof.project import Project
from benchproof.report.site.build import build_site
from benchproof.report.site.render import render

_TO_THE_MISTAKE = b'<!doctype html><meta http-equiv="refresh" content="0;url=/">'


def preview(project: Project, port: int, trust_config: bool, say: Callable[[str], None]) -> None:
    from mkdocs.livereload import LiveReloadServer

    is_broken = False

    def build() -> None:
        nonlocal is_broken
        shutil.rmtree(draft, ignore_errors=True)
        try:
            build_site(project, render(project), draft, trust_config)
        except BenchproofError as error:
            say(str(error))
            _show_mistake(site, str(error))
            is_broken = True
            return
        shutil.rmtree(site, ignore_errors=True)
        draft.rename(site)
        is_broken = False

    def rebuild() -> None:
        build()
        if not is_broken:
            say("Built again.")

    def page_not_found(status: int) -> bytes | None:
        """While the site can't be built, an address that it lacks leads to the mistake too."""
        return _TO_THE_MISTAKE if is_broken else None

    with tempfile.TemporaryDirectory() as scratch:
        site, draft = Path(scratch) / "site", Path(scratch) / "draft"
        build()
        server = LiveReloadServer(rebuild, "127.0.0.1", port, str(site))
        server.error_handler = page_not_found
        for path in (project.specs, project.runs, project.docs, project.config):
            if path.exists():
                server.watch(str(path))
        say(f"Serving on http://127.0.0.1:{port}/ until Ctrl-C.")
        try:
            server.serve()  # type: ignore[no-untyped-call]
        except OSError as error:
            raise InputError(f"Port {port}: {error.strerror}. Choose another with --port.") from None
        finally:
            server.shutdown()


def _show_mistake(site: Path, message: str) -> None:
    """Each page keeps its address, so that the browser is back on it once the mistake is mended."""
    template = (package_files("benchproof.report") / "assets/mistake.html").read_text(encoding="utf-8")
    page = Template(template).substitute(message=html.escape(message))
    site.mkdir(exist_ok=True)
    for path in {site / "index.html", *site.rglob("*.html")}:
        path.write_text(page, encoding="utf-8", errors="replace")
