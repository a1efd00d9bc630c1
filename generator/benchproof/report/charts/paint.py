"""A sheet of lines, marks and words, which matplotlib paints with the same bytes on any day and under any matplotlibrc.

Places are in points, from the top left.
"""

import io
import re
import textwrap
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal
from xml.etree import ElementTree

import matplotlib
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.text import Text
from matplotlib.transforms import Affine2D

from benchproof.report import markdown as md
from benchproof.report.charts.palette import INK, PAPER, VARIABLES, Dash
from benchproof.report.charts.shapes import Point

FONT = 12
CHARACTER = 0.58  # the usual width of one, in font sizes
Box = tuple[float, float, float, float]  # left, top, width, height
Anchor = Literal["left", "center", "right"]

_ANCHORS = {"left": "start", "center": "middle", "right": "end"}
_NUMBER_AND_NOUN = re.compile(r"(?<!\S)\(?\d[\d,.]*(?<=\d) [a-z]\S*")
_STYLE = {"svg.hashsalt": "benchproof", "text.parse_math": False}
_NO_METADATA = {"svg": dict.fromkeys(("Date", "Creator", "Type", "Format")), "png": {"Software": None}}


@dataclass(frozen=True)
class _Item:
    make: Callable[[float], Artist]  # from the zoom
    attributes: dict[str, str]
    as_svg: Callable[[Point], str] | None = None  # words, from the offset. Matplotlib would measure them, for nothing
    offset: Point = (0, 0)
    zoom: float = 1


@dataclass
class Sheet:
    width: float
    height: float = 0
    items: list[_Item] = field(default_factory=list)

    def line(
        self, points: Sequence[Point], colour: str, width: float = 1, style: Dash = "solid", series: int | None = None
    ) -> None:
        """A point that is NaN leaves a gap."""
        xs, ys = zip(*points, strict=True)
        self._add(lambda zoom: Line2D(xs, ys, color=colour, linewidth=width * zoom, linestyle=style), series)

    def marks(
        self,
        points: Sequence[Point],
        colour: str,
        marker: str,
        size: float,
        hollow: bool = False,
        series: int | None = None,
    ) -> None:
        style: dict[str, Any] = {"marker": marker, "color": colour, "markerfacecolor": PAPER if hollow else colour}
        if points:
            xs, ys = zip(*points, strict=True)
            edge = 1.4 if hollow or marker in "x_" else 0
            self._add(
                lambda zoom: Line2D(xs, ys, linestyle="", markersize=size * zoom, markeredgewidth=edge * zoom, **style),
                series,
            )

    def box(self, box: Box, colour: str, alpha: float | None = None) -> None:
        self._add(lambda _: Rectangle(box[:2], *box[2:], facecolor=colour, alpha=alpha, linewidth=0), None)

    def text(
        self,
        at: Point,
        text: str,
        anchor: Anchor = "left",
        colour: str = INK,
        scale: float = 1,
        bold: bool = False,
        series: int | None = None,
    ) -> None:
        """One line, whose middle is at that height."""
        words = "".join(character if character.isprintable() else " " for character in text)
        style: dict[str, Any] = {"color": colour, "ha": anchor, "weight": "bold" if bold else "normal"}
        font = ({"font-size": f"{scale:g}em"} if scale != 1 else {}) | ({"font-weight": "bold"} if bold else {})
        baseline = at[1] + 0.35 * FONT * scale

        def as_svg(offset: Point) -> str:
            place = {"x": f"{round(at[0] + offset[0], 2):g}", "y": f"{round(baseline + offset[1], 2):g}"}
            return _element("text", {"style": f"text-anchor:{_ANCHORS[anchor]};fill:{colour}"} | place, md.text(words))

        if words:
            self._add(
                lambda zoom: Text(at[0], baseline, words, size=FONT * scale * zoom, **style), series, font, as_svg
            )

    def paragraph(
        self, text: str, left: float, width: float, scale: float = 1, colour: str = INK, bold: bool = False
    ) -> None:
        """Adds its lines at the foot of the sheet."""
        for line in wrapped(text, width, scale * (1.1 if bold else 1)):
            self.height += 1.4 * FONT * scale
            self.text((left, self.height - 0.7 * FONT * scale), line, "left", colour, scale, bold)

    def paste(self, other: "Sheet", at: Point, zoom: float = 1) -> None:
        self.items += [
            replace(item, attributes=item.attributes | {"pasted": ""}, offset=at, zoom=zoom) for item in other.items
        ]

    def _add(
        self,
        make: Callable[[float], Artist],
        series: int | None,
        font: dict[str, str] | None = None,
        as_svg: Callable[[Point], str] | None = None,
    ) -> None:
        self.items.append(_Item(make, (font or {}) | ({} if series is None else {"data-series": str(series)}), as_svg))


