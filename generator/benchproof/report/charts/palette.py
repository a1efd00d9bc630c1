"""A variant's colour and marker, which are the same in every chart and in both themes."""

import re

# Okabe and Ito's colours, less black and yellow, with one of Paul Tol's. Colour-blind readers can tell them
# apart, and each shows on white and on slate.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#999933")
_MARKERS = "os^DvPX<>"
_DASHES = ("-", "--", ":", "-.")

INK = "#33373d"
GRID = "#e1e3e6"
_IN_DARK = {INK: "#d5d8dd", GRID: "#3d424d", _COLOURS[0]: "#2f8fe0"}  # the same blue, light enough for slate


def colour(look: int) -> str:
    return _COLOURS[look % len(_COLOURS)]


def marker(look: int) -> str:
    return _MARKERS[look % len(_MARKERS)]


def dash(index: int) -> str:
    return _DASHES[index % len(_DASHES)]


def darken(svg: str) -> str:
    """The dark theme's chart differs only in a few colours, so it need not be drawn again."""
    return re.sub(r"(?:(?<=fill: )|(?<=stroke: ))#[0-9a-f]{6}", lambda match: _IN_DARK.get(match[0], match[0]), svg)
