"""Reads a few named samples from a page of Prometheus metrics."""

import math
from collections.abc import Collection

Sample = tuple[dict[str, str], float]  # labels, value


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


def read_totals(text: str, names: Collection[str]) -> dict[str, float]:
    """Each name's samples, summed over their labels."""
    return {name: sum(value for _, value in samples) for name, samples in read_samples(text, names).items()}
