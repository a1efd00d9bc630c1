"""What a site was built from. The site carries it, so that a stranger can build the same one."""

from importlib.metadata import version
from urllib.parse import quote

import msgspec
from msgspec import Struct, field

from benchproof.errors import InputError
from benchproof.project import FOLDER as FOLDER
from benchproof.project import STAMP as STAMP
from benchproof.record.hashes import source_sha256

# Every package whose version shows in the site's bytes.
RENDERERS = (
    "benchproof",
    "jinja2",
    "markdown",
    "markdown-it-py",
    "matplotlib",
    "mkdocs",
    "mkdocs-material",
    "numpy",
    "pillow",
    "pygments",
    "pymdown-extensions",
)


class PublishedVersion(Struct, frozen=True, kw_only=True):
    """A published version of the site."""

    version: str
    commit: str
    files_url: str | None = None  # where the repository serves its files at that commit
    commit_url: str | None = None
    previous: str | None = None
    differences: list[str] = []  # runs lost or changed since the previous version
    site_url: str | None = None  # where all the versions are served, with a slash at its end

    def citation(self, report: str, digits: int = 40) -> list[str]:
        """Where a report of this version is to be found. `digits` are those of the commit."""
        address = [f"{self.site_url}{self.version}/reports/{quote(report)}/"] if self.site_url else []
        return [f"Version {self.version}, commit {self.commit[:digits]}.", *address]


class Stamp(Struct, frozen=True, kw_only=True):
    tools: dict[str, str]
    specs: dict[str, str]  # a report -> its spec's SHA-256
    runs: dict[str, str]  # report/run -> its digest
    articles: dict[str, str] = {}  # an article -> its file's SHA-256
    published: PublishedVersion | None = field(default=None, name="edition")

    def encode(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self), indent=1) + b"\n"

    @classmethod
    def decode(cls, data: bytes, where: str) -> "Stamp":
        try:
            return msgspec.json.decode(data, type=cls)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise InputError(f"{where}: not benchproof's record of a build ({error}).") from None


def tool_versions() -> dict[str, str]:
    return {name: version(name) for name in RENDERERS} | {"benchproof source": source_sha256()}


def run_differences(before: Stamp, runs: dict[str, str]) -> list[str]:
    """The runs of an earlier build that are now lost or changed."""
    return [
        f"runs/{run} was {'changed' if run in runs else 'removed'}"
        for run, digest in before.runs.items()
        if runs.get(run) != digest
    ]
