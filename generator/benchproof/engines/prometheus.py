"""Reads a few named samples from a page of Prometheus metrics."""

import math
import re
from collections.abc import Collection

Sample = tuple[dict[str, str], float]  # labels, value
_SELECTOR = re.compile(r'(.+)\{(\w+)="(.*)"\}')


def read_samples(text: str, names: Collection[str]) -> dict[str, list[Sample]]:
    """The finite samples of those names that the page has. Raises ValueError if one of them is malformed."""
    from prometheus_client.parser import text_string_to_metric_families

    # An engine's page has thousands of lines, and the parser is slow.
    starts = tuple(name + after for name in names for after in "{ \t")
    wanted = "".join(f"{line}\n" for line in text.split("\n") if line.startswith(starts))
    found: dict[str, list[Sample]] = {}
    for family in text_string_to_metric_families(wanted):
        for sample in family.samples:
            if math.isfinite(sample.value):
                found.setdefault(sample.name, []).append((sample.labels, sample.value))
    return found


def read_totals(text: str, names: Collection[str], shares: Collection[str] = ()) -> dict[str, float]:
    """Each name's samples, joined over their labels. `name{label="value"}` takes only those with that label."""
    selectors = {name: selector(name) for name in names}
    found = read_samples(text, {sample for sample, _, _ in selectors.values()})
    return {
        name: joined([value for labels, value in found[sample] if labels.get(label) == wanted], name in shares)
        for name, (sample, label, wanted) in selectors.items()
        if sample in found
    }


def selector(name: str) -> tuple[str, str, str | None]:
    """A sample's name, and the label and its value that pick among its series, if any do."""
    match = _SELECTOR.fullmatch(name)
    return (match[1], match[2], match[3]) if match else (name, "", None)


def joined(values: Collection[float], is_share: bool) -> float:
    """Counts add up. Of shares the largest stands, since the fullest cache is the one that holds requests up."""
    return max(values, default=0) if is_share else sum(values)


def is_miscounted(by_engine: float, by_client: float) -> bool:
    """Whether the two counts of a round's requests are over 2% apart, so that the counters tell of other requests."""
    return abs(by_engine - by_client) > 0.02 * by_client
