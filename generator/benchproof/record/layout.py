"""The names of a run's files."""

import re

from benchproof.record.types import Round

MANIFEST = "manifest.json"
SPEC = "spec.yml"
JOURNAL = "journal.jsonl"
SUMS = "SHA256SUMS"
ROUNDS = "rounds"
FINDINGS = "findings"
LOGS = "logs"
ORIGINAL = "original.json"  # in a replication: what it keeps of the report that it replicates
IMPORT_INDEX = "import.json.gz"

# These change while a run is open, so they are sealed last.
OPEN_FILES = (MANIFEST, JOURNAL)

# What a killed measurement can leave: a draft, or a file that it had no time to list.
LEFT_UNSEALED = re.compile(rf"(.+/)?\..+\.tmp|{FINDINGS}/\d+\.json|({ROUNDS}|{LOGS}|logprobs)/.+\.gz")


def slug(text: str) -> str:
    """Any text as a short name that is safe in a path, a URL and an anchor."""
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")[:48].strip("-") or "x"


def round_file(position: int, round_: Round) -> str:
    cell = round_.cell
    point = (("c", cell.concurrency), ("q", cell.rate), ("n", cell.length), ("d", cell.depth))
    parts = [cell.variant, cell.workload, *(f"{mark}{value:g}" for mark, value in point if value is not None)]
    return f"{ROUNDS}/{position:04}-{'-'.join(map(slug, parts))}-r{round_.number}.jsonl.gz"