def wrapped(text: str, width: float, scale: float = 1) -> list[str]:
    """Nothing is cut short, so two names never come to look alike. A number stays with its noun where there is room."""
    most = max(4, int(width / (CHARACTER * FONT * scale)))
    tied = _NUMBER_AND_NOUN.sub(lambda pair: pair[0].replace(" ", "\xa0") if len(pair[0]) <= most else pair[0], text)
    return [line.replace("\xa0", " ") for line in textwrap.wrap(tied, most)]


def png(sheet: Sheet, zoom: float) -> bytes:
    return _painted(sheet, "png", 72 * zoom)


def svg(sheet: Sheet, inner: Box) -> tuple[str, str]:
    """The elements of the whole sheet; and what was pasted on it, within `inner`, for a page. There its colours are CSS
    variables, and each `@` is to be replaced by a name that no other picture on the page has."""
    root = ElementTree.fromstring(_painted(sheet, "svg", 72))
    # A marker's outline is defined where it is first used, which may be outside the pasted part.
    outlines = _element("defs", {}, "".join(part for defs in root.iterfind(".//{*}g/{*}defs") for part in _parts(defs)))
    groups = {group.attrib["id"]: group for group in root.iterfind(".//{*}g[@id]")}
    whole, pasted = [outlines], [outlines]
    for index, item in enumerate(sheet.items):
        whole.append(_grouped(item, "".join(_parts(groups.get(f"item{index}", ())))))
        if "pasted" in item.attributes:
            pasted += whole[-1:]
    themed = re.sub(r"(?<=fill:|roke:)#[0-9a-f]{6}", lambda match: f"var(--bp-{VARIABLES[match[0]]})", "".join(pasted))
    view = " ".join(f"{edge:g}" for edge in inner)
    return "".join(whole).replace("@", "m"), _element("svg", {"viewBox": view, "aria-hidden": "true"}, themed)


def svg_file(elements: str, top: float, frame: Sheet) -> str:
    """`frame` has the words around the elements, which start at `top`, and the size of the whole."""
    width, height = f"{frame.width:g}", f"{frame.height:g}"
    size = {"viewBox": f"0 0 {width} {height}", "width": width, "height": height}
    style = f"font:{FONT}px system-ui,sans-serif;stroke-linejoin:round"
    drawing = _element("g", {"transform": f"translate(0 {top:g})"}, elements)
    inside = f'<rect width="100%" height="100%" fill="{PAPER}"/>{"".join(map(_grouped, frame.items))}{drawing}'
    return _element("svg", {"xmlns": "http://www.w3.org/2000/svg", **size, "style": style}, inside)


def _grouped(item: _Item, painted: str = "") -> str:
    attributes = {key: value for key, value in item.attributes.items() if key != "pasted"}
    inside = item.as_svg(item.offset) if item.as_svg else painted
    return _element("g", attributes, inside) if attributes else inside


def _painted(sheet: Sheet, form: Literal["svg", "png"], dpi: float) -> bytes:
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(figsize=(sheet.width / 72, sheet.height / 72), facecolor=PAPER)
        from_top = Affine2D().scale(1 / 72, -1 / 72).translate(0, sheet.height / 72) + figure.dpi_scale_trans
        for index, item in enumerate(sheet.items):
            if form == "svg" and item.as_svg:
                continue
            artist = item.make(item.zoom)
            artist.set_transform(Affine2D().scale(item.zoom).translate(*item.offset) + from_top)
            artist.set_gid(f"item{index}")
            artist.set_zorder(index)
            figure.add_artist(artist)
        out = io.BytesIO()
        figure.savefig(out, format=form, dpi=dpi, metadata=_NO_METADATA[form])
    return out.getvalue()


def _parts(group: Iterable[ElementTree.Element]) -> Iterator[str]:
    """Its elements, less the digits that no screen shows."""
    for element in group:
        if (tag := element.tag.partition("}")[2]) == "defs":
            continue
        attributes = {key.rpartition("}")[2]: value for key, value in element.attrib.items() if key != "transform"}
        for key in attributes.keys() & {"d", "x", "y", "style"}:
            attributes[key] = re.sub(r"(\.\d\d)\d+", r"\1", " ".join(attributes[key].split()))
        if "style" in attributes:
            attributes["style"] = re.sub(r" (?=\D)|(?<=:) ", "", attributes["style"])
        for key in attributes.keys() & {"id", "href"}:
            attributes[key] = attributes[key].replace("m", "@", 1)
        inside = "".join(_parts(element))
        yield inside if tag == "g" else _element(tag, attributes, inside)


def _element(tag: str, attributes: dict[str, str], inside: str) -> str:
    return f"<{tag}" + "".join(f' {key}="{value}"' for key, value in attributes.items()) + f">{inside}</{tag}>"
