"""A variant's colour and marker, which are the same in every chart. On a page, CSS variables stand for the colours."""

from typing import Literal, get_args

# Okabe and Ito's colours, less black and yellow, with one of Paul Tol's. Colour-blind readers can tell them apart.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#999933")
_MARKERS = {"o": "○", "s": "□", "^": "△", "D": "◇", "v": "▽", "P": "✚", "X": "✖", "<": "◁", ">": "▷"}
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


def glyph(look: int) -> str:
    """The marker as a character, for a legend in HTML."""
    return _MARKERS[marker(look)]


def dash(index: int) -> Dash:
    return _DASHES[index % len(_DASHES)]
