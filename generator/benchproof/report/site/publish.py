"""Adds a version of the site to the gh-pages branch, through mike."""

import html
import re
import tempfile
from contextlib import chdir, suppress
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from urllib.parse import urlsplit

from mike import commands, git_utils
from msgspec import structs

from benchproof.errors import BenchproofError, InputError
from benchproof.project import Project
from benchproof.record.reader import open_runs
from benchproof.report.site.build import build_site, configured_address
from benchproof.report.site.render import render
from benchproof.report.site.repository import REMOTE, Repository
from benchproof.report.site.stamp import FOLDER, STAMP, PublishedVersion, Stamp, run_differences
from benchproof.text import wording

BRANCH = "gh-pages"
ALIAS = "latest"

# GitHub's limits.
MAX_FILE_MB = 100
MAX_SITE_MB = 1000


@dataclass(frozen=True)
class Publication:
    published: PublishedVersion
    is_latest: bool
    site_mb: float


def publish(project: Project, version: str, push: bool, force: bool, trust_config: bool = False) -> Publication:
    if not re.fullmatch(r"[A-Za-z0-9][\w.+-]{0,63}", version, re.ASCII) or version in (
        ALIAS,
        "index.html",
        "404.html",
        "versions.json",
    ):
        raise InputError(
            f"'{version}' can't name a version. Use letters, digits, dots and dashes, as in 2026.12 or v1."
        )
    repository = Repository(project.root)
    commit = repository.head()
    if uncommitted := repository.uncommitted():
        raise InputError(
            f"A version must be built from a commit. Commit these first: {wording.listing(uncommitted, 8)}."
        )
    with chdir(project.root), tempfile.TemporaryDirectory() as scratch:
        _catch_up(repository, fetch=push)
        versions = commands.list_versions(BRANCH)
        if versions.find(version) and not force:
            raise InputError(
                f"Version {version} exists. Pass --force to replace it, or `git push {REMOTE} {BRANCH}` to push it."
            )
        latest = (versions.find(ALIAS) or [None])[0]
        address = configured_address(project, trust_config) or repository.pages_address()
        published = structs.replace(_published(project, repository, version, commit, latest), site_url=address)
        build_site(project, render(project, published), Path(scratch), trust_config)
        # Mending an old version doesn't make it the latest.
        is_latest = not versions.find(version) or latest == version
        site_mb = _check_sizes(repository, version, Path(scratch), is_latest)
        _deploy(published, scratch, is_latest)
    if push:
        repository.git("push", REMOTE, BRANCH)
    return Publication(published, is_latest, site_mb)


def _catch_up(repository: Repository, fetch: bool) -> None:
    """Starts from the remote's branch, so that versions published from elsewhere stay."""
    if fetch:
        if repository.ask("remote", "get-url", REMOTE) is None:
            raise InputError(f"There is no remote to push to. Add one with `git remote add {REMOTE} URL`.")
        if repository.git("ls-remote", "--heads", REMOTE, BRANCH):
            repository.git("fetch", REMOTE, f"+{BRANCH}:refs/remotes/{REMOTE}/{BRANCH}")
    try:
        git_utils.update_from_upstream(REMOTE, BRANCH)
    except git_utils.GitError as error:
        raise BenchproofError(
            f"{error}. Delete the local branch with `git branch -D {BRANCH}`, and publish again."
        ) from None


def _published(
    project: Project, repository: Repository, version: str, commit: str, latest: str | None
) -> PublishedVersion:
    def stamp_of(name: str | None) -> Stamp | None:
        place = f"{BRANCH}:{name}/{FOLDER}/{STAMP}"
        text = repository.ask("show", place) if name else None
        return Stamp.decode(text.encode(), place) if text else None

    # A replaced version keeps its place after the one that it first followed.
    replaced = stamp_of(version)
    previous = replaced.published.previous if replaced and replaced.published else latest
    runs = {f"{name}/{run.id}": run.digest for name in project.reports() for run in open_runs(project.runs / name)}
    differences = run_differences(before, runs) if (before := stamp_of(previous)) else []
    if replaced:
        # What the replaced build had is lost too, and so is what that build already admitted to.
        differences += [
            *run_differences(replaced, runs),
            *(replaced.published.differences if replaced.published else []),
        ]
    commit_url, files_url = repository.web_addresses(commit)
    return PublishedVersion(
        version=version,
        commit=commit,
        commit_url=commit_url,
        files_url=files_url,
        previous=previous or (version if differences else None),
        differences=list(dict.fromkeys(differences)),
    )


def _check_sizes(repository: Repository, version: str, site: Path, is_latest: bool) -> float:
    built = {f"{version}/{path.relative_to(site)}": path.stat().st_size for path in site.rglob("*") if path.is_file()}
    if large := [name for name, size in (repository.sizes("HEAD") | built).items() if size > MAX_FILE_MB * 2**20]:
        raise BenchproofError(
            f"GitHub refuses files over {MAX_FILE_MB} MB: {wording.listing(large)}. "
            "Keep runs in Git LFS, or measure with `store_events: false`."
        )
    built |= {place: path.stat().st_size for place, path in _latest_data(site).items() if is_latest}
    replaced = (f"{version}/", *[f"{ALIAS}/"] * is_latest)
    kept = sum(size for name, size in repository.sizes(BRANCH).items() if not name.startswith(replaced))
    total_mb = (kept + sum(built.values())) / 1e6
    if total_mb > MAX_SITE_MB:
        raise BenchproofError(
            f"The site would be {total_mb:.0f} MB, and GitHub Pages serves up to {MAX_SITE_MB} MB. "
            "Remove an old version with `mike delete VERSION`."
        )
    return total_mb


def _latest_data(site: Path) -> dict[str, Path]:
    """`latest` sends a reader on to the version's own address, which is the one to cite. A script that fetches a file
    can't follow such a page, so the reports' files are there too."""
    paths = (path for path in sorted((site / FOLDER).rglob("*")) if path.is_file() and path.suffix != ".html")
    return {f"{ALIAS}/{path.relative_to(site).as_posix()}": path for path in paths}


def _not_found_page(published: PublishedVersion) -> str:
    page = (files("benchproof.report") / "assets/404.html").read_text(encoding="utf-8")
    return page.replace("SITE_ROOT", html.escape(urlsplit(published.site_url or "/").path))


def _deploy(published: PublishedVersion, site: str, is_latest: bool) -> None:
    config = {"site_dir": site, "use_directory_urls": True}
    message = f"Publish {published.version} from {published.commit[:12]}"
    try:
        with commands.deploy(
            config,
            published.version,
            aliases=[ALIAS] if is_latest else [],
            update_aliases=True,
            alias_type=commands.AliasType.redirect,
            branch=BRANCH,
            message=message,
            allow_empty=True,
        ):
            pass
        with suppress(git_utils.GitEmptyCommit):
            commands.set_default(ALIAS, branch=BRANCH, message=f"Open the site at {ALIAS}")
        with git_utils.Commit(
            BRANCH, f"Add the files of {ALIAS}, and a page for a wrong address", allow_empty=True
        ) as commit:
            commit.add_file(git_utils.FileInfo("404.html", _not_found_page(published)))
            for place, path in _latest_data(Path(site)).items() if is_latest else ():
                commit.add_file(git_utils.FileInfo(place, path.read_bytes()))
    except (git_utils.GitError, ValueError) as error:
        raise BenchproofError(f"The version could not be committed to {BRANCH}: {error}") from None
