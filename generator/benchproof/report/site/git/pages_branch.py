"""Reads the gh-pages branch, makes the one commit that adds a version to it, and moves the branch.

The layout is mike's, so that Material's selector and mike's own commands work on it.
"""

import html
import posixpath
from importlib.resources import files
from pathlib import Path
from urllib.parse import quote, urlsplit

from jinja2 import Template
from mike.versions import Versions

from benchproof.errors import BenchproofError, InputError
from benchproof.report.site.git.repository import REMOTE, Repository
from benchproof.report.site.outputs import places_in
from benchproof.report.site.stamp import FOLDER, STAMP, PublishedVersion, Stamp

BRANCH = "gh-pages"
ALIAS = "latest"
_VERSIONS = "versions.json"
_LOCAL = f"refs/heads/{BRANCH}"
_FETCHED = f"refs/remotes/{REMOTE}/{BRANCH}"


class PagesBranch:
    """The branch as it is here or on the remote, whichever is further on, so that others' versions stay."""

    def __init__(self, repository: Repository, fetch: bool) -> None:
        self._repository = repository
        if fetch:
            if repository.ask("remote", "get-url", REMOTE) is None:
                raise InputError(f"There is no remote to push to. Add one with `git remote add {REMOTE} URL`.")
            if repository.git("ls-remote", REMOTE, _LOCAL):
                repository.git("fetch", REMOTE, f"+{_LOCAL}:{_FETCHED}")
        self._local = repository.commit_of(_LOCAL)
        self._tip = self._further(self._local, repository.commit_of(_FETCHED))
        self.sizes = repository.sizes(self._tip) if self._tip else {}
        listed = list(self._versions())
        self.versions = [str(entry.version) for entry in listed]  # the newest first
        self.latest = next((str(entry.version) for entry in listed if ALIAS in entry.aliases), None)

    def _further(self, local: str | None, remote: str | None) -> str | None:
        if not local or not remote:
            return local or remote
        if not self._repository.lacks(local, remote):
            return local
        if not self._repository.lacks(remote, local):
            return remote
        raise BenchproofError(
            f"{BRANCH} has diverged from {REMOTE}/{BRANCH}. "
            f"Set the local branch aside with `git branch -m {BRANCH} {BRANCH}-old`, and publish again."
        )

    def stamp(self, version: str | None) -> Stamp | None:
        """None if there is no such version, or if benchproof didn't build it."""
        place = f"{version}/{FOLDER}/{STAMP}"
        return Stamp.decode(self._read(place).encode(), f"{BRANCH}:{place}") if place in self.sizes else None

    def edition(self, version: str | None) -> PublishedVersion | None:
        stamp = self.stamp(version)
        return stamp.published if stamp else None

    def refuse_to_overwrite(self, version: str) -> None:
        """Refuses if publishing would replace or break something on the branch that benchproof didn't publish."""
        names = {place.partition("/")[0] for place in self.sizes}
        for name, holder in ((version, version), (ALIAS, self.latest)):
            if name in names and not self.edition(holder):
                raise _taken(name)
        # The site needs .nojekyll, with which GitHub would serve a Jekyll site's sources instead of its pages.
        if ".nojekyll" not in names and (sources := names & {"_config.yml", "index.md"}):
            raise _taken(min(sources))

    def commit_with(self, published: PublishedVersion, site: Path, is_latest: bool) -> str:
        """Returns a commit that has the whole version, which is the tip if that has it already. No branch moves."""
        version, versions = published.version, self._versions()
        versions.add(version, aliases=[ALIAS] if is_latest else [], update_aliases=True)
        added: dict[str, bytes | Path] = {f"{version}/{place}": site / place for place in places_in(site)}
        added |= {_VERSIONS: f"{versions.dumps()}\n".encode(), ".nojekyll": b""}
        added |= self._not_found_page(published)
        replaced = [version]
        if is_latest:
            replaced.append(ALIAS)
            added |= latest_data(site)
            leads_to = {f"{ALIAS}/{page}": f"{version}/{page}" for page in places_in(site) if page.endswith(".html")}
            if "index.html" not in self.sizes:  # a front page of the user's stays
                leads_to["index.html"] = f"{ALIAS}/index.html"
            added |= _redirects(leads_to)
        message = f"Publish {version} from {published.commit[:12]}"
        commit = self._repository.new_commit(self._tip, message, replaced, added)
        return self._tip if self._tip and not self.differs_in(commit, "") else commit

    def differs_in(self, commit: str, folder: str) -> bool:
        """True if the folder's files in that commit are not those that the branch has."""
        before, after = (self._repository.ask("rev-parse", f"{tip}:{folder}") for tip in (self._tip, commit))
        return before != after

    def move_to(self, commit: str, push: bool) -> None:
        """The remote goes first. So a push that fails changes nothing, and the next try starts from the remote."""
        if push:
            self._repository.git("push", REMOTE, f"{commit}:{_LOCAL}")
        self._repository.git("update-ref", "-m", "benchproof publish", _LOCAL, commit, self._local or "")

    def _versions(self) -> Versions:
        try:
            return Versions.loads(self._read(_VERSIONS)) if _VERSIONS in self.sizes else Versions()
        except (ValueError, LookupError, TypeError):
            raise _taken(_VERSIONS) from None

    def _not_found_page(self, published: PublishedVersion) -> dict[str, bytes]:
        """The page for a wrong address, by its place. It is left out if the branch has one of the user's."""
        start, end = (files("benchproof.report") / "assets/404.html").read_text("utf-8").split("SITE_ROOT")
        present = self._read("404.html") if "404.html" in self.sizes else start + end
        if not (present.startswith(start) and present.endswith(end)):
            return {}
        return {"404.html": (start + html.escape(urlsplit(published.site_url or "/").path) + end).encode()}

    def _read(self, place: str) -> str:
        return self._repository.git("show", f"{self._tip}:{place}")


def latest_data(site: Path) -> dict[str, Path]:
    """`latest` sends a reader on to the version's own address, which is the one to cite. A script that fetches a file
    can't follow such a page, so the reports' files are there too."""
    paths = (path for path in sorted((site / FOLDER).rglob("*")) if path.is_file() and path.suffix != ".html")
    return {f"{ALIAS}/{path.relative_to(site).as_posix()}": path for path in paths}


def _redirects(leads_to: dict[str, str]) -> dict[str, bytes]:
    """By place, the pages that send a reader on to other places."""
    source = (files("mike") / "templates/redirect.html").read_text("utf-8")
    template = Template(source, autoescape=True, keep_trailing_newline=True)
    pages = {}
    for place, target in leads_to.items():
        address = posixpath.relpath(f"/{target}", posixpath.dirname(f"/{place}"))
        if address.endswith("/index.html"):
            address = address.removesuffix("index.html")
        pages[place] = template.render(href=quote(address, safe="/+")).encode()
    return pages


def _taken(name: str) -> InputError:
    return InputError(
        f"The branch {BRANCH} has {name}, which benchproof didn't publish, and which publishing would replace or "
        "break. Move it away there, or publish from a repository that only holds the reports."
    )
