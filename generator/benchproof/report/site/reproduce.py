"""Builds a site again, and says how a given copy differs from it and why."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from msgspec import structs

from benchproof.errors import InputError
from benchproof.project import Project, is_litter
from benchproof.record.hashes import sha256, sha256_file
from benchproof.report.cache import without_cache
from benchproof.report.site.build import build_site
from benchproof.report.site.render import render
from benchproof.report.site.stamp import FOLDER, STAMP, Stamp
from benchproof.text import textfile


@dataclass(frozen=True)
class SiteCheck:
    files: int
    differing: list[str]
    other_data: list[str]
    other_tools: list[str]
    commit: str | None

    @property
    def cause(self) -> str:
        if self.other_data:
            return "The site was built from other data." + (f" Check out commit {self.commit}." if self.commit else "")
        if self.other_tools:
            return "The data is the same, but the tools are not. Install the site's versions and verify again."
        return "The data and the tools are the same, so docs/ or mkdocs.yml differs, or the site was edited."


def check_site(project: Project, site: Path, trust_config: bool) -> SiteCheck:
    stamp_path = site / FOLDER / STAMP
    if not stamp_path.is_file():
        raise InputError(
            f"{site} has no {FOLDER}/{STAMP}. Give the folder of a built site, or of one published version."
        )
    theirs = Stamp.decode(textfile.read_bytes(stamp_path, str(stamp_path), 64), str(stamp_path))
    with without_cache(), tempfile.TemporaryDirectory() as scratch:
        rendering = render(project, theirs.published)
        build_site(project, rendering, Path(scratch), trust_config)
        built, given = _hashes(Path(scratch)), _hashes(site)
    ours = rendering.stamp
    # The stamp names the tools. That alone makes no page differ.
    built[f"{FOLDER}/{STAMP}"] = sha256(structs.replace(ours, tools=theirs.tools).encode())
    return SiteCheck(
        files=len(built),
        differing=_compare(given, built, "", ("differs", "is only in the site", "is missing from the site")),
        other_data=[
            *_compare(theirs.specs, ours.specs, "the spec of ", _DATA_WORDS),
            *_compare(theirs.articles, ours.articles, "the article ", _DATA_WORDS),
            *_compare(theirs.runs, ours.runs, "runs/", _DATA_WORDS),
        ],
        other_tools=[
            f"{name} is {ours.tools.get(name)} here, and was {version} for the site"
            for name, version in theirs.tools.items()
            if ours.tools.get(name) != version
        ],
        commit=theirs.published.commit if theirs.published else None,
    )


_DATA_WORDS = ("has changed", "is not in this project", "is new")


def _hashes(folder: Path) -> dict[str, str]:
    files = (path for path in folder.rglob("*") if (path.is_file() or path.is_symlink()) and not is_litter(path.name))
    return {path.relative_to(folder).as_posix(): "link" if path.is_symlink() else sha256_file(path) for path in files}


def _compare(theirs: dict[str, str], ours: dict[str, str], prefix: str, words: tuple[str, str, str]) -> list[str]:
    changed, only_theirs, only_ours = words
    return [
        f"{prefix}{name} {only_ours if name not in theirs else only_theirs if name not in ours else changed}"
        for name in sorted(theirs.keys() | ours.keys())
        if theirs.get(name) != ours.get(name)
    ]
