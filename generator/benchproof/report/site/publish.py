"""Prepares a version of the site as one commit for the gh-pages branch. Nothing is public until the branch moves."""

import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from msgspec import structs

from benchproof.errors import BenchproofError, InputError
from benchproof.project import Project
from benchproof.record.notices import notice_digests
from benchproof.record.reader import open_runs
from benchproof.report.site.build import build_site, configured_address
from benchproof.report.site.git.pages_branch import ALIAS, BRANCH, PagesBranch, latest_data
from benchproof.report.site.git.repository import REMOTE, Repository
from benchproof.report.site.git.versions import why_older
from benchproof.report.site.git.visibility import is_private
from benchproof.report.site.public_text import public_text_lines
from benchproof.report.site.render import render
from benchproof.report.site.stamp import PublishedVersion, run_differences
from benchproof.text import wording

# GitHub's limits.
MAX_FILE_MB = 100
MAX_SITE_MB = 1000


@dataclass(frozen=True)
class Publication:
    published: PublishedVersion
    why_not_latest: str | None  # a clause, or None if it is the latest
    contents: list[str]  # sentences on the kinds of text that it holds, and on where its links lead
    site_mb: float
    branch: PagesBranch
    commit: str  # where the branch is to be moved


def prepare(
    project: Project,
    version: str,
    *,
    fetch: bool,
    force: bool,
    as_latest: bool | None,
    private: bool,
    trust_config: bool,
) -> Publication:
    """`as_latest` overrules the choice of the latest version. Preparing a version again at its commit is no error."""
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
    if not project.config.exists():
        raise InputError(f"There is no {project.show(project.config)} yet. Run `benchproof build`, and commit it.")
    if uncommitted := repository.uncommitted(project):
        raise InputError(
            f"A version must be built from a commit. Commit these first: {wording.listing(uncommitted, 8)}."
        )
    branch = PagesBranch(repository, fetch)
    branch.refuse_to_overwrite(version)
    existing = branch.edition(version)
    exists = InputError(
        f"Version {version} exists, with other content. Pass --force to replace it. "
        f"If it is not online yet, `git push {REMOTE} {BRANCH}` pushes it as it is."
    )
    if existing and existing.commit != commit and not force:
        raise exists
    why_not_latest = _why_not_latest(repository, branch, version, commit, as_latest)
    is_latest = why_not_latest is None
    full_name = repository.github_name()
    is_hidden = private or (is_private(full_name, may_ask=fetch) if full_name else False)
    if existing and not force:
        published = existing
    else:
        # A replaced version keeps its place, and a fix to an old version follows that version.
        older = (other for other in branch.versions if not why_older(repository, branch, version, commit, other))
        previous = existing.previous if existing else branch.latest if is_latest else next(older, None)
        address = configured_address(project, trust_config) or repository.pages_address()
        published = structs.replace(_published(project, branch, version, commit, previous), site_url=address)
        if is_hidden:
            published = structs.replace(published, commit_url=None, files_url=None)
    rendering = render(project, published)
    with tempfile.TemporaryDirectory() as scratch:
        build_site(project, rendering, site := Path(scratch), trust_config)
        site_mb = _check_sizes(repository, branch, version, site, is_latest)
        pages_commit = branch.commit_with(published, site, is_latest)
    if existing and not force and branch.differs_in(pages_commit, version):
        raise exists
    contents = [*public_text_lines(rendering.reports)]
    if full_name and is_hidden and not published.files_url:
        contents.append(f"{full_name} is private, so the site has its own copy of each raw file, and no link there.")
    elif published.files_url and is_hidden is not False:
        contents.append(
            f"Large raw files are linked in {full_name}. If that is private, readers get 404: "
            "publish again with --private and --force."
        )
    return Publication(published, why_not_latest, contents, site_mb, branch, pages_commit)


def _why_not_latest(
    repository: Repository, branch: PagesBranch, version: str, commit: str, as_latest: bool | None
) -> str | None:
    if as_latest or branch.latest == version:
        return None
    if as_latest is False:
        return "you passed --no-latest"
    if not branch.latest:
        return None
    if branch.edition(version):
        return f"it was published before, and {branch.latest} is the latest"
    return why_older(repository, branch, version, commit, branch.latest)


def _published(
    project: Project, branch: PagesBranch, version: str, commit: str, previous: str | None
) -> PublishedVersion:
    runs = {f"{name}/{run.id}": run.digest for name in project.reports() for run in open_runs(project.runs / name)}
    for name in project.reports():
        runs |= notice_digests(project.runs / name)
    differences = run_differences(before, runs) if (before := branch.stamp(previous)) else []
    if replaced := branch.stamp(version):
        # What the replaced build had is lost too, and so is what that build already admitted to.
        differences += [
            *run_differences(replaced, runs),
            *(replaced.published.differences if replaced.published else []),
        ]
    commit_url, files_url = Repository(project.root).web_addresses(commit)
    return PublishedVersion(
        version=version,
        commit=commit,
        commit_url=commit_url,
        files_url=files_url,
        previous=previous or (version if differences else None),
        differences=list(dict.fromkeys(differences)),
    )


def _check_sizes(repository: Repository, branch: PagesBranch, version: str, site: Path, is_latest: bool) -> float:
    built = {f"{version}/{path.relative_to(site)}": path.stat().st_size for path in site.rglob("*") if path.is_file()}
    if large := [name for name, size in (repository.sizes("HEAD") | built).items() if size > MAX_FILE_MB * 2**20]:
        raise BenchproofError(
            f"GitHub refuses files over {MAX_FILE_MB} MB: {wording.listing(large)}. "
            "Keep runs in Git LFS, or measure with `store_events: false`."
        )
    built |= {place: path.stat().st_size for place, path in latest_data(site).items() if is_latest}
    replaced = (f"{version}/", *([f"{ALIAS}/"] if is_latest else []))
    kept = sum(size for name, size in branch.sizes.items() if not name.startswith(replaced))
    total_mb = (kept + sum(built.values())) / 1e6
    if total_mb > MAX_SITE_MB:
        raise BenchproofError(
            f"The site would be {total_mb:.0f} MB, and GitHub Pages serves up to {MAX_SITE_MB} MB. "
            "Remove an old version with `mike delete VERSION`."
        )
    return total_mb
