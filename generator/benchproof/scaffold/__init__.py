"""Starts a report project. It adds what is missing, and overwrites no file that holds anything."""

import json
from collections.abc import Iterator
from importlib.metadata import distribution, version
from importlib.resources import files
from urllib.parse import urlsplit

from benchproof.errors import InputError
from benchproof.project import Project
from benchproof.report.site.outputs import Output
from benchproof.report.site.stamp import RENDERERS
from benchproof.text.whole_files import is_unwritten, write_whole

SOURCE_FILE = ".github/benchproof.txt"


def start_project(project: Project) -> list[str]:
    """Returns the names of the files that were written or added to."""
    contents = _schema() | {"runs/.gitattributes": "* -text\n"} | _workflows("pages.yml")
    if not project.reports() or (project.specs / "example.yml").exists():
        contents["specs/example.yml"] = _shipped("example.yml")
    return [*start_site(project), *_write_new(project, contents)]


def start_pull_request_check(project: Project) -> list[str]:
    """Writes only what the check needs, as the repository is often a server's and wants no site."""
    spec = {} if "pull-request" in project.reports() else {"specs/pull-request.yml": _shipped("pull-request.yml")}
    contents = _schema() | spec | _workflows("benchmark.yml", "benchmark-comment.yml")
    contents[SOURCE_FILE] = _shipped("benchproof.txt").replace("PINNED_SOURCE", installed_from() or "").rstrip() + "\n"
    ignored = {".gitignore": ["/.cache/", "/runs/pull-request/"]}
    return [*_add_lines(project, ignored), *_write_new(project, contents)]


def ensure_site(project: Project) -> list[str]:
    """A project that `import` began has no site yet. Returns the files that were written."""
    home_page = project.docs / "index.md"
    is_cut_short = home_page.exists() and is_unwritten(home_page)
    if not is_unwritten(project.config) and not is_cut_short:
        return []
    if not project.reports():
        raise InputError("This folder has no site and no specs. Start a project with `benchproof init`.")
    return start_site(project)


def start_site(project: Project) -> list[str]:
    """Writes the least that `build` needs. mkdocs.yml comes last, so that a start which failed is made again."""
    outputs = [Output.site(project), Output.pages(project)]
    ignored = [f"/{project.show(output.folder)}/" for output in outputs if not output.is_taken()]
    lines = {".gitattributes": ["runs/** -text", "specs/** -text"], ".gitignore": [*ignored, "/.venv/", "/.cache/"]}
    contents = {project.show(path): _shipped(path.name) for path in (project.docs / "index.md", project.config)}
    return [*_add_lines(project, lines), *_write_new(project, contents)]


def installed_from() -> str | None:
    """This benchproof as pip can install it elsewhere, if it came from a public git address."""
    origin = json.loads(distribution("benchproof").read_text("direct_url.json") or "{}")
    address = urlsplit(origin.get("url", ""))
    if address.scheme == "https" and "vcs_info" in origin:
        return f"git+https://{address.hostname}{address.path}@{origin['vcs_info']['commit_id']}"
    return None


def _schema() -> dict[str, str]:
    return {"specs/schema.json": (files("benchproof.spec") / "schema.json").read_text(encoding="utf-8")}


def _workflows(*names: str) -> dict[str, str]:
    source, renderers = installed_from() or "", " ".join(_pins())
    texts = {name: _shipped(name).replace("PINNED_SOURCE", source) for name in names}
    return {f".github/workflows/{name}": text.replace("PINNED_RENDERERS", renderers) for name, text in texts.items()}


def _pins() -> list[str]:
    return [f"{name}=={version(name)}" for name in (*RENDERERS, "mike") if name != "benchproof"]


def _shipped(name: str) -> str:
    return (files(__name__) / "files" / name).read_text(encoding="utf-8")


def _write_new(project: Project, contents: dict[str, str]) -> Iterator[str]:
    for name, text in contents.items():
        if is_unwritten(path := project.root / name):
            write_whole(project.inside(path), text.encode())
            yield name


def _add_lines(project: Project, lines_by_file: dict[str, list[str]]) -> Iterator[str]:
    for name, lines in lines_by_file.items():
        path = project.inside(project.root / name)
        present = path.read_bytes() if path.exists() else b""
        if missing := [line for line in lines if line.encode() not in present.splitlines()]:
            separator = b"\n" if present and not present.endswith(b"\n") else b""
            write_whole(path, present + separator + "".join(f"{line}\n" for line in missing).encode())
            yield name
