"""How a report's runs follow one another. Clones that measured side by side, and were merged, leave several ends."""

from collections.abc import Sequence

from benchproof.record.types import Manifest


def latest_measured(manifests: Sequence[Manifest]) -> list[str]:
    """The measured runs that no other was begun after, in the order given. Only these can be continued."""
    measured = [manifest for manifest in manifests if manifest.kind == "measured"]
    followed = {earlier for manifest in measured for earlier in manifest.earlier_runs}
    return [manifest.run for manifest in measured if manifest.run not in followed]
