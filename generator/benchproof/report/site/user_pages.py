"""Copies the user's own pages and pictures out of docs/, for MkDocs to build from."""

import shutil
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
