"""A variant's colour and marker, which are the same in every chart. On a page, CSS variables stand for the colours."""

from typing import Literal, get_args

# Okabe and Ito's colours, less black and yellow, with one of Paul Tol's. Colour-blind readers can tell them apart.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#999933")
# Matplotlib's name for each, and its outline around (0, 0) for a legend in HTML.
_MARKERS = {
    "o": "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
    "s": "M-4-4h8v8h-8z",
    "^": "M0-4l4 8h-8z",
    "D": "M0-5l5 5-5 5-5-5z",
    "v": "M0 4l4-8h-8z",
    "P": "M-1.5-4h3v2.5h2.5v3h-2.5v2.5h-3v-2.5h-2.5v-3h2.5z",
    "X": "M0-2l2-2 2 2-2 2 2 2-2 2-2-2-2 2-2-2 2-2-2-2 2-2z",
    "<": "M-4 0l8-4v8z",
    ">": "M4 0l-8-4v8z",
}
Dash = Literal["solid", "dashed", "dotted", "dashdot"]
_DASHES: tuple[Dash, ...] = get_args(Dash)

INK = "#23272e"
MUTED = "#5c636e"
GRID = "#e1e3e6"
ALARM = "#b3261e"
PAPER = "#ffffff"
VARIABLES = {INK: "ink", MUTED: "muted", GRID: "grid", ALARM: "bad", PAPER: "paper"} | {
    value: f"c{index}" for index, value in enumerate(_COLOURS)
}


def colour(look: int) -> str:
    return _COLOURS[look % len(_COLOURS)]


def marker(look: int) -> str:
    return list(_MARKERS)[look % len(_MARKERS)]


def outline(look: int) -> str:
    """The marker as an SVG path, for a legend in HTML."""
    return _MARKERS[marker(look)]


def dash(index: int) -> Dash:
    return _DASHES[index % len(_DASHES)]
