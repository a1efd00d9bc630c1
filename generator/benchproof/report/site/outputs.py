"""Tells which files in the folder of pages, or in the site, benchproof made. Nothing else there is ever deleted."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from benchproof.errors import InputError
from benchproof.project import FOLDER, STAMP, Project, is_generated
from benchproof.text.whole_files import write_whole

# A folder that MkDocs, Zensical or an earlier release filled has no listing, so its files are known by their names.
_PAGE_NAMES = (
    r"build\.json|\.list|benchproof\.(css|js)|index\.(md|html)"
    r"|articles/[^/]+/(index\.(md|html)|preview\.png|charts/cited_[^/]*\.svg|images/[0-9a-f]{12}\.\w+)"
    r"|[^/]+/((index|runs|rounds-[^/]*|results-[^/]*)(\.md|\.html|/index\.html)|preview\.png|raw/[^/]+/.+"
    r"|charts/[^/]*-[^/]*\.svg|data/(report\.json|spec\.yml|history\.csv|[^/]*-[^/]*\.csv))"
)
_SITE_NAMES = (
    rf"{FOLDER}/({_PAGE_NAMES})|sitemap\.xml(\.gz)?|search\.js(on)?|search/search_index\.js(on)?|objects\.inv"
    r"|assets/(javascripts|stylesheets)/(.+\.min\.(js|css)(\.map)?|lunr/.+|LICENSE)"
)
_GENERATOR_TAG = re.compile(rb'<meta name="generator" content="(mkdocs|zensical)-')


@dataclass(frozen=True)
class Output:
    """A folder that benchproof fills. Its listing names the files that were put there last."""

    project: Project
    folder: Path
    stamp: Path
    listing: Path
    names: str

    @classmethod
    def pages(cls, project: Project) -> "Output":
        return cls(project, project.pages, project.pages / STAMP, project.pages / ".made-pages", _PAGE_NAMES)

    @classmethod
    def site(cls, project: Project) -> "Output":
        """The listing is kept out of the site, whose bytes stay those that plain MkDocs makes."""
        return cls(project, project.site, project.site / FOLDER / STAMP, project.pages / ".made-site", _SITE_NAMES)

    def is_taken(self) -> bool:
        return not is_generated(self.project.inside(self.folder), self.stamp)

    def refuse_if_taken(self) -> None:
        if self.is_taken():
            raise InputError(
                f"{self.project.show(self.folder)}/ is where benchproof writes, and it holds something else. "
                "Move that away."
            )

    def made(self, coming: dict[str, bytes | Path]) -> set[str]:
        """Returns the places of the files that may be replaced or deleted.

        `coming` has the files that are about to be written. It refuses if a file of the user's is in the way of one.
        """
        self.refuse_if_taken()
        present, listed = set(places_in(self.folder)), self._listed()
        if listed is None:
            made = {place for place in present if place in coming or self._looks_generated(place)}
        else:
            unlisted = (present - listed) & coming.keys()
            alike = {place for place in unlisted if as_bytes(self.folder / place) == as_bytes(coming[place])}
            made = (present & listed) | alike
        if obstacle := next(self._obstacles(coming.keys() - made, made), None):
            raise InputError(f"{self.project.show(obstacle)} is in the way, and benchproof didn't make it. Move it.")
        return made

    def record(self, places: Iterable[str]) -> None:
        self.listing.unlink(missing_ok=True)  # it could be a link, which a write would follow
        write_whole(self.listing, json.dumps(sorted(places), indent=0).encode(), durable=False)

    def _obstacles(self, new_places: set[str], made: set[str]) -> Iterator[Path]:
        """Yields whatever stands at a new file's place, and any link or file that stands where it needs a folder."""
        yield from (self.folder / place for place in sorted(new_places) if os.path.lexists(self.folder / place))
        for folder in (self.folder / place for place in sorted(_folders_of(new_places) - made)):
            if folder.is_symlink() or folder.is_file():
                yield folder

    def _listed(self) -> set[str] | None:
        """None if there is no listing, or if the folder has been filled again since it was written."""
        with suppress(OSError, ValueError, TypeError):
            if self.listing.stat().st_mtime_ns >= self.stamp.stat().st_mtime_ns:
                return set(json.loads(self.listing.read_bytes()))
        return None

    def _looks_generated(self, place: str) -> bool:
        if re.fullmatch(self.names, place):
            return True
        return place.endswith(".html") and bool(_GENERATOR_TAG.search((self.folder / place).read_bytes()))


def places_in(folder: Path, prefix: str = "") -> Iterator[str]:
    """Yields the place of every plain file under a folder. Links are left out, since benchproof makes none."""
    for entry in list(os.scandir(folder)) if folder.is_dir() else ():
        if entry.is_dir(follow_symlinks=False):
            yield from places_in(Path(entry), f"{prefix}{entry.name}/")
        elif entry.is_file(follow_symlinks=False):
            yield prefix + entry.name


def others_in(folder: Path, made: set[str]) -> list[Path]:
    """Returns all that a folder holds besides the files `made`. A folder with none of those counts as one entry."""
    if not folder.is_dir():
        return []
    shared = {""} | _folders_of(made)
    places = (f"{parent}/{entry.name}".lstrip("/") for parent in shared for entry in (folder / parent).iterdir())
    return sorted(folder / place for place in places if place not in made and place not in shared)


def _folders_of(places: Iterable[str]) -> set[str]:
    return {place[: slash.start()] for place in places for slash in re.finditer("/", place)}


def as_bytes(content: bytes | Path) -> bytes:
    return content.read_bytes() if isinstance(content, Path) else content
