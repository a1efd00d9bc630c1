"""Serves the site on loopback, and builds it again when a spec, a run or a page changes."""

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchproof.errors import BenchproofError, InputError
from benchproof.project import Project
from benchproof.report.site.build import build_site
from benchproof.report.site.render import render


def preview(project: Project, port: int, trust_config: bool, say: Callable[[str], None]) -> None:
    from mkdocs.livereload import LiveReloadServer

    def build() -> None:
        build_site(project, render(project), draft, trust_config)
        shutil.rmtree(site, ignore_errors=True)
        draft.rename(site)

    def rebuild() -> None:
        try:
            build()
            say("Built again.")
        except BenchproofError as error:
            say(f"{error}\nStill serving the last good site.")

    with tempfile.TemporaryDirectory() as scratch:
        site, draft = Path(scratch) / "site", Path(scratch) / "draft"
        build()
        server = LiveReloadServer(rebuild, "127.0.0.1", port, str(site))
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
