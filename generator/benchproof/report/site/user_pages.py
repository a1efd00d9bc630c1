"""The user's own pages and pictures in docs/, which MkDocs builds as they are."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from benchproof.errors import InputError
from benchproof.project import Project


def copy_user_pages(project: Project, target: Path, trust_config: bool) -> None:
    """Links are followed, though out of the project only with `trust_config`."""
    pages = project.pages

    def copy(source: Path, destination: Path, above: tuple[Path, ...]) -> None:
        # MkDocs passes over hidden files, and an editor's lock is a hidden link that leads nowhere.
        if source == pages or (source.name.startswith(".") and not source.exists()):
            return
        if not (trust_config and source.exists()):
            project.inside(source)
        if source.is_file():
            shutil.copyfile(source, destination)
        elif not source.is_dir():
            raise InputError(f"{project.show(source)} is neither a file nor a folder. Move it away.")
        elif any(folder.is_relative_to(source.resolve()) for folder in above):
            raise InputError(f"{project.show(source)} is a link to a folder that holds it. Delete the link.")
        else:
            destination.mkdir(exist_ok=True)
            for entry in sorted(source.iterdir()):
                copy(entry, destination / entry.name, (*above, source.resolve()))

    target.mkdir()
    if project.docs.exists() or project.docs.is_symlink():
        copy(project.docs, target, ())


def stray_references(project: Project) -> Iterator[str]:
    """A warning for each page with a reference outside code, which nothing will fill in."""
    pages = (path for path in project.docs.rglob("*.md") if not path.is_relative_to(project.pages))
    for path in sorted((*pages, *project.specs.glob("*.md"))):
        is_readable = path.is_file() and path.resolve().is_relative_to(project.root.resolve())
        if not is_readable or b"{{" not in (data := path.read_bytes()):
            continue
        # Late, since a build with nothing to do should not wait for the parser.
        from benchproof.report.authored.expressions import OWN_CALL
        from benchproof.report.authored.markup import references

        found = [one for one in references(data.decode(errors="replace")) if OWN_CALL.match(one[1])]
        if found:
            line, reference = found[0]
            others = f", like {len(found) - 1} more there" if len(found) > 1 else ""
            yield (
                f"{project.show(path)}:{line + 1}: {' '.join(reference.split())} is not filled in{others}. "
                "References belong in an article, specs/articles/NAME.md, or in a spec's `answer` or `about`."
            )
