"""Starts a report project. It adds what is missing, and never overwrites a file."""

import json
from collections.abc import Iterator
from importlib.metadata import distribution, version
from importlib.resources import files
from pathlib import Path
from urllib.parse import urlsplit

from benchproof.errors import InputError
from benchproof.project import Project
from benchproof.report.site.stamp import RENDERERS

_LINES = {
    ".gitattributes": ("runs/** -text", "specs/** -text"),
    ".gitignore": ("/site/", "/docs/reports/", "/.venv/", "/.cache/"),
}


def start_project(project: Project) -> list[str]:
    """Returns the names of the files that were written or added to."""
    workflow = _shipped("pages.yml").replace("PINNED_RENDERERS", " ".join(_pins()))
    contents = {
        "specs/schema.json": (files("benchproof.spec") / "schema.json").read_text(encoding="utf-8"),
        "runs/.gitattributes": "* -text\n",
        ".github/workflows/pages.yml": workflow.replace("PINNED_SOURCE", installed_from() or ""),
    }
    if not project.reports():
        contents["specs/example.yml"] = _shipped("example.yml")
    return [*start_site(project), *_write_new(project.root, contents)]


def ensure_site(project: Project) -> list[str]:
    """A project that `import` began has no site yet. Returns the files that were written."""
    if project.config.exists():
        return []
    if not project.reports():
        raise InputError("This folder has no mkdocs.yml and no specs. Start a project with `benchproof init`.")
    return start_site(project)


def start_site(project: Project) -> list[str]:
    """The least that `build` needs, for a folder that has only specs and runs."""
    contents = {"mkdocs.yml": _shipped("mkdocs.yml"), "docs/index.md": _shipped("index.md")}
    return [*_write_new(project.root, contents), *_add_lines(project.root)]


def installed_from() -> str | None:
    """This benchproof as pip can install it elsewhere, if it came from a public git address."""
    origin = json.loads(distribution("benchproof").read_text("direct_url.json") or "{}")
    address = urlsplit(origin.get("url", ""))
    if address.scheme == "https" and "vcs_info" in origin:
        return f"git+https://{address.hostname}{address.path}@{origin['vcs_info']['commit_id']}"
    return None


def _pins() -> list[str]:
    return [f"{name}=={version(name)}" for name in (*RENDERERS, "mike") if name != "benchproof"]


def _shipped(name: str) -> str:
    return (files(__name__) / "files" / name).read_text(encoding="utf-8")


def _write_new(root: Path, contents: dict[str, str]) -> Iterator[str]:
    for name, text in contents.items():
        if not ((path := root / name).exists() or path.is_symlink()):
            Project(root).inside(path).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
            yield name


def _add_lines(root: Path) -> Iterator[str]:
    for name, lines in _LINES.items():
        path = Project(root).inside(root / name)
        present = path.read_bytes() if path.exists() else b""
        if missing := [line for line in lines if line.encode() not in present.splitlines()]:
            separator = b"\n" if present and not present.endswith(b"\n") else b""
            path.write_bytes(present + separator + "".join(f"{line}\n" for line in missing).encode())
            yield name
